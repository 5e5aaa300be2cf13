"""The part of pyperf's interface that pyperformance's scripts use, doing a fixed amount of work.

RACE_JOB holds "NAME LOOPS ROUNDS". Each round's seconds go to standard output after a marker.
"""
from __future__ import annotations

import argparse
import os
import sys
from time import perf_counter

TYPE_CHECKING = False  # importing typing would add to every measured time
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine

_name, _loops, _rounds = os.environ["RACE_JOB"].split()


def python_implementation() -> str:
    return sys.implementation.name


class Runner:
    def __init__(self, **_options: object) -> None:
        self.argparser = argparse.ArgumentParser()
        self.metadata: dict[str, object] = {}

    def parse_args(self) -> argparse.Namespace:
        self.args = self.argparser.parse_args()
        return self.args

    def bench_time_func(self, name: str, timed: Callable[..., float], *args: object, **_options: object) -> None:
        if name.replace("_pure_python", "") == _name:  # the suffix marks a missing accelerator
            for _ in range(int(_rounds)):
                print("@round", timed(int(_loops), *args))

    def bench_func(self, name: str, func: Callable[..., object], *args: object, **_options: object) -> None:
        def timed(loops: int) -> float:
            start = perf_counter()
            for _ in range(loops):
                func(*args)
            return perf_counter() - start

        self.bench_time_func(name, timed)

    def bench_async_func(
        self, name: str, func: Callable[..., Coroutine[object, object, object]], *args: object, **_options: object
    ) -> None:
        import asyncio

        self.bench_func(name, lambda: asyncio.run(func(*args)))

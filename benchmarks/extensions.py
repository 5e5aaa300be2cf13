"""Times calls into extension modules. Run it on each runtime, with the packages in tests/wheels/requirements.txt."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import pydantic
from markupsafe._speedups import _escape_inner


class Order(pydantic.BaseModel):  # type: ignore[misc]
    number: int
    customer: str
    prices: list[float]


def tiny_call() -> None:
    for _ in range(3_000_000):
        _escape_inner("a")


def scalar_loop() -> None:
    numbers, total = np.arange(1000.0), 0.0
    for _ in range(600):
        for index in range(1000):
            total += numbers[index] * 2


def array_from_list() -> None:
    for _ in range(300):
        np.array([number * 0.5 for number in range(5000)])


def group_by() -> None:
    frame = pd.DataFrame({"key": np.arange(20_000) % 100, "value": np.arange(20_000.0)})
    for _ in range(150):
        frame.groupby("key").value.agg(["sum", "mean"])


def validation() -> None:
    for number in range(100_000):
        Order(number=number, customer="name", prices=[1.5, 2.5, 3.5])


def seconds(work: Callable[[], None]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


for work in tiny_call, scalar_loop, array_from_list, group_by, validation:
    print(f"{work.__name__:16} {min(seconds(work) for _ in range(5)):.3f} s")

"""Runs the programs in a JSON list on standard input, and prints what each has logged, as a line of JSON."""

import gc
import json
import sys
import warnings
from pathlib import Path
from typing import Any

PRELUDE = Path(__file__).with_name("prelude.py").read_text()


def run(source: str) -> list[str]:
    namespace: dict[str, Any] = {}
    exec(compile(PRELUDE, "prelude", "exec"), namespace)  # noqa: S102
    try:
        exec(compile(source, "program", "exec"), namespace)  # noqa: S102
    except Exception as error:  # noqa: BLE001
        namespace["log"].append(type(error).__name__)
    log: list[str] = namespace["log"]
    return log


warnings.simplefilter("ignore")
sys.unraisablehook = lambda _: None
# When cycles are collected is each runtime's own affair.
gc.disable()
for program in json.load(sys.stdin):
    print(json.dumps(run(program)), flush=True)
    gc.collect()

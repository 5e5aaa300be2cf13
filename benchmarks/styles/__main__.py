"""Times short programs in styles that the race lacks, once each, with warm-up. Run the folder on each runtime."""

import inspect
import time

import algorithms
import idioms
import objects

for module in algorithms, idioms, objects:
    for name, program in inspect.getmembers(module, inspect.isfunction):
        if name.startswith("run_"):
            start = time.perf_counter()
            result = program()
            print(f"{name.removeprefix('run_'):20} {time.perf_counter() - start:.3f} s  {result}")

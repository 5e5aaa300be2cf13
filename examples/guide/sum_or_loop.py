"""Times `sum(range(n))` against a loop. Run it with and without `-X jit=off`."""

import sys
import timeit

COUNT = int(sys.argv[1]) if sys.argv[1:] else 10_000_000


def with_sum() -> int:
    return sum(range(COUNT))


def with_loop() -> int:
    total = 0
    for number in range(COUNT):
        total += number
    return total


for function in [with_sum, with_loop]:
    seconds = min(timeit.repeat(function, number=1, repeat=5))
    print(f"{function.__name__:10} {seconds / COUNT * 1e9:5.2f} ns for each number")

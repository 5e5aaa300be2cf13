"""Adds up a list of lists by rows and by columns. Only the order of the two loops differs."""

import sys
import timeit

SIZE = int(sys.argv[1]) if sys.argv[1:] else 4000
GRID = [list(range(SIZE)) for _ in range(SIZE)]


def by_rows(grid: list[list[int]]) -> int:
    total = 0
    for row in range(SIZE):
        for column in range(SIZE):
            total += grid[row][column]
    return total


def by_columns(grid: list[list[int]]) -> int:
    total = 0
    for column in range(SIZE):
        for row in range(SIZE):
            total += grid[row][column]
    return total


for function in [by_rows, by_columns]:
    seconds = min(timeit.repeat("function(GRID)", number=1, repeat=5, globals=globals()))
    print(f"{function.__name__:10} {seconds / SIZE**2 * 1e9:5.2f} ns for each item")

"""The textbook examples of why Python is slow. Each checks its own result."""
import pyperf


def escape_counts(limit: int, points: list[complex], constants: list[complex]) -> list[int]:
    counts = [0] * len(points)
    for i in range(len(points)):
        z, c, n = points[i], constants[i], 0
        while n < limit and abs(z) < 2:
            z = z * z + c
            n += 1
        counts[i] = n
    return counts


def julia(side: int = 200) -> None:
    axis = [-1.8 + 3.6 * i / side for i in range(side)]
    points = [complex(x, y) for y in axis for x in axis]
    assert sum(escape_counts(300, points, [complex(-0.62772, -0.42193)] * len(points))) == JULIA_TOTAL


def sum_loop(upper: int = 1_000_000) -> None:
    total = 0
    for n in range(upper):
        total += n
    assert total == upper * (upper - 1) // 2


def sum_builtin(upper: int = 1_000_000) -> None:
    assert sum(range(upper)) == upper * (upper - 1) // 2


def grid_columns(side: int = 1000) -> None:
    grid = [[row + column for column in range(side)] for row in range(side)]
    total = 0
    for column in range(side):
        for row in range(side):
            total += grid[row][column]
    assert total == side * side * (side - 1)


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def recursion() -> None:
    assert fib(27) == 196418


JULIA_TOTAL = 1329666
runner = pyperf.Runner()
for benchmark in (julia, sum_loop, sum_builtin, grid_columns, recursion):
    runner.bench_func(benchmark.__name__, benchmark)

"""cProfile counts calls, and tracemalloc finds the line that holds memory."""

import cProfile
import pstats
import tracemalloc


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


fibonacci(22)
with cProfile.Profile() as profile:
    sorted([fibonacci(15), fibonacci(3)])
for (_, _, name), (outermost, calls, *_) in sorted(pstats.Stats(profile).stats.items()):
    if "fibonacci" in name or "sorted" in name:
        print(name, outermost, calls)

tracemalloc.start()
kept = [bytes(1000) for _ in range(1000)]
largest = tracemalloc.take_snapshot().statistics("lineno")[0]
print(largest.traceback[0].lineno, 1_000_000 < largest.size < 1_200_000)
del kept
current, peak = tracemalloc.get_traced_memory()
print(current < 500_000, peak > 1_000_000)
tracemalloc.stop()

"""Threads, signals and forks arrive while code is being compiled, run and deoptimised."""

import os
import signal
import sys
import threading
import warnings

SOURCE = """
class Box:
    def __init__(self, value): self.value = value
    def get(self): return self.value + OFFSET - OFFSET
def numbers(count):
    for number in range(count): yield Box(number)
def total(count):
    return sum(box.get() for box in numbers(count))
OFFSET = 0
"""
COUNT = 6000
EXPECTED = COUNT * (COUNT - 1) // 2


class Stop(Exception):
    pass


def fresh():
    namespace = {}
    exec(SOURCE, namespace)
    return namespace


def disturb():
    """Withdraws the code that other threads are in the middle of, and looks at their frames."""
    box = shared["Box"]
    box.get = eval("lambda self: self.value")
    box.extra = object()
    for frame in sys._current_frames().values():
        dict(frame.f_locals)


def work():
    for _ in range(12):
        results.add(shared["total"](COUNT))
        results.add(fresh()["total"](COUNT))
        disturb()


warnings.simplefilter("ignore", DeprecationWarning)
sys.setswitchinterval(1e-4)
shared, results, statuses = fresh(), set(), set()
threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
signal.signal(signal.SIGALRM, lambda *_: shared.update(UNUSED=object()) or disturb())
signal.setitimer(signal.ITIMER_REAL, 0.003, 0.003)
for _ in range(8):
    own = fresh()
    results.add(own["total"](COUNT))
    if not (child := os.fork()):
        os._exit({own["total"](COUNT), shared["total"](COUNT), fresh()["total"](COUNT)} != {EXPECTED})
    statuses.add(os.waitpid(child, 0)[1])
for thread in threads:
    thread.join()
signal.setitimer(signal.ITIMER_REAL, 0)
print(results == {EXPECTED}, statuses)


def stop(*_):
    raise Stop


def spin():
    first = second = 0
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        while True:
            first += 1
            second += 2
    except Stop:
        return second - 2 * first in (0, -2)


signal.signal(signal.SIGALRM, stop)
print({spin() for _ in range(10)})

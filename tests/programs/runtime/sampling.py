"""One thread keeps and reads the frames of another, which is running hot code."""

import sys
import threading
import time

sys.setswitchinterval(1e-5)


def successor(n):
    return n + 1


def numbers(count):
    for n in range(count):
        yield successor(n)


class Total:
    def __init__(self):
        self.value = sum(map(successor, numbers(20)))


def sample(ident):
    while not done:
        frame = sys._current_frames()[ident]
        while frame:
            time.sleep(0)
            is_right.add(frame.f_code.co_firstlineno <= max(frame.f_lineno, 1))
            frame = frame.f_back


done, is_right = False, set()
sampler = threading.Thread(target=sample, args=(threading.get_ident(),))
sampler.start()
while not is_right:
    time.sleep(0)
print(sum(Total().value for _ in range(50_000)))
done = True
sampler.join()
print(is_right)

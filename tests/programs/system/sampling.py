"""A signal handler keeps the frames that it interrupts, as a sampling profiler does."""

import signal

frames = []


def small(number):
    return number


signal.signal(signal.SIGALRM, lambda number, frame: frames.append(frame))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
while len(frames) < 100:
    sum(map(small, range(1000)))
signal.setitimer(signal.ITIMER_REAL, 0)
lines = {"small": range(8, 10), "<lambda>": [12], "<module>": range(13, 20)}
print(all(frame.f_lineno in lines[frame.f_code.co_name] for frame in frames))

"""Tracers and profilers see the same events in code that was hot, and may be installed from inside it."""

import sys


def leaf(n):
    return n + 1


def loop(count, hook=None):
    total = 0
    for i in range(count):
        total = leaf(total)
        if i == count - 2 and hook:
            hook()
    return total


def numbers():
    try:
        yield 1
        raise KeyError
    except KeyError:
        yield 2


def tracer(frame, event, argument):
    events.append((frame.f_code.co_name, event, frame.f_lineno - frame.f_code.co_firstlineno))
    return tracer


def show(title):
    print(title, *(f"{name}:{event}:{line}" for name, event, line in events))
    events.clear()


events = []
loop(20_000)
for install in sys.settrace, sys.setprofile:
    install(tracer)
    loop(2)
    list(numbers())
    install(None)
    show(install.__name__)


def start_tracing():
    sys._getframe(1).f_trace = tracer
    sys.settrace(tracer)


result = loop(20_000, start_tracing)
sys.settrace(None)
show(result)


def skipping():
    seen = [1]
    seen.append(2)
    seen.append(3)
    return seen


def jumper(frame, event, argument):
    if event == "line" and frame.f_lineno == frame.f_code.co_firstlineno + 2:
        frame.f_lineno += 1
    return jumper


sys.settrace(jumper)
result = skipping()
sys.settrace(None)
print(result, skipping())


def failing(frame, event, argument):
    raise ValueError(event)


try:
    sys.settrace(failing)
    leaf(1)
except ValueError as error:
    print(error, sys.gettrace())

"""Generators and coroutines that are inlined or poured into lists, and then do something unusual."""

import gc
import sys
import warnings

HOT = 6000


def squares(count):
    for number in range(count):
        yield number * number


def total(items):
    result = 0
    for item in items:
        result += item
    return result


print(sum(total(squares(count % 7)) for count in range(HOT)))
print(total(item / 2 for item in range(HOT)), total(squares(5)))


def has_pair(values, wanted):
    return any(value + other == wanted for value in values for other in values if value != other)


print(sum(has_pair([1, 2, count % 9], 7) for count in range(HOT)), has_pair([1.5, 5.5], 7), has_pair([], 0))


def two_stops(items):
    for item in items:
        yield item
        if item % 3 == 0:
            yield -item * 2


print(total(two_stops(range(HOT))), total(two_stops([2**70, 3, 4.5])))


def fails_late(count):
    for number in range(count):
        yield 1 // (HOT - number)


try:
    total(fails_late(HOT + 1))
except ZeroDivisionError as error:
    frames = []
    traceback = error.__traceback__
    while traceback:
        frames.append(traceback.tb_frame.f_code.co_name)
        traceback = traceback.tb_next
    print(frames)


def look(number):
    if number == HOT - 1:
        frame = sys._getframe(1)
        print(frame.f_code.co_name, frame.f_locals["number"], frame.f_back.f_code.co_name, watched.gi_running)
        print(watched.gi_frame is frame, sys.exception())
        try:
            next(watched)
        except ValueError as error:
            print(error)
    return number


def looked_at():
    for number in range(HOT + 2):
        yield look(number)


watched = looked_at()
print(total(watched), watched.gi_frame)


def handles_late():
    for number in range(HOT + 2):
        try:
            yield 1 // (HOT - number)
        except ZeroDivisionError:
            yield isinstance(sys.exception(), ZeroDivisionError) * 100


print(total(handles_late()), sys.exception())


def first_large(items):
    for item in items:
        if item > 3:
            return item


closed = []


def guarded():
    try:
        yield from ()
        for number in range(9):
            yield number
    finally:
        closed.append(1)


print(sum(first_large(guarded()) for _ in range(HOT)), len(closed))

shared = squares(HOT * 2)
print(sum(first_large(shared) > 0 for _ in range(HOT)), next(shared))

events = []


class Noisy:
    def __init__(self, number):
        self.number = number

    def __radd__(self, other):
        events.append(("add", self.number))
        return other

    def __del__(self):
        events.append(("del", self.number))


def mixed():
    for number in range(HOT):
        yield number
    for number in range(2):
        events.append(("make", number))
        yield Noisy(number)
        yield 5


print(sum(mixed()), events)

grown = []
grown.extend(len(grown) for _ in range(HOT))
print(grown[-3:], max(item % 97 for item in grown), len(set(item % 5 for item in grown)))
try:
    grown.extend(fails_late(HOT + 1))
except ZeroDivisionError:
    print(len(grown))


def echo():
    received = []
    for _ in range(HOT):
        received.append((yield len(received)))
    print(set(received))


print(len(list(echo())), "".join(chr(97 + number % 3) for number in range(HOT))[-4:])


class Pause:
    def __await__(self):
        return (yield "paused")


async def leaf(number):
    if number == HOT - 2:
        return await Pause()
    if number == HOT - 1:
        raise KeyError(number)
    return number


async def branch():
    result = 0
    for number in range(HOT):
        try:
            result += await leaf(number)
        except KeyError:
            result = -result
    return result


task = branch()
print(task.send(None), task.cr_await.cr_frame.f_locals)
try:
    task.send(1)
except StopIteration as stop:
    print(stop.value)

with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for number in range(HOT):
        leaf(0)
    print(len(caught))


async def ticks(count):
    for number in range(count):
        yield number


async def add_ticks():
    return sum([tick for count in range(HOT) async for tick in ticks(count % 3)])


try:
    add_ticks().send(None)
except StopIteration as stop:
    print(stop.value)


def collecting():
    cycle = []
    cycle.append(cycle)
    for number in range(HOT):
        if number == HOT - 1:
            gc.collect()
        yield len(cycle)


print(total(collecting()))


class Quiet:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return False


def tested_then_entered(manager):
    """The loop's condition and the manager's empty slot share a register."""
    for letter in "abcdefg":
        if letter in "abcdefg":
            continue
    with manager:
        yield 1


print(sum(len(list(map(abs, tested_then_entered(Quiet())))) for _ in range(HOT)))

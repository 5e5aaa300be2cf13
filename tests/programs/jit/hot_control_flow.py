# Exceptions, generators and recursion behave the same once they are compiled.
import sys
import traceback

HOT = 9000


def risky(table, key):
    return table[key] // (key % 50)


def catches():
    table, log = {key: key for key in range(0, 100, 2)}, [0, 0, 0, 0]
    for i in range(HOT):
        try:
            try:
                log[0] += risky(table, i % 100)
            except KeyError as error:
                log[1] += error.args[0]
                kept = error
            finally:
                log[2] += 1
        except ZeroDivisionError:
            log[3] += sys.exception().__traceback__.tb_lineno
    entries = traceback.extract_tb(kept.__traceback__)
    return log, [(entry.name, entry.lineno) for entry in entries], kept.__traceback__.tb_frame


log, entries, frame = catches()
print(log, entries, frame.f_locals["i"], sys.exception())


class Manager:
    exits = 0

    def __enter__(self):
        return 1

    def __exit__(self, kind, error, trace):
        Manager.exits += 1
        return kind is ValueError


def manages():
    total = 0
    for i in range(HOT):
        with Manager() as step:
            total += step
            if i % 3 == 0:
                raise ValueError(i)
            total += 10
    return total, Manager.exits


class Countdown:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        if not self.count:
            raise StopIteration
        self.count -= 1
        return self.count


def counts_down():
    total = 0
    for i in range(HOT):
        for step in Countdown(i % 4):
            total += step
    return total


print(manages(), counts_down())


def accumulate():
    total = 0
    while True:
        try:
            for step in range(3):
                if step != 1:
                    total += (yield total) or step
        except KeyError:
            total = -total
        if total > 10**9:
            return total


def relay(depth):
    return (yield from relay(depth - 1) if depth else accumulate()) + 1


def drives():
    generator, digest = relay(4), 0
    next(generator)
    for i in range(HOT):
        digest ^= int(generator.throw(KeyError()) if i % 1000 == 999 else generator.send(i % 5))
    try:
        while True:
            generator.send(10**8 + 0.5)
    except StopIteration as stop:
        return digest, stop.value, generator.gi_frame


async def fibonacci(n):
    return n if n < 2 else await fibonacci(n - 1) + await fibonacci(n - 2)


print(drives())
try:
    fibonacci(20).send(None)
except StopIteration as stop:
    print(stop.value)


def depth_reached(depth=1):
    try:
        return descend(depth)
    except RecursionError:
        return depth


def descend(depth):
    return depth_reached(depth + 2)


def sink(depth):
    return depth and sink(depth - 1) + 1


print({depth_reached() for _ in range(30)})
sys.setrecursionlimit(1_100_000)
print(sink(1_000_000))

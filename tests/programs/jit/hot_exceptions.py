"""Exceptions that compiled code raises, carries through inlined calls and catches."""

import sys
from dataclasses import dataclass

HOT = 9000
events = []


class Failure(Exception):
    def __init__(self, message, code):
        super().__init__(message)
        self.code = code


class Noisy:
    def __del__(self):
        events.append("del")


def check(number, extra=None):
    doubled = number * 2
    if number % 3 == 0:
        raise Failure("bad", doubled)
    return 100 // (number - HOT + 2)


def relay(number):
    label = "relay"
    return check(number, Noisy() if number == HOT - 3 else None) + len(label)


def frames(error):
    found, traceback = [], error.__traceback__
    while traceback:
        frame = traceback.tb_frame
        names = {name: value for name, value in frame.f_locals.items() if name in ("number", "doubled", "label")}
        found.append((frame.f_code.co_name, traceback.tb_lineno, frame.f_back.f_code.co_name, names))
        traceback = traceback.tb_next
    return found


def drive():
    total = 0
    for number in range(HOT):
        try:
            total += relay(number)
        except (KeyError, Failure) as error:
            total += error.code
            if number > HOT - 5:
                print(frames(error), sys.exception() is error, error.args, events)
        except ZeroDivisionError as error:
            print(frames(error), error.__context__)
        if number == HOT - 3:
            print(events, sys.exception())
    return total


print(drive())


def guarded(number):
    try:
        return relay(number)
    finally:
        events[:] = [number]


def outer():
    caught = 0
    for number in range(HOT - 5):
        try:
            try:
                {}[number]
            except KeyError:
                guarded(number)
        except Failure as error:
            caught += type(error.__context__) is KeyError
    return caught, events, sys.exception()


print(outer())


class Countdown:
    def __init__(self, count, ending=StopIteration):
        self.count, self.ending = count, ending

    def __iter__(self):
        return self

    def __next__(self):
        if self.count == 0:
            raise StopIteration
        if self.count < 0:
            raise self.ending
        self.count -= 1
        return self.count


def count(*args):
    total = 0
    for item in Countdown(*args):
        total += item
    return total


print(sum(count(3) for _ in range(HOT)), sum(count(-1) for _ in range(HOT)), list(map(next, [Countdown(0)])))
try:
    count(-1, IndexError)
except IndexError as error:
    print([name for name, *_ in frames(error)[1:]] if error.__traceback__.tb_frame.f_back else type(error))


class Proxy:
    def __init__(self, target):
        object.__setattr__(self, "target", target)

    def __getattr__(self, name):
        return getattr(self.target, name)

    def __setattr__(self, name, value):
        setattr(self.target, name, value)


@dataclass(frozen=True)
class Vector:
    x: float
    y: float

    def __rmul__(self, factor):
        events.append(factor)
        return NotImplemented if factor == 7 else Vector(self.x * factor, self.y * factor)


def poke(proxy, factor):
    events.clear()
    try:
        proxy.code = (factor * Vector(1, factor > 0)).y + True
        return proxy.code, proxy.missing
    except (AttributeError, TypeError) as error:
        return proxy.code, type(error).__name__, list(events)


proxy = Proxy(Failure("", 0))
for _ in range(HOT):
    outcome = poke(proxy, 2)
print(outcome, poke(proxy, 7), poke(proxy, 0.5))


class Base:
    def __init__(self, *, first=0, **rest):
        self.first, self.spare, self.last = first, 1, 2
        super().__init__(**rest)


class Derived(Base):
    def __init__(self, *, second=0, **rest):
        if second == HOT - 2:
            rest["first"] = -1
        if second == HOT - 1:
            rest["third"] = 3
        super().__init__(**rest)
        del self.spare
        self.second = second


def build():
    for number in range(HOT):
        try:
            made = Derived(first=1, second=number)
        except TypeError as error:
            print(error)
    return vars(made)


print(build())


def mixed(a, b, text):
    return max(a, 0, b), min(a, b, 3), round(b * 2.5), text.isdigit(), (a > 1) + (b > 1), (a > 1) & (b > 1)


for _ in range(HOT):
    outcome = mixed(2, 1.0, "7")
print(outcome, mixed(0.0, -0.0, "²"), mixed(2**53 + 1, 2.0**53, "12"), mixed(True, 1, ""))

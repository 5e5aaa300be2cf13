"""A variable that is written through f_locals keeps its old value in an expression that has already loaded it."""

import sys


def poke(*values):
    for value in values:
        sys._getframe(1).f_locals["c"] = value
    return 0


def poke_then(action):
    sys._getframe(1).f_locals["c"] = 5
    return action()


class Poking:
    @property
    def zero(self):
        sys._getframe(1).f_locals["c"] = 5
        return 0


def added(c):
    return c + poke(5), c


def listed(c):
    return [c, poke("first", "second"), c, poke("third"), c]


def returned(c):
    try:
        return c
    finally:
        poke(5)


def stored(c):
    c = poke(5)
    other, c = c, poke(7) + 1
    return other, c


def recursive(c):
    return c and [c, poke_then(lambda: recursive(0)), c]


def raising(c):
    try:
        return [c, poke_then(lambda: 1 / 0)]
    except ZeroDivisionError:
        return [c, c]


def generating(c):
    yield c + Poking().zero
    for _ in range(2):
        yield c, poke(c + 1), c


def generated(c):
    return list(generating(c))


for function in added, listed, returned, stored, recursive, raising, generated:
    print({repr(function(1)) for _ in range(5000)}, function(1e300))

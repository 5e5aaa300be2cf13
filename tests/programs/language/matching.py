import enum
from collections import OrderedDict, deque
from dataclasses import dataclass


class Colour(enum.Enum):
    RED = 1


@dataclass
class Point:
    x: int
    y: int


def describe(subject):
    match subject:
        case None | True:
            return "singleton"
        case 0 | -1.5 | 2 + 3j | "text" | Colour.RED as constant:
            return f"constant {constant}"
        case int(number) if number > 100:
            return f"large {number}"
        case []:
            return "empty"
        case [first, *middle, [last, _]]:
            return f"nested {first} {middle} {last}"
        case (first, *_):
            return f"sequence {first}"
        case {"kind": str(kind), **rest}:
            return f"mapping {kind} {rest}"
        case Point(0, y=y) | Point(y, 0):
            return f"axis {y}"
        case Point(_, _, _):
            return "unreachable"
    return "nothing"


subjects = [None, True, 1, False, 2 + 3j, Colour.RED, 10**30, (), "", b"ab", [1, 2, 3, (4, 5)], deque([7]), range(3)]
for subject in [*subjects, OrderedDict(kind="a", b=1), {"kind": 1}, Point(0, 4), Point(5, 0), Point(1, 1)]:
    try:
        print(describe(subject))
    except TypeError as error:
        print(error)

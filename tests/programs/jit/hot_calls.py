"""Calls, special methods and questions about classes in compiled code, which then meets what it did not expect."""

import abc
import functools

HOT = 6000


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def heat(function, *args):
    for _ in range(HOT):
        result = function(*args)
    return result


def passed_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@passed_on
def describe(first, second=2, **rest):
    rest.setdefault("fresh", []).append(first)
    return first, second, rest


print(heat(lambda: describe(1)), describe(1, 5), heat(lambda: describe(1, third=3)), attempt(describe))
describe.__closure__[0].cell_contents = max
print(attempt(lambda: describe(1)), describe(1, 7))


def adders(step):
    def add(number, extra=step):
        return number + step + extra

    return add(1), add(1, 0), (lambda: step)(), add.__qualname__, add.__module__


print(heat(adders, 3), adders(0.5))

functions = [lambda x, n=n: x + n for n in range(3)] + [abs, str, lambda *x: x, lambda x: x, lambda y: -y]
print(heat(lambda: [function(4) for function in functions]))


class Sized:
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __iter__(self):
        return self.size if self.size == 9 else iter(range(self.size))


def measure(sized):
    return len(sized), not sized, "yes" if sized else "no", [item for item in sized]


print(heat(measure, Sized(2)), measure(Sized(0)), measure(Sized(True)))
print(*(attempt(measure, Sized(size)) for size in (-1, 2**70, "x", 9)), sep="\n")


class Maker:
    def __new__(cls, kind, label=None):
        if kind == "child":
            return object.__new__(Child)
        if kind == "other":
            return kind
        self = super().__new__(cls)
        self.kind = kind
        return self


class Child(Maker):
    def __init__(self, kind, label=None):
        self.kind = f"initialised {label}"


def make(kind):
    made = Maker(kind, label="late")
    return type(made).__name__, getattr(made, "kind", None), made.__class__ is Maker, hasattr(made, "upper")


print(heat(make, "plain"), make("child"), make("other"))


class Shape(abc.ABC):
    pass


class Liar:
    __class__ = Maker


many = [type(f"Class{index}", (Maker,) * (index % 2), {"__new__": object.__new__, "tag": index})() for index in range(40)]


def census(items):
    return (
        sum(isinstance(item, Maker) for item in items),
        sum(isinstance(item, (Shape, int)) for item in items),
        sum(getattr(item, "tag", 0) for item in items),
    )


for _ in range(200):
    counts = census(many + [1, 2**80, 1.5])
print(counts, census([Liar()]))
Shape.register(type(many[0]))
type(many[1]).__bases__ = (Child,)
type(many[2]).tag = 1000
many[3].tag = -3
vars(many[4])["tag"] = -4
print(census(many))


class Doubling:
    def __get__(self, instance, owner):
        return instance.value * 2


class Holder:
    double = Doubling()

    def __init__(self):
        self.__dict__.update(value=1, entered=0)

    def __enter__(self):
        self.entered += 1
        return self

    def __exit__(self, kind, error, traceback):
        return kind is KeyError

    @classmethod
    def name(cls):
        return cls.__name__

    def __eq__(self, other):
        for _ in range(2):
            pass
        return NotImplemented if other is None else [] if other == 0 else other == self.value


def use(holder, other=1):
    with holder as entered:
        method = entered.name
        return entered.double, method(), entered.entered > 0, holder == other, "same" if holder == other else "not"


holder = Holder()
print(heat(use, holder), use(holder, None), use(holder, 0), holder.entered)
holder.double = "shadowed"
holder.name = lambda: "own"
print(use(holder))
del holder.double, holder.value
print(attempt(use, holder))


def shape_of(subject):
    match subject:
        case [_, _]:
            return "pair"
        case {"key": _}:
            return "mapping"
    return "other"


print(heat(shape_of, (1, 2)), shape_of([1]), shape_of({"key": 1}), shape_of("ab"), shape_of(3))

"""What every generated program starts with. It is run afresh for each, so that each warms up its own code."""

import math  # noqa: F401
import sys
from collections.abc import Callable, Generator, Iterator
from typing import Any

log: list[str] = []
dead: list[int] = []
SCALE: Any = 3
total: Any = 0


def show(value: Any) -> str:
    return repr(sorted(map(repr, value))) if isinstance(value, set) else repr(value)


def note(*values: Any) -> None:
    log.append(" ".join(map(show, values)))


def attempt(function: Callable[..., Any], *args: Any) -> None:
    try:
        note(function(*args), args)
    except Exception as error:  # noqa: BLE001
        lines, traceback = [], error.__traceback__
        while traceback := traceback and traceback.tb_next:
            lines.append(traceback.tb_lineno)
        note(type(error).__name__, type(error.__context__).__name__, lines)
    note(len(dead), total, sys.exception())


def peek(name: str) -> Any:
    return sys._getframe(1).f_locals.get(name)


def poke(name: str, value: Any) -> None:
    sys._getframe(1).f_locals[name] = value


class Failure(Exception):
    def __init__(self, code: Any) -> None:
        super().__init__()
        self.code = code


class Base:
    limit: Any = 5

    def __init__(self, x: Any, y: Any = 1) -> None:
        self.x = x
        self.y = y

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.x!r}, {self.y!r})"

    def step(self, amount: Any = 1) -> Any:
        return self.x + amount

    @property
    def size(self) -> Any:
        return self.y - self.limit

    def __enter__(self) -> Any:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> bool:
        self.y = 0
        return kind is Failure


class Derived(Base):
    def step(self, amount: Any = 2) -> Any:
        return super().step(amount) - 1

    def __len__(self) -> int:
        return 1 if self.x else 0

    def __eq__(self, other: object) -> Any:
        return self.x == other.x if isinstance(other, Base) else NotImplemented


class Sibling(Base):
    def __getattr__(self, name: str) -> Any:
        return len(name)


class Noisy(Base):
    def __del__(self) -> None:
        dead.append(1)


class Slotted(Base):
    __slots__ = ("x",)


class Number:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        return f"Number({self.value!r})"

    def __add__(self, other: Any) -> Any:
        return self.value + other

    def __radd__(self, other: Any) -> Any:
        return NotImplemented if other == 0 else other + self.value

    def __lt__(self, other: Any) -> Any:
        return self.value < other


class Countdown:
    def __init__(self, count: int) -> None:
        self.count = count

    def __iter__(self) -> Iterator[int]:
        return self

    def __next__(self) -> int:
        if self.count == 0:
            raise StopIteration
        self.count -= 1
        return self.count


def passed_on(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return function(*args, **keywords)

    return wrapper


@passed_on
def blend(first: Any, second: Any = 2, *rest: Any, third: Any = 0, **more: Any) -> Any:
    return first - second + third + len(rest) + len(more)


def check(value: Any) -> Any:
    if value > 6:
        raise Failure(value)
    return value


def tidy(items: Any) -> Generator[Any]:
    try:
        yield from items
    finally:
        dead.append(0)


def finish(coroutine: Any) -> Any:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value

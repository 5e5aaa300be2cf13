"""The rows that listings are made of."""

from dataclasses import dataclass
from types import CodeType

LONGEST_VALUE = 200


@dataclass
class Row:
    line: int | None
    text: str
    note: str = ""
    kind: str = "code"
    """Or "label", "guard", "branch" (to a slow path), "slow", "exit" or "counter"."""
    inside: str = ""
    """The other function, and its line, that this row was compiled from."""


def shorten(text: str) -> str:
    return text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..."


def show_constant(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(show_constant, value))}{',' * (len(value) == 1)})"
    if isinstance(value, int) and value.bit_length() > 4 * LONGEST_VALUE:
        return f"<int of {value.bit_length()} bits>"
    return f"<code {value.co_qualname}>" if isinstance(value, CodeType) else repr(value)

"""Draws names and the objects that they refer to. It calls no `__repr__` or `__iter__` of the program's."""

import collections
import itertools
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import escape
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType

from . import units

MOST_OBJECTS = 60
MOST_SLOTS = 12
LONGEST_TEXT = 28
# `sys.getrefcount` gives more than this for what is never freed.
UNCOUNTED = 1 << 29
CHARACTER, ROW, GAP, MARGIN = 7.3, 20, 70, 16
SCALARS = {int, float, complex, bool, str, bytes, range, type(None)}
SEQUENCES = [list, tuple, collections.deque]
STYLE = (
    "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2128;white-space:pre}"
    ".title{font-weight:bold}.facts{fill:#56606d}.box{fill:#fff;stroke:#8a94a2}.head{fill:#e3edfa;stroke:#8a94a2}"
    ".edge{fill:none;stroke:#0b6684;stroke-width:1.3;marker-end:url(#arrow)}circle,marker path{fill:#0b6684}"
)


class Svg(str):
    """The text of an SVG file, which notebooks show as a picture."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(self)


@dataclass
class Box:
    title: str
    column: int
    facts: str = ""
    # Each slot's text, and the box that it refers to.
    slots: list[tuple[str, int | None]] = field(default_factory=list)
    left: float = 0
    top: float = 0
    width: float = 0

    @property
    def head(self) -> int:
        return ROW * (1 + bool(self.facts))

    @property
    def height(self) -> int:
        return self.head + ROW * len(self.slots)


def is_data(name: str, value: object) -> bool:
    return not name.startswith("__") and not issubclass(type(value), ModuleType | FunctionType | type)


def clip(text: str) -> str:
    text = text if text.isprintable() else repr(text)[1:-1]
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 3] + "..."


def brief(value: object) -> str:
    """Empty for what is drawn by its slots."""
    if type(value) is int and value.bit_length() > 256:
        return f"{value.bit_length():,} bits"
    if type(value) in SCALARS:
        return clip(repr(value[:LONGEST_TEXT] if isinstance(value, str | bytes) else value))
    has_name = issubclass(type(value), type | FunctionType | BuiltinFunctionType | ModuleType)
    return clip(str(getattr(value, "__name__", ""))) if has_name else ""


def is_immediate(value: object) -> bool:
    """Whether it is held in the reference itself, or is a constant as plain as that."""
    return value is None or type(value) in {int, float, bool} and sys.getrefcount(value) > UNCOUNTED


def references(value: object) -> Iterator[tuple[str, object]]:
    kind = type(value)
    for base in SEQUENCES:
        if issubclass(kind, base):
            yield from ((f"[{index}]", item) for index, item in enumerate(base.__iter__(value)))
    for base in [set, frozenset]:
        if issubclass(kind, base):
            yield from (("item", item) for item in base.__iter__(value))
    if issubclass(kind, dict):
        for key, item in dict.items(value):  # type: ignore[arg-type, var-annotated]
            yield from [(f"[{brief(key)}]", item)] if type(key) in SCALARS else [("key", key), ("value", item)]
    if type(value) is MethodType:
        yield from [(".__self__", value.__self__), (".__func__", value.__func__)]
    elif not issubclass(kind, type | FunctionType | ModuleType):
        yield from ((f".{name}", item) for name, item in attributes(value))


def attributes(value: object) -> Iterator[tuple[str, object]]:
    for base in type(value).__mro__:
        for name, member in vars(base).items() if "__slots__" in vars(base) else []:
            if isinstance(member, MemberDescriptorType):
                try:
                    yield name, member.__get__(value)
                except AttributeError:
                    continue
    if type(value).__dictoffset__:
        try:
            yield from object.__getattribute__(value, "__dict__").items()
        except AttributeError:
            return


class Graph:
    def __init__(self, names: dict[str, object]) -> None:
        self.boxes = [Box("names", 0)]
        # The first is a new object, which shows how many references the counting itself adds.
        self.objects: list[object] = [[]]
        self.numbers: dict[int, int] = {}
        self.fill(self.boxes[0], names.items(), MOST_OBJECTS)
        names.clear()
        for number, box in enumerate(self.boxes):
            if number:
                box.facts = units.size(sys.getsizeof(self.objects[number]))
                self.fill(box, references(self.objects[number]), MOST_SLOTS)

    def fill(self, box: Box, slots: Iterable[tuple[str, object]], most: int) -> None:
        for count, (label, value) in enumerate(itertools.islice(slots, most + 1)):
            label = clip(label)
            if count == most:
                box.slots.append(("...", None))
            elif is_immediate(value):
                box.slots.append(
                    (f"{label} = {brief(value)}" + f" ({type(value).__name__})" * (value is not None), None)
                )
            elif id(value) not in self.numbers and len(self.boxes) > MOST_OBJECTS:
                box.slots.append((f"{label} = {clip(type(value).__name__)}, not drawn", None))
            else:
                box.slots.append((label, self.number(value, box.column + 1)))

    def number(self, value: object, column: int) -> int:
        if id(value) not in self.numbers:
            self.numbers[id(value)] = len(self.boxes)
            self.objects.append(value)
            sized = (base for base in [*SEQUENCES, set, frozenset, dict] if issubclass(type(value), base))
            length = "".join(f"of {base.__len__(value):,}" for base in sized)  # type: ignore[attr-defined]
            self.boxes.append(Box(f"{clip(type(value).__name__)} {brief(value) or length}".rstrip(), column))
        return self.numbers[id(value)]

    def count_references(self) -> None:
        own, *counts = map(sys.getrefcount, self.objects)
        for box, count in zip(self.boxes[1:], counts, strict=True):
            box.facts += ", never freed" if count > UNCOUNTED else ", " + units.count(count - own, "reference")


def arrange(boxes: list[Box]) -> tuple[float, float]:
    """Puts each box one column after the first that refers to it. Returns the picture's size."""
    left, bottom = float(MARGIN), 0.0
    for _, group in itertools.groupby(boxes, key=lambda box: box.column):
        column, top = list(group), float(MARGIN + ROW)
        texts = [text for box in column for text in [box.title, box.facts, *(label + "  " for label, _ in box.slots)]]
        width = CHARACTER * max(map(len, texts)) + 16
        for box in column:
            box.left, box.top, box.width = left, top, width
            top += box.height + MARGIN
        left, bottom = left + width + GAP, max(bottom, top)
    return left, bottom


def edge(x: float, y: float, source: Box, target: Box) -> str:
    if target.column > source.column:
        end, level = target.left, target.top + ROW / 2
        path = (
            f"H{source.left + source.width:.0f}C{end - GAP / 2:.0f} {y} {end - GAP / 2:.0f} {level} {end:.0f} {level}"
        )
    elif target.column == source.column:
        end, level = target.left + target.width, target.top + ROW / 2
        path = f"C{end + GAP * 0.6:.0f} {y} {end + GAP * 0.6:.0f} {level} {end:.0f} {level}"
    else:
        # It goes back over the top of the columns between.
        out, end, level = source.left + source.width + 14, target.left + target.width, target.top + ROW / 2 + 6
        path = f"H{out:.0f}V{MARGIN}H{end + 14:.0f}V{level}H{end:.0f}"
    return f'<circle cx="{x:.0f}" cy="{y}" r="3"/><path class="edge" d="M{x:.0f} {y}{path}"/>'


def draw(names: dict[str, object]) -> Svg:
    """Empties `names`, so that its references are not counted."""
    graph = Graph(names)
    graph.count_references()
    (width, height), shapes, edges = arrange(graph.boxes), [], []
    for box in graph.boxes:
        corner = f'x="{box.left:.0f}" y="{box.top}" width="{box.width:.0f}"'
        shapes.append(
            f'<g><rect class="box" {corner} height="{box.height}"/><rect class="head" {corner} height="{box.head}"/>'
        )
        rows = [("title", box.title, None), *[("facts", box.facts, None)] * bool(box.facts)]
        for index, (style, text, target) in enumerate([*rows, *(("slot", *slot) for slot in box.slots)]):
            middle = box.top + ROW * (index + 0.5)
            shapes.append(f'<text class="{style}" x="{box.left + 8:.0f}" y="{middle + 4}">{escape(text)}</text>')
            if target is not None:
                edges.append(edge(box.left + box.width - 10, middle, box, graph.boxes[target]))
        shapes.append("</g>")
    return Svg(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}"'
        f' viewBox="0 0 {width:.0f} {height:.0f}"><style>{STYLE}</style>'
        '<marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto">'
        '<path d="M0 0L8 4L0 8z"/></marker><rect width="100%" height="100%" fill="#fff"/>'
        f"{''.join(shapes)}{''.join(edges)}</svg>\n"
    )

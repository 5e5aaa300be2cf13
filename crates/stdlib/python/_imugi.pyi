"""The runtime's own data, from `crates/insight`. Times are in seconds since recording began."""

from types import CodeType
from typing import Literal, TypedDict

# The code, the line, and the bytecode's offset.
type Site = tuple[CodeType, int, int]
type EntryKind = Literal["call", "loop", "resume"]

class Request(TypedDict):
    explain: str | None
    profile: bool
    report: str | None

class EntryPoint(TypedDict):
    kind: EntryKind
    site: Site
    visits: int

class Instruction(TypedDict):
    index: int
    site: Site
    text: str
    types: list[str]

class Attempt(TypedDict):
    site: Site
    kind: EntryKind
    visits: int
    at: float

class Refusal(TypedDict):
    attempt: Attempt
    problem: str

class Decision(TypedDict):
    site: Site
    operation: str
    kind: Literal["specialised", "inlined", "direct", "builtin", "dynamic", "left", "built"]
    target: str | None

class Operand(TypedDict):
    variable: str | None
    maker: Site | None
    type: str
    value: str
    expected: str | None

class Exit(TypedDict):
    count: int
    at: float
    reason: str
    description: str
    site: Site
    operation: str
    calls: int
    iterations: int | None
    types: list[str]
    exception: str | None
    inputs: list[Operand]
    culprit: Operand | None
    changed: list[Operand]

class Discard(TypedDict):
    at: float
    site: Site | None
    cause: Literal["exits", "name", "subclass", "interpreter", "object"]
    subject: str | None

class Compilation(TypedDict):
    address: int
    attempt: Attempt
    size: int
    seconds: float
    decisions: list[Decision]
    exits: list[Exit]
    discard: Discard | None

class IrLine(TypedDict):
    # Innermost first.
    frames: list[Site]
    kind: str
    text: str
    note: str

class MachineLine(IrLine):
    offset: int

class SampleNode(TypedDict):
    parent: int | None
    thread: int
    site: Site | None
    is_inlined: bool
    # Interpreted, native, builtin and collector nanoseconds, then bytes.
    weights: tuple[int, int, int, int, int]

class Samples(TypedDict):
    elapsed: float
    compile_time: float
    count: int
    threads: list[str]
    # Parents come first.
    nodes: list[SampleNode]

def decode_source(data: bytes, filename: str, /) -> str: ...
def keep_history() -> None: ...
def codes() -> list[CodeType]: ...
def entry_points(code: CodeType, /) -> list[EntryPoint]: ...
def instructions(code: CodeType, /) -> list[Instruction]: ...
def compilations(code: CodeType, /) -> list[Compilation]: ...
def refusals(code: CodeType, /) -> list[Refusal]: ...
def listing(address: int, /) -> tuple[list[IrLine], list[MachineLine]]: ...
def samples() -> Samples: ...
def set_perf_map(is_active: bool, /) -> None: ...
def has_perf_map() -> bool: ...

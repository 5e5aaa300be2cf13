"""Gathers every stage of a function, as rows that are tied to its source lines."""

import dis
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType

import _imugi

from . import source, syntax
from .history import Counters, Event, History, Level, Outcome
from .rows import Row, shorten, show_constant

TITLES = {
    "source": "Source",
    "tokens": "Tokens",
    "ast": "Syntax tree",
    "code": "Code object",
    "bytecode": "Bytecode",
    "types": "Register code and the types seen",
    "ir": "Optimised IR",
    "machine": "Machine code",
}
CODE_FIELDS = ["argcount", "posonlyargcount", "kwonlyargcount", "varnames", "cellvars", "freevars", "names", "consts"]


@dataclass
class Version:
    """One compilation that has the function in it."""

    title: str
    is_in_use: bool
    stages: dict[str, list[Row]]


@dataclass
class Explanation:
    name: str
    file: str
    line: int
    level: Level
    counters: Counters
    stages: dict[str, list[Row]]
    versions: list[Version]
    history: list[Event]
    outcomes: list[Outcome]


def code_object(code: CodeType) -> list[Row]:
    flags = [name for bit, name in dis.COMPILER_FLAG_NAMES.items() if code.co_flags & bit]
    fields = {name: show_constant(value) for name in CODE_FIELDS if (value := getattr(code, "co_" + name))}
    fields |= {
        "flags": " | ".join(flags) or "0",
        "stacksize": str(code.co_stacksize),
        "code": f"{len(code.co_code)} bytes",
    }
    return [Row(code.co_firstlineno, f"co_{name:<10} {shorten(value)}") for name, value in fields.items()]


def bytecode(code: CodeType) -> Iterator[Row]:
    for each in dis.get_instructions(code):
        if isinstance(each.argval, CodeType):
            meaning = show_constant(each.argval)
        else:
            meaning = f"to {each.jump_target}" if each.jump_target is not None else shorten(each.argrepr)
        text = f"{each.offset:>4} {each.opname} {'' if each.arg is None else each.arg}"
        yield Row(each.line_number or None, text.rstrip(), meaning)


def types_seen(code: CodeType) -> list[Row]:
    return [
        Row(each["site"][1], f"{each['index']:>3} {each['text']}", "; ".join(each["types"]))
        for each in _imugi.instructions(code)
    ]


def compiled_row(code: CodeType, line: _imugi.IrLine, text: str) -> Row:
    own = next((number for each, number, _ in line["frames"] if each is code), None)
    inside = [f"{each.co_qualname}:{number}" for each, number, _ in line["frames"][:1] if each is not code]
    return Row(own, text, line["note"], line["kind"], "".join(inside))


def version(history: History, compilation: _imugi.Compilation) -> Version:
    ir, machine = _imugi.listing(compilation["address"])
    stages = {
        "ir": [compiled_row(history.code, line, "  " * (line["kind"] != "label") + line["text"]) for line in ir],
        "machine": [compiled_row(history.code, line, f"{line['offset']:#06x}  {line['text']}") for line in machine],
    }
    # A caller's own code is for the caller's explanation.
    stages = {name: [row for row in rows if row.line is not None] for name, rows in stages.items()}
    return Version(history.title(compilation), not compilation["discard"], stages)


def explain(code: CodeType, versions: int) -> Explanation:
    """Lists at most this many compilations, the most relevant first."""
    history, lines, node = History(code), source.lines_of(code), syntax.find_node(code)
    numbers = [number for number in syntax.line_numbers(code, node) if number <= len(lines)]
    stages = {
        "source": [Row(number, lines[number - 1].rstrip()) for number in numbers],
        "tokens": syntax.tokens(lines, numbers),
        "ast": list(syntax.syntax_tree(node)) if node and lines else [],
        "code": code_object(code),
        "bytecode": list(bytecode(code)),
        "types": types_seen(code),
    }
    return Explanation(
        code.co_qualname,
        code.co_filename,
        code.co_firstlineno,
        history.level(),
        history.counters(),
        stages,
        [version(history, compilation) for compilation in history.by_relevance()[:versions]],
        history.events(),
        history.outcomes(),
    )

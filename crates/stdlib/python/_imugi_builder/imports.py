"""Finds the imports in a module's source, without running it."""

import ast
import enum
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


class Certainty(enum.IntEnum):
    GUARDED = enum.auto()
    """Under a condition or a handler, so the program may be ready for its failure."""
    DEFERRED = enum.auto()
    """In a function."""
    UNCONDITIONAL = enum.auto()


@dataclass(frozen=True)
class Import:
    module: str
    """Absolute, unless it is relative and has no package to start from."""
    names: tuple[str, ...]
    certainty: Certainty
    line: int
    column: int


def absolute(module: str, level: int, package: str) -> str:
    parts = package.split(".") if package else []
    if not 0 < level <= len(parts):
        return "." * level + module
    return ".".join(filter(None, [*parts[: len(parts) - level + 1], module]))


def last_name(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None


def tests_for_main(test: ast.expr) -> bool:
    match test:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            return {ast.unparse(left), ast.unparse(right)} == {"__name__", "'__main__'"}
    return False


def inner_statements(node: ast.AST, certainty: Certainty, is_main: bool) -> tuple[Sequence[ast.AST], Certainty]:
    """Those that can run."""
    match node:
        case ast.If() if last_name(node.test) == "TYPE_CHECKING":
            return node.orelse, certainty
        case ast.If() if tests_for_main(node.test):
            return node.body if is_main else node.orelse, certainty
        case ast.Module() | ast.ClassDef():
            return node.body, certainty
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return node.body, min(certainty, Certainty.DEFERRED)
    parts = "body", "handlers", "cases", "orelse", "finalbody"
    return [inner for part in parts for inner in getattr(node, part, ())], Certainty.GUARDED


def find_imports(source: bytes, package: str, is_main: bool) -> Iterator[Import]:
    """Finds none in source that does not parse. Compiling it reports that."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError, ValueError, MemoryError, RecursionError:
        return
    # A chain of `elif` nests too deeply to recurse on.
    pending: list[tuple[ast.AST, Certainty]] = [(tree, Certainty.UNCONDITIONAL)]
    while pending:
        node, certainty = pending.pop()
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield Import(alias.name, (), certainty, alias.lineno, alias.col_offset + 1)
        elif isinstance(node, ast.ImportFrom):
            module = absolute(node.module or "", node.level, package)
            yield Import(module, tuple(alias.name for alias in node.names), certainty, node.lineno, node.col_offset + 1)
        else:
            body, certainty = inner_statements(node, certainty, is_main)
            pending += [(inner, certainty) for inner in reversed(body)]
    if b"import_module" in source or b"__import__" in source:
        for call in ast.walk(tree):
            match call:
                case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                    # A relative name is within the package, all of which is included.
                    if last_name(function) in ("import_module", "__import__") and not name.startswith("."):
                        yield Import(name, (), Certainty.GUARDED, call.lineno, call.col_offset + 1)

"""A function's tokens and syntax tree, made again from its source by the runtime's own tokenizer and parser."""

import ast
import functools
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType

from .rows import Row, shorten, show_constant
from .source import lines_of


@functools.lru_cache(8)
def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError:
        return None


def find_node(code: CodeType) -> ast.AST | None:
    """The definition that the code was compiled from."""
    tree = parse("".join(lines_of(code)))
    if tree is None or code.co_name == "<module>":
        return tree
    places = [(line, column) for line, _, column, end in code.co_positions() if line and column is not None and end]
    found: list[tuple[int, int, ast.AST]] = []
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                name, first = node.name, min(part.lineno for part in [node, *node.decorator_list])
            case ast.Lambda() | ast.GeneratorExp():
                name, first = "<lambda>" if isinstance(node, ast.Lambda) else "<genexpr>", node.lineno
            case _:
                continue
        if (name, first) == (code.co_name, code.co_firstlineno):
            start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
            found.append((sum(start <= place <= end for place in places), len(found), node))
    return max(found)[2] if found else None


def line_numbers(code: CodeType, node: ast.AST | None) -> list[int]:
    """A module leaves out the bodies of its functions, which have code of their own."""
    if isinstance(node, ast.stmt | ast.expr):
        return list(range(code.co_firstlineno, (node.end_lineno or node.lineno) + 1))
    return sorted({line for _, _, line in code.co_lines() if line})


def tokens(lines: list[str], numbers: list[int]) -> list[Row]:
    by_line = defaultdict(list)
    try:
        for token in tokenize.generate_tokens(iter(lines).__next__):
            if not numbers or token.start[0] > numbers[-1]:
                break
            if token.type not in {tokenize.NL, tokenize.COMMENT}:
                text = f"({shorten(token.string.replace('\n', r'\n'))})" if token.string.strip() else ""
                by_line[token.start[0]].append(tokenize.tok_name[token.type] + text)
    except tokenize.TokenError, SyntaxError:
        # The file has changed since it was compiled.
        return []
    return [Row(number, " ".join(by_line[number])) for number in numbers if number in by_line]


def is_block(value: object) -> bool:
    return isinstance(value, list) and any(
        isinstance(each, ast.stmt | ast.excepthandler | ast.match_case) for each in value
    )


def show_node(node: object) -> str:
    if isinstance(node, list):
        return f"[{', '.join(map(show_node, node))}]"
    if isinstance(node, ast.Constant):
        return f"Constant({shorten(show_constant(node.value))})"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, []) and name != "ctx"]
    shown = [f"{name}=" * (len(fields) > 1) + show_node(value) for name, value in fields if not is_block(value)]
    return type(node).__name__ + (f"({', '.join(shown)})" if shown else "")


def syntax_tree(node: ast.AST, depth: int = 0) -> Iterator[Row]:
    """A row for each statement, with those inside it indented."""
    yield Row(getattr(getattr(node, "pattern", node), "lineno", None), "  " * depth + show_node(node))
    if depth and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return
    for name, block in ast.iter_fields(node):
        if is_block(block):
            if name in {"orelse", "finalbody"}:
                yield Row(None, "  " * depth + name + ":", kind="label")
            for statement in block:
                yield from syntax_tree(statement, depth + 1)

"""Finds the source of code objects."""

import io
import itertools
import os
import sys

from _imugi import decode_source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from _imugi import Site

LIBRARY = os.path.dirname(os.path.dirname(__file__))
# By file name, for sources that only a module's loader can read.
MODULE_GLOBALS: dict[str, dict[str, object]] = {}
FILES: dict[str, list[str]] = {}
LONGEST_QUOTE = 48


def lines_of(code: CodeType) -> list[str]:
    """The whole file, or nothing."""
    name = code.co_filename
    if name.startswith("<frozen "):
        name = os.path.join(LIBRARY, name.removeprefix("<frozen ").removesuffix(">").replace(".", "/") + ".py")
    if name not in FILES and not os.path.isfile(name):
        if name.startswith("<") and "linecache" not in sys.modules:
            return []
        import linecache

        registered: list[str] = linecache._getlines_from_code(code)  # type: ignore[attr-defined]
        return registered or linecache.getlines(name, MODULE_GLOBALS.get(name))
    if name not in FILES:
        try:
            with open(name, "rb") as file:
                FILES[name] = io.StringIO(decode_source(file.read(), name).removesuffix("\n") + "\n", None).readlines()
        except OSError, SyntaxError, ValueError:
            FILES[name] = []
    return FILES[name]


def line_of(code: CodeType, number: int) -> str:
    return "".join(lines_of(code)[number - 1 : number]).rstrip()


def is_library(code: CodeType) -> bool:
    return code.co_filename.startswith((LIBRARY, "<frozen "))


def short_path(path: str) -> str:
    try:
        folders = [LIBRARY, os.getcwd()]
    except OSError:
        folders = [LIBRARY]
    for folder in folders:
        path = path.removeprefix(folder + "/")
    return path.rpartition("/site-packages/")[2]


def quote(site: Site) -> str | None:
    """The expression that an instruction is for, in backticks."""
    code, _, offset = site
    first, last, start, end = next(itertools.islice(code.co_positions(), offset // 2, None), [None] * 4)
    if not first or start is None or end is None:
        return None
    text = (
        line_of(code, first).encode(errors="replace")[start : end if first == last else None].decode(errors="replace")
    )
    if len(text) > LONGEST_QUOTE or first != last:
        text = text[:LONGEST_QUOTE] + "..."
    return f"`{text}`" if text.strip(". ") else None

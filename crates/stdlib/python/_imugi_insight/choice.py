"""Chooses the functions to explain."""

import difflib
import os
from types import CodeType

import _imugi

from . import source
from .profile import Profile

HOTTEST = 3
# The least share of the time that makes a function hot: the program's own, and the library's.
HOT_SHARES = {False: 0.03, True: 0.1}
# With fewer samples, calls and iterations are a better guide.
ENOUGH_SAMPLES = 50
MOST_MATCHES = 8


def all_codes() -> list[CodeType]:
    """The code that has run, and whatever the program's own code defines."""
    found = {id(code): code for code in _imugi.codes()}
    pending = [code for code in found.values() if not source.is_library(code)]
    while pending:
        inner = [each for each in pending.pop().co_consts if isinstance(each, CodeType) and id(each) not in found]
        found.update((id(code), code) for code in inner)
        pending += inner
    return sorted(found.values(), key=lambda code: (code.co_filename, code.co_firstlineno))


def names_of(code: CodeType) -> list[str]:
    """With or without the module, or the file."""
    file = os.path.basename(code.co_filename).removeprefix("<frozen ").removesuffix(">")
    path = source.short_path(code.co_filename).removesuffix(".py").removesuffix("/__init__")
    plain = code.co_qualname.replace("<locals>.", "")
    prefixes = ["", file + ":", file.removesuffix(".py") + ".", path.replace("/", ".") + "."]
    return [code.co_name, *(prefix + name for prefix in prefixes for name in {code.co_qualname, plain})]


def own_first(codes: list[CodeType]) -> list[CodeType]:
    """The program's, or else the library's."""
    return [code for code in codes if not source.is_library(code)] or codes


def visits(code: CodeType) -> int:
    return sum(entry["visits"] for entry in _imugi.entry_points(code))


def hottest(profile: Profile) -> list[CodeType]:
    hot = [
        entry.code
        for entry in profile.functions
        if entry.code and profile.share(entry.own) >= HOT_SHARES[source.is_library(entry.code)]
    ]
    if profile.count >= ENOUGH_SAMPLES and hot:
        return hot[:HOTTEST]
    codes = sorted(own_first(_imugi.codes()), key=visits, reverse=True)[:HOTTEST]
    return [code for code in codes if visits(code) >= HOT_SHARES[False] * visits(codes[0])]


def unknown_name(name: str) -> str:
    def near(codes: list[CodeType]) -> list[str]:
        full = {each.lower(): code.co_qualname for code in codes for each in [code.co_qualname, code.co_name]}
        similar = difflib.get_close_matches(name.lower(), full, MOST_MATCHES)
        return list(dict.fromkeys(full[each] for each in similar + [each for each in full if name.lower() in each]))

    own = [code for code in own_first(all_codes()) if code.co_name != "__annotate__"]
    if matches := near(own):
        return f"no function is named {name!r}. Near matches: {', '.join(matches[:MOST_MATCHES])}"
    busiest = dict.fromkeys(code.co_qualname for code in sorted(own, key=visits, reverse=True)[:MOST_MATCHES])
    return f"no function is named {name!r}, or anything like it. The busiest are: {', '.join(busiest)}"


def named(name: str) -> list[CodeType]:
    codes = own_first([code for code in all_codes() if name in names_of(code)])
    return sorted(codes, key=visits, reverse=True)[:MOST_MATCHES]

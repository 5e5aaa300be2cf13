"""Compiles every Python file under the given folders and prints one line for each code object."""
import os
import sys
import warnings
from types import CodeType

FIELDS = ("co_code", "co_names", "co_varnames", "co_cellvars", "co_freevars", "co_flags", "co_argcount",
          "co_posonlyargcount", "co_kwonlyargcount", "co_stacksize", "co_exceptiontable")


def describe(constant: object) -> object:
    if isinstance(constant, CodeType):
        return constant.co_qualname
    if isinstance(constant, frozenset):
        return sorted(map(ascii, constant))
    return hex(constant) if type(constant) is int else constant


def report(path: str, code: CodeType) -> None:
    facts = [getattr(code, field) for field in FIELDS], list(code.co_positions()), list(map(describe, code.co_consts))
    print(path, ascii(code.co_qualname), code.co_firstlineno, int.from_bytes(ascii(facts).encode()) % (2**61 - 1))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            report(path, constant)


warnings.simplefilter("ignore")
for root in sys.argv[1:]:
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if child != "site-packages"]
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            with open(path, "rb") as file:
                source = file.read()
            try:
                report(os.path.relpath(path, root), compile(source, path, "exec", dont_inherit=True))
            except SyntaxError:
                print(os.path.relpath(path, root), "SyntaxError")

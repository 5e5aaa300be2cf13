import ast
import symtable

print(ast.dump(ast.parse("'%s!' % (name,) if __debug__ else 0", mode="eval", optimize=1)))
for source, version in ("(a := 1)", 7), ("match a:\n case 1: pass", 9), ("type A = int", 11), ("t''", 13):
    ast.parse(source, feature_version=(3, version + 1))
    try:
        ast.parse(source, feature_version=(3, version))
    except SyntaxError as error:
        print(error.msg)

SOURCE = """
import os
def outer(first, *rest):
    global total
    count = 0
    def inner():
        nonlocal count
        return first + count + len(rest)
class Box[T]:
    size: int
"""


def show(table, indent=""):
    print(indent, table.get_type(), table.get_name(), table.get_lineno(), table.is_nested())
    for name in sorted(table.get_identifiers()):
        symbol = table.lookup(name)
        kinds = "local", "global", "free", "parameter", "imported", "assigned", "annotated"
        print(indent, " ", name, *(kind for kind in kinds if getattr(symbol, "is_" + kind)()))
    for child in table.get_children():
        show(child, indent + "  ")


show(symtable.symtable(SOURCE, "example.py", "exec"))

# marshal writes what CPython reads, and refuses bad data.
import io
import marshal

def attempt(source):
    try:
        print(source, "->", repr(eval(source)))
    except BaseException as error:
        print(source, "!!", type(error).__name__, error)

shared = ["shared"]
values = [None, True, ..., StopIteration, -1, 2**31, -2**100, 1.5, -0.0, float("inf"), 1j, "é\udc80", "a" * 300, b"x",
          (1,) * 300, {1: {2}}, frozenset({"a"}), [shared, shared]]
for version in range(6):
    print(version, repr(marshal.loads(marshal.dumps(values, version))) == repr(values))
print([marshal.dumps(value, 2) for value in (1, 2**40, 1.5, "a", (None,), {1: 2})])
cycle = []
cycle.append(cycle)
copy = marshal.loads(marshal.dumps(cycle))
print(copy[0] is copy)
code = compile("def f(a, /, b=1, *c, d): return a[1:2], b in {1, 2}, lambda: d", "file", "exec")
print(marshal.loads(marshal.dumps(code)) == code)
file = io.BytesIO()
marshal.dump(1, file)
marshal.dump("two", file)
file.seek(0)
print(marshal.load(file), marshal.load(file))
for source in r"""
marshal.load(file)
marshal.loads(b"")
marshal.loads(b"i1")
marshal.loads(b"?")
marshal.loads(b"r\0\0\0\0")
marshal.loads(b"(\xff\0\0\0")
marshal.loads(b"(\xff\xff\xff\xff")
marshal.loads(b")\1" * 3000 + b"N")
marshal.loads(b"l\1\0\0\0\0\0")
marshal.dumps(object())
marshal.dumps(cycle, 2)
marshal.dumps(code, allow_code=False)
""".strip().splitlines():
    attempt(source)

"""Programs that meet a limit, under a cap on memory. Each ends in the exception that it would on CPython."""

import os
import resource
import subprocess
import sys
from pathlib import Path

CAP = 400 << 20
TEMPLATE = """\
import array, ast, collections, copy, io, itertools, json, marshal, pickle, re, sys
def nested(wrap, depth=300_000):
    item = None
    for _ in range(depth): item = wrap(item)
    return item
def forever(action, count=itertools.count):
    for number in count(): action(number)
def fall(depth): return fall(depth - 1) + 1 if depth else 0
def attempt():
    {}
for _ in range(2):
    try: attempt()
    except BaseException as error: print(type(error).__name__)
    else: print("fine")
print(len(bytearray(20 << 20)) >> 20)
"""
EXHAUSTING = """
forever([].append)
kept = []; forever(lambda number: kept.append((number, [str(number)])))
kept = {}; forever(lambda number: kept.__setitem__(number, None))
{number: 0 for number in itertools.count()}
forever({}.setdefault)
dict.fromkeys(itertools.count())
set(itertools.count())
list(itertools.count())
tuple(itertools.count())
sorted(number for number in itertools.count())
collections.deque(itertools.count())
array.array("q", itertools.count())
nested(lambda item: [item], 10**10)
nested(lambda item: item + item if item else "ab")
nested(lambda item: f"{item}{item}")
nested(lambda item: "%s%s" % (item, item))
nested(lambda item: item + item if item else [1])
nested(lambda item: item + item if item else (1,))
nested(lambda item: item + item if item else b"a")
nested(lambda item: item << item.bit_length() if item else 1)
kept = [1]; forever(lambda _: kept.extend(kept))
block = bytes(10 << 20); kept = []; forever(lambda _: kept.append(block[1:]))
block = [1] * (5 << 20); kept = []; forever(lambda _: kept.append(block.copy()))
block = bytes(1 << 20); file = io.BytesIO(); forever(lambda _: file.write(block))
block = "a" * (50 << 20); kept = []; forever(lambda _: kept.append(block[1:]))
block = "a" * (50 << 20); kept = []; forever(lambda _: kept.append(block.upper()))
block = "a" * (50 << 20); kept = []; forever(lambda _: kept.append(block.encode("utf-16")))
block = bytes(50 << 20); kept = []; forever(lambda _: kept.append(block.hex()))
block = 1 << (400 << 20); kept = []; forever(lambda _: kept.append(block + 1))
repr(["a" * (1 << 20)] * 1000)
json.dumps(["a" * (1 << 20)] * 1000)
json.loads("[" + "[]," * (10 << 20) + "0]")
pickle.dumps([bytes(1 << 20) for _ in range(200)])
marshal.dumps([bytes(1 << 20)] * 1000, 2)
re.sub("a", "b" * (1 << 20), "a" * 1000)
bin(1 << (400 << 20))
memoryview(bytes(100 << 20)).tolist()
array.array("b", bytes(50 << 20)).tolist()
"".join(itertools.repeat("a" * 1000))
open("/dev/zero", "rb").read()
open("/dev/zero").readline()
"a" * 10**12
[0] * 10**12
bytes(10**12)
1 << 10**12
"a".center(10**12)
list(range(10**12))
"""
TOO_DEEP = """
repr(nested(lambda item: [item]))
nested(lambda item: {1: item}) == nested(lambda item: {1: item})
json.dumps(nested(lambda item: [item]))
json.loads("[" * 10**6)
pickle.dumps(nested(lambda item: (item,)))
copy.deepcopy(nested(lambda item: [item]))
re.compile("(" * 10**5 + ")" * 10**5)
fall(10**4)
sys.setrecursionlimit(10**6); fall(-1)
sys.setrecursionlimit(10**6); (again := lambda item: list(map(again, [item])))(0)
"""
OTHERS = {
    "sys.setrecursionlimit(10**6); fall(300_000)": "fine",
    "nested(lambda item: [item])": "fine",
    "eval('(' * 10**5 + ')' * 10**5)": "SyntaxError",
    "eval('-' * 10**6 + '1')": "MemoryError",
    "eval('1' + '+1' * 300_000)": "RecursionError",
    "marshal.dumps(nested(lambda item: [item]))": "ValueError",
    "marshal.loads(b'[\\1\\0\\0\\0' * 10**5)": "ValueError",
    "'ab' * 2**62": "OverflowError",
    "2.0 ** 10**6": "OverflowError",
    "str(10**10**5)": "ValueError",
    "open('/dev/full', 'wb', 0).write(b'a')": "OSError",
    "with open('/dev/full', 'w') as file: print(1, file=file)": "OSError",
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def run(source, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-E", "-c", source], check=False, **options)


def test_each_limit():
    cases = dict.fromkeys(EXHAUSTING.strip().splitlines(), "MemoryError")
    cases |= dict.fromkeys(TOO_DEEP.strip().splitlines(), "RecursionError") | OTHERS
    wrong = []
    for statement, error in cases.items():
        done = run(TEMPLATE.format(statement), preexec_fn=capped)
        if done.stdout.split() != [error, error, "20"]:
            wrong.append(f"{statement}: {done.returncode} {done.stdout!r} {done.stderr[-100:]!r}")
    assert not wrong, "\n".join(["", *wrong])


def test_a_cap_that_the_program_sets():
    for kind in ["RLIMIT_AS", "RLIMIT_DATA"]:
        setting = f"import resource; resource.setrlimit(resource.{kind}, ({CAP}, {CAP}))\n"
        assert run(setting + TEMPLATE.format("forever([].append)")).stdout.split() == ["MemoryError"] * 2 + ["20"]
        assert run(setting + TEMPLATE.format(TOO_DEEP.splitlines()[-1])).stdout.startswith("RecursionError\n")


def test_output_that_cannot_be_written():
    reader, writer = os.pipe()
    os.close(reader)
    done = run("while True: print(1)", stdout=writer)
    assert done.returncode in (1, 120) and "BrokenPipeError" in done.stderr, done
    with Path("/dev/full").open("w") as full:
        done = run("print(1)", stdout=full)
    assert done.returncode == 120 and "No space left on device" in done.stderr, done


def test_a_truncated_pyc():
    Path("module.py").write_text("VALUE = 7\n")
    source = "import sys; sys.dont_write_bytecode = False; import module; print(module.VALUE)"
    run(source)
    (cache,) = Path("__pycache__").iterdir()
    whole = cache.read_bytes()
    cache.write_bytes(whole[:10])
    assert run(source).stdout == "7\n" and cache.read_bytes() == whole
    cache.write_bytes(whole[:40])
    assert "EOFError" in run(source).stderr


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
print("done")

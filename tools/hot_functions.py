"""Rewrites crates/imugi/hot-functions.txt, which the linker places side by side. It needs valgrind.

    python3 tools/hot_functions.py target/release/imugi

A stale list costs memory and start-up time, and nothing else. Its names hold for one compiler and one set of
dependencies.
"""

import re
import subprocess
import sys
import tempfile
from bisect import bisect_left
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

IMPORTS = """
import collections, dataclasses, datetime, functools, itertools, json, logging, math, pathlib, re, time, typing
print(time.perf_counter(), f"{math.pi:.2f}", json.loads(json.dumps({"a": [1, 2.5]})), re.sub("a+", "b", "caat"))
"""

LOOPS = """
import argparse, math, random, sys, time, neighbour

class Point:
    def __init__(self, x, y=0.5):
        self.x, self.y = x, y

    def __add__(self, other):
        return Point(self.x + other.x, self.y - other.y)

    @property
    def size(self):
        return math.sqrt(self.x**2 + abs(self.y))

def points(count):
    yield from (Point(number % 7, random.random()) for number in range(count))

def main():
    total, seen, rows = Point(0), {}, [[0] * 8 for _ in range(8)]
    for index, point in enumerate(points(12000)):
        total += point
        seen[index & 63, str(point.x)] = seen.get(index, 0) + max(point.size, 1)
        while isinstance(point.x, int) and point.x > len(rows) // 2:
            point.x >>= 1
        rows[index % 8][:2] = sorted([a * b for a, b in zip(rows[0], (1, -1))], reverse=True)
        try:
            assert any(row[0] in {1, 2} for row in rows), f"{index}"
        except AssertionError:
            rows.append(list(rows.pop()))
    print("%s" % sum(seen.values()), time.perf_counter())

argparse.ArgumentParser().parse_args([])
main()
"""

LIBRARY = """
import ast, asyncio, copy, difflib, fractions, inspect, pprint, statistics, textwrap, tokenize

async def main(text):
    await asyncio.gather(asyncio.sleep(0), asyncio.sleep(0))
    compile(text, "module", "exec")
    pprint.pformat(copy.deepcopy(sorted(set(ast.unparse(ast.parse(text)).split()))))
    list(difflib.unified_diff(textwrap.wrap(text), text.splitlines()))
    statistics.variance([number * 0.5 + abs(number) ** 0.5 for number in range(6000)])
    sum(fractions.Fraction(1, number) for number in range(1, 200))

asyncio.run(main(inspect.getsource(tokenize)))
"""

OWN_TESTS = f"""
import pathlib, runpy
for path in sorted(pathlib.Path({str(ROOT)!r}).glob("tests/programs/jit/*.py")):
    runpy.run_path(str(path))
"""

GROUPS = {
    "Start-up": "pass",
    "A script with hot loops": LOOPS,
    "Common imports": IMPORTS,
    "The library at work": LIBRARY,
    "The rest of the compilers": OWN_TESTS,
}


def functions_run(executable: str, program: str) -> set[str]:
    """It goes by address, since callgrind counts a function's out-of-line part as the function."""
    with tempfile.TemporaryDirectory() as folder:
        script, profile = Path(folder, "program.py"), Path(folder, "profile")
        script.write_text(program)
        script.with_name("neighbour.py").write_text("def mask():\n    global MASK\n    MASK = [0xFFFF, 1 << 8, -1]\n")
        options = ["--tool=callgrind", "--dump-instr=yes", "--compress-pos=no", "--fair-sched=yes"]
        command = ["valgrind", *options, f"--callgrind-out-file={profile}", executable, str(script)]
        subprocess.run(command, check=True, capture_output=True)
        addresses = sorted({int(each, 16) for each in re.findall(r"^0x\w+", profile.read_text(), re.MULTILINE)})
    table = subprocess.check_output(["nm", "--print-size", executable], text=True)
    return {
        name
        for start, size, name in re.findall(r"^(\w+) (\w+) [tT] (\S+)$", table, re.MULTILINE)
        if bisect_left(addresses, int(start, 16)) < bisect_left(addresses, int(start, 16) + int(size, 16))
    }


def main() -> None:
    listed: set[str] = set()
    groups = []
    for title, program in GROUPS.items():
        found = functions_run(sys.argv[1], program)
        groups.append("\n".join([f"# {title}", *sorted(found - listed)]))
        listed |= found
    header = "# Written by tools/hot_functions.py.\n"
    (ROOT / "crates/imugi/hot-functions.txt").write_text(header + "\n\n".join(groups) + "\n")


if __name__ == "__main__":
    main()

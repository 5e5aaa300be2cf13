"""Rewrites crates/imugi/hot-functions.txt, which the linker places side by side. It needs valgrind.

    python3 tools/hot_functions.py target/release/imugi

A stale list costs memory and start-up time, and nothing else. Builds inline differently, so several may be given.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

IMPORTS = """
import argparse, collections, dataclasses, datetime, functools, itertools, json, logging, math, pathlib, random, re
import time, typing
argparse.ArgumentParser().parse_args([])
print(time.perf_counter(), f"{math.pi:.2f}", json.loads(json.dumps({"a": [1, 2.5]})), re.sub("a+", "b", "caat"))
"""

COMPILED = """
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

GROUPS = {"Start-up": "pass", "Common imports": IMPORTS, "The compiler and the JIT": COMPILED}


def pattern(symbol: str) -> str:
    """Matches the symbol in any build, whatever hashes that gives it."""
    if symbol.startswith("_ZN"):
        return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    return re.sub(r"Cs[0-9A-Za-z]+_", "Cs*_", symbol.partition(".")[0]) + "*" * symbol.startswith("_R")


def functions_run(executable: str, program: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        script, profile = Path(folder, "program.py"), Path(folder, "profile")
        script.write_text(program)
        options = ["--tool=callgrind", "--demangle=no", "--separate-recs=1", "--compress-strings=no"]
        command = ["valgrind", *options, f"--callgrind-out-file={profile}", executable, str(script)]
        subprocess.run(command, check=True, capture_output=True)
        symbols = re.findall(r"^fn=(_(?:ZN|R)\S+|main)$", profile.read_text(), re.MULTILINE)
    return set(map(pattern, symbols))


def main() -> None:
    listed: set[str] = set()
    groups = []
    for title, program in GROUPS.items():
        found = {name for executable in sys.argv[1:] for name in functions_run(executable, program)}
        groups.append("\n".join([f"# {title}", *sorted(found - listed)]))
        listed |= found
    header = "# Written by tools/hot_functions.py.\n"
    (ROOT / "crates/imugi/hot-functions.txt").write_text(header + "\n\n".join(groups) + "\n")


if __name__ == "__main__":
    main()

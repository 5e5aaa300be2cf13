"""A trained build carries machine code, uses it, and gives the interpreter's results when its assumptions fail."""

import re
import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys

class Point:
    def __init__(self, x):
        self.x = x

    def scaled(self, factor):
        return self.x * factor

def total(start, count):
    result = 0
    for index in range(count):
        result += Point(start + index).scaled(3)
    return result

if sys.argv[2:] == ["--patch"]:
    Point.scaled = lambda self, factor: self.x - factor
print([total(eval(sys.argv[1]), 5000) for _ in range(10)])
"""
RUNS = [["1"], ["7"], ["0.5"], ["2**62"], ["1", "--patch"]]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def compilations(executable):
    report = run(executable, "7", env={"IMUGI_OPTIONS": "-X jit-stats"}).stderr
    return int(re.search(r"JIT compilations: (\d+)", report)[1])


Path("app.py").write_text(PROGRAM)
expected = [run(sys.executable, "-X", "jit=off", "app.py", *arguments).stdout for arguments in RUNS]
run(sys.executable, "--build", "app.py", "-o", "untrained")
run(sys.executable, "--build", "app.py", "--train", "1", "--save-temps")
Path("app.py").unlink()

machine_code = Path("app.build/app.o").read_bytes()
assert machine_code.startswith(b"\x7fELF") and machine_code in Path("app").read_bytes()
assert all("total" in Path("app.build", name).read_text() for name in ("app.ir", "app.s"))
assert [run("./app", *arguments, env={}).stdout for arguments in RUNS] == expected
assert run("./app", "1", env={"IMUGI_OPTIONS": "-X jit=off"}).stdout == expected[0]
assert compilations("./app") < compilations("./untrained")
print("done")

"""`--explain`, and what it shares with `--profile`: options, colour, exit statuses and odd programs."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

PROGRAM = """\
SCALE = 2
class Point:
    def __init__(self, x):
        self.x = x
def double(number):
    return number * SCALE
def unused(): pass
def add_up(count):
    global SCALE
    total = 0
    for number in range(count):
        total += double(Point(number).x)
        if number == 40_000:
            total /= 2
        if number == 50_000:
            SCALE = 3
    return total
KINDS = [type("Kind", (), {"__getattribute__": lambda self, name: 1})() for _ in range(20)]
def look_up(rounds):
    for _ in range(rounds):
        for kind in KINDS:
            kind.size
print(add_up(60_000), look_up(500))
"""
# With a threshold of its own, the JIT compiles at a known point and not on another thread.
ENVIRONMENT = os.environ | {"IMUGI_JIT_THRESHOLD": "1000"}


def run(*arguments, status=0):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=ENVIRONMENT, check=False)
    assert done.returncode == status, done
    assert "Exception ignored" not in done.stderr, done.stderr
    return done


def test_stages_and_history():
    done = run("--explain=add_up", "--report", "data.json", "program.py")
    assert done.stdout == run("program.py").stdout
    for expected in [
        "compiled, 1 call, 60,000 loop iterations",
        "12 | INDENT NAME(total) OP(+=) NAME(double)",
        "AugAssign(target=Name('total'), op=Add",
        "co_varnames   ('count', 'total', 'number')",
        "FOR_ITER",
        "guard: exits on another type",
        "slow path: ",
        "line 11: compiled from the loop at line 11 after 1,001 iterations",
        "inlining `Point.__init__`, `double`",
        "line 13: after 40,000 iterations, `number == 40_000` took a path that had not run",
        "line 12: `total` was an int for 40,001 iterations, then a float",
        "`SCALE`, which it had treated as fixed, changed at line 16",
    ]:
        assert expected in done.stderr, (expected, done.stderr)
    assert "\x1b" not in done.stderr

    (function,) = json.loads(Path("data.json").read_text())["functions"]
    types = [row["note"] for row in function["stages"]["types"] if row["line"] == 12]
    assert {"class Point", "Point", "function double", "int, int; int with float"} <= set(types), types
    outcomes = {(each["expression"], each["kind"]) for each in function["outcomes"]}
    assert {("`Point(number).x`", "direct"), ("`double(Point(number).x)`", "inlined")} <= outcomes, outcomes
    machine = function["versions"][0]["stages"]["machine"]
    assert {(row["line"], row["inside"]) for row in machine if "imul" in row["text"]} == {(12, "double:6")}
    assert {row["line"] for row in machine if "addsd" in row["text"]} == {12}


def test_choosing_functions():
    assert "looked up by name each time" in run("--explain=look_up", "program.py").stderr
    assert "\nadd_up (program.py:8)" in run("--explain", "-m", "program").stderr
    for name in ["Point.__init__", "program.Point.__init__", "program.py:Point.__init__", "__init__"]:
        assert run(f"--explain={name}", "program.py").stderr.startswith("\nPoint.__init__ (program.py:3)")
    assert "It was never called." in run("--explain=unused", "program.py").stderr
    assert "The JIT is off" in run("-X", "jit=off", "--explain=double", "program.py").stderr
    assert run("--explain=addup", "program.py").stderr.endswith("'addup'. Near matches: add_up\n")
    assert "The busiest are: " in run("--explain=zzz", "program.py").stderr


def test_bad_options_run_nothing():
    for options, problem in [
        (["--report", "a.html"], "needs --explain or --profile"),
        (["--profile", "--report", "a.txt"], "ends in .html or .json"),
        (["--profile", "--report=missing/a.html"], "can't write the report"),
    ]:
        done = run(*options, "program.py", status=2)
        assert problem in done.stderr and not done.stdout


def test_odd_programs():
    Path("odd é").mkdir()
    for name in ["token", "json", "ast", "imugi"]:
        Path(f"odd é/{name}.py").touch()
    source = """# coding: latin-1
import ast, imugi, json, os, sys, token
def greet(): return "é\x1b[2J" is 1
greet()
os.chdir("/")
sys.stderr.close()
sys.setrecursionlimit(20)
sys.exit(7)
"""
    Path("odd é/main.py").write_text(source, encoding="latin-1", newline="\r\n")
    done = run("--explain=greet", "--profile", "--report", "odd.json", "odd é/main.py", status=7)
    assert 'def greet(): return "é\\x1b[2J" is 1\n' in done.stderr and done.stderr.count("SyntaxWarning") == 1
    assert json.loads(Path("odd.json").read_text())["functions"][0]["name"] == "greet"
    assert "the source cannot be read" in run("--explain=f", "-c", "exec('def f(): pass'); f()").stderr
    assert "SyntaxError" in run("--explain", "--profile", "-c", "(", status=1).stderr
    assert run("--profile", "-c", "import os; os.fork() and os.wait()").stderr.count("Profile of") == 1


def test_colour():
    def on_terminal(**variables):
        reader, writer = pty.openpty()
        subprocess.run([sys.executable, "--profile", "-c", "pass"], stderr=writer, env=variables, check=True)
        return os.read(reader, 1000)

    assert b"\x1b[1;4mProfile of" in on_terminal(**os.environ)
    assert b"\nProfile of" in on_terminal(**os.environ, NO_COLOR="1")


Path("program.py").write_text(PROGRAM)
for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
print("done")

"""`--profile` and `-X perf`. Each program times itself, so a busy machine changes nothing that is checked."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

ENVIRONMENT = os.environ | {"IMUGI_JIT_THRESHOLD": "1000"}


def profile(source, *options, status=0):
    Path("program.py").write_text(source)
    command = [sys.executable, *options, "--profile", "--report", "profile.json", "program.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=False)
    assert done.returncode == status and "Profile of program.py" in done.stderr, done
    return json.loads(Path("profile.json").read_text()), done


def lines_of(data):
    """Where functions share a line, the busiest is kept."""
    return {each["line"]: each for each in data["summary"]["lines"][::-1] if each["file"].endswith("program.py")}


def test_a_split_between_inlined_calls():
    data, _ = profile("""\
import time
def step(x):
    return 3 / x
def work(x):
    for _ in range(100_000):
        x = step(step(step(step(step(step(step(x)))))))
        x = step(step(step(x)))
while time.thread_time() < 1:
    work(1.5)
""")
    lines = lines_of(data)
    first, second = (lines[line]["total"]["seconds"] for line in [6, 7])
    # This allows for a system whose timer gives only 100 samples a second.
    assert abs(first / (first + second) - 0.7) < 2 / data["summary"]["samples"] ** 0.5 + 0.02, (first, second)
    assert lines[3]["inlined"] and lines[3]["native"] > 0.7 * data["summary"]["seconds"], lines

    frames, times = data["shared"]["frames"], data["profiles"][0]
    assert (times["type"], times["unit"], times["name"]) == ("sampled", "seconds", "MainThread")
    _, heaviest = max(zip(times["weights"], times["samples"], strict=True))
    assert [(frames[it]["name"], frames[it]["line"]) for it in heaviest] == [("<module>", 9), ("work", 6), ("step", 3)]


def test_kinds_of_time_and_threads():
    source = """\
import gc, threading, time, zlib
def spin(action):
    end = time.thread_time() + 0.2
    while time.thread_time() < end: action()
def count():
    for number in range(100_000): number + 1
def squeeze(data=bytes(1 << 20)): zlib.compress(data)
def collect(kept=[[] for _ in range(50_000)]): gc.collect()
threads = [threading.Thread(target=spin, args=[it], name=it.__name__) for it in [count, squeeze, collect]]
for thread in threads: thread.start()
time.sleep(0.3)
"""
    data, done = profile(source, "-X", "jit=off")
    lines = lines_of(data)
    for line, kind in [(6, "interpreted"), (7, "builtin"), (8, "collector")]:
        assert lines[line][kind] > 0.1, (kind, lines)
    assert lines.get(11, {"seconds": 0})["seconds"] < 0.05
    assert {"count", "squeeze", "collect"} <= {each["name"] for each in data["profiles"]} and "Threads" in done.stderr


def test_memory_that_is_freed_at_once_is_counted():
    data, _ = profile("""\
def churn(kept):
    for number in range(300_000):
        kept[0] = (number, number)
        kept[1] = (number, number); kept[2] = (number, number); kept[3] = (number, number)
churn([None] * 4)
block = bytearray(30_000_000)
""")
    lines, size = lines_of(data), sys.getsizeof((1, 2))
    for line, expected in [(3, 300_000 * size), (4, 900_000 * size), (6, 30_000_000)]:
        assert 0.6 < lines[line]["bytes"] / expected < 1.5, (line, lines)


def test_modules_that_have_run_are_freed_unless_sampled():
    _, done = profile("""\
import weakref
def run(source, name):
    code = compile(source, name, "exec")
    exec(code, {})
    return weakref.ref(code)
run("bytes(50_000_000)", "hungry")
codes = [run(f"x = {number}", "brief") for number in range(1000)]
print(sum(code() is not None for code in codes))
""")
    assert int(done.stdout) < 500 and "50.0 MB  hungry:1" in done.stderr, done


def test_the_program_is_left_alone():
    source = """\
import ctypes, os, signal, sys, time
def fall(depth): return fall(depth - 1) + 1 if depth else sum(range(1000))
sys.setrecursionlimit(10_000)
while time.thread_time() < 0.2: fall(5000)
print(ctypes.CDLL(None).usleep(50_000), os.open("program.py", os.O_RDONLY), signal.getitimer(signal.ITIMER_PROF))
raise ValueError("as planned")
"""
    data, done = profile(source, status=1)
    assert done.stdout == "0 3 (0.0, 0.0)\n" and "ValueError: as planned" in done.stderr
    assert lines_of(data)[2]["seconds"] > 0


def test_an_interrupt():
    command = [sys.executable, "--profile", "-c", "print(flush=True)\nwhile True: pass"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    child.stdout.readline()
    child.send_signal(signal.SIGINT)
    _, errors = child.communicate()
    assert child.returncode == -signal.SIGINT and "KeyboardInterrupt\n\nProfile of" in errors, errors


def test_the_perf_map():
    source = """\
import os, sys
def inner(x): return x * x
def outer():
    for number in range(5000): inner(number)
outer()
print(os.getpid(), sys.is_stack_trampoline_active())
"""
    done = subprocess.run(
        [sys.executable, "-X", "perf", "-c", source], capture_output=True, env=ENVIRONMENT, check=True
    )
    process, is_active = done.stdout.decode().split()
    path = Path(f"/tmp/perf-{process}.map")
    rows = [line.split(" ", 2) for line in path.read_text().splitlines()]
    path.unlink()
    assert is_active == "True" and all(int(start, 16) and int(size, 16) for start, size, _ in rows)
    assert {"py::outer:<string>", "py::inner:<string> [inlined in outer]"} <= {name for _, _, name in rows}, rows


for name, test in list(globals().items()):
    if name.startswith("test_"):
        test()
print("done")

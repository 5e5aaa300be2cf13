"""Measures `imugi --build`, and prints the tables in docs/build.md.

    python3 benchmarks/build.py target/release/imugi

It compares the three ways to run a program, and size and start-up with PyInstaller's. It needs CPython 3.14 and the
workloads from tools/yardstick/install-peers, and installs PyInstaller and numpy in a temporary folder.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/imugi-peers"))
CPYTHON = PEERS / "bin/cpython3.14"
WORKLOADS = PEERS / "workloads/pyperformance/data-files/benchmarks"

# Each program's source, a statement for it to repeat, and how many times a short run does.
PROGRAMS = {
    "richards": (WORKLOADS / "bm_richards/run_benchmark.py", "assert Richards().run(1)", 3),
    "deltablue": (WORKLOADS / "bm_deltablue/run_benchmark.py", "delta_blue(100)", 40),
    "Julia set": (Path(__file__).resolve().parents[1] / "examples/julia.py", "draw(78, 24, -0.62772 - 0.42193j)", 10),
}
TRAINING_FACTOR = 5
PACKAGED = {"hello": "print('hello')", "numpy": "import numpy\nprint(numpy.linalg.det(numpy.eye(3)))"}

Command = Sequence[str | Path]


def run(command: Command, **variables: str) -> str:
    """Returns what the command wrote to standard error."""
    result = subprocess.run(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False
    )
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return result.stderr


def milliseconds(commands: Sequence[Command], rounds: int) -> list[float]:
    """Each command's median time. They take turns, so that a change in the machine's load reaches all alike."""

    def once(command: Command) -> float:
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - start) * 1000

    samples = [[once(command) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(times) for times in zip(*samples[1:], strict=True)]


def compile_time(command: Command) -> float:
    reports = (run(command, IMUGI_OPTIONS="-X jit-stats") for _ in range(9))
    return statistics.median(float(re.findall(r"compile time: ([\d.]+) ms", report)[0]) for report in reports)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("|", " | ".join(headings), "|\n|---|" + "---:|" * (len(headings) - 1))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def compare_modes(imugi: Path, name: str) -> list[str]:
    source, statement, count = PROGRAMS[name]
    definitions = source.read_text().partition('if __name__ == "__main__":')[0].replace("import pyperf\n", "")
    Path("program.py").write_text(f"{definitions}import sys\nfor _ in range(int(sys.argv[1])):\n    {statement}\n")
    run([imugi, "--build", "program.py", "-o", "untrained"])
    run([imugi, "--build", "program.py", "-o", "trained", "--train", str(count * TRAINING_FACTOR)])
    modes: list[Command] = [
        [imugi, "-X", "jit=off", "program.py"],
        [imugi, "program.py"],
        ["./untrained"],
        ["./trained"],
    ]
    times = milliseconds([[*mode, str(count)] for mode in modes], 21)
    # A short run ends before the JIT has finished, so compiling is timed in one as long as the training.
    times += [compile_time([*mode, str(count * TRAINING_FACTOR)]) for mode in modes[2:]]
    return [name, *(f"{each:.1f} ms" for each in times)]


def megabytes(path: Path) -> str:
    files = [file for file in path.rglob("*") if file.is_file() and not file.is_symlink()] if path.is_dir() else [path]
    return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"


def compare_packagers(imugi: Path, name: str) -> list[list[str]]:
    script = f"{name}_script.py"
    Path(script).write_text(PACKAGED[name])
    run([imugi, "--build", script, "-o", f"built_{name}"])
    for form in "onefile", "onedir":
        run(["env/bin/pyinstaller", f"--{form}", "--distpath", form, script])
    stem = Path(script).stem
    built, one_file, folder = Path(f"built_{name}").absolute(), Path("onefile", stem), Path("onedir", stem)
    ways: dict[str, tuple[Command, str]] = {
        "`imugi --build`": ([built], megabytes(built)),
        "PyInstaller, one file": ([one_file], megabytes(one_file)),
        "PyInstaller, a folder": ([folder / stem], megabytes(folder)),
        "`imugi program.py`": ([imugi, script], ""),
    }
    times = milliseconds([command for command, _ in ways.values()], 11)
    return [[name, way, size, f"{each:.1f} ms"] for (way, (_, size)), each in zip(ways.items(), times, strict=True)]


def main(imugi: Path) -> None:
    headings = ["Program", "Interpreted", "Just in time", "Built", "Built, trained", "Compiling", "Compiling, trained"]
    print_table(headings, (compare_modes(imugi, name) for name in PROGRAMS))

    Path("hello.py").write_text(PACKAGED["hello"])
    run([imugi, "--build", "hello.py"])
    start_ups = milliseconds([["./hello"], [imugi, "-c", "pass"]], 301)
    print("A built hello-world takes {:.2f} ms, and `imugi -c pass` {:.2f} ms.\n".format(*start_ups))

    run([CPYTHON, "-m", "venv", "env"])
    run(["env/bin/pip", "install", "pyinstaller==6.22.3"])
    run(["env/bin/pip", "install", "--target", "packages", "numpy==2.6.0"])
    os.environ["PYTHONPATH"] = os.path.abspath("packages")
    rows = (row for name in PACKAGED for row in compare_packagers(imugi, name))
    print_table(["Program", "Made by", "Size", "Run"], rows)


if __name__ == "__main__":
    executable = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(executable)

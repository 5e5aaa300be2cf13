"""Rewrites .cargo/imugi.profdata, the execution profile that guides release builds.

    python3 tools/train_profile.py path/to/llvm-profdata

It needs `tools/yardstick/install-peers suite`, and llvm-profdata of the LLVM version that `rustc -vV` prints. Code that
has changed since the last training is compiled as if there were no profile. The race is left out, to stay a fair test.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "target/instrumented"
COUNTS = BUILD / "counts"
SUITE = Path(os.environ.get("PEERS", Path.home() / ".cache/imugi-peers")) / "suite"

# Modules of CPython's test suite that compute rather than wait.
MODULES = """
argparse array ast asyncgen base64 binascii bisect builtin bytes cmath codecs collections complex configparser context
contextlib contextlib_async copy coroutines csv dataclasses datetime decimal deque descr dict difflib email enum
exceptions float format fractions fstring functools generators hashlib heapq htmlparser int ipaddress iter itertools
json list long math memoryio memoryview operator ordered_dict pathlib patma pickle pprint random range re set sort
sqlite3 str struct textwrap tomllib tuple typing urlparse xml_etree_c yield_from zlib
"""


def run(*command: str | Path, folder: Path = ROOT) -> None:
    subprocess.run(command, cwd=folder, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def run_tests(imugi: Path, folder: str, module: str) -> None:
    """Some of them test CPython's internals, and fail."""
    command = [str(imugi), "-m", "unittest", f"test.test_{module}"]
    environment = os.environ | {"PYTHONPATH": str(SUITE)}
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=30, check=False)


def train(imugi: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        pool.map(partial(run_tests, imugi, folder), MODULES.split())
    for program in sorted(ROOT.glob("tests/programs/jit/*.py")):
        run(imugi, program, folder=program.parent)
    for mode in "on", "on", "off":
        run(imugi, "-X", f"jit={mode}", "benchmarks/styles")
    run(imugi, "--profile", "benchmarks/styles")
    python = BUILD / "venv/bin/python"
    run(imugi, "-m", "venv", "--clear", BUILD / "venv")
    run(python, "-m", "pip", "install", "--no-compile", "-r", "tests/wheels/requirements.txt")
    run(python, "-m", "pytest", "-p", "no:cacheprovider", "tests/wheels/test_wheels.py")
    run(python, "benchmarks/extensions.py")


def main(profdata: str) -> None:
    os.environ["IMUGI_COUNTS_FOLDER"] = str(COUNTS)
    run("cargo", "build", "--release", "--target-dir", BUILD)
    shutil.rmtree(COUNTS, ignore_errors=True)
    train(BUILD / "release/imugi")
    run(profdata, "merge", "--sparse", "-o", ".cargo/imugi.profdata", *COUNTS.iterdir())
    # The compiler's incremental cache knows the profile only by its name.
    shutil.rmtree(ROOT / "target/release/incremental", ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

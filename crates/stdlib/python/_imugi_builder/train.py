"""Stages 2 and 3 of a trained build: the JIT compiles what a run of the program makes hot, and writes an object file."""

import shlex
import subprocess
import sys
from pathlib import Path

from .console import BuildError, Console, diagnostic, shown


def train(program: Path, arguments: list[str], object_file: Path, console: Console) -> bytes:
    console.say(f"Training on {shlex.join([shown(program), *arguments])}")
    options = ["-B", *["-O"] * sys.flags.optimize, "-X", "jit=on", "-X", f"aot-record={object_file.absolute()}"]
    status = subprocess.call([sys.executable, *options, "--", program, *arguments])
    if status != 0:
        ending = f"status {status}" if status > 0 else f"signal {-status}"
        raise BuildError(diagnostic("error", f"the training run ended with {ending}", program))
    if not object_file.exists():
        problem = "the training run recorded no machine code, as when a program ends with os._exit() or os.exec*()"
        raise BuildError(diagnostic("error", problem, program))
    return object_file.read_bytes()

"""Checks the differential fuzzer: plants each of five optimiser bugs in a copy of the source, and expects a finding.

python3 tools/fuzz/plant_bugs.py
"""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target/planted"
PROGRAMS = 10_000

# Each bug's file, the right text, and the wrong text.
BUGS = {
    "arithmetic is taken not to overflow": (
        "crates/ir/src/passes/simplify/fold.rs",
        "&& Range::apply(op, first, second).1 {",
        "{",
    ),
    "a float is taken to equal itself": (
        "crates/ir/src/passes/simplify/fold.rs",
        "float(0).zip(float(1)).map(|(left, right)| self.int(condition.holds(left, right).into()))",
        "(operands[0] == operands[1]).then(|| self.int(condition.holds(0.0, 0.0).into()))",
    ),
    "two names are taken to be two objects": (
        "crates/ir/src/passes/simplify/memory.rs",
        "|| are_distinct(known.base, written.base)",
        "|| are_distinct(known.base, written.base) || known.base != written.base",
    ),
    "a function's defaults are not watched": (
        "crates/jit/src/build/calls.rs",
        "self.watch(function.address(), Fact::Other);",
        "",
    ),
    "finalisers wait for the next loop": ("crates/jit/src/build/control.rs", "self.needs_poll = true;", ""),
}


def is_found(path: Path, right: str, wrong: str) -> bool:
    source = path.read_text()
    if source.count(right) != 1:
        sys.exit(f"{path} no longer has one {right!r}")
    path.write_text(source.replace(right, wrong))
    try:
        subprocess.run(["cargo", "build", "--quiet"], cwd=COPY, check=True)
    finally:
        path.write_text(source)
    fuzzer = [sys.executable, str(ROOT / "tools/fuzz/differential.py"), str(COPY / "target/debug/imugi")]
    done = subprocess.run([*fuzzer, f"--count={PROGRAMS}", "--reports=1"], capture_output=True, text=True, check=False)
    print(done.stdout, flush=True)
    return done.stdout.startswith("Seed")


def main() -> None:
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("target", ".git"), dirs_exist_ok=True)
    missed = []
    for name, (path, right, wrong) in BUGS.items():
        print(f"== {name}", flush=True)
        if not is_found(COPY / path, right, wrong):
            missed.append(name)
    sys.exit(f"Not found: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()

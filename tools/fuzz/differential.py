"""Runs generated programs on Imugi's interpreter, at each level of its JIT and on CPython, and shrinks any that differ.

python3 tools/fuzz/differential.py target/release/imugi --count 1000 --oracle python3.14
"""

import argparse
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, zip_longest
from pathlib import Path

from programs import generate

WORKER = Path(__file__).with_name("worker.py")
BATCH = 100
SECONDS_EACH = 3


@dataclass
class Runtime:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, programs: list[str]) -> list[str]:
        """What each program logs. One that crashes or hangs gets that for its log, and the rest go to a new process."""
        logs: list[str] = []
        while rest := programs[len(logs) :]:
            environment = os.environ | {"PYTHONHASHSEED": "0"} | self.variables
            with subprocess.Popen(
                [*self.command, str(WORKER)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
            ) as process:
                try:
                    output, _ = process.communicate(json.dumps(rest), timeout=10 + SECONDS_EACH * len(rest) ** 0.5)
                except subprocess.TimeoutExpired:
                    process.kill()
                    output, _ = process.communicate()
            logs += output.split("\n")[:-1]
            if process.returncode:
                logs[len(programs) - 1 :] = []
                logs.append(json.dumps([f"exit {process.returncode}"]))
        return logs


def smaller(lines: list[str]) -> Iterator[list[str]]:
    """The program without each statement, and with each block's body in its place."""

    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    for start, head in enumerate(lines):
        end = next((end for end in range(start + 1, len(lines)) if indent(lines[end]) <= indent(head)), len(lines))
        yield lines[:start] + lines[end:]
        if end > start + 1 and indent(head) > 0:
            yield lines[:start] + [line[4:] for line in lines[start + 1 : end]] + lines[end:]


def shrink(program: str, reference: Runtime, subject: Runtime) -> str:
    while True:
        candidates = ["\n".join(lines) + "\n" for lines in smaller(program.splitlines())]
        outcomes = zip(candidates, reference.run(candidates), subject.run(candidates), strict=True)
        failing = [candidate for candidate, expected, actual in outcomes if expected != actual]
        if not failing:
            return program
        program = min(failing, key=len)


def report(seed: int, program: str, reference: Runtime, subject: Runtime) -> None:
    program = shrink(program, reference, subject)
    expected, actual = (json.loads(runtime.run([program])[0]) for runtime in (reference, subject))
    first = next(
        (pair for pair in zip_longest(expected, actual) if pair[0] != pair[1]), ("the same, when run alone",) * 2
    )
    print(f"Seed {seed}\n{program}{reference.name}: {first[0]}\n{subject.name}: {first[1]}\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("imugi")
    parser.add_argument("--oracle", help="CPython 3.14; without it the interpreter is the reference")
    parser.add_argument("--seed", type=int, default=0, help="the first program's")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--reports", type=int, default=3, help="stop after this many differences")
    options = parser.parse_args()

    always = [Runtime("CPython", [options.oracle])] if options.oracle else []
    always += [Runtime(mode, [options.imugi, "-X", f"jit={mode}"]) for mode in ("off", "eager")]
    # Compiling is most of the cost, so the ways of speculating take turns.
    speculating = [Runtime(f"hot after {n}", [options.imugi], {"IMUGI_JIT_THRESHOLD": str(n)}) for n in (3, 9)]
    stresses = [[options.imugi, "-X", f"stress={kind}"] for kind in ("deopt", "expose")]
    speculating += [Runtime(command[-1], command, {"IMUGI_JIT_THRESHOLD": "5"}) for command in stresses]
    reference, differences, end = always[0], 0, options.seed + options.count
    batch = min(BATCH, math.ceil(options.count / len(speculating)))
    for first, turn in zip(range(options.seed, end, batch), cycle(speculating)):
        runtimes = [*always, turn]
        programs = [generate(seed) for seed in range(first, min(first + batch, end))]
        expected, *others = (runtime.run(programs) for runtime in runtimes)
        for index, program in enumerate(programs):
            wrong = [
                runtime for runtime, logs in zip(runtimes[1:], others, strict=True) if logs[index] != expected[index]
            ]
            if expected[index].startswith('["exit '):
                print(f"{reference.name} crashed or hung on seed {first + index}\n{program}", flush=True)
                differences += 1
            elif wrong:
                report(first + index, program, reference, wrong[0])
                differences += 1
            if differences == options.reports:
                return 1
    print(f"{options.count} programs, {differences} differences")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())

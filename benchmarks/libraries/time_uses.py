"""Times programs on real libraries as whole processes, on two runtimes, and checks that their results agree.

    pip install --target libraries -r benchmarks/libraries/requirements.txt
    PYTHONPATH=libraries python3 benchmarks/libraries/time_uses.py target/release/imugi python3.14
"""

import argparse
import statistics
import subprocess
import sys
import time

import uses


def run(runtime: str, name: str, size: int) -> tuple[float, bytes]:
    start = time.perf_counter()
    digest = subprocess.check_output([runtime, uses.__file__, name, str(size)])
    return time.perf_counter() - start, digest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runtimes", nargs=2)
    parser.add_argument("names", nargs="*", default=list(uses.PROGRAMS))
    parser.add_argument("--size", type=int, default=10)
    options, ratios = parser.parse_args(), []
    for name in options.names:
        # This writes the library's bytecode.
        run(options.runtimes[0], name, 1)
        (ours, digest), (theirs, expected) = (run(runtime, name, options.size) for runtime in options.runtimes)
        if digest != expected:
            sys.exit(f"{name}: the results differ")
        ratios.append(theirs / ours)
        print(f"{name:18} {ours:6.2f} s {theirs:6.2f} s {ratios[-1]:6.2f}x", flush=True)
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


if __name__ == "__main__":
    main()

"""Reads the options, and runs the stages."""

import argparse
import shlex
import signal
import sys
import tempfile
from pathlib import Path

import _imugi_bundle

from . import bytecode
from .bundle import write_bundle
from .console import BuildError, Console, diagnostic, shown
from .libraries import add_shared_libraries
from .link import link
from .output import cannot_write, check_writable, replacing
from .resolve import resolve
from .train import train


def parse_arguments(given: list[str]) -> argparse.Namespace:
    description = "Makes one executable of a program, which runs where there is no Python."
    parser = argparse.ArgumentParser("imugi --build", description=description, allow_abbrev=False)
    add = parser.add_argument
    add("program", type=Path, help="a script, or a folder with a __main__.py")
    add("-o", dest="output", type=Path, help="the executable (default: the program's name without .py)")
    add("--include", action="append", default=[], metavar="NAME", help="add a module, distribution or data file")
    add("--exclude", action="append", default=[], metavar="NAME", help="leave out a module or package")
    add("--train", type=shlex.split, metavar="'ARGS'", help="run the program with ARGS, and compile its hot functions")
    add("--keep-source", action="store_true", help="carry source too, for inspect and to quote in tracebacks")
    add("--save-temps", action="store_true", help="keep each stage's readable output in OUTPUT.build/")
    # The program's arguments may look like options.
    words = iter(given)
    joined = [f"{word}={value}" if word == "--train" and (value := next(words, None)) else word for word in words]
    return parser.parse_args(["--train=" if word == "--train" else word for word in joined])


def build(options: argparse.Namespace, program: Path, output: Path, temps: Path, console: Console) -> None:
    object_file = temps / f"{output.name}.o"
    listings = [temps / f"{output.name}{suffix}" for suffix in (".files", ".dis", ".map")]
    for stale in *listings, *(object_file.with_suffix(suffix) for suffix in (".o", ".ir", ".s")):
        stale.unlink(missing_ok=True)
    files_listing, bytecode_listing, link_map = listings

    contents = resolve(program, options.include, options.exclude, console)
    add_shared_libraries(contents)
    if output.exists() and contents.holds(output):
        raise cannot_write(output, "it is one of the program's files")
    files_listing.write_text(contents.listing(), "utf-8", "surrogateescape")

    bytecode.compile_modules(contents, options.keep_source, console)
    if options.save_temps:
        bytecode.write_listing(contents, bytecode_listing)
    machine_code = None if options.train is None else train(program, options.train, object_file, console)

    with replacing(output) as file:
        link_map.write_text(
            link(file, lambda: write_bundle(file, contents, machine_code, options.keep_source, console))
        )
    modules = sum(file.is_module for file in contents.files.values())
    counts = f"{modules} module{'s' * (modules != 1)}, {output.stat().st_size / 1e6:.1f} MB"
    console.say(f"Built {shown(output)} ({counts})")


def main(console: Console) -> None:
    options = parse_arguments(sys.argv[1:])
    if _imugi_bundle.IS_BUILT:
        raise BuildError("error: a built program cannot build another")
    program = options.program / "__main__.py" if options.program.is_dir() else options.program
    program.open("rb").close()
    output = options.output or Path(options.program.resolve().name.removesuffix(".py"))
    check_writable(output)
    if options.save_temps:
        temps = output.with_name(f"{output.name}.build")
        temps.mkdir(exist_ok=True)
        build(options, program, output, temps, console)
    else:
        with tempfile.TemporaryDirectory() as folder:
            build(options, program, output, Path(folder), console)


def run() -> int:
    console = Console()
    # Unwinding removes the partial output.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        main(console)
    except BuildError as error:
        console.say("\n".join(error.args))
    except OSError as error:
        console.say(diagnostic("error", str(error.strerror), error.filename) if error.filename else f"error: {error}")
    except KeyboardInterrupt:
        console.say("Interrupted")
        return 128 + signal.SIGINT
    else:
        return 0
    return 1


sys.exit(run())

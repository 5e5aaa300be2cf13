"""Stage 2: compiles every module to bytecode."""

import dis
import warnings
from pathlib import Path

import _imugi_bundle

from .console import BuildError, Console, diagnostic
from .contents import Contents, File


def describe(severity: str, error: Exception, file: File) -> str:
    if not isinstance(error, SyntaxError):
        return diagnostic(severity, str(error), file.origin)
    message = diagnostic(severity, error.msg, file.origin, error.lineno, error.offset)
    line = (error.text or "").rstrip("\n")
    if not line or not error.offset or not line.expandtabs().isprintable():
        return message
    margin = "".join(character if character.isspace() else " " for character in line[: error.offset - 1])
    return f"{message}\n    {line}\n    {margin}^"


def compile_modules(contents: Contents, keeps_source: bool, console: Console) -> None:
    modules, errors = [file for file in contents.files.values() if file.is_module], []
    for done, file in enumerate(modules):
        console.progress("Compiling", done, len(modules), file.path)
        file.has_content = keeps_source
        try:
            with warnings.catch_warnings(action="ignore" if file.is_installed else "always", record=True) as issued:
                file.bytecode = _imugi_bundle.compile(file.origin.read_bytes(), str(file.origin))
        except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
            if file.is_required or (file.is_imported and not file.is_installed):
                errors.append(describe("error", error, file))
            elif file.is_installed:
                # It is a template, or is for another version of Python.
                file.has_content = True
            else:
                console.say(describe("warning", error, file))
                if not keeps_source:
                    del contents.files[file.path]
        for warning in issued:
            console.say(diagnostic("warning", str(warning.message), file.origin, warning.lineno))
    if errors:
        raise BuildError(*errors)


def write_listing(contents: Contents, path: Path) -> None:
    """Disassembles the program's own modules. Those of installed packages would bury them."""
    with path.open("w", encoding="utf-8", errors="backslashreplace") as listing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for file in sorted(contents.files.values(), key=lambda file: file.is_installed):
            if file.bytecode is not None:
                print(f"# {file.path}: {len(file.bytecode)} bytes", file=listing)
                if not file.is_installed:
                    dis.dis(compile(file.origin.read_bytes(), file.path, "exec", dont_inherit=True), file=listing)
                    print(file=listing)

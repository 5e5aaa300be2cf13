"""What a build tells its user: progress, warnings and errors, all on standard error."""

import os
import sys
import time


class BuildError(Exception):
    """Ends the build. Each argument is a complete message."""


def shown(path: os.PathLike[str] | str) -> str:
    """A path as the user would type it."""
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.startswith("..") else relative


def diagnostic(severity: str, message: str, path: os.PathLike[str] | str, *position: int | None) -> str:
    """A message that starts with its place, as editors expect of a compiler."""
    place = ":".join([shown(path), *(str(number) for number in position if number and number > 0)])
    return f"{place}: {severity}: {message}"


class Console:
    """Shows progress on one line of a terminal. A log gets a line a second, so none from a short build."""

    def __init__(self) -> None:
        self.is_terminal = sys.stderr.isatty()
        self.interval = 0.1 if self.is_terminal else 1.0
        self.due = time.monotonic() + self.interval

    def progress(self, stage: str, done: int, total: int, path: str) -> None:
        if (now := time.monotonic()) < self.due:
            return
        self.due = now + self.interval
        line = f"{stage} {done}/{total} {path}"
        if self.is_terminal:
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r\x1b[K{line[: width - 1]}", end="", file=sys.stderr, flush=True)
        else:
            self.say(line)

    def say(self, message: str) -> None:
        print(f"\r\x1b[K{message}" if self.is_terminal else message, file=sys.stderr, flush=True)

"""Replaces the output in one step, so that a failed build leaves the old one whole."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .console import BuildError, diagnostic


def cannot_write(path: Path, reason: str | None) -> BuildError:
    return BuildError(diagnostic("error", f"cannot write the output: {reason}", path))


def check_writable(path: Path) -> None:
    """Fails at the start of a build where it would otherwise fail at the end."""
    if path.exists() and not path.is_file():
        raise cannot_write(
            path, "it is a folder; name another with -o" if path.is_dir() else "it is not a regular file"
        )
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f".imugi-{os.urandom(8).hex()}")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o777)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise cannot_write(path, error.strerror) from None
    finally:
        partial.unlink(missing_ok=True)

"""Makes `importlib.resources.as_file` copy what is bundled, because other programs cannot see the bundle."""

import contextlib
import importlib.resources
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import _imugi_bundle


@importlib.resources.as_file.register(Path)  # type: ignore[attr-defined,untyped-decorator]
@contextlib.contextmanager
def as_file(path: Path) -> Iterator[Path]:
    with contextlib.ExitStack() as stack:
        if path.is_relative_to(_imugi_bundle.ROOT):
            # On a machine with nowhere to write, this process can still read the original.
            with contextlib.suppress(FileNotFoundError):
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
                if path.is_dir():
                    shutil.copytree(path, copy, ignore=lambda folder, names: without_content(Path(folder), names))
                else:
                    shutil.copy(path, copy)
                path = copy
        yield path


def without_content(folder: Path, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".py") and (folder / name).stat().st_size == 0]

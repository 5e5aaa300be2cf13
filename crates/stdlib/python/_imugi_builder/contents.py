"""The files that go into an executable."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import _imugi_bundle


def place(path: str, is_installed: bool) -> str:
    """Where a file or folder is in the bundle."""
    return f"{_imugi_bundle.LIBRARY_FOLDER}/site-packages/{path}" if is_installed else f"program/{path}"


@dataclass(eq=False)
class File:
    path: str
    """From its entry of `sys.path`."""
    origin: Path
    reason: str
    """What brought it in."""
    is_installed: bool = False
    """Whether it came from a wheel, and so is not the user's to correct."""
    is_imported: bool = False
    is_required: bool = False
    """Whether a chain of unconditional imports leads to it."""
    has_content: bool = True
    bytecode: bytes | None = None
    needs: list[File] = field(default_factory=list)
    """The bundled libraries that a shared library links to."""

    @property
    def place(self) -> str:
        return place(self.path, self.is_installed)

    @property
    def is_module(self) -> bool:
        return self.path.endswith(".py")


@dataclass
class Contents:
    main: File
    files: dict[str, File]
    folders: dict[str, str] = field(default_factory=dict)
    """Each folder's place, by its path. It exists even if it holds no file."""
    missing: dict[str, str] = field(default_factory=dict)
    """The conditional imports that were not found, each with its first place."""
    system_libraries: set[str] = field(default_factory=set)

    def listing(self) -> str:
        lines = [f"{path}\t{file.origin}\t{file.reason}" for path, file in sorted(self.files.items())]
        lines += ["", "# Conditional imports that were not found"]
        lines += [f"{name}\t{place}" for name, place in sorted(self.missing.items())]
        lines += ["", "# Shared libraries that the system must have", *sorted(self.system_libraries)]
        return "\n".join(["# Path, origin and reason. The standard library is always included.", *lines, ""])

    def holds(self, path: Path) -> bool:
        status = path.stat()
        return any(os.path.samestat(status, file.origin.stat()) for file in self.files.values())

"""Finds the shared libraries that extension modules bring with them, such as those in `numpy.libs`.

These are the ones that the dynamic loader would find by a library's own search path. The rest are the system's.
"""

import os
import re
import struct
from pathlib import Path

from . import elf
from .console import BuildError, diagnostic
from .contents import Contents, File

# For a library that lies outside the folder that its user was imported from.
OUTSIDE_FOLDER = "shared-libraries"


def read_names(file: File) -> list[tuple[int, str]]:
    image = file.origin.read_bytes()
    if not image.startswith(elf.MAGIC):
        return []
    try:
        return [(tag, os.fsdecode(name)) for tag, name in elf.read_dynamic_names(image)]
    except (struct.error, ValueError) as error:
        raise BuildError(diagnostic("error", f"damaged shared library: {error}", file.origin)) from None


class Libraries:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.known = {
            file.origin.resolve(): file for file in contents.files.values() if re.search(r"\.so(\.|$)", file.path)
        }
        self.own_names: dict[File, str | None] = {}

    def add(self, origin: Path, user: File) -> File:
        if (real := origin.resolve()) not in self.known:
            path = os.path.normpath(
                f"{os.path.dirname(user.path) or '.'}/{os.path.relpath(origin, user.origin.parent)}"
            )
            if path.startswith("../"):
                path = f"{OUTSIDE_FOLDER}/{origin.name}"
            file = File(path, origin, f"needed by {user.path}", user.is_installed)
            self.known[real] = self.contents.files.setdefault(path, file)
        return self.known[real]

    def visit(self, file: File, inherited: list[Path]) -> None:
        if file in self.own_names:
            return
        names = read_names(file)
        single = dict(names)
        self.own_names[file] = single.get(elf.SONAME)
        listed = single.get(elf.RUNPATH, single.get(elf.RPATH, "")).split(":")
        origin = str(file.origin.absolute().parent)
        folders = [Path(entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", origin)) for entry in listed if entry]
        # Unlike RUNPATH, RPATH also serves what the needed libraries need.
        if elf.RUNPATH not in single:
            folders = inherited = folders + inherited
        for name in (name for tag, name in names if tag == elf.NEEDED):
            found = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if found is None:
                self.contents.system_libraries.add(name)
                continue
            needed = self.add(found, file)
            self.visit(needed, inherited)
            if self.own_names[needed] != name:
                problem = f"{file.path} needs this library to have the SONAME {name}; `patchelf --set-soname` adds one"
                raise BuildError(diagnostic("error", problem, os.path.normpath(found)))
            file.needs.append(needed)


def add_shared_libraries(contents: Contents) -> None:
    libraries = Libraries(contents)
    # Extension modules go first, since the libraries that they need may rely on their search paths.
    for file in sorted(libraries.known.values(), key=lambda file: file.origin.name.startswith("lib")):
        libraries.visit(file, [])
    contents.system_libraries -= set(libraries.own_names.values())

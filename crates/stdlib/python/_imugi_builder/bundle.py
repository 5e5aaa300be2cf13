"""Writes the bundle, in the format that crates/bundle reads."""

import itertools
import os
import shutil
import stat
import struct
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import _imugi_bundle

from .console import Console
from .contents import Contents

HEADER = struct.Struct("<5Q")
ENTRY = struct.Struct("<9Q")
WORD = 8

type Blob = bytes | Path | None


@dataclass
class Entry:
    mode: int
    content: Blob = None
    bytecode: Blob = None
    links: list[str] = field(default_factory=list)


def list_entries(contents: Contents, keeps_source: bool) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    # The library's bytecode is in the runtime. Its files are listed too, for `pkgutil` and for the few that are data.
    for path, content in _imugi_bundle.library_files():
        is_kept = keeps_source or not path.endswith((".py", ".whl"))
        entries[f"{_imugi_bundle.LIBRARY_FOLDER}/{path}"] = Entry(stat.S_IFREG | 0o644, content if is_kept else None)
    for file in contents.files.values():
        mode = stat.S_IFREG | (0o755 if file.origin.stat().st_mode & stat.S_IXUSR else 0o644)
        needs = [library.place for library in file.needs]
        entries[file.place] = Entry(mode, file.origin if file.has_content else None, file.bytecode, needs)
    paths = {*entries, *contents.folders.values()}
    paths |= {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}
    entries |= {path: Entry(stat.S_IFDIR | 0o755) for path in {"", *paths} - entries.keys()}
    for path in sorted(paths):
        entries[os.path.dirname(path)].links.append(path)
    return dict(sorted(entries.items(), key=lambda item: os.fsencode(item[0])))


def write_bundle(
    output: BinaryIO, contents: Contents, machine_code: bytes | None, keeps_source: bool, console: Console
) -> dict[str, range]:
    """Appends the bundle, and returns the place of each of its parts in the output."""
    entries = list_entries(contents, keeps_source)
    indices = {path: index for index, path in enumerate(entries)}
    start = output.tell()
    parts = {"table": range(start, output.seek(start + HEADER.size + ENTRY.size * len(entries)))}

    def write(name: str, blobs: list[Blob]) -> list[tuple[int, int]]:
        first = output.seek(output.tell() + -output.tell() % WORD)
        spans: list[tuple[int, int]] = []
        for blob in blobs:
            offset = output.tell()
            if isinstance(blob, Path):
                console.progress("Linking", len(spans), len(blobs), blob.name)
                with blob.open("rb") as file:
                    shutil.copyfileobj(file, output)
            elif blob:
                output.write(blob)
            spans.append((0, 0) if blob is None else (offset - start, output.tell() - offset))
        parts[name] = range(first, output.tell())
        return spans

    # What start-up reads lies together.
    paths = write("paths", [os.fsencode(path) for path in entries])
    linked = ([indices[path] for path in entry.links] for entry in entries.values())
    links = write("links", [struct.pack(f"<{len(numbers)}Q", *numbers) for numbers in linked])
    bytecode = write("bytecode", [entry.bytecode for entry in entries.values()])
    (object_span,) = write("machine code", [machine_code])
    data = write("data", [entry.content for entry in entries.values()])

    end = output.tell()
    output.seek(start)
    output.write(HEADER.pack(len(entries), indices[contents.main.place], sys.flags.optimize, *object_span))
    rows = zip(entries.values(), paths, data, bytecode, links, strict=True)
    output.writelines(ENTRY.pack(entry.mode, *itertools.chain(*spans)) for entry, *spans in rows)
    output.truncate(output.seek(end))
    return parts

"""Stage 4: joins the runtime, which is the running executable, and the bundle into one ELF file.

The runtime has a fixed address and is already linked, so only its program headers change. The standard library's
sources are cut out of their segment, the longer table of headers takes the start of their place, and the bundle
becomes a segment of its own after the last.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import _imugi_bundle

from . import elf
from .console import BuildError

# Addresses and offsets must agree within a page. This keeps them agreeing within the groups that the kernel maps.
GRAIN = 1 << 16
ADDED_SEGMENTS = 3


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def readable(kind: int, offset: int, address: int, size: int) -> elf.Segment:
    return elf.Segment(kind, elf.READABLE, offset, address, address, size, size, 0x1000 if kind == elf.LOAD else 8)


def cut_sources(image: bytearray, segments: list[elf.Segment]) -> elf.Segment:
    """Removes the library's sources, and returns the place that this leaves for the program headers."""
    address, size = _imugi_bundle.library_extent()
    host = elf.segment_at(segments, address)
    shift = host.offset - host.address
    image[address + shift : address + shift + size] = bytes(size)
    table = round_up(address, 8)
    table_size = (len(segments) + ADDED_SEGMENTS) * elf.SEGMENT.size
    first, last = round_up(table + table_size, GRAIN), (address + size) // GRAIN * GRAIN
    del image[first + shift : last + shift]

    rest = host.address + host.size - last
    after = replace(host, offset=last + shift, address=last, physical_address=last, file_size=rest, size=rest)
    host.file_size = host.size = first - host.address
    segments.insert(segments.index(host) + 1, after)
    for segment in segments:
        if segment.offset >= last + shift:
            segment.offset -= last - first
        segment.alignment = min(segment.alignment, GRAIN)
    return readable(elf.PROGRAM_HEADERS, table + shift, table, table_size)


def link(output: BinaryIO, write_bundle: Callable[[], dict[str, range]]) -> str:
    """Writes the executable, and returns a map of it."""
    image = bytearray(Path("/proc/self/exe").read_bytes())
    header, segments = elf.read_header(image), elf.read_segments(image)
    if header.kind != elf.EXECUTABLE:
        raise BuildError("error: this imugi was linked without a fixed address, so it cannot be a program's runtime")
    # Sections and symbols are left behind. Loading needs neither, and without them `strip` leaves the file alone.
    del image[max(segment.offset + segment.file_size for segment in segments) :]
    table = cut_sources(image, segments)
    output.write(image)

    offset = output.seek(round_up(len(image), GRAIN))
    address = round_up(max(segment.address + segment.size for segment in segments), GRAIN)
    parts = write_bundle()
    bundle = [
        readable(kind, offset, address, output.tell() - offset) for kind in (elf.LOAD, _imugi_bundle.SEGMENT_TYPE)
    ]
    loaded = [segment for segment in segments if segment.kind == elf.LOAD]
    segments = [table if segment.kind == elf.PROGRAM_HEADERS else segment for segment in segments] + bundle

    header.segments_offset, header.segment_count = table.offset, len(segments)
    header.sections_offset = header.section_count = header.section_names = 0
    output.seek(0)
    output.write(header.pack())
    output.seek(table.offset)
    output.writelines(segment.pack() for segment in segments)

    def access(segment: elf.Segment) -> str:
        return "".join(letter if segment.flags & bit else "-" for letter, bit in (("r", 4), ("w", 2), ("x", 1)))

    rows = [(each.address, each.offset, each.file_size, f"runtime, {access(each)}") for each in loaded]
    rows += [(address + part.start - offset, part.start, len(part), f"bundle, {name}") for name, part in parts.items()]
    lines = ["{:#12x} {:#12x} {:12,}  {}\n".format(*row) for row in rows]
    return "".join([f"{'address':>12} {'offset':>12} {'bytes':>12}  part\n", *lines])

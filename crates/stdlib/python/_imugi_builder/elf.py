"""Reads and writes the parts of 64-bit, little-endian ELF files that loading them involves."""

import struct
from collections.abc import Buffer
from dataclasses import astuple, dataclass

MAGIC = b"\x7fELF\x02\x01"
EXECUTABLE, SHARED_OBJECT = 2, 3
LOAD, DYNAMIC, PROGRAM_HEADERS = 1, 2, 6
READABLE = 4
NEEDED, STRINGS, SONAME, RPATH, RUNPATH = 1, 5, 14, 15, 29

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
DYNAMIC_ENTRY = struct.Struct("<qQ")


@dataclass
class Header:
    identity: bytes
    kind: int
    machine: int
    version: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    section_names: int

    def pack(self) -> bytes:
        return HEADER.pack(*astuple(self))


@dataclass
class Segment:
    kind: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    size: int
    alignment: int

    def pack(self) -> bytes:
        return SEGMENT.pack(*astuple(self))


def read_header(image: Buffer) -> Header:
    return Header(*HEADER.unpack_from(image))


def read_segments(image: Buffer) -> list[Segment]:
    header = read_header(image)
    offsets = (header.segments_offset + index * header.segment_size for index in range(header.segment_count))
    return [Segment(*SEGMENT.unpack_from(image, offset)) for offset in offsets]


def segment_at(segments: list[Segment], address: int) -> Segment:
    for segment in segments:
        if segment.kind == LOAD and 0 <= address - segment.address < segment.file_size:
            return segment
    raise ValueError(f"no segment holds address {address:#x}")


def read_dynamic_names(image: bytes) -> list[tuple[int, bytes]]:
    """A shared library's own name, those of the libraries that it needs, and where it looks for them."""
    segments, entries = read_segments(image), []
    for dynamic in (segment for segment in segments if segment.kind == DYNAMIC):
        for tag, value in DYNAMIC_ENTRY.iter_unpack(image[dynamic.offset : dynamic.offset + dynamic.file_size]):
            if tag == 0:
                break
            entries.append((tag, value))
    if (address := dict(entries).get(STRINGS)) is None:
        return []
    host = segment_at(segments, address)
    strings = address - host.address + host.offset
    starts = ((tag, strings + value) for tag, value in entries if tag in (NEEDED, SONAME, RPATH, RUNPATH))
    return [(tag, image[start : image.index(0, start)]) for tag, start in starts]

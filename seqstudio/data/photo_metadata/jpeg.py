"""JPEG files: the segments before the image data."""

import io
import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from seqstudio.data.photo_metadata import iptc, tiff
from seqstudio.data.photo_metadata.blocks import (
    SEVERAL_PACKETS,
    SIGNED,
    Blocks,
    CannotEmbedError,
    Changes,
    Splice,
    read_at,
)

_APP0, _APP1, _APP2, _APP11, _APP13, _START_OF_SCAN = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xDA
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP, _MPF = b"Photoshop 3.0\0", b"MPF\0"
_MOST_BYTES, _HEAD_BYTES = 65_533, 64
_MP_ENTRIES = 0xB002
_IMAGE_START = re.compile(rb"\xd8\xff[\xc4\xdb\xe0\xe1]")
_SONY_PREVIEW_HEADER = 32


class _Segment(NamedTuple):
    marker: int
    start: int
    end: int
    head: bytes
    """The start of its content, which says what it is."""

    def holds(self, marker: int, header: bytes) -> bool:
        return self.marker == marker and self.head.startswith(header)

    def content(self, file: BinaryIO, header: bytes = b"") -> bytes:
        start = self.start + 4 + len(header)
        return read_at(file, start, self.end - start)


def read(file: BinaryIO, blocks: Blocks) -> None:
    """Add a JPEG file's metadata."""
    resources, extension = [], []
    try:
        for segment in _segments(file):
            if segment.holds(_APP1, _XMP):
                blocks.xmp = blocks.xmp or segment.content(file, _XMP)
            elif segment.holds(_APP1, _EXTENDED_XMP):
                extension.append(segment.content(file, _EXTENDED_XMP))
            elif segment.holds(_APP1, tiff.EXIF_HEADER):
                tiff.read_exif(segment.content(file), blocks)
            elif segment.holds(_APP13, _PHOTOSHOP):
                resources.append(segment.content(file, _PHOTOSHOP))
    finally:
        iptc.read_resources(b"".join(resources), blocks)
        # Each part opens with the name that the main packet has for it, a size and its offset.
        parts = sorted(part for part in extension if part[:32] in blocks.xmp)
        blocks.extended_xmp = b"".join(part[40:] for part in parts)


def splices(file: BinaryIO, blocks: Blocks, changes: Changes) -> list[Splice]:
    """The changes to a JPEG file's bytes."""
    segments = list(_segments(file))

    def holding(marker: int, header: bytes) -> list[_Segment]:
        return [segment for segment in segments if segment.holds(marker, header)]

    if any(b"c2pa" in segment.head for segment in holding(_APP11, b"JP")):
        raise CannotEmbedError(SIGNED)
    packets, exif = holding(_APP1, _XMP), holding(_APP1, tiff.EXIF_HEADER)
    if len(packets) > 1:
        raise CannotEmbedError(SEVERAL_PACKETS)
    # JFIF and EXIF must come first.
    first_other = next(s for s in segments if s.marker != _APP0 and s not in exif).start
    start, end = (packets[0].start, packets[0].end) if packets else (first_other, first_other)
    result = [Splice(start, end, _segment(_APP1, _XMP + changes.xmp))]
    for segment in exif if changes.exif else []:
        content = tiff.with_texts(segment.content(file), changes.exif)
        result.append(Splice(segment.start, segment.end, _segment(_APP1, content)))
    if changes.iptc is not None:
        old = holding(_APP13, _PHOTOSHOP)
        resources = b"".join(segment.content(file, _PHOTOSHOP) for segment in old)
        new, step = iptc.with_records(resources, blocks.iptc, changes.iptc), _MOST_BYTES - 14
        parts = (
            _segment(_APP13, _PHOTOSHOP + new[at : at + step]) for at in range(0, len(new), step)
        )
        result.append(Splice(old[0].start, old[0].end, b"".join(parts)))
        result += [Splice(segment.start, segment.end, b"") for segment in old[1:]]
    if _has_fixed_trailer(file, exif, segments[-1].end):
        raise CannotEmbedError("the camera's own data after the image would be cut off from it")
    return result + [_moved_pictures(file, segment, result) for segment in holding(_APP2, _MPF)]


def _segments(file: BinaryIO) -> Iterator[_Segment]:
    """The segments, up to the header of the first scan."""
    start, marker = 2, 0
    while marker != _START_OF_SCAN:
        lead, marker, size = struct.unpack(">BBH", read_at(file, start, 4))
        if lead != 0xFF or marker in (0, 0xFF):  # Decoders skip padding between segments.
            start, marker = start + 1, 0
            continue
        if size < 2:
            raise ValueError("A segment has no size.")
        yield _Segment(marker, start, start + 2 + size, file.read(min(size - 2, _HEAD_BYTES)))
        start += 2 + size


def _segment(marker: int, content: bytes) -> bytes:
    if len(content) > _MOST_BYTES:
        raise CannotEmbedError("the metadata would pass JPEG's limit of 64 kB for a block")
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def _moved_pictures(file: BinaryIO, segment: _Segment, splices: Sequence[Splice]) -> Splice:
    """The index of a file with several pictures, such as an HDR gain map, after the splices."""
    index = tiff.Tiff(io.BytesIO(segment.content(file, _MPF)))
    if _MP_ENTRIES not in index.entries:
        return Splice(segment.end, segment.end, b"")
    growth = sum(splice.growth for splice in splices)
    # Offsets count from the index, and the first picture's is always 0.
    shift = sum(splice.growth for splice in splices if splice.start >= segment.end)
    row, table = struct.Struct(f"{index.order}III4s"), b""
    for flags, size, offset, rest in row.iter_unpack(index.value(_MP_ENTRIES)):
        if offset:
            offset += shift
        elif size and not table:
            size += growth
        table += row.pack(flags, size, offset, rest)
    start = segment.start + 4 + len(_MPF) + index.entries[_MP_ENTRIES].offset
    return Splice(start, start + len(table), table)


def _has_fixed_trailer(file: BinaryIO, exif: Sequence[_Segment], scan: int) -> bool:
    """Whether data after the image is found by its distance from a place before the XMP.

    Some cameras keep a preview there, with its offset in their maker notes. Motion photos and
    most other trailers are found from the end of the file, and can move.
    """
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[-12:-9] == b"AXS":  # An AFCP trailer.
            return True
        trailer = content.find(b"\xff\xd9", scan)
        found = _IMAGE_START.finditer(content, trailer) if trailer > 0 else ()
        previews = [each.start() - 1 for each in found]
    if not previews or not exif:
        return False
    structure = tiff.Tiff(io.BytesIO(exif[0].content(file, tiff.EXIF_HEADER)))
    if not (entry := structure.entries.get(tiff.MAKER_NOTE)):
        return False
    header, notes = exif[0].start + 4 + len(tiff.EXIF_HEADER), structure.value(tiff.MAKER_NOTE)
    origins = (0, header, header + entry.offset, header + _SONY_PREVIEW_HEADER)
    offsets = [preview - origin for preview in previews for origin in origins if preview > origin]
    return any(struct.pack(f"{order}I", each) in notes for each in offsets for order in "<>")

"""WebP files: their XMP and EXIF chunks."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from seqstudio.data.photo_metadata import tiff
from seqstudio.data.photo_metadata.blocks import (
    SIGNED,
    Blocks,
    CannotEmbedError,
    Changes,
    Splice,
    read_at,
)

_XMP, _EXIF, _EXTENDED_HEADER = b"XMP ", b"EXIF", b"VP8X"
_HAS_XMP, _HAS_ALPHA = 0x04, 0x10


class _Chunk(NamedTuple):
    kind: bytes
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + 8 + self.size + self.size % 2

    def content(self, file: BinaryIO) -> bytes:
        return read_at(file, self.start + 8, self.size)


def read(file: BinaryIO, blocks: Blocks) -> None:
    """Add a WebP file's metadata."""
    for chunk in _chunks(file):
        if chunk.kind == _XMP:
            blocks.xmp = blocks.xmp or chunk.content(file)
        elif chunk.kind == _EXIF:
            tiff.read_exif(chunk.content(file), blocks)


def splices(file: BinaryIO, _blocks: Blocks, changes: Changes) -> list[Splice]:
    """The changes to a WebP file's bytes."""
    first, *_ = chunks = list(_chunks(file))
    if any(chunk.kind == b"C2PA" for chunk in chunks):
        raise CannotEmbedError(SIGNED)
    end = chunks[-1].end
    old = next(((c.start, c.end) for c in chunks if c.kind == _XMP), (end, end))
    result = [Splice(*old, _chunk(_XMP, changes.xmp))]
    for chunk in chunks:
        if chunk.kind == _EXIF and changes.exif:
            content = tiff.with_texts(chunk.content(file), changes.exif)
            result.append(Splice(chunk.start, chunk.end, _chunk(_EXIF, content)))
    if first.kind == _EXTENDED_HEADER:
        [flags] = read_at(file, first.start + 8, 1)
        result.append(Splice(first.start + 8, first.start + 9, bytes([flags | _HAS_XMP])))
    else:
        result.append(Splice(first.start, first.start, _extended_header(file, first)))
    size = end - 8 + sum(splice.growth for splice in result)
    return [*result, Splice(4, 8, struct.pack("<I", size))]


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    start, end = 12, 8 + int.from_bytes(read_at(file, 4, 4), "little")
    while start < end:
        kind, size = struct.unpack("<4sI", read_at(file, start, 8))
        yield (chunk := _Chunk(kind, start, size))
        start = chunk.end


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<4sI", kind, len(content)) + content + bytes(len(content) % 2)


def _extended_header(file: BinaryIO, image: _Chunk) -> bytes:
    """The header that a file needs once it holds more than its image."""
    if image.kind == b"VP8L":
        bits = int.from_bytes(read_at(file, image.start + 9, 4), "little")
        sides_less_one, has_alpha = [bits & 0x3FFF, bits >> 14 & 0x3FFF], bits >> 28 & 1
    else:
        sides = struct.unpack("<HH", read_at(file, image.start + 14, 4))
        sides_less_one, has_alpha = [max((side & 0x3FFF) - 1, 0) for side in sides], 0
    canvas = b"".join(side.to_bytes(3, "little") for side in sides_less_one)
    return _chunk(_EXTENDED_HEADER, struct.pack("<I", _HAS_XMP | _HAS_ALPHA * has_alpha) + canvas)

"""PNG files, animated ones too: their text and EXIF chunks."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from seqstudio.data.photo_metadata import iptc, tiff
from seqstudio.data.photo_metadata.blocks import (
    MALFORMED,
    MOST_BLOCK_BYTES,
    SEVERAL_PACKETS,
    SIGNED,
    Blocks,
    CannotEmbedError,
    Changes,
    Splice,
    read_at,
    undeclared_text,
)

_XMP, _DESCRIPTION, _EXIF = b"XML:com.adobe.xmp", b"Description", b"eXIf"
# ImageMagick, GIMP and digiKam store other formats' blocks as hexadecimal text.
_PROFILE = b"Raw profile type "
_XMP_NAMES = (_XMP, _PROFILE + b"xmp")
_EXIF_NAMES = (_EXIF, _PROFILE + b"exif", _PROFILE + b"APP1")
_IPTC_NAMES = (_PROFILE + b"iptc", _PROFILE + b"8bim")
_DESCRIPTION_NAMES = (_DESCRIPTION, _DESCRIPTION.lower())
_NAMES = (*_XMP_NAMES, *_EXIF_NAMES, *_IPTC_NAMES, *_DESCRIPTION_NAMES)


class _Chunk(NamedTuple):
    kind: bytes
    start: int
    end: int


def read(file: BinaryIO, blocks: Blocks) -> None:
    """Add a PNG file's metadata, which may come after the image data."""
    for chunk in _chunks(file):
        name, value = _named_value(file, chunk)
        if name in _XMP_NAMES:
            blocks.xmp = blocks.xmp or value
        elif name in _EXIF_NAMES:
            tiff.read_exif(value, blocks)
        elif name in _DESCRIPTION_NAMES:
            blocks.png_description = blocks.png_description or undeclared_text(value)
        elif name in _IPTC_NAMES and value.startswith(b"8BIM"):
            iptc.read_resources(value, blocks)
        elif name in _IPTC_NAMES:
            blocks.iptc = blocks.iptc or value


def splices(file: BinaryIO, blocks: Blocks, changes: Changes) -> list[Splice]:
    """The changes to a PNG file's bytes."""
    chunks, result, packets = list(_chunks(file)), [], 0
    for chunk in chunks:
        name, value = _named_value(file, chunk)
        if name in _XMP_NAMES:
            name, value, packets = _XMP, changes.xmp, packets + 1
        elif name in _EXIF_NAMES and changes.exif:
            value = tiff.with_texts(value, changes.exif)
        elif name in _DESCRIPTION_NAMES and changes.png_description is not None:
            value = changes.png_description.encode()
        elif name in _IPTC_NAMES and changes.iptc is not None:
            is_bare = not value.startswith(b"8BIM")
            value = changes.iptc if is_bare else iptc.with_records(value, blocks.iptc, changes.iptc)
        else:
            continue
        result.append(Splice(chunk.start, chunk.end, _chunk(name, value)))
    if packets > 1:
        raise CannotEmbedError(SEVERAL_PACKETS)
    if not packets:
        result.append(Splice(chunks[0].end, chunks[0].end, _chunk(_XMP, changes.xmp)))
    starts = {chunk.kind: chunk.start for chunk in reversed(chunks)}
    if b"caBX" in starts:
        raise CannotEmbedError(SIGNED)
    if b"iDOT" in starts and any(
        starts[b"iDOT"] < s.start < starts.get(b"IDAT", 0) for s in result
    ):
        raise CannotEmbedError("Apple's index of the image data would no longer fit")
    return result


def _chunks(file: BinaryIO) -> Iterator[_Chunk]:
    start, kind = 8, b""
    while kind != b"IEND":
        size, kind = struct.unpack(">I4s", read_at(file, start, 8))
        yield _Chunk(kind, start, start + size + 12)
        start += size + 12


def _named_value(file: BinaryIO, chunk: _Chunk) -> tuple[bytes, bytes]:
    """The name and the content of a chunk that holds metadata. Both are empty for any other."""
    if chunk.kind not in (_EXIF, b"tEXt", b"zTXt", b"iTXt"):
        return b"", b""
    content = read_at(file, chunk.start + 8, chunk.end - chunk.start - 12)
    if chunk.kind == _EXIF:
        return _EXIF, content
    name, _, value = content.partition(b"\0")
    if name not in _NAMES:
        return b"", b""
    with suppress(*MALFORMED):
        if chunk.kind == b"zTXt":
            value = _inflated(value[1:])
        elif chunk.kind == b"iTXt":
            _language, _translated_name, text = value[2:].split(b"\0", 2)
            value = _inflated(text) if value[0] else text
        if name.startswith(_PROFILE):
            _kind, _size, digits = value.split(None, 2)
            value = bytes.fromhex(digits.decode())
        return name, value
    return b"", b""


def _inflated(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, MOST_BLOCK_BYTES)


def _chunk(name: bytes, value: bytes) -> bytes:
    if name == _EXIF:
        body = _EXIF + value
    elif name.startswith(_PROFILE):
        digits = value.hex("\n", -36).encode()
        text = b"\n%s\n%8d\n%s\n" % (name.removeprefix(_PROFILE), len(value), digits)
        body = b"zTXt" + name + b"\0\0" + zlib.compress(text)
    else:
        body = b"iTXt" + name + bytes(5) + value
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

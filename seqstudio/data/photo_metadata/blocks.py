"""What every photo format has in common: its metadata blocks, and changes to its bytes."""

import io
import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

MOST_BLOCK_BYTES = 64_000_000
MALFORMED = (ValueError, struct.error, zlib.error)
"""What the parsers raise for bytes that do not follow their format."""
OTHER_FORMAT = "only JPEG, PNG, TIFF and WebP files are written into"
SIGNED = "a change would void the Content Credentials"
SEVERAL_PACKETS = "there are several XMP blocks, which programs read differently"

_COPY_BYTES = 1 << 20


class CannotEmbedError(Exception):
    """A file cannot take new metadata without harm. The message says why, as a clause."""


@dataclass
class Blocks:
    """The metadata found in a file."""

    xmp: bytes = b""
    extended_xmp: bytes = b""
    exif: dict[int, str] = field(default_factory=dict)
    """The tags that hold captions or keywords."""
    iptc: bytes = b""
    iptc_digest: bytes = b""
    png_description: str = ""


@dataclass(frozen=True)
class Changes:
    """A file's new XMP, and new values for the older fields that would contradict it."""

    xmp: bytes
    exif: Mapping[int, str] = field(default_factory=dict)
    iptc: bytes | None = None
    png_description: str | None = None


class Splice(NamedTuple):
    """Bytes that take the place of a file's bytes from `start` up to `end`."""

    start: int
    end: int
    content: bytes

    @property
    def growth(self) -> int:
        return len(self.content) - (self.end - self.start)


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    """Exactly `size` bytes from `offset`."""
    if not 0 <= size <= MOST_BLOCK_BYTES or not 0 <= offset < 1 << 40:
        raise ValueError("A block is out of range.")
    file.seek(offset)
    if len(content := file.read(size)) < size:
        raise ValueError("The file ends inside a block.")
    return content


def copy_spliced(source: BinaryIO, target: BinaryIO, splices: Iterable[Splice]) -> None:
    """Copy a file, with every byte outside the splices as it is."""
    size, position = source.seek(0, io.SEEK_END), 0
    in_order = sorted(splices, key=lambda splice: (splice.start, splice.end))
    for start, end, content in [*in_order, Splice(size, size, b"")]:
        if start < position:
            raise ValueError("Two blocks overlap.")
        for offset in range(position, start, _COPY_BYTES):
            target.write(read_at(source, offset, min(_COPY_BYTES, start - offset)))
        target.write(content)
        position = end


def spliced(content: bytes, splices: Iterable[Splice]) -> bytes:
    """A block with the splices applied."""
    result = io.BytesIO()
    copy_spliced(io.BytesIO(content), result, splices)
    return result.getvalue()


def undeclared_text(raw: bytes) -> str:
    """Text of no stated encoding: UTF-8 if it is valid as that, or else Windows Western."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")

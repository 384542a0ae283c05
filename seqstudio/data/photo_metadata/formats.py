"""The photo formats, told apart by their first bytes and not by a file's name."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from seqstudio.data.photo_metadata import jpeg, png, tiff, webp
from seqstudio.data.photo_metadata.blocks import (
    MALFORMED,
    OTHER_FORMAT,
    Blocks,
    CannotEmbedError,
    Changes,
    Splice,
)


class _Format(NamedTuple):
    signature: bytes
    read: Callable[[BinaryIO, Blocks], None]
    splices: Callable[[BinaryIO, Blocks, Changes], list[Splice]] | None = None


def _read_heif(file: BinaryIO, blocks: Blocks) -> None:
    """Add the metadata of a HEIC or AVIF file. Opening one decodes no pixels."""
    from seqstudio.data.images import embedded_metadata

    blocks.xmp, exif = embedded_metadata(file)
    tiff.read_exif(exif, blocks)


_FORMATS = (
    _Format(rb"\xff\xd8\xff", jpeg.read, jpeg.splices),
    _Format(rb"\x89PNG\r\n\x1a\n", png.read, png.splices),
    _Format(rb"II[*+]\0|MM\0[*+]", tiff.read, tiff.splices),
    _Format(rb"RIFF....WEBP", webp.read, webp.splices),
    _Format(rb"....ftyp", _read_heif),
)


def read_blocks(file: BinaryIO) -> Blocks:
    """A file's metadata, as far as it can be read."""
    blocks = Blocks()
    if found := _format_of(file):
        with suppress(*MALFORMED):
            found.read(file, blocks)
    return blocks


def splices_for(file: BinaryIO, blocks: Blocks, changes: Changes) -> list[Splice]:
    """The changes to the bytes of a file that has these blocks."""
    found = _format_of(file)
    if not found or not found.splices:
        raise CannotEmbedError(OTHER_FORMAT)
    return found.splices(file, blocks, changes)


def _format_of(file: BinaryIO) -> _Format | None:
    file.seek(0)
    head = file.read(12)
    return next((each for each in _FORMATS if re.match(each.signature, head, re.DOTALL)), None)

"""IPTC's older IIM records, and the Photoshop resources that hold them in most files."""

import hashlib
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from seqstudio.data.photo_metadata.blocks import Blocks, Splice, spliced, undeclared_text

CAPTION, KEYWORD = (2, 120), (2, 25)
CAPTION_BYTES, KEYWORD_BYTES = 2000, 64

_CHARACTER_SET = (1, 90)
# ISO 2022 escape sequences. Text in Latin-1 is read as if it had none.
_ENCODINGS = {b"\x1b%G": "utf-8"} | {
    b"\x1b" + slot + final: f"iso8859-{part}"
    for slot in (b"-", b".", b"/")
    for final, part in {b"B": 2, b"L": 5, b"G": 6, b"F": 7, b"H": 8, b"M": 9, b"b": 15}.items()
}
_RECORDS, _DIGEST = 0x0404, 0x0425
_SIGNATURES = (b"8BIM", b"PHUT", b"DCSR", b"AgHg", b"MeSa")


class _Part(NamedTuple):
    key: object
    value: bytes
    start: int
    end: int


def digest(records: bytes) -> bytes:
    """The checksum by which a program notes that it left these records in step with the XMP."""
    return hashlib.md5(records, usedforsecurity=False).digest()


def texts(records: bytes, key: tuple[int, int]) -> list[str]:
    """The values of a data set, such as `KEYWORD`."""
    encoding = _encoding(records)
    return [_text(each.value, encoding) for each in _data_sets(records) if each.key == key]


def with_caption(records: bytes, caption: str) -> bytes:
    """The records with another caption. One that their character set lacks is left to the XMP."""
    encoding = _encoding(records) or "ascii"
    try:
        value = caption.encode(encoding)[:CAPTION_BYTES].decode(encoding, "ignore").encode(encoding)
        new = struct.pack(">BBBH", 0x1C, *CAPTION, len(value)) + value
    except UnicodeEncodeError:
        new = b""
    old = [each for each in _data_sets(records) if each.key == CAPTION]
    return spliced(records, [Splice(e.start, e.end, new if e is old[0] else b"") for e in old])


def without_keywords(records: bytes, is_removed: Callable[[str], bool]) -> bytes:
    """The records less some keywords."""
    encoding = _encoding(records)
    keywords = (each for each in _data_sets(records) if each.key == KEYWORD)
    gone = [each for each in keywords if is_removed(_text(each.value, encoding))]
    return spliced(records, [Splice(each.start, each.end, b"") for each in gone])


def read_resources(resources: bytes, blocks: Blocks) -> None:
    """Add the records and their digest from Photoshop's resources."""
    for each in _resources(resources):
        if each.key == _RECORDS:
            blocks.iptc = blocks.iptc or each.value
        elif each.key == _DIGEST and any(each.value):
            blocks.iptc_digest = each.value


def with_records(resources: bytes, old: bytes, new: bytes) -> bytes:
    """Photoshop's resources with new records.

    A digest that was already out of date stays so, since it speaks for the other fields too.
    """
    splices = []
    for each in _resources(resources):
        if each.key == _RECORDS or (each.key == _DIGEST and each.value == digest(old)):
            value = new if each.key == _RECORDS else digest(new)
            content = struct.pack(">I", len(value)) + value + bytes(len(value) % 2)
            splices.append(Splice(each.start, each.end, content))
    return spliced(resources, splices)


def _encoding(records: bytes) -> str:
    named = (each.value for each in _data_sets(records) if each.key == _CHARACTER_SET)
    return _ENCODINGS.get(next(named, b"")[:3], "")


def _text(value: bytes, encoding: str) -> str:
    return (value.decode(encoding, "replace") if encoding else undeclared_text(value)).strip("\0 ")


def _data_sets(records: bytes) -> Iterator[_Part]:
    start = 0
    while start + 5 <= len(records) and records[start] == 0x1C:
        record, number, size = struct.unpack_from(">BBH", records, start + 1)
        at = start + 5
        if size & 0x8000:  # The other bits then give the length of the size.
            at += size & 0x7FFF
            size = int.from_bytes(records[start + 5 : at])
        if at + size > len(records):
            return
        yield _Part((record, number), records[at : at + size], start, at + size)
        start = at + size


def _resources(resources: bytes) -> Iterator[_Part]:
    """Each resource, placed from its size field to the end of its padding."""
    at = 0
    while at + 12 <= len(resources) and resources.startswith(_SIGNATURES, at):
        number, name_size = struct.unpack_from(">HB", resources, at + 4)
        key = number if resources.startswith(b"8BIM", at) else None
        start = at + 6 + (name_size + 2) // 2 * 2
        size = int.from_bytes(resources[start : start + 4])
        at = start + 4 + size + size % 2
        yield _Part(key, resources[start + 4 : start + 4 + size], start, min(at, len(resources)))

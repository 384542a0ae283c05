"""TIFF and BigTIFF files, and EXIF blocks, which have the same structure.

Nothing is ever moved, since maker notes and image data are found by offsets that cannot all be
known. A value that outgrows its place goes to the end, and so does a directory that gains a tag.
"""

import io
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from seqstudio.data.photo_metadata import iptc
from seqstudio.data.photo_metadata.blocks import (
    MALFORMED,
    Blocks,
    CannotEmbedError,
    Changes,
    Splice,
    read_at,
    spliced,
    undeclared_text,
)

IMAGE_DESCRIPTION, USER_COMMENT, MAKER_NOTE = 0x010E, 0x9286, 0x927C
XP_TITLE, XP_COMMENT, XP_KEYWORDS, XP_SUBJECT = 0x9C9B, 0x9C9C, 0x9C9E, 0x9C9F
EXIF_HEADER = b"Exif\0\0"

_TEXT_TAGS = (IMAGE_DESCRIPTION, USER_COMMENT, XP_TITLE, XP_COMMENT, XP_KEYWORDS, XP_SUBJECT)
_XMP, _IPTC, _PHOTOSHOP, _EXIF_DIRECTORY = 700, 33723, 34377, 34665
_CAMERA_TAGS = (0x010F, 0x0110)  # Its make and model.
_BYTE = 1
_TYPE_SIZES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}


class Entry(NamedTuple):
    """A tag in a directory: where the entry is, and where its value is."""

    position: int
    kind: int
    offset: int
    size: int


class Tiff:
    """The tags of a TIFF structure's first directory, and of the EXIF directory under it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        header = read_at(file, 0, 4)
        if header not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            raise ValueError("This is not a TIFF structure.")
        self.order = "<" if header.startswith(b"II") else ">"
        self._width = 8 if b"+" in header else 4
        """The bytes in an offset, which is also where the header has the first one."""
        self._count = struct.Struct(self.order + ("Q" if self._width == 8 else "H"))
        self._entry = struct.Struct(self.order + ("HHQQ" if self._width == 8 else "HHII"))
        self._first = self._number(read_at(file, self._width, self._width))
        self.entries = self._directory(self._first)
        self._below: dict[int, Entry] = {}
        if _EXIF_DIRECTORY in self.entries:
            with suppress(*MALFORMED):
                self._below = self._directory(self._number(self.value(_EXIF_DIRECTORY)))
        self.entries |= {t: e for t, e in self._below.items() if t in (USER_COMMENT, MAKER_NOTE)}

    def value(self, tag: int) -> bytes:
        entry = self.entries.get(tag)
        return read_at(self._file, entry.offset, entry.size) if entry else b""

    def texts(self) -> dict[int, str]:
        """The tags that can hold a caption or keywords, unless one only names the camera."""
        found = {}
        for tag in self.entries.keys() & {*_TEXT_TAGS, *_CAMERA_TAGS}:
            with suppress(*MALFORMED):
                found[tag] = self._decoded(tag, self.value(tag)).partition("\0")[0].strip()
        camera = [found.pop(tag, "") for tag in _CAMERA_TAGS]
        if found.get(IMAGE_DESCRIPTION) in (*camera, " ".join(camera), f"{camera[1]} Image"):
            del found[IMAGE_DESCRIPTION]
        return found

    def encoded(self, texts: Mapping[int, str]) -> dict[int, bytes]:
        """The values for those of these texts whose tags are present."""
        values = {}
        for tag in texts.keys() & self.entries.keys():
            text = texts[tag]
            if tag == IMAGE_DESCRIPTION:
                values[tag] = text.encode() + b"\0"
            elif tag != USER_COMMENT:
                values[tag] = text.encode("utf-16-le") + b"\0\0"
            elif text.isascii():
                values[tag] = b"ASCII\0\0\0" + text.encode()
            else:
                values[tag] = b"UNICODE\0" + text.encode(self._utf_16)
        return values

    def splices(self, values: Mapping[int, bytes]) -> list[Splice]:
        """The changes that give tags these values. What they held before is erased."""
        size = self._file.seek(0, io.SEEK_END)
        old = {tag: self.entries[tag] for tag in values if tag in self.entries}
        apart = {t: e for t, e in old.items() if e.size > self._width and not self._is_shared(e)}
        # A value at the very end is written over, so that the file does not grow each time.
        end = min([size, *(e.offset for e in apart.values() if e.offset + e.size == size)])
        splices, rows, tail = [], {}, bytearray()

        def append(content: bytes) -> int:
            tail.extend(bytes((end + len(tail)) % 2) + content)
            if end + len(tail) >= 256**self._width:
                raise CannotEmbedError("a TIFF file cannot grow past 4 GB")
            return end + len(tail) - len(content)

        added = len(values) - len(old)
        listed = self._rows(self._first)
        size_of_directory = self._count.size + (len(listed) + added) * self._entry.size
        directory = append(bytes(size_of_directory + self._width)) if added else 0
        for tag, value in sorted(values.items(), key=lambda item: item[0] == _XMP):
            kind = old[tag].kind if tag in old else _BYTE
            unit = _TYPE_SIZES.get(kind, 1)
            value += bytes(-len(value) % unit)
            place = apart[tag] if tag in apart and apart[tag].offset < end else None
            kept = b""
            if len(value) <= self._width:
                offset = self._number(value.ljust(self._width, b"\0"))
            elif place and len(value) <= place.size:
                offset, kept = place.offset, value
            else:
                offset = append(value)
            if place:
                erased = kept.ljust(place.size, b"\0")
                splices.append(Splice(place.offset, place.offset + place.size, erased))
            rows[tag] = self._entry.pack(tag, kind, len(value) // unit, offset)
        for tag, entry in old.items():
            splices.append(Splice(entry.position, entry.position + self._entry.size, rows[tag]))
        if added:
            changed = {entry.position: rows[tag] for tag, entry in old.items()}
            table = [changed.get(position, row) for position, row in listed.items()]
            table += [row for tag, row in rows.items() if tag not in old]
            table.sort(key=lambda row: self._number(row[:2]))
            content = self._count.pack(len(table)) + b"".join(table) + self._link(self._first)
            tail[directory - end : directory - end + len(content)] = content
            pointer = struct.pack(self.order + self._entry.format[-1], directory)
            splices.append(Splice(self._width, 2 * self._width, pointer))
        return [*splices, Splice(end, size, bytes(tail))]

    @property
    def _utf_16(self) -> str:
        return "utf-16-le" if self.order == "<" else "utf-16-be"

    def _number(self, raw: bytes) -> int:
        return int.from_bytes(raw, "little" if self.order == "<" else "big")

    def _rows(self, offset: int) -> dict[int, bytes]:
        """A directory's entries as they are stored, by position."""
        count = self._number(read_at(self._file, offset, self._count.size))
        start, step = offset + self._count.size, self._entry.size
        table = read_at(self._file, start, count * step)
        return {start + at: table[at : at + step] for at in range(0, len(table), step)}

    def _link(self, offset: int) -> bytes:
        """The offset of the directory that follows this one, as it is stored."""
        end = offset + self._count.size + len(self._rows(offset)) * self._entry.size
        return read_at(self._file, end, self._width)

    def _is_shared(self, own: Entry) -> bool:
        """Whether another tag's value, on any page, lies in the same bytes."""
        others, seen, offset = list(self._below.values()), set(), self._first
        with suppress(*MALFORMED):
            while offset and offset not in seen:
                seen.add(offset)
                others += self._directory(offset).values()
                offset = self._number(self._link(offset))
        return any(
            each.offset < own.offset + own.size and own.offset < each.offset + each.size
            for each in others
            if each != own
        )

    def _directory(self, offset: int) -> dict[int, Entry]:
        entries = {}
        for position, row in self._rows(offset).items():
            tag, kind, count, pointer = self._entry.unpack(row)
            size = count * _TYPE_SIZES.get(kind, 1)
            inline = position + self._entry.size - self._width
            entries[tag] = Entry(position, kind, inline if size <= self._width else pointer, size)
        return entries

    def _decoded(self, tag: int, raw: bytes) -> str:
        if tag in (IMAGE_DESCRIPTION, *_CAMERA_TAGS):
            return undeclared_text(raw.partition(b"\0")[0])
        if tag != USER_COMMENT:
            return raw.decode("utf-16-le", "ignore")
        code, raw = raw[:8].rstrip(b"\0 ").upper(), raw[8:]
        if code == b"UNICODE":
            if raw.startswith((b"\xff\xfe", b"\xfe\xff")):
                return raw.decode("utf-16", "ignore")
            # Programs disagree on the byte order. The high bytes of a text are the less varied.
            even, odd = len(set(raw[::2])), len(set(raw[1::2]))
            order = self._utf_16 if even == odd else "utf-16-le" if even > odd else "utf-16-be"
            return raw.decode(order, "ignore")
        if code == b"JIS":
            return (b"\x1b$B" + raw.partition(b"\0")[0]).decode("iso2022_jp", "replace")
        text = raw.partition(b"\0")[0]
        # With no code, this is as often a camera's binary data as it is text.
        return undeclared_text(text) if code == b"ASCII" else "" if code else text.decode()


def read_exif(block: bytes, blocks: Blocks) -> None:
    """Add the texts of an EXIF block, unless it is damaged."""
    with suppress(*MALFORMED):
        blocks.exif = Tiff(io.BytesIO(block.removeprefix(EXIF_HEADER))).texts() | blocks.exif


def with_texts(block: bytes, texts: Mapping[int, str]) -> bytes:
    """An EXIF block with other texts in some of its tags."""
    body = block.removeprefix(EXIF_HEADER)
    exif = Tiff(io.BytesIO(body))
    return block[: len(block) - len(body)] + spliced(body, exif.splices(exif.encoded(texts)))


def read(file: BinaryIO, blocks: Blocks) -> None:
    """Add the metadata of a TIFF file's first page."""
    tiff = Tiff(file)
    blocks.exif = tiff.texts()
    blocks.xmp = tiff.value(_XMP)
    blocks.iptc = tiff.value(_IPTC)
    iptc.read_resources(tiff.value(_PHOTOSHOP), blocks)


def splices(file: BinaryIO, blocks: Blocks, changes: Changes) -> list[Splice]:
    """The changes to a TIFF file's bytes."""
    tiff = Tiff(file)
    values = tiff.encoded(changes.exif) | {_XMP: changes.xmp}
    if changes.iptc is not None:
        # Photoshop stores the records as 32-bit numbers, and its digest covers their padding.
        records = changes.iptc + bytes(-len(changes.iptc) % 4)
        resources = iptc.with_records(tiff.value(_PHOTOSHOP), blocks.iptc, records)
        new = {_IPTC: records, _PHOTOSHOP: resources}
        values |= {tag: value for tag, value in new.items() if tag in tiff.entries}
    return tiff.splices(values)

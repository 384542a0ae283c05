"""Reading a photo's caption, alt text and keywords from all the places that can hold them."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.data.photo_metadata import iptc, sidecars, tiff, xmp
from seqstudio.data.photo_metadata.blocks import Blocks, undeclared_text
from seqstudio.data.photo_metadata.filler import is_exif_filler, is_filler
from seqstudio.data.photo_metadata.formats import read_blocks
from seqstudio.data.text import decode

COMMENT_TAGS = (tiff.USER_COMMENT, tiff.XP_COMMENT, tiff.XP_TITLE, tiff.XP_SUBJECT)

_MOST_TEXT_BYTES = 100_000


class Found(NamedTuple):
    """A caption, and where it is."""

    text: str
    origin: str


@dataclass(frozen=True)
class PhotoMetadata:
    """The caption, alt text and keywords that a photo came with."""

    caption: str = ""
    alt_text: str = ""
    keywords: tuple[str, ...] = ()
    origin: str = ""
    """Where the caption was found: a file's name, or words such as "the photo's IPTC data"."""
    hidden: tuple[Found, ...] = ()
    """The captions in other places, which that one overrules."""

    @property
    def captions(self) -> tuple[Found, ...]:
        """Every caption, with the one that counts first."""
        return (Found(self.caption, self.origin), *self.hidden) if self.caption else ()


def read_metadata(path: Path) -> PhotoMetadata:
    """A photo's own caption, alt text and keywords. Whatever cannot be read is left out."""
    blocks, packets, text_file = Blocks(), {}, None
    with suppress(OSError), path.open("rb") as file:
        blocks = read_blocks(file)
    with suppress(OSError):
        text_file = sidecars.text_file(path)
        for sidecar in sidecars.xmp_files(path):
            with suppress(OSError, ValueError):
                packets[sidecar] = sidecars.read_packet(sidecar)
    return Sources(blocks, packets, text_file).metadata()


class Sources:
    """All that a photo and the files beside it say about it."""

    def __init__(
        self,
        blocks: Blocks,
        beside: dict[Path, xmp.Packet] | None = None,
        text_file: Path | None = None,
    ) -> None:
        self.blocks, self.beside, self._text_file = blocks, beside or {}, text_file
        self.embedded: list[xmp.Packet] = []
        # Extended XMP is nearly always megabytes of depth map, and nothing else.
        is_wanted = b"/dc/elements/" in blocks.extended_xmp or b"Iptc4xmp" in blocks.extended_xmp
        for content in filter(None, (blocks.xmp, blocks.extended_xmp if is_wanted else b"")):
            with suppress(ValueError):
                self.embedded.append(xmp.Packet(content))

    def metadata(self) -> PhotoMetadata:
        found = [Found(_tidy(text), origin) for text, origin in self.captions()]
        caption, origin = found[0] if found else ("", "")
        hidden = tuple(each for each in found if each.text != caption)
        alt_text = self.alternatives(xmp.ALT_TEXT).get(xmp.DEFAULT, "")
        return PhotoMetadata(caption, _tidy(alt_text), self.keywords(), origin, hidden)

    def captions(self) -> Iterator[Found]:
        """Every caption, with the one that counts first."""
        for file, packet in self.beside.items():
            yield from xmp_caption(packet, xmp.DESCRIPTION, file.name)
        yield from self.embedded_captions()
        yield from self._comments()
        if self._text_file and (text := read_text_file(self._text_file)):
            yield Found(text, self._text_file.name)

    def embedded_captions(self) -> list[Found]:
        """The captions in the file's caption fields, in the Metadata Working Group's order."""
        blocks = self.blocks
        in_xmp = [
            found
            for packet in self.embedded
            for found in xmp_caption(packet, xmp.DESCRIPTION, "the photo's XMP data")
        ]
        in_iptc = [
            Found(text, "the photo's IPTC data")
            for text in iptc.texts(blocks.iptc, iptc.CAPTION)
            if not is_filler(text)
            and not _is_cut(text, iptc.CAPTION_BYTES, [f.text for f in in_xmp])
        ]
        # A program that knows nothing of XMP has then changed the IPTC records.
        is_iptc_newer = blocks.iptc_digest not in (b"", iptc.digest(blocks.iptc))
        found = self._exif_captions([tiff.IMAGE_DESCRIPTION])
        found += in_iptc + in_xmp if is_iptc_newer else in_xmp + in_iptc
        if not is_exif_filler(blocks.png_description):
            found.append(Found(blocks.png_description, "the photo's PNG text"))
        return found

    def alternatives(self, name: str) -> dict[str, str]:
        """An XMP property by language, from the first packet that has it."""
        packets = (*self.beside.values(), *self.embedded)
        return next(filter(None, (packet.alternatives(name) for packet in packets)), {})

    def keywords(self) -> tuple[str, ...]:
        """The sidecars' keywords if they have a list, as one may have been removed from it."""
        lists = [p.items(xmp.SUBJECT) for p in self.beside.values() if p.has(xmp.SUBJECT)]
        if lists:
            return distinct(keyword for each in lists for keyword in each)
        return self.embedded_keywords()

    def embedded_keywords(self) -> tuple[str, ...]:
        in_xmp = [keyword for packet in self.embedded for keyword in packet.items(xmp.SUBJECT)]
        is_in_step = in_xmp and self.blocks.iptc_digest == iptc.digest(self.blocks.iptc)
        in_iptc = [] if is_in_step else iptc.texts(self.blocks.iptc, iptc.KEYWORD)
        whole = [each for each in in_iptc if not _is_cut(each, iptc.KEYWORD_BYTES, in_xmp)]
        return distinct([*in_xmp, *whole, *self.blocks.exif.get(tiff.XP_KEYWORDS, "").split(";")])

    def _exif_captions(self, tags: Sequence[int]) -> list[Found]:
        texts = (self.blocks.exif.get(tag, "") for tag in tags)
        return [Found(text, "the photo's EXIF data") for text in texts if not is_exif_filler(text)]

    def _comments(self) -> Iterator[Found]:
        """Fields that people use for a caption where their program offers no other."""
        yield from self._exif_captions(COMMENT_TAGS)
        named = [(packet, file.name) for file, packet in self.beside.items()]
        for packet, origin in named + [(each, "the photo's XMP data") for each in self.embedded]:
            for name in (xmp.IMAGE_DESCRIPTION, xmp.USER_COMMENT):
                found = xmp_caption(packet, name, origin)
                yield from (each for each in found if not is_exif_filler(each.text))


def same_text(one: str, other: str) -> bool:
    """Whether two texts differ at most in their spacing."""
    return one == other or _tidy(one).split() == _tidy(other).split()


def folded(keyword: str) -> str:
    """A keyword in the form in which two spellings of it are equal."""
    return _tidy(keyword).casefold()


def distinct(keywords: Iterable[str]) -> tuple[str, ...]:
    """Each keyword once, as it was first spelled."""
    first: dict[str, str] = {}
    for keyword in filter(None, map(_tidy, keywords)):
        first.setdefault(keyword.casefold(), keyword)
    return tuple(first.values())


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", xmp.storable(text).replace("\r", "\n"))


def xmp_caption(packet: xmp.Packet, name: str, origin: str) -> list[Found]:
    """A property's first text that is a caption, as a list of one or none."""
    texts = (text for text in packet.alternatives(name).values() if not is_filler(text))
    return [Found(text, origin) for text in texts][:1]


def _is_cut(text: str, limit: int, whole_texts: Iterable[str]) -> bool:
    """Whether an IPTC text is the start of a longer one, up to its field's limit in bytes."""
    start = text.rstrip("\ufffd")
    is_full = len(text.encode()) >= limit - 3
    return is_full and any(whole.startswith(start) for whole in whole_texts)


def read_text_file(file: Path) -> str:
    """The caption in a .txt file. Empty if it holds none."""
    try:
        raw = file.read_bytes() if file.stat().st_size <= _MOST_TEXT_BYTES else b""
        text = decode(raw, file.name).text if raw.strip() else ""
    except OSError:
        return ""
    except UserError:  # Its encoding is unclear, and yet it is there and must not be shadowed.
        text = undeclared_text(raw) if b"\0" not in raw else ""
    # Object detectors keep their boxes in such files, as rows of numbers.
    return text if any(map(str.isalpha, text)) else ""

"""The files beside a photo that belong to it: `dog.jpg.xmp` or `dog.xmp`, and the same in .txt."""

import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from seqstudio.data.files import PHOTO_SUFFIXES
from seqstudio.data.photo_metadata import xmp
from seqstudio.data.photo_metadata.blocks import MOST_BLOCK_BYTES

# Files that Adobe's programs would give the same sidecar as a photo of their name.
_IMAGE_SUFFIXES = (
    *PHOTO_SUFFIXES,
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq"),
    *(".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef", ".raf", ".raw"),
    *(".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f", ".hif", ".jxl", ".psd"),
)


def xmp_files(photo: Path) -> list[Path]:
    """The photo's XMP sidecars that exist, with the one that counts first."""
    long, short = _existing(photo, ".xmp")
    if not short:
        return [long] if long else []
    named = []
    with suppress(OSError, ValueError):
        named = read_packet(short).items(xmp.SIDECAR_FOR)
    if named:
        is_own = f".{named[0]}".lower() == photo.suffix.lower()
    else:
        is_own = not _shares_stem(photo, _IMAGE_SUFFIXES)
    return [file for file in (long, short if is_own else None) if file]


def new_xmp_file(photo: Path) -> Path:
    """The name for a photo's first sidecar: `dog.xmp`, unless that is or could be another's."""
    is_taken = _existing(photo, ".xmp")[1] or _shares_stem(photo, _IMAGE_SUFFIXES)
    return photo.with_name(f"{photo.name if is_taken else photo.stem}.xmp")


def text_file(photo: Path) -> Path | None:
    """The photo's .txt file, if it has one."""
    long, short = _existing(photo, ".txt")
    return long or (short if short and not _shares_stem(photo, PHOTO_SUFFIXES) else None)


def new_text_file(photo: Path) -> Path:
    """The name for a photo's caption: `dog.txt`, or `dog.jpg.txt` if a `dog.png` exists."""
    name = photo.name if _shares_stem(photo, PHOTO_SUFFIXES) else photo.stem
    return photo.with_name(f"{name}.txt")


def read_packet(sidecar: Path) -> xmp.Packet:
    """A sidecar's XMP."""
    if sidecar.stat().st_size > MOST_BLOCK_BYTES:
        raise ValueError("It is too large to be XMP.")
    return xmp.Packet(sidecar.read_bytes())


def _existing(photo: Path, suffix: str) -> list[Path | None]:
    """The file named after the photo's whole name, and the one named after its stem."""
    found: list[Path | None] = []
    for base in (str(photo), str(photo).removesuffix(photo.suffix)):
        names = filter(os.path.isfile, (base + suffix, base + suffix.upper()))
        found.append(next(map(Path, names), None))
    return found


def _shares_stem(photo: Path, suffixes: Collection[str]) -> bool:
    listing = _suffixes_by_stem(photo.parent.absolute(), photo.parent.stat().st_mtime_ns)
    others = [suffix for suffix in listing.get(photo.stem.casefold(), ()) if suffix in suffixes]
    return len(others) > (photo.suffix.lower() in others)


@lru_cache(maxsize=16)
def _suffixes_by_stem(folder: Path, _modified: int) -> dict[str, list[str]]:
    """A folder's listing, which is made again only when the folder has changed."""
    suffixes = defaultdict(list)
    for file in folder.iterdir():
        suffixes[file.stem.casefold()].append(file.suffix.lower())
    return suffixes

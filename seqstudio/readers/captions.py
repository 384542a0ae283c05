"""A folder of photos with a file of their captions, and perhaps lists that split them."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Preview
from seqstudio.core.wording import counted, listed
from seqstudio.readers.files import PHOTO_SUFFIXES, TABLE_SUFFIXES, expand_folders
from seqstudio.readers.grid import Grid, Row, read_grid
from seqstudio.readers.text import read_text, tidy

SECONDS_TO_ENCODE_A_PHOTO = 0.2

_SUFFIXES = "|".join(map(re.escape, PHOTO_SUFFIXES))
# Flickr8k writes "name.jpg#0", and once "name.jpg.1#0".
_PHOTO_NAME = re.compile(rf"(.+?(?:{_SUFFIXES})(?:\.\d)?)(?:#\d+)?(?:\s+(.*))?", re.I | re.S)
_CAPTION_HEADING = re.compile(
    r"(caption|description|comment|sentence|(alt.?)?text|alt)[ _]?\d*", re.I
)
_PARTS = {"train": "train", "dev": "validation", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class CaptionedPhoto:
    path: Path
    captions: tuple[str, ...]
    part: str = ""
    """Where a split list put it: train, validation or test."""


@dataclass(frozen=True)
class Album:
    photos: Sequence[CaptionedPhoto]
    repairs: Sequence[str] = ()

    def size(self) -> str:
        captions = sum(len(photo.captions) for photo in self.photos)
        return f"{counted(len(self.photos), 'photo')} with {counted(captions, 'caption')}"

    def fingerprint(self) -> str:
        rows = (
            f"{p.path.name}\t{p.path.stat().st_size}\t{p.captions}\t{p.part}" for p in self.photos
        )
        return hashlib.sha256("\n".join(rows).encode(errors="replace")).hexdigest()

    def preview(self) -> Preview:
        rows = [(photo.path.name, text) for photo in self.photos[:50] for text in photo.captions]
        seconds = len(self.photos) * SECONDS_TO_ENCODE_A_PHOTO
        return Preview(self.size(), ["Photo", "Caption"], rows[:50], seconds)


def read_album(paths: Sequence[Path], encoding: str, monitor: Monitor) -> Album:
    folders, files = _folders_and_files(paths)
    index = _PhotoIndex(folders, monitor)
    repairs: list[str] = []
    captions: dict[Path, list[str]] = defaultdict(list)
    parts: dict[Path, str] = {}
    missing: dict[str, None] = {}
    for file in files:
        grid = read_grid(file, monitor, encoding)
        repairs += grid.repairs
        entries = list(_entries(file, grid, repairs))
        part = "" if any(text for _, text in entries) else _part_named_by(file)
        for name, text in monitor.track(entries, "Matching captions to photos"):
            if not (photo := index.find(name)):
                missing[name] = None
            elif text:
                captions[photo].append(text)
            elif part and parts.setdefault(photo, part) != part:
                raise UserError(f"{name} is in two split lists. Keep it in one of them.")
    if not captions:
        raise UserError(
            f"None of the photos named in {listed(file.name for file in files)} is in "
            f"{listed(folders)} with a caption. Choose the folder that holds them."
        )
    if missing:
        repairs.append(f"{counted(len(missing), 'photo')} could not be found: {listed(missing)}.")
    if uncaptioned := [photo.name for photo in index.photos if photo not in captions]:
        repairs.append(
            f"Left out {counted(len(uncaptioned), 'photo')} with no caption: {listed(uncaptioned)}."
        )
    photos = [
        CaptionedPhoto(photo, tuple(captions[photo]), parts.get(photo, ""))
        for photo in sorted(captions)
        if photo in parts or not parts
    ]
    if unlisted := len(captions) - len(photos):
        repairs.append(f"Left out {counted(unlisted, 'photo')} that no list names.")
    return Album(photos, repairs)


def tidy_caption(text: str) -> str:
    """Undo the spacing of tokenised data sets, and drop the final full stop."""
    text = re.sub(r" (?=[,.;:!?]|'s\b|n't\b)", "", tidy(text)).rstrip(". ")
    return text[:1].upper() + text[1:]


def _folders_and_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the name and the folder.")
        if path.suffix.lower() in PHOTO_SUFFIXES:
            raise UserError(f"{path.name} is one photo. Give the folder and a captions file.")
    folders = [path for path in paths if path.is_dir()]
    files = [path for path in paths if not path.is_dir()]
    if not files:
        inside = (file for folder in folders for file in sorted(folder.glob("[!.]*")))
        files = [file for file in inside if file.suffix.lower() in (".txt", *TABLE_SUFFIXES)]
        if len(files) != 1:
            raise UserError(
                "Add the captions file: each line has a photo's file name and a caption, "
                "with a tab or comma between them."
            )
    return folders or [files[0].parent], files


def _entries(file: Path, grid: Grid, repairs: list[str]) -> Iterator[tuple[str, str]]:
    """Each row's photo name and caption. A split list has names alone."""
    sample = grid.rows[:1000]
    names = Counter(
        i for row in sample for i, cell in enumerate(row) if _PHOTO_NAME.fullmatch(cell)
    )
    if not names:
        raise UserError(
            f"{file.name} names no photos. Each line needs a photo's file name, such as "
            "dog.jpg, and a caption, with a tab or comma between them."
        )
    name_at = names.most_common(1)[0][0]
    header = () if any(map(_PHOTO_NAME.fullmatch, sample[0])) else sample[0]
    width = (
        len(header) if len(header) > 1 else min((len(r) for r in sample if len(r) > 1), default=1)
    )
    columns = _caption_columns(sample, header, [i for i in range(width) if i != name_at])
    if len(columns) < width - 1:
        used = listed(f"“{header[i]}”" if i < len(header) else f"column {i + 1}" for i in columns)
        repairs.append(f"The captions in {file.name} were taken from {used}.")
    skipped = []
    for line, row in zip(grid.lines, grid.rows, strict=True):
        named = _PHOTO_NAME.fullmatch(row[name_at]) if len(row) > name_at else None
        if not named:
            skipped.append(line)
            continue
        # A caption at the end of the line may hold the delimiter without being quoted.
        join = f"{grid.delimiter} ".join
        if named[2]:
            texts = [join([named[2], *row[name_at + 1 :]])]
        else:
            texts = [
                join(filter(None, row[i : None if i == width - 1 else i + 1])) for i in columns
            ]
        yield from ((named[1], tidy_caption(text)) for text in texts or [""])
    if skipped and skipped != grid.lines[:1]:
        repairs.append(f"Left out line {listed(skipped)} of {file.name}: no photo is named there.")


def _caption_columns(sample: list[Row], header: Row, others: list[int]) -> list[int]:
    """Those with a heading that says so; otherwise the one with the most words."""
    if headed := [i for i in others if i < len(header) and _CAPTION_HEADING.fullmatch(header[i])]:
        return headed

    def words(index: int) -> int:
        cells = (row[index] for row in sample if index < len(row) and "://" not in row[index])
        return sum(any(map(str.isalpha, word)) for cell in cells for word in cell.split())

    return [max(others, key=words)] if others else []


def role_of(path: Path) -> str:
    """What a dropped path is: photos, captions, or the part that a split list names."""
    if path.is_dir():
        return "photos"
    with suppress(UserError, OSError):
        named = _PHOTO_NAME.fullmatch(read_text(path, limit_mb=5).text.strip().split("\n")[0])
        if named and not named[2]:
            return _part_named_by(path)
    return "captions"


def _part_named_by(file: Path) -> str:
    found = re.findall("|".join(_PARTS), file.name.lower())
    if not found:
        raise UserError(
            f"{file.name} lists photos but no captions. If it is a split list, "
            "put train, val or test in its name."
        )
    return _PARTS[found[-1]]


class _PhotoIndex:
    """Finds a photo by the longest end of its path that a captions file gives."""

    def __init__(self, folders: Sequence[Path], monitor: Monitor) -> None:
        self.photos = expand_folders(folders, PHOTO_SUFFIXES)
        self._folders = folders
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for photo in monitor.track(self.photos, "Listing the photos"):
            self._by_name[_fold(photo.name)].append(photo)

    def find(self, name: str) -> Path | None:
        wanted = PurePosixPath(_fold(name).replace("\\", "/")).parts
        matches = self._by_name.get(wanted[-1], [])
        for depth in range(2, len(wanted) + 1):
            if len(matches) > 1:
                end = wanted[-depth:]
                matches = [m for m in matches if tuple(map(_fold, m.parts[-depth:])) == end]
        if len(matches) > 1:
            exact = [m for m in matches if any(m == folder / name for folder in self._folders)]
            if len(exact) != 1:
                raise UserError(
                    f"Several photos are called {name}. In the captions file, put each one's "
                    "subfolder before its name."
                )
            return exact[0]
        return matches[0] if matches else None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

"""Reading photos with their captions, from tables, JSON or text files, and any split lists."""

import hashlib
import json
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.files import (
    PHOTO_SUFFIXES,
    TABLE_SUFFIXES,
    expand_folders,
    files_below,
    require_memory,
)
from seqstudio.data.grid import Grid, Row, items_in, read_grid
from seqstudio.data.text import read_text, tidy

Entry = tuple[str, str]
"""A photo's name and a caption. A split list has names alone."""

_SECONDS_TO_ENCODE_A_PHOTO = 0.1
_JSON_SUFFIXES = (".json", ".jsonl")
_SUFFIXES = "|".join(map(re.escape, PHOTO_SUFFIXES))
# Flickr8k writes "name.jpg#0", and once "name.jpg.1#0".
_PHOTO_NAME = re.compile(rf"(.+?(?:{_SUFFIXES})(?:\.\d)?)(?:#\d+)?(?:\s+(.*))?", re.I | re.S)
_CAPTION_HEADING = re.compile(
    r"(caption|description|comment|sentence|(alt.?)?text|alt)s?[ _]?\d*", re.I
)
_NOT_SPACE = re.compile(r"\S")
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
_MISSING = ("NA", "NaN", "nan", "NULL", "N/A", "#N/A", "[]")
_PARTS = {"train": "train", "dev": "validation", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class CaptionedPhoto:
    """A photo with the captions that people gave it."""

    path: Path
    captions: tuple[str, ...]
    part: str = ""
    """Where a split list put it: train, validation or test."""


@dataclass(frozen=True)
class CaptionDataset:
    """Photos with their captions."""

    photos: Sequence[CaptionedPhoto]
    repairs: Sequence[str] = ()
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)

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
        seconds = len(self.photos) * _SECONDS_TO_ENCODE_A_PHOTO
        return Preview(self.size(), ["Photo", "Caption"], rows[:50], seconds, self.choices)


def read_captions(paths: Sequence[Path], encoding: str, monitor: Monitor) -> CaptionDataset:
    """Read folders of photos, with captions files and split lists or with a .txt beside each."""
    folders, files = _folders_and_files(paths)
    index = _PhotoIndex(folders, monitor)
    repairs: list[str] = []
    captions: dict[Path, list[str]] = defaultdict(list)
    if all(role_of(file) != "captions" for file in files):
        captions |= _beside_photos(index.photos, folders, encoding, repairs, monitor)
        if not captions:
            files = [*files, *_captions_inside(folders, with_lists=not files)]
    parts: dict[Path, str] = {}
    missing: dict[str, None] = {}
    for file in files:
        entries = read_entries(file, encoding, repairs, monitor)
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
    return CaptionDataset(photos, repairs)


def _folders_and_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the name and the folder.")
        if path.suffix.lower() in PHOTO_SUFFIXES:
            raise UserError(f"{path.name} is one photo. Give the folder and a captions file.")
    folders = [path for path in paths if path.is_dir()]
    files = [path for path in paths if not path.is_dir()]
    if not folders:
        # COCO keeps its captions in a folder of their own, beside the photos.
        holder = files[0].parent
        return [holder.parent if holder.name == "annotations" else holder], files
    expand_folders(folders, PHOTO_SUFFIXES)  # Refuses a folder with no photos.
    return folders, files


def _beside_photos(
    photos: Sequence[Path],
    folders: Sequence[Path],
    encoding: str,
    repairs: list[str],
    monitor: Monitor,
) -> dict[Path, list[str]]:
    """The captions in dog.jpg.txt or else dog.txt, in any letter case."""
    texts = {_fold(str(file)): file for each in folders for file in files_below(each, (".txt",))}
    found = {}
    for photo in monitor.track(photos if texts else [], "Reading the captions"):
        names = (_fold(f"{stem}.txt") for stem in (photo, photo.with_suffix("")))
        file = next(filter(None, map(texts.get, names)), None)
        if file and (captions := _read_text_file(file, encoding, repairs)):
            found[photo] = captions
    return found


def _captions_inside(folders: Sequence[Path], with_lists: bool) -> list[Path]:
    kinds = (".txt", *_JSON_SUFFIXES, *TABLE_SUFFIXES)
    inside = (file for folder in folders for file in sorted(folder.glob("[!.]*")))
    roles = {file: role_of(file) for file in inside if file.suffix.lower() in kinds}
    captions = [file for file, role in roles.items() if role == "captions"]
    if len(captions) != 1:
        which = f"Which of {listed(f.name for f in captions)} holds them? " if captions else ""
        raise UserError(
            f"{which}Add the captions file: a table of file names and captions, or COCO JSON. "
            "Or put a .txt file beside each photo."
        )
    return list(roles) if with_lists else captions


class _PhotoIndex:
    """An index that finds a photo by the longest end of its path that a captions file gives."""

    def __init__(self, folders: Sequence[Path], monitor: Monitor) -> None:
        self.photos = list(
            dict.fromkeys(photo for each in folders for photo in files_below(each, PHOTO_SUFFIXES))
        )
        self._folders = folders
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for photo in monitor.track(self.photos, "Listing the photos"):
            self._by_name[_fold(photo.name)].append(photo)

    def find(self, name: str) -> Path | None:
        wanted = PurePosixPath(_fold(name).replace("\\", "/")).parts
        matches = self._by_name.get(wanted[-1], [])
        if (whole := Path(name)).is_absolute() and whole.is_file():
            return next(filter(whole.samefile, matches), whole)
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


def read_entries(file: Path, encoding: str, repairs: list[str], monitor: Monitor) -> list[Entry]:
    """The entries of a captions file or a split list."""
    if file.suffix.lower() in _JSON_SUFFIXES:
        return monitor.wait_for(lambda: _from_json(file, encoding, repairs))
    grid = read_grid(file, monitor, encoding)
    repairs += grid.repairs
    return list(_from_table(file, grid, repairs))


def _read_text_file(file: Path, encoding: str, repairs: list[str]) -> list[str]:
    """A caption on each line. Taggers leave empty files for photos that they skipped."""
    if file.stat().st_size < 1000 and not file.read_bytes().strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe"):
        return []
    read = read_text(file, encoding, 1)
    repairs += read.repairs(file)
    return list(filter(None, map(_tidy_caption, read.text.splitlines())))


def _tidy_caption(text: str) -> str:
    """Undo the spacing of tokenised data sets, and drop the final full stop."""
    text = re.sub(r" (?=[,.;:!?]|'s\b|n't\b)", "", tidy(text.replace("\0", ""))).rstrip(". ")
    return text[:1].upper() + text[1:]


def _from_json(file: Path, encoding: str, repairs: list[str]) -> list[Entry]:
    read = read_text(file, encoding)
    repairs += read.repairs(file)
    text = read.text
    # Parsed, each object, list or item takes far more than its characters do.
    values = 200 * (text.count("{") + text.count("[")) + 80 * text.count(",")
    require_memory(file.name, 2 * sys.getsizeof(text) + values)
    content = _parsed(text, file)
    try:
        entries = [(name, _tidy_caption(text)) for name, text in _json_pairs(content)]
    except (KeyError, TypeError, AttributeError):
        entries = []
    named = all(isinstance(name, str) and name for name, _ in entries)
    if not named or not any(text for _, text in entries):
        raise UserError(
            f"{file.name} holds no captions. It needs COCO’s “images” and “annotations”, or a "
            "list in which each photo has a “file” and a “caption”."
        )
    return entries


def _parsed(text: str, file: Path) -> Any:
    """One JSON value or, if there is a record on each line, a list of them."""
    decoder, values, at = json.JSONDecoder(), [], 0
    try:
        while start := _NOT_SPACE.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file.name} is not valid JSON: {error}.") from error
    by_line = file.suffix.lower() == ".jsonl" and isinstance(values[0], dict)
    return values if by_line or len(values) > 1 else values[0]


def _json_pairs(content: Any) -> Iterator[Entry]:
    if isinstance(content, Mapping) and "annotations" in content:
        names = {str(image["id"]): image["file_name"] for image in content["images"]}
        for each in content["annotations"]:
            number = str(each["image_id"])
            yield names.get(number, f"image {number}"), each.get("caption") or ""
        return
    if isinstance(content, Mapping):
        content = _records(content)
    for record in content:
        photos = (value for value in record.values() if _PHOTO_NAME.fullmatch(str(value)))
        name = record.get("file") or next(photos, "")
        for key, texts in record.items():
            if _holds_captions(key, record):
                own = texts if isinstance(texts, list) else [texts]
                yield from ((name, text) for text in own if isinstance(text, str))


def _records(content: Mapping[str, Any]) -> list[Any]:
    """Records, from captions by photo or from a table by column or row, as pandas writes them."""
    if not all(isinstance(value, Mapping) for value in content.values()):
        return [{"file": name, "caption": texts} for name, texts in content.items()]
    if not any(map(_CAPTION_HEADING.fullmatch, content)):
        return [{**fields, "": key} for key, fields in content.items()]
    keys = dict.fromkeys(key for column in content.values() for key in column)
    return [{**{name: own.get(key) for name, own in content.items()}, "": key} for key in keys]


def _from_table(file: Path, grid: Grid, repairs: list[str]) -> Iterator[Entry]:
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
    top = next(at for at, row in enumerate(sample) if any(map(_PHOTO_NAME.fullmatch, row)))
    above = sample[:top]
    header = next(
        (row for row in above if any(map(_CAPTION_HEADING.fullmatch, row))), above[0] if top else ()
    )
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
        whole = len(row) > 1 and row[name_at].lower().endswith(PHOTO_SUFFIXES)
        if named[2] and not whole:
            texts = [join([named[2], *row[name_at + 1 :]])]
        else:
            texts = [
                join(filter(None, row[i : None if i == width - 1 else i + 1])) for i in columns
            ]
        texts = [
            each for text in texts if text not in _MISSING for each in items_in(text) or [text]
        ]
        for text in texts or [""]:
            yield row[name_at] if whole else named[1], _tidy_caption(_FORMULA_GUARD.sub("", text))
    if skipped and skipped != grid.lines[:1]:
        repairs.append(f"Left out line {listed(skipped)} of {file.name}: no photo is named there.")


def _holds_captions(heading: str, headings: Collection[str]) -> bool:
    """Whether a column holds captions. In SeqStudio's own exports the alt text repeats them."""
    is_export = all(each in headings for each in ("caption", "source", "checked"))
    return bool(_CAPTION_HEADING.fullmatch(heading)) and not (is_export and heading == "alt_text")


def _caption_columns(sample: list[Row], header: Row, others: list[int]) -> list[int]:
    """The columns whose heading says so; otherwise the one with the most words."""
    if headed := [i for i in others if i < len(header) and _holds_captions(header[i], header)]:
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

"""A folder of photos with their captions, and perhaps lists that split them."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.caption_files import (
    JSON_SUFFIXES,
    part_named_by,
    read_beside,
    read_entries,
    role_of,
)
from seqstudio.data.dataset import Preview
from seqstudio.data.files import PHOTO_SUFFIXES, TABLE_SUFFIXES, expand_folders, files_below

SECONDS_TO_ENCODE_A_PHOTO = 0.2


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
        seconds = len(self.photos) * SECONDS_TO_ENCODE_A_PHOTO
        return Preview(self.size(), ["Photo", "Caption"], rows[:50], seconds, self.choices)


def read_album(paths: Sequence[Path], encoding: str, monitor: Monitor) -> Album:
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
        part = "" if any(text for _, text in entries) else part_named_by(file)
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
    """From dog.jpg.txt or else dog.txt, in any letter case."""
    texts = {_fold(str(file)): file for each in folders for file in files_below(each, (".txt",))}
    found = {}
    for photo in monitor.track(photos if texts else [], "Reading the captions"):
        names = (_fold(f"{stem}.txt") for stem in (photo, photo.with_suffix("")))
        file = next(filter(None, map(texts.get, names)), None)
        if file and (captions := read_beside(file, encoding, repairs)):
            found[photo] = captions
    return found


def _captions_inside(folders: Sequence[Path], with_lists: bool) -> list[Path]:
    kinds = (".txt", *JSON_SUFFIXES, *TABLE_SUFFIXES)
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
    """Finds a photo by the longest end of its path that a captions file gives."""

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

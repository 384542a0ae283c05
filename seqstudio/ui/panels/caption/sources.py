"""Where the open photos come from: files, folders and the clipboard."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from PySide6.QtGui import QImage

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash, library_folder, replace, scratch_beside
from seqstudio.data.files import PHOTO_SUFFIXES, files_below
from seqstudio.tasks.caption.entry import Selection
from seqstudio.tasks.caption.store import Photo, list_photos
from seqstudio.ui.panels.caption.photo_list import Loaded, load

_PASTED = "pasted"


def read(paths: Sequence[Path], selection: Selection, monitor: Monitor) -> Loaded:
    """The photos at these paths by name, and then the pasted ones in the order of pasting."""
    photos, folder = list_photos(paths, monitor), library_folder(_PASTED)
    # Apart, or every name would start at the folder that holds both the photos and the library.
    own = sorted((each for each in photos if each.path.parent != folder), key=_natural_order)
    loaded = load(own, selection, monitor)
    if pasted := [each for each in photos if each.path.parent == folder]:
        loaded.entries.extend(load(pasted, selection, monitor).entries)
    return loaded


def reopen(
    paths: Sequence[Path], errors: Mapping[str, list[str]], selection: Selection, monitor: Monitor
) -> Loaded:
    """What is still there of the photos at these paths."""

    def is_there(path: Path) -> bool:
        return bool(files_below(path, PHOTO_SUFFIXES)) if path.is_dir() else path.exists()

    loaded = read(list(filter(is_there, paths)), selection, monitor)
    for entry in loaded.entries:
        match errors.get(str(entry.photo.path)):
            case [entry.photo.digest, str(error)]:
                entry.error = error
    return loaded


def folders(paths: Sequence[Path]) -> list[Path]:
    """The folders that are among these paths or hold their files, but for the library's own."""
    every = dict.fromkeys(path if _is_folder(path) else path.parent for path in paths)
    every.pop(library_folder(_PASTED), None)
    return [folder for folder in every if folder.is_dir()]


def missing_folders(paths: Sequence[Path]) -> list[Path]:
    """The folders among these paths that are not there now."""
    return [path for path in paths if _is_folder(path) and not path.exists()]


def relocated(path: Path, missing: Path, folder: Path) -> Path:
    """Where a path is now, given the folder where the photos of a missing path were found."""
    old = missing if _is_folder(missing) else missing.parent
    return folder / path.relative_to(old) if path.is_relative_to(old) else path


def save_pasted(image: QImage, _monitor: Monitor) -> list[Path]:
    """Save a pasted photo in the library, so that its caption can be reopened and trained on."""
    scratch = scratch_beside(library_folder(_PASTED) / "photo.png")
    # At this quality a PNG is lightly compressed, and so quick to write.
    if not image.save(str(scratch), None, 80):
        raise UserError("The pasted photo could not be saved. Check that the disk has room.")
    return [replace(scratch, scratch.with_name(f"pasted-{content_hash(scratch)[:10]}.png"))]


def _is_folder(path: Path) -> bool:
    """Whether it is a folder or, if it is gone, seems to have been one."""
    return path.is_dir() if path.exists() else path.suffix.lower() not in PHOTO_SUFFIXES


def _natural_order(photo: Photo) -> list[str]:
    """The key that puts IMG_2 before IMG_10, as a file manager does."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(20), photo.path.as_posix())
    return padded.casefold().split("/")

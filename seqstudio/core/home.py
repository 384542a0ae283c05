"""Opening the library folder at start-up, and keeping it from other users."""

import os
import stat
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from seqstudio.core.paths import (
    PRIVATE_FILE,
    PRIVATE_FOLDER,
    home,
    in_use_file,
    not_connected,
    require_connected,
    unusable_library,
    usual_home,
    write_bytes,
)

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_FOLDERS = ("models", "runs", "locks")
# Qt, SQLite and the log would create these readable by all.
_DATABASES = ("captions", "corrections", "glossary", "drafts", "plans", "search", "translations")
_FILES = (*(f"{name}.sqlite" for name in _DATABASES), "window.ini", "seqstudio.log")
_PRIVATE = (
    *_FOLDERS,
    *(f"{name}*" for name in _FILES),
    *("cache", "hub", "pasted", "plans", "training sets", "preferences*.json", "library*.txt"),
)
_PUBLIC = ("samples", "examples", ".*.partial*", ".DS_Store")


def open_library(*, writable: bool) -> None:
    """Create the library if need be, and take other users' permissions from it."""
    folder = home()
    is_chosen = folder != usual_home()
    require_connected()
    try:
        if is_chosen:
            folder.stat()  # It was there when it was chosen, so it is never made afresh.
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        for name in _FOLDERS if writable else ():
            (folder / name).mkdir(PRIVATE_FOLDER, exist_ok=True)
    except FileExistsError as error:
        raise unusable_library(f"{error.filename} is a file") from None
    except FileNotFoundError:
        raise not_connected() from None
    except OSError as error:
        raise unusable_library(error.strerror) from None
    if writable and not os.access(folder, os.W_OK):
        raise unusable_library("it cannot be written to")
    if is_chosen:
        _note_in_use(folder)
    if sys.platform != "win32":  # There a folder has its parent's access list.
        for each in {folder, usual_home()}:
            with suppress(OSError):
                _make_private(each)


def forget_library() -> None:
    """Let the folder that the user has just chosen start a new library, if it holds none."""
    with suppress(OSError):
        in_use_file().unlink()


def _note_in_use(folder: Path) -> None:
    with suppress(OSError):
        (folder / "models").mkdir(PRIVATE_FOLDER, exist_ok=True)
        if not in_use_file().exists() or in_use_file().read_bytes() != os.fsencode(folder):
            write_bytes(in_use_file(), os.fsencode(folder))


def _make_private(folder: Path) -> None:
    """Close a folder to other users; or, if it holds other things too, what is ours in it."""

    def is_among(path: Path, patterns: tuple[str, ...]) -> bool:
        return any(fnmatch(path.name, pattern) for pattern in patterns)

    only_ours = all(is_among(each, _PRIVATE + _PUBLIC) for each in folder.iterdir())
    if only_ours and not folder.stat().st_mode & stat.S_ISVTX:
        _restrict(folder)
    if not folder.stat().st_mode & _OTHERS:
        return
    for each in folder.iterdir():
        if is_among(each, _PRIVATE) and not each.is_symlink():
            _restrict(each)
    for name in _FILES:
        if not (folder / name).exists():
            (folder / name).touch(PRIVATE_FILE)


def _restrict(path: Path) -> None:
    with suppress(OSError):  # Some file systems have no permissions.
        status = path.stat()
        if status.st_uid == os.geteuid() and status.st_mode & _OTHERS:
            path.chmod(stat.S_IMODE(status.st_mode) & ~_OTHERS)

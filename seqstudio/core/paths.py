"""Where things are stored, and how they are written."""

import errno
import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from platformdirs import user_data_path

from seqstudio.core.errors import UserError

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600
_RETRY_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1, 2)
_STEM_BYTES = 200

_home: Path | None = None
# The chosen library, by the home whose preferences it was chosen in.
_libraries: dict[Path, Path] = {}
# By name without case, as on Windows and macOS two spellings are one file.
_sources: dict[str, set[Path]] = {}
source_listeners: list[Callable[[Path], None]] = []
"""Told of each file that is read as data. A worker passes them on to its parent."""


def usual_home() -> Path:
    """The folder of the preferences, which is also the library unless another is chosen."""
    chosen = _home or os.environ.get("SEQSTUDIO_HOME")
    return Path(chosen).expanduser() if chosen else user_data_path("SeqStudio", appauthor=False)


def home() -> Path:
    """The library folder, which holds the models, the runs and the cache."""
    usual = usual_home()
    return _libraries.get(usual, usual)


def use_home(folder: Path) -> None:
    """Override `usual_home`, as a worker does with its parent's."""
    global _home
    _home = folder


def use_library(folder: Path) -> None:
    """Make `folder` this process's library."""
    _libraries[usual_home()] = folder


def in_use_file() -> Path:
    """The file that names the chosen library folder, once that has been opened."""
    return usual_home() / "library-in-use.txt"


def require_connected() -> None:
    """Refuse a chosen library that is gone, as a new one in its place would hide it.

    An unplugged drive can leave an empty folder behind, so that alone is no sign of the library.
    """
    folder = home()
    if folder == usual_home() or os.path.lexists(folder / "models"):
        return
    with suppress(OSError):
        if in_use_file().read_bytes() == os.fsencode(folder):
            raise not_connected()


def not_connected() -> UserError:
    """The error for a chosen library that is gone."""
    return unusable_library("the library is missing, or its drive is not connected")


def unusable_library(cause: object) -> UserError:
    """The error for a library folder that cannot be used."""
    return UserError(f"The library folder {home()} cannot be used: {cause}.")


def library_folder(*parts: str) -> Path:
    """A folder under the SeqStudio home, created on first use for this user alone."""
    require_connected()
    folder = home()
    for part in ("", *parts):
        folder /= part
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    return folder


def resource(*parts: str) -> Path:
    """A file or folder that ships with SeqStudio."""
    return Path(str(files("seqstudio.resources").joinpath(*parts)))


def scratch_beside(path: Path) -> Path:
    """A hidden, unused name on the same disk as `path`, so that a rename onto it is atomic."""
    return path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")


def replace(source: Path, target: Path) -> Path:
    """Move a file or folder onto `target`, and return that. A file already there is replaced.

    Windows refuses while any program has either one open, so a refusal is tried again.
    """
    for seconds in _RETRY_SECONDS:
        try:
            return source.replace(target)
        except PermissionError:
            time.sleep(seconds)
    return source.replace(target)


def rename(source: Path, target: Path) -> Path:
    """Like `replace`, but raise `FileExistsError` if the name is taken."""
    if source.is_dir():
        # One that differs only in case is the same folder on Windows and macOS.
        if os.path.lexists(target) and not (target.exists() and source.samefile(target)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        return replace(source, target)
    target.touch(exist_ok=False)  # Only one program can claim the name.
    try:
        return replace(source, target)
    except OSError:
        target.unlink()
        raise


def require_new(path: Path, *suffixes: str) -> None:
    """Refuse, before the work is done, a file or folder that is there or could not be made."""
    try:
        # Only the file system knows which names it takes, and who may write.
        for trial in (path, scratch_beside(path)) if path.name else (path,):
            trial.mkdir()
            trial.rmdir()
    except OSError as error:
        if os.path.lexists(path):
            raise UserError(f"{path} exists. Choose another name.") from None
        if not os.path.isdir(path.parent):  # noqa: PTH112 - `is_dir` raises for a long name
            raise UserError(f"There is no folder {path.parent}. Create it first.") from None
        raise UserError(
            f"{path} cannot be written: {error.strerror}. Choose another name or folder."
        ) from None
    if suffixes and path.suffix.lower() not in suffixes:
        raise UserError(f"The name {path.name} must end in {' or '.join(suffixes)}.")


@contextmanager
def atomic(path: Path, *, new: bool = False) -> Iterator[Path]:
    """Yield a scratch name, for a file or a folder that becomes `path` only if the block finishes.

    With `new`, whatever has appeared at `path` meanwhile stays. The result then takes a numbered
    name beside it, which a `UserError` gives.
    """
    scratch = scratch_beside(path)
    try:
        yield scratch
        saved = _rename_to_free_name(scratch, path) if new else replace(scratch, path)
    except OSError as error:
        if str(error.filename) == str(scratch):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink()
    if saved != path:
        raise UserError(
            f"{path} appeared while SeqStudio was working, and was left as it is. "
            f"The result is in {saved}."
        )


def _rename_to_free_name(source: Path, wanted: Path) -> Path:
    target, number = wanted, 1
    while True:
        try:
            return rename(source, target)
        except FileExistsError:
            number += 1
            # A shorter stem leaves room for the number in a name that is near the limit.
            stem = wanted.stem.encode(errors="replace")[:_STEM_BYTES].decode(errors="ignore")
            target = wanted.with_name(f"{stem}-{number}{wanted.suffix}")


def write_bytes(path: Path, content: bytes, *, new: bool = False) -> None:
    """Write a file atomically and durably, so that a power cut leaves the old one or the new."""
    with atomic(path, new=new) as scratch:
        _write_durably(scratch, content)


def write_text(path: Path, text: str, *, new: bool = False) -> None:
    """Write a UTF-8 file, as `write_bytes` does."""
    write_bytes(path, text.encode(), new=new)


def write_if_absent(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write a new file as `write_bytes` does, or raise `FileExistsError` if the name is taken."""
    scratch = scratch_beside(path)
    try:
        scratch.touch(mode)
        _write_durably(scratch, content)
        rename(scratch, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def content_hash(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def note_source(path: Path) -> None:
    """Record that a file was read as the user's data, so that no export replaces it."""
    real = path.resolve()
    _sources.setdefault(real.name.casefold(), set()).add(real)
    for listener in source_listeners:
        listener(real)


def require_not_source(target: Path) -> None:
    """Refuse to save over a file that was read as data, here or in a worker."""
    for source in tuple(_sources.get(target.resolve().name.casefold(), ())):
        with suppress(OSError):  # One of the two is not there.
            if source.samefile(target):
                raise UserError(
                    f"Nothing was saved: {target.name} is a file that SeqStudio has read as your "
                    "data, and saving over it would lose what it holds. Choose another name."
                )

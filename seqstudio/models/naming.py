"""The names of stored models: which are allowed, which are free, and holding one."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from seqstudio.core import paths
from seqstudio.core.errors import UserError
from seqstudio.core.paths import library_folder
from seqstudio.models.registry import declared_models
from seqstudio.models.store import all_models, name_key, own_model

MAX_NAME_LENGTH = 60

# A run's folder and lock add a date and an id to the name, and most disks take 255 bytes.
_ADDED_BYTES = 45
_MAX_NAME_BYTES = 255 - _ADDED_BYTES
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_WINDOWS_DEVICE = re.compile(
    r"(con|conin\$|conout\$|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE
)


def check_name(name: str, renaming: str = "") -> None:
    """Refuse a name that is taken, or that some system could not use for a folder."""
    if not name.strip():
        raise UserError("Give the model a name.")
    if fault := _fault_in(name):
        raise UserError(f"“{name}” cannot name a model: {fault}.")
    if name_key(name) in _taken() - {name_key(renaming)}:
        raise UserError(f"A model named “{name}” already exists. Choose another name.")


def free_name(wish: str, also_taken: tuple[str, ...] = ()) -> str:
    """The nearest name to `wish` that `check_name` accepts."""
    with suppress(UserError):
        check_name(wish)
        if name_key(wish) not in map(name_key, also_taken):
            return wish
    base = "".join(c if _can_encode(c) else "-" for c in _FORBIDDEN.sub("-", wish))
    base = base[: MAX_NAME_LENGTH - 6]
    while _size(base) > _MAX_NAME_BYTES - 6:
        base = base[:-1]
    base = base.strip(". ")
    if not base.strip("- ").strip() or _fault_in(base):
        base = "my-model"
    taken = _taken() | set(map(name_key, also_taken))
    candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in candidates if name_key(name) not in taken)


@contextmanager
def reserved(name: str, renaming: str = "") -> Iterator[Path]:
    """Hold a free name against other threads and processes, and yield its future folder."""
    check_name(name, renaming)
    _try_name(name)
    # Case folding can give a longer name, or one that the locale lacks.
    lock = FileLock(
        library_folder("locks") / f"{hashlib.sha256(name_key(name).encode()).hexdigest()}.lock"
    )
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"A model named “{name}” is being trained. Choose another name.") from None
    try:
        check_name(name, renaming)
        yield library_folder("models") / name
    finally:
        lock.release()


def rename(name: str, new_name: str) -> None:
    """Give one of the user's models another name."""
    model = own_model(name, "renamed")
    with reserved(new_name, renaming=model.name) as folder:
        paths.rename(model.folder, folder)


def _fault_in(name: str) -> str:
    """Why not every system could make a folder of this name. Empty if they all could."""
    if not _can_encode(name):
        return "this system cannot write some of its characters in a file name. Use plain letters"
    if len(name) > MAX_NAME_LENGTH or _size(name) > _MAX_NAME_BYTES:
        return f"it is too long. Use up to {MAX_NAME_LENGTH} letters, or fewer if they are emoji"
    if _WINDOWS_DEVICE.fullmatch(name):
        return "Windows keeps that name for a device. Choose another"
    if _FORBIDDEN.search(name) or name != name.strip(". "):
        return "a folder cannot be called that. Use letters, digits, spaces and dashes"
    return ""


def _can_encode(name: str) -> bool:
    """Both for the file system, and for the UTF-8 files that record the name."""
    try:
        _size(name)
    except UnicodeEncodeError:
        return False
    return True


def _size(name: str) -> int:
    return max(len(name.encode()), len(os.fsencode(name)))


def _try_name(name: str) -> None:
    """Some disks take shorter names or fewer characters, and only trying one shows that."""
    with tempfile.TemporaryDirectory(prefix=".", dir=library_folder("models")) as trial:
        try:
            Path(trial, name + "-" * _ADDED_BYTES).mkdir()
        except OSError as error:
            raise UserError(
                f"“{name}” cannot name a model on the library’s disk: {error.strerror}. "
                "Choose a shorter or plainer name."
            ) from error


def _taken() -> set[str]:
    return {name_key(model.name) for model in all_models()} | {
        spec.name for spec in declared_models()
    }

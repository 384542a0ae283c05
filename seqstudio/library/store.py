"""The model library: one folder a model, shared safely between processes."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from filelock import FileLock, Timeout

from seqstudio.core import paths
from seqstudio.core.errors import UserError
from seqstudio.core.paths import content_hash, resource, scratch_beside, stored, write_bytes
from seqstudio.core.task import ModelFileError, Parts
from seqstudio.core.wording import listed
from seqstudio.library.cards import CARD_FILE, Card, damaged, read_card
from seqstudio.library.catalogue import METHODS

if TYPE_CHECKING:
    import numpy as np

WEIGHTS_FILE = "weights.safetensors"
MAX_NAME_LENGTH = 60

# A run's folder and lock add a date and an id to the name, and most disks take 255 bytes.
_ADDED_BYTES = 45
_MAX_NAME_BYTES = 255 - _ADDED_BYTES
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_WINDOWS_DEVICE = re.compile(
    r"(con|conin\$|conout\$|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE
)


class _Required(dict[str, Any]):
    """Entries read from a model's files, where a missing one means damage."""

    def __missing__(self, key: str) -> NoReturn:
        raise ModelFileError(f"“{key}” is missing")


@dataclass(frozen=True)
class StoredModel:
    name: str
    folder: Path
    shipped: bool = False

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.iterdir())

    def card(self) -> Card:
        return read_card(self.folder, self.name)

    def require_whole(self) -> None:
        """Refuse it if a file differs from what training wrote."""
        for file_name, checksum in self.card().checksums.items():
            file = self.folder / Path(file_name).name
            if not file.is_file():
                raise damaged(self.name, f"its {file_name} is missing")
            if content_hash(file) != checksum:
                raise damaged(self.name, f"its {file_name} has changed since it was saved")

    def parts(self) -> Parts:
        files = (file for file in self.folder.glob("[!.]*.json") if file.name != CARD_FILE)
        try:
            return _Required({file.name: file.read_text("utf-8") for file in files})
        except UnicodeDecodeError as error:
            raise damaged(self.name, "one of its files is not text") from error

    def json(self, file_name: str) -> Any:
        """One of its parts, parsed. Asking it for a key that it lacks is a `ModelFileError`."""
        content = json.loads(self.parts()[file_name], object_hook=_Required)
        if not isinstance(content, dict):
            raise ModelFileError(f"its {file_name} is malformed")
        return content

    def weights(self) -> dict[str, "np.ndarray"]:
        from safetensors import SafetensorError
        from safetensors.numpy import load

        try:
            return _Required(load((self.folder / WEIGHTS_FILE).read_bytes()))
        # The library raises KeyError for a number type that NumPy lacks.
        except (FileNotFoundError, SafetensorError, KeyError) as error:
            raise damaged(self.name, "its weights cannot be read") from error


def all_models() -> list[StoredModel]:
    """The shipped models, then the user's own."""
    return [
        StoredModel(folder.name, folder, shipped)
        for root, shipped in ((resource("models"), True), (stored("models"), False))
        for folder in sorted(root.glob("[!.]*"), key=lambda path: _key(path.name))
        if folder.is_dir()
    ]


def cards_for(task: str) -> dict[str, Card]:
    """The task's readable models. Damaged ones are reported where all models are listed."""
    cards = {}
    for model in all_models():
        try:
            card = model.card()
        except UserError:
            continue
        if card.task == task:
            cards[model.name] = card
    return cards


def find(name: str) -> StoredModel:
    models = all_models()
    for model in models:
        if _key(model.name) == _key(name):
            return model
    known = listed((model.name for model in models), most=12)
    raise UserError(f"There is no model named “{name}”. The library has: {known}.")


def base_warnings(name: str) -> list[str]:
    """What to tell someone who trains on from this model."""
    training = find(name).card().training
    if not training or training.data_fingerprint:
        return []
    return [
        f"“{name}” was exported without the record of its training data. If it has seen this "
        "data, the test score flatters the new model."
    ]


def check_name(name: str, renaming: str = "") -> None:
    """Refuse a name that is taken, or that some system could not use for a folder."""
    if not name.strip():
        raise UserError("Give the model a name.")
    if fault := _fault_in(name):
        raise UserError(f"“{name}” cannot name a model: {fault}.")
    if _key(name) in _taken() - {_key(renaming)}:
        raise UserError(f"A model named “{name}” already exists. Choose another name.")


def free_name(wish: str, also_taken: tuple[str, ...] = ()) -> str:
    """The nearest name to `wish` that `check_name` accepts."""
    with suppress(UserError):
        check_name(wish)
        if _key(wish) not in map(_key, also_taken):
            return wish
    base = "".join(c if _can_encode(c) else "-" for c in _FORBIDDEN.sub("-", wish))
    base = base[: MAX_NAME_LENGTH - 6]
    while _size(base) > _MAX_NAME_BYTES - 6:
        base = base[:-1]
    base = base.strip(". ")
    if not base.strip("- ").strip() or _fault_in(base):
        base = "my-model"
    taken = _taken() | set(map(_key, also_taken))
    candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in candidates if _key(name) not in taken)


@contextmanager
def reserved(name: str, renaming: str = "") -> Iterator[Path]:
    """Hold a free name against other threads and processes, and yield its future folder."""
    check_name(name, renaming)
    _try_name(name)
    # Case folding can give a longer name, or one that the locale lacks.
    lock = FileLock(stored("locks") / f"{hashlib.sha256(_key(name).encode()).hexdigest()}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UserError(f"A model named “{name}” is being trained. Choose another name.") from None
    try:
        check_name(name, renaming)
        yield stored("models") / name
    finally:
        lock.release()


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` only if the block finishes."""
    scratch = scratch_beside(folder)
    scratch.mkdir()
    try:
        yield scratch
        paths.rename(scratch, folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_model(
    folder: Path, card: Card, parts: Parts, weights: Mapping[str, "np.ndarray"]
) -> None:
    """A resumed run's model replaces the one that its stop left, a whole file at a time."""
    from safetensors.numpy import save

    files = {WEIGHTS_FILE: save(dict(weights))} | {k: text.encode() for k, text in parts.items()}
    # The card is exported, and so holds no hash of a file of examples, which is not.
    checksums = {
        name: hashlib.sha256(content).hexdigest()
        for name, content in files.items()
        if name == WEIGHTS_FILE or name.endswith(".json")
    }
    files[CARD_FILE] = card.model_copy(update={"checksums": checksums}).to_bytes()

    def write(target: Path) -> None:
        for name, content in files.items():
            write_bytes(target / name, content)

    if folder.exists():
        # With the old checksums, a crash halfway would leave a model that counts as damaged.
        write_bytes(folder / CARD_FILE, card.model_copy(update={"checksums": {}}).to_bytes())
        write(folder)
    else:
        with new_folder(folder) as scratch:
            write(scratch)


def rename(name: str, new_name: str) -> None:
    model = _own(name, "renamed")
    with reserved(new_name, renaming=model.name) as folder:
        paths.rename(model.folder, folder)


def remove(name: str) -> None:
    model = _own(name, "deleted")
    # Moved aside first, so that nobody ever sees half a model.
    shutil.rmtree(paths.rename(model.folder, scratch_beside(model.folder)))


def _own(name: str, action: str) -> StoredModel:
    model = find(name)
    if model.shipped:
        raise UserError(f"“{model.name}” ships with SeqStudio and cannot be {action}.")
    return model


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
    with tempfile.TemporaryDirectory(prefix=".", dir=stored("models")) as trial:
        try:
            Path(trial, name + "-" * _ADDED_BYTES).mkdir()
        except OSError as error:
            raise UserError(
                f"“{name}” cannot name a model on the library’s disk: {error.strerror}. "
                "Choose a shorter or plainer name."
            ) from error


def _taken() -> set[str]:
    return {_key(model.name) for model in all_models()} | {method.name for method in METHODS}


def _key(name: str) -> str:
    # Windows and macOS treat names that differ in case or composition as one folder.
    return unicodedata.normalize("NFC", name).casefold()

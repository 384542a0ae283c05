"""The model library: one folder a model, shared safely between processes."""

import json
import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from filelock import FileLock, Timeout

from seqstudio.core.errors import UserError
from seqstudio.core.paths import resource, scratch_beside, stored, write_bytes
from seqstudio.core.task import ModelFileError, Parts
from seqstudio.core.wording import listed
from seqstudio.library.cards import CARD_FILE, Card, damaged, read_card
from seqstudio.library.catalogue import METHODS

if TYPE_CHECKING:
    import numpy as np

WEIGHTS_FILE = "weights.safetensors"
MAX_NAME_LENGTH = 60

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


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

    def parts(self) -> Parts:
        files = (file for file in self.folder.glob("[!.]*.json") if file.name != CARD_FILE)
        return {file.name: file.read_text("utf-8") for file in files}

    def json(self, file_name: str) -> Any:
        """One of its parts, parsed. Asking it for a key that it lacks is a `ModelFileError`."""
        return json.loads(self.parts()[file_name], object_hook=_Required)

    def weights(self) -> dict[str, "np.ndarray"]:
        from safetensors import SafetensorError
        from safetensors.numpy import load

        try:
            return load((self.folder / WEIGHTS_FILE).read_bytes())
        except (OSError, SafetensorError, KeyError) as error:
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
    if (
        len(name) > MAX_NAME_LENGTH
        or _FORBIDDEN.search(name)
        or _WINDOWS_DEVICE.fullmatch(name)
        or name != name.strip(". ")
    ):
        raise UserError(
            f"“{name}” cannot name a model. Use up to {MAX_NAME_LENGTH} letters, digits, "
            "spaces and dashes."
        )
    if _key(name) in _taken() - {_key(renaming)}:
        raise UserError(f"A model named “{name}” already exists. Choose another name.")


def free_name(wish: str, also_taken: tuple[str, ...] = ()) -> str:
    """The nearest name to `wish` that `check_name` accepts."""
    with suppress(UserError):
        check_name(wish)
        if _key(wish) not in map(_key, also_taken):
            return wish
    base = _FORBIDDEN.sub("-", wish)[: MAX_NAME_LENGTH - 6].strip(". ")
    if not base or _WINDOWS_DEVICE.fullmatch(base):
        base = "my-model"
    taken = _taken() | set(map(_key, also_taken))
    candidates = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in candidates if _key(name) not in taken)


@contextmanager
def reserved(name: str, renaming: str = "") -> Iterator[Path]:
    """Hold a free name against other threads and processes, and yield its future folder."""
    check_name(name, renaming)
    lock = FileLock(stored("locks") / f"{_key(name)}.lock")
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
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_model(
    folder: Path, card: Card, parts: Parts, weights: Mapping[str, "np.ndarray"]
) -> None:
    """A resumed run's model replaces the one that its stop left, a whole file at a time."""
    from safetensors.numpy import save

    texts = {**parts, CARD_FILE: card.model_dump_json(indent=2) + "\n"}
    files = {WEIGHTS_FILE: save(dict(weights))} | {k: text.encode() for k, text in texts.items()}
    with nullcontext(folder) if folder.exists() else new_folder(folder) as target:
        for name, content in files.items():
            write_bytes(target / name, content)


def rename(name: str, new_name: str) -> None:
    model = _own(name, "renamed")
    with reserved(new_name, renaming=model.name) as folder:
        model.folder.rename(folder)


def remove(name: str) -> None:
    model = _own(name, "deleted")
    # Moved aside first, so that nobody ever sees half a model.
    shutil.rmtree(model.folder.rename(scratch_beside(model.folder)))


def _own(name: str, action: str) -> StoredModel:
    model = find(name)
    if model.shipped:
        raise UserError(f"“{model.name}” ships with SeqStudio and cannot be {action}.")
    return model


def _taken() -> set[str]:
    return {_key(model.name) for model in all_models()} | {method.name for method in METHODS}


def _key(name: str) -> str:
    # Windows and macOS treat names that differ in case or composition as one folder.
    return unicodedata.normalize("NFC", name).casefold()

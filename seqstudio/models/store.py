"""The model library: a folder for each model, with its card, shared safely between processes."""

import hashlib
import json
import shutil
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import BaseModel, ValidationError

from seqstudio.core import paths
from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.paths import content_hash, library_folder, resource, scratch_beside, write_bytes
from seqstudio.core.settings import Settings
from seqstudio.core.wording import listed

if TYPE_CHECKING:
    import numpy as np

FORMAT_VERSION = 1
CARD_FILE = "model.json"
_INHERITED = "Of the model it began from: "

StoredScores = dict[str, float | int | str | None]
WEIGHTS_FILE = "weights.safetensors"
IDS_FILE = "ids.safetensors"
Assets = Mapping[str, str]
"""What a model needs beside its weights (tokenizer, scaler): JSON text by file name."""


class About(Settings):
    """The part of a card that people write, in a recipe's `[about]` table."""

    description: str = ""
    data: str = ""
    credit: str = ""
    terms: str = ""
    limits: str = ""

    def built_on(self, base: "About") -> "About":
        """This, with the credit, terms and limits of the model that it goes on from."""

        def joined(own: str, inherited: str) -> str:
            return own if inherited in own else "\n".join(filter(None, (own, inherited)))

        limits = base.limits
        if limits and not limits.startswith(_INHERITED):
            limits = _INHERITED + limits
        inherited = {"credit": base.credit, "terms": base.terms, "limits": limits}
        return self.model_copy(
            update={key: joined(getattr(self, key), text) for key, text in inherited.items()}
        )


class Training(BaseModel):
    """The part of a card that says how its model was trained."""

    finished: str
    ending: str
    steps: int
    epochs: float
    seconds: float
    validation_loss: float | None
    data_size: str
    data_fingerprint: str
    """Empty in an exported model, which keeps no record of its data."""
    split_fingerprint: str = ""
    run: str = ""
    """The name of its run's folder."""
    last_weights: bool = False
    """Whether it is the second model of a run with `keep_last`."""


class Card(BaseModel):
    """A model's task, settings, scores and origin."""

    format_version: int = FORMAT_VERSION
    task: str
    settings: dict[str, Any]
    scores: StoredScores
    """On the test part of the data; empty if training was stopped."""
    parameters: int = 0
    training: Training | None = None
    """None for a model that was trained elsewhere and imported."""
    about: About = About()
    based_on: str = ""
    """The name of the model whose weights it went on from."""
    checksums: dict[str, str] = {}
    """SHA-256 by file name. Files that it does not list are not checked."""

    def to_bytes(self) -> bytes:
        return (self.model_dump_json(indent=2) + "\n").encode()


def read_card(folder: Path, name: str) -> Card:
    """The card in a model's folder, or a refusal."""
    try:
        content = json.loads((folder / CARD_FILE).read_bytes())
        version = content.get("format_version") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise ValueError("it names no format")
        if version > FORMAT_VERSION:
            raise UserError(
                f"“{name}” was saved by a newer SeqStudio (model format {version}; "
                f"this one reads up to {FORMAT_VERSION}). Update SeqStudio to open it."
            )
        return Card.model_validate(content)
    except (FileNotFoundError, ValueError, RecursionError) as error:
        raise damaged(name, f"its {CARD_FILE} cannot be read") from error
    except OSError as error:
        raise UserError(f"The model “{name}” cannot be read: {error.strerror}.") from error


@contextmanager
def intact(name: str) -> Iterator[None]:
    """A block in which a failed check of the model's files is reported as damage."""
    try:
        yield
    except ModelFileError as error:
        raise damaged(name, str(error)) from error
    except (json.JSONDecodeError, ValidationError) as error:
        raise damaged(name, "one of its files is malformed") from error


def damaged(name: str, cause: str) -> UserError:
    """The error for a model whose files are damaged."""
    return UserError(f"The model “{name}” is damaged: {cause}. Import or train it again.")


class _Required(dict[str, Any]):
    """Entries read from a model's files, where a missing one means damage."""

    def __missing__(self, key: str) -> NoReturn:
        raise ModelFileError(f"“{key}” is missing")


@dataclass(frozen=True)
class StoredModel:
    """A model's folder: its card, weights and assets."""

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

    def assets(self) -> Assets:
        files = (file for file in self.folder.glob("[!.]*.json") if file.name != CARD_FILE)
        try:
            return _Required({file.name: file.read_text("utf-8") for file in files})
        except UnicodeDecodeError as error:
            raise damaged(self.name, "one of its files is not text") from error

    def json(self, file_name: str) -> Any:
        """One of its parts, parsed. Asking it for a key that it lacks is a `ModelFileError`."""
        content = json.loads(self.assets()[file_name], object_hook=_Required)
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
        for root, shipped in ((resource("models"), True), (library_folder("models"), False))
        for folder in sorted(root.glob("[!.]*"), key=lambda path: name_key(path.name))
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


def exists(name: str) -> bool:
    """Whether a stored model has that name."""
    return any(name_key(model.name) == name_key(name) for model in all_models())


def find(name: str) -> StoredModel:
    """The stored model of that name, or a refusal."""
    models = all_models()
    for model in models:
        if name_key(model.name) == name_key(name):
            return model
    known = listed((model.name for model in models), most=12)
    raise UserError(f"There is no model named “{name}”. The library has: {known}.")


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
    folder: Path,
    card: Card,
    assets: Assets,
    weights: Mapping[str, "np.ndarray"],
    ids: Mapping[str, "np.ndarray"] | None = None,
) -> None:
    """Store a model. A resumed run's replaces the one that its stop left, a file at a time."""
    from safetensors.numpy import save

    files = {WEIGHTS_FILE: save(dict(weights))} | {k: text.encode() for k, text in assets.items()}
    # The card is exported, and so holds no hash of a file of examples, which is not.
    checksums = {
        name: hashlib.sha256(content).hexdigest()
        for name, content in files.items()
        if name == WEIGHTS_FILE or name.endswith(".json")
    }
    if ids:
        files[IDS_FILE] = save(dict(ids))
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


def remove(name: str) -> None:
    """Delete one of the user's models."""
    model = own_model(name, "deleted")
    # Moved aside first, so that nobody ever sees half a model.
    shutil.rmtree(paths.rename(model.folder, scratch_beside(model.folder)))


def own_model(name: str, action: str) -> StoredModel:
    """The user's model of that name. `action` is what a shipped one is refused."""
    model = find(name)
    if model.shipped:
        raise UserError(f"“{model.name}” ships with SeqStudio and cannot be {action}.")
    return model


def name_key(name: str) -> str:
    """A name in the form in which names are compared."""
    # Windows and macOS treat names that differ in case or composition as one folder.
    return unicodedata.normalize("NFC", name).casefold()

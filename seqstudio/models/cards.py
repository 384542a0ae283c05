"""`model.json`: what a model is, where its data came from and how good it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.settings import Settings

FORMAT_VERSION = 1
CARD_FILE = "model.json"
_INHERITED = "Of the model it began from: "

StoredScores = dict[str, float | int | str | None]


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

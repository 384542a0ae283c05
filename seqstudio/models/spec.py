"""What a model is: the spec that declares it, and the interface through which it is used."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import Download

Scores = dict[str, Any]

T_co = TypeVar("T_co", covariant=True)
Request = TypeVar("Request")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Evaluation:
    """A model's scores on a dataset. A task's subclass adds how each example fared."""

    scores: Scores

    def highlights(self) -> list[str]:
        """Lines on a few telling examples, for the terminal."""
        return []

    def save(self, file: Path, model: str, monitor: Monitor) -> None:
        """Write the new file that the task's `report` option names."""
        raise NotImplementedError


class Model(ABC, Generic[Request, Result]):
    """Anything that does a task's job, trained or not. Using one never imports TensorFlow."""

    @abstractmethod
    def predict(self, request: Request, monitor: Monitor) -> Result:
        """The whole result. `Partial` events only show pieces of it early."""

    def evaluate(self, data: Any, monitor: Monitor) -> Evaluation:
        """Its scores on what the task's `read_test` gives."""
        raise UserError("This model cannot be scored.")


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Generic[T_co]):
    """The declaration of a model, or of a pretrained network that models are built on."""

    name: str
    load: Callable[[Monitor], T_co]
    """Builds it, once its `files` are on disk. Only `loader.load` calls this."""
    task: str = ""
    """Empty for a network, such as VGG16, that only serves other models."""
    title: str = ""
    about: str = ""
    files: Sequence[Download] = ()
    """Every download that it needs, each with its size and terms."""
    optional_files: Sequence[Download] = ()
    """Downloads that it is better with, and asks the loader for by itself."""
    capabilities: frozenset[str] = frozenset()
    """What it can do beyond its task's least, in that task's words."""
    language_pairs: Sequence[tuple[str, str]] = ()
    memory: int = 0
    """The bytes that it holds when loaded, without the networks that it asks the loader for."""
    revision: str = ""
    """What decides its results beside its files, such as the hash of a stored model's card."""
    folder: Path | None = None
    """Where it is stored, if it is shipped, trained or imported."""

    @property
    def label(self) -> str:
        """What a list shows."""
        return self.title or self.name

    @property
    def key(self) -> str:
        """A hash that changes whenever its results may, and not when it is renamed."""
        name = "" if self.folder else self.name
        facts = (name, self.revision, *(file.fingerprint for file in self.files))
        return hashlib.sha256(" ".join(facts).encode()).hexdigest()


@dataclass(frozen=True)
class ModelFamily:
    """Ready models that are too many to list. Lists show only those on this computer."""

    pattern: str
    """What stands for the rest in a list."""
    present: Callable[[], Sequence[ModelSpec[Any]]]
    """Those that have been downloaded, if only in part."""
    listed: Callable[[], Sequence[ModelSpec[Any]]]
    """All that are known to exist."""
    named: Callable[[str], ModelSpec[Any] | None]
    """The one of that name, which may be newer than `listed`."""


def deferred(name: str, *arguments: Any) -> Callable[[Monitor], Any]:
    """A spec's `load` that imports `module:function` only when called, so declaring is cheap.

    The function gets `arguments`, and then the monitor.
    """
    return lambda monitor: resolve_name(name)(*arguments, monitor)

"""What every reader gives: a dataset, its preview, its split and the ids of its examples."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

if TYPE_CHECKING:
    import numpy as np

Batch = tuple[Any, ...]


@dataclass(frozen=True)
class Preview:
    """The first rows of a dataset, as it was understood."""

    summary: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    preparation_seconds: float = 0
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For settings that name something in the file, such as a column: what there is."""
    wide: Sequence[int] | None = None
    """The columns that share the spare room, if not all."""


class Dataset(Protocol):
    """The examples that were read from a user's files."""

    @property
    def repairs(self) -> Sequence[str]:
        """All that was changed or left out while reading."""

    def preview(self) -> Preview: ...

    def fingerprint(self) -> str: ...

    def size(self) -> str:
        """How much there is, in words: "120 photos"."""


D = TypeVar("D", bound=Dataset)


@dataclass(frozen=True)
class Split(Generic[D]):
    """A dataset's training, validation and test parts."""

    train: D
    validation: D
    test: D

    def fingerprint(self) -> str:
        """A hash that changes if any example moves to another part."""
        parts = (self.train, self.validation, self.test)
        return hashlib.sha256(" ".join(part.fingerprint() for part in parts).encode()).hexdigest()


@dataclass(frozen=True)
class ExampleIds:
    """The 64-bit hashes by which examples are recognised, each with any number of them.

    A pair has one for each side, and a line of text one for each run of words.
    """

    ids: np.ndarray
    """All of them as uint64, example after example."""
    counts: np.ndarray
    """How many each example has."""

    @classmethod
    def of(cls, keys_by_example: Iterable[Iterable[str]]) -> ExampleIds:
        """The ids of examples that are known by these texts."""
        import numpy as np

        hashed = [
            b"".join(
                hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
                for key in keys
            )
            for keys in keys_by_example
        ]
        counts = np.array([len(each) // 8 for each in hashed], int)
        return cls(np.frombuffer(b"".join(hashed), "<u8"), counts)

    def among(self, known: np.ndarray) -> np.ndarray:
        """For each example, whether it has ids and at least half of them are `known`."""
        import numpy as np

        owners = np.repeat(np.arange(len(self.counts)), self.counts)
        known = np.sort(known)  # A search of them is quicker than `np.isin`.
        is_known = np.searchsorted(known, self.ids, "right") > np.searchsorted(known, self.ids)
        found = np.bincount(owners[is_known], minlength=len(self.counts))
        return (found > 0) & (2 * found >= self.counts)

"""Where training notes its curves and leaves checkpoints."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from seqstudio.core.jobs import Point


class Checkpoint(NamedTuple):
    facts: Mapping[str, Any]
    """Whatever JSON can hold."""
    arrays: Mapping[str, Any]


class Journal:
    """This one keeps nothing."""

    full = False
    """Whether the training is to end with a test score, and what a diagnosis needs."""

    @property
    def due(self) -> bool:
        """Whether it is time for a checkpoint."""
        return False

    def note(self, point: Point) -> None:
        pass

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        pass

    def load(self, name: str) -> Checkpoint | None:
        return None


class Shelved(Journal):
    """It leaves its checkpoints in another journal, and does not pass its points on."""

    def __init__(self, shelf: Journal, full: bool) -> None:
        self.shelf, self.full = shelf, full

    @property
    def due(self) -> bool:
        return self.shelf.due

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        self.shelf.save(name, checkpoint)

    def load(self, name: str) -> Checkpoint | None:
        return self.shelf.load(name)

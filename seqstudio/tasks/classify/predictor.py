"""What every kind of classifier offers, and the data that it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqstudio.core.jobs import Event, Monitor, Phase, Point
from seqstudio.data.dataset import Split
from seqstudio.data.labelled.examples import Examples
from seqstudio.tasks.classify.settings import ClassifySettings
from seqstudio.training.checkpoints import Checkpoint, CheckpointStore, NestedCheckpointStore

_CLOCK = "clock"

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]
"""What goes into JSON, and the weights."""


class Predictor(ABC):
    slow = False
    """Too slow to run once for every word of a long text."""

    @abstractmethod
    def logits(self, items: Sequence[Any], monitor: Monitor) -> np.ndarray:
        """(items, classes)."""

    @abstractmethod
    def stored(self) -> Stored: ...


@dataclass(frozen=True)
class Entrant:
    """A trained candidate, with its logits on the validation data."""

    title: str
    predictor: Predictor
    validation: np.ndarray


def truth_of(data: Examples, classes: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(classes)}
    truth = np.zeros((len(data.examples), len(classes)), np.float32)
    for row, example in enumerate(data.examples):
        truth[row, [places[label] for label in example.labels]] = 1
    return truth


def probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    if multi_label:
        return np.exp(-np.logaddexp(0, -logits))
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


def log_loss(shares: np.ndarray, truth: np.ndarray, multi_label: bool) -> float:
    """In nats: for each example or, with several labels, for each label of each."""
    right = np.where(truth > 0, shares, 1 - shares) if multi_label else (shares * truth).sum(axis=1)
    return float(-np.log(np.maximum(right, 1e-7)).mean(dtype=np.float64))


class _Candidates(NestedCheckpointStore):
    """The run's journal for a candidate's loop. Its points are noted once they are shifted."""

    def __init__(self, lesson: "Lesson", shelf: CheckpointStore) -> None:
        super().__init__(shelf, shelf.full and lesson.settings.model != "auto")
        self._lesson = lesson

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        super().save(name, checkpoint)
        super().save(_CLOCK, Checkpoint({"seconds": self._lesson.seconds}, {}))


class Lesson:
    """The data and settings of a run. The curves of its candidates follow one another."""

    def __init__(
        self,
        split: Split[Examples],
        settings: ClassifySettings,
        monitor: Monitor,
        journal: CheckpointStore | None = None,
    ) -> None:
        self.train, self.validation, self.settings = split.train, split.validation, settings
        self.classes, self.multi_label = split.train.classes, split.train.multi_label
        self.truth, self.validation_truth = (
            truth_of(part, self.classes) for part in (split.train, split.validation)
        )
        self.steps, self.epochs = 0, 0.0
        self._report, self.journal = monitor.report, _Candidates(self, journal or CheckpointStore())
        spent = self.journal.load(_CLOCK)
        self._began = monitor.clock() - (spent.facts["seconds"] if spent else 0)
        self._start, self._title = (0, 0.0), ""
        self.monitor = monitor.relayed(self._relay)

    @property
    def seconds(self) -> float:
        return self.monitor.clock() - self._began

    @property
    def seconds_left(self) -> float:
        return 60 * self.settings.minutes - self.seconds if self.settings.minutes else np.inf

    def begin(self, title: str) -> None:
        self._start, self._title = (self.steps, self.epochs), title
        self.monitor.phase("Training")

    def reach(self, step: int, epoch: float) -> None:
        """The present candidate has got this far."""
        self.steps, self.epochs = self._start[0] + step, self._start[1] + epoch

    def loss(self, validation_logits: np.ndarray) -> float:
        shares = probabilities(validation_logits, self.multi_label)
        return log_loss(shares, self.validation_truth, self.multi_label)

    def _relay(self, event: Event) -> None:
        if isinstance(event, Point):
            self.reach(event.step, event.epoch)
            event = replace(event, step=self.steps, epoch=self.epochs, seconds=self.seconds)
            # One of several candidates says nothing of how far the whole has got.
            event = replace(event, progress=0.0) if self.settings.model == "auto" else event
            self.journal.shelf.note(event)
        elif isinstance(event, Phase) and event.name == "Training":
            event = Phase(f"Training: {self._title}")
        self._report(event)

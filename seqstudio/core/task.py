"""The task contract: all that the trainer, the library and the two front ends know of a task."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.journal import Journal
from seqstudio.core.settings import Reading, Settings, base_name
from seqstudio.core.training_settings import Effort, TrainingSettings

Batch = tuple[Any, ...]
Scores = dict[str, Any]
Parts = Mapping[str, str]
"""What a model needs beside its weights (tokenizer, scaler): JSON text by file name."""


class ModelFileError(ValueError):
    """A check found that a stored model's files are malformed, or do not fit each other."""


@dataclass(frozen=True)
class Preview:
    """Data as it was understood."""

    summary: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    preparation_seconds: float = 0
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For settings that name something in the file, such as a column: what there is."""
    wide: Sequence[int] | None = None
    """The columns that share the spare room, if not all."""


class Data(Protocol):
    @property
    def repairs(self) -> Sequence[str]:
        """All that was changed or left out while reading."""

    def preview(self) -> Preview: ...

    def fingerprint(self) -> str: ...

    def size(self) -> str:
        """How much there is, in words: "120 photos"."""


D = TypeVar("D", bound=Data)
E = TypeVar("E", bound=Effort)
S = TypeVar("S", bound=TrainingSettings)


@dataclass(frozen=True)
class Split(Generic[D]):
    train: D
    validation: D
    test: D

    def fingerprint(self) -> str:
        """A hash that changes if any example moves to another part."""
        parts = (self.train, self.validation, self.test)
        return hashlib.sha256(" ".join(part.fingerprint() for part in parts).encode()).hexdigest()


@dataclass(frozen=True)
class Course:
    """Data made ready for the training loop."""

    epoch: Callable[[Any], Iterable[Batch]]
    """One pass over the training data, in an order drawn from the given NumPy generator."""
    steps_per_epoch: int
    validation: Callable[[], Iterable[Batch]]
    sample: Callable[[Monitor], str]
    score: Callable[[Monitor], Scores]
    """The task's metrics on so little validation data that they take about a second."""
    unit: str
    """What the loss is counted over, in the plural."""
    baselines: Callable[[Scores, Monitor], Scores] = lambda _own, _monitor: {}
    """What simpler methods score on the test part, given what the model scored."""


class Method(ABC, Generic[D]):
    """Anything that does a task's job, whether or not it was trained."""

    @abstractmethod
    def apply(self, request: Any, monitor: Monitor) -> Any:
        """Requests and results are plain objects."""

    @abstractmethod
    def evaluate(self, data: D, monitor: Monitor) -> Scores: ...


class Model(Method[D]):
    network: Any
    """A `seqstudio.nn.network.Network`."""

    @abstractmethod
    def inherit(self, name: str) -> None:
        """Take the weights of the stored model that `start_from` names."""

    @abstractmethod
    def course(self, split: Split[D], monitor: Monitor) -> Course: ...


@dataclass(frozen=True)
class Learned:
    """A trained model, as it is stored."""

    parts: Parts
    weights: Mapping[str, Any]
    scores: Scores
    ending: str
    steps: int
    epochs: float
    seconds: float
    validation_loss: float | None
    data_size: str
    last_weights: Mapping[str, Any] = field(default_factory=dict)
    remark: str = ""
    """Why it has no scores."""
    split_fingerprint: str = ""


@dataclass(frozen=True)
class Metric:
    """How to show a score to people."""

    key: str
    label: str
    digits: int = 3

    def format(self, scores: Mapping[str, Any]) -> str:
        value = scores.get(self.key)
        return "" if value is None else f"{self.label} {value:,.{self.digits}f}"


@dataclass(frozen=True)
class Preset:
    description: str
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Suggestion:
    """A change of settings, with the reason, and the words for a button that makes it."""

    reason: str
    action: str
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Need:
    """`Download`s that a training uses, and any settings with which it does without them."""

    files: Sequence[Any]
    purpose: str
    without: Mapping[str, Any] = field(default_factory=dict)


class Task(ABC, Generic[E, D]):
    """Importing a task must not import TensorFlow or pandas: its methods do that."""

    name: ClassVar[str]
    settings_type: type[E]
    reading_type: ClassVar[type[Reading]] = Reading
    imported_settings_type: ClassVar[type[Settings] | None] = None
    """The settings of a model that other software trained, if the task takes such models."""
    presets: ClassVar[Mapping[str, Preset]]
    main_settings: ClassVar[Sequence[str]] = ()
    """The few settings that are shown outside the Advanced form."""
    metrics: ClassVar[Sequence[Metric]]
    starter: ClassVar[str]
    """The model or method that works at first launch."""

    @abstractmethod
    def read(self, paths: Sequence[Path], reading: Any, monitor: Monitor) -> D: ...

    @abstractmethod
    def write_sample(self, folder: Path) -> list[Path]:
        """Put example training data into `folder`, with no network, and return what to read."""

    def read_test(self, paths: Sequence[Path], reading: Any, monitor: Monitor) -> Data:
        """What a model is scored on, which for most tasks is what it is trained on."""
        return self.read(paths, reading, monitor)

    def preview(self, data: D, settings: E, plain: Preview) -> Preview:
        """The data's own preview, with whatever the settings would make of it."""
        return plain

    def suggestion(self, data: D, settings: E) -> Suggestion | None:
        """What would suit this data far better than these settings, which are settled."""
        return None

    def training_need(self, data: D, settings: E) -> Need | None:
        """It is asked on the window's thread, so it must be quick."""
        return None

    def downloads_for(self, settings: Mapping[str, Any], parts: Parts) -> Sequence[Any]:
        """The `Download`s without which a stored model cannot run."""
        return ()

    def split(self, data: D, settings: E, monitor: Monitor) -> Split[D]:
        """The data as training divides it."""
        raise UserError("This model is scored on a test file of its own. Leave out --held-out.")

    def with_paths(self, earlier: Sequence[Path], new: Sequence[Path]) -> list[Path]:
        """What to read once `new` is dropped. Data that comes in parts keeps the other parts."""
        return list(new)

    def settled(self, data: D, settings: E, monitor: Monitor) -> E:
        """The settings with what was left automatic decided, as the model will store them."""
        return settings

    def reads_differently(self, settings: E, settled: E) -> bool:
        """Whether `settled` changed how the files are read, so that they must be read again."""
        return False

    def for_scoring(self, data: D, method: Method[D], monitor: Monitor) -> D:
        """Test data as `method` takes it, where the files alone leave that open."""
        return data

    def overlap_warnings(self, settings: E) -> list[str]:
        """Why the test part may hold examples that the model it started from has seen."""
        return []

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        """What a search may vary, the most telling first. None changes what the loss measures."""
        sizes = () if base_name(settings) else ("width", "layers", "embedding")
        keys = ("learning_rate", "dropout", *sizes[:1], "weight_decay", "batch_size", *sizes[1:])
        return [key for key in (*keys, "optimizer", "schedule", "l2") if key in settings]

    def trains_one_curve(self, settings: Mapping[str, Any]) -> bool:
        """Whether a run is one network in the training loop, whose curves can be diagnosed."""
        return isinstance(self, NetworkTask)

    def reading_for(self, settings: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
        """The reading options without which a stored model would lack some of its inputs."""
        return {}

    def open_stored(self, name: str, folder: Path, monitor: Monitor) -> Method[D] | None:
        """A stored model, unless it is to be assembled as a network, which needs TensorFlow."""
        return None

    def method(self, name: str) -> Method[D]:
        """One of the task's ready methods in the catalogue, which have no model folder."""
        raise NotImplementedError

    def headline(self, scores: Mapping[str, Any]) -> str:
        return self.brief(scores)

    def brief(self, scores: Mapping[str, Any]) -> str:
        """Short enough for a table."""
        return ", ".join(filter(None, (metric.format(scores) for metric in self.metrics)))


class NetworkTask(Task[S, D]):
    """Its models are Keras networks, for the one training loop."""

    @abstractmethod
    def split(self, data: D, settings: S, monitor: Monitor) -> Split[D]:
        """Divide the data so that nothing leaks, or refuse if there is too little."""

    def whole(self, data: D, split: Split[D]) -> D:
        """All three parts as one, to train on."""
        return data

    @abstractmethod
    def fit(self, split: Split[D], settings: S, monitor: Monitor) -> Parts:
        """Learn the tokenizer or scaler, from the training part alone."""

    @abstractmethod
    def assemble(self, settings: S, parts: Parts) -> Model[D]:
        """Build a model with untrained weights."""

    @abstractmethod
    def footprint(self, settings: S) -> tuple[int, int]:
        """Rough counts of the network's weights, and of the numbers that a step holds."""


class DirectTask(Task[E, D]):
    """It trains its models in its own way, and `open_stored` opens them."""

    @abstractmethod
    def learn(self, data: D, settings: E, monitor: Monitor, journal: Journal) -> Learned:
        """It goes on from the journal's checkpoints. A stop after the first step still returns."""

    def layers(self, data: D, settings: E, monitor: Monitor) -> list[Any]:
        """The `LayerSummary`s of the network that it would train, if it would train one."""
        return []

"""The second interface of a task, which makes it trainable, and its verdicts on scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import Settings, base_name
from seqstudio.data.dataset import Batch, D, Dataset, Preview, Split
from seqstudio.models.downloads import Download, WebFile
from seqstudio.models.registry import all_tasks, get_task, is_task
from seqstudio.models.spec import Evaluation, ModelSpec, Scores
from seqstudio.models.store import CARD_FILE, About, Assets, StoredModel, damaged, find
from seqstudio.models.task import M, PageFiles, Task, Verdict
from seqstudio.training.settings import NetworkSettings, TrainSettings

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.training.checkpoints import CheckpointStore

S = TypeVar("S", bound=TrainSettings)
N = TypeVar("N", bound=NetworkSettings)
_UNTESTED = Verdict(None, "Not tested", "With no test score, it is not known to be of use.")


@dataclass(frozen=True)
class Preset:
    """A named choice of effort, and the settings that it changes."""

    description: str
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DropPrompt:
    """What an empty Train page asks for."""

    heading: str
    detail: str
    takes_folders: bool = False


@dataclass(frozen=True)
class Suggestion:
    """A change of settings, with the reason, and the words for a button that makes it."""

    reason: str
    action: str
    values: Mapping[str, Any]


@dataclass(frozen=True)
class RequiredFiles:
    """The downloads that a training uses, and any settings with which it does without them."""

    files: Sequence[Download]
    purpose: str
    without: Mapping[str, Any] = field(default_factory=dict)
    changes_plan: bool = False
    """Whether the settings and the network can be worked out only once the files are here."""


class BeforeAfter(NamedTuple):
    """An input, with what a model made of it before it was fine-tuned and after."""

    group: str
    source: str
    before: str
    after: str
    reference: str
    """What was expected, or empty if that is not known."""

    @property
    def is_changed(self) -> bool:
        return self.before != self.after


def changed_first(examples: Iterable[BeforeAfter]) -> dict[str, list[BeforeAfter]]:
    """The examples by group, with those that fine-tuning changed at the top."""
    groups: dict[str, list[BeforeAfter]] = {}
    for example in examples:
        groups.setdefault(example.group, []).append(example)
    return {name: sorted(own, key=lambda e: not e.is_changed) for name, own in groups.items()}


class Comparison(NamedTuple):
    """A fine-tuned model beside the one that it began from."""

    scores: Scores
    examples: Sequence[BeforeAfter]


@dataclass(frozen=True)
class DataLoaders:
    """A split as batches for the training loop, with the checks that people watch."""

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
    comparison: Callable[[Monitor], Comparison] | None = None
    """It needs no test part, so it is also made of a model that trained on all the data."""
    validation_interval: int = 0
    """The fewest steps between validations, where an epoch is short and validating is not."""
    assets: Assets = field(default_factory=dict)
    """More of the model's files, fitted to the training part once that was encoded."""


class KerasModel(ABC, Generic[D]):
    """A network in training, with its tokenizer or scaler. It lives only in a worker process."""

    network: Any
    """A `layers.network.Network`."""

    @abstractmethod
    def warm_start(self, name: str) -> None:
        """Take the weights of the stored model that `start_from` names."""

    @abstractmethod
    def data_loaders(self, split: Split[D], monitor: Monitor) -> DataLoaders: ...

    @abstractmethod
    def evaluate(self, data: D, monitor: Monitor) -> Evaluation: ...


@dataclass(frozen=True)
class TrainResult:
    """A trained model, as it is stored."""

    assets: Assets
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
    example_ids: Mapping[str, Any] = field(default_factory=dict)
    """The ids of its examples, by part."""
    changes: Sequence[BeforeAfter] = ()


class TrainableTask(Task[M], ABC, Generic[M, S, D]):
    """A task whose models can be trained, with settings `S`, on datasets `D`."""

    settings_type: type[S]
    imported_settings_type: ClassVar[type[Settings] | None] = None
    """The settings of a model that other software trained, if the task takes such models."""
    presets: ClassVar[Mapping[str, Preset]]
    main_settings: ClassVar[Sequence[str]] = ()
    """The few settings that are shown outside the Advanced form."""
    file_settings: ClassVar[Sequence[str]] = ()
    """The settings that name a file. Its folder is never shared, as it can give a person away."""
    data_settings: ClassVar[Sequence[str]] = ()
    """The settings that were chosen for a model's data, and that an update chooses afresh."""
    drop_prompt: ClassVar[DropPrompt]
    train_files: ClassVar[PageFiles] = PageFiles()
    example_data: ClassVar[Sequence[Sequence[WebFile]]] = ()
    """Classic datasets to offer, each as its files."""

    @abstractmethod
    def read(self, paths: Sequence[Path], options: Any, monitor: Monitor) -> D: ...

    @abstractmethod
    def write_sample(self, folder: Path) -> list[Path]:
        """Put example training data into `folder`, with no network, and return what to read."""

    def read_test(self, paths: Sequence[Path], options: Any, monitor: Monitor) -> Dataset:
        return self.read(paths, options, monitor)

    def settings_of(self, model: StoredModel) -> Any:
        """The settings on a stored model's card, checked."""
        card = model.card()
        kind = self.settings_type if card.training else self.imported_settings_type
        if kind is None:
            raise damaged(model.name, f"its {CARD_FILE} does not say how it was trained")
        try:
            return kind.parse(card.settings)
        except UserError as error:
            raise damaged(model.name, f"its settings are not valid ({error})") from error

    def with_paths(self, earlier: Sequence[Path], new: Sequence[Path]) -> list[Path]:
        """What to read once `new` is dropped. Data that comes in parts keeps the other parts."""
        return list(new)

    def preview(self, data: D, settings: S, plain: Preview) -> Preview:
        """The data's own preview, with whatever the settings would make of it."""
        return plain

    def resolve_settings(self, data: D, settings: S, monitor: Monitor) -> S:
        """The settings with what was left automatic decided, as the model will store them."""
        return settings

    def reads_differently(self, settings: S, resolved: S) -> bool:
        """Whether resolving changed how the files are read, so that they must be read again."""
        return False

    def describe_resolved(self, resolved: Mapping[str, Any]) -> dict[str, str]:
        """What a form shows for text settings that were left empty, once they are resolved."""
        return {}

    def describe_training(self, resolved: Mapping[str, Any]) -> str:
        """What training will do, where resolving chose more than the form can show."""
        return ""

    def unused_settings(self, resolved: Mapping[str, Any]) -> Collection[str]:
        """The settings that a form hides, as they have no effect beside these."""
        return ()

    def swap_settings(
        self, data: D, asked: Mapping[str, Any], resolved: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The settings that exchange the examples' input and output, if they can be exchanged."""
        return {}

    def can_fine_tune(self, spec: ModelSpec[Any]) -> bool:
        """Whether `start_from` may name this model, which was not trained here."""
        return False

    def helpful_files(self, settings: Mapping[str, Any]) -> RequiredFiles | None:
        """Downloads that training is better with. It uses them if they are here, and gets none."""
        return None

    def inherited_about(self, settings: Mapping[str, Any]) -> About:
        """The credit, terms and limits of the model that these settings start from."""
        return find(base_name(settings)).card().about

    def seen(self, data: D, known: "np.ndarray", monitor: Monitor) -> "np.ndarray":
        """For each example, whether a model with the `known` ids has seen it."""
        examples = self.example_ids(data, monitor)
        assert examples is not None
        return examples.among(known)

    def suggestion(self, data: D, settings: S) -> Suggestion | None:
        """What would suit this data far better than these resolved settings."""
        return None

    def required_files(self, data: D, settings: S) -> RequiredFiles | None:
        """The downloads that training would use."""
        return None

    def split(self, data: D, settings: S, monitor: Monitor) -> Split[D]:
        """The data divided so that nothing leaks, or a refusal if there is too little."""
        raise UserError("This model is scored on a test file of its own. Leave out --held-out.")

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        """What a search may vary, the most telling first. None changes what the loss measures."""
        sizes = () if base_name(settings) else ("width", "layers", "embedding")
        keys = ("learning_rate", "dropout", *sizes[:1], "weight_decay", "batch_size", *sizes[1:])
        return [key for key in (*keys, "optimizer", "schedule", "l2") if key in settings]

    def size_settings(self, settings: Mapping[str, Any]) -> Sequence[str]:
        """The settings that a diagnosis may halve or double. None if the size is given."""
        return () if base_name(settings) else ("width", "embedding")

    def trains_one_curve(self, settings: Mapping[str, Any]) -> bool:
        """Whether a run is one network in the training loop, whose curves can be diagnosed."""
        return isinstance(self, NetworkTask)

    def data_in(self, model: StoredModel) -> list[str]:
        """What an export of a trained model would still hold of the user's data, in words."""
        return ["What it has learned from your data"]

    def exported_assets(self, model: StoredModel) -> Mapping[str, bytes]:
        """What an export holds in place of the assets that record the training data."""
        return {}


class NetworkTask(TrainableTask[M, N, D]):
    """A task whose models are Keras networks, for the one training loop."""

    @abstractmethod
    def split(self, data: D, settings: N, monitor: Monitor) -> Split[D]: ...

    def whole(self, data: D, split: Split[D]) -> D:
        """All three parts as one, to train on."""
        return data

    @abstractmethod
    def fit_preprocessor(self, split: Split[D], settings: N, monitor: Monitor) -> Assets:
        """Learn the tokenizer or scaler, from the training part alone."""

    @abstractmethod
    def build_model(self, settings: N, assets: Assets) -> KerasModel[D]:
        """A model with untrained weights."""

    @abstractmethod
    def memory_estimate(self, settings: N) -> tuple[int, int]:
        """Rough counts of the network's weights, and of the numbers that a step holds."""

    def network_of(self, model: StoredModel) -> Any:
        """A stored model's Keras network, untrained. It is what `open_graphs` exports."""
        return self.build_model(self.settings_of(model), model.assets()).network


class EstimatorTask(TrainableTask[M, S, D]):
    """A task that fits its models in its own way."""

    @abstractmethod
    def fit(
        self, data: D, settings: S, monitor: Monitor, checkpoints: "CheckpointStore"
    ) -> TrainResult:
        """Train, going on from any checkpoint. A stop after the first step still returns."""

    def layers(self, data: D, settings: S, monitor: Monitor) -> list[Any]:
        """The `LayerSummary`s of the network that it would train, if it would train one."""
        return []


AnyTrainable = TrainableTask[Any, Any, Any]


def get_trainable(name: str) -> AnyTrainable:
    """The task of that name, or a refusal if it cannot be trained."""
    if not isinstance(task := get_task(name), TrainableTask):
        raise UserError(f"{task.title} has only ready models, and cannot be trained.")
    return task


def trainable_tasks() -> list[AnyTrainable]:
    """Every task that can be trained."""
    return [task for task in all_tasks() if isinstance(task, TrainableTask)]


def verdict_on(task: str, scores: Mapping[str, Any]) -> Verdict:
    """The task's verdict on a model's test scores."""
    known = {key: value for key, value in scores.items() if value is not None}
    return (get_task(task).verdict(known) if is_task(task) else None) or _UNTESTED


def warning_for(task: str, scores: Mapping[str, Any]) -> Verdict | None:
    """The verdict on a stored model, if it is one to show wherever the model is chosen."""
    try:
        verdict = verdict_on(task, scores)
    except (KeyError, TypeError):  # An imported card can hold any scores.
        return None
    return verdict if verdict.useful is False else None

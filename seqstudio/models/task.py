"""The declaration of a task, from which its panel, drop routing and commands follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions
from seqstudio.data.dataset import Dataset, ExampleIds
from seqstudio.data.kinds import FileKind
from seqstudio.models.checkpoint import Checkpoint
from seqstudio.models.spec import Model, ModelFamily, ModelSpec
from seqstudio.models.store import StoredModel

if TYPE_CHECKING:
    import numpy as np

M = TypeVar("M", bound=Model[Any, Any])

# A gain smaller than this share is within what a test part can show.
CLEAR_GAIN = 0.02


@dataclass(frozen=True)
class Metric:
    """A score, and how it is shown to people."""

    key: str
    label: str
    digits: int = 3

    def format(self, scores: Mapping[str, Any]) -> str:
        value = scores.get(self.key)
        return "" if value is None else f"{self.label} {value:,.{self.digits}f}"


@dataclass(frozen=True)
class Verdict:
    """Whether a model is any use: its test scores against a baseline, in plain words."""

    useful: bool | None
    """None where the test cannot tell."""
    heading: str
    reason: str

    def __str__(self) -> str:
        return f"{self.heading}. {self.reason}"


def compare_with_baseline(own: float, baseline: float, rival: str, reason: str) -> Verdict:
    """The verdict on an error or a loss, of which less is better."""
    gain = 1 - own / baseline if baseline else -float(own > 0)
    if gain > CLEAR_GAIN:
        return Verdict(True, f"Beats {rival} by {gain:.0%}", reason)
    return Verdict(False, f"{'Worse' if gain < -CLEAR_GAIN else 'No better'} than {rival}", reason)


@dataclass(frozen=True)
class PageFiles:
    """The files that one of a task's pages takes."""

    opens: Sequence[FileKind] = ()
    """These come to the page from anywhere."""
    keeps: Sequence[FileKind] = ()
    """These stay on the page if it is the one on show. Its reader says if one is unfit."""

    def takes(self, kind: FileKind) -> bool:
        return kind in self.opens or kind in self.keeps


@dataclass(frozen=True)
class Option:
    """A task's own option on a command that all tasks share."""

    flag: str
    metavar: str
    help: str
    setting: str = ""
    """The setting that it stands for, if it is short for `--set`."""
    suffixes: Sequence[str] = ()
    """What the name must end in, if it names a file to write."""


class Task(Generic[M]):
    """One job of the user's. `M` is its models' interface, which types the request and result.

    A task that can be trained is a `training.task.TrainableTask`. Every task is imported before
    the window's first paint, so its module leaves NumPy and anything heavier to its methods.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    icon: ClassVar[str]
    """The name of a Material Design icon."""
    purpose: ClassVar[str]
    """One sentence, beside the panel's title."""
    summary: ClassVar[str]
    """A few words, for the list of commands."""
    page: ClassVar[str]
    """Its Use page, as `module:Class`."""
    command: ClassVar[str]
    """The module with its command's `add_arguments` and `run`."""
    use_files: ClassVar[PageFiles] = PageFiles()
    starter: ClassVar[str]
    """The model that works at first launch."""
    models: ClassVar[Sequence[ModelSpec[Any]]] = ()
    """Its ready models that have no folder, and the pretrained networks that it uses."""
    family: ClassVar[ModelFamily | None] = None
    """More of its ready models."""
    checkpoint_types: ClassVar[Sequence[str]] = ()
    """The `model_type`s of the `transformers` checkpoints that `checkpoint_spec` takes."""
    read_options_type: ClassVar[type[ReadOptions]] = ReadOptions
    shorthands: ClassVar[Sequence[Option]] = ()
    report: ClassVar[Option | None] = None
    """The option of `evaluate` that saves how each example fared."""
    metrics: ClassVar[Sequence[Metric]] = ()
    example_noun: ClassVar[str] = "example"

    def stored_spec(self, model: StoredModel, spec: ModelSpec[M]) -> ModelSpec[M]:
        """A stored model's plain `spec`, with its files and capabilities added. It is quick."""
        return spec

    def load_model(self, model: StoredModel, monitor: Monitor) -> M:
        """A stored model, ready to use, with no import of TensorFlow."""
        raise UserError(f"“{model.name}” cannot be opened: {self.title} has no stored models.")

    def model_in_file(self, path: Path, options: Mapping[str, Any]) -> ModelSpec[M] | None:
        """The model in a file of another program's, if the task uses such files as they are."""
        return None

    def checkpoint_spec(self, checkpoint: Checkpoint) -> ModelSpec[M]:
        """The model of a checkpoint, or a refusal of its config. It reads no weights."""
        raise NotImplementedError

    def import_model(
        self,
        path: Path,
        choose_name: Callable[[str], str],
        options: Mapping[str, Any],
        monitor: Monitor,
    ) -> str | None:
        """The name under which it added another program's model, or None if not of its kind."""
        return None

    def read_test(self, paths: Sequence[Path], options: Any, monitor: Monitor) -> Dataset:
        """The data that a model is scored on."""
        raise UserError(f"{self.title} models cannot be scored.")

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        """The read options without which a stored model would lack some of its inputs."""
        return {}

    def for_scoring(self, data: Any, model: M, monitor: Monitor) -> Any:
        """Test data as `model` takes it, where the files alone leave that open."""
        return data

    def example_ids(self, data: Any, monitor: Monitor) -> ExampleIds | None:
        """The ids of the examples that `data` would teach or score; None if it has no such."""
        return None

    def select(self, data: Any, kept: "np.ndarray") -> Any:
        """`data` with only the examples that are true in `kept`, in `example_ids`' order."""
        raise NotImplementedError

    def ids_in_assets(self, model: StoredModel) -> "np.ndarray | None":
        """The ids of what a model has seen, as far as the other files in its folder give them."""
        return None

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        """The verdict on these test scores, of which none is None; or None if too few."""
        return None

    def describe_scores(self, scores: Mapping[str, Any]) -> str:
        """The scores in a phrase."""
        return self.brief_scores(scores)

    def brief_scores(self, scores: Mapping[str, Any]) -> str:
        """The scores, short enough for a table."""
        return ", ".join(filter(None, (metric.format(scores) for metric in self.metrics)))

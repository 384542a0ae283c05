"""What a training would do, worked out for the window by the worker that will do it."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Preview
from seqstudio.training.learning import layers_of, read_data, resolve
from seqstudio.training.recipes import Recipe
from seqstudio.training.resume import preview_update
from seqstudio.training.task import AnyTrainable, RequiredFiles, Suggestion, get_trainable
from seqstudio.training.trainer import prepared


@dataclass(frozen=True)
class DataSummary:
    """A dataset as it was read, with all that was changed or left out."""

    preview: Preview
    repairs: Sequence[str]


@dataclass(frozen=True)
class TrainingPlan:
    """What the settings that were `asked` for come to on a dataset."""

    asked: Any
    resolved: dict[str, Any]
    preview: Preview
    suggestion: Suggestion | None
    required: RequiredFiles | None


class LayerRow(NamedTuple):
    """A `LayerSummary` that can be unpickled without importing Keras."""

    name: str
    kind: str
    shapes: str
    parameters: int


@dataclass(frozen=True)
class UpdatePlan:
    """What an update will do, in words, and its data."""

    text: str
    preview: Preview
    swap: dict[str, Any]
    """The settings that turn pairs round. Empty for other data."""
    details: str = ""


def summarize_data(
    task: AnyTrainable, paths: Sequence[Path], settings: Any, monitor: Monitor
) -> DataSummary:
    """Read the data."""
    data = read_data(task, paths, settings, monitor)
    return DataSummary(data.preview(), list(data.repairs))


def plan_training(
    task: AnyTrainable, paths: Sequence[Path], settings: Any, plain: Preview, monitor: Monitor
) -> TrainingPlan:
    """Resolve the settings. `plain` is the data's own preview."""
    data = read_data(task, paths, settings, monitor)
    preview, required = task.preview(data, settings, plain), task.required_files(data, settings)
    data, resolved = resolve(task, paths, data, settings, monitor)
    suggestion = task.suggestion(data, resolved)
    return TrainingPlan(settings, resolved.model_dump(), preview, suggestion, required)


def list_layers(
    task: AnyTrainable, paths: Sequence[Path], settings: Any, monitor: Monitor
) -> list[LayerRow]:
    """Split the data, and build the network that it would get."""
    data = read_data(task, paths, settings, monitor.quiet())
    data, resolved = resolve(task, paths, data, settings, monitor.quiet())
    return [LayerRow(*astuple(each)) for each in layers_of(task, data, resolved, monitor)]


def plan_update(name: str, paths: Sequence[Path], recipe: Recipe, monitor: Monitor) -> UpdatePlan:
    """Read the data for an update of the model of that name."""
    task = get_trainable(recipe.task)
    data, resolved = prepared(task, paths, recipe, monitor)
    swap = task.swap_settings(data, recipe.settings, resolved.settings)
    return UpdatePlan(
        *preview_update(name, data, resolved), swap, rate_and_steps(resolved.settings)
    )


def rate_and_steps(resolved: Mapping[str, Any]) -> str:
    """The figures behind a plan in plain words, for a tooltip."""
    facts = {"Learning rate": resolved.get("learning_rate"), "Steps": resolved.get("steps")}
    return "\n".join(f"{title}: {value:,}" for title, value in facts.items() if value)

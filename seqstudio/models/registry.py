"""The tasks and models by name: SeqStudio's own, and those that installed packages add.

A package adds a `Task` through the entry point group `seqstudio.tasks`, and a `ModelSpec` through
`seqstudio.models`. An entry point has the name of what it adds.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.models import hub, store
from seqstudio.models.checkpoint import CONFIG_FILE, Checkpoint, checkpoint_in, require_type
from seqstudio.models.downloads import HubFile, all_on_disk
from seqstudio.models.loader import load
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import CARD_FILE, intact
from seqstudio.models.task import M, Task

_OWN_TASKS = ("generate", "caption", "translate", "forecast", "classify", "embed")


@cache
def _added(group: str) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {each.name: each.value for each in entry_points(group=f"seqstudio.{group}")}


def task_names() -> list[str]:
    """The name of every task, in the sidebar's order."""
    return list(dict.fromkeys([*_OWN_TASKS, *_added("tasks")]))


def is_task(name: str) -> bool:
    """Whether there is a task of that name. Installed packages are searched only if need be."""
    return name in _OWN_TASKS or name in _added("tasks")


def get_task(name: str) -> Task[Any]:
    """The task of that name. It is imported on demand, so that a command pays only for its own."""
    if not is_task(name):
        raise UserError(f"This SeqStudio has no “{name}” task. Update it to use this model.")
    own = f"seqstudio.tasks.{name}.task:TASK"
    return resolve_name(own if name in _OWN_TASKS else _added("tasks")[name])


def all_tasks() -> list[Task[Any]]:
    """Every task, in the sidebar's order."""
    return list(map(get_task, task_names()))


def declared_models(first: str = "") -> Iterator[ModelSpec[Any]]:
    """The ready models that have no folder, and the networks; those of the task `first` first.

    Of a family, it gives only those on this computer. Of the hub's, those that were looked up.
    """
    for task in _tasks_from(first):
        yield from task.models
        yield from task.family.present() if task.family else ()
    yield from map(resolve_name, _added("models").values())
    for checkpoint in hub.recorded_checkpoints():
        with suppress(UserError):  # It was for a package that has since been removed.
            yield _checkpoint_model(checkpoint, all_tasks())


def models_for(task: str) -> list[ModelSpec[Any]]:
    """A task's ready models, then its stored ones. Damaged ones are left out."""
    stored = store.cards_for(task)
    specs = [spec for spec in declared_models() if spec.task == task and spec.name not in stored]
    for name in stored:
        with suppress(UserError):
            specs.append(spec_of(store.find(name)))
    return specs


def find_model(name: str, task: str = "", monitor: Monitor | None = None) -> ModelSpec[Any]:
    """The spec of the model of that name. If `task` is given, it must be for that task.

    The name may also be a checkpoint's folder, or its name on the hub. Only the first look-up of
    that can need the network, and `monitor` stops it.
    """
    # A user's model keeps its name, even if a later release has a ready one called the same.
    spec = None
    if not store.exists(name):
        spec = _ready_model(name.casefold(), task) or _outside_model(name, task, monitor)
        if not spec and task:
            known = listed((each.name for each in models_for(task)), most=12)
            raise UserError(f"There is no model named “{name}”. Choose from: {known}.")
    spec = spec or spec_of(store.find(name))
    if task and spec.task != task:
        kind = f"a model for the {spec.task} task" if spec.task else "a part of other models"
        raise UserError(f"“{name}” is {kind}. Choose one made to {task}.")
    return spec


def _ready_model(name: str, first: str) -> ModelSpec[Any] | None:
    for task in _tasks_from(first):
        own = (spec for spec in task.models if spec.name == name)
        if spec := next(own, task.family.named(name) if task.family else None):
            return spec
    return next((spec for spec in declared_models() if name in _names_of(spec)), None)


def _names_of(spec: ModelSpec[Any]) -> list[str]:
    """Its own name and, if it is one download from the hub, its name there."""
    repositories = {file.repository if isinstance(file, HubFile) else "" for file in spec.files}
    on_hub = repositories - {""} if len(repositories) == 1 else ()
    return [name.casefold() for name in (spec.name, *on_hub)]


def _outside_model(name: str, task: str, monitor: Monitor | None) -> ModelSpec[Any] | None:
    """The model in a checkpoint's folder, or on the hub; None if `name` is neither."""
    tasks = [get_task(task)] if task else all_tasks()
    if not (types := [kind for each in tasks for kind in each.checkpoint_types]):
        return None
    folder = Path(name)
    if (folder / CONFIG_FILE).is_file() or (folder.is_dir() and name != folder.name):
        spec = _checkpoint_model(checkpoint_in(folder, types), tasks)
        return replace(spec, name=str(folder.resolve()))
    if hub.is_hub_name(name):
        spec_for = partial(_checkpoint_model, tasks=tasks)
        return spec_for(hub.look_up(name, types, spec_for, monitor or Monitor()))
    return None


def _checkpoint_model(checkpoint: Checkpoint, tasks: Sequence[Task[Any]]) -> ModelSpec[Any]:
    takers = {kind: task for task in tasks for kind in task.checkpoint_types}
    require_type(checkpoint.name, checkpoint.config, list(takers))
    return takers[checkpoint.config["model_type"]].checkpoint_spec(checkpoint)


def _tasks_from(first: str) -> Iterator[Task[Any]]:
    """Every task, of which the others are imported only once `first` has been dealt with."""
    if first:
        yield get_task(first)
    yield from (task for task in all_tasks() if task.name != first)


def open_model(name: str, task: Task[M], monitor: Monitor) -> M:
    """The task's model of that name, loaded."""
    return load(find_model(name, task.name), monitor)


def spec_of(model: store.StoredModel) -> ModelSpec[Any]:
    """The spec of a shipped, trained or imported model."""
    card = model.card()
    task = get_task(card.task)

    def build(monitor: Monitor) -> Any:
        model.require_whole()
        with intact(model.name):
            return task.load_model(model, monitor)

    plain = ModelSpec(
        name=model.name,
        load=build,
        task=task.name,
        about=card.about.description,
        memory=2 * model.size,  # Most weights are stored at half the size that they run at.
        revision=hashlib.sha256((model.folder / CARD_FILE).read_bytes()).hexdigest(),
        folder=model.folder,
    )
    with intact(model.name):
        return task.stored_spec(model, plain)


def read_options_for(name: str) -> dict[str, Any]:
    """What a model needs read from a file, where the user does not say otherwise."""
    if not (spec := find_model(name)).folder:
        return {}
    with intact(spec.name):
        return get_task(spec.task).read_options_for(store.find(name))


def pretrained_networks() -> list[ModelSpec[Any]]:
    """One spec for each network that can be downloaded: a model's, where it is one by itself."""
    specs = sorted(declared_models(), key=lambda spec: bool(spec.task))
    return list({spec.files[0]: spec for spec in specs if spec.files}.values())


def downloaded_networks() -> list[ModelSpec[Any]]:
    """Those of them that are on this computer."""
    return [spec for spec in pretrained_networks() if all_on_disk(spec.files)]

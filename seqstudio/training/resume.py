"""Going on from a run or a model: resume, run again, finalise and update."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.executor import run_in_spare
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import base_name
from seqstudio.core.wording import duration, listed
from seqstudio.data.dataset import Preview
from seqstudio.models import store
from seqstudio.models.registry import find_model, get_task
from seqstudio.models.spec import ModelSpec
from seqstudio.models.store import About, read_card
from seqstudio.training import search, trainer
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run, find_run, recording_failure
from seqstudio.training.task import AnyTrainable, TrainableTask, get_trainable
from seqstudio.training.trainer import RunResult

# With a task's `data_settings`, these were chosen for a model's data. An update chooses afresh.
_DATA_SETTINGS = ("encoding", "learning_rate", "epochs", "steps", "dropout", "weight_decay")


def resume(run: Run, monitor: Monitor, cluster: str = "") -> RunResult:
    """Take a run that was stopped or interrupted to its end."""
    task = get_trainable(run.record.task)
    if not (run := Run.open(run.folder)).resumable:
        state = "is running" if run.record.status == "running" else "has nothing to resume"
        raise UserError(f"“{run.record.name}” {state}.")
    with run.locked():
        data = trainer.same_data(task, run, monitor)
        for point in run.points():
            monitor.report(point)
        with recording_failure(run):
            run.update(status="running", message="", diverged=False, offered=False)
            if run.record.kind == "repeats":
                return search.complete_repeats(task, data, run, monitor, cluster)
            with trainer.model_folder(run) as folder:
                if run.record.kind == "search":
                    return search.complete_search(task, data, run, folder, monitor, cluster)
                return trainer.complete(task, data, run, folder, monitor)


def rerun_recipe(run: Run, changes: Mapping[str, Any], monitor: Monitor) -> Recipe:
    """A run's recipe with changes. On all the data, it trains for as many steps as did best."""
    task, record, before = get_trainable(run.record.task), run.record, run.recipe()
    recipe = before.changed(**changes)
    if "use_all_data" not in changes or not task.settings_type.parse(recipe.settings).use_all_data:
        return recipe
    ended = record.status in ("finished", "converged") and record.kind != "repeats"
    if not ended or before.settings["use_all_data"]:
        raise UserError(
            "Only a training or a search that ran to its end, with data held out, can be finalised."
        )
    run_in_spare(partial(_require_same_data, task, run), monitor)  # Reading would hold the window.
    best = [point.step for point in run.points() if point.best]
    if best and task.trains_one_curve(recipe.settings):
        recipe = recipe.changed(minutes=0, epochs=0, steps=best[-1])
    score = task.describe_scores(record.scores)
    basis = f", which scored {score} on test data" if score else ""
    note = f"Trained on all the data with the recipe of “{record.name}”{basis}."
    about = recipe.about.model_copy(update={"limits": f"{note} {recipe.about.limits}".strip()})
    return replace(recipe, about=about)


def _require_same_data(task: AnyTrainable, run: Run, monitor: Monitor) -> None:
    trainer.same_data(task, run, monitor)


def can_update(spec: ModelSpec[Any]) -> bool:
    """Whether a model was trained here, or is a pretrained one that its task can fine-tune."""
    if spec.folder and read_card(spec.folder, spec.name).training:
        return True
    task = get_task(spec.task) if spec.task else None
    return isinstance(task, TrainableTask) and task.can_fine_tune(spec)


def update_of(name: str, paths: Sequence[Path]) -> tuple[Recipe, list[Path]]:
    """The recipe and the files that update a model with the data in `paths`.

    A network goes on from its weights. Other models are refitted on old and new data.
    """
    spec = find_model(name)
    if not (spec.folder and (card := store.find(name).card()).training):
        if not can_update(spec):
            raise UserError(f"“{spec.name}” was not trained here, so it cannot be updated.")
        return Recipe(spec.task, {"start_from": spec.name}), list(paths)
    model = store.find(name)
    task = get_trainable(card.task)
    fields = task.settings_type.model_fields
    settings = card.settings | {"use_all_data": False, "keep_last": False}
    settings = {key: value for key, value in settings.items() if key in fields}
    if "start_from" in fields:
        reset = {*_DATA_SETTINGS, *task.data_settings}
        kept = {key: value for key, value in settings.items() if key not in reset}
        timed = {"minutes": kept["minutes"] or fields["minutes"].default}
        return Recipe(card.task, kept | timed | {"start_from": model.name}), list(paths)
    earlier: list[Path] = []
    with suppress(UserError):
        earlier = find_run(card.training.run).paths
    missing = [str(path) for path in earlier if not path.exists()]
    if missing or not earlier:
        cause = (
            f"SeqStudio cannot find {listed(missing, 3)}. Put that back, or train"
            if missing
            else "SeqStudio does not have that data, because the model came from elsewhere or its "
            "run was deleted. Train"
        )
        raise UserError(
            f"To update “{model.name}”, it must learn from its first data again, along with the "
            f"new. {cause} a new model on all the data that you have."
        )
    every_path = list(dict.fromkeys([*earlier, *map(Path.absolute, paths)]))
    return Recipe(card.task, settings, About().built_on(card.about)), every_path


def preview_update(name: str, data: Any, recipe: Recipe) -> tuple[str, Preview]:
    """What an update will do, in words, and its data. The recipe is a resolved one."""
    task = get_trainable(recipe.task)
    settings = task.settings_type.parse(recipe.settings)
    how = task.describe_training(recipe.settings) or (
        f"A copy of “{name}” goes on learning, from this data."
        if base_name(recipe.settings)
        else f"The new model is fitted afresh, on the data of “{name}” together with the new."
    )
    limit = (
        f" It stops after {duration(settings.minutes * 60)} at most." if settings.minutes else ""
    )
    plan = f"{how}{limit} The original stays as it is."
    return plan, task.preview(data, settings, data.preview())

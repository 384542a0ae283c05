"""What can follow a run or a model: resume, diagnose, run again, finalise and update."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import base_name
from seqstudio.core.wording import duration, listed
from seqstudio.data.dataset import Preview
from seqstudio.models import store
from seqstudio.models.cards import About
from seqstudio.models.registry import is_task
from seqstudio.training import reports, search, trainer
from seqstudio.training.diagnosis import Diagnosis, diagnose
from seqstudio.training.endings import blew_up
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run, find_run, recorded
from seqstudio.training.task import get_trainable
from seqstudio.training.trainer import RunResult
from seqstudio.training.verdicts import verdict_on

_FROM_THE_DATA = (
    *("encoding", "swap", "find_direction", "headings", "sheet"),
    *("learning_rate", "epochs", "steps", "dropout", "weight_decay"),
)

EXPORTS: dict[str, Callable[[Run], str]] = {
    ".toml": lambda run: run.recipe().to_toml(),
    ".csv": reports.metrics_csv,
    ".html": lambda run: reports.html_report(
        run, get_trainable(run.record.task), diagnosis_of(run)
    ),
}


def resume(run: Run, monitor: Monitor, cluster: str = "") -> RunResult:
    task = get_trainable(run.record.task)
    if not (run := Run.open(run.folder)).resumable:
        state = "is running" if run.record.status == "running" else "has nothing to resume"
        raise UserError(f"“{run.record.name}” {state}.")
    with run.held():
        data = trainer.same_data(task, run, monitor)
        for point in run.points():
            monitor.report(point)
        with recorded(run):
            run.update(status="running", message="", offered=False)
            if run.record.kind == "repeats":
                return search.repeats(task, data, run, monitor, cluster)
            with trainer.model_folder(run) as folder:
                if run.record.kind == "search":
                    return search.search(task, data, run, folder, monitor, cluster)
                return trainer.complete(task, data, run, folder, monitor)


def diagnosis_of(run: Run) -> Diagnosis | None:
    record, settings = run.record, run.recipe().settings
    if settings.get("use_all_data") or not get_trainable(record.task).trains_one_curve(settings):
        return None
    ending = "diverged" if blew_up(record.message) else record.status
    useful = verdict_on(record.task, record.scores).useful
    return diagnose(run.points(), ending, settings, useful)


def score_of(run: Run) -> str:
    known = is_task(run.record.task)
    return get_trainable(run.record.task).brief_scores(run.record.scores) if known else ""


def recipe_in_steps(run: Run) -> Recipe:
    """A timed run's schedule as a number of steps, which any machine follows alike."""
    recipe, points = run.recipe(), run.points()
    if not (recipe.settings.get("minutes") and points and points[-1].progress):
        return recipe
    last = points[-1]
    if "steps" in recipe.settings:
        return recipe.changed(minutes=0, steps=round(last.step / last.progress))
    return recipe.changed(minutes=0, epochs=max(1, round(last.epoch / last.progress)))


def sequel(run: Run, changes: Mapping[str, Any], monitor: Monitor) -> Recipe:
    """On all the data, it trains for as many steps as gave the best validation loss."""
    task, record, before = get_trainable(run.record.task), run.record, run.recipe()
    recipe = before.changed(**changes)
    if "use_all_data" not in changes or not task.settings_type.parse(recipe.settings).use_all_data:
        return recipe
    ended = record.status in ("finished", "converged") and record.kind != "repeats"
    if not ended or before.settings["use_all_data"]:
        raise UserError(
            "Only a training or a search that ran to its end, with data held out, can be finalised."
        )
    trainer.same_data(task, run, monitor)
    best = [point.step for point in run.points() if point.best]
    if best and task.trains_one_curve(recipe.settings):
        recipe = recipe.changed(minutes=0, epochs=0, steps=best[-1])
    score = task.describe_scores(record.scores)
    basis = f", which scored {score} on test data" if score else ""
    told = f"Trained on all the data with the recipe of “{record.name}”{basis}."
    about = recipe.about.model_copy(update={"limits": f"{told} {recipe.about.limits}".strip()})
    return Recipe(recipe.task, recipe.settings, about)


def update_of(name: str, paths: Sequence[Path]) -> tuple[Recipe, list[Path]]:
    """A network goes on from its weights. Other models are refitted on old and new data."""
    model = store.find(name)
    if not (card := model.card()).training:
        raise UserError(f"“{model.name}” was not trained here, so it cannot be updated.")
    fields = get_trainable(card.task).settings_type.model_fields
    settings = card.settings | {"use_all_data": False, "keep_last": False}
    settings = {key: value for key, value in settings.items() if key in fields}
    if "start_from" in fields:
        kept = {key: value for key, value in settings.items() if key not in _FROM_THE_DATA}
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
    return Recipe(card.task, settings, About().built_on(card.about)), list(
        dict.fromkeys([*earlier, *map(Path.absolute, paths)])
    )


def preview_update(name: str, data: Any, recipe: Recipe) -> tuple[str, Preview]:
    """What an update will do, in words, and its data. The recipe is a settled one."""
    task = get_trainable(recipe.task)
    settings = task.settings_type.parse(recipe.settings)
    how = (
        f"The new model goes on from the weights of “{name}”, on this data"
        if base_name(recipe.settings)
        else f"The new model is fitted afresh, on the data of “{name}” together with the new"
    )
    limit = f", for up to {duration(settings.minutes * 60)}" if settings.minutes else ""
    plan = f"{how}{limit}. The original stays as it is."
    return plan, task.preview(data, settings, data.preview())

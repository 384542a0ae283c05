"""From files to a recorded run and a scored model in the library."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.executor import worker_session
from seqstudio.core.jobs import Cancelled, Monitor, run_job
from seqstudio.core.settings import base_name
from seqstudio.core.worker import WorkerLostError
from seqstudio.models import naming, store
from seqstudio.models.loader import load
from seqstudio.models.registry import spec_of
from seqstudio.models.store import Card, Training
from seqstudio.training.checkpoints import ASSETS, KEPT, LOOP, RunCheckpointStore
from seqstudio.training.leakage import no_record, seen_by
from seqstudio.training.learning import learn, read_data, require_memory, resolve
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import ENDING_MESSAGES, Run, readable_runs, recording_failure
from seqstudio.training.studies import Study
from seqstudio.training.task import (
    AnyTrainable,
    BeforeAfter,
    TrainResult,
    get_trainable,
    verdict_on,
)


@dataclass(frozen=True)
class RunResult:
    """How a run ended, and the model that it stored."""

    name: str
    card: Card | None
    """None where the run makes no model."""
    summary: str
    ending: str
    run: str
    useful: bool | None = None
    """Whether it beat its baseline on test data. None if that is not known."""
    changes: Sequence[BeforeAfter] = ()
    """Examples before and after, if it was fine-tuned."""
    figures: str = ""
    """Its test scores under their own names."""

    @property
    def diverged(self) -> bool:
        return self.ending == "diverged"


def run_training(work: Callable[[Monitor], RunResult], monitor: Monitor) -> RunResult:
    """Run `work`, such as `train`, a search or a resume, in a worker process."""
    began = datetime.now(UTC)
    try:
        with worker_session(monitor) as run:
            result: RunResult = run(work)
            if result.card and result.ending != "stopped":
                # However this ends, the model is stored, and its first use would try again.
                run_job(lambda _: run(partial(_prepare_for_use, result.name)), monitor)
            return result
    except WorkerLostError as error:
        if _interrupted_since(began):
            raise UserError(f"{error} The run can be resumed.") from error
        raise
    except Cancelled:
        # A worker that did not answer was killed, and could not record the stop itself.
        for each in _interrupted_since(began):
            with suppress(OSError):
                each.update(status="stopped")
        raise


def _interrupted_since(began: datetime) -> list[Run]:
    runs = readable_runs()
    return [r for r in runs if r.record.status == "interrupted" and r.record.started >= began]


def _prepare_for_use(name: str, monitor: Monitor) -> None:
    """Load a new model while TensorFlow is at hand, which leaves its graphs in the cache."""
    monitor.phase("Preparing the model for use")
    load(spec_of(store.find(name)), monitor.quiet())


def train(
    task: AnyTrainable, paths: Sequence[Path], name: str, recipe: Recipe, monitor: Monitor
) -> RunResult:
    """Train and store a model, in this process. A stop after the first step still stores one."""
    require_memory(task, task.settings_type.parse(recipe.settings), training=True)
    with naming.reserved(name) as folder:
        data, recipe = prepared(task, paths, recipe, monitor)
        with (
            Run.begin(recipe, paths, {}, name=name, **facts_of(data)) as run,
            recording_failure(run),
        ):
            return complete(task, data, run, folder, monitor)


def prepared(
    task: AnyTrainable, paths: Sequence[Path], recipe: Recipe, monitor: Monitor
) -> tuple[Any, Recipe]:
    """The data, and the recipe with nothing left automatic."""
    asked = task.settings_type.parse(recipe.located(Path.cwd()).settings)
    monitor.phase("Reading the data")
    data = read_data(task, paths, asked, monitor)
    monitor.notice(*data.repairs)
    data, settings = resolve(task, paths, data, asked, monitor)
    base = base_name(vars(settings))
    if store.exists(base):
        model = store.find(base)
        if model.card().training and seen_by(model, monitor) is None:
            monitor.notice(no_record(base))
    if advice := task.suggestion(data, settings):
        change = " and ".join(f"{key}={value}" for key, value in advice.values.items())
        monitor.notice(f"{advice.reason} The setting for that is {change}.")
    return data, replace(recipe, settings=settings.model_dump())


def facts_of(data: Any) -> dict[str, Any]:
    """What a run's record says of its data."""
    return {"data_fingerprint": data.fingerprint(), "data_size": data.size()}


def same_data(task: AnyTrainable, run: Run, monitor: Monitor) -> Any:
    """The data that a run read, or a refusal if it has changed."""
    monitor.phase("Reading the data")
    data = task.read(run.paths, task.settings_type.parse(run.recipe().settings), monitor)
    if data.fingerprint() != run.record.data_fingerprint:
        raise UserError(
            f"The data of “{run.record.name}” has changed since it began. Put it back as it was, "
            "or run the recipe again on the new data."
        )
    return data


def complete(
    task: AnyTrainable,
    data: Any,
    run: Run,
    folder: Path,
    monitor: Monitor,
    search: Study | None = None,
) -> RunResult:
    """Take a held run from wherever it is to a model in `folder`, which is reserved.

    `search` is the one that chose its recipe.
    """
    recipe = run.recipe()
    settings = task.settings_type.parse(recipe.settings)
    result = learn(task, data, settings, monitor, RunCheckpointStore(run))
    monitor.wind_up()
    card = _store(folder, recipe, run, result)
    verdict = verdict_on(task.name, result.scores)
    sentences = [
        str(verdict),
        search.verdict() if search else "",
        ENDING_MESSAGES[result.ending].format(step=result.steps),
        f"The model is saved as “{folder.name}”.",
    ]
    figures = f"On test data: {task.describe_scores(card.scores)}." if card.scores else ""
    if not result.changes:  # Or the verdict has given them already, in plain words.
        sentences.append(figures or result.remark)
    if result.last_weights and result.ending != "stopped":
        last = replace(result, weights=result.last_weights, scores={}, validation_loss=None)
        with naming.reserved(naming.free_name(f"{folder.name}-last")) as other:
            _store(other, recipe, run, last, is_last=True)
        sentences.append(f"Its last weights are “{other.name}”.")
    try:
        if result.changes:
            run.save_changes(result.changes)
        run.update(
            status=result.ending,
            message="",
            seconds=result.seconds + (search.seconds if search else 0),
            validation_loss=result.validation_loss,
            scores=result.scores,
        )
    except PermissionError:
        # The model is safe, so this is no failure. The checkpoint lets a resume record the end.
        sentences.append(
            "Another program holds the run’s record, so Runs lists it as interrupted. "
            "Resume it to bring that up to date."
        )
    else:
        if result.ending != "stopped":
            run.drop_checkpoints()
    summary = " ".join(filter(None, sentences))
    return RunResult(
        folder.name, card, summary, result.ending, run.id, verdict.useful, result.changes, figures
    )


def model_of(run: Run, last: bool = False) -> store.StoredModel | None:
    """The model that a run stored, under whatever name it has now."""
    for name, card in store.cards_for(run.record.task).items():
        if card.training and (card.training.run, card.training.last_weights) == (run.id, last):
            return store.find(name)
    return None


@contextmanager
def model_folder(run: Run) -> Iterator[Path]:
    """Reserve the folder of the model that a stop left, or else a new one."""
    earlier = model_of(run)
    name = earlier.name if earlier else naming.free_name(run.record.name)
    with naming.reserved(name, renaming=name if earlier else "") as folder:
        yield folder


def salvage(run: Run) -> str:
    """Store the best weights in a checkpoint as a model, which needs none of the data."""
    with run.locked(), model_folder(run) as folder:
        assets, loop = map(RunCheckpointStore(run).load, (ASSETS, LOOP))
        arrays = loop.arrays if loop else {}
        weights = {k.removeprefix(KEPT): v for k, v in arrays.items() if k.startswith(KEPT)}
        if not (assets and loop and weights):
            raise UserError(f"“{run.record.name}” has no checked weights to keep.")
        result = TrainResult(
            assets=assets.metadata,
            weights=weights,
            scores={},
            ending="stopped",
            steps=loop.metadata["step"],
            epochs=loop.metadata["epochs"],
            seconds=loop.metadata["seconds"],
            validation_loss=loop.metadata["kept_loss"],
            data_size=run.record.data_size,
        )
        _store(folder, run.recipe(), run, result)
        return folder.name


def _store(
    folder: Path, recipe: Recipe, run: Run, result: TrainResult, is_last: bool = False
) -> Card:
    about = recipe.about
    if base := base_name(recipe.settings):
        with suppress(UserError):  # The new model is kept even if its base has gone meanwhile.
            about = about.built_on(get_trainable(recipe.task).inherited_about(recipe.settings))
    card = Card(
        task=recipe.task,
        settings=recipe.settings,
        scores=result.scores,
        parameters=sum(array.size for array in result.weights.values()),
        about=about,
        based_on=base,
        training=Training(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            ending=result.ending,
            steps=result.steps,
            epochs=round(result.epochs, 2),
            seconds=round(result.seconds, 1),
            validation_loss=result.validation_loss,
            data_size=result.data_size,
            data_fingerprint=run.record.data_fingerprint,
            split_fingerprint=result.split_fingerprint,
            run=run.id,
            last_weights=is_last,
        ),
    )
    store.write_model(folder, card, result.assets, result.weights, result.example_ids)
    return card

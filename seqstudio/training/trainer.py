"""From files to a recorded run and a scored model in the library."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import base_name
from seqstudio.models import naming, store
from seqstudio.models.cards import Card, Training
from seqstudio.training.checkpoints import RunCheckpointStore
from seqstudio.training.endings import KEPT, LOOP, OPENINGS, PARTS
from seqstudio.training.leakage import no_record, seen_by
from seqstudio.training.learning import learn, require_memory
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import Run, recorded
from seqstudio.training.studies import Study
from seqstudio.training.task import AnyTrainable, TrainResult
from seqstudio.training.verdicts import verdict_on


@dataclass(frozen=True)
class RunResult:
    name: str
    card: Card | None
    """None where the run makes no model."""
    summary: str
    ending: str
    run: str
    useful: bool | None = None
    """Whether it beat its baseline on test data. None if that is not known."""

    @property
    def diverged(self) -> bool:
        return self.ending == "diverged"


def train(
    task: AnyTrainable,
    paths: Sequence[Path],
    name: str,
    recipe: Recipe,
    monitor: Monitor,
    preview: Callable[[Any, Recipe], None] | None = None,
) -> RunResult:
    """Train and store a model. A stop after the first step still stores the best weights.

    `preview` is shown the data and the settled recipe before the run begins.
    """
    require_memory(task, task.settings_type.parse(recipe.settings), training=True)
    with naming.reserved(name) as folder:
        data, recipe = prepared(task, paths, recipe, monitor)
        if preview:
            preview(data, recipe)
        with Run.begin(recipe, paths, {}, name=name, **facts_of(data)) as run, recorded(run):
            return complete(task, data, run, folder, monitor)


def prepared(
    task: AnyTrainable, paths: Sequence[Path], recipe: Recipe, monitor: Monitor
) -> tuple[Any, Recipe]:
    """The data, and the recipe with nothing left automatic."""
    asked = task.settings_type.parse(recipe.located(Path.cwd()).settings)
    monitor.phase("Reading the data")
    data = task.read(paths, asked, monitor)
    monitor.notice(*data.repairs)
    settings = task.resolve_settings(data, asked, monitor)
    if task.reads_differently(asked, settings):
        data = task.read(paths, settings, monitor)
    if (base := base_name(vars(settings))) and seen_by(store.find(base), monitor) is None:
        monitor.notice(no_record(base))
    if advice := task.suggestion(data, settings):
        change = " and ".join(f"{key}={value}" for key, value in advice.values.items())
        monitor.notice(f"{advice.reason} The setting for that is {change}.")
    return data, replace(recipe, settings=settings.model_dump())


def facts_of(data: Any) -> dict[str, Any]:
    return {"data_fingerprint": data.fingerprint(), "data_size": data.size()}


def same_data(task: AnyTrainable, run: Run, monitor: Monitor) -> Any:
    """What the run read, or a refusal."""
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
    learned = learn(task, data, settings, monitor, RunCheckpointStore(run))
    card = _store(folder, recipe, run, learned)
    verdict = verdict_on(task.name, learned.scores)
    sentences = [
        str(verdict),
        search.verdict() if search else "",
        OPENINGS[learned.ending].format(step=learned.steps),
        f"The model is saved as “{folder.name}”.",
        f"On test data: {task.describe_scores(card.scores)}." if card.scores else learned.remark,
    ]
    if learned.last_weights and learned.ending != "stopped":
        last = replace(learned, weights=learned.last_weights, scores={}, validation_loss=None)
        with naming.reserved(naming.free_name(f"{folder.name}-last")) as other:
            _store(other, recipe, run, last, is_last=True)
        sentences.append(f"Its last weights are “{other.name}”.")
    try:
        run.update(
            status=learned.ending,
            message="",
            seconds=learned.seconds + (search.seconds if search else 0),
            validation_loss=learned.validation_loss,
            scores=learned.scores,
        )
    except PermissionError:
        # The model is safe, so this is no failure. The checkpoint lets a resume record the end.
        sentences.append(
            "Another program holds the run’s record, so Runs lists it as interrupted. "
            "Resume it to bring that up to date."
        )
    else:
        if learned.ending != "stopped":
            run.drop_checkpoints()
    summary = " ".join(filter(None, sentences))
    return RunResult(folder.name, card, summary, learned.ending, run.id, verdict.useful)


def model_of(run: Run, last: bool = False) -> store.StoredModel | None:
    """Under whatever name it has now."""
    for name, card in store.cards_for(run.record.task).items():
        if card.training and (card.training.run, card.training.last_weights) == (run.id, last):
            return store.find(name)
    return None


@contextmanager
def model_folder(run: Run) -> Iterator[Path]:
    """Reserved: that of the model that a stop left, or else a new one."""
    earlier = model_of(run)
    name = earlier.name if earlier else naming.free_name(run.record.name)
    with naming.reserved(name, renaming=name if earlier else "") as folder:
        yield folder


def salvage(run: Run) -> str:
    """Store the best weights in a checkpoint as a model, which needs none of the data."""
    with run.held(), model_folder(run) as folder:
        parts, loop = map(RunCheckpointStore(run).load, (PARTS, LOOP))
        arrays = loop.arrays if loop else {}
        weights = {k.removeprefix(KEPT): v for k, v in arrays.items() if k.startswith(KEPT)}
        if not (parts and loop and weights):
            raise UserError(f"“{run.record.name}” has no checked weights to keep.")
        effort = (loop.facts[key] for key in ("step", "epochs", "seconds", "kept_loss"))
        steps, epochs, seconds, loss = effort
        size = run.record.data_size
        learned = TrainResult(
            parts.facts, weights, {}, "stopped", steps, epochs, seconds, loss, size
        )
        _store(folder, run.recipe(), run, learned)
        return folder.name


def _store(
    folder: Path, recipe: Recipe, run: Run, learned: TrainResult, is_last: bool = False
) -> Card:
    about = recipe.about
    if base := base_name(recipe.settings):
        with suppress(UserError):  # The new model is kept even if its base has gone meanwhile.
            about = about.built_on(store.find(base).card().about)
    card = Card(
        task=recipe.task,
        settings=recipe.settings,
        scores=learned.scores,
        parameters=sum(array.size for array in learned.weights.values()),
        about=about,
        based_on=base,
        training=Training(
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            ending=learned.ending,
            steps=learned.steps,
            epochs=round(learned.epochs, 2),
            seconds=round(learned.seconds, 1),
            validation_loss=learned.validation_loss,
            data_size=learned.data_size,
            data_fingerprint=run.record.data_fingerprint,
            split_fingerprint=learned.split_fingerprint,
            run=run.id,
            last_weights=is_last,
        ),
    )
    store.write_model(folder, card, learned.assets, learned.weights, learned.example_ids)
    return card

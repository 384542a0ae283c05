"""Running a search or a set of repeats, trial by trial. A search then trains its best recipe."""

import io
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.executor import open_executor
from seqstudio.core.jobs import Event, Monitor, Partial, Phase, Point, Progress
from seqstudio.core.memory import free_memory
from seqstudio.core.paths import write_text
from seqstudio.core.settings import base_name
from seqstudio.models import naming, store
from seqstudio.training.checkpoints import (
    CheckpointStore,
    NestedCheckpointStore,
    RunCheckpointStore,
)
from seqstudio.training.learning import learn
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import RECIPE_FILE, Run, recording_failure
from seqstudio.training.studies import (
    STAGES,
    STUDY_FILE,
    RepeatPlan,
    SearchPlan,
    Study,
    Trial,
    parse_ranges,
)
from seqstudio.training.task import AnyTrainable, verdict_on
from seqstudio.training.trainer import RunResult, complete, facts_of, prepared

# The rest of the budget goes on preparing and compiling each trial.
_TRAINING_SHARE = 0.8
_MIN_FREE_BYTES = 3e8


@dataclass(frozen=True)
class EndedTrial:
    """The value of a study's `Partial` events: one of the trials that it has stored."""

    number: int
    """From 1."""
    trial: Trial


def tune(
    task: AnyTrainable,
    paths: Sequence[Path],
    name: str,
    recipe: Recipe,
    plan: SearchPlan,
    vary: Mapping[str, str],
    monitor: Monitor,
    cluster: str = "",
) -> RunResult:
    """Search the ranges in `vary` as a new run, and store a model of the best settings."""
    with naming.reserved(name) as folder:
        data, recipe = prepared(task, paths, within_budget(task, recipe, plan), monitor)
        ranges = parse_ranges(task, recipe.settings, vary)
        study = Study(plan=plan, settings=recipe.settings, ranges=ranges)
        with _new_run(study, recipe, paths, name, data) as run:
            return complete_search(task, data, run, folder, monitor, cluster)


def within_budget(task: AnyTrainable, recipe: Recipe, plan: SearchPlan) -> Recipe:
    """The recipe with an even share of the time for each trial, and for the winner's training."""
    minutes = task.settings_type.parse(recipe.settings).minutes
    share = round(_TRAINING_SHARE * plan.minutes / (plan.trials + 1), 3)
    # A recipe bounded by steps or epochs alone stays so, and repeatable.
    return (
        recipe.changed(minutes=max(min(minutes, share), 0.01))
        if minutes and plan.minutes
        else recipe
    )


def repeat(
    task: AnyTrainable,
    paths: Sequence[Path],
    name: str,
    recipe: Recipe,
    plan: RepeatPlan,
    monitor: Monitor,
    cluster: str = "",
) -> RunResult:
    """Train a recipe with several seeds or folds as a new run, and store no model."""
    data, recipe = prepared(task, paths, recipe, monitor)
    with _new_run(Study(plan=plan, settings=recipe.settings), recipe, paths, name, data) as run:
        return complete_repeats(task, data, run, monitor, cluster)


def complete_search(
    task: AnyTrainable, data: Any, run: Run, folder: Path, monitor: Monitor, cluster: str
) -> RunResult:
    """Take a locked search from wherever it is to a model in `folder`, which is reserved."""
    study = _run_trials(task, data, run, monitor, cluster)
    assert study.best
    recipe = replace(run.recipe(), settings=study.settings | study.best.values)
    write_text(run.folder / RECIPE_FILE, recipe.to_toml(with_folders=True))
    return complete(task, data, run, folder, monitor, study)


def complete_repeats(
    task: AnyTrainable, data: Any, run: Run, monitor: Monitor, cluster: str
) -> RunResult:
    """Take locked repeats from wherever they are to their median scores."""
    study = _run_trials(task, data, run, monitor, cluster)
    losses = [trial.loss or 0 for trial in study.done]
    scored = [trial.scores for trial in study.done]
    numbers = [key for key in scored[0] if all(isinstance(s.get(key), int | float) for s in scored)]
    scores = {key: median(float(each[key] or 0) for each in scored) for key in numbers}
    run.update(
        status="finished", seconds=study.seconds, validation_loss=median(losses), scores=scores
    )
    verdict = verdict_on(task.name, scores)
    summary = f"{verdict} {study.verdict()} The medians on test data: {task.brief_scores(scores)}."
    return RunResult(run.record.name, None, summary, "finished", run.id, verdict.useful)


@contextmanager
def _new_run(
    study: Study, recipe: Recipe, paths: Sequence[Path], name: str, data: Any
) -> Iterator[Run]:
    if recipe.settings["use_all_data"]:
        raise UserError("This recipe holds out no data to compare on. Use the one it came from.")
    kind = "search" if isinstance(study.plan, SearchPlan) else "repeats"
    files = {STUDY_FILE: study.model_dump_json(indent=1)}
    with (
        Run.begin(recipe, paths, files, name=name, kind=kind, **facts_of(data)) as run,
        recording_failure(run),
    ):
        yield run


def _run_trials(task: AnyTrainable, data: Any, run: Run, monitor: Monitor, cluster: str) -> Study:
    """Run the trials that remain. Each is stored as it starts and as it ends."""
    study = Study.of(run)
    plan, began = study.plan, monitor.clock() - study.seconds
    budget = plan.minutes * 60 if isinstance(plan, SearchPlan) else 0
    unfinished = [number for number, trial in enumerate(study.trials) if trial.state == "running"]

    def next_number() -> int | None:
        if unfinished:
            return unfinished.pop(0)
        # Time is left for one more trial and for the winner's training.
        usual = median([trial.seconds for trial in study.done] or [0])
        if study.done and budget and study.seconds + 2 * usual > budget:
            return None
        if (values := study.next_values()) is None:
            return None
        # TensorFlow never frees a compiled step, so each trial here leaves some memory behind.
        if not cluster and free_memory() < _MIN_FREE_BYTES:
            raise UserError(f"Memory is running low. Resume “{run.record.name}” to go on afresh.")
        study.trials.append(Trial(values=values))
        return len(study.trials) - 1

    def relay(event: Event) -> None:
        ended = sum(trial.state != "running" for trial in study.trials)
        if isinstance(event, Phase):
            event = Phase(f"Trial {ended + 1} of {plan.trials}: {event.name.lower()}")
        elif isinstance(event, Progress):
            event = Progress((ended + event.fraction) / plan.trials, event.detail)
        monitor.report(event)

    for count, trial in enumerate(study.trials, start=1):
        if trial.state != "running":
            monitor.report(Partial(EndedTrial(count, trial)))
    base = base_name(study.settings)
    if cluster and base and not store.find(base).shipped:
        raise UserError(f"The cluster does not have “{base}”. Run this without the cluster.")
    inner, running = monitor.relayed(relay), 0
    with open_executor(inner, cluster) as executor:
        if cluster:  # The files travel with the work, so that the workers need no shared disk.
            inner.phase("Sending the data to the cluster")
            files = executor.share(_zipped(run.paths))
        while True:
            while executor.has_room and (number := next_number()) is not None:
                if cluster:
                    executor.submit(number, _run_remote_trial, task, files, study, number)
                else:
                    checkpoints = RunCheckpointStore(run, f"trial-{number}-")
                    executor.submit(number, _run_trial, task, data, study, number, checkpoints)
                running += 1
            study.save(run)
            if not running:
                break
            inner.phase("Running")
            number, trial = executor.next_done()
            study.trials[number], study.seconds = trial, monitor.clock() - began
            running -= 1
            study.save(run)
            run.drop_checkpoints()
            monitor.report(Partial(EndedTrial(number + 1, trial)))
    if not study.done:
        raise UserError(f"No trial finished. {study.trials[0].message}")
    return study


class _PrunedError(Exception):
    """Unwinds a trial that is given up on."""


class _TrialStore(NestedCheckpointStore):
    """A checkpoint store that keeps a trial's stages in place of its curves, and prunes it."""

    def __init__(self, study: Study, parent: CheckpointStore) -> None:
        super().__init__(parent, isinstance(study.plan, RepeatPlan))
        self._should_prune = study.pruner()
        self.best_loss: float | None = None
        self.stages: list[float] = []

    def log(self, point: Point) -> None:
        if point.curve != "validation":
            return
        self.best_loss = point.loss if self.best_loss is None else min(self.best_loss, point.loss)
        if (new := int(point.progress * STAGES) - len(self.stages)) > 0:
            self.stages += [self.best_loss] * new
            if self._should_prune(self.stages):
                raise _PrunedError


def _run_trial(
    task: AnyTrainable,
    data: Any,
    study: Study,
    number: int,
    checkpoints: CheckpointStore,
    monitor: Monitor,
) -> Trial:
    log, began = _TrialStore(study, checkpoints), time.monotonic()
    trial = Trial(values=study.trials[number].values)
    try:
        settings = task.settings_type.parse(study.settings | trial.values)
        result = learn(task, data, settings, monitor, log)
        monitor.check()  # A stopped training returns, but its loss does not count.
        if result.ending == "diverged" or (loss := result.validation_loss) is None:
            raise UserError("The loss blew up, or there was too little data to validate on.")
        trial.state, trial.loss, trial.scores = "done", loss, result.scores
        trial.stages = (log.stages + [loss] * STAGES)[:STAGES]
    except _PrunedError:
        trial.state, trial.loss, trial.stages = "pruned", log.best_loss, log.stages
    except UserError as error:
        trial.state, trial.message = "failed", str(error)
    trial.seconds = time.monotonic() - began
    return trial


def _zipped(paths: Sequence[Path]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
        for index, path in enumerate(paths):
            for file in (path, *path.rglob("*")):
                archive.write(file, f"{index:06}/{file.relative_to(path.parent).as_posix()}")
    return buffer.getvalue()


def _run_remote_trial(
    task: AnyTrainable, files: bytes, study: Study, number: int, monitor: Monitor
) -> Trial:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(files)) as archive:
        archive.extractall(folder)
        paths = sorted(Path(folder).glob("*/*"))
        data = task.read(paths, task.settings_type.parse(study.settings), monitor)
        return _run_trial(task, data, study, number, CheckpointStore(), monitor)

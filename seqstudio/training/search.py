"""Running a search or a set of repeats. A search ends by training its best recipe."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from seqstudio.core.cluster import connected
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Partial, Phase, Progress
from seqstudio.core.memory import free_memory
from seqstudio.core.paths import write_text
from seqstudio.core.settings import base_name
from seqstudio.models import naming, store
from seqstudio.training.ranges import parse_ranges
from seqstudio.training.recipes import Recipe
from seqstudio.training.runs import RECIPE_FILE, Run
from seqstudio.training.studies import STUDY_FILE, RepeatPlan, SearchPlan, Study, Trial
from seqstudio.training.task import AnyTrainable
from seqstudio.training.trainer import RunResult, complete, facts_of, prepared, recorded
from seqstudio.training.trials import ClusterCrew, Crew, LocalCrew, Order
from seqstudio.training.verdicts import verdict_on

# The rest of the budget goes on preparing and compiling each trial.
_TRAINING_SHARE = 0.8
_LEAST_FREE_BYTES = 3e8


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
    with naming.reserved(name) as folder:
        data, recipe = prepared(task, paths, within_budget(task, recipe, plan), monitor)
        study = Study(
            plan=plan, settings=recipe.settings, ranges=parse_ranges(task, recipe.settings, vary)
        )
        with _begun(study, recipe, paths, name, data) as run:
            return search(task, data, run, folder, monitor, cluster)


def within_budget(task: AnyTrainable, recipe: Recipe, plan: SearchPlan) -> Recipe:
    """Each trial, and the winner's training, gets an even share of the time."""
    own = task.settings_type.parse(recipe.settings).minutes
    share = round(_TRAINING_SHARE * plan.minutes / (plan.trials + 1), 3)
    # A recipe bounded by steps or epochs alone stays so, and repeatable.
    return recipe.changed(minutes=max(min(own, share), 0.01)) if own and plan.minutes else recipe


def repeat(
    task: AnyTrainable,
    paths: Sequence[Path],
    name: str,
    recipe: Recipe,
    plan: RepeatPlan,
    monitor: Monitor,
    cluster: str = "",
) -> RunResult:
    data, recipe = prepared(task, paths, recipe, monitor)
    with _begun(Study(plan=plan, settings=recipe.settings), recipe, paths, name, data) as run:
        return repeats(task, data, run, monitor, cluster)


def search(
    task: AnyTrainable, data: Any, run: Run, folder: Path, monitor: Monitor, cluster: str
) -> RunResult:
    study = _conduct(task, data, run, monitor, cluster)
    best = study.best
    assert best
    recipe = replace(run.recipe(), settings=study.settings | best.values)
    write_text(run.folder / RECIPE_FILE, recipe.to_toml(with_folders=True))
    return complete(task, data, run, folder, monitor, study)


def repeats(task: AnyTrainable, data: Any, run: Run, monitor: Monitor, cluster: str) -> RunResult:
    study = _conduct(task, data, run, monitor, cluster)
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
def _begun(
    study: Study, recipe: Recipe, paths: Sequence[Path], name: str, data: Any
) -> Iterator[Run]:
    if recipe.settings["use_all_data"]:
        raise UserError("This recipe holds out no data to compare on. Use the one it came from.")
    kind = "search" if isinstance(study.plan, SearchPlan) else "repeats"
    files = {STUDY_FILE: study.model_dump_json(indent=1)}
    with (
        Run.begin(recipe, paths, files, name=name, kind=kind, **facts_of(data)) as run,
        recorded(run),
    ):
        yield run


def _conduct(task: AnyTrainable, data: Any, run: Run, monitor: Monitor, cluster: str) -> Study:
    """Make the trials that remain. Each is stored as it starts and as it ends."""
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
        if not cluster and free_memory() < _LEAST_FREE_BYTES:
            raise UserError(f"Memory is running low. Resume “{run.record.name}” to go on afresh.")
        study.trials.append(Trial(values=values))
        return len(study.trials) - 1

    def store_study() -> None:
        study.save(run)
        monitor.report(Partial(study.model_copy(deep=True)))

    def relay(event: Event) -> None:
        ended = sum(trial.state != "running" for trial in study.trials)
        if isinstance(event, Phase):
            event = Phase(f"Trial {ended + 1} of {plan.trials}: {event.name.lower()}")
        elif isinstance(event, Progress):
            event = Progress((ended + event.fraction) / plan.trials, event.detail)
        monitor.report(event)

    inner, running = monitor.relayed(relay), 0
    with _crew(task, data, run, inner, cluster) as crew:
        while True:
            while crew.has_room and (number := next_number()) is not None:
                tested = isinstance(plan, RepeatPlan)
                crew.start(
                    Order(number, study.trials[number], study.settings, study.bars(), tested)
                )
                running += 1
            store_study()
            if not running:
                break
            inner.phase("Running")
            number, trial = crew.finished()
            study.trials[number], study.seconds = trial, monitor.clock() - began
            running -= 1
            store_study()
            run.drop_checkpoints()
    if not study.done:
        raise UserError(f"No trial finished. {study.trials[0].message}")
    return study


@contextmanager
def _crew(
    task: AnyTrainable, data: Any, run: Run, monitor: Monitor, cluster: str
) -> Iterator[Crew]:
    if not cluster:
        yield LocalCrew(task, data, run, monitor)
        return
    base = base_name(run.recipe().settings)
    if base and not store.find(base).shipped:
        raise UserError(f"The cluster does not have “{base}”. Run this without the cluster.")
    with connected(cluster, monitor) as client:
        yield ClusterCrew(task, run, client, monitor)

"""`seqstudio train`, `tune` and `runs ...`"""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqstudio.cli.options import cluster_of, given, settings_of
from seqstudio.cli.terminal import Terminal, aligned
from seqstudio.core.errors import UserError
from seqstudio.core.export import to_csv
from seqstudio.core.paths import require_new, write_text
from seqstudio.core.wording import duration, figure, file_size
from seqstudio.library import store
from seqstudio.tasks import lessons, sequels
from seqstudio.tasks.registry import get_task
from seqstudio.training import reports, trainer, tuning
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.runs import Run, all_runs, find_run, remove_run
from seqstudio.training.studies import MOST_REPEATS, RepeatPlan, SearchPlan, Study, Trial
from seqstudio.training.verdicts import verdict_on


def train(options: Namespace, terminal: Terminal) -> int:
    recipe = _recipe(options).changed(**given(options, "minutes"))
    return train_recipe(recipe, options.data, options.name, terminal)


def train_recipe(
    recipe: Recipe,
    paths: list[Path],
    name: str,
    terminal: Terminal,
    preview: Callable[[Any, Recipe], None] | None = None,
) -> int:
    task = get_task(recipe.task)
    return _told(trainer.train(task, paths, name, recipe, terminal.monitor, preview), terminal)


def tune(options: Namespace, terminal: Terminal) -> int:
    plan = SearchPlan.parse(given(options, *SearchPlan.model_fields))
    vary = {
        key.replace("-", "_"): text for key, _, text in (v.partition("=") for v in options.vary)
    }
    arguments = options.data, options.name, _recipe(options), plan, vary
    _follow_trials(terminal)
    tuned = tuning.tune(get_task(options.task), *arguments, terminal.monitor, cluster_of(options))
    return _told(tuned, terminal)


def runs(options: Namespace, terminal: Terminal) -> int | None:
    if options.action == "list":
        terminal.print(_listing())
        return None
    if options.action == "example":
        name = store.free_name(options.lesson)
        return train_recipe(*lessons.lesson(options.lesson), name, terminal)
    if options.action == "remove":
        for entry in all_runs():
            if not isinstance(entry, Run) and entry.folder.name == options.run:
                remove_run(entry)
                return None
    run = find_run(options.run, unfinished=options.action in ("resume", "keep", "free"))
    _follow_trials(terminal)
    match options.action:
        case "show":
            terminal.print(_details(run, options.paths))
        case "resume":
            return _told(sequels.resume(run, terminal.monitor, cluster_of(options)), terminal)
        case "keep":
            terminal.print(trainer.salvage(run))
        case "again" | "finalise":
            final = options.action == "finalise"
            changes = {"use_all_data": True} if final else dict(options.set)
            name = options.name or store.free_name(run.record.name + "-final" * final)
            return train_recipe(
                sequels.sequel(run, changes, terminal.monitor), run.paths, name, terminal
            )
        case "repeat":
            method = "folds" if options.folds is not None else "seeds"
            if not 2 <= (count := getattr(options, method)) <= MOST_REPEATS:
                raise UserError(f"--{method} must be from 2 to {MOST_REPEATS}.")
            plan = RepeatPlan.parse({"method": method, "trials": count})
            arguments = run.paths, f"{run.record.name}-{method}", run.recipe(), plan
            task = get_task(run.record.task)
            return _told(
                tuning.repeat(task, *arguments, terminal.monitor, cluster_of(options)), terminal
            )
        case "export":
            _export(run, options, terminal)
        case "free":
            if not (size := run.checkpoint_bytes):
                raise UserError(f"“{run.record.name}” has no checkpoint to free.")
            run.free_checkpoints()
            terminal.say(f"Freed {file_size(size)}. The run’s curves and model, if any, stay.")
        case "remove":
            remove_run(run)
            terminal.say(f"Deleted the run “{run.record.name}”. Its model, if any, stays.")
    return None


def _recipe(options: Namespace) -> Recipe:
    task = get_task(options.task)
    recipe = read_recipe(options.recipe, task.name) if options.recipe else Recipe(task.name)
    preset = task.presets[options.preset].values
    return recipe.changed(**{**preset, **recipe.settings, **settings_of(options)})


def _told(trained: trainer.Trained, terminal: Terminal) -> int:
    terminal.say(trained.summary)
    if trained.card:
        terminal.print(
            json.dumps({"name": trained.name, **trained.card.scores}, ensure_ascii=False)
        )
    else:
        terminal.print(reports.metrics_csv(find_run(trained.run)), end="")
    return int(trained.diverged)


def _follow_trials(terminal: Terminal) -> None:
    told: set[int] = set()

    def tell(study: object) -> None:
        for number, trial in enumerate(study.trials if isinstance(study, Study) else (), start=1):
            if trial.state != "running" and number not in told:
                told.add(number)
                terminal.say(f"Trial {number}: {_in_words(trial)}")

    terminal.on_partial = tell


def _in_words(trial: Trial) -> str:
    values = ", ".join(f"{key}={value}" for key, value in trial.values.items())
    result = trial.message if trial.loss is None else f"validation loss {figure(trial.loss)}"
    return f"{values}: {trial.state}, {result}"


def _listing() -> str:
    rows = [("NAME", "TASK", "STARTED", "STATUS", "TIME", "CHECKPOINT", "TEST SCORE")]
    for run in all_runs():
        if not isinstance(run, Run):
            rows.append((run.folder.name, "?", "", "damaged", "", "", run.message))
            continue
        record, took = run.record, duration(run.record.seconds) * bool(run.record.seconds)
        started = f"{record.started:%Y-%m-%d %H:%M}"
        kept = file_size(size) if (size := run.checkpoint_bytes) else ""
        score = sequels.score_of(run)
        rows.append((record.name, record.task, started, record.status, took, kept, score))
    return aligned(rows)


def _details(run: Run, with_folders: bool) -> str:
    lines = [
        f"{run.id}: {run.record.status}. {run.record.message}".strip(),
        str(verdict_on(run.record.task, run.record.scores)),
        f"Data: {', '.join(map(str, run.paths) if with_folders else (p.name for p in run.paths))}",
    ]
    if score := get_task(run.record.task).headline(run.record.scores):
        lines.append(f"On test data: {score}.")
    if diagnosis := sequels.diagnosis_of(run):
        change = " ".join(f"--set {key}={value}" for key, value in diagnosis.change.values.items())
        advice = f"{diagnosis.change.reason} {diagnosis.change.action}: {change}"
        lines.append(f"{diagnosis.verdict.capitalize()}. {advice}")
    if run.record.kind != "training":
        lines.append("\n" + to_csv(reports.trial_rows(Study.of(run))).strip())
    return "\n".join([*lines, "", run.recipe().to_toml(with_folders).strip()])


def _export(run: Run, options: Namespace, terminal: Terminal) -> None:
    target = options.file
    if options.tensorboard:
        target = reports.write_events(run, target, terminal.monitor)
    elif (suffix := target.suffix.lower()) not in sequels.EXPORTS:
        raise UserError("Name a .toml, .csv or .html file, or a folder with --tensorboard.")
    else:
        require_new(target)
        in_steps = options.steps and suffix == ".toml"
        write = (
            (lambda run: sequels.recipe_in_steps(run).to_toml())
            if in_steps
            else sequels.EXPORTS[suffix]
        )
        write_text(target, write(run), new=True)
    terminal.say(f"Wrote {target}.")

"""The command `seqstudio runs`: list, show, export and go on from runs."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from seqstudio.cli.commands.train import train_recipe
from seqstudio.cli.commands.tune import run_with_trials
from seqstudio.cli.options import add_cluster, add_set, cluster_of
from seqstudio.cli.terminal import Terminal, aligned
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new, write_text
from seqstudio.core.wording import duration, file_size
from seqstudio.data.export import to_csv
from seqstudio.models import naming
from seqstudio.tasks.generate import lessons
from seqstudio.training import reports, resume, search, trainer
from seqstudio.training.runs import Run, all_runs, find_run, remove_run
from seqstudio.training.studies import MOST_REPEATS, RepeatPlan, Study
from seqstudio.training.task import get_trainable, verdict_on


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("list", help="list every run, the newest first")

    def action(name: str, summary: str) -> ArgumentParser:
        subparser = actions.add_parser(name, help=summary)
        subparser.add_argument(
            "run", metavar="NAME", help="the newest run of that name, or a folder's"
        )
        return subparser

    show = action("show", "print a run's verdict, score, diagnosis, trials and recipe")
    show.add_argument("--paths", action="store_true", help="give the full path of each file")
    add_cluster(action("resume", "go on with a run that was stopped or interrupted"))
    action("keep", "save an unfinished run's best weights as a model")
    action("free", "delete an unfinished run's checkpoint, to free its disk space")
    again = action("again", "train a run's recipe again, with changes")
    add_set(again, "a setting to change")
    for each in (again, action("finalise", "train a run's recipe on all of its data")):
        each.add_argument("--name", help="the new model's name")
    repeat = action("repeat", "train a run's recipe several times, to see the luck in its score")
    vary = repeat.add_mutually_exclusive_group()
    vary.add_argument("--seeds", type=int, default=5, metavar="N", help="default: %(default)s")
    vary.add_argument("--folds", type=int, metavar="K", help="cross-validate instead")
    add_cluster(repeat)
    export = action("export", "write a recipe (.toml), metrics (.csv) or a report (.html)")
    export.add_argument("file", metavar="FILE", type=Path)
    export.add_argument("--steps", action="store_true", help="bound the recipe by steps, not time")
    export.add_argument(
        "--tensorboard", action="store_true", help="write events into the folder FILE"
    )
    action("remove", "delete a run, and keep its model")
    example = actions.add_parser("example", help="train a one-minute teaching example")
    example.add_argument("lesson", choices=("underfit", "good-fit", "overfit"))


def run(options: Namespace, terminal: Terminal) -> int | None:
    """Carry out the action."""
    if options.action == "list":
        terminal.print(_listing())
        return None
    if options.action == "example":
        name = naming.free_name(options.lesson)
        return train_recipe(*lessons.lesson(options.lesson), name, terminal)
    if options.action == "remove":
        for entry in all_runs():
            if not isinstance(entry, Run) and entry.folder.name == options.run:
                remove_run(entry)
                return None
    run = find_run(options.run, unfinished=options.action in ("resume", "keep", "free"))
    match options.action:
        case "show":
            terminal.print(_details(run, options.paths))
        case "resume":
            return run_with_trials(
                partial(resume.resume, run, cluster=cluster_of(options)), terminal
            )
        case "keep":
            terminal.print(trainer.salvage(run))
        case "again" | "finalise":
            final = options.action == "finalise"
            changes = {"use_all_data": True} if final else dict(options.set)
            name = f"{run.record.name}-final" if final else run.record.name
            recipe = resume.rerun_recipe(run, changes, terminal.monitor)
            return train_recipe(recipe, run.paths, options.name or naming.free_name(name), terminal)
        case "repeat":
            method = "folds" if options.folds is not None else "seeds"
            if not 2 <= (count := getattr(options, method)) <= MOST_REPEATS:
                raise UserError(f"--{method} must be from 2 to {MOST_REPEATS}.")
            plan = RepeatPlan.parse({"method": method, "trials": count})
            arguments = run.paths, f"{run.record.name}-{method}", run.recipe(), plan
            task, cluster = get_trainable(run.record.task), cluster_of(options)
            return run_with_trials(
                partial(search.repeat, task, *arguments, cluster=cluster), terminal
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


def _listing() -> str:
    rows = [("NAME", "TASK", "STARTED", "STATUS", "TIME", "CHECKPOINT", "TEST SCORE")]
    for run in all_runs():
        if not isinstance(run, Run):
            rows.append((run.folder.name, "?", "", "damaged", "", "", run.message))
            continue
        record, took = run.record, duration(run.record.seconds) if run.record.seconds else ""
        started = f"{record.started:%Y-%m-%d %H:%M}"
        kept = file_size(size) if (size := run.checkpoint_bytes) else ""
        score = run.task.brief_scores(record.scores)
        rows.append((record.name, record.task, started, record.status, took, kept, score))
    return aligned(rows)


def _details(run: Run, with_folders: bool) -> str:
    lines = [
        f"{run.id}: {run.record.status}. {run.record.message}".strip(),
        str(verdict_on(run.record.task, run.record.scores)),
        f"Data: {', '.join(map(str, run.paths) if with_folders else (p.name for p in run.paths))}",
    ]
    if score := run.task.describe_scores(run.record.scores):
        lines.append(f"On test data: {score}.")
    if diagnosis := reports.diagnosis_of(run):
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
    elif (suffix := target.suffix.lower()) not in reports.EXPORTS:
        raise UserError("Name a .toml, .csv or .html file, or a folder with --tensorboard.")
    else:
        require_new(target)
        in_steps = options.steps and suffix == ".toml"
        export = reports.recipe_in_steps if in_steps else reports.EXPORTS[suffix]
        write_text(target, export(run), new=True)
    terminal.say(f"Wrote {target}.")

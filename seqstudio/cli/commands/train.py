"""The `train` command, and what it shares with `tune` and `runs`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    add_data_options,
    add_new_model,
    given,
    settings_of,
)
from seqstudio.cli.terminal import Terminal
from seqstudio.core.executor import run_in_spare
from seqstudio.models import naming
from seqstudio.training import reports, trainer
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.runs import find_run
from seqstudio.training.task import BeforeAfter, changed_first, get_trainable, trainable_tasks

_SHOWN_CHANGES = 3


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_training_options(parser, "it may train")


def run(options: Namespace, terminal: Terminal) -> int:
    """Train a model, and return the exit status."""
    recipe = recipe_of(options).changed(**given(options, "minutes"))
    return train_recipe(recipe, options.data, options.name, terminal)


def train_recipe(
    recipe: Recipe,
    paths: list[Path],
    name: str,
    terminal: Terminal,
    preview: Callable[[Any, Recipe], None] | None = None,
) -> int:
    """Train in a worker. `preview` is first shown the data and the resolved recipe."""
    task, monitor = get_trainable(recipe.task), terminal.monitor
    if preview:
        naming.check_name(name)
        # Its notices come with the training, which finds the data in the same worker.
        preview(*run_in_spare(partial(trainer.prepared, task, paths, recipe), monitor.quiet()))
    work = partial(trainer.train, task, paths, name, recipe)
    return print_result(trainer.run_training(work, monitor), terminal)


def recipe_of(options: Namespace) -> Recipe:
    """The preset, then the recipe file, then `--set`."""
    task = get_trainable(options.task)
    recipe = read_recipe(options.recipe, task.name) if options.recipe else Recipe(task.name)
    preset = task.presets[options.preset].values
    return recipe.changed(**{**preset, **recipe.settings, **settings_of(options)})


def print_result(trained: trainer.RunResult, terminal: Terminal) -> int:
    """Print a run's summary and scores, and return the exit status."""
    for group, examples in changed_first(trained.changes).items():
        terminal.say(_before_and_after(group, examples))
    terminal.say(trained.summary)
    if trained.card:
        terminal.print(
            json.dumps({"name": trained.name, **trained.card.scores}, ensure_ascii=False)
        )
    else:
        terminal.print(reports.metrics_csv(find_run(trained.run)), end="")
    return int(trained.diverged)


def _before_and_after(group: str, examples: Sequence[BeforeAfter]) -> str:
    changed = [each for each in examples if each.is_changed]
    shown = (
        f"  {each.source}\n    Before: {each.before}\n    After:  {each.after}"
        for each in changed[:_SHOWN_CHANGES]
    )
    return "\n".join([f"{group}: {len(changed)} of {len(examples)} changed.", *shown])


def add_training_options(parser: ArgumentParser, bounded: str) -> None:
    """Add the arguments that `train` and `tune` share."""
    names = [task.name for task in trainable_tasks()]
    parser.add_argument("task", metavar="TASK", choices=names, help=", ".join(names))
    add_new_model(parser, bounded)
    parser.add_argument("--preset", choices=("quick", "balanced", "thorough"), default="balanced")
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="settings as TOML")
    add_data_options(parser)

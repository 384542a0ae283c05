"""`seqstudio train`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    add_data_options,
    add_new_model,
    given,
    settings_of,
)
from seqstudio.cli.terminal import Terminal
from seqstudio.training import reports, trainer
from seqstudio.training.recipes import Recipe, read_recipe
from seqstudio.training.runs import find_run
from seqstudio.training.task import get_trainable, trainable_tasks


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    add_training_options(parser, "it may train")


def run(options: Namespace, terminal: Terminal) -> int:
    recipe = recipe_of(options).changed(**given(options, "minutes"))
    return train_recipe(recipe, options.data, options.name, terminal)


def train_recipe(
    recipe: Recipe,
    paths: list[Path],
    name: str,
    terminal: Terminal,
    preview: Callable[[Any, Recipe], None] | None = None,
) -> int:
    task = get_trainable(recipe.task)
    return print_result(
        trainer.train(task, paths, name, recipe, terminal.monitor, preview), terminal
    )


def recipe_of(options: Namespace) -> Recipe:
    task = get_trainable(options.task)
    recipe = read_recipe(options.recipe, task.name) if options.recipe else Recipe(task.name)
    preset = task.presets[options.preset].values
    return recipe.changed(**{**preset, **recipe.settings, **settings_of(options)})


def print_result(trained: trainer.RunResult, terminal: Terminal) -> int:
    terminal.say(trained.summary)
    if trained.card:
        terminal.print(
            json.dumps({"name": trained.name, **trained.card.scores}, ensure_ascii=False)
        )
    else:
        terminal.print(reports.metrics_csv(find_run(trained.run)), end="")
    return int(trained.diverged)


def add_training_options(parser: ArgumentParser, bounded: str) -> None:
    """Add the arguments that `train` and `tune` share."""
    names = [task.name for task in trainable_tasks()]
    parser.add_argument("task", metavar="TASK", choices=names, help=", ".join(names))
    add_new_model(parser, bounded)
    parser.add_argument("--preset", choices=("quick", "balanced", "thorough"), default="balanced")
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="settings as TOML")
    add_data_options(parser)

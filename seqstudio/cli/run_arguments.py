"""The grammar of `seqstudio runs`."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler, or 'none' (default: the preference)"
    )


def add_run_actions(
    runs: argparse.ArgumentParser, add_set: Callable[[argparse.ArgumentParser, str], None]
) -> None:
    actions = runs.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("list", help="list every run, the newest first")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=summary)
        parser.add_argument(
            "run", metavar="NAME", help="the newest run of that name, or a folder's"
        )
        return parser

    show = action("show", "print a run's verdict, score, diagnosis, trials and recipe")
    show.add_argument("--paths", action="store_true", help="give the full path of each file")
    add_cluster(action("resume", "go on with a run that was stopped or interrupted"))
    action("keep", "save an unfinished run's best weights as a model")
    action("free", "delete an unfinished run's checkpoint, to free its disk space")
    again = action("again", "train a run's recipe again, with changes")
    add_set(again, "a setting to change")
    for parser in (again, action("finalise", "train a run's recipe on all of its data")):
        parser.add_argument("--name", help="the new model's name")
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

"""The options that several commands share, and reading them as settings."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seqstudio.core.preferences import preferences
from seqstudio.models.registry import all_tasks
from seqstudio.models.task import Task

_SHORTHAND = "set:"


def add_model(parser: ArgumentParser, default: str) -> None:
    """Add `--model`."""
    parser.add_argument("--model", metavar="M", default=default, help="default: %(default)s")


def add_cluster(parser: ArgumentParser) -> None:
    """Add `--cluster`."""
    parser.add_argument(
        "--cluster", metavar="ADDRESS", help="a Dask scheduler, or 'none' (default: the preference)"
    )


def add_encoding(parser: ArgumentParser) -> None:
    """Add `--encoding`."""
    parser.add_argument("--encoding", help="the text encoding (default: detected)")


def add_set(parser: ArgumentParser, summary: str) -> None:
    """Add `--set`."""
    parser.add_argument(
        "--set", action="append", default=[], type=_assignment, metavar="KEY=VALUE", help=summary
    )


def add_settings(parser: ArgumentParser, summary: str = "") -> None:
    """Add `--set` and `--encoding`."""
    add_set(parser, summary or "any setting that `seqstudio settings TASK` lists")
    add_encoding(parser)


def add_shorthands(parser: ArgumentParser, tasks: Iterable[Task[Any]]) -> None:
    """Add the options that these tasks declare as short for `--set`. Tasks may share a flag."""
    options = {option.flag: (task, option) for task in tasks for option in task.shorthands}
    groups = {task.name: parser.add_argument_group(task.name) for task, _ in options.values()}
    for task, each in options.values():
        groups[task.name].add_argument(
            each.flag, dest=_SHORTHAND + each.setting, metavar=each.metavar, help=each.help
        )


def add_data_options(parser: ArgumentParser) -> None:
    """Add every option that says how to read the data of any task."""
    add_settings(parser)
    add_shorthands(parser, all_tasks())


def add_new_model(parser: ArgumentParser, bounded: str) -> None:
    """Add a new model's data, name and time limit."""
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path)
    parser.add_argument("--name", required=True, help="the new model's name")
    parser.add_argument("--minutes", type=float, metavar="M", help=f"the longest {bounded}")


def given(options: Namespace, *keys: str) -> dict[str, Any]:
    """Those of these options that the user gave."""
    return {key: value for key in keys if (value := getattr(options, key, None)) is not None}


def settings_of(options: Namespace) -> dict[str, Any]:
    """The settings that `--set`, `--encoding` and the shorthands give."""
    keys = [key for key in vars(options) if key.startswith(_SHORTHAND)]
    short = {key.removeprefix(_SHORTHAND): value for key, value in given(options, *keys).items()}
    return dict(getattr(options, "set", ())) | given(options, "encoding") | short


def cluster_of(options: Namespace) -> str:
    """The address of the cluster to use, or nothing."""
    chosen = preferences().cluster if options.cluster is None else options.cluster
    return "" if chosen == "none" else chosen


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip().replace("-", "_"), value.strip()

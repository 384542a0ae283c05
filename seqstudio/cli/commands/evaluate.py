"""`seqstudio evaluate`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import add_data_options, settings_of
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import require_new
from seqstudio.models.registry import all_tasks, find_model
from seqstudio.training.evaluation import evaluate


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path)
    parser.add_argument(
        "--held-out", action="store_true", help="score only the test part of its training data"
    )
    for task in all_tasks():
        if each := task.report:
            parser.add_argument(
                each.flag, dest=each.flag, type=Path, metavar=each.metavar, help=each.help
            )
    add_data_options(parser)


def run(options: Namespace, terminal: Terminal) -> None:
    """Print the scores as JSON, and write any report that was asked for."""
    report = None
    for task in all_tasks():
        if task.report and (file := getattr(options, task.report.flag)):
            find_model(options.model, task.name)
            require_new(report := file, *task.report.suffixes)
    found = evaluate(
        options.model, options.data, settings_of(options), terminal.monitor, options.held_out
    )
    terminal.print(json.dumps(found.scores))
    for line in found.highlights():
        terminal.say(line)
    if report:
        found.save(report, options.model, terminal.monitor)

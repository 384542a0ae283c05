"""`seqstudio settings`"""

import json
from argparse import ArgumentParser, Namespace
from typing import get_args

from seqstudio.cli.terminal import Terminal
from seqstudio.training.task import get_trainable, trainable_tasks


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    names = [task.name for task in trainable_tasks()]
    parser.add_argument("task", metavar="TASK", choices=names, help=", ".join(names))


def run(options: Namespace, terminal: Terminal) -> None:
    """Print each setting of a task, with its default and help."""
    for key, field in get_trainable(options.task).settings_type.model_fields.items():
        choices = [each for each in get_args(field.annotation) if isinstance(each, str)]
        among = f" One of: {', '.join(choices)}." if choices else ""
        terminal.print(f"{key} = {json.dumps(field.default)}\n    {field.description}{among}")

"""The list of commands. Each has a module with its `add_arguments` and its `run`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module

from seqstudio import __version__
from seqstudio.models.registry import get_task, is_task, task_names

_SHARED_COMMANDS = {
    "train": "train a model and add it to the library",
    "tune": "search for better settings, and train the best",
    "evaluate": "score a model on data",
    "runs": "list, resume, compare and export runs",
    "models": "manage the model library",
    "settings": "list what --set accepts for a task",
}


def is_command(name: str) -> bool:
    """Whether it is a task's command, or one that tasks share."""
    return name in _SHARED_COMMANDS or is_task(name)


def parse(words: Sequence[str]) -> Namespace:
    """The options in a command line, with the command's own `run`. Only that one is imported."""
    parser = ArgumentParser(
        prog="seqstudio",
        usage="seqstudio [FILE]\n       seqstudio COMMAND ...",
        description="With no command, opens the window, with FILE in the panel that suits it.",
    )
    parser.add_argument("--version", action="version", version=f"SeqStudio {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, prog="seqstudio"
    )
    chosen = [word for word in words[:1] if is_command(word)]
    for name in chosen or [*task_names(), *_SHARED_COMMANDS]:
        shared = name in _SHARED_COMMANDS
        summary = _SHARED_COMMANDS[name] if shared else get_task(name).summary
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if chosen:
            module = import_module(
                f"seqstudio.cli.commands.{name}" if shared else get_task(name).command
            )
            module.add_arguments(command)
            command.set_defaults(run_command=module.run)
    return parser.parse_args(words)

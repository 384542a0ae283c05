"""`seqstudio generate`: continue a seed, and print the text as it is written."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import add_model, given
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import require_new, write_text
from seqstudio.models.registry import open_model
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.tasks.generate.task import TASK


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("seed", metavar="SEED", help='the opening words; may be ""')
    add_model(parser, TASK.starter)
    parser.add_argument("--length", type=int, metavar="N", help="tokens to add (default: 500)")
    parser.add_argument(
        "--examples", type=int, metavar="N", help="for a model of lines or poems (default: 1)"
    )
    parser.add_argument("--temperature", type=float, metavar="T", help="0 to 3 (default: 0.7)")
    parser.add_argument("--top-k", type=int, metavar="N", help="0 for all (default: 50)")
    parser.add_argument("--top-p", type=float, metavar="P", help="up to 1 (default: 0.98)")
    parser.add_argument("--repetition", type=float, metavar="R", help="0 allows loops (default: 1)")
    parser.add_argument("--stop", metavar="TEXT", help="end before this text")
    parser.add_argument("--random-seed", type=int, metavar="N", help="makes the text repeatable")
    parser.add_argument("--output", type=Path, metavar="FILE", help="a new file to write")


def run(options: Namespace, terminal: Terminal) -> None:
    """Write the text to the terminal or to a new file."""
    request = GenerateRequest.parse(given(options, *GenerateRequest.model_fields))
    if options.output:
        require_new(options.output)
    model = open_model(options.model, TASK, terminal.monitor)
    if options.output:
        write_text(options.output, model.predict(request, terminal.monitor) + "\n", new=True)
        return
    printed = 0

    def show(piece: str) -> None:
        nonlocal printed
        # The seed waits for the first piece, so that notices do not land inside the text.
        text = piece if printed else request.seed + piece
        terminal.print(text, end="")
        printed += len(text)

    terminal.on_partial = show
    text = model.predict(request, terminal.monitor)
    terminal.print(text[printed:])

"""`seqstudio classify`: label a text, or each row of a file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from seqstudio.cli.options import add_model, add_settings, settings_of
from seqstudio.cli.terminal import Terminal, piped_text
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new
from seqstudio.data.export import to_csv, write_rows
from seqstudio.data.labelled.examples import ModelReading
from seqstudio.data.labelled.reader import read_examples, unlabelled_lines
from seqstudio.models.registry import find_model, open_model, read_options_for
from seqstudio.tasks.classify.task import TASK


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?")
    source.add_argument("--file", type=Path, metavar="F")
    add_model(parser, TASK.starter)
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="a new .csv or .xlsx, with the file's own columns",
    )
    add_settings(parser, "how to read the file, such as text_column=NAME")


def run(options: Namespace, terminal: Terminal) -> None:
    """Print the labels and probabilities as CSV, or write them to a file."""
    settings = settings_of(options)
    monitor = terminal.monitor
    find_model(options.model, TASK.name)
    if options.output:
        require_new(options.output, ".csv", ".xlsx")
    reading = ModelReading.parse(read_options_for(options.model) | settings)
    if options.file:
        data = read_examples([options.file], reading, monitor, labelled=False)
    elif options.text is None and (piped := piped_text(reading.encoding, monitor)):
        data = unlabelled_lines(piped.rstrip("\n").split("\n"))
    elif (options.text or "").strip():
        data = unlabelled_lines([options.text])
    else:
        raise UserError("There is nothing to classify. Give a text, or a file with --file.")
    monitor.notice(*data.repairs)
    labelled = open_model(options.model, TASK, monitor).predict(data, monitor)
    if options.output:
        write_rows(options.output, labelled.rows(whole=True), monitor, new=True)
    else:
        terminal.print(to_csv(labelled.rows(whole=False)), end="")

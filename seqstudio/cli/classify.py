"""`seqstudio classify`"""

from argparse import Namespace

from seqstudio.cli.options import settings_of
from seqstudio.cli.terminal import Terminal, piped_text
from seqstudio.core.errors import UserError
from seqstudio.core.export import to_csv, write_rows
from seqstudio.core.paths import require_new
from seqstudio.readers.labelled.examples import ModelReading
from seqstudio.readers.labelled.reader import read_examples, unlabelled_lines
from seqstudio.tasks import models


def classify(options: Namespace, terminal: Terminal) -> None:
    settings = settings_of(options)
    monitor = terminal.monitor
    models.require_task(options.model, "classify")
    if options.output:
        require_new(options.output, ".csv", ".xlsx")
    reading = ModelReading.parse(models.reading_for(options.model) | settings)
    if options.file:
        data = read_examples([options.file], reading, monitor, labelled=False)
    elif options.text is None and (piped := piped_text(reading.encoding, terminal.monitor)):
        data = unlabelled_lines(piped.rstrip("\n").split("\n"))
    elif (options.text or "").strip():
        data = unlabelled_lines([options.text])
    else:
        raise UserError("There is nothing to classify. Give a text, or a file with --file.")
    terminal.monitor.notice(*data.repairs)
    labelled = models.open_model(options.model, "classify", monitor).apply(data, monitor)
    if options.output:
        write_rows(options.output, labelled.rows(whole=True), monitor, new=True)
    else:
        terminal.print(to_csv(labelled.rows(whole=False)), end="")

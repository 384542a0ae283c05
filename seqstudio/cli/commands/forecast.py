"""`seqstudio forecast`"""

import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from seqstudio.cli.options import (
    add_cluster,
    add_model,
    add_settings,
    add_shorthands,
    cluster_of,
    settings_of,
)
from seqstudio.cli.terminal import Terminal
from seqstudio.core.paths import require_new
from seqstudio.core.wording import counted
from seqstudio.data.export import Row, csv_blocks, write_rows
from seqstudio.data.tables.series import Table
from seqstudio.models.registry import open_model, read_options_for
from seqstudio.tasks.forecast.export import forecast_rows, repaired_rows
from seqstudio.tasks.forecast.forecaster import Bench
from seqstudio.tasks.forecast.leaderboard import leaderboard
from seqstudio.tasks.forecast.results import Errors, ForecastRequest
from seqstudio.training.task import get_trainable

# Beyond this the errors would be a wall of text, and finding them most of the work.
_MOST_SERIES_WITH_ERRORS = 10


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("table", metavar="TABLE", type=Path, help="a file, or - for standard input")
    add_model(parser, "auto")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--leaderboard", action="store_true", help="print each method's walk-forward error instead"
    )
    instead.add_argument(
        "--repaired", action="store_true", help="print the series as they were read instead"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="a new .csv or .xlsx file")
    add_cluster(parser)
    add_settings(parser)
    add_shorthands(parser, [get_trainable("forecast")])


def run(options: Namespace, terminal: Terminal) -> None:
    settings = settings_of(options)
    if options.output:
        require_new(options.output)
    table = _read(options.table, read_options_for(options.model) | settings, terminal)
    for line in (table.preview().summary, *table.repairs):
        terminal.say(line)
    rows: Iterable[Row] = repaired_rows(table)
    verdicts: list[str] = []
    if options.leaderboard:
        rows = list(_leaderboard_rows(table, options.model, terminal))
    elif not options.repaired:
        method = open_model(options.model, get_trainable("forecast"), terminal.monitor)
        few = len(table.series) <= _MOST_SERIES_WITH_ERRORS
        forecasts = method.predict(
            ForecastRequest(table, few, cluster=cluster_of(options)), terminal.monitor
        )
        rows, many = forecast_rows(forecasts), counted(len(forecasts), "series", "series")
        verdicts = [f"{each.series.name}: {each.verdict()}" for each in forecasts if few] or [
            f"For the walk-forward error of these {many}, run `seqstudio evaluate`."
        ]
    if options.output:
        write_rows(options.output, rows, terminal.monitor, new=True)
    else:
        for block in csv_blocks(rows):
            terminal.monitor.check()
            terminal.print(block, end="")
    for verdict in verdicts:
        terminal.say(verdict)


def _read(path: Path, settings: dict[str, Any], terminal: Terminal) -> Table:
    task = get_trainable("forecast")
    reading = task.read_options_type.parse(settings)
    if str(path) != "-":
        return task.read([path], reading, terminal.monitor)
    with tempfile.TemporaryDirectory() as folder:
        piped = Path(folder, "Standard input")
        with piped.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        return task.read([piped], reading, terminal.monitor)


def _leaderboard_rows(table: Table, name: str, terminal: Terminal) -> Iterator[Row]:
    monitor = terminal.monitor
    method: Any = open_model(name, get_trainable("forecast"), monitor)
    method, bench = method.ready(monitor), Bench(table, monitor.quiet(), {})
    yield "series", "method", *(field.name for field in fields(Errors)), "seconds", "note"
    for series in monitor.track(table.series, "Comparing methods"):
        standings = [
            standing
            for slow in (False, True)
            for standing in leaderboard(bench, series, name, method, slow)
        ]
        if not standings:
            terminal.say(f"{series.name}: there are no past windows to test on.")
        for each in sorted(standings, key=lambda standing: standing.errors.mae):
            errors = asdict(each.errors).values()
            yield series.name, each.name, *errors, round(each.seconds, 4), each.note or None

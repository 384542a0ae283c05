"""`seqstudio forecast`: the forecasts of a table, its leaderboard or its repaired series."""

import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
from seqstudio.models.loader import load
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.registry import find_model, open_model, read_options_for
from seqstudio.tasks.forecast.results import Errors, ForecastRequest, forecast_rows, repaired_rows
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS

# Beyond this the errors would be a wall of text, and finding them most of the work.
_MAX_SERIES_WITH_ERRORS = 10


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("table", metavar="TABLE", type=Path, help="a file, or - for standard input")
    add_model(parser, TASK.starter)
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
    add_shorthands(parser, [TASK])


def run(options: Namespace, terminal: Terminal) -> None:
    """Read the table, and print or save what was asked for."""
    settings = settings_of(options)
    if options.output:
        require_new(options.output)
    if not options.repaired:
        _preload_chronos(options.model, terminal)
    table = _read(options.table, read_options_for(options.model) | settings, terminal)
    for line in (table.preview().summary, *table.repairs):
        terminal.say(line)
    rows: Iterable[Row] = repaired_rows(table)
    verdicts: list[str] = []
    if options.leaderboard:
        rows = list(_leaderboard_rows(table, options.model, terminal))
    elif not options.repaired:
        method = open_model(options.model, TASK, terminal.monitor)
        few = len(table.series) <= _MAX_SERIES_WITH_ERRORS
        forecasts = method.predict(
            ForecastRequest(table, few, cluster=cluster_of(options)), terminal.monitor
        )
        rows = forecast_rows(forecasts)
        if few:
            verdicts = [f"{each.series.name}: {each.verdict()}" for each in forecasts]
        else:
            many = counted(len(forecasts), "series", "series")
            verdicts = [f"For the walk-forward error of these {many}, run `seqstudio evaluate`."]
    if options.output:
        write_rows(options.output, rows, terminal.monitor, new=True)
    else:
        for block in csv_blocks(rows):
            terminal.monitor.check()
            terminal.print(block, end="")
    for verdict in verdicts:
        terminal.say(verdict)


def _preload_chronos(model: str, terminal: Terminal) -> None:
    """Load it on another core while the table is read. Any error recurs when it is needed."""
    if USES_CHRONOS in find_model(model, TASK.name).capabilities and CHRONOS.on_disk:
        from seqstudio.models.chronos import CHRONOS_NETWORK

        ThreadPoolExecutor(1).submit(load, CHRONOS_NETWORK, terminal.monitor)


def _read(path: Path, settings: dict[str, Any], terminal: Terminal) -> Table:
    options = TASK.read_options_type.parse(settings)
    if str(path) != "-":
        return TASK.read([path], options, terminal.monitor)
    with tempfile.TemporaryDirectory() as folder:
        piped = Path(folder, "Standard input")
        with piped.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        return TASK.read([piped], options, terminal.monitor)


def _leaderboard_rows(table: Table, name: str, terminal: Terminal) -> Iterator[Row]:
    from seqstudio.tasks.forecast.analysis import leaderboard
    from seqstudio.tasks.forecast.forecaster import ForecastCache

    monitor = terminal.monitor
    method = open_model(name, TASK, monitor).prepared(monitor)
    cache = ForecastCache(table, monitor.quiet(), {})
    yield "series", "method", *(field.name for field in fields(Errors)), "seconds", "note"
    for series in monitor.track(table.series, "Comparing methods"):
        rows = list(leaderboard(cache, series, name, method, slow=False))
        rows += leaderboard(cache, series, name, method, slow=True)
        if not rows:
            terminal.say(f"{series.name}: there are no past windows to test on.")
        for row in sorted(rows, key=lambda row: row.backtest.errors.mae):
            errors, note = asdict(row.backtest.errors).values(), row.backtest.note()
            yield series.name, row.name, *errors, round(row.seconds, 4), note or None

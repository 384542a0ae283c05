"""`seqstudio forecast`: a table's forecasts, totals and report, or what lies behind them."""

import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqstudio.cli.options import (
    add_cluster,
    add_model,
    add_settings,
    add_shorthands,
    cluster_of,
    settings_of,
)
from seqstudio.cli.terminal import Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import Row, csv_blocks, write_rows
from seqstudio.data.tables.options import MAX_HORIZON
from seqstudio.data.tables.series import Table
from seqstudio.models.loader import load
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.registry import find_model, open_model, read_options_for
from seqstudio.tasks.forecast.planning.plan import PERIODS, Per, Plan
from seqstudio.tasks.forecast.results import (
    Errors,
    Findings,
    Forecast,
    ForecastRequest,
    anomaly_rows,
    forecast_rows,
    repaired_rows,
)
from seqstudio.tasks.forecast.task import TASK, USES_CHRONOS

# Beyond this the errors would be a wall of text, and finding them most of the work.
_MAX_SERIES_WITH_ERRORS = 10
_INSTEAD = {
    "leaderboard": "each method's error on past periods",
    "repaired": "the series as they were read",
    "anomalies": "the unusual values, and what was expected,",
}
_MARKS = {
    "exclude": "set this history aside as not typical; can be repeated",
    "keep": "take this history as it is, however unusual; can be repeated",
}


class _Result(NamedTuple):
    """What to print, the series' unusual values, and how good the forecasts have been."""

    rows: Iterable[Row] = ()
    found: Sequence[Forecast] | Sequence[Findings] = ()
    verdicts: Sequence[str] = ()


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("table", metavar="TABLE", type=Path, help="a file, or - for standard input")
    add_model(parser, TASK.starter)
    instead = parser.add_mutually_exclusive_group()
    for name, what in _INSTEAD.items():
        instead.add_argument(f"--{name}", action="store_true", help=f"print {what} instead")
    parser.add_argument(
        "--totals", action="store_true", help="add totals over every key, so that all levels add up"
    )
    parser.add_argument(
        "--per", choices=PERIODS[1:], default="step", help="add the steps up by this period"
    )
    for name, what in _MARKS.items():
        parser.add_argument(f"--{name}", action="append", default=[], metavar="FROM..TO", help=what)
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="also write a new .html or .xlsx report"
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="a new .csv or .xlsx file")
    add_cluster(parser)
    add_settings(parser)
    add_shorthands(parser, [TASK])


def run(options: Namespace, terminal: Terminal) -> None:
    """Read the table, and print or save what was asked for."""
    instead = next((name for name in _INSTEAD if getattr(options, name)), "")
    _check_options(options, instead)
    if options.report or not (options.repaired or options.anomalies):
        _preload_chronos(options.model, terminal)
    table = _read(options, terminal)
    for line in (table.preview().summary, *table.repairs):
        terminal.say(line)
    result = _Result()
    if options.report or options.totals or options.per != "step":
        result = _plan(table, options, terminal)
    elif not instead:
        result = _forecast(table, options, terminal)
    if options.repaired:
        result = result._replace(rows=repaired_rows(table))
    elif options.leaderboard:
        result = result._replace(rows=list(_leaderboard_rows(table, options.model, terminal)))
    elif options.anomalies:
        found = result.found or _find_anomalies(table, terminal)
        result = _Result(anomaly_rows(found), found, result.verdicts)
    if options.output:
        write_rows(options.output, result.rows, terminal.monitor, new=True)
    else:
        for block in csv_blocks(result.rows):
            terminal.monitor.check()
            terminal.print(block, end="")
    for line in (*_other_readings(result.found, table), *result.verdicts):
        terminal.say(line)


def _check_options(options: Namespace, instead: str) -> None:
    """Refuse, before any work, options that do not go together and files that cannot be new."""
    if instead and (options.totals or options.per != "step") and not options.report:
        raise UserError(
            f"{'--totals' if options.totals else '--per'} is for a forecast or a report, and "
            f"--{instead} prints neither. Leave out one of the two."
        )
    if options.output:
        require_new(options.output)
    if options.report:
        from seqstudio.tasks.forecast.planning.report import REPORT_SUFFIXES

        require_new(options.report, *REPORT_SUFFIXES)
        if options.output and options.output.resolve() == options.report.resolve():
            raise UserError("--output and --report name the same file. Give each its own.")


def _forecast(table: Table, options: Namespace, terminal: Terminal) -> _Result:
    """Each series' own forecast."""
    method = open_model(options.model, TASK, terminal.monitor)
    forecasts = method.predict(_request(table, options), terminal.monitor)
    return _Result(forecast_rows(forecasts), forecasts, _verdicts(forecasts))


def _plan(table: Table, options: Namespace, terminal: Terminal) -> _Result:
    """The forecasts with their totals or by period, and the report of them."""
    from seqstudio.tasks.forecast.planning.planner import forecast_plan
    from seqstudio.tasks.forecast.planning.rows import plan_rows

    monitor, per = terminal.monitor, options.per
    method = open_model(options.model, TASK, monitor)
    if per != "step":
        table = _in_whole_periods(table, method.horizon(table), per, terminal)
    totals = bool(options.totals or options.report)
    forecast = forecast_plan(method, _request(table, options), monitor, totals)
    hierarchy = forecast.hierarchy
    if options.totals and not hierarchy.totals:
        terminal.say(f"There are no totals, as {_why_no_totals(table)}.")
    if options.report:
        from seqstudio.tasks.forecast.planning.report import write_report

        name = "Forecast" if str(options.table) == "-" else options.table.stem
        plan = Plan(name, model=options.model)
        write_report(options.report, forecast, plan, per, monitor, new=True)
        terminal.say(f"The report is in {options.report}.")
        if hierarchy.totals and not options.totals:
            terminal.say("As in the report, the series are adjusted so that their totals agree.")
        elif len(table.series) > 1 and not (options.totals or table.keys):
            terminal.say("If the columns are parts of a whole, --totals adds them up in it.")
    series = [forecast.forecasts[node] for node in hierarchy.leaves]
    tops = [forecast.forecasts[node] for node in hierarchy.roots() if node.is_total]
    return _Result(plan_rows(forecast, per, options.totals), series, _verdicts(series, tops))


def _request(table: Table, options: Namespace) -> ForecastRequest:
    backtest = bool(options.report) or len(table.series) <= _MAX_SERIES_WITH_ERRORS
    return ForecastRequest(table, backtest, cluster=cluster_of(options))


def _in_whole_periods(table: Table, horizon: int, per: Per, terminal: Terminal) -> Table:
    """The table with a horizon that reaches the end of its last period."""
    from seqstudio.tasks.forecast.planning.periods import periods_between

    starts = sorted({each.end + each.gap for each in table.series})
    periods = {
        start: periods_between(table.calendar, start, start + horizon, per) for start in starts
    }
    needed = max(int(own.stops[-1]) - start for start, own in periods.items())
    if needed > MAX_HORIZON:
        raise UserError(
            f"Reaching the end of the {per} would take {needed:,} steps, and the most is "
            f"{MAX_HORIZON:,}. Choose a shorter period, or longer steps, as with --set step=day."
        )
    latest = periods[starts[-1]]
    if needed > horizon:
        terminal.say(
            f"The horizon is {needed:,} steps, not {horizon:,}, to reach the end of the last {per}."
        )
    if latest.starts[0] < starts[-1]:
        past = counted(starts[-1] - int(latest.starts[0]), "step")
        terminal.say(
            f"The first {per}, {latest.titles[0]}, has begun: its figures include what happened "
            f"in {past}."
        )
    return replace(table, horizon=needed)


def _why_no_totals(table: Table) -> str:
    if len(table.series) == 1:
        return "the table has one series"
    if all(each.kind == "reading" for each in table.series):
        return "readings such as prices, shares and temperatures do not add up"
    if len({each.end + each.gap for each in table.series}) > 1:
        return "the series end at different times"
    return "the series seem to measure different things. To add them up, use --set parts=yes"


def _verdicts(series: Sequence[Forecast], totals: Sequence[Forecast] = ()) -> list[str]:
    few = len(series) <= _MAX_SERIES_WITH_ERRORS
    tested = [each for each in totals if each.tested] + list(series if few else ())
    verdicts = [f"{each.series.name}: {each.verdict()}" for each in tested]
    if not few and not series[0].tested:
        many = counted(len(series), "series", "series")
        verdicts.append(f"For the past error of these {many}, run `seqstudio evaluate`.")
    return verdicts


def _find_anomalies(table: Table, terminal: Terminal) -> Sequence[Findings]:
    from seqstudio.tasks.forecast.cleaning import find_anomalies

    return find_anomalies(table, terminal.monitor)


def _other_readings(found: Sequence[Forecast] | Sequence[Findings], table: Table) -> list[str]:
    """For each assumption about the end of a series, the option that reads it the other way."""
    names: dict[tuple[str, str], list[str]] = {}
    for each in found:
        if assumed := each.assumption:
            span = "..".join(table.calendar.labels(np.array([assumed.start, assumed.stop - 1])))
            option = f"--{'exclude' if assumed.lasting else 'keep'} {span}"
            names.setdefault((assumed.other, option), []).append(each.series.name)
    lines = [
        f"{listed(own, 3)}: to {other[0].lower()}{other[1:]}, add {option}"
        for (other, option), own in names.items()
    ]
    if len(lines) > _MAX_SERIES_WITH_ERRORS:
        lines[_MAX_SERIES_WITH_ERRORS:] = ["--anomalies lists the unusual values of the others."]
    if lines and len(table.series) > 1:
        lines.append("These options hold for every series. In the window, you can mark just one.")
    return lines


def _preload_chronos(model: str, terminal: Terminal) -> None:
    """Load it on another core while the table is read. Any error recurs when it is needed."""
    spec = find_model(model, TASK.name)
    if USES_CHRONOS in spec.capabilities and CHRONOS.on_disk:
        from seqstudio.models.chronos import CHRONOS_NETWORK, QUANTISED_CHRONOS

        # By itself it is exact. As one of Auto's members it runs in 8 bits.
        network = CHRONOS_NETWORK if CHRONOS in spec.files else QUANTISED_CHRONOS
        ThreadPoolExecutor(1).submit(load, network, terminal.monitor)


def _read(options: Namespace, terminal: Terminal) -> Table:
    settings = read_options_for(options.model) | settings_of(options)
    for name in _MARKS:
        if spans := getattr(options, name):
            settings[name] = ", ".join(filter(None, [settings.get(name), *spans]))
    if options.totals:
        settings.setdefault("parts", "alike")
    reading = TASK.read_options_type.parse(settings)
    if str(options.table) != "-":
        return TASK.read([options.table], reading, terminal.monitor)
    with tempfile.TemporaryDirectory() as folder:
        piped = Path(folder, "Standard input")
        with piped.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        return TASK.read([piped], reading, terminal.monitor)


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

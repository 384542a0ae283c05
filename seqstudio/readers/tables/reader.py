"""The one table reader."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import read_grid
from seqstudio.readers.tables import covariates, holidays, transactions
from seqstudio.readers.tables.calendars import Calendar, Steps, period_calendar
from seqstudio.readers.tables.clock_changes import on_one_clock
from seqstudio.readers.tables.columns import (
    is_code,
    number_columns,
    read_numbers,
    read_values,
    row_labels,
    series_columns,
)
from seqstudio.readers.tables.gathering import Rows, gather, with_covariate
from seqstudio.readers.tables.options import HOLIDAYS, MAX_HORIZON, TableReading
from seqstudio.readers.tables.reshaping import run_down
from seqstudio.readers.tables.rows import data_rows, require_no_stray_time, rows_from
from seqstudio.readers.tables.seasons import find_seasons, usable_seasons
from seqstudio.readers.tables.series import Series, Table
from seqstudio.readers.tables.sheet import Sheet, find_sheet
from seqstudio.readers.tables.spacing import find_calendar
from seqstudio.readers.tables.timeline import find_timeline

_COMBINE = Question("combine", {"sum": "Add them up", "mean": "Average them"})


def read_table(path: Path, options: TableReading, monitor: Monitor) -> Table:
    monitor.phase("Reading the table")
    country = holidays.find_country(options.holidays) if options.holidays else ""
    grid = read_grid(path, monitor, options.encoding, options.sheet)
    sheet = monitor.wait_for(lambda: run_down(find_sheet(grid)))
    grid.rows.clear()
    monitor.phase("Reading the times")
    timeline = monitor.wait_for(partial(find_timeline, sheet, options))
    names = [name for name in sheet.columns if not timeline or name not in timeline.columns]
    kept = data_rows(sheet, names, timeline)
    sheet = sheet.only(kept)
    times, offset = on_one_clock(timeline.times, kept, sheet.repairs) if timeline else (None, None)
    if timeline and timeline.times.note:
        sheet.repairs.append(timeline.times.note)

    ids = series_columns(sheet, names, times, options.id)
    if times is not None and options.combine != "mean":
        if events := transactions.are_transactions(times, sheet, ids):
            ids = ids if options.id else []
            step = transactions.busy_period(times) if options.step == "auto" else options.step
            options = options.model_copy(update={"step": step, "combine": "sum"})
            sheet.repairs.append(f"Each row was taken for a transaction, and added up by {step}.")
    else:
        events = False
    names = [name for name in names if name not in ids]
    if timeline and times is not None and times.dtype.kind != "M" and not ids and _restarts(times):
        sheet.repairs.append(f"“{timeline.columns[0]}” starts over, so rows were counted.")
        options = options.model_copy(update={"season": options.season or len(np.unique(times))})
        timeline = times = None

    labels = row_labels(sheet, ids)
    measures = options.column or not all(map(is_code, number_columns(sheet, names)))
    if options.combine == "sum" and not measures:
        sheet.repairs.append("No column holds amounts, so the rows were counted.")
        values = {"Count": np.ones(len(labels))}
    else:
        values = read_values(sheet, names, options, grid.delimiter, monitor)
    if events and (rates := transactions.rates_among(list(values))):
        sheet.repairs.append(f"Not added up, as a sum would mean nothing: {listed(rates)}.")
        values = {name: numbers for name, numbers in values.items() if name not in rates}
    calendar, positions, kept = _place(labels, times, offset, options, sheet)
    chosen = covariates.choose_covariates(sheet, names, values, positions, options)
    drivers = _encoded(sheet, chosen, values, options, grid.delimiter, monitor)
    if options.covariates.casefold() != "all":
        values = {name: numbers for name, numbers in values.items() if name not in chosen} or values
    if options.step != "auto" and options.combine == "sum" and times is not None:
        kept, values = transactions.whole_periods(times, kept, values, calendar, sheet.repairs)
    rows = Rows(labels, positions, values, drivers)
    series = gather(rows, kept, options, sheet.repairs, monitor)
    planned = min((c.lead for each in series for c in each.covariates if c.lead), default=0)
    _report(series, calendar, sheet.repairs, dated=timeline is not None)
    if country:
        series = _with_holidays(series, country, calendar)

    seasons = _seasons(series, calendar, options)
    every = list(sheet.columns)
    time_column = timeline.columns[0] if timeline else ""
    return Table(
        series,
        calendar,
        seasons,
        time_column,
        sheet.repairs,
        choices={
            "column": number_columns(sheet, names),
            "time": [*every, "none"],
            "id": [*every, "none"],
            "covariates": [*(name for name in names if [name] != list(values)), "all", "none"],
            "holidays": [] if isinstance(calendar, Steps) else list(holidays.countries()),
            "sheet": grid.sheets,
        },
        detected={
            "column": listed(values, 2),
            "time": ", ".join(timeline.columns) if timeline else "None",
            "id": ", ".join(ids) or "None",
            "covariates": listed(drivers, 2) or "None",
            "step": calendar.step,
            "season": listed(seasons) or "None",
        },
        excerpt=sheet.excerpt(
            dict.fromkeys(drivers, "covariate")
            | dict.fromkeys(values, "values")
            | dict.fromkeys(ids, "series")
            | dict.fromkeys(timeline.columns if timeline else (), "time")
        ),
        planned=min(planned, MAX_HORIZON),
    )


def _restarts(counter: np.ndarray) -> bool:
    """As week numbers do each year."""
    return bool(pd.Index(counter).has_duplicates and (np.diff(counter) < 0).any())


def _place(
    labels: np.ndarray,
    times: np.ndarray | None,
    offset: int | None,
    options: TableReading,
    sheet: Sheet,
) -> tuple[Calendar, np.ndarray, np.ndarray]:
    """The calendar, each row's position on it, and the indices of the rows to use."""
    counting = times is None
    if times is None:
        times = pd.Series(labels).groupby(labels).cumcount().to_numpy() + 1.0
    wanted = rows_from(options.start, times) if options.start else np.ones(len(times), bool)
    if not wanted.all():
        left_out = counted(int(np.count_nonzero(~wanted)), "row")
        sheet.repairs.append(f"Left out {left_out} before {options.start}.")
    if counting:
        return Steps(), Steps().positions(times), np.flatnonzero(wanted)
    lines = Sheet({}, sheet.lines[wanted], sheet.repairs)
    require_no_stray_time(times[wanted], lines)
    calendar = _calendar(times[wanted], offset, options)
    positions = calendar.positions(times)
    _require_one_row_each(labels[wanted], positions[wanted], lines, calendar, options)
    return calendar, positions, np.flatnonzero(wanted)


def _calendar(times: np.ndarray, offset: int | None, options: TableReading) -> Calendar:
    if options.step != "auto" and times.dtype.kind == "M":
        return period_calendar(options.step, offset)
    if calendar := find_calendar(times, offset):
        return calendar
    raise UserError(
        "The rows are not evenly spaced in time. Choose a period to gather them into.",
        Question("step", {step: f"By {step}" for step in ("hour", "day", "week", "month")}),
    )


def _require_one_row_each(
    labels: np.ndarray,
    positions: np.ndarray,
    sheet: Sheet,
    calendar: Calendar,
    options: TableReading,
) -> None:
    repeats = np.flatnonzero(pd.DataFrame({"label": labels, "at": positions}).duplicated())
    if not len(repeats):
        return
    time = calendar.labels(positions[repeats[:1]])[0]
    if options.combine == "ask":
        raise UserError(
            f"There are several rows for {time} (see line {sheet.lines[repeats[0]]}). Say how to "
            "combine them or, if they belong to different series, name the series column.",
            _COMBINE,
        )
    if not any("added up by" in repair for repair in sheet.repairs):
        verb = "added up" if options.combine == "sum" else "averaged"
        sheet.repairs.append(f"Rows for the same time, such as {time}, were {verb}.")


def _encoded(
    sheet: Sheet,
    chosen: Sequence[str],
    values: dict[str, np.ndarray],
    options: TableReading,
    delimiter: str,
    monitor: Monitor,
) -> dict[str, dict[str, np.ndarray]]:
    """The covariates as numbers, by the column that they come from."""
    everything = options.covariates.casefold() == "all"
    chosen = [
        name for name in chosen if [name] != list(values) and not (everything and is_code(name))
    ]
    unread = [name for name in number_columns(sheet, chosen) if name not in values]
    numbers = values | read_numbers(sheet, unread, options, delimiter, monitor)
    encoded = {n: covariates.encode(n, sheet.columns[n], numbers.get(n)) for n in chosen}
    if wordy := [name for name, columns in encoded.items() if not columns]:
        sheet.repairs.append(f"Too many different words to be covariates: {listed(wordy)}.")
    covariates.require_few([name for columns in encoded.values() for name in columns])
    return {name: columns for name, columns in encoded.items() if columns}


def _with_holidays(series: list[Series], country: str, calendar: Calendar) -> list[Series]:
    first, stop = min(each.first for each in series), max(each.end for each in series)
    counts = holidays.holidays_by_step(country, calendar, first, stop + MAX_HORIZON)
    return [with_covariate(each, HOLIDAYS, counts, first) for each in series]


def _seasons(series: list[Series], calendar: Calendar, options: TableReading) -> tuple[int, ...]:
    if options.season:
        return (options.season,) if options.season > 1 else ()
    if isinstance(calendar, Steps):
        return find_seasons(series)
    return usable_seasons(calendar.seasons, max(len(each.values) for each in series))


def _report(series: list[Series], calendar: Calendar, repairs: list[str], dated: bool) -> None:
    if missing := sum(int(np.isnan(each.values).sum()) for each in series):
        repairs.append(
            f"Filled {counted(missing, 'missing value')} for the model; they are never scored."
        )
    end = max(each.end for each in series)
    if dated and (early := [each.name for each in series if each.end < end]):
        last = calendar.labels(np.array([end - 1]))[0]
        repairs.append(
            f"These stop before {last} and are forecast from their own end: {listed(early)}."
        )
    if ahead := dict.fromkeys(c.name for each in series for c in each.covariates if c.lead):
        repairs.append(f"Known for the rows still to come, and so used ahead: {listed(ahead)}.")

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
from seqstudio.readers.tables.calendars import Calendar, Steps, find_calendar, period_calendar
from seqstudio.readers.tables.clock_changes import on_one_clock
from seqstudio.readers.tables.columns import number_columns, read_values, series_columns
from seqstudio.readers.tables.numbers import is_missing, is_number
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.reshaping import run_down
from seqstudio.readers.tables.seasons import find_season
from seqstudio.readers.tables.series import Series, Table
from seqstudio.readers.tables.sheet import TOTAL, Sheet, find_sheet
from seqstudio.readers.tables.timeline import Timeline, find_timeline

LEAST_VALUES = 3
_LEAST_TIMES_TO_SPOT_A_STRAY = 10
_MOST_POSITIONS = 50_000_000
_COMBINE = Question("combine", {"sum": "Add them up", "mean": "Average them"})


def read_table(path: Path, options: TableReading, monitor: Monitor) -> Table:
    monitor.phase("Reading the table")
    grid = read_grid(path, monitor, options.encoding, options.sheet)
    sheet = monitor.wait_for(lambda: run_down(find_sheet(grid)))
    monitor.phase("Reading the times")
    timeline = monitor.wait_for(partial(find_timeline, sheet, options))
    names = [name for name in sheet.columns if not timeline or name not in timeline.columns]
    kept = _data_rows(sheet, names, timeline)
    if len(kept) < len(sheet.lines):
        columns = {name: [cells[row] for row in kept] for name, cells in sheet.columns.items()}
        sheet = Sheet(dict(columns), sheet.lines[kept], sheet.repairs)
    times, offset = on_one_clock(timeline.times, kept, sheet.repairs) if timeline else (None, None)
    if timeline and timeline.times.note:
        sheet.repairs.append(timeline.times.note)

    ids = [sheet.find(options.id)] if options.id else series_columns(sheet, names, times)
    names = [name for name in names if name not in ids]
    if timeline and times is not None and times.dtype.kind != "M" and not ids and _restarts(times):
        sheet.repairs.append(f"“{timeline.columns[0]}” starts over, so rows were counted.")
        options = options.model_copy(update={"season": options.season or len(np.unique(times))})
        timeline = times = None
    values = read_values(sheet, names, options, grid.delimiter, monitor)
    labels = [" / ".join(row) for row in zip(*(sheet.columns[name] for name in ids), strict=True)]
    rows = pd.DataFrame({"label": labels or [""] * len(kept)})
    if times is None:
        calendar: Calendar = Steps()
        rows["position"] = rows.groupby("label").cumcount()
    else:
        _require_no_stray_time(times, sheet)
        calendar = _calendar(times, offset, options)
        rows["position"] = calendar.positions(times)
        _require_one_row_each(rows, sheet, calendar, options)
        if options.step != "auto" and options.combine == "sum":
            rows = _without_unfinished_period(rows, times, calendar, sheet)

    series = _gather(rows, values, options, sheet.repairs, monitor)
    # A second, longer cycle needs three repeats before it is more than noise.
    longest = max(len(each.values) for each in series)
    seasons = tuple(s for i, s in enumerate(calendar.seasons) if not i or longest > 3 * s)
    if options.season:
        seasons = (options.season,) if options.season > 1 else ()
    elif isinstance(calendar, Steps):
        seasons = find_season(series[0].history())
    _report_gaps(series, calendar, sheet.repairs, dated=timeline is not None)
    every = list(sheet.columns)
    choices = {"column": number_columns(sheet, names), "time": every, "id": every}
    time_column = timeline.columns[0] if timeline else ""
    return Table(
        series, calendar, seasons, time_column, sheet.repairs, {**choices, "sheet": grid.sheets}
    )


def _data_rows(sheet: Sheet, names: list[str], timeline: Timeline | None) -> np.ndarray:
    """All rows but totals and notes."""
    numeric = [sheet.columns[name] for name in number_columns(sheet, names)]
    first = next(iter(sheet.columns.values()))
    if timeline:
        suspects = np.flatnonzero(pd.isna(timeline.times.local)).tolist()
    else:
        suspects = [
            row for row, cell in enumerate(first) if not (is_number(cell) or is_missing(cell))
        ]
    dropped = []
    for row in suspects:
        has_numbers = any(is_number(cells[row]) for cells in numeric)
        is_total = any(TOTAL.fullmatch(cells[row]) for cells in sheet.columns.values())
        # A spreadsheet's total often has no label at all.
        is_footer = (
            row == len(first) - 1 and timeline and not any(map(str.isdigit, timeline.cells[row]))
        )
        if is_total or is_footer or (not has_numbers and (timeline or _is_trailing(row, numeric))):
            dropped.append(row)
        elif timeline:
            cell = timeline.cells[row]
            problem = f"“{cell}” is not a time like the others" if cell else "the time is missing"
            raise UserError(
                f"On line {sheet.lines[row]}, in “{timeline.columns[0]}”, {problem}. "
                "Correct that line or delete it."
            )
    if dropped:
        sheet.repairs.append(
            f"Left out {counted(len(dropped), 'total or note', 'totals or notes')} "
            f"(line {listed(dict.fromkeys(sheet.lines[dropped].tolist()))})."
        )
    return np.delete(np.arange(len(first)), dropped)


def _is_trailing(row: int, numeric: Sequence[Sequence[str]]) -> bool:
    return not any(is_number(cell) for cells in numeric for cell in cells[row : row + 20])


def _restarts(counter: np.ndarray) -> bool:
    """As week numbers do each year."""
    return bool(pd.Index(counter).has_duplicates and (np.diff(counter) < 0).any())


def _require_no_stray_time(times: np.ndarray, sheet: Sheet) -> None:
    """One mistyped year would become the end of the series, after a vast gap."""
    distinct = np.unique(times)
    if len(distinct) < _LEAST_TIMES_TO_SPOT_A_STRAY:
        return
    span = distinct[-2] - distinct[1]
    for stray, gap in (
        (distinct[0], distinct[1] - distinct[0]),
        (distinct[-1], distinct[-1] - distinct[-2]),
    ):
        if gap > span:
            raise UserError(
                f"The time on line {sheet.lines[np.argmax(times == stray)]} is far from all the "
                "others. Correct that line or delete it."
            )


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
    rows: pd.DataFrame, sheet: Sheet, calendar: Calendar, options: TableReading
) -> None:
    repeats = np.flatnonzero(rows.duplicated())
    if not len(repeats):
        return
    time = calendar.labels(rows["position"].to_numpy()[repeats[:1]])[0]
    if options.combine == "ask":
        raise UserError(
            f"There are several rows for {time} (see line {sheet.lines[repeats[0]]}). Say how to "
            "combine them or, if they belong to different series, name the series column.",
            _COMBINE,
        )
    verb = "added up" if options.combine == "sum" else "averaged"
    sheet.repairs.append(f"Rows for the same time, such as {time}, were {verb}.")


def _without_unfinished_period(
    rows: pd.DataFrame, times: np.ndarray, calendar: Calendar, sheet: Sheet
) -> pd.DataFrame:
    """The sum of half a month would look like a collapse."""
    if times.dtype.kind != "M" or len(np.unique(times)) < 2:
        return rows
    last = rows["position"].max()
    # It is finished if the data reaches its end about as closely as it reaches the other ends.
    latest = pd.Series(times).groupby(rows["position"].to_numpy()).max()
    short_by = calendar.times(latest.index.to_numpy() + 1) - latest.to_numpy()
    if len(short_by) < 2 or short_by[-1] <= short_by[:-1].max():
        return rows
    label = calendar.labels(np.array([last]))[0]
    sheet.repairs.append(f"Left out the unfinished last period, from {label}.")
    return rows[rows["position"] < last]


def _gather(
    rows: pd.DataFrame,
    values: dict[str, np.ndarray],
    options: TableReading,
    repairs: list[str],
    monitor: Monitor,
) -> list[Series]:
    groups = list(rows.groupby("label", sort=False))
    spans = sum(np.ptp(group["position"].to_numpy()) for _, group in groups)
    if spans * len(values) > _MOST_POSITIONS:
        raise UserError("The times are too far apart for their step. Look for a mistyped date.")
    series, short = [], []
    for label, group in monitor.track(groups, "Building the series"):
        for column, numbers in values.items():
            name = ": ".join(filter(None, [label, column if len(values) > 1 or not label else ""]))
            own = numbers[group.index]
            present = ~np.isnan(own) | (options.gaps == "zero")
            positions = group["position"].to_numpy()[present]
            if len(np.unique(positions)) < LEAST_VALUES:
                short.append(name)
                continue
            places = positions - positions.min()
            sums, counts = np.bincount(places, np.nan_to_num(own[present])), np.bincount(places)
            combined = sums if options.combine == "sum" else sums / np.maximum(counts, 1)
            # Where rows are events that get added up, a period with no row had no event.
            events = options.combine == "sum" and (
                options.step != "auto" or (counts > 1).mean() > 0.1
            )
            if options.gaps == "fill" and not events:
                combined[counts == 0] = np.nan
            series.append(Series(name, combined, int(positions.min())))
    if not series:
        raise UserError(
            f"That is too little data: a forecast needs at least {LEAST_VALUES} values."
        )
    if short:
        repairs.append(f"Left out for having under {LEAST_VALUES} values: {listed(short)}.")
    return series


def _report_gaps(series: list[Series], calendar: Calendar, repairs: list[str], dated: bool) -> None:
    if missing := sum(int(np.isnan(each.values).sum()) for each in series):
        repairs.append(
            f"Filled {counted(missing, 'missing value')} for the model; they are never scored."
        )
    end = max(each.first + len(each.values) for each in series)
    if dated and (early := [each.name for each in series if each.first + len(each.values) < end]):
        last = calendar.labels(np.array([end - 1]))[0]
        repairs.append(
            f"These stop before {last} and are forecast from their own end: {listed(early)}."
        )

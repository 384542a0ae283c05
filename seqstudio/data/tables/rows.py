"""Telling rows of data from totals, notes and mistyped times, and putting them on one clock."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.calendars import DAY, HOUR
from seqstudio.data.tables.cells import Column, is_missing, positions_by_code
from seqstudio.data.tables.numbers import is_number, parse_numbers
from seqstudio.data.tables.sheet import TOTAL, Sheet
from seqstudio.data.tables.spacing import sorted_distinct
from seqstudio.data.tables.timeline import Timeline
from seqstudio.data.tables.times import Precision, parse_times

_LEAST_TIMES_TO_SPOT_A_STRAY = 10
_LONGEST_SUBTOTAL = 400
_SUNDAY = 6
_YEAR = 365.25 * DAY


def without_last_total(sheet: Sheet) -> Sheet:
    """A row of totals may add up the years or dates too, and then seem to have a time."""
    count = len(sheet.lines)
    for column in list(sheet.columns.values())[:3]:
        if TOTAL.fullmatch(column[-1]) and column.codes[-1] > column.codes[:-1].max(initial=0):
            sheet.repairs.append(f"Left out the total on line {sheet.lines[-1]}.")
            return sheet.only(np.arange(count - 1))
    return sheet


def data_rows(sheet: Sheet, timeline: Timeline | None) -> np.ndarray:
    """All rows but totals, notes, and those for another kind of period than the rest."""
    first, count = next(iter(sheet.columns.values())), len(sheet.lines)
    used = timeline.columns if timeline else ()
    numeric = [sheet.columns[name] for name in sheet.numeric() if name not in used]
    if timeline:
        suspects = pd.isna(timeline.times.local)
    else:
        suspects = first.where(lambda cell: not is_missing(cell) and not is_number(cell))
    if not suspects.any() or sheet.is_grid:
        return _of_one_period(np.flatnonzero(~suspects), timeline, sheet)
    rows = np.flatnonzero(suspects)
    has_numbers = np.zeros(count, bool)
    has_numbers[rows] = np.any([each.take(rows).where(is_number) for each in numeric], axis=0)
    last = np.flatnonzero(~suspects | (has_numbers & (not timeline))).max(initial=0)
    dropped = suspects & ~has_numbers & (bool(timeline) | (np.arange(count) > last))
    for row in np.flatnonzero(suspects & ~dropped).tolist():
        cell = sheet.columns[used[0]][row] if timeline else first[row]
        labels = (each[row] for each in sheet.columns.values()) if timeline else [cell]
        # A spreadsheet's total often has no label at all.
        is_footer = timeline and row > last and count - last < 12 and not re.search(r"\d", cell)
        if is_footer or any(map(TOTAL.fullmatch, labels)):
            dropped[row] = True
        elif timeline and not _sums_rows_above(row, dropped, numeric):
            written = " ".join(sheet.columns[name][row] for name in used)
            problem = (
                f"“{written}” is not a time like the others" if cell else "the time is missing"
            )
            raise UserError(
                f"On line {sheet.lines[row]}, in “{used[0]}”, {problem}. "
                "Correct that line or delete it."
            )
        else:
            dropped[row] = bool(timeline)
    if dropped.any():
        sheet.repairs.append(
            f"Left out {counted(int(dropped.sum()), 'total or note', 'totals or notes')} "
            f"(line {listed(pd.unique(sheet.lines[dropped]))})."
        )
    return _of_one_period(np.flatnonzero(~dropped), timeline, sheet)


def _sums_rows_above(row: int, dropped: np.ndarray, numeric: Sequence[Column]) -> bool:
    """A subtotal, under a label such as “Q1”, or under none."""
    above = np.arange(row, max(row - _LONGEST_SUBTOTAL, -1), -1)
    cells = next(each for each in reversed(numeric) if is_number(each[row]))
    for mark in ".,":
        total, *parts = parse_numbers("", cells.take(above[~dropped[above]]), mark, mark)
        if np.isclose(np.nancumsum(parts)[1:], total, rtol=1e-4).any():
            return True
    return False


def _of_one_period(rows: np.ndarray, timeline: Timeline | None, sheet: Sheet) -> np.ndarray:
    """Among months, the years and quarters are totals; and so are months among days."""
    if not timeline or not np.ptp(precision := timeline.times.precision[rows]):
        return rows
    times = timeline.times.local[rows]
    # A spreadsheet writes some months as their first day, and midnight with no time.
    dated = precision >= Precision.DAY
    daily = (times[dated] != times[dated].astype("datetime64[M]")).any()
    precision = np.where(dated, Precision.DAY if daily else Precision.MONTH, precision)
    usual = Precision(int(np.bincount(precision).argmax()))
    for other in Precision:
        if other != usual and len(lines := sheet.lines[rows[precision == other]]):
            sheet.repairs.append(
                f"The rows are {usual.name.lower()}s, so the figures for "
                f"{counted(len(lines), other.name.lower())} were left out (from line {lines[0]})."
            )
    return rows[precision == usual]


def rows_from(start: str, times: np.ndarray) -> np.ndarray:
    """Which rows are at or after the date, or step number, that the user typed."""
    if times.dtype.kind != "M":
        edge = float(start) if start.replace(".", "", 1).isdecimal() else np.nan
        example = "a step number, since the table has no dates"
    else:
        example = "year first, such as 2021, 2021-03 or 2021-03-15"
        try:
            edge = parse_times(Column([start])).local[0]
        except UserError:
            edge = np.nan
    if pd.isna(edge):
        raise UserError(f"History cannot start at “{start}”. Write it as {example}.")
    if not (times >= edge).any():
        raise UserError(f"The table has nothing from {start} on. Choose an earlier start.")
    return times >= edge


def require_no_stray_time(times: np.ndarray, lines: np.ndarray, one_series: bool) -> None:
    """A mistyped year would become the end of the series, after a vast gap."""
    distinct = sorted_distinct(times)
    if len(distinct) < _LEAST_TIMES_TO_SPOT_A_STRAY:
        return
    if one_series and times.dtype.kind == "M" and len(wrong := _in_the_wrong_year(times)):
        first, last = lines[wrong[[0, -1]]]
        where = f"lines {first} to {last}" if last > first else f"line {first}"
        raise UserError(
            f"The year on {where} is far from that of the rows nearby "
            f"({counted(len(wrong), 'row')}, from {times[wrong[0]].astype('datetime64[D]')}). "
            "Correct the year, or delete those rows."
        )
    span = distinct[-2] - distinct[1]
    for stray, neighbour in (distinct[:2], distinct[:-3:-1]):
        if abs(stray - neighbour) > span:
            raise UserError(
                f"The time on line {lines[np.argmax(times == stray)]} is far from all the "
                "others. Correct that line or delete it."
            )


def _in_the_wrong_year(times: np.ndarray) -> np.ndarray:
    """A short run of rows that would follow on from the others, but for whole years."""
    steps = np.diff(times).astype(np.int64)
    usual = np.median(steps[steps != 0])
    leaps = np.rint((steps - usual) / _YEAR)
    leaps[np.abs(steps - usual - leaps * _YEAR) > 3 * DAY + abs(usual) / 2] = 0
    if abs(usual) > 32 * DAY or not 0 < np.count_nonzero(leaps) <= 2:
        return np.array([], int)
    shifts = np.append(0, leaps.cumsum())
    wrong = np.flatnonzero(shifts != np.median(shifts))
    in_order = (steps[leaps == 0] * usual >= 0).all()
    # A step forward alone is a year that is missing, unless it leaves a few rows far off.
    backwards = (leaps * usual < 0).any()
    far = len(wrong) <= 0.15 * len(times) and np.abs(steps).max() > abs(usual) * len(times)
    return wrong if in_order and (far or (backwards and 3 * len(wrong) < len(times))) else wrong[:0]


def on_one_clock(
    local: np.ndarray, offsets: np.ndarray | None, series: np.ndarray, measured: np.ndarray
) -> tuple[np.ndarray, int | None]:
    """Times in which daylight saving neither skips nor repeats an hour.

    They are on the clock of the latest value, whose UTC offset comes second if the file gives it.
    """
    if offsets is None:
        shifted = local.copy()
        if local.dtype.kind == "M" and (local.astype(np.int64) % DAY).any():
            for rows in positions_by_code(series):
                shifted[rows] = _without_clock_changes(local[rows], measured[rows])
        return shifted, None
    utc = local - offsets.astype("timedelta64[m]")
    latest = int(offsets[np.where(measured, utc, utc.min()).argmax()])
    # Daily readings follow the wall clock, whatever the offset does.
    if not np.ptp(local.astype(np.int64) % DAY):
        return local, latest
    return utc + np.timedelta64(latest, "m"), latest


def _without_clock_changes(local: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """With no offsets, a change shows as an hour repeated or skipped early on a Sunday."""
    steps = np.diff(local).astype(np.int64)
    if not len(steps) or not 0 < abs(usual := np.median(steps)) <= HOUR:
        return local
    if usual < 0:
        return _without_clock_changes(local[::-1], measured[::-1])[::-1]
    rows = np.flatnonzero(np.abs(steps - usual) == HOUR) + 1
    after = pd.DatetimeIndex(local[rows])
    rows = rows[
        (after.dayofweek == _SUNDAY) & (after.hour <= 3) & after.month.isin([3, 4, 9, 10, 11])
    ]
    jumps = np.zeros(len(local), np.int64)
    jumps[rows] = steps[rows - 1] - usual
    if not (jumps < 0).any():
        return local
    total = jumps.cumsum()
    shifted = local + (total[np.flatnonzero(measured).max(initial=0)] - total).astype("m8[ms]")
    return local if pd.Index(shifted).has_duplicates else shifted

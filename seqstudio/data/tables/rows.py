"""Telling a table's rows of data from totals, notes and void rows, and checking their times."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.calendars import DAY, HOUR, sorted_distinct
from seqstudio.data.tables.cells import Column, is_missing, positions_by_code
from seqstudio.data.tables.keywords import TOTAL
from seqstudio.data.tables.numbers import DECIMAL_MARKS, is_number, parse_numbers
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.sheet import ROWS_TO_COMPARE, Records, Sheet
from seqstudio.data.tables.time_columns import TimeColumns, find_time_columns
from seqstudio.data.tables.times import Precision, parse_typed_time

_LEAST_TIMES_FOR_OUTLIERS = 10
_LONGEST_SUBTOTAL = 400
_SUNDAY = 6
_YEAR = 365.25 * DAY
_VOID = re.compile(
    "(wc-)?(cancell?ed|declined|failed|voided|reverted|refunded)|storniert|annulée?|cancelado"
    "|отмен[её]н[ао]?|已取消|已退款|交易关闭|キャンセル",
    re.IGNORECASE,
)
_BALANCE = re.compile(
    r"(opening|closing|previous|new) balance|balance (brought|carried) forward|(anfangs|end)saldo"
    r"|(alter|neuer) (saldo|kontostand)|(ancien|nouveau) solde|saldo (inicial|final|anterior)",
    re.IGNORECASE,
)


def read_records(sheet: Sheet, options: TableReading) -> tuple[Records, tuple[str, ...]]:
    """The rows of data with their times, and the columns that give those."""
    whole, sheet = sheet, _without_last_total(sheet)
    time = find_time_columns(sheet, options)
    rows = _data_rows(sheet, time)
    if not len(rows):
        raise UserError("There are no rows of values. Add some under the header.")
    used = time.columns if time else ()
    totals = whole.numbers_in(np.delete(np.arange(len(whole.lines)), rows), used)
    sheet = replace(sheet, left_out=sheet.left_out + totals)
    records = Records(sheet, DECIMAL_MARKS[options.decimal])
    if time:
        records.times, records.offsets = time.times.local, time.times.offset_minutes
        records.date_order = time.times.order
        if time.times.note:
            sheet.repairs.append(time.times.note)
    records.keep(rows)
    return records, used


def drop_void_rows(records: Records, names: Sequence[str], options: TableReading) -> None:
    """Leave out cancelled orders, declined payments, and balances that are written as rows.

    If the settings keep them, that is reported instead.
    """
    for name in names:
        column = records.sheet.columns[name]
        words = column.distinct() if column.codes.max() < ROWS_TO_COMPARE else []
        is_status = len(words) <= 12
        void = [w for w in words if _BALANCE.fullmatch(w) or (is_status and _VOID.fullmatch(w))]
        rows = np.isin(column.codes, [words.index(word) for word in void])
        if not void or rows.mean() >= 0.5:
            continue
        which = f"{counted(int(rows.sum()), 'row')} marked {listed(void)} in “{name}”"
        if options.cancelled == "keep":
            records.sheet.repairs.append(
                f"The sums include {which}. To leave them out, set “cancelled” to “drop”."
            )
        else:
            records.sheet.repairs.append(
                f"Left out {which}. To keep them, set “cancelled” to “keep”."
            )
            records.keep(np.flatnonzero(~rows))


def drop_rows_before(start: str, records: Records) -> None:
    """Leave out the rows before the date, or step number, that the user typed."""
    if records.known_times.dtype.kind != "M":
        edge = float(start) if start.replace(".", "", 1).isdecimal() else np.nan
        example = "a step number, since the table has no dates"
    else:
        example = "year first, such as 2021, 2021-03 or 2021-03-15"
        typed = parse_typed_time(start, records.date_order)
        edge = typed.local[0] if typed else np.nan
    if pd.isna(edge):
        raise UserError(f"History cannot start at “{start}”. Write it as {example}.")
    if not len(rows := np.flatnonzero(records.known_times >= edge)):
        raise UserError(f"The table has nothing from {start} on. Choose an earlier start.")
    if left_out := len(records) - len(rows):
        records.sheet.repairs.append(f"Left out {counted(left_out, 'row')} before {start}.")
        records.keep(rows)


def remove_daylight_saving(records: Records, value_columns: Sequence[str]) -> int | None:
    """Shift the times so that daylight saving neither skips nor repeats an hour.

    They end on the clock of the latest value, whose UTC offset is returned if the file gives it.
    """
    local, offsets, measured = (
        records.known_times,
        records.offsets,
        records.has_numbers(value_columns),
    )
    if offsets is not None:
        utc = records.utc_times()
        latest = int(offsets[np.where(measured, utc, utc.min()).argmax()])
        # Daily readings follow the wall clock, whatever the offset does.
        if np.ptp(local.astype(np.int64) % DAY):
            records.times = utc + np.timedelta64(latest, "m")
        return latest
    if local.dtype.kind == "M" and (local.astype(np.int64) % DAY).any():
        records.times = local.copy()
        for rows in positions_by_code(records.series):
            records.times[rows] = _without_clock_changes(local[rows], measured[rows])
        if (records.times != local).any():
            note = "The clocks went back, and both readings of the repeated hour were kept."
            records.sheet.repairs.append(note)
    return None


def require_no_mistyped_time(records: Records) -> None:
    """Refuse a time far from the rest, which would end the series after a vast gap."""
    times, lines, one_series = records.known_times, records.sheet.lines, len(records.labels) == 1
    distinct = sorted_distinct(times)
    if len(distinct) < _LEAST_TIMES_FOR_OUTLIERS:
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
    for outlier, neighbour in (distinct[:2], distinct[:-3:-1]):
        if abs(outlier - neighbour) > span:
            raise UserError(
                f"The time on line {lines[np.argmax(times == outlier)]} is far from all the "
                "others. Correct that line or delete it."
            )


def _without_last_total(sheet: Sheet) -> Sheet:
    """Drop a last row of totals, which may add up the dates too and so seem to have a time."""
    count = len(sheet.lines)
    for column in list(sheet.columns.values())[:3]:
        if TOTAL.fullmatch(column[-1]) and column.codes[-1] > column.codes[:-1].max(initial=0):
            sheet.repairs.append(f"Left out the total on line {sheet.lines[-1]}.")
            return sheet.only(np.arange(count - 1))
    return sheet


def _data_rows(sheet: Sheet, time: TimeColumns | None) -> np.ndarray:
    """All rows but totals, notes, and those for another kind of period than the rest."""
    first, count = next(iter(sheet.columns.values())), len(sheet.lines)
    used = time.columns if time else ()
    numeric = [sheet.columns[name] for name in sheet.numeric() if name not in used]
    if time:
        suspects = pd.isna(time.times.local)
    else:
        suspects = first.where(lambda cell: not is_missing(cell) and not is_number(cell))
    if not suspects.any() or sheet.is_grid:
        return _of_one_period(np.flatnonzero(~suspects), time, sheet)
    rows = np.flatnonzero(suspects)
    has_numbers = np.zeros(count, bool)
    has_numbers[rows] = np.any([each.take(rows).where(is_number) for each in numeric], axis=0)
    last = np.flatnonzero(~suspects if time else ~suspects | has_numbers).max(initial=0)
    dropped = suspects & ~has_numbers
    if not time:
        dropped[: last + 1] = False  # Among numbered rows, a word stands for a missing value.
    for row in np.flatnonzero(suspects & ~dropped).tolist():
        cell = sheet.columns[used[0]][row] if time else first[row]
        labels = (each[row] for each in sheet.columns.values()) if time else [cell]
        # A spreadsheet's total often has no label at all.
        is_footer = time and row > last and count - last < 12 and not re.search(r"\d", cell)
        if is_footer or any(map(TOTAL.fullmatch, labels)):
            dropped[row] = True
        elif time and not _sums_rows_above(row, dropped, numeric):
            written = " ".join(sheet.columns[name][row] for name in used)
            problem = (
                f"“{written}” is not a time like the others" if cell else "the time is missing"
            )
            raise UserError(
                f"On line {sheet.lines[row]}, in “{used[0]}”, {problem}. "
                "Correct that line or delete it."
            )
        else:
            dropped[row] = bool(time)
    if dropped.any():
        sheet.repairs.append(
            f"Left out {counted(int(dropped.sum()), 'total or note', 'totals or notes')} "
            f"(line {listed(pd.unique(sheet.lines[dropped]))})."
        )
    return _of_one_period(np.flatnonzero(~dropped), time, sheet)


def _sums_rows_above(row: int, dropped: np.ndarray, numeric: Sequence[Column]) -> bool:
    """Whether a row is a subtotal, under a label such as “Q1” or under none."""
    above = np.arange(row, max(row - _LONGEST_SUBTOTAL, -1), -1)
    cells = next(each for each in reversed(numeric) if is_number(each[row]))
    for mark in ".,":
        total, *parts = parse_numbers("", cells.take(above[~dropped[above]]), mark, mark)
        if np.isclose(np.nancumsum(parts)[1:], total, rtol=1e-4).any():
            return True
    return False


def _of_one_period(rows: np.ndarray, time: TimeColumns | None, sheet: Sheet) -> np.ndarray:
    """The rows for the usual kind of period. Among months, years and quarters are totals."""
    if not time or not np.ptp(precision := time.times.precision[rows]):
        return rows
    times = time.times.local[rows]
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


def _without_clock_changes(local: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Undo changes that show only as an hour repeated or skipped early on a Sunday."""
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

"""Finding the time of each row: in one column, or split over several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.data.tables import keywords
from seqstudio.data.tables.calendars import sorted_distinct
from seqstudio.data.tables.cells import Column
from seqstudio.data.tables.numbers import is_number, parse_numbers
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.sheet import Sheet, is_unnamed
from seqstudio.data.tables.times import (
    NO_TIME,
    SPREADSHEET_EPOCH,
    Precision,
    Times,
    dates,
    full_years,
    is_clock,
    is_date,
    is_time,
    mondays,
    parse_times,
)

_MOST_COLUMNS = 30
_PART = re.compile(r"([MQW]|Qtr ?|KW ?)?0*(\d{1,3})(?:\.0+)?", re.IGNORECASE)
# What each part of a time refines, the precision that it gives, and the ends of its cycle.
_PARTS = {
    "month": ({Precision.YEAR, Precision.QUARTER}, Precision.MONTH, range(12, 14)),
    "day": ({Precision.MONTH}, Precision.DAY, range(28, 32)),
    "day of the year": ({Precision.YEAR}, Precision.DAY, range(365, 367)),
    "week": ({Precision.YEAR, Precision.MONTH}, Precision.WEEK, range(52, 54)),
    "quarter": ({Precision.YEAR}, Precision.QUARTER, range(4, 5)),
    "hour": ({Precision.DAY}, Precision.CLOCK, range(18, 25)),
    "minute": ({Precision.CLOCK}, Precision.CLOCK, range(30, 60)),
}


@dataclass(frozen=True)
class TimeColumns:
    """The columns that give the time, the one with the year first, and each row's time."""

    columns: tuple[str, ...]
    times: Times


def find_time_columns(sheet: Sheet, options: TableReading) -> TimeColumns | None:
    """The columns that give each row's time. None if the rows have no times."""
    if options.time.casefold() == "none":
        return None
    if options.time:
        return _from_given_columns(sheet, sheet.find_all(options.time), options.date_order)
    names = [name for name in sheet.columns if name.casefold() != options.column.casefold()]
    names = names[:_MOST_COLUMNS] + [n for n in names[_MOST_COLUMNS:] if keywords.TIME.fullmatch(n)]
    constant = None
    for name, times in _candidates(sheet, names, options.date_order):
        found = _with_parts(TimeColumns((name,), times), sheet, names, given=False)
        # A column such as “Last updated” has one time for all rows.
        if np.ptp(found.times.local[~pd.isna(found.times.local)]):
            return found
        constant = constant or found
    for name in filter(keywords.TIME.fullmatch, [] if constant else names):
        column = sheet.columns[name]
        if column.is_mostly(lambda cell: re.search(r"\d", cell) and not is_number(cell)):
            sheet.repairs.append(
                f"“{name}” could not be read as dates (“{column.sample[0]}”), so rows were counted."
            )
    return constant


def _from_given_columns(sheet: Sheet, names: list[str], order: str) -> TimeColumns:
    for name in sorted(names, key=lambda name: not sheet.columns[name].is_mostly(is_time)):
        if times := _read(sheet, name, order, named=True):
            found, given = TimeColumns((name,), times), len(names) > 1
            if given or _usual_precision(times) > Precision.YEAR:
                found = _with_parts(found, sheet, names if given else list(sheet.columns), given)
            if not (names := [name for name in names if name not in found.columns]):
                return found
            break
    example = next(iter(sheet.columns[names[0]].sample), "")
    raise UserError(f"“{names[0]}” does not hold times that can be read, such as “{example}”.")


def _candidates(sheet: Sheet, names: list[str], order: str) -> Iterator[tuple[str, Times]]:
    """Columns read as times: written dates, then numbers under a fitting heading, then others."""
    written = [name for name in names if sheet.columns[name].is_mostly(is_date)]
    written.sort(key=lambda name: round(sheet.columns[name].empty.mean(), 2))
    written.sort(key=lambda name: bool(keywords.CODE.fullmatch(name)))  # Receipt Y2001 is no year.
    others = [name for name in names if name not in written and len(sheet.columns) > 1]
    named = [
        n for n in others if keywords.TIME.fullmatch(n) or keywords.time_part_named(n) == "year"
    ]
    # Of a date and the year that it falls in, the longer says more.
    named.sort(key=lambda name: -len(next(iter(sheet.columns[name].sample), "").partition(".")[0]))
    unnamed = [
        name for name in others[:6] if name not in named and not keywords.CODE.fullmatch(name)
    ]
    counters = []
    for name in written + named + unnamed:
        if times := _read(sheet, name, order, name not in unnamed):
            if times.local.dtype.kind == "M":
                yield name, times
            else:
                counters.append((name, times))
    yield from counters


def _read(sheet: Sheet, name: str, order: str, named: bool) -> Times | None:
    """A column as times. Numbers need a heading that says so, or to run on as times do."""
    column = sheet.columns[name]
    upper = column.empty[: min(len(column) // 2, 1000)]
    # Empty cells all along the column, and not just notes at its foot.
    merged = len(upper) > 0 and not upper[0] and upper.mean() > 0.4
    column = column.filled_down() if merged else column
    times = parse_times(column, order) if column.is_mostly(is_time) else None
    if times and np.isnat(times.local[column.where(is_time)]).mean() > 0.4:
        times = None
    if column.is_mostly(is_number):
        times = _from_numbers(name, column, times, named)
    if times and merged:
        times = replace(times, note=f"Empty cells in “{name}” were given the time above them.")
    return times


def _from_numbers(name: str, column: Column, written: Times | None, named: bool) -> Times | None:
    """Years, 20240131 and its like, Unix times, spreadsheet day numbers, or step numbers."""
    numbers = parse_numbers(name, column, "", ".")
    present = ~np.isnan(numbers)
    values = numbers[present]
    steps = np.diff(sorted_distinct(values))
    if not len(values) or np.abs(values).max() > 1e15:
        return None
    step = float(np.median(steps)) if len(steps) else 0.0
    even = step > 0 and np.mean(np.isclose(steps, step, rtol=0.05)) >= 0.8
    is_sequence = even and np.mean(np.abs(np.diff(values)) <= 1.05 * step) >= 0.6
    low, high, whole = values.min(), values.max(), bool((values % 1 == 0).all())
    if whole and low > 1e5 and not written:  # Such as 20240131.0 or 20,240,131.
        written = parse_times(Column(np.where(present, numbers, 0).astype(np.int64).astype(str)))
    # A year and a week or month, as in 202436 or 2024.09.
    pairs = np.rint(values * 100 if high < 3000 else values).astype(np.int64)
    if keywords.WEEK.fullmatch(name) and 190_000 < pairs.min() <= pairs.max() < 210_000:
        read, precision = mondays(pairs // 100, pairs % 100), Precision.WEEK
    elif named and not whole and 1500 < low < high < 2201 and _are_months(values):
        read, precision = dates(pairs // 100, pairs % 100), Precision.MONTH
    elif written and not np.isnat(own := written.local[present]).any() and _are_likely(own):
        # Chance does not make many numbers of six digits or more all valid dates.
        return written if named or is_sequence or (low > 1e5 and len(values) > 7) else None
    elif not (named or is_sequence):
        return None
    elif (1000 if named else 1500) <= low <= high <= 2200 and (
        whole or round(12 * step, 1) in (1, 3)
    ):
        months = ((values - 1970) * 12 + 0.1) // 1
        read = months.astype(np.int64).astype("M8[M]")
        precision = Precision.YEAR if whole else Precision.MONTH
    elif 1e8 < low <= high < 5e9 or 1e11 < low <= high < 5e12:
        read = (values * (1000 if high < 5e9 else 1)).round().astype("datetime64[ms]")
        precision = Precision.CLOCK
    elif named and 10_000 < low <= high < 80_000:
        read = SPREADSHEET_EPOCH + (values * 86_400).round().astype("timedelta64[s]")
        precision = Precision.DAY if whole else Precision.CLOCK
    elif named and whole and (short := _short_dates(name, values)) is not None:
        read, precision = short, Precision.DAY if low > 1e5 else Precision.YEAR
    else:
        return Times(numbers, np.zeros(len(numbers), np.int8)) if named and even else None
    times = np.full(len(numbers), NO_TIME)
    times[present] = read
    return Times(times, np.full(len(times), precision, np.int8))


def _are_months(values: np.ndarray) -> bool:
    """Whether the decimals are months, as in 2024.01. A spreadsheet shows October as 2024.1."""
    return set(np.round(values % 1 * 100, 3).tolist()) <= set(range(1, 13))


def _are_likely(times: np.ndarray) -> bool:
    return bool(np.datetime64("1500") <= times.min() <= times.max() < np.datetime64("2201"))


def _short_dates(name: str, values: np.ndarray) -> np.ndarray | None:
    """Dates from numbers such as 240131, or from years such as 98 that repeat for their months."""
    numbers = values.astype(np.int64)
    if keywords.time_part_named(name) == "year" and 0 <= numbers.min() <= numbers.max() < 100:
        return dates(full_years(numbers)) if pd.Index(numbers).has_duplicates else None
    if not 1e5 < numbers.min() <= numbers.max() < 1e6:
        return None
    read = dates(full_years(numbers // 10_000), numbers // 100 % 100, numbers % 100)
    return None if np.isnat(read).any() else read


def _usual_precision(times: Times) -> Precision:
    return Precision(int(np.bincount(times.precision[~pd.isna(times.local)], minlength=1).argmax()))


def _with_parts(found: TimeColumns, sheet: Sheet, names: list[str], given: bool) -> TimeColumns:
    """While rows share a time, make it finer with a column of months, days, hours and so on."""
    indices, last = {name: index for index, name in enumerate(sheet.columns)}, ""
    start = indices[found.columns[0]]
    names = sorted(names, key=lambda name: (abs(indices[name] - start), -indices[name]))
    for part, (refines, precision, _) in _PARTS.items():
        times = found.times
        if times.local.dtype.kind != "M" or _usual_precision(times) not in refines:
            continue
        if (part == "minute" and last != "hour") or not (given or _has_repeats(times.local)):
            continue
        for name in (name for name in names if name not in found.columns):
            column = sheet.columns[name]
            named = given or abs(indices[name] - start) == 1 or keywords.TIME.fullmatch(name)
            may_be_clock = part == "hour" and named and not keywords.RATE.search(name)
            if may_be_clock and column.is_mostly(is_clock):
                local = times.local + (parse_times(column).local - np.datetime64("1970"))
                precisions = np.full_like(times.precision, precision)
                finer = replace(times, local=local, precision=precisions)
                return TimeColumns((*found.columns, name), finer)
            if (numbers := _part_numbers(part, name, column, given)) is not None:
                found, last = (
                    TimeColumns((*found.columns, name), _refined(times, part, numbers)),
                    part,
                )
                break
    return found


def _has_repeats(times: np.ndarray) -> bool:
    present = times[~np.isnat(times)]
    return len(sorted_distinct(present)) < 0.9 * len(present)


def _part_numbers(part: str, name: str, column: Column, given: bool) -> np.ndarray | None:
    """A column as that part of a time, with -1 for other cells. None if it is no such part."""
    ends = _PARTS[part][2]

    def number(cell: str) -> int:
        found = _PART.fullmatch(cell)
        value = int(found[2]) if found else keywords.month_number(cell) if part == "month" else None
        fits = not found or (found[1] or part)[0].lower().replace("k", "w") == part[0]
        return value if value is not None and value <= ends[-1] and fits else -1

    if not column.is_mostly(lambda cell: number(cell) >= 0):
        return None
    numbers = np.array([number(cell) for cell in column.distinct()], np.int16)[column.codes]
    hint = keywords.time_part_named(name)
    if hint == part or column.is_mostly(lambda cell: not is_number(cell)):
        return numbers
    # With no heading to say so, it must count through its cycle, as shop numbers could too.
    steps = np.abs(np.diff(numbers[numbers >= 0]))
    moves = np.where(steps >= ends[0] - 1, 1, steps)[steps > 0]
    free = given or is_unnamed(name) or keywords.TIME.fullmatch(name)
    # Some months of daily rows do not get to the end of the year.
    slow = part == "month" and len(moves) < len(steps) / 20 and (free or len(name) <= 2)
    if not len(moves) or not (slow or numbers.max() in ends):
        return None
    step = np.median(moves) if part in ("hour", "minute") else 1
    other = hint not in ("", part.split()[0]) or keywords.is_key_name(name)
    cycles = np.mean(moves == step) >= 0.6 and (free or part != "quarter")
    return numbers if cycles and not other else None


def _refined(times: Times, part: str, numbers: np.ndarray) -> Times:
    """The times with a finer part. Rows without it, such as a year's total, stay as they are."""
    note, known = times.note, (numbers >= 0) & ~np.isnat(times.local)
    months = np.where(known, times.local.astype("datetime64[M]").astype(np.int64), 0)
    years = 1970 + months // 12
    if part == "month":
        known &= (numbers >= 1) & (numbers <= 12)
        # A fiscal year that starts in April ends in the next calendar year.
        wraps = (numbers[:-1] == 12) & (numbers[1:] == 1) & (np.diff(years) == 0)
        if wraps.any() and numbers[0] > 1 and (np.diff(years) != 0)[numbers[1:] == 1].sum() == 0:
            years[numbers < numbers[0]] += 1
            note = "Each fiscal year was taken to start in the year that it is named for."
        local = dates(years, numbers)
    elif part == "quarter":
        local = dates(years, 3 * numbers - 2)
    elif part == "week":
        local = mondays(years, numbers)
    elif part == "day":
        local = dates(years, months % 12 + 1, numbers)
    else:
        unit = {"day of the year": "D", "hour": "h", "minute": "m"}[part]
        elapsed = numbers - 1 if unit == "D" else numbers
        local = times.local + elapsed.astype(f"timedelta64[{unit}]")
    precision = np.where(known, np.int8(_PARTS[part][1]), times.precision)
    return replace(times, local=np.where(known, local, times.local), precision=precision, note=note)

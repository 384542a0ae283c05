"""Turning tables that run across the page into tables that run down it."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from seqstudio.readers.tables.columns import names_series
from seqstudio.readers.tables.headers import YEAR, is_part_of_a_year
from seqstudio.readers.tables.numbers import is_number, parse_numbers
from seqstudio.readers.tables.sheet import (
    TOTAL,
    Sheet,
    filled_down,
    is_time_heading,
    month_heading,
    mostly,
    sample_of,
)
from seqstudio.readers.tables.times import CLOCK_ALONE, looks_like_time

_LEAST_STEPS_ACROSS = 30
_DECORATED_TIME = re.compile(r"(?:F?Y|X)?(\d{4})(?: \[YR\d+\])?|X(\d+(?:\.\d+){1,2})")
# “Total rainfall” may be a series like any other.
_QUALIFIED_TOTAL = re.compile(r"(total|sum|mean|average|avg) +(?!result)[^\W\d].*(?<!total)", re.I)
_QUARTER = re.compile(r"(q|qtr ?)[1-4]", re.IGNORECASE)


def run_down(sheet: Sheet) -> Sheet:
    """Give back `sheet` itself if its times already run down it."""
    if unrolled := _from_a_grid(sheet) or _from_an_outline(sheet) or _from_side_by_side(sheet):
        return unrolled
    names = list(sheet.columns)
    times = [name for name in names if is_time_heading(_bare_time(name))]
    first = sample_of(sheet.columns[names[0]])
    labelled = not any(is_number(cell) or looks_like_time(cell) for cell in first)
    if len(times) >= 3 and (labelled or names_series(names[0]) or names[0] in times):
        return _transposed(sheet, times, dated=True)
    numeric = [name for name in names[1:] if all(map(is_number, sample_of(sheet.columns[name])))]
    # Headings such as V2, V3, ... or none at all: steps, and not the names of measures.
    numbered = len({name.rstrip("0123456789") for name in numeric}) == 1
    if labelled and numbered and len(numeric) == len(names) - 1 >= _LEAST_STEPS_ACROSS:
        return _transposed(sheet, numeric, dated=False)
    months = [name for name in names if month_heading(name)]
    if len(months) >= 3 and labelled and len(numeric) >= len(months):
        return _transposed(sheet, months, dated=False)
    return sheet


def _bare_time(name: str) -> str:
    found = _DECORATED_TIME.fullmatch(name)
    return found[1] or found[2] if found else name


def _transposed(sheet: Sheet, steps: list[str], dated: bool) -> Sheet:
    labels = [
        cells
        for name, cells in sheet.columns.items()
        if name not in steps and (names_series(name) or not all(map(is_number, sample_of(cells))))
    ]
    labels[:-1] = map(filled_down, labels[:-1])
    columns = {"Time": tuple(map(_bare_time, steps))} if dated else {}
    repairs = [*sheet.repairs, "Each row was read as one series."]
    rows = list(zip(*(sheet.columns[name] for name in steps), strict=True))
    names = [list(filter(None, (label[index] for label in labels))) for index in range(len(rows))]
    suspects = [any(map(TOTAL.fullmatch, [" / ".join(parts), *parts[-1:]])) for parts in names]
    for index, (line, cells) in enumerate(zip(sheet.lines, rows, strict=True)):
        name = " / ".join(names[index]) or f"Line {line}"
        is_total = suspects[index] and len(rows) > 1
        if is_total and (not _QUALIFIED_TOTAL.fullmatch(name) or _adds_up(rows, suspects, index)):
            repairs.append(f"Left out line {line} (“{name}”), which is a total.")
        elif any(cells):
            columns[f"{name} (line {line})" if name in columns else name] = cells
    return Sheet(dict(columns), np.arange(1, len(steps) + 1), repairs)


def _adds_up(rows: Sequence[Sequence[str]], suspects: Sequence[bool], index: int) -> bool:
    """Whether it is the sum or the mean of a run of rows above or below it."""
    step = next((place for place, cell in enumerate(rows[index]) if is_number(cell)), 0)
    for mark in ".,":
        numbers = parse_numbers("", [row[step] for row in rows], mark, mark)
        for side in (range(index - 1, -1, -1), range(index + 1, len(rows))):
            sums = np.nancumsum(numbers[[row for row in side if not suspects[row]]])
            means = sums / np.arange(1, len(sums) + 1)
            if np.isclose([*sums[1:], *means[1:]], numbers[index], rtol=0.01).any():
                return True
    return False


def _from_a_grid(sheet: Sheet) -> Sheet | None:
    """One series, with years one way and their parts the other, or days down and hours across."""
    (_, keys), *others = sheet.columns.items()
    across = dict(others)
    if _is_a_whole_year(parts := list(filter(_is_month_or_quarter, across))):
        if is_time_heading(keys[0]):
            return _unrolled(sheet, keys, parts, np.array([across[p] for p in parts], object).T)
    elif len(clocks := list(filter(CLOCK_ALONE.fullmatch, across))) >= 4:
        if looks_like_time(keys[0]) and len(set(keys)) == len(keys):
            return _unrolled(sheet, keys, clocks, np.array([across[c] for c in clocks], object).T)
    elif len(years := list(filter(YEAR.fullmatch, across))) >= 2 and len(keys) < 20:
        rows = [row for row, key in enumerate(keys) if _is_month_or_quarter(key)]
        if _is_a_whole_year(parts := [keys[row] for row in rows]):
            cells = np.array([across[year] for year in years], object)[:, rows]
            return _unrolled(sheet, years, parts, cells)
    return None


def _is_month_or_quarter(name: str) -> bool:
    return bool(month_heading(name) or _QUARTER.fullmatch(name))


def _is_a_whole_year(parts: list[str]) -> bool:
    return sum(map(bool, map(month_heading, parts))) == 12 or (
        len(parts) == 4 and all(map(_QUARTER.fullmatch, parts))
    )


def _unrolled(sheet: Sheet, periods: Sequence[str], parts: list[str], cells: np.ndarray) -> Sheet:
    """`cells` has a row for each period and a column for each part of it."""
    if len(months := [part for part in parts if month_heading(part)]) == 12:
        cells, parts = cells[:, [parts.index(month) for month in months]], months
    # A fiscal year that starts in April ends in the next calendar year.
    numbers = [month_heading(part) or 0 for part in parts]
    later = list(accumulate((b < a for a, b in pairwise(numbers)), initial=0))

    def time(period: str, part: str, years_later: int) -> str:
        if not is_part_of_a_year(part):
            return f"{period} {part}"
        return f"{part} {int(period[:4]) + years_later}" if YEAR.match(period) else period

    times = [time(period, *each) for period in periods for each in zip(parts, later, strict=True)]
    repairs = [*sheet.repairs, "The rows and columns were read as one series."]
    if later[-1]:
        repairs.append("Each fiscal year was taken to start in the year that it is named for.")
    by_row = len(periods) == len(sheet.lines)
    lines = np.repeat(sheet.lines, len(parts)) if by_row else np.resize(sheet.lines, len(times))
    return Sheet({"Time": times, "Value": cells.ravel().tolist()}, lines, repairs)


def _from_an_outline(sheet: Sheet) -> Sheet | None:
    """A pivot table, in which each year stands once above its months, with their total."""
    name, keys = next(iter(sheet.columns.items()))
    if not YEAR.fullmatch(keys[0]) or not mostly(sample_of(keys), _is_month_or_quarter):
        return None
    years = filled_down([key if YEAR.fullmatch(key) else "" for key in keys])
    is_part = month_heading if any(map(month_heading, keys)) else _QUARTER.fullmatch
    dated = [f"{key} {year}" for key, year in zip(keys, years, strict=True)]
    sheet.repairs.append("The years above the rows dated them, and their totals were left out.")
    parts = np.flatnonzero([bool(is_part(key)) for key in keys])
    return Sheet(sheet.columns | {name: dated}, sheet.lines, sheet.repairs).only(parts)


def _from_side_by_side(sheet: Sheet) -> Sheet | None:
    """Tables next to each other, each with its own copy of the time column."""
    first = next(iter(sheet.columns))
    keys = [name for name in sheet.columns if re.fullmatch(rf"{re.escape(first)}( \(\d+\))?", name)]
    filled = [list(filter(None, sheet.columns[key])) for key in keys] if len(keys) > 1 else []
    if not filled or any(len(set(c)) < len(c) or not looks_like_time(c[0]) for c in filled):
        return None
    times = list(dict.fromkeys(time for cells in filled for time in cells))
    columns: dict[str, Sequence[str]] = {first: times}
    for name, cells in sheet.columns.items():
        if name in keys:
            own_times = cells
        else:
            by_time = dict(zip(own_times, cells, strict=True))
            columns[name] = [by_time.get(time, "") for time in times]
    repairs = [*sheet.repairs, "Tables side by side were joined by their times."]
    return Sheet(columns, np.resize(sheet.lines, len(times)), repairs)

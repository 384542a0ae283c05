"""Finding the time of each row: in one column, or split over several."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seqstudio.core.errors import UserError
from seqstudio.readers.tables.columns import is_code
from seqstudio.readers.tables.date_parts import joined_parts, part_columns
from seqstudio.readers.tables.numbers import is_number, parse_numbers
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.sheet import Sheet, filled_down, mostly, sample_of
from seqstudio.readers.tables.spacing import sorted_distinct
from seqstudio.readers.tables.times import (
    CLOCK_ALONE,
    Times,
    looks_like_time,
    parse_times,
    times_from_numbers,
)

_TIME_NAME = re.compile(
    r"(.*[\s_])?(date|time|timestamp|datetime|year|month|period|day|week|epoch|unix\w*|ts|ds"
    r"|datum|zeit|jahr|monat|fecha|année|año)([\s_].*)?",
    re.IGNORECASE,
)
_WEEK_NAME = re.compile(
    r"(year.?|iso.?|calendar )?(week|wk)|kw|woche|semaine|semana", re.IGNORECASE
)
_YEAR_AND_WEEK = re.compile(r"((?:19|20)\d\d)[-/.]?([0-5]\d)")
_RANGE = re.compile(r" (?:-|–|to|bis) |(?<=\d{4}-\d\d-\d\d)/(?=\d{4}-)")
_DOTTED_CLOCK = re.compile(r"(?<=\d{4} )\d\d?\.\d\d(\.\d\d)?$")


@dataclass(frozen=True)
class Timeline:
    times: Times
    columns: tuple[str, ...]
    cells: Sequence[str]


def find_timeline(sheet: Sheet, options: TableReading) -> Timeline | None:
    """None if the rows have no times."""
    if options.time.casefold() == "none":
        return None
    if options.time:
        name = sheet.find(options.time)
        found = _written(sheet, name, options) or _numeric(sheet, name, told=True)
        if not found:
            example = next(iter(sample_of(sheet.columns[name])), "")
            raise UserError(f"“{name}” does not hold times that can be read, such as “{example}”.")
        return found
    names = [name for name in sheet.columns if name.casefold() != options.column.casefold()]
    constant = None
    for found in filter(None, _candidates(sheet, names, options)):
        # A column such as “Last updated” has one time for all rows.
        if np.ptp(found.times.local[~pd.isna(found.times.local)]):
            return found
        constant = constant or found
    if constant:
        return constant
    for name in names:
        sample = sample_of(sheet.columns[name])
        dated = _TIME_NAME.fullmatch(name) and mostly(sample, lambda c: any(map(str.isdigit, c)))
        if dated and not mostly(sample, is_number):
            sheet.repairs.append(
                f"“{name}” could not be read as dates (“{sample[0]}”), so rows were counted."
            )
    return None


def _candidates(sheet: Sheet, names: list[str], options: TableReading) -> Iterator[Timeline | None]:
    """Of an order date and a delivery date, the fuller is meant, or else the first."""
    dated = [name for name in names if _holds_times(name, sample_of(sheet.columns[name]))]
    if len(dated) > 1:
        dated.sort(key=lambda name: sheet.columns[name].count(""))
    yield from (_written(sheet, name, options) for name in dated)
    yield _assembled(sheet)
    if len(sheet.columns) > 1:
        yield from (
            _numeric(sheet, name, told=True) for name in filter(_TIME_NAME.fullmatch, names)
        )
        yield from (_numeric(sheet, name, told=False) for name in names[:1] if not is_code(name))


def _holds_times(name: str, sample: Sequence[str]) -> bool:
    # 01.2024 is a month under a heading that says so, and a number anywhere else.
    named = _TIME_NAME.fullmatch(name)
    sample = _plainly_written(name, sample, sample)
    return mostly(sample, lambda cell: (named or not is_number(cell)) and looks_like_time(cell))


def _plainly_written(name: str, cells: Sequence[str], sample: Sequence[str]) -> Sequence[str]:
    """A range of times stands for its start, and 202436 under “Week” for 2024-W36."""
    if _WEEK_NAME.fullmatch(name) and mostly(sample, _YEAR_AND_WEEK.fullmatch):
        return [_YEAR_AND_WEEK.sub(r"\1-W\2", cell) for cell in cells]
    if mostly(sample, _RANGE.search):
        return [_RANGE.split(cell)[0] for cell in cells]
    if mostly(sample, _DOTTED_CLOCK.search):
        return [_DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), cell) for cell in cells]
    return cells


def _written(sheet: Sheet, name: str, options: TableReading) -> Timeline | None:
    cells = sheet.columns[name]
    if not _holds_times(name, sample_of(cells)):
        return None
    cells = _plainly_written(name, cells, sample_of(cells))
    sample = sample_of(cells)
    if all(map(_is_fiscal_year, filter(looks_like_time, sample))):
        years = [float(cell[:4]) if _is_fiscal_year(cell) else np.nan for cell in cells]
        if (starts := times_from_numbers(np.array(years), named_as_time=True)) is not None:
            return Timeline(
                Times(starts, note="Each fiscal year was dated by its first year."), (name,), cells
            )
    if _is_merged_down(cells):
        sheet.repairs.append(f"Empty cells in “{name}” were given the time above them.")
        cells = filled_down(cells)
    parts = part_columns(sheet)
    used = [name, *(column for column in parts.values() if column != name)]
    if not any(":" in cell for cell in sample):
        clocks = [
            n for n, c in sheet.columns.items() if mostly(sample_of(c), CLOCK_ALONE.fullmatch)
        ]
        if clocks and len(set(cells)) < len(cells):
            cells = [
                f"{day} {clock}" for day, clock in zip(cells, sheet.columns[clocks[0]], strict=True)
            ]
            used.append(clocks[0])
        elif "hour" in parts:
            hours = sheet.columns[parts["hour"]]
            cells = [f"{day} {hour}:00" for day, hour in zip(cells, hours, strict=True)]
    times = parse_times(cells, options.date_order)
    return None if np.isnat(times.local).all() else Timeline(times, tuple(used), cells)


def _is_merged_down(cells: Sequence[str]) -> bool:
    """Empty cells all along the column, and not just notes at its foot."""
    upper = cells[: min(len(cells) // 2, 1000)]
    return bool(cells[0]) and upper.count("") > 0.4 * len(upper)


def _is_fiscal_year(cell: str) -> bool:
    found = re.fullmatch(r"(\d{4})[-/](\d\d|\d{4})", cell)
    return bool(found and (int(found[2]) - int(found[1])) % 100 == 1)


def _assembled(sheet: Sheet) -> Timeline | None:
    parts = part_columns(sheet)
    if "year" not in parts or not parts.keys() & {"month", "quarter", "week"}:
        return None
    cells = joined_parts({part: sheet.columns[name] for part, name in parts.items()})
    times = parse_times(cells)
    return None if np.isnat(times.local).all() else Timeline(times, tuple(parts.values()), cells)


def _numeric(sheet: Sheet, name: str, told: bool) -> Timeline | None:
    cells = sheet.columns[name]
    if not mostly(sample_of(cells), is_number):
        return None
    numbers = parse_numbers(name, cells, "", ".")
    present = numbers[~np.isnan(numbers)]
    steps = np.diff(sorted_distinct(present))
    even = len(steps) > 0 and np.mean(np.isclose(steps, np.median(steps))) >= 0.8
    in_order = not (np.diff(present) < 0).any() or not (np.diff(present) > 0).any()
    if not told and not (even and in_order):
        return None
    dates = times_from_numbers(numbers, named_as_time=told)
    if dates is not None:
        return Timeline(Times(dates), (name,), cells)
    if told and even:
        return Timeline(Times(numbers), (name,), cells)
    return None

"""Finding the time of each row: in one column, or split over several."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.readers.tables.calendars import sorted_distinct
from seqstudio.readers.tables.numbers import is_number, parse_numbers
from seqstudio.readers.tables.options import TableReading
from seqstudio.readers.tables.sheet import Sheet, filled_down, month_heading, sample_of
from seqstudio.readers.tables.times import Times, looks_like_time, parse_times, times_from_numbers

_TIME_NAME = re.compile(
    r"(.*[\s_])?(date|time|timestamp|datetime|year|month|period|day|week|epoch|unix\w*|ts|ds"
    r"|datum|zeit|jahr|monat|fecha|année|año)([\s_].*)?",
    re.IGNORECASE,
)
_PART_NAMES = {
    "year": ("year", "yr", "jahr", "année", "año", "anno", "ano"),
    "quarter": ("quarter", "qtr", "quartal"),
    "month": ("month", "mon", "mo", "monat", "mois", "mes", "mese"),
    "week": ("week", "wk", "kw", "woche"),
    "day": ("day", "tag", "jour", "día", "dia", "giorno"),
    "hour": ("hour", "hr", "stunde", "heure", "hora"),
    "minute": ("minute",),
}
_CLOCK_ALONE = re.compile(r"\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)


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
    # Of an order date and a delivery date, or a year and a date, the first written one is meant.
    for name in names:
        if found := _written(sheet, name, options):
            return found
    if found := _assembled(sheet):
        return found
    if len(sheet.columns) > 1:
        for name in names:
            named = _TIME_NAME.fullmatch(name)
            if (named or name == names[0]) and (found := _numeric(sheet, name, told=bool(named))):
                return found
    for name in names:
        sample = sample_of(sheet.columns[name])
        dated = _TIME_NAME.fullmatch(name) and _mostly(sample, lambda c: any(map(str.isdigit, c)))
        if dated and not _mostly(sample, is_number):
            sheet.repairs.append(
                f"“{name}” could not be read as dates (“{sample[0]}”), so rows were counted."
            )
    return None


def _mostly(sample: Sequence[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in sample) > 0.6 * len(sample)


def _part_columns(sheet: Sheet) -> dict[str, str]:
    parts = {
        part: name
        for part, spellings in _PART_NAMES.items()
        for name in sheet.columns
        if name.casefold() in spellings and name != "kW"
    }
    # Beside no year, a column called "KW" or "mo" is more likely a measure.
    return {part: name for part, name in parts.items() if "year" in parts or len(name) > 2}


def _written(sheet: Sheet, name: str, options: TableReading) -> Timeline | None:
    cells = sheet.columns[name]
    sample = sample_of(cells)
    # 01.2024 is a month under a heading that says so, and a number anywhere else.
    named = _TIME_NAME.fullmatch(name)
    if not _mostly(sample, lambda cell: (named or not is_number(cell)) and looks_like_time(cell)):
        return None
    if all(map(_is_fiscal_year, filter(looks_like_time, sample))):
        years = [float(cell[:4]) if _is_fiscal_year(cell) else np.nan for cell in cells]
        if (starts := times_from_numbers(np.array(years), named_as_time=True)) is not None:
            return Timeline(
                Times(starts, note="Each fiscal year was dated by its first year."), (name,), cells
            )
    parts = _part_columns(sheet)
    used = [name, *(column for column in parts.values() if column != name)]
    if not any(":" in cell for cell in sample):
        clocks = [
            n for n, c in sheet.columns.items() if _mostly(sample_of(c), _CLOCK_ALONE.fullmatch)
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


def _is_fiscal_year(cell: str) -> bool:
    found = re.fullmatch(r"(\d{4})[-/](\d\d|\d{4})", cell)
    return bool(found and (int(found[2]) - int(found[1])) % 100 == 1)


def _assembled(sheet: Sheet) -> Timeline | None:
    parts = _part_columns(sheet)
    if "year" not in parts or not parts.keys() & {"month", "quarter", "week"}:
        return None

    columns = {part: sheet.columns[name] for part, name in parts.items()}
    columns["year"] = filled_down(columns["year"])  # Often written once, beside its first month.
    hours, minutes = columns.pop("hour", None), columns.pop("minute", repeat("0"))

    @cache
    def day_of(*cells: str) -> str:
        row = dict(zip(columns, cells, strict=True))
        if "week" in row and "day" not in row:
            return f"{row['year']}-W{row['week'].lstrip('Ww')}"
        if "month" not in row:
            return f"{row['year']}-Q{row.get('quarter', '').lstrip('Qq')}"
        month = month_heading(row["month"]) or row["month"]
        day = row["day"] if row.get("day", "").isdigit() else "1"
        return f"{row['year']}-{month:0>2}-{day:0>2}"

    cells = list(map(day_of, *columns.values()))
    if hours:
        clocks = map(cache(" {:0>2}:{:0>2}".format), hours, minutes)
        cells = list(map(str.__add__, cells, clocks))
    times = parse_times(cells)
    return None if np.isnat(times.local).all() else Timeline(times, tuple(parts.values()), cells)


def _numeric(sheet: Sheet, name: str, told: bool) -> Timeline | None:
    cells = sheet.columns[name]
    if not _mostly(sample_of(cells), is_number):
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

"""A date that is split over columns: year, month, day and so on."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import repeat

from seqstudio.readers.tables.numbers import is_number
from seqstudio.readers.tables.sheet import Sheet, filled_down, month_heading, mostly, sample_of

# Each part's greatest value, and its names.
_PARTS = {
    "year": (2200, ("year", "years", "yr", "jahr", "année", "año", "anno", "ano")),
    "quarter": (4, ("quarter", "qtr", "quartal")),
    "month": (12, ("month", "mon", "mo", "monat", "mois", "mes", "mese")),
    "week": (53, ("week", "wk", "kw", "woche")),
    "day": (31, ("day", "tag", "jour", "día", "dia", "giorno")),
    "weekday": (7, ("weekday", "day of week", "day_of_week", "dayofweek", "dow", "wochentag")),
    "hour": (24, ("hour", "hour ending", "hr", "stunde", "heure", "hora")),
    "minute": (59, ("minute",)),
}
_WHOLE = re.compile(r"(\d+)(\.0+)?")
_LETTERED = re.compile(r"(?:[MQW]|Qtr ?)?0*(\d+)(?:\.0+)?", re.IGNORECASE)
_MONTH_CODE = re.compile(r"M\d\d")
_QUARTER_CODE = re.compile(r"(Q0?|Qtr ?)[1-4]", re.IGNORECASE)
_MOST_COLUMNS = 20


def part_columns(sheet: Sheet) -> dict[str, str]:
    """The column of each part. One called “Day” that holds 478 is a tariff, and no part."""
    parts = {
        part: name
        for part, (most, spellings) in _PARTS.items()
        for name in sheet.columns
        if name.casefold() in spellings and name != "kW" and _fits(sheet.columns[name], most)
    }
    if "year" not in parts:
        # Beside no year, a column called "KW" or "mo" is more likely a measure.
        return {part: name for part, name in parts.items() if len(name) > 2}
    for name in list(sheet.columns)[:_MOST_COLUMNS]:
        sample = sample_of(sheet.columns[name])
        if mostly(sample, lambda cell: month_heading(cell) or _MONTH_CODE.fullmatch(cell)):
            parts.setdefault("month", name)
        elif mostly(sample, _QUARTER_CODE.fullmatch):
            parts.setdefault("quarter", name)
    return parts


def _fits(cells: Sequence[str], most: int) -> bool:
    def is_measure(cell: str) -> bool:
        whole = _WHOLE.fullmatch(cell)
        return int(whole[1]) > most if whole else is_number(cell)

    return not mostly(sample_of(cells), is_measure)


def joined_parts(parts: Mapping[str, Sequence[str]]) -> list[str]:
    """Each row's time as ISO text."""
    columns = {part: cells for part, cells in parts.items() if part != "weekday"}
    columns["year"] = filled_down(columns["year"])  # Often written once, beside its first month.
    hours, minutes = columns.pop("hour", None), columns.pop("minute", repeat("0"))

    @cache
    def day_of(*cells: str) -> str:
        row = dict(zip(columns, map(_bare, cells), strict=True))
        if "week" in row and "day" not in row:
            return f"{row['year']}-W{row['week']}"
        if "month" not in row:
            return f"{row['year']}-Q{row.get('quarter', '')}"
        month = month_heading(row["month"]) or row["month"]
        day = row["day"] if row.get("day", "").isdigit() else "1"
        return f"{row['year']}-{month:0>2}-{day:0>2}"

    @cache
    def clock_of(hour: str, minute: str) -> str:
        return f" {_bare(hour):0>2}:{_bare(minute):0>2}"

    cells = list(map(day_of, *columns.values()))
    return list(map(str.__add__, cells, map(clock_of, hours, minutes))) if hours else cells


def _bare(cell: str) -> str:
    """3 for “M03”, “Q3” or “3.0”. A year keeps its zeros."""
    found = _LETTERED.fullmatch(cell)
    return found[1] if found and not cell.isdigit() else cell

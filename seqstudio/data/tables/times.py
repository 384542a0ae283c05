"""Dates and times as people write them, with one reading for a whole column."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from functools import lru_cache

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.data.tables.calendars import sorted_distinct
from seqstudio.data.tables.cells import Column, shape_of
from seqstudio.data.tables.keywords import month_numbers, weekday_names
from seqstudio.data.tables.numbers import is_number

NO_TIME = np.datetime64("NaT", "ms")
SPREADSHEET_EPOCH = np.datetime64("1899-12-30")

_FILLERS = {"of", "de", "at", "st", "nd", "rd", "th", "er"}
_FILLERS |= {"x", "fy", "y", "г", "度", "年", "月", "日", "년", "월", "일"}


class Precision(IntEnum):
    """The period that a written time names."""

    YEAR = 0
    QUARTER = 1
    MONTH = 2
    WEEK = 3
    DAY = 4
    CLOCK = 5


# In these, a capital is a field's digits, § a month's name, and a space any marks between fields.
# A, B and C are a day, a month and a year in an order that the column has to show.
_FORMATS = {
    Precision.QUARTER: (
        "Y ?(?:[qtk]|qtr|quarter) ?1?Q",
        "(?:q|t|qtr|quarter) ?Q ?Z",
        "Q ?(?:q|t|qtr|quarter|quartal|kwartaal|trimestre) ?Z",
        "Y Q ?e? ?(?:quarter|quartal|kwartaal|trimestre)",
    ),
    Precision.WEEK: ("Y ?(?:[kc]?w|wk|week) ?W", "(?:[kc]?w|wk|week) ?W Y"),
    Precision.DAY: ("Y M D", "A B C", "D ?§ ?Z", "§ ?D Z", "Y ?§ ?D", "YNE"),
    Precision.MONTH: ("Y(?: | ?mm? ?)M", "M Y", "A[-/]B", "§ ?Z", "Z ?§", "YN"),
    Precision.YEAR: ("Y(?:[-/]1111|jj11)?",),
    Precision.CLOCK: ("YNEH(?:IS?)?",),
}
_FIELDS = {"Y": "Y>1111", "Z": "Y>1111|11", "M": "M>11?", "N": "M>11", "D": "D>11?", "E": "D>11"}
_FIELDS |= {"Q": "Q>1", "W": "W>11?", "A": "A>11?", "B": "B>11?", "C": "C>1111|11?"}
_FIELDS |= {"H": "H>11", "I": "I>11", "S": "S>11"}
_PARTS = {letter: f"(?P<{field})" for letter, field in _FIELDS.items()} | {" ": r"(?:[\s./,'_-]+)"}
_PATTERNS = [
    (precision, re.compile(rf"[\s,.']*{''.join(_PARTS.get(each, each) for each in text)}[\s,.]*"))
    for precision, texts in _FORMATS.items()
    for text in texts
]
_CLOCK = re.compile(
    r"(?:^|[\s,_]+|(?<=1)[t:](?<=1{8}.)|(?<=1)t)(?P<H>11?)"
    r"(?:(?:[:h]|(?<=1111 11)\.|(?<=1111 1)\.)(?P<I>11)(?:[:.](?P<S>11)(?:[.,](?P<F>1+))?)?"
    r"|(?=\s*[ap]\.?\s?m\b)|(?<=1111-11-11[ t]11)$)"
    r"\s*(?:(?P<half>[ap])\.?\s?m\b\.?)?\s*(?P<zone>z|utc|gmt)?"
    r"\s*(?:(?P<sign>[+-])(?P<O>11?):?(?P<P>11)?)?\s*(?:uhr|h\b|[a-z]{1,3}[sde]t\b|[a-z]+/[a-z_/]+)?"
)
# The end of a range, which is dated by its start; and remarks.
_IGNORED = re.compile(r" (?:-|–|to|bis) .*|(?<=1111-11-11)/1111-.*|\(.*\)|\[.*\]|\*+$| r\.?$")
_WORD = re.compile(r"(?<=1)[年月日]|[^\W\d_]+(?:-feira)?")
# Japanese years count from the start of an era.
_ERAS = {"s": 1925, "昭和": 1925, "h": 1988, "平成": 1988, "r": 2018, "令和": 2018}
_ORDERS = {"auto": ("DMY", "MDY"), "day-first": ("DMY",), "month-first": ("MDY",)}
_ORDERS |= {"year-first": ("YMD",)}
_ORDER_NAMES = {orders[0]: name for name, orders in _ORDERS.items() if len(orders) == 1}
_LONGEST = 80


@dataclass(frozen=True)
class Times:
    """Wall-clock times, NaT where a cell holds none, and their UTC offsets if the file has any."""

    local: np.ndarray
    precision: np.ndarray
    offset_minutes: np.ndarray | None = None
    note: str = ""
    order: str = "auto"
    """How dates such as 01.06.2026 were read, if there were any."""


@dataclass(frozen=True)
class _Format:
    """How cells of one shape are read."""

    precision: Precision
    fields: dict[str, slice]
    """Which of the digits each field has."""
    month: int
    era: int
    words: dict[str, str]


_Group = tuple[_Format, np.ndarray, dict[str, np.ndarray]]
"""Cells of one shape: their format, rows and fields."""


def is_time(cell: str) -> bool:
    """Whether a cell has the form of a date, a period or a year."""
    found = _format_of(shape_of(cell))
    return found is not None and not is_clock(cell)


def is_date(cell: str) -> bool:
    """Whether a cell is a time and no number, as 2024 and 01.2024 are."""
    return is_time(cell) and not is_number(cell)


def is_clock(cell: str) -> bool:
    """Whether a cell holds a time of day and no date."""
    found = _format_of(shape_of(cell))
    return found is not None and not found.fields.keys() & {"Y", "A"}


def parse_times(column: Column, order: str = "auto") -> Times:
    """Read a column of times. Times of day alone are given the day 1970-01-01."""
    groups, precision = [], np.zeros(len(column), np.int8)
    for shape, rows, digits in column.by_shape(_format_of):
        found = _format_of(shape)
        assert found
        fields = {
            name: _integers(digits[:, digit_span]) for name, digit_span in found.fields.items()
        }
        groups.append((found, rows, fields))
        precision[rows] = found.precision
        # KW is a week in German. In Dutch statistics it is a quarter, and stops at 4 each year.
        if shape.lower() == "1111kw11" and fields["W"].max() <= 4 and np.ptp(fields["Y"]):
            fields["Q"], precision[rows] = fields.pop("W"), Precision.QUARTER
    note = ""
    spans = [f for each, _, f in groups if each.precision == Precision.MONTH and "M" in f]
    if spans and all(((f["M"] - f["Y"]) % 100 == 1).all() for f in spans):
        for fields in spans:
            del fields["M"]
        precision[:], note = Precision.YEAR, "Each fiscal year was dated by its first year."
    days, chosen = _days_in_best_order(groups, column, order)
    if short := [each for each, _, _ in groups if _has_short_year(each, chosen)]:
        years = pd.unique(days[~np.isnat(days)]).astype("datetime64[Y]")
        # Where the "year" changes from row to row, as in 1-Jan, 2-Jan, it is really a day.
        changes_often = 2 * np.count_nonzero(np.diff(years)) > len(years)
        if short[0].precision == Precision.MONTH and changes_often:
            days[:] = NO_TIME
        elif len(years):
            span = " to ".join(map(str, np.unique([years.min(), years.max()])))
            note = f"Years of two digits were read as {span}."
    local, offsets = days.astype("datetime64[ms]"), None
    for found, rows, fields in groups:
        if "H" in fields:
            local[rows] += _clocks(found, fields)
        if "O" in fields or found.words.get("zone"):
            offsets = np.zeros(len(column), np.int16) if offsets is None else offsets
            size = fields.get("O", 0) * 60 + fields.get("P", 0)
            offsets[rows] = -size if found.words["sign"] == "-" else size
    if any("C" in fields for _, _, fields in groups):
        order = _ORDER_NAMES[chosen]
    return Times(local, precision, offsets, note, order)


def parse_typed_time(text: str, order: str) -> Times | None:
    """A time that the user typed, read in the table's order if it can be. None if it is unclear."""
    for each in (order, "auto"):
        with suppress(UserError):
            if not np.isnat((times := parse_times(Column([text]), each)).local[0]):
                return times
    return None


def dates(
    years: np.ndarray, months: np.ndarray | int = 1, days: np.ndarray | int = 1
) -> np.ndarray:
    """Dates from their years, months and days, with NaT where there is no such day."""
    month = (years.astype(np.int32) - 1970) * 12 + months - 1
    # Converting a month is slow, and a column spans few of them.
    table = np.arange(month.min(), month.max() + 2).astype("M8[M]").astype("M8[D]")
    month -= month.min()
    found, lengths = table[month], np.diff(table).astype(np.int8)[month]
    found += days - 1
    found[(months < 1) | (months > 12) | (days < 1) | (days > lengths) | (years < 1)] = NO_TIME
    return found


def mondays(years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """The starts of ISO weeks, NaT where a year has no such week."""
    first, following = (
        np.busday_offset(dates(np.maximum(each, 1), 1, 4), 0, "backward", "Mon")
        for each in (years, years + 1)
    )
    starts = first + 7 * (weeks - 1)
    return np.where((weeks >= 1) & (starts < following), starts, np.datetime64("NaT"))


def full_years(short: np.ndarray) -> np.ndarray:
    """Years of two digits as years of four, at most five years from now."""
    return short + np.where(2000 + short <= date.today().year + 5, 2000, 1900)


@lru_cache(maxsize=10_000)
def _format_of(shape: str) -> _Format | None:
    if "1" not in shape or len(shape) > _LONGEST:
        return None

    # What is taken out leaves spaces, so that the digits keep their places.
    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0])

    def plain(word: re.Match[str]) -> str:
        if word[0] == last_month:
            return "§".ljust(len(word[0]))
        is_filler = word[0] in _FILLERS or word[0] in weekday_names()
        return blank(word) if is_filler and word[0] not in "kwqt" else word[0]

    text = _IGNORED.sub(blank, shape := shape.lower())
    if era := re.match(rf"({'|'.join(_ERAS)})(?=11?[.年]11?[.月])", text):
        text = blank(era) + text[era.end() :]
    if clock := _CLOCK.search(text):
        text = text[: clock.start()] + blank(clock) + text[clock.end() :]
    # “mar.” is also a Tuesday, which comes before the month.
    last_month = next((w for w in reversed(_WORD.findall(text)) if w in month_numbers()), "")
    text = _WORD.sub(plain, text)
    matches = ((precision, pattern.fullmatch(text)) for precision, pattern in _PATTERNS)
    precision, day = next((each for each in matches if each[1]), (Precision.CLOCK, None))
    if not day and (text.strip() or not clock):
        return None
    fields = {
        name: slice(*(shape.count("1", 0, edge) for edge in found.span(name)))
        for found in filter(None, (day, clock))
        for name, digits in found.groupdict().items()
        if digits and len(name) == 1
    }
    if era:
        fields = {{"A": "Y", "B": "M", "C": "D"}.get(name, name): at for name, at in fields.items()}
    precision = Precision.CLOCK if clock else precision
    words = clock.groupdict() if clock else {}
    month = month_numbers()[last_month] if last_month else 1
    return _Format(precision, fields, month, _ERAS[era[0]] if era else 0, words)


def _integers(digits: np.ndarray) -> np.ndarray:
    """Each row of digits as a number. Of a longer fraction of a second, the first four count."""
    numbers = np.zeros(len(digits), np.int16)
    for digit in digits.T[:4]:
        numbers = 10 * numbers + digit
    return numbers


def _width(digit_span: slice) -> int:
    return digit_span.stop - digit_span.start


def _field_names(found: _Format, order: str) -> dict[str, str]:
    """The field that holds the year, the month and the day."""
    if "A" not in found.fields:
        return {name: name for name in "YMD"}
    if "C" not in found.fields:
        return dict(zip("YM" if order == "YMD" else "MY", "AB", strict=True))
    long_year = order == "YMD" and _width(found.fields["C"]) == 4
    return dict(zip("DMY" if long_year else order, "ABC", strict=True))


def _has_short_year(found: _Format, order: str) -> bool:
    year = found.fields.get(_field_names(found, order)["Y"])
    return year is not None and _width(year) < 4 and not found.era


def _days(groups: list[_Group], length: int, order: str) -> np.ndarray:
    days = np.full(length, "NaT", "datetime64[D]")
    for found, rows, fields in groups:
        parts = {
            part: fields[at] for part, at in _field_names(found, order).items() if at in fields
        }
        years = parts.get("Y", np.array([1970]))
        years = full_years(years) if _has_short_year(found, order) else years + found.era
        if "W" in fields:
            days[rows] = mondays(years, fields["W"])
        else:
            months = 3 * fields["Q"] - 2 if "Q" in fields else parts.get("M", found.month)
            days[rows] = dates(years, months, parts.get("D", 1))
    return days


def _clocks(found: _Format, fields: dict[str, np.ndarray]) -> np.ndarray:
    hours, minutes = fields["H"].astype(np.int32), fields.get("I", 0)
    if half := found.words.get("half"):
        hours = hours % 12 + 12 * (half == "p")
    clocks = ((hours * 60 + minutes) * 60 + fields.get("S", 0)) * 1000
    if "F" in fields:
        clocks += np.rint(fields["F"] * 10.0 ** (3 - min(_width(found.fields["F"]), 4))).astype(int)
    clocks = clocks.astype("timedelta64[ms]")
    clocks[(hours > 24) | (minutes > 59)] = np.timedelta64("NaT")
    return clocks


def _days_in_best_order(groups: list[_Group], column: Column, order: str) -> tuple[np.ndarray, str]:
    """The days in the order that reads the most cells, then gives the most even steps; or ask."""
    candidates = {
        tuple(tuple(_field_names(found, each).items()) for found, _, _ in groups): each
        for each in reversed((*_ORDERS[order], "YMD"))
    }
    orders = list(candidates.values())[::-1]
    if order != "auto" and any("C" in fields for _, _, fields in groups):
        orders = list(_ORDERS[order])
    readings = {each: _days(groups, len(column), each) for each in orders}
    read = {each: np.count_nonzero(~np.isnat(days)) for each, days in readings.items()}
    orders = [each for each in orders if read[each] == max(read.values())]
    even = {each: _evenness(readings[each]) if orders[1:] else 1 for each in orders}
    best = max(orders, key=lambda each: (even[each], each != "YMD"))
    if best != "YMD" and {"DMY", "MDY"} <= set(orders):
        day_first, month_first = readings["DMY"], readings["MDY"]
        differing = np.flatnonzero((day_first != month_first) & ~np.isnat(day_first))
        differing = differing[~np.isnat(month_first[differing])]
        if len(differing) and not min(even["DMY"], even["MDY"]) < 0.95 <= even[best]:
            one, other = (
                f"{days[differing[0]].item():%d %B %Y}".lstrip("0")
                for days in (day_first, month_first)
            )
            raise UserError(
                f"The date {column[differing[0]]} could be {one} or {other}, and nothing in the "
                "file settles it.",
                Question("date_order", {"day-first": one, "month-first": other}),
            )
    return readings[best], best


def _evenness(days: np.ndarray) -> float:
    """How much of the time spanned is covered by steps of about the usual length."""
    steps = np.diff(sorted_distinct(days[~np.isnat(days)])).astype(np.int64)
    return float(steps[steps <= 4 * np.median(steps)].sum() / steps.sum()) if len(steps) else 0.0

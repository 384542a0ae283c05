"""Dates and times as people write them, with one reading for a whole column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from seqstudio.core.errors import Question, UserError
from seqstudio.readers.tables.shapes import Shapes

NO_TIME = np.datetime64("NaT", "ms")

# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz mrz maerz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_FILLER = re.compile(
    r"\b(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?\b|\b(?:of|de|at)\b"
    r"|\b(?:mon|diens|donners|frei|sams|sonn)tag\b|\bmittwoch\b|^(?:mo|di|mi|do|fr|sa|so)\b\.?"
    r"|\b(?:lun|mar|mercre|jeu|vendre|same)di\b|\b(?:lune|marte|mercole|giove|vener)d[iì]\b"
    r"|\b(?:dimanche|lunes|martes|mi[eé]rcoles|jueves|viernes|s[aá]ba[dt]o|domingo|domenica)\b"
    r"|(?<=\d)(?:st|nd|rd|th|er)\b|^'"
)
_CLOCK = re.compile(
    r"(?:^|[\s,t_]+)(\d{1,2})(?::(\d{2})(?::(\d{2}(?:[.,]\d+)?))?|(?=\s*[ap]\.?m))"
    r"\s*(?:([ap])\.?\s?m\.?)?"
    r"\s*(z|utc|gmt)?\s*(?:([+-])(\d{1,2}):?(\d{2})?)?"
    r"(?:uhr|h|[a-z]{1,3}[sde]t|\s*\(.*\)|[a-z]+/[a-z_/]+)?$"
)
CLOCK_ALONE = re.compile(r"\d{1,2}:\d\d(:\d\d)?( ?[ap]m)?", re.IGNORECASE)
_LONGEST = 80
_EAST_ASIAN_MARKS = re.compile(r"[年月日년월일]\s*")
_QUARTER = re.compile(
    r"(\d{4})[\s/_-]*[qt]0?([1-4])"
    r"|(?:(?:q|t|qtr ?|quarter )([1-4])|([1-4])\.? ?(?:q|qtr|quarter|quartal|trimestre))"
    r"[\s/_'-]*(\d{4}|\d{2})"
)
_YEAR_AND_MONTH = re.compile(r"\d{4}-?m\d+|\d+[-/]\d+|\d\d\.\d{4}|\d{4}\.(?:0[1-9]|1[0-2])")
_WEEK = re.compile(
    r"(\d{4})[\s/_-]*(?:[kc]?w|wk|week)\s?(\d{1,2})|(?:[kc]?w|wk|week)\s?(\d{1,2})[\s/_,-]+(\d{4})"
)
_FIELD = re.compile(r"\d+|[^\W\d_]+")
_DATE_SHAPE = re.compile(r"[\w\s./,'-]{3,40}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?)?")
_COMPACT = {
    "%Y%m": (15e4, 23e4),
    "%y%m%d": (1e5, 1e6),
    "%Y%m%d": (15e6, 23e6),
    "%Y%m%d%H": (18e8, 21e8),
    "%Y%m%d%H%M": (18e10, 21e10),
    "%Y%m%d%H%M%S": (18e12, 21e12),
}
_ORDERS = {"auto": ("dmy", "mdy"), "day-first": ("dmy",), "month-first": ("mdy",)}


@dataclass(frozen=True)
class Times:
    """Wall-clock times, NaT where a cell holds none, and their UTC offsets if the file has any."""

    local: np.ndarray
    offset_minutes: np.ndarray | None = None
    note: str = ""


@dataclass(frozen=True)
class _Written:
    """One date taken apart. `month_at` says which field was a month's name."""

    fields: tuple[str, ...]
    month_at: int | None = None
    is_quarter: bool = False


def looks_like_time(cell: str) -> bool:
    return _take_apart(cell[: _clock_start(cell)]) is not None


def parse_times(cells: Sequence[str], order: str = "auto") -> Times:
    shapes = Shapes(cells)
    if all(map(_ISO.fullmatch, shapes.distinct)):
        with suppress(ValueError):  # An impossible date: the slow way finds out which.
            return Times(np.array(cells, "datetime64[ms]"))
    # Days and times of day each repeat far more than their pairs do.
    cuts = np.array([_clock_start(shape) for shape in shapes.distinct])[shapes.of_cell].tolist()
    codes, distinct = _factorized([cell[:cut] for cell, cut in zip(cells, cuts, strict=True)])
    clock_codes, clocks = _factorized([cell[cut:] for cell, cut in zip(cells, cuts, strict=True)])
    written = _without_stray_quarters([_take_apart(day) for day in distinct])
    found = [each for each in written if each]
    days, chosen = _best_reading(written, distinct, order)
    milliseconds, zones = zip(*map(_read_clock, clocks), strict=True)
    clock = np.array(milliseconds, "timedelta64[ms]")[clock_codes]
    offsets = None
    if any(zone is not None for zone in zones):
        offsets = np.array([zone or 0 for zone in zones])[clock_codes]
    note = ""
    if any(len(each.fields[_order_of(each, chosen).index("y")]) < 3 for each in found[:50]):
        years = days[~np.isnat(days)].astype("datetime64[Y]")
        # Where the "year" changes from row to row, as in 1-Jan, 2-Jan, it is really a day.
        if len(found[0].fields) == 2 and np.count_nonzero(np.diff(years)) > len(years) / 2:
            return Times(np.full(len(cells), NO_TIME))
        note = f"Short years were read as {years.min()} to {years.max()}." if len(years) else ""
    return Times(days[codes] + clock, offsets, note)


def _without_stray_quarters(written: list[_Written | None]) -> list[_Written | None]:
    """Among months or days, “Q1 2024” labels a subtotal."""
    if 2 * sum(each.is_quarter for each in written if each) >= sum(map(bool, written)):
        return written
    return [None if each and each.is_quarter else each for each in written]


def _factorized(texts: list[str]) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    return codes, distinct.tolist()


def times_from_numbers(numbers: np.ndarray, named_as_time: bool) -> np.ndarray | None:
    """Bare years, 20240131 and its like, Unix times and spreadsheet day numbers."""
    present = ~np.isnan(numbers)
    values = numbers[present]
    if not len(values):
        return None
    low, high, whole = values.min(), values.max(), bool((values % 1 == 0).all())
    read: np.ndarray
    if whole and low >= 1000 and high <= 2200:
        read = (values - 1970).astype(np.int64).astype("datetime64[Y]")
    elif whole and (compact := _compact_times(values, named_as_time)) is not None:
        read = compact
    elif 1e8 < low <= high < 5e9 or 1e11 < low <= high < 5e12:
        read = (values * (1000 if high < 5e9 else 1)).round().astype("datetime64[ms]")
    elif named_as_time and 10_000 < low <= high < 80_000:
        read = np.datetime64("1899-12-30") + (values * 86_400).round().astype("timedelta64[s]")
    else:
        return None
    times = np.full(len(numbers), NO_TIME)
    times[present] = read
    return times


def _compact_times(values: np.ndarray, named_as_time: bool) -> np.ndarray | None:
    """In the first layout that reads them all."""
    for layout, (least, most) in _COMPACT.items():
        if least < values.min() <= values.max() < most and (named_as_time or "%Y" in layout):
            digits = values.astype(np.int64).astype(str)
            if not (read := pd.to_datetime(digits, format=layout, errors="coerce")).isna().any():
                return read.to_numpy()
    return None


def _clock_start(cell: str) -> int:
    found = _CLOCK.search(cell[:_LONGEST].lower())
    return found.start() if found else _LONGEST


def _read_clock(text: str) -> tuple[int | None, int | None]:
    """Milliseconds since midnight (None for an impossible time), and any offset in minutes."""
    if not (clock := _CLOCK.search(text.lower())):
        return 0, None
    hour, minute, second, half, zone, sign, offset_hours, offset_minutes = clock.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    if hours > 24 or int(minute or 0) > 59:
        return None, None
    seconds = hours * 3600 + int(minute or 0) * 60 + float((second or "0").replace(",", "."))
    size = int(offset_hours or 0) * 60 + int(offset_minutes or 0)
    return round(seconds * 1000), (-size if sign == "-" else size) if sign or zone else None


def _take_apart(day: str) -> _Written | None:
    text = _FILLER.sub("", day.lower()).strip(" ,")
    text = _EAST_ASIAN_MARKS.sub("-", text).strip("- ") if not text.isascii() else text
    if quarter := _QUARTER.fullmatch(text):
        month = 3 * int(quarter[2] or quarter[3] or quarter[4]) - 2
        return _Written((quarter[1] or quarter[5], str(month)), month_at=1, is_quarter=True)
    if week := _WEEK.fullmatch(text):
        try:
            monday = date.fromisocalendar(int(week[1] or week[4]), int(week[2] or week[3]), 1)
        except ValueError:
            return None
        return _Written(tuple(monday.isoformat().split("-")))
    if not _DATE_SHAPE.fullmatch(text) or text[0] == "-":
        return None
    fields = _FIELD.findall(re.sub(r"(?<=^\d{4})-?m(?=\d)", "-", text))
    names = [index for index, field in enumerate(fields) if not field.isdecimal()]
    if len(fields) not in (2, 3) or len(names) > 1 or any(fields[i] not in MONTHS for i in names):
        return None
    if not names and len(fields) == 2 and not _YEAR_AND_MONTH.fullmatch(text):
        return None
    for index in names:
        fields[index] = str(MONTHS[fields[index]])
    if any(len(field) in (3, *range(5, 41)) for field in fields):
        return None
    return _Written(tuple(fields), names[0] if names else None)


def _order_of(written: _Written, assumed: str) -> str:
    """The cell's own order where its form shows one, and otherwise `assumed`."""
    fields = written.fields
    if len(fields) == 2:
        if written.month_at is not None:
            return "ym" if written.month_at else "my"
        if len(fields[0]) == 4 or len(fields[1]) == 4:
            return "ym" if len(fields[0]) == 4 else "my"
        return "ym" if assumed == "ymd" else "my"
    if len(fields[0]) == 4:
        return "ymd"
    if written.month_at is not None:
        return "dmy" if written.month_at else "mdy"
    return "dmy" if assumed == "ymd" and len(fields[2]) == 4 else assumed


def _day(written: _Written | None, assumed: str) -> date | None:
    if not written:
        return None
    parts = dict(zip(_order_of(written, assumed), written.fields, strict=True))
    year = int(parts["y"])
    if len(parts["y"]) < 3:
        year += 2000 if 2000 + year <= date.today().year + 5 else 1900
    try:
        return date(year, int(parts["m"]), int(parts.get("d", 1)))
    except ValueError:
        return None


def _best_reading(
    written: Sequence[_Written | None], cells: Sequence[str], order: str
) -> tuple[np.ndarray, str]:
    """The order that reads the most cells; then the one with the most even steps; or ask."""
    shapes = {(each.month_at, *map(len, each.fields)): each for each in written if each}.values()
    candidates = {
        tuple(_order_of(each, assumed) for each in shapes): assumed
        for assumed in reversed((*_ORDERS[order], "ymd"))
    }
    if order != "auto" and any(len(each.fields) == 3 for each in shapes):
        candidates = {(): _ORDERS[order][0]}
    readings = {
        assumed: np.array([_day(each, assumed) for each in written], "datetime64[D]")
        for assumed in reversed(candidates.values())
    }
    merit = {
        assumed: (np.count_nonzero(~np.isnat(days)), _evenness(days), assumed != "ymd")
        for assumed, days in readings.items()
    }
    best = max(merit, key=merit.__getitem__)
    if best != "ymd" and {"dmy", "mdy"} <= merit.keys():
        day_first, month_first = readings["dmy"], readings["mdy"]
        differing = np.flatnonzero((day_first != month_first) & ~np.isnat(day_first))
        (read, even, _), (other_read, other_even, _) = merit["dmy"], merit["mdy"]
        if (
            read == other_read
            and len(differing)
            and not (min(even, other_even) < 0.95 <= max(even, other_even))
        ):
            at = differing[0]
            one, other = (
                f"{days[at].item():%d %B %Y}".lstrip("0") for days in (day_first, month_first)
            )
            raise UserError(
                f"The date {cells[at]} could be {one} or {other}, and nothing in the file "
                "settles it.",
                Question("date_order", {"day-first": one, "month-first": other}),
            )
    return readings[best].astype("datetime64[ms]"), best


def _evenness(days: np.ndarray) -> float:
    """How much of the time spanned is covered by steps of about the usual length."""
    steps = np.diff(np.unique(days[~np.isnat(days)])).astype(np.int64)
    if not len(steps):
        return 0.0
    return float(steps[steps <= 4 * np.median(steps)].sum() / steps.sum())

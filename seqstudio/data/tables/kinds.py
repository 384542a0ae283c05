"""What a table's values measure, which says whether they add up and what they can never pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.wording import listed
from seqstudio.data.tables import keywords
from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.keys import WHOLE
from seqstudio.data.tables.series import Kind, Series
from seqstudio.data.tables.sheet import Sheet

KINDS: dict[str, Kind] = {
    "amount": "amount",
    "stock": "stock",
    "running total": "running total",
    "reading": "reading",
    "share": "reading",
}
"""What a user can say that values are. A share is a reading with bounds."""

_NOTES = {
    "amount": "Taken as amounts, which add up",
    "stock": "Taken as stocks, which are not added up over time",
    "running total": "Taken as running totals, which never fall",
    "reading": "Taken as readings, which are never added up",
    "share": "Taken as shares, which stay between 0 and {:g}",
}
_LEAST_RISING, _LEAST_RISING_DAYS = 12, 30


def with_kinds(
    series: Sequence[Series],
    sources: Sequence[str],
    combined: Mapping[str, str | None],
    sheet: Sheet,
    calendar: Calendar,
    given: str,
) -> list[Series]:
    """The series with their kinds and bounds, which all those of one column share.

    `sources` are the sheet's columns that they came from, and `combined` how each one's rows were.
    """
    members: dict[str, list[int]] = defaultdict(list)
    for index, each in enumerate(series):
        members[each.column].append(index)
    chosen, made = _chosen_kinds(given, list(members)) if given else {}, list(series)
    is_market = sum(bool(keywords.QUOTE.fullmatch(name)) for name in sheet.columns) > 1
    for column, indices in members.items():
        own = list(dict.fromkeys(sources[index] for index in indices))
        values = [series[i].values[~np.isnan(series[i].values)] for i in indices]
        heading = _shared_words(own) if column == WHOLE and len(own) > 1 else column
        in_percent = all(
            n in sheet.columns and sheet.columns[n].is_mostly(_has_percent) for n in own
        )
        if not (kind := chosen.get(column, "")):
            kind = _kind_of(heading, values, in_percent, calendar)
            is_quote = is_market and keywords.QUOTE.fullmatch(heading)
            if combined[own[0]] in ("sum", "count"):
                kind = "stock" if kind == "stock" else "amount"
            elif kind == "amount" and (combined[own[0]] == "mean" or is_quote):
                kind = "reading"
        bounds = _share_bounds(column, values, in_percent) if kind == "share" else None
        if bounds or kind != "amount":
            for index in indices:
                each = series[index]
                made[index] = replace(each, kind=KINDS[kind], bounds=bounds or each.bounds)
    return made


def kind_name(series: Series) -> str:
    """What a user would call a series' kind."""
    return "share" if np.isfinite(series.bounds[1]) else series.kind


def kind_notes(series: Sequence[Series], given: str) -> Iterator[str]:
    """What the columns were taken for. Amounts go without saying, unless the user said so."""
    columns: dict[tuple[str, float], dict[str, None]] = defaultdict(dict)
    for each in series:
        columns[kind_name(each), each.bounds[1]][each.column] = None
    for (kind, highest), names in columns.items():
        if given or kind != "amount":
            yield f"{_NOTES[kind].format(highest)}: {listed(names)}."


def _chosen_kinds(text: str, columns: Sequence[str]) -> dict[str, str]:
    """The kinds that the user gave: one for all columns, or as “Inventory: stock, Rain: amount”."""
    chosen: dict[str, str] = {}
    kinds = "|".join(KINDS).replace(" ", "[ _-]")
    names = "|".join([*map(re.escape, columns), "[^,;]+?"])  # A name may itself hold a comma.
    entry, rest = rf"(?i)(?:({names})\s*[:=]\s*)?({kinds})s?\s*(?:[,;]\s*|$)", text.strip()
    while rest and rest.casefold() != "auto":
        if not (found := re.match(entry, rest)):
            raise UserError(
                f"“{rest}” is not a kind of values. Use one of: {', '.join(KINDS)}. "
                f"For one column, write “{columns[0]}: stock”."
            )
        named = [name for name in columns if name.casefold() == (found[1] or name).casefold()]
        if not named:
            raise UserError(
                f"No values are called “{found[1]}”. These are: {listed(columns, most=20)}."
            )
        kind, rest = re.sub("[_-]", " ", found[2].lower()), rest[found.end() :]
        chosen = chosen | {named[0]: kind} if found[1] else dict.fromkeys(named, kind) | chosen
    return chosen


def _kind_of(
    heading: str, values: Sequence[np.ndarray], in_percent: bool, calendar: Calendar
) -> str:
    words = keywords.spaced(heading)
    lowest, highest = min(map(np.min, values)), max(map(np.max, values))
    is_percent = in_percent or keywords.PERCENT.search(words)
    is_fraction = highest <= 1 and re.search(r"\b(rate|quote)\b", words, re.IGNORECASE)
    if is_percent or is_fraction or keywords.SHARE.search(words):
        if lowest >= 0 and highest <= 100 and not keywords.UNBOUNDED.search(words):
            return "share"
        if is_percent:
            return "reading"
    if keywords.AVERAGE.search(words) or keywords.RATIO.search(words):
        return "reading"
    never_falls = all((np.diff(each) >= 0).all() for each in values) and highest > lowest
    if keywords.RESTARTING.search(words):
        return "stock"
    if keywords.CUMULATIVE.search(words):
        return "running total" if never_falls else "stock"
    if keywords.STOCK.search(words) and not keywords.FLOW.search(words):
        return "stock"
    if keywords.READING.search(words) and not keywords.DEMAND.search(words):
        return "reading"
    if never_falls and not keywords.GROWING.search(words):
        looks = [_looks_cumulative(words, each, calendar) for each in values]
        return "running total" if np.mean(looks) > 0.5 else "amount"
    return "amount"


def _looks_cumulative(heading: str, values: np.ndarray, calendar: Calendar) -> bool:
    """Whether values that never fall are a sum of uneven amounts, and not smooth growth."""
    rises = np.diff(values)
    if len(values) < _LEAST_RISING or isinstance(calendar, Steps) or not calendar.seasons:
        return False
    # Growth changes its pace slowly. What is counted each day or month differs from the last.
    if np.mean(rises > 0) < 0.5 or np.abs(np.diff(rises)).mean() < 0.1 * rises.mean():
        return False
    is_flow = keywords.DEMAND.search(heading) or keywords.COUNT.search(heading)
    is_total = keywords.TOTAL.fullmatch(heading)
    if 0 <= values[0] <= 3 * rises[:_LEAST_RISING].mean():
        return (
            bool(is_total or not is_flow) and len(values) >= (1 if is_total else 2) * _LEAST_RISING
        )
    span = calendar.times(np.array([0, _LEAST_RISING_DAYS]))
    is_daily = span[1] - span[0] < np.timedelta64(2 * _LEAST_RISING_DAYS, "D")
    if is_daily and len(values) >= _LEAST_RISING_DAYS:
        return bool(is_total or not (is_flow or keywords.NO_NAME.fullmatch(heading)))
    return bool(is_total) and not is_flow and len(values) >= 2 * _LEAST_RISING


def _share_bounds(
    column: str, values: Sequence[np.ndarray], in_percent: bool
) -> tuple[float, float]:
    lowest, highest = min(map(np.min, values)), max(map(np.max, values))
    if lowest < 0 or highest > 100:
        raise UserError(
            f"“{column}” runs from {lowest:g} to {highest:g}, so it is no share of 0 to 100. "
            "Call it a reading."
        )
    return 0, 1 if highest <= 1 and not in_percent else 100


def _has_percent(cell: str) -> bool:
    return "%" in cell


def _shared_words(headings: Sequence[str]) -> str:
    """What the headings of a whole's parts all say: “Stock” of “Stock North” and “Stock South”."""
    first, *others = (keywords.spaced(each).split() for each in headings)
    return " ".join(word for word in first if all(word in each for each in others))

"""A table's keys: the columns that group its series, and so say which of them add up to a total."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pandas as pd

from seqstudio.core.wording import listed
from seqstudio.data.tables import heuristics, keywords
from seqstudio.data.tables.numbers import is_number
from seqstudio.data.tables.series import Series
from seqstudio.data.tables.sheet import Records, Sheet, folded, is_unnamed
from seqstudio.data.tables.times import is_date

BLANK = "(blank)"
PART = "Part"
"""The key of columns, or of unheaded rows, that are parts of one whole."""
GROUP = "Group"
"""The key that a grid's subtotal rows make."""
WHOLE = "Value"
"""What the values of such parts are called."""

# A few products may have moved to another category.
_LEAST_STEADY_SHARE = 0.8
# Each can double the number of totals.
_MOST_GROUPS = 4


def grouping_columns(records: Records, keys: Sequence[str], free: Sequence[str]) -> list[str]:
    """The keys, and those of the `free` columns that gather series, as a state does its regions."""
    if len(records.labels) < 2:
        return list(keys)
    numeric, found = records.sheet.numeric(), list(keys)
    partitions = [_partition(series_labels(records, name)) for name in keys]
    for name in free:
        is_name = name not in numeric or keywords.is_key_name(name) or keywords.GROUP.search(name)
        is_remark = keywords.REMARK.search(name) or records.sheet.columns[name].is_mostly(is_date)
        if not is_name or is_remark or not _is_steady(records, name):
            continue
        own = _partition(series_labels(records, name))
        gathers = 0 < max(own) < len(own) - 1 and own not in partitions
        if gathers or (max(own) and keywords.UNIT.fullmatch(name)):
            found.append(name)
            partitions.append(own)
    if surplus := [n for n in found[len(keys) :][_MOST_GROUPS:] if not keywords.UNIT.fullmatch(n)]:
        records.sheet.repairs.append(
            f"There are no totals by {listed(surplus)}. For those, name them as series columns."
        )
    return [name for name in records.sheet.columns if name in found and name not in surplus]


def series_labels(records: Records, name: str) -> list[str]:
    """Each series' text in a column: that which its name has, or else the one of its latest row."""
    if name in records.key_labels:
        return [label or BLANK for label in records.key_labels[name]]
    column = records.sheet.columns[name].labels
    rows = np.flatnonzero(~column.empty)
    if records.times is not None:
        rows = rows[np.argsort(records.times[rows], kind="stable")]
    latest = pd.Series(rows).groupby(records.series[rows]).last()
    texts = dict(zip(latest.index, column.take(latest.to_numpy()).head(len(latest)), strict=True))
    return [texts.get(index, BLANK) for index in range(len(records.labels))]


def with_keys(
    series: Sequence[Series], names: Sequence[str], sheet: Sheet, parts: Sequence[str], setting: str
) -> tuple[list[Series], tuple[str, ...]]:
    """The series with their final `column` and `keys`, and the names of the keys.

    They come with a key for each of `names`. Series add up only if they share a column, so a
    label that says what is measured, such as Revenue or a currency, goes into the column.
    """
    if setting == "alike" and not names and not parts:
        columns = [each.column for each in series]
        if _are_alike(columns, sheet):
            setting, parts = "yes", columns
    added = setting == "yes" or (setting != "no" and sheet.had_total)
    if sheet.row_labels and not names and setting != "no":
        series, names = _keyed_by_row(series, sheet, added)
    elif len(parts) > 1:
        series = [
            replace(
                each,
                column=WHOLE if each.column in parts else each.column,
                keys=(*each.keys, each.column),
            )
            for each in series
        ]
        return _without_measures(series, [*names, PART if PART not in names else "Column"], 1)
    return _without_measures(series, names, int(added and bool(sheet.row_labels)))


def with_subtotal_keys(
    series: list[Series], names: tuple[str, ...], sheet: Sheet
) -> tuple[list[Series], tuple[str, ...]]:
    """A grid's series with a key for each level of its subtotals, and the names of all keys."""
    if not names or any(each.name not in sheet.row_groups for each in series):
        return series, names
    groups = [[label or BLANK for label in sheet.row_groups[each.name]] for each in series]
    headings = (f"{GROUP} {number}" if number > 1 else GROUP for number in count(1))
    free = (heading for heading in headings if heading not in names)
    keyed = [
        replace(each, keys=(*own, *each.keys)) for each, own in zip(series, groups, strict=True)
    ]
    return keyed, (*islice(free, len(groups[0])), *names)


def _are_alike(columns: Sequence[str], sheet: Sheet) -> bool:
    """Whether columns may be parts of a whole: none is a reading, and all measure one thing."""
    if any(keywords.RATE.search(name) or keywords.READING.search(name) for name in columns):
        return False
    measures = {_measure_of(name, sheet) for name in columns}
    return len(measures) == 1 and not _names_measures("", columns)


def _measure_of(name: str, sheet: Sheet) -> frozenset[str]:
    """The words of a column's heading, and the signs in its cells, that say what it measures."""
    heading = keywords.spaced(name)
    cells = sheet.columns[name].sample if name in sheet.columns else []
    text = " ".join([heading, *filter(is_number, cells)])
    words = {found[0].casefold() for found in keywords.MEASURE_WORD.finditer(text)}
    # A code that is the whole heading may as well be an airport's or a product's.
    codes = set(re.findall(r"(?<=\W)[A-Z]{3}\b", text)) & keywords.currency_codes()
    return frozenset({word.removesuffix("s") for word in words} | codes)


def _partition(labels: Sequence[str]) -> list[int]:
    return pd.factorize(np.array([folded(label) for label in labels], object))[0].tolist()


def _is_steady(records: Records, name: str) -> bool:
    """Whether a column is filled in for most series, and keeps to one text in each."""
    column = records.sheet.columns[name].labels
    if column.codes.max() > 2 * len(records.labels):
        return False
    filled = ~column.empty
    codes = np.array(_partition(column.distinct()))[column.codes[filled]]
    within = pd.Series(codes).groupby(records.series[filled])
    steady = int((within.max() == within.min()).sum())
    return steady >= _LEAST_STEADY_SHARE * within.ngroups and 2 * steady >= len(records.labels)


def _keyed_by_row(
    series: Sequence[Series], sheet: Sheet, added: bool
) -> tuple[Sequence[Series], Sequence[str]]:
    """The series of a grid, keyed by the labels beside their rows."""
    headings = sheet.row_headings
    is_headed = [not is_unnamed(name) and not keywords.NO_NAME.fullmatch(name) for name in headings]
    if len(series) < 2 or not (added or any(is_headed) or len(headings) > 1):
        return series, ()
    by_key = list(zip(*(sheet.row_labels[each.column] for each in series), strict=True))
    partitions = [_partition(labels) for labels in by_key]
    kept = [
        index
        for index, own in enumerate(partitions)
        if _names_measures(headings[index], by_key[index])
        or (max(own) and own not in partitions[:index])
    ]
    names = [headings[i] if is_headed[i] or len(kept) > 1 else PART for i in kept]
    keyed = [
        replace(each, column=WHOLE, keys=tuple(by_key[i][row] or BLANK for i in kept))
        for row, each in enumerate(series)
    ]
    # Two rows under one label, with nothing else to tell them apart.
    return (keyed, names) if _are_distinct(keyed) else (series, ())


def _without_measures(
    series: Sequence[Series], names: Sequence[str], sure: int
) -> tuple[list[Series], tuple[str, ...]]:
    """Move the keys that name measures into the column. The last `sure` are known to add up."""
    by_key = list(zip(*(each.keys for each in series), strict=True))
    doubtful = range(len(names) - sure)
    measures = [index for index in doubtful if _names_measures(names[index], by_key[index])]
    kept = [index for index in range(len(names)) if index not in measures]
    several = len({each.column for each in series}) > 1

    def identified(each: Series, keys: Sequence[str]) -> Series:
        measure = " / ".join(keys[index] for index in measures)
        is_plain = not several and keywords.NO_NAME.fullmatch(each.column)
        column = f"{each.column} ({measure})" if measure and not is_plain else measure
        return replace(each, column=column or each.column, keys=tuple(keys[i] for i in kept))

    respelt = zip(*map(_in_one_spelling, by_key), strict=True) if names else [()] * len(series)
    made = [identified(each, keys) for each, keys in zip(series, respelt, strict=True)]
    if not _are_distinct(made):  # Two spellings share a time, and so are two series.
        made = [identified(each, each.keys) for each in series]
    return made, tuple(names[index] for index in kept)


def _names_measures(heading: str, labels: Sequence[str]) -> bool:
    """Whether labels say what is measured, and not where or of what."""
    words = set(labels) - {BLANK, ""}
    if keywords.MEASURE_HEADING.fullmatch(heading) or keywords.UNIT.fullmatch(heading):
        return True
    # “Online sales” and “Shop sales” are one measure, and “Revenue” and “Cost” are two.
    found = [named[0].casefold() for word in words if (named := keywords.MEASURE.search(word))]
    if len(set(found)) > 1 and 2 * len(found) > len(words):
        return True
    if keywords.KEY.fullmatch(heading) or keywords.GROUP.search(heading):
        return False
    is_tender = keywords.CARD.search(heading) or "cash" in map(str.casefold, words)
    return heuristics.are_currencies(words) or (heuristics.are_directions(words) and not is_tender)


def _in_one_spelling(labels: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    return [first.setdefault(folded(label), label) for label in labels]


def _are_distinct(series: Sequence[Series]) -> bool:
    return len({(each.column, each.keys) for each in series}) == len(series)

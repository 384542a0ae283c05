"""What the values show about a table: which columns are keys, codes, totals or amounts."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from seqstudio.readers.tables import hints
from seqstudio.readers.tables.numbers import CURRENCIES, is_money
from seqstudio.readers.tables.records import Records
from seqstudio.readers.tables.sheet import TOTAL, is_unnamed
from seqstudio.readers.tables.spacing import is_uneven, sorted_distinct

_MOST_KEY_CANDIDATES = 12
_LEAST_ROWS = 20
_ROWS_TO_COMPARE = 20_000
_MONEY_IN = re.compile(r"credit|crédit|cr|c|h|haben|bij|in|income|deposit|einnahme|収入|收入", re.I)
_MONEY_OUT = re.compile(r"d[eé]bit|dr|d|s|soll|af|out|expense|withdrawal|ausgabe|支出", re.I)


def find_keys(records: Records, names: Sequence[str], times: np.ndarray) -> list[str]:
    """The fewest columns that tell apart rows with the same time. Empty if none can."""
    count, columns = len(records), records.sheet.columns
    if count - len(distinct := sorted_distinct(times)) < 2:
        return []
    moments, numeric = np.searchsorted(distinct, times), records.sheet.numeric()
    likely = [name for name in names if name not in numeric or hints.is_label_name(name)]
    likely = [name for name in likely if 0 < columns[name].codes.max() < count / 3]
    # Shops and products are often known by number, in a column ahead of the values.
    numbered = [
        name
        for name in numeric[:-1]
        if name in names and name not in likely and all(map(str.isdigit, columns[name].sample))
    ]
    for extra in range(min(len(numbered), 3) + 1):
        keys = likely[:_MOST_KEY_CANDIDATES] + numbered[:extra]
        series, repeats = _split_by(records, keys, moments)
        for name in reversed(keys) if repeats <= 0.05 * count else ():
            fewer, more = _split_by(
                records, rest := [each for each in keys if each != name], moments
            )
            # A key must explain more shared times than it makes series.
            if more - repeats < max(2, 1.5 * (series - fewer)):
                keys, series, repeats = rest, fewer, more
        # A quantity can tell rows apart by chance, but its values do not turn up at most times.
        least = 3 if set(keys) <= set(likely) else max(3, 0.7 * len(distinct))
        if keys and repeats <= 0.05 * count and count >= least * series:
            return keys
    return []


def _split_by(records: Records, keys: Sequence[str], moments: np.ndarray) -> tuple[int, int]:
    """How many series the keys give, and how many rows then repeat a time."""
    codes = records.codes(keys)
    places = codes * (moments.max() + 1) + moments
    return codes.max() + 1, len(records) - len(sorted_distinct(places))


def are_events(records: Records, keys: Sequence[str], times: np.ndarray) -> bool:
    """Whether rows come when something happens: at uneven times, or now one and now several."""
    if times.dtype.kind != "M" or len(times) < _LEAST_ROWS:
        return False
    distinct = sorted_distinct(times)
    if len(distinct) == len(times):
        return is_uneven(distinct)
    moments, numbered = np.searchsorted(distinct, times), are_numbered(records)
    if keys:
        spans = pd.Series(moments).groupby(records.codes(keys)).agg(["min", "max"])
        dense = len(times) >= 0.7 * (spans["max"] - spans["min"] + 1).sum()
        # Any column with many values tells most transactions apart, but seldom all.
        chance = numbered or any(map(hints.PARTY.fullmatch, keys)) or is_uneven(distinct)
        repeats = _split_by(records, keys, moments)[1]
        if (dense and repeats <= 0.05 * len(times)) or not (chance or repeats):
            return False
    counts = np.bincount(moments)
    varied = np.bincount(counts).max() < 0.8 * len(counts)
    # Two exports that overlap repeat some rows, but only once.
    return (
        (varied and counts.max() > 2) or (numbered and counts.mean() > 1.1) or is_uneven(distinct)
    )


def are_numbered(records: Records) -> bool:
    """Whether a column such as “Order ID” has a value for every few rows."""
    named = filter(hints.TRANSACTION.fullmatch, records.sheet.columns)
    return any(records.sheet.columns[name].codes.max() >= len(records) / 200 for name in named)


def are_evenly_spaced(records: Records) -> bool:
    """Whether each series has one row for each step of some calendar, bar a few."""
    distinct = sorted_distinct(records.timed)
    places = records.series.astype(np.int64) * len(distinct) + np.searchsorted(
        distinct, records.timed
    )
    return len(sorted_distinct(places)) > 0.9 * len(places) and not is_uneven(distinct)


def incomparable_by(
    records: Records, names: Sequence[str], amounts: Sequence[str], measures: Sequence[str]
) -> list[str]:
    """Columns of words whose rows must not be combined: debit or credit, currency, what is read."""
    found: list[str] = []
    for name in names if measures else ():
        column = records.sheet.columns[name]
        if not 0 < column.codes.max() < min(50, len(column) / 5):
            continue
        words = list(filter(None, column.distinct()))
        numbers = pd.Series(records.numbers((amounts or measures)[0]))
        if amounts:
            ways = all(any(map(way.fullmatch, words)) for way in (_MONEY_IN, _MONEY_OUT))
            ways = ways and not (numbers < 0).any() and not hints.CARD.search(name)
            separate = ways or (words[1:] and set(map(str.upper, words)) <= CURRENCIES)
        else:
            spread = numbers - numbers.groupby(column.codes).transform("mean")
            differ = hints.LABEL.fullmatch(name) or spread.var() < 0.15 * numbers.var()
            separate = bool(differ) and not are_numbered(records)
        if separate and records.codes([*found, name]).max() > records.codes(found).max():
            found.append(name)
    return found


def amounts_among(records: Records, names: Sequence[str], times: np.ndarray) -> list[str]:
    """The columns that can be added up, in rows that come as events.

    A heading or a currency sign must suggest it, and the rows must bear it out: they are
    numbered, or the values are set prices or scatter widely, and do not keep to a level.
    """
    numbered = are_numbered(records)
    listed = numbered or any(
        records.sheet.columns[name].codes.max() + 1 == len(records)
        and records.sheet.columns[name].is_mostly(re.compile(r"[^\W\d]*[#-]\w+").fullmatch)
        for name in records.sheet.columns
    )
    amounts = []
    for name in names:
        money, values = records.sheet.columns[name].is_mostly(is_money), records.present(name)
        if hints.RATE.search(name) or not (money or hints.AMOUNT.search(name)) or not len(values):
            continue
        scattered = values.std() > 0.3 * abs(values.mean()) or len(pd.unique(values)) <= 3
        if numbered or ((listed or money or scattered) and not _is_level(records, name, times)):
            amounts.append(name)
    # The one price on each line of an order is what was paid.
    return amounts or ([*filter(hints.PRICE.search, names)] if numbered and len(names) == 1 else [])


def _is_level(records: Records, name: str, times: np.ndarray) -> bool:
    """Whether each value is close to the one before, as readings and balances are."""
    numbers = records.numbers(name)
    order = np.argsort(times, kind="stable")
    order = order[~np.isnan(numbers[order])]
    changes = np.diff(numbers[order])[np.diff(times[order]) != np.timedelta64(0)]
    return len(changes) > 5 and bool(np.mean(changes**2) < 0.4 * numbers[order].var())


def why_no_measure(records: Records, name: str, are_events: bool) -> str:
    """The reason that a column of numbers measures nothing. Empty if there is none."""
    values = records.present(name)
    if len(values) < 3:
        return ""
    coded, distinct = bool(hints.CODE.fullmatch(name)), len(pd.unique(values))
    first = name == next(iter(records.sheet.columns))
    if records.times is not None and _restates_time(name, records.numbers(name), records.times):
        return "repeats the time"
    if coded or hints.PLACE.fullmatch(name) or hints.LABEL.fullmatch(name):
        within = pd.Series(records.numbers(name)).groupby(records.series).nunique()
        if (within <= 1).all():
            return "never changes"
    if (values % 1).any():
        return ""
    steps = np.diff(values)
    if (
        steps[0]
        and (steps == steps[0]).all()
        and (are_events or coded or (first and abs(steps[0]) == 1))
    ):
        return "numbers the rows"
    # An index that was filtered or sorted, or the numbers of orders.
    unique = distinct >= len(values) / len(records.labels) and (first or distinct == len(values))
    if unique and (coded or (first and is_unnamed(name))) and np.ptp(values) < 3 * distinct:
        return "numbers the rows"
    same_length = values.min() >= 1e4 and len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    jumps = np.abs(steps).mean() > 0.5 * values.std()
    return "holds codes" if coded and (are_events or (same_length and jumps)) else ""


def _restates_time(name: str, numbers: np.ndarray, times: np.ndarray) -> bool:
    """As a month's number does beside a date, or a year with decimals."""
    rows = np.flatnonzero(~np.isnan(numbers))
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), 97)).astype(int)]
    named = hints.time_part_named(name) or re.search("week.?day|day.?of|dow|wochentag", name, re.I)
    own = numbers[rows]
    if times.dtype.kind != "M" or own.min() < 0 or not (named or len(rows) >= _LEAST_ROWS):
        return False
    if (
        own.max() > 2200
        or (np.ptp(own) == 0 and not named)
        or (own.max() < 1500 and (own % 1).any())
    ):
        return False
    at = pd.DatetimeIndex(times[rows])
    parts = [at.year, at.quarter, at.month, at.day, at.dayofyear, at.hour, at.minute]
    parts += [at.isocalendar().week.to_numpy(int), at.dayofweek, at.dayofweek + 1]
    parts += [(at.dayofweek + 1) % 7, (at.dayofweek + 1) % 7 + 1]
    decimal = np.abs(own - at.year - at.dayofyear / 365.25).max() < (
        0.1 if at.month.nunique() > 1 else 1
    )
    constant = named and np.ptp(own) == 0 and own[0] <= 31
    return bool(decimal or constant or any(np.mean(own == part) > 0.95 for part in parts))


def derived_among(records: Records, names: Sequence[str], amounts: Sequence[str]) -> dict[str, str]:
    """Columns that follow from the others, with the reason: totals, balances and unit prices."""
    found: dict[str, str] = {}

    def head(name: str) -> np.ndarray:
        return np.nan_to_num(records.numbers(name)[:_ROWS_TO_COMPARE])

    def mostly_equal(one: np.ndarray, other: np.ndarray) -> bool:
        # Parts that were rounded for show, or a mistyped cell, do not quite add up.
        return bool(np.isclose(one, other, 0.01).mean() > 0.9)

    for name in filter(TOTAL.fullmatch, () if amounts else names):
        parts = [head(each) for each in names if each != name and each not in found]
        if len(parts) > 1 and mostly_equal(np.sum(parts, 0), head(name)):
            found[name] = "totals the others"
    for name in (each for each in names if amounts and each not in amounts):
        own, sizes = head(name), np.abs([head(each) for each in amounts])
        moves = np.where(np.diff(own), np.abs(np.diff(own)), np.nan)
        if any(
            np.isclose(moves, rows).any(0).mean() > 0.8 for rows in (sizes[:, 1:], sizes[:, :-1])
        ):
            found[name] = "is a running balance"
        elif not np.ptp(own):
            found[name] = "never changes"
        elif any(mostly_equal(own * one, other) for one in sizes for other in sizes):
            found[name] = "is a price per unit"
    return found


def find_missing_codes(values: np.ndarray, are_amounts: bool) -> tuple[float, ...]:
    """Values such as -99.99 that stand for no value: far outside the rest, and no real outliers."""
    codes: list[float] = []
    for _ in range(3):
        if len(values) < 8 or not np.ptp(values):
            break
        ends = (values.min(), values.max())
        found = [
            end for end in ends if _is_missing_code(end, values[values != end], values, are_amounts)
        ]
        if not found:
            break
        codes += found
        values = values[~np.isin(values, found)]
    return tuple(map(float, codes))


def _is_missing_code(end: float, rest: np.ndarray, values: np.ndarray, are_amounts: bool) -> bool:
    digits = f"{abs(end):.10g}".replace(".", "")
    nines = len(digits) if set(digits) == {"9"} or re.fullmatch("9{3,}8|8{4,}|7{4,}", digits) else 0
    repeats = len(values) - len(rest)
    if (end >= 0 and nines < 2 and end < 1e20) or (repeats < 2 and nines < 3):
        return False
    # Another code may lie between this one and the real values.
    low, high = np.quantile(rest, [0.1, 0.9])
    gap, spread = np.abs(rest - end).min(), max(high - low, 1e-9)
    if are_amounts or len(pd.unique(rest[:_ROWS_TO_COMPARE])) < 5:
        return end < 0 and nines >= 4 and gap > spread
    if end > 0:
        return bool(gap > 2 * spread and end > 2 * abs(high))
    # The only value below zero, again and again.
    alone = rest.min() >= 0 and (
        nines > 1 or (repeats >= 3 and (end != -1 or high > 100 or repeats > 3 * np.sum(rest <= 1)))
    )
    return bool(alone or (gap > (1 if nines > 1 else 2) * spread and (nines > 1 or repeats >= 3)))


def counts_without_zeros(
    records: Records, values: Mapping[str, np.ndarray], positions: np.ndarray
) -> list[str]:
    """The columns whose rows were left out for being zero.

    Some column counts things, never says 0, and is near 0 beside the absent rows. Either other
    series have rows for those times, or the count is often 1. Amounts go with such a count.
    """
    values = {name: own for name, own in values.items() if not hints.RATE.search(name)}
    whole = [name for name, own in values.items() if own.min() >= 0 and not (own % 1).any()]
    if len(records) < _LEAST_ROWS or not (counts := [n for n in whole if values[n].min() >= 1]):
        return []
    order = np.lexsort((positions, records.series))
    gaps = np.diff(positions[order]) * (np.diff(records.series[order]) == 0) > 1
    beside = order[np.append(gaps, False) | np.append(False, gaps)]
    covered = records.labels[1:] and len(sorted_distinct(positions)) > 0.8 * (np.ptp(positions) + 1)
    if len(beside) and any(
        np.median(values[name][beside]) <= 10 and (covered or np.mean(values[name] == 1) >= 0.15)
        for name in counts
    ):
        return [name for name in values if name in whole or hints.AMOUNT.search(name)]
    return []

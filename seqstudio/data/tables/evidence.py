"""What the values show: which columns are keys, codes or totals, and what is missing."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from seqstudio.data.tables import keywords
from seqstudio.data.tables.records import ROWS_TO_COMPARE, Records
from seqstudio.data.tables.sheet import TOTAL, is_unnamed
from seqstudio.data.tables.spacing import is_uneven, sorted_distinct

_MOST_KEY_CANDIDATES, _MOST_COLUMNS_OF_TIME = 12, 60
_LEAST_ROWS = 20
_MACHINE_CODES = (-1, -127, -128, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1)


def find_keys(records: Records, names: Sequence[str]) -> list[str]:
    """The fewest columns that tell apart rows with the same time. Empty if none can."""
    count, columns, numeric = len(records), records.sheet.columns, records.sheet.numeric()
    if count - (times := len(sorted_distinct(records.instants()))) < 2:
        return []

    def split_by(keys: list[str]) -> tuple[int, int]:
        codes = records.codes(keys)
        return codes.max() + 1, records.repeats(codes)

    likely = [name for name in names if name not in numeric or keywords.is_label_name(name)]
    likely = [name for name in likely if 0 < columns[name].codes.max() < count / 3]
    # Shops and products are often known by number, in a column ahead of the values.
    numbered = [name for name in numeric[:-1] if name in names and name not in likely]
    numbered = [name for name in numbered if all(map(str.isdigit, columns[name].sample))]
    for extra in range(min(len(numbered), 3) + 1):
        keys = likely[:_MOST_KEY_CANDIDATES] + numbered[:extra]
        series, repeats = split_by(keys)
        for name in reversed(keys) if repeats <= 0.05 * count else ():
            fewer, more = split_by(rest := [each for each in keys if each != name])
            # A key must explain more shared times than it makes series.
            if more - repeats < max(2, 1.5 * (series - fewer)):
                keys, series, repeats = rest, fewer, more
        # A quantity can tell rows apart by chance, but its values do not turn up at most times.
        least = 3 if set(keys) <= set(likely) else max(3, 0.7 * times)
        if keys and repeats <= 0.05 * count and count >= least * series:
            return keys
    return []


def are_evenly_spaced(records: Records) -> bool:
    """Whether each series has one row for each step of some calendar, bar a few."""
    repeats = records.repeats(records.series)
    return repeats < 0.1 * len(records) and not is_uneven(sorted_distinct(records.timed))


def why_no_measure(records: Records, name: str, are_events: bool) -> str:
    """The reason that a column of numbers measures nothing. Empty if there is none."""
    values = records.present(name)
    if len(values) < 3:
        return ""
    coded = bool(keywords.CODE.fullmatch(name) or keywords.TRANSACTION.fullmatch(name))
    opening = list(islice(records.sheet.columns, _MOST_COLUMNS_OF_TIME))
    first, timed = name == opening[0], name in opening and records.times is not None
    if timed and _restates_time(name, records.numbers(name), records.timed):
        return "repeats the time"
    if records.labels[1:] and values[0] and not np.ptp(values):
        return "never changes"
    if coded or keywords.PLACE.fullmatch(name) or keywords.LABEL.fullmatch(name):
        within = pd.Series(records.numbers(name)).groupby(records.series)
        if not (within.max() > within.min()).any():
            return "never changes"
    if (values % 1).any():
        return ""
    steps, distinct = np.diff(values), len(sorted_distinct(values))
    even = steps[0] and (steps == steps[0]).all()
    counts = np.mean(steps == 1) > 0.6 if coded else even and first and abs(steps[0]) == 1
    if counts or (even and (are_events or coded)):
        return "numbers the rows"
    # An index that was filtered or sorted, or that starts over for each series.
    unique = distinct >= len(values) / (len(records.labels) if first else 1)
    if unique and (coded or (first and is_unnamed(name))) and np.ptp(values) < 3 * distinct:
        return "numbers the rows"
    same_length = values.min() >= 1e4 and len(f"{values.min():.0f}") == len(f"{values.max():.0f}")
    jumps = np.abs(steps).mean() > 0.5 * values.std()
    return "holds codes" if coded and (are_events or (same_length and jumps)) else ""


def _restates_time(name: str, numbers: np.ndarray, times: np.ndarray) -> bool:
    """As a month's number does beside a date, or a year with decimals."""
    rows = np.flatnonzero(~np.isnan(numbers))
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), 97)).astype(int)]
    named = bool(keywords.time_part_named(name) or keywords.WEEKDAY.search(name))
    own = numbers[rows]
    if times.dtype.kind != "M" or own.max() > 2200 or not (named or len(rows) >= _LEAST_ROWS):
        return False
    if not np.ptp(own):
        return named and (own[0] <= 53 or own[0] >= 1600)
    at = pd.DatetimeIndex(times[rows])
    if (own % 1).any():
        slack = 0.1 if at.month.nunique() > 1 else 1
        return np.abs(own - at.year - at.dayofyear / 365.25).max() < slack
    parts = [at.year, at.quarter, at.month, at.day, at.dayofyear, at.hour, at.minute]
    parts += [(at.dayofweek + shift) % 7 + start for shift in (0, 1) for start in (0, 1)]
    return any(np.mean(own == part) > 0.95 for part in [*parts, at.isocalendar().week.to_numpy()])


def totals_among(records: Records, names: Sequence[str]) -> list[str]:
    """Columns that are headed as a total, and add up the others."""
    totals: list[str] = []
    for name in filter(TOTAL.fullmatch, names):
        own, *parts = (
            records.first_numbers(each)
            for each in (name, *(each for each in names if each != name and each not in totals))
        )
        # Parts that were rounded for show, or a mistyped cell, do not quite add up.
        if len(parts) > 1 and np.isclose(np.sum(parts, 0), own, 0.01).mean() > 0.9:
            totals.append(name)
    return totals


def find_missing_codes(values: np.ndarray, are_amounts: bool) -> tuple[float, ...]:
    """Values such as -99.99 that may stand for no value: repeated, and far outside the rest."""
    if len(values) >= 8 and np.ptp(values):
        for end in (values.min(), values.max()):
            if _is_far_out(end, values, are_amounts):
                return float(end), *find_missing_codes(values[values != end], are_amounts)
    return ()


def looks_like_a_code(number: float) -> bool:
    """As -1, -99.9, 8888 and the end of an integer's range do, and a rent of -1200 does not."""
    return _nines(number) > 1 or number in _MACHINE_CODES or abs(number) >= 1e20


def _nines(number: float) -> int:
    digits = f"{abs(number):.10g}".replace(".", "").lstrip("0")
    return len(digits) if re.fullmatch("9+|9{3,}8|8{3,}|7{3,}", digits) else 0


def _is_far_out(end: float, values: np.ndarray, are_amounts: bool) -> bool:
    nines, repeats = _nines(end), np.count_nonzero(values == end)
    if end == 0 or repeats < (1 if nines > 2 else 2 if nines == 2 else 3):
        return False
    rest = values[values != end]
    low, high = np.quantile(rest, [0.1, 0.9])
    distance = np.abs(rest - end).min() / max(high - low, 1e-9)
    # Set prices and refunds repeat too.
    if are_amounts or len(pd.unique(rest[:: 1 + len(rest) // ROWS_TO_COMPARE])) < 5:
        return end < 0 and nines >= 4 and distance > 1
    if end > 0:
        return distance > 2 and end > (2 * abs(high) if nines > 1 else 100 * np.abs(rest).max())
    if rest.min() < 0:
        return distance > (1 if nines > 1 else 3)
    if end == -1:  # Beside small counts, it may be a return.
        return bool(high > 100 or repeats > 3 * np.count_nonzero(rest <= 1))
    return nines > 2 or (distance > 0.3 and (nines == 2 or end <= -9))


def counts_without_zeros(
    records: Records, values: Mapping[str, np.ndarray], positions: np.ndarray
) -> list[str]:
    """The columns whose rows were left out for being zero.

    Some column counts things, never says 0, and is near 0 beside the absent rows. Either other
    series have rows for those times, or the count is often 1. Amounts go with such a count.
    """
    values = {name: own for name, own in values.items() if not keywords.RATE.search(name)}
    whole = [name for name, own in values.items() if not ((own < 0) | (own % 1 > 0)).any()]
    if len(records) < _LEAST_ROWS or not (counts := [n for n in whole if values[n].all()]):
        return []
    order = np.lexsort((positions, records.series))
    gaps = np.diff(positions[order]) * (np.diff(records.series[order]) == 0) > 1
    beside = order[np.append(gaps, False) | np.append(False, gaps)]
    covered = records.labels[1:] and len(sorted_distinct(positions)) > 0.8 * (np.ptp(positions) + 1)
    if len(beside) and any(
        np.mean(values[name][beside] <= 10) >= 0.5
        and (covered or np.mean(values[name] == 1) >= 0.15)
        for name in counts
    ):
        return [name for name in values if name in whole or keywords.AMOUNT.search(name)]
    return []

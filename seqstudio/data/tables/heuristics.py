"""What a table's values show: its keys, codes and totals, what is missing, and what adds up."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, compress, islice

import numpy as np
import pandas as pd

from seqstudio.data.tables import keywords
from seqstudio.data.tables.calendars import is_uneven, sorted_distinct
from seqstudio.data.tables.numbers import is_money
from seqstudio.data.tables.sheet import ROWS_TO_COMPARE, Records, is_unnamed

_MOST_KEY_CANDIDATES, _MOST_COLUMNS_OF_TIME = 12, 60
_MACHINE_CODES = (-1, -127, -128, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1)
_LEAST_ROWS, _MOST_COLUMNS = 20, 40
_REFERENCE = re.compile(r"(#|[A-Z]+-)\d[\d-]*")
# Words that say which way the money went. A letter needs its opposite beside it.
_DIRECTION = re.compile(
    "d[eé]bit|cr[eé]dit|dr|cr|soll|haben|af|bij|out|income|expense|withdrawal|refund|einnahme"
    "|ausgabe|支出|расход|списание"
)
_OPPOSITES = ({"d", "c"}, {"s", "h"}, {"+", "-"})


def find_keys(records: Records, names: Sequence[str]) -> list[str]:
    """The fewest columns that tell apart rows with the same time. Empty if none can."""
    count, columns, numeric = len(records), records.sheet.columns, records.sheet.numeric()
    if count - (times := len(sorted_distinct(records.utc_times()))) < 2:
        return []

    def split_by(keys: list[str]) -> tuple[int, int]:
        codes = records.codes(keys)
        return codes.max() + 1, records.count_repeats(codes)

    likely = [name for name in names if name not in numeric or keywords.is_key_name(name)]
    likely = [name for name in likely if 0 < columns[name].codes.max() < count / 3]
    # Shops and products are often known by number, in a column ahead of the values.
    numbered = [name for name in numeric[:-1] if name in names and name not in likely]
    numbered = [name for name in numbered if all(map(str.isdigit, columns[name].sample))]
    for extra in range(min(len(numbered), 3) + 1):
        keys = likely[:_MOST_KEY_CANDIDATES] + numbered[:extra]
        series, repeats = split_by(keys)
        if repeats > 0.05 * count:
            continue
        for name in reversed(keys):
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
    repeats = records.count_repeats(records.series)
    return repeats < 0.1 * len(records) and not is_uneven(sorted_distinct(records.known_times))


def why_not_a_measure(records: Records, name: str, are_events: bool) -> str:
    """The reason that a column of numbers measures nothing. Empty if there is none."""
    values = records.present(name)
    if len(values) < 3:
        return ""
    coded = bool(keywords.CODE.fullmatch(name) or keywords.TRANSACTION.fullmatch(name))
    opening = list(islice(records.sheet.columns, _MOST_COLUMNS_OF_TIME))
    first, timed = name == opening[0], name in opening and records.times is not None
    if timed and _repeats_time(name, records.numbers(name), records.known_times):
        return "repeats the time"
    if len(records.labels) > 1 and values[0] != 0 and not np.ptp(values):
        return "never changes"
    is_group = len(records.labels) > 1 and keywords.GROUP.search(name)
    if coded or is_group or keywords.PLACE.fullmatch(name) or keywords.KEY.fullmatch(name):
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


def _repeats_time(name: str, numbers: np.ndarray, times: np.ndarray) -> bool:
    """Whether a column repeats the time, as a month's number or a year with decimals does."""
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


def totals_among(records: Records, names: Sequence[str]) -> dict[str, list[str]]:
    """Columns that are headed as a total, with those that they add up: all, or a run beside it."""
    totals: dict[str, list[str]] = {}
    for name in filter(keywords.TOTAL.fullmatch, names):
        others = [each for each in names if each not in totals]
        place, own = others.index(name), records.leading_numbers(name)
        before, after = others[:place][::-1], others[place + 1 :]
        plain = [e for e in before + after if not (is_price_or_deal(e) or keywords.RATE.search(e))]
        for run, least in ((before + after, len(others) - 1), (plain, 2), (before, 2), (after, 2)):
            sums = accumulate(map(records.leading_numbers, run))
            # Parts that were rounded for show, or a mistyped cell, do not quite add up.
            fits = [np.isclose(each, own, 0.01).mean() > 0.9 for each in sums]
            if (count := max(compress(range(1, len(run) + 1), fits), default=0)) >= max(least, 2):
                totals[name] = run[:count]
                break
    return totals


def is_price_or_deal(name: str) -> bool:
    """Whether a heading names something that a seller sets: a price, a discount, a promotion."""
    is_set = keywords.PRICE.search(name) or keywords.DEAL.search(name)
    return bool(is_set) and not keywords.RESULT.search(name)


def moves_like_a_quote(records: Records, name: str) -> bool:
    """Whether a price changes a little at nearly every step, as a market's does."""
    rows = np.flatnonzero(records.series == records.series[0])
    rows = rows[np.argsort(records.known_times[rows], kind="stable")]
    prices = records.numbers(name)[rows]
    changes = np.diff(prices := prices[~np.isnan(prices)])
    return len(changes) > 5 and np.mean(changes != 0) > 0.8 and np.mean(changes**2) < prices.var()


def are_directions(words: Collection[str]) -> bool:
    """Whether labels say which way money went: debit and credit, income and expense."""
    folded = set(map(str.casefold, words))
    return (len(words) <= 6 and any(map(_DIRECTION.fullmatch, folded))) or folded in _OPPOSITES


def are_currencies(words: Collection[str]) -> bool:
    """Whether labels are the codes of several currencies."""
    return len(words) > 1 and set(map(str.upper, words)) <= keywords.currency_codes()


def find_missing_codes(values: np.ndarray, are_amounts: bool) -> tuple[float, ...]:
    """Values such as -99.99 that may stand for no value: repeated, and far outside the rest."""
    if len(values) >= 8 and np.ptp(values):
        for end in (values.min(), values.max()):
            if _is_outlier(end, values, are_amounts):
                return float(end), *find_missing_codes(values[values != end], are_amounts)
    return ()


def looks_like_a_code(number: float) -> bool:
    """Whether a number is a usual code for no value: -1, -99.9, 8888 or an integer's limit."""
    return _nines(number) > 1 or number in _MACHINE_CODES or abs(number) >= 1e20


def _nines(number: float) -> int:
    digits = f"{abs(number):.10g}".replace(".", "").lstrip("0")
    return len(digits) if re.fullmatch("9+|9{3,}8|8{3,}|7{3,}", digits) else 0


def _is_outlier(end: float, values: np.ndarray, are_amounts: bool) -> bool:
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
    gaps = (np.diff(positions[order]) > 1) & (np.diff(records.series[order]) == 0)
    beside = order[np.append(gaps, False) | np.append(False, gaps)]
    is_dense = len(sorted_distinct(positions)) > 0.8 * (np.ptp(positions) + 1)
    covered = len(records.labels) > 1 and is_dense
    if len(beside) and any(
        np.mean(values[name][beside] <= 10) >= 0.5
        and (covered or np.mean(values[name] == 1) >= 0.15)
        for name in counts
    ):
        return [name for name in values if name in whole or keywords.AMOUNT.search(name)]
    return []


def are_events(records: Records, keys: Sequence[str]) -> bool:
    """Whether rows come when something happens: at uneven times, or now one and now several."""
    if records.known_times.dtype.kind != "M" or len(records) < _LEAST_ROWS:
        return False
    distinct = sorted_distinct(records.utc_times())
    uneven, numbered = is_uneven(distinct), are_numbered(records)
    if len(distinct) == len(records):
        return uneven
    if keys:
        repeats = records.count_repeats(codes := records.codes(keys))
        spans = pd.Series(records.time_ranks).groupby(codes).agg(["min", "max"])
        dense = len(records) >= 0.7 * (spans["max"] - spans["min"] + 1).sum()
        # Any column with many values tells most transactions apart, but seldom all.
        chance = numbered or uneven or any(map(keywords.PARTY.fullmatch, keys))
        if (dense and repeats <= 0.05 * len(records)) or not (chance or repeats):
            return False
    counts = np.bincount(records.time_ranks)
    # Two exports that overlap repeat some rows, but only once.
    varied = np.bincount(counts).max() < 0.8 * len(counts) and counts.max() > 2
    return uneven or varied or (numbered and counts.mean() > 1.1)


def are_numbered(records: Records) -> bool:
    """Whether a column such as “Order ID” has a value for every few rows."""
    named = filter(keywords.TRANSACTION.fullmatch, records.sheet.columns)
    return any(records.sheet.columns[name].codes.max() >= len(records) / 200 for name in named)


def separating_columns(
    records: Records, names: Sequence[str], amounts: Sequence[str], measures: Sequence[str]
) -> list[str]:
    """Columns of words whose rows must not be combined: debit or credit, currency, what is read."""
    found: list[str] = []
    if not measures:
        return found
    for name in names:
        column = records.sheet.columns[name]
        if not 0 < column.codes.max() < min(50, len(column) / 5):
            continue
        words = list(filter(None, column.distinct()))
        numbers = pd.Series(records.numbers((amounts or measures)[0]))
        if amounts:
            unsigned = not (numbers < 0).any() and not keywords.CARD.search(name)
            separate = (are_directions(words) and unsigned) or are_currencies(words)
            separate = separate or "payout" in map(str.casefold, words)
        else:
            spread = numbers - numbers.groupby(column.codes).transform("mean")
            differ = keywords.KEY.fullmatch(name) or spread.var() < 0.15 * numbers.var()
            separate = bool(differ) and not are_numbered(records)
        if separate and records.codes([*found, name]).max() > records.codes(found).max():
            found.append(name)
    return found


def amounts_among(records: Records, names: Sequence[str], sum_requested: bool) -> list[str]:
    """The columns that can be added up.

    A running balance proves it. Otherwise a heading or a currency sign must suggest it, and the
    rows must bear it out: they are numbered, or the values are set prices or scatter widely, and
    do not keep to a level. With `sum_requested`, anything but a code or a rate will do.
    """
    columns, numbered = records.sheet.columns, are_numbered(records)
    referenced = any(
        each.is_mostly(_REFERENCE.fullmatch) and each.codes.max() > len(records) / 2
        for each in columns.values()
    )
    balances = {name: _balance_amounts(records, name, names) for name in names[:_MOST_COLUMNS]}
    proven = {name for moving in balances.values() for name in moving}
    suggested = []
    for name in names:
        money, values = columns[name].is_mostly(is_money), records.present(name)
        if keywords.RATE.search(name) or balances.get(name) or not len(values):
            continue
        signed = is_unnamed(name) and values.min() < 0 < values.max()
        if money or signed or keywords.AMOUNT.search(name):
            suggested.append(name)
            scattered = values.std() > 0.3 * abs(values.mean()) or len(pd.unique(values)) <= 3
            likely = referenced or money or scattered
            if numbered or (
                likely and not _is_autocorrelated(records.numbers(name), records.known_times)
            ):
                proven.add(name)
    if proven:
        return [name for name in names if name in proven or name in suggested]
    plain = [name for name in names if not keywords.CODE.fullmatch(name)]
    if sum_requested:
        return [name for name in plain if not keywords.RATE.search(name)] or plain
    # The one price on each line of an order is what was paid.
    return list(filter(keywords.PRICE.search, plain)) if numbered and len(plain) == 1 else []


def _balance_amounts(records: Records, name: str, names: Sequence[str]) -> list[str]:
    """If a column is a running balance, those whose amounts it moves by. Rows run either way."""
    moves = np.abs(np.diff(records.leading_numbers(name)))
    others = [each for each in names[:_MOST_COLUMNS] if each != name]
    if not others or len(pd.unique(moves)) < 5:
        return []
    sizes = np.abs([records.leading_numbers(each) for each in others])
    for rows in (sizes[:, 1:], sizes[:, :-1]):
        if (equal := np.isclose(moves, rows, 0, 1e-4) & (moves > 0)).any(axis=0).mean() > 0.8:
            return [each for each, own in zip(others, equal, strict=True) if own.mean() > 0.01]
    return []


def _is_autocorrelated(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Whether each value is close to the one before, as readings and balances are."""
    order = np.argsort(times, kind="stable")
    order = order[~np.isnan(numbers[order])]
    changes = np.diff(numbers[order])[np.diff(times[order]) != np.timedelta64(0)]
    return len(changes) > 5 and bool(np.mean(changes**2) < 0.4 * numbers[order].var())


def why_derived(records: Records, name: str, amounts: Sequence[str]) -> str:
    """The reason that a column beside amounts adds nothing to them. Empty if there is none."""
    own = records.leading_numbers(name)
    sizes = np.abs([records.leading_numbers(each) for each in amounts])
    if _balance_amounts(records, name, amounts):
        return "is a running balance"
    if len(pd.unique(records.present(name))) < 2:
        return "never changes"
    products = (
        np.isclose(own * one, other, 0.01) & (other > 0) for one in sizes for other in sizes
    )
    return "is a price per unit" if any(each.mean() > 0.9 for each in products) else ""


def repeated_totals(records: Records, amounts: Sequence[str]) -> dict[str, str]:
    """Amounts that stand again on each line of an order, with the column that numbers those."""
    found = {}
    for order in filter(keywords.TRANSACTION.fullmatch, records.sheet.columns):
        column = records.sheet.columns[order]
        again = (np.diff(column.codes) == 0) & ~column.empty[1:]
        if again.sum() < 5:
            continue
        for name in filter(keywords.ORDER_TOTAL.search, amounts):
            same = np.diff(records.numbers(name)) == 0
            if same[again].all() and not same[~again].all():
                found[name] = order
    return found

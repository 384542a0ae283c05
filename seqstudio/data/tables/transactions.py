"""Tables with a row for each sale, payment or reading: what may be added up, and with what."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqstudio.data.tables import keywords
from seqstudio.data.tables.numbers import is_money
from seqstudio.data.tables.records import Records
from seqstudio.data.tables.sheet import is_unnamed
from seqstudio.data.tables.spacing import is_uneven, sorted_distinct

_LEAST_ROWS, _MOST_COLUMNS = 20, 40
_REFERENCE = re.compile(r"(#|[A-Z]+-)\d[\d-]*")
# Words that say which way the money went. A letter needs its opposite beside it.
_DIRECTION = re.compile(
    "d[eé]bit|cr[eé]dit|dr|cr|soll|haben|af|bij|out|income|expense|withdrawal|refund|einnahme"
    "|ausgabe|支出|расход|списание"
)
_OPPOSITES = ({"d", "c"}, {"s", "h"}, {"+", "-"})


def are_events(records: Records, keys: Sequence[str]) -> bool:
    """Whether rows come when something happens: at uneven times, or now one and now several."""
    if records.timed.dtype.kind != "M" or len(records) < _LEAST_ROWS:
        return False
    distinct = sorted_distinct(records.instants())
    uneven, numbered = is_uneven(distinct), are_numbered(records)
    if len(distinct) == len(records):
        return uneven
    if keys:
        repeats = records.repeats(codes := records.codes(keys))
        spans = pd.Series(records.moments).groupby(codes).agg(["min", "max"])
        dense = len(records) >= 0.7 * (spans["max"] - spans["min"] + 1).sum()
        # Any column with many values tells most transactions apart, but seldom all.
        chance = numbered or uneven or any(map(keywords.PARTY.fullmatch, keys))
        if (dense and repeats <= 0.05 * len(records)) or not (chance or repeats):
            return False
    counts = np.bincount(records.moments)
    # Two exports that overlap repeat some rows, but only once.
    varied = np.bincount(counts).max() < 0.8 * len(counts) and counts.max() > 2
    return uneven or varied or (numbered and counts.mean() > 1.1)


def are_numbered(records: Records) -> bool:
    """Whether a column such as “Order ID” has a value for every few rows."""
    named = filter(keywords.TRANSACTION.fullmatch, records.sheet.columns)
    return any(records.sheet.columns[name].codes.max() >= len(records) / 200 for name in named)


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
            folded = set(map(str.casefold, words))
            ways = folded in _OPPOSITES or (
                len(words) <= 6 and any(map(_DIRECTION.fullmatch, folded))
            )
            ways = ways and not (numbers < 0).any() and not keywords.CARD.search(name)
            currencies = len(words) > 1 and set(map(str.upper, words)) <= keywords.currency_codes()
            separate = ways or currencies or "payout" in folded
        else:
            spread = numbers - numbers.groupby(column.codes).transform("mean")
            differ = keywords.LABEL.fullmatch(name) or spread.var() < 0.15 * numbers.var()
            separate = bool(differ) and not are_numbered(records)
        if separate and records.codes([*found, name]).max() > records.codes(found).max():
            found.append(name)
    return found


def amounts_among(records: Records, names: Sequence[str], told: bool) -> list[str]:
    """The columns that can be added up. `told` is whether the user has said to add rows up.

    A running balance proves it. Otherwise a heading or a currency sign must suggest it, and the
    rows must bear it out: they are numbered, or the values are set prices or scatter widely, and
    do not keep to a level.
    """
    columns, numbered = records.sheet.columns, are_numbered(records)
    referenced = any(
        each.is_mostly(_REFERENCE.fullmatch) and each.codes.max() > len(records) / 2
        for each in columns.values()
    )
    balances = {name: _moved_by(records, name, names) for name in names[:_MOST_COLUMNS]}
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
            if numbered or (likely and not _is_level(records.numbers(name), records.timed)):
                proven.add(name)
    if proven:
        return [name for name in names if name in proven or name in suggested]
    plain = [name for name in names if not keywords.CODE.fullmatch(name)]
    if told:
        return [name for name in plain if not keywords.RATE.search(name)] or plain
    # The one price on each line of an order is what was paid.
    return list(filter(keywords.PRICE.search, plain)) if numbered and len(plain) == 1 else []


def _moved_by(records: Records, name: str, names: Sequence[str]) -> list[str]:
    """If a column is a running balance, those whose amounts it moves by. Rows run either way."""
    moves = np.abs(np.diff(records.first_numbers(name)))
    others = [each for each in names[:_MOST_COLUMNS] if each != name]
    if not others or len(pd.unique(moves)) < 5:
        return []
    sizes = np.abs([records.first_numbers(each) for each in others])
    for rows in (sizes[:, 1:], sizes[:, :-1]):
        if (equal := np.isclose(moves, rows, 0, 1e-4) & (moves > 0)).any(axis=0).mean() > 0.8:
            return [each for each, own in zip(others, equal, strict=True) if own.mean() > 0.01]
    return []


def _is_level(numbers: np.ndarray, times: np.ndarray) -> bool:
    """Whether each value is close to the one before, as readings and balances are."""
    order = np.argsort(times, kind="stable")
    order = order[~np.isnan(numbers[order])]
    changes = np.diff(numbers[order])[np.diff(times[order]) != np.timedelta64(0)]
    return len(changes) > 5 and bool(np.mean(changes**2) < 0.4 * numbers[order].var())


def why_derived(records: Records, name: str, amounts: Sequence[str]) -> str:
    """The reason that a column beside amounts adds nothing to them. Empty if there is none."""
    own, sizes = (
        records.first_numbers(name),
        np.abs([records.first_numbers(each) for each in amounts]),
    )
    if _moved_by(records, name, amounts):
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
        for name in filter(keywords.ORDER_TOTAL.search, amounts if again.sum() >= 5 else ()):
            same = np.diff(records.numbers(name)) == 0
            if same[again].all() and not same[~again].all():
                found[name] = order
    return found

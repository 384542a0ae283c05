"""Tables with a row for each sale or event, which have to be added up by period."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from seqstudio.readers.tables.calendars import Calendar, find_calendar, period_calendar

_EVENT = re.compile(
    r"(order|invoice|transaction|txn|receipt|booking|payment|bestell|rechnungs?|auftrags?|beleg)"
    r"[\s_.-]*(id|no\.?|nr\.?|num(ber|mer)?|ref(erence)?|#)",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    r"amount|quantity|qty|units|sales|revenue|paid|payment|total|spent|cost|debit|credit|betrag"
    r"|umsatz|menge|montant|quantit[éàa]|importe|cantidad|importo|bedrag",
    re.IGNORECASE,
)
_RATE = re.compile(
    r"price|preis|prix|precio|\brate\b|discount|%|\bper\b|balance|saldo", re.IGNORECASE
)
_LEAST_ROWS = 20
# Periods are made longer until this share of them has a row.
_BUSY = 0.7


def are_transactions(times: np.ndarray, headings: Iterable[str], split: bool) -> bool:
    """Whether both the timing and the headings say so. Uneven readings must not be added up.

    With `split`, a column gives one row for each time and series, so only an order number or the
    like makes them transactions.
    """
    headings = list(headings)
    numbered = any(map(_EVENT.fullmatch, headings))
    if times.dtype.kind != "M" or len(times) < _LEAST_ROWS:
        return False
    if not numbered and (split or not any(map(_AMOUNT.search, headings))):
        return False
    counts = pd.Series(times).value_counts()
    if counts.value_counts(normalize=True).iloc[0] < 0.8:
        return True
    if not (calendar := find_calendar(counts.index.to_numpy(), None)):
        return True
    # A record with some rows missing still has most of them one step apart.
    steps = np.diff(np.sort(calendar.positions(counts.index.to_numpy())))
    return len(steps) > 0 and bool(np.mean(steps == 1) < 0.5)


def busy_period(times: np.ndarray) -> str:
    """The shortest of day, week and month in which something usually happens."""
    if np.ptp(times) < np.timedelta64(7, "D"):
        return "hour"
    for name in ("day", "week"):
        positions = period_calendar(name, None).positions(times)
        if len(pd.unique(positions)) >= _BUSY * (np.ptp(positions) + 1):
            return name
    return "month"


def rates_among(names: list[str]) -> list[str]:
    """Columns such as a unit price, whose sum means nothing. Never all of them."""
    rates = [name for name in names if _RATE.search(name)]
    return rates if len(rates) < len(names) else []


def unfinished_periods(
    times: np.ndarray, positions: np.ndarray, calendar: Calendar
) -> dict[str, int]:
    """The first and last period, if the rows cover only part of them.

    The sum of half a month would look like a collapse. A period is whole if its rows come about
    as close to its edge as those of the other periods do.
    """
    periods = pd.Series(times).groupby(positions).agg(["min", "max"])
    places = periods.index.to_numpy()
    if len(places) < 3:
        return {}
    late = periods["min"].to_numpy() - calendar.times(places)
    early = calendar.times(places + 1) - periods["max"].to_numpy()
    ends = {"first": (0, late[0] > late[1:].max()), "last": (-1, early[-1] > _usual(early[:-1]))}
    return {which: int(places[at]) for which, (at, partial) in ends.items() if partial}


def _usual(gaps: np.ndarray) -> np.timedelta64:
    """The widest gap, bar the odd holiday."""
    return np.sort(gaps)[len(gaps) * 19 // 20]

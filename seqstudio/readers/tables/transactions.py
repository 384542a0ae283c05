"""Tables with a row for each sale or event, which have to be added up by period."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqstudio.readers.tables.calendars import Calendar, period_calendar
from seqstudio.readers.tables.sheet import Sheet
from seqstudio.readers.tables.spacing import find_calendar

_EVENT = re.compile(
    r"(order|invoice|transaction|txn|receipt|booking|payment|ticket|bestell|rechnungs?|auftrags?"
    r"|beleg)"
    r"[\s_.-]*(id|no\.?|nr\.?|num(ber|mer)?|ref(erence)?|#)",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    r"amount|quantity|qty|units|sales|revenue|paid|payment|spent|cost|d[eé]bit|cr[eé]dit|deposit"
    r"|withdrawal|money (in|out)|total price|^(line|order|sub|grand|net)?\W*total\W*(\(.*\))?$"
    r"|betrag|umsatz|menge|montant|quantit[éàa]|vent[ae]s|importe|cantidad|importo|vendite|bedrag",
    re.IGNORECASE,
)
_RATE = re.compile(
    r"^(?!.*(total|gesamt)).*(price|preis|prix|precio)|\brate\b|discount|%|\bper\b|balance"
    r"|saldo|solde|kontostand|last ?4|\b(year|month|age|phone)\b",
    re.IGNORECASE,
)
_PARTY = re.compile(
    r"(customer|client|payee|merchant|description|kunde|cliente)( name)?", re.IGNORECASE
)
_ROWS_TO_COMPARE = 20_000
_LEAST_ROWS = 20
# Periods are made longer until this share of them has a row.
_BUSY = 0.7


def are_transactions(times: np.ndarray, sheet: Sheet, ids: Sequence[str]) -> bool:
    """Whether both the timing and the headings say so. Uneven readings must not be added up.

    Where `ids` give one row for each time and shop or product, only an order number or the like
    makes them transactions.
    """
    numbered = any(map(_EVENT.fullmatch, sheet.columns))
    if times.dtype.kind != "M" or len(times) < _LEAST_ROWS:
        return False
    split = not all(map(_PARTY.fullmatch, ids))
    if not numbered and (split or not any(map(_AMOUNT.search, sheet.columns))):
        return False
    counts = pd.Series(times).value_counts()
    varied = counts.value_counts(normalize=True).iloc[0] < 0.8
    if varied and (numbered or not _could_be_overlapping_exports(times, sheet, counts.max())):
        return True
    if not (calendar := find_calendar(counts.index.to_numpy(), None)):
        return True
    # A record with some rows missing still has most of them one step apart.
    steps = np.diff(np.sort(calendar.positions(counts.index.to_numpy())))
    return len(steps) > 0 and bool(np.mean(steps == 1) < 0.5)


def _could_be_overlapping_exports(times: np.ndarray, sheet: Sheet, most_at_a_time: int) -> bool:
    rows = set(zip(*(cells[:_ROWS_TO_COMPARE] for cells in sheet.columns.values()), strict=True))
    return most_at_a_time <= 2 or len(rows) == len(pd.unique(times[:_ROWS_TO_COMPARE]))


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


def whole_periods(
    times: np.ndarray,
    kept: np.ndarray,
    values: dict[str, np.ndarray],
    calendar: Calendar,
    repairs: list[str],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Leave out the first and last period if the values cover only part of them.

    The sum of half a month would look like a collapse. A period is whole if its rows come about
    as close to its edge as those of the other periods do.
    """
    positions = calendar.positions(times)
    measured = kept[np.any([~np.isnan(numbers[kept]) for numbers in values.values()], axis=0)]
    periods = pd.Series(times[measured]).groupby(positions[measured]).agg(["min", "max"])
    places = periods.index.to_numpy()
    if len(places) < 3 or times.dtype.kind != "M":
        return kept, values
    late = periods["min"].to_numpy() - calendar.times(places)
    early = calendar.times(places + 1) - periods["max"].to_numpy()
    first, last = calendar.labels(places[[0, -1]])
    if late[0] > late[1:].max():
        repairs.append(f"Left out the unfinished first period, from {first}.")
        kept = kept[positions[kept] > places[0]]
    if early[-1] > _usual(early[:-1]):
        repairs.append(f"Left out the unfinished last period, from {last}.")
        # Its rows stay, for the covariates in them.
        values = {n: np.where(positions == places[-1], np.nan, v) for n, v in values.items()}
    return kept, values


def _usual(gaps: np.ndarray) -> np.timedelta64:
    """The widest gap, bar the odd holiday."""
    return np.sort(gaps)[len(gaps) * 19 // 20]

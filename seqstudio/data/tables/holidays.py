"""A country's public holidays, as a count for each step of a calendar."""

import difflib
from functools import cache

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.data.tables.calendars import (
    DAY,
    WEEK,
    Calendar,
    Fixed,
    OpeningHours,
    Steps,
    Weekdays,
)

_LAST_YEAR = 2100


@cache
def countries() -> dict[str, tuple[str, ...]]:
    """The codes of each country, by its name."""
    from holidays.registry import COUNTRIES

    return {key.replace("_", " ").title(): names[1:] for key, names in COUNTRIES.items()}


def find_country(wanted: str) -> str:
    for name, codes in countries().items():
        if wanted.casefold() in (each.casefold() for each in (name, *codes)):
            return name
    close = difflib.get_close_matches(wanted.title(), countries(), n=1)
    hint = f"Did you mean {close[0]}?" if close else "Give its English name, or a code such as DE."
    raise UserError(f"No holidays are known for a country “{wanted}”. {hint}")


def holidays_by_step(country: str, calendar: Calendar, first: int, stop: int) -> np.ndarray:
    from holidays import country_holidays

    if isinstance(calendar, Steps):
        raise UserError("Holidays need dates, and this table has none. Choose no country.")
    edges = calendar.times(np.arange(first, stop + 1)).astype("datetime64[D]")
    since, until = edges[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    years = range(since, min(until, _LAST_YEAR) + 1)
    days = np.array(sorted(country_holidays(countries()[country][0], years=years)), "M8[D]")
    within_a_day = isinstance(calendar, Fixed) and calendar.size <= DAY
    if within_a_day or isinstance(calendar, Weekdays | OpeningHours):
        return np.isin(edges[:-1], days).astype(np.float64)
    if isinstance(calendar, Fixed):
        # A week is dated by its first day if that is a Monday, and by its last if Friday to Sunday.
        if calendar.size % WEEK == 0 and edges[0].item().weekday() >= 4:
            edges = edges + 1 - calendar.size // DAY
        return np.diff(np.searchsorted(days, edges)).astype(np.float64)
    places = calendar.positions(days.astype("datetime64[ms]")) - first
    return np.bincount(places[places >= 0], minlength=stop - first)[: stop - first].astype(float)

"""Telling from a table's one-day dips or peaks whose public holidays it follows."""

from collections.abc import Sequence
from importlib.metadata import version
from math import comb

import numpy as np
import pandas as pd

from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.holidays import has_steps_within_a_day
from seqstudio.data.tables.keywords import cached_names
from seqstudio.data.tables.series import Series

# Of places that fit alike the first is taken, so a country comes before its regions.
_LIKELY_PLACES = (
    "US GB-ENG DE FR CA AU IT ES NL JP IN BR MX CN KR PL SE CH AT BE DK NO FI IE PT NZ ZA CZ HU RO "
    "GR TR RU SG HK AR CL CO ID PH MY TH GB-SCT GB-NIR DE-BY DE-BW DE-NW DE-HE DE-BE DE-NI DE-SN "
    "CA-ON CA-QC CA-BC CA-AB AU-NSW AU-VIC AU-QLD AU-WA AU-SA ES-MD ES-CT CH-ZH"
)
_MAX_SERIES, _MAX_STEPS, _MAX_DAYS = 12, 100_000, 4 * 365
_MIN_DAYS = 120
# A day stands out at this many deviations, each at least this share of the level.
_DEVIATIONS, _LEAST_DEVIATION = 4, 0.02
_MIN_HITS, _MIN_HITS_BESIDE_CHRISTMAS = 5, 3
# Many firms work through nearly half of their country's holidays.
_SHARE_OF_HOLIDAYS, _SHARE_OF_ODD_DAYS, _BY_CHANCE = 0.5, 0.4, 1e-6
_SHARE_EXPLAINED = 0.7
_DAY = np.timedelta64(1, "D")


def detect_holidays(series: Sequence[Series], calendar: Calendar) -> str | None:
    """The code of the place whose holidays clearly fit the days that no driver explains."""
    amounts = [each for each in series if each.kind == "amount" and not each.stopped]
    if not amounts or not has_steps_within_a_day(calendar):
        return None
    sample = amounts[:: -(-len(amounts) // _MAX_SERIES)]
    scores = _scores(sample, calendar)
    days, fits = scores.index.to_numpy().astype("M8[D]"), {}
    for sign in (-1, 1):
        is_odd = sign * scores > _DEVIATIONS
        # What comes on one day of most months, as a payday does, is no sign of a holiday.
        is_monthly = is_odd.groupby(pd.DatetimeIndex(days).day).transform("mean") > 0.5
        days_left, odd = days[~is_monthly], days[is_odd & ~is_monthly]
        if len(days) < _MIN_DAYS or len(odd) < _MIN_HITS:
            continue
        for code, holidays in _holidays_of_likely_places(days).items():
            holidays = holidays[np.isin(holidays, days_left)]
            if fit := _fit(odd, holidays, len(days_left)):
                fits[code, sign] = fit, np.intersect1d(odd, holidays)
    if not fits:
        return None
    best = max(fits, key=lambda key: fits[key][0])
    return None if _is_explained(sample[0], calendar, fits[best][1]) else best[0]


def _scores(series: Sequence[Series], calendar: Calendar) -> pd.Series:
    """How far each Monday to Friday is from what was usual, in deviations, over all the series.

    A holiday at the weekend often changes nothing, so weekends say little.
    """
    changes = {}
    for index, each in enumerate(series):
        daily = _by_day(each.typical_values(), each.first, calendar)
        level = daily.abs().rolling(29, 1, center=True).mean()
        change = _unexpected(daily) / level.where(level > 0)
        changes[index] = change - change.rolling(7, 1, center=True).median()
    mean = pd.DataFrame(changes).mean(axis=1).dropna().iloc[-_MAX_DAYS:]
    mean = mean[np.is_busday(mean.index.to_numpy().astype("M8[D]"))]
    return mean / max(1.48 * mean.abs().median(), _LEAST_DEVIATION) if len(mean) else mean


def _by_day(values: np.ndarray, first: int, calendar: Calendar) -> pd.Series:
    """The mean of each recent day, or NaN if it lacks many of its values."""
    steps = np.arange(len(values))[-_MAX_STEPS:]
    days = pd.Series(values[steps], calendar.times(first + steps)).resample("D")
    counts = days.count()
    return days.mean().where(counts >= 0.8 * counts.max()).iloc[-_MAX_DAYS:]


def _unexpected(daily: pd.Series) -> pd.Series:
    """Each day, less the median of that day of the week in the weeks round it."""
    weeks = np.pad(daily.to_numpy(), (0, -len(daily) % 7), constant_values=np.nan).reshape(-1, 7)
    usual = pd.DataFrame(weeks).rolling(7, 1, center=True).median().to_numpy()
    return daily - usual.ravel()[: len(daily)]


def _fit(odd: np.ndarray, holidays: np.ndarray, days: int) -> float:
    """How well the holidays match the odd days, as an F-score. 0 unless they clearly do."""
    hits = np.intersect1d(odd, holidays)
    if len(hits) < max(_MIN_HITS, _SHARE_OF_HOLIDAYS * len(holidays)):
        return 0
    # Many take a day off beside a holiday, which speaks against no place.
    others = np.setdiff1d(odd, np.concatenate([holidays - _DAY, holidays, holidays + _DAY]))
    # Nearly every place has Christmas and the New Year.
    since_christmas_eve = hits + 8 * _DAY - (hits + 8 * _DAY).astype("M8[Y]")
    is_clear = (
        np.count_nonzero(since_christmas_eve > 9 * _DAY) >= _MIN_HITS_BESIDE_CHRISTMAS
        and len(hits) >= _SHARE_OF_ODD_DAYS * (len(hits) + len(others))
        and comb(len(holidays), len(hits)) * (len(odd) / days) ** len(hits) < _BY_CHANCE
    )
    return 2 * len(hits) / (len(holidays) + len(hits) + len(others)) if is_clear else 0


def _is_explained(series: Series, calendar: Calendar, days: np.ndarray) -> bool:
    """Whether a driver, such as the table's own column of holidays, singles out those days."""
    for covariate in series.covariates:
        daily = _by_day(covariate.values[: len(series.values)], series.first, calendar)
        moved = _unexpected(daily).abs() > 0
        on_those = moved[np.isin(moved.index.to_numpy().astype("M8[D]"), days)]
        if on_those.mean() >= _SHARE_EXPLAINED and moved.mean() < 1 - _SHARE_EXPLAINED:
            return True
    return False


def _holidays_of_likely_places(days: np.ndarray) -> dict[str, np.ndarray]:
    """Each place's holidays in the years of these days."""
    first, last = (days[[0, -1]].astype("M8[Y]").astype(int) + 1970).tolist()
    key = ("holiday-dates", version("holidays"), _LIKELY_PLACES, first, last)
    listed = cached_names(key, lambda: _list_holidays(range(first, last + 1)))
    return {code: np.array(dates, "M8[D]") for code, dates in listed.items()}


def _list_holidays(years: range) -> dict[str, list[str]]:
    from holidays import country_holidays

    listed = {}
    for code in _LIKELY_PLACES.split():
        country, _, region = code.partition("-")
        listed[code] = sorted(map(str, country_holidays(country, region or None, years)))
    return listed

"""Where a table's series end: which are forecast for the same dates, and which have stopped."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import lgamma, log
from statistics import median_high

import numpy as np

from seqstudio.data.tables import keywords
from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.heuristics import is_price_or_deal
from seqstudio.data.tables.options import MAX_HORIZON
from seqstudio.data.tables.series import Series

_LONG_PAUSE = np.timedelta64(8, "W")
_LEAST_STEPS = 3
# Zeros are the end of sales from this many times the longest pause, and under this chance.
_FAR_LONGER, _BY_CHANCE = 2, 1e-4
# A slow mover sells in under this share of the steps, and then no more than a few.
_SLOW_SHARE, _A_FEW = 0.8, 3


def with_common_end(
    series: Sequence[Series], keys: Sequence[str], calendar: Calendar
) -> list[Series]:
    """The series, each with its gap to the last one's end, unless they share no present."""
    if isinstance(calendar, Steps) or len({each.end for each in series}) == 1:
        return list(series)
    end = _present(series)
    longest = _longest_pause(calendar, min(each.first for each in series), end)
    stopped = [_has_stopped(each, end, longest) for each in series]
    if _are_unrelated(series, keys, stopped):
        return list(series)
    return [
        replace(each, gap=max(0, end - each.end), stopped=has_stopped)
        for each, has_stopped in zip(series, stopped, strict=True)
    ]


def with_discontinued(series: Sequence[Series], calendar: Calendar) -> list[Series]:
    """The series, with those stopped that end in far more zeros than they ever paused for."""
    if isinstance(calendar, Steps):
        return list(series)
    first = min(each.first for each in series)
    gone = [_is_discontinued(each, calendar, first) for each in series]
    # Zeros everywhere are more likely a closure, or a dry spell, than the end of every product.
    is_one_product = len(series) == 1 and keywords.GOODS.search(keywords.spaced(series[0].column))
    if all(gone) and not is_one_product:
        return list(series)
    return [
        replace(each, stopped=True) if is_gone else each
        for each, is_gone in zip(series, gone, strict=True)
    ]


def planned_steps(series: Sequence[Series]) -> int:
    """For how many of the steps to be forecast each covariate that looks ahead is known.

    A few series with fewer rows to come do not shorten it for the rest.
    """
    leads = defaultdict[str, list[int]](list)
    for each in series:
        for covariate in each.covariates:
            if covariate.lead > each.gap:
                leads[covariate.name].append(covariate.lead - each.gap)
    return min(min(map(median_high, leads.values()), default=0), MAX_HORIZON)


def _present(series: Sequence[Series]) -> int:
    """The end of what has happened. A budget, a price or the weather may be filled in beyond it."""
    ahead = {c.column for each in series for c in each.covariates if c.lead}
    ahead |= set(filter(_may_be_planned, {each.column for each in series}))
    happened = [each for each in series if each.column not in ahead]
    return max(each.end for each in happened or series)


def _may_be_planned(column: str) -> bool:
    named = (keywords.OUTLOOK, keywords.TARGET, keywords.PROMOTION)
    return is_price_or_deal(column) or any(words.search(column) for words in named)


def _longest_pause(calendar: Calendar, first: int, end: int) -> int:
    """The most steps that a series can lack and still be running: half a year of months."""
    in_weeks = _steps_in_a_long_pause(calendar, end)
    return max(_LEAST_STEPS, calendar.usual_horizon // 2, min(in_weeks, (end - first) // 4))


def _steps_in_a_long_pause(calendar: Calendar, end: int) -> int:
    return end - int(calendar.positions(calendar.times(np.array([end])) - _LONG_PAUSE)[0])


def _is_discontinued(series: Series, calendar: Calendar, table_first: int) -> bool:
    span, end = series.active_length, series.end + series.gap
    if span == len(series.values) or np.nanmin(series.values) < 0:
        return False
    sold = np.flatnonzero(series.values > 0)
    since, span = end - series.first - span, span - int(sold[0])
    if since <= max(
        _longest_pause(calendar, table_first, end), _steps_in_a_long_pause(calendar, end)
    ):
        return False
    if len(sold) < _SLOW_SHARE * span and np.median(series.values[sold]) <= _A_FEW:
        return False
    pause, year_before = int(np.diff(sold).max(initial=1)) - 1, calendar.year_before(end)
    if year_before is not None and table_first <= year_before:
        # After its first season, a seasonal product has not yet shown its pause.
        pause = max(pause, end - year_before - span)
    return since > _FAR_LONGER * pause and _log_chance(len(sold), span, since) < log(_BY_CHANCE)


def _log_chance(sold: int, steps: int, zeros: int) -> float:
    """Of so many zeros in a row, after sales in some of the steps, by the rule of succession."""
    idle = steps - sold
    return (
        lgamma(idle + zeros + 1) - lgamma(idle + 1) + lgamma(steps + 2) - lgamma(steps + zeros + 2)
    )


def _has_stopped(series: Series, end: int, longest: int) -> bool:
    gap = end - series.end
    if gap <= longest or any(each.lead > gap for each in series.covariates):
        return False
    # A seasonal product has been away for as long before.
    return bool(gap > np.diff(np.flatnonzero(~np.isnan(series.values))).max())


def _are_unrelated(series: Sequence[Series], keys: Sequence[str], stopped: list[bool]) -> bool:
    """Whether the ends are scattered, as in a collection that was gathered over many years."""
    ends, count = Counter(each.end for each in series), len(series)
    latest, running = ends[max(ends)], stopped.count(False)
    if not keys:  # Of two columns, either may be the odd one.
        return 2 * running <= count
    if all(keywords.NO_NAME.fullmatch(name) for name in (*keys, series[0].column)):
        return len(ends) > 2 and latest < 0.9 * count
    # Most products of a long catalogue may be gone, each since its own date.
    is_catalogue = latest >= max(3, 0.1 * count) and latest == max(ends.values())
    return 2 * running < count and not is_catalogue

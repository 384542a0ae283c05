"""Where past forecasts are made from, and how far off they were."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, POINT, Bands, Case, Errors

LEAST_HISTORY = 6
# This many steps seen twice say something of a long cycle, before it has come round in full.
_LEAST_REPEATED_STEPS = 24
_STEPS_TO_TEST = 36
_LEAST_WINDOWS, _MOST_WINDOWS, _MOST_HELD_OUT_WINDOWS = 3, 12, 100


def seasons_seen(table: Table, length: int) -> list[int]:
    return [s for s in table.seasons if length >= s + min(s, max(_LEAST_REPEATED_STEPS, s // 2))]


def past_cases(table: Table, series: Series, horizon: int, unseen_from: int = 0) -> list[Case]:
    """Back-to-back windows that end with the series, or else one shorter window.

    If they do not reach back that far, the period to be forecast is also tried a year earlier.
    """
    length, season = len(series.values), table.season
    if series.scored_from is None:
        windows = min(max(_STEPS_TO_TEST // horizon, _LEAST_WINDOWS), _MOST_WINDOWS)
        # A season that the forecast will use needs two cycles, or at least the one, in the test.
        cycles = 2 if length >= 3 * season else int(length - season >= min(horizon, season / 2))
        earliest = max(LEAST_HISTORY, length // 2, cycles * season, unseen_from)
    else:
        windows, earliest = _MOST_HELD_OUT_WINDOWS, max(series.scored_from, unseen_from)
    origins = list(range(length - horizon, earliest - 1, -horizon))[:windows][::-1] or [earliest]
    again = year_earlier(table, series, length)
    if series.scored_from is None and again and max(LEAST_HISTORY, unseen_from) <= again:
        if again + horizon <= origins[0]:
            origins.insert(0, again)
        elif again < origins[0]:
            origins[0] = again
    cases = (Case(series, origin, horizon) for origin in origins)
    return [case for case in cases if not np.isnan(case.outcome).all()]


def year_earlier(table: Table, series: Series, origin: int) -> int | None:
    """The index a year before `origin`, if there is enough history to forecast from there."""
    position = table.calendar.year_before(series.first + origin)
    if position is None:
        return None
    index = position - series.first
    # From less than a year, nobody could have known the period's shape.
    return index if index >= 0.9 * (origin - index) else None


def errors_of(cases: Sequence[Case], forecasts: Sequence[Bands], season: int) -> Errors:
    """Missing values are never scored."""
    actual = np.concatenate([case.outcome for case in cases])
    spans = (bands[:, : len(case.outcome)] for case, bands in zip(cases, forecasts, strict=True))
    known = ~np.isnan(actual)
    actual, bands = actual[known], np.concatenate(list(spans), axis=1)[:, known]
    misses = np.abs(actual - bands[POINT])
    scale = usual_change(cases[0].history, season)
    sizes = np.abs(actual) + np.abs(bands[POINT])
    return Errors(
        mae=float(misses.mean()),
        rmse=rms(misses),
        mape=float(100 * np.mean(misses / np.abs(actual))) if actual.all() else None,
        smape=float(200 * np.mean(misses / np.where(sizes > 0, sizes, 1))),
        mase=float(misses.mean()) / scale if scale else None,
        coverage80=float(np.mean((bands[LO80] <= actual) & (actual <= bands[HI80]))),
        coverage95=float(np.mean((bands[LO95] <= actual) & (actual <= bands[HI95]))),
    )


def usual_change(history: np.ndarray, season: int) -> float:
    """From one season to the next: the scale of MASE."""
    lag = season if len(history) > season else 1
    return float(np.abs(history[lag:] - history[:-lag]).mean())


def averaged(errors: Sequence[Errors]) -> dict[str, float | None]:
    rows = [asdict(each) for each in errors]
    columns = {key: [row[key] for row in rows if row[key] is not None] for key in rows[0]}
    return {key: float(np.mean(values)) if values else None for key, values in columns.items()}


def rms(values: np.ndarray) -> float:
    # `hypot` does not overflow where squaring would.
    return float(np.hypot.reduce(values, initial=0) / np.sqrt(max(len(values), 1)))

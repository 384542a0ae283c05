"""Looking at a series itself: its parts, its memory, and the values that do not belong."""

import numpy as np
import pandas as pd
from statsmodels.tsa.stattools import acf

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.cycles import mean_cycle, stl_cycles
from seqstudio.tasks.forecast.results import Diagnosis

# Older values are left out, so that a million of them take no longer than this many.
MOST_VALUES = 20_000
_LEAST_LAGS, _MOST_LAGS = 24, 400
_LEAST_VALUES_TO_JUDGE = 12
_ODD_DEVIATIONS = 5
_DEVIATIONS_IN_A_MEDIAN = 1.4826


def diagnose(table: Table, series: Series) -> Diagnosis:
    start = max(0, len(series.values) - MOST_VALUES)
    recent = series.history()[start:]
    unit = np.abs(recent).max() or 1
    values, known = recent / unit, ~np.isnan(series.values[start:])
    seasons = [season for season in table.seasons if len(values) >= 2 * season]
    # Estimated with an anomaly in it, the season would echo that in every other cycle.
    trend, season = _parts(table, series, values, seasons)
    odd = _stands_out(values - trend - season, known)
    if odd.any():
        trend, season = _parts(table, series, np.where(odd, trend + season, values), seasons)
    remainder = values - trend - season
    lags = min(max(_LEAST_LAGS, 2 * table.season + 2), _MOST_LAGS, len(values) // 2)
    every = series.values[~np.isnan(series.values)]
    return Diagnosis(
        series,
        start,
        trend * unit,
        season * unit,
        remainder * unit,
        acf(values, nlags=lags)[1:] if np.ptp(values) else np.zeros(lags),
        _histogram(every),
        start + np.flatnonzero(_stands_out(remainder, known)),
    )


def _parts(
    table: Table, series: Series, values: np.ndarray, seasons: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    positions = series.positions()[-len(values) :]
    season = np.zeros(len(values))
    for each in seasons:
        if len(values) >= 4 * each and table.calendar.cycle_length(each) == each:
            season += stl_cycles(values - season, [each])[0]
        else:
            phases = table.calendar.phases(positions, each, series.end)
            season += mean_cycle(values - season, phases, each).whole
    span = max(max(seasons, default=0) | 1, 7)
    middle = pd.Series(values - season).rolling(span, 1, center=True).median()
    return middle.rolling(span // 2 | 1, 1, center=True).mean().to_numpy(), season


def _stands_out(remainder: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Far beyond the remainder's usual size, both overall and at that time."""
    sizes = pd.Series(np.where(known, np.abs(remainder), np.nan))
    if known.sum() < _LEAST_VALUES_TO_JUDGE:
        return np.zeros(len(remainder), bool)
    nearby = sizes.rolling(49, 1, center=True).median()
    usual = np.fmax(nearby, max(sizes.median(), sizes.mean() / 2, 1e-6)) * _DEVIATIONS_IN_A_MEDIAN
    return (sizes > _ODD_DEVIATIONS * usual).to_numpy()


def _histogram(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 20 or 0.5
    bins = int(np.clip(np.sqrt(len(values)) * 1.5, 5, 60))
    return np.histogram(values, bins, (low - margin, high + margin))

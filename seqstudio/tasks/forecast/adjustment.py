"""Removing long seasons and drivers' effects, which classical models cannot fit, from a history.

Both are added back to the forecast afterwards.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from seqstudio.data.tables.series import Table, interpolated
from seqstudio.tasks.forecast.effects import Effects, effects_at
from seqstudio.tasks.forecast.forecaster import ForecastCache
from seqstudio.tasks.forecast.results import POINT, Bands, Case, normal_bands, rms
from seqstudio.tasks.forecast.splits import seasons_seen

KeptSeasons = Literal["all", "short", "none"]

# With less, or under three cycles, ETS and Theta overlook even a glaring season.
_MIN_VALUES_TO_FIND_A_SEASON = 16
# ETS estimates a state for each step of a season. Longer seasons are split off first.
_MAX_DIRECT_SEASON = 24
_MONTHS, _DAYS = 12, 365
# Smoothing forgets, so older history adds time and nothing else.
_RECENT_VALUES, _RECENT_CYCLES = 600, 6
# A fitted model's errors are typically a little smaller than a naive rule's.
_SHARE_OF_NAIVE_ERROR = 0.85
# Each turn of a long cycle counts this much less than the next.
_DECAY = 0.8
# A single step stands out from its neighbours only at this many standard errors.
_PEAK_SIGMAS, _DAILY_PEAK_SIGMAS = 2.5, 5
_PEAK_HEIGHT = 6
_SIGMAS_AT_NINE_TENTHS = 1.645
_NOVEMBER = 11
_STEPS_PER_SIGMA = 52
_MIN_PHASES_TO_SMOOTH = 24


@dataclass(frozen=True)
class Adjusted:
    """A history that a classical model can fit, and how to restore its forecast."""

    values: np.ndarray
    """Scaled to about 100, as the optimisers expect."""
    seasons: list[int]
    """Those that are still in the values."""
    unit: float
    shift: np.ndarray
    """For each step ahead, what to add or, if `in_logs`, the logarithm of what to multiply by."""
    in_logs: bool
    min_deviation: np.ndarray
    peaks: np.ndarray
    """Those of the longest cycle, like `shift` but for the recent history too."""
    effects: Effects

    def restored(self, bands: Bands) -> Bands:
        bands = bands * np.exp(self.shift) if self.in_logs else bands + self.shift
        floor = normal_bands(bands[POINT], self.min_deviation)
        wider = abs(floor - bands[POINT]) > abs(bands - bands[POINT])
        return self.effects.restored(np.where(wider, floor, bands) * self.unit)

    def without_peaks(self, values: np.ndarray) -> np.ndarray:
        """The values before the origin, less the peaks. Those too old to adjust go missing."""
        past = self.peaks[: -len(self.shift)]
        past = np.pad(past, (len(values) - len(past), 0), constant_values=np.nan)
        return values / np.exp(past) if self.in_logs else values - past * self.unit

    def with_peaks(self, bands: Bands) -> Bands:
        ahead = self.peaks[-len(self.shift) :]
        return bands * np.exp(ahead) if self.in_logs else bands + ahead * self.unit


def adjusted(cache: ForecastCache, case: Case, keep: KeptSeasons) -> Adjusted:
    """The history without drivers' effects, and with only the seasons to `keep`."""
    if (key := (adjusted, keep, case)) not in cache.entries:
        cache.entries[key] = _adjust(cache.table, case, keep, effects_at(cache, case))
    return cache.entries[key]


def _adjust(table: Table, case: Case, keep: KeptSeasons, effects: Effects) -> Adjusted:
    history, horizon = case.history, case.horizon
    if effects:  # Gaps are filled afterwards, or a promotion would spread into one beside it.
        history = interpolated(effects.take_out(case.series.values[: case.origin]))
    seasons = seasons_seen(table, len(history))
    history = history[-max(_RECENT_VALUES, _RECENT_CYCLES * max(seasons, default=1)) :]
    unit = float(np.abs(history).max()) / 100 or 1
    history = history / unit
    length, first = len(history), seasons[0] if seasons else 1
    in_logs = _grows_in_proportion(history, first)
    working = np.log(history) if in_logs else history
    shift = np.zeros(length + horizon)

    well_seen = length >= max(3 * first, _MIN_VALUES_TO_FIND_A_SEASON)
    if keep == "all":
        left = [season for season in seasons if length > 2 * season]
    elif keep == "short" and well_seen and first <= _MAX_DIRECT_SEASON and len(seasons) == 1:
        left = seasons
    else:
        left = []
    removed = [season for season in seasons if season not in left] if keep != "all" else []
    positions = case.series.positions(case.origin - length, case.origin + horizon)
    peaks, end = np.zeros(len(shift)), case.series.first + case.origin
    for season in removed:
        phases = table.calendar.phases(positions, season, end)
        cycle, peaks = mean_cycle(working - shift[:length], phases, season)
        shift += cycle
    before = table.calendar.year_before(end)
    if not seasons and before == end - table.season and length >= table.season >= _MONTHS:
        months = table.calendar.times(positions).astype("M8[M]").astype(int) % _MONTHS + 1
        phases = table.calendar.phases(positions, table.season, end)
        cycle, peaks = _festive_peaks(working - shift[:length], phases, months)
        shift += cycle

    values = np.exp(working - shift[:length]) if in_logs else history - shift[:length]
    overfitted = seasons if keep == "all" or not well_seen else []
    floor = _naive_deviation(history, overfitted, horizon) if overfitted else np.zeros(horizon)
    kept = values if left and keep == "all" else values[-_RECENT_VALUES:]
    return Adjusted(kept, left, unit, shift[length:], in_logs, floor, peaks, effects)


def _grows_in_proportion(history: np.ndarray, season: int) -> bool:
    """Whether changes are steadier as ratios than as differences, by Laplace likelihood."""
    if (
        history.min() <= 0.02 * np.median(history)
        or history.min() <= 0
        or len(history) < season + 3
    ):
        return False

    def roughness(values: np.ndarray) -> float:
        changes = values[season:] - values[:-season]
        return float(np.abs(changes - np.median(changes)).mean())

    logs = np.log(history)
    return bool(roughness(logs) * np.exp(logs.mean()) < 1.05 * roughness(history))


def _naive_deviation(history: np.ndarray, seasons: list[int], horizon: int) -> np.ndarray:
    """The least deviation for each step ahead, from the errors of the better naive rule.

    Fitted cycles absorb noise, which would keep the bands far too narrow.
    """
    lags = np.minimum(np.arange(1, horizon + 1), len(history) // 2)
    naive = {lag: rms(history[lag:] - history[:-lag]) for lag in set(lags.tolist())}
    seasonal = min(rms(history[season:] - history[:-season]) for season in seasons)
    return _SHARE_OF_NAIVE_ERROR * np.minimum([naive[lag] for lag in lags], seasonal)


class Cycle(NamedTuple):
    """A seasonal cycle's value at each step."""

    whole: np.ndarray
    peaks: np.ndarray
    """The part of it that is sharp, and comes back each time: Christmas, but not winter."""


def mean_cycle(history: np.ndarray, phases: np.ndarray, season: int) -> Cycle:
    """The seasonal cycle at each step of `phases`, which may run on past the history.

    It is the mean of each phase, shrunk by as much of it as noise alone would explain.
    """
    level = history - _trend(history, season)
    own, count = phases[: len(history)], int(phases.max()) + 1
    weights = _DECAY ** ((len(history) - 1 - np.arange(len(history))) // season)
    totals = np.bincount(own, weights, count)
    seen = totals > 0

    def mean_of(values: np.ndarray) -> np.ndarray:
        return np.bincount(own, weights * values, count) / np.where(seen, totals, 1)

    def median_of(values: np.ndarray) -> np.ndarray:
        return (
            pd.Series(values).groupby(own).median().reindex(range(count), fill_value=0).to_numpy()
        )

    level -= mean_of(level)[seen].mean()
    repeats = np.maximum(totals**2 / np.maximum(np.bincount(own, weights**2, count), 1e-12), 1)
    repeated, freedom = repeats > 1.01, np.maximum(repeats - 1, 1e-9)
    if count < _MIN_PHASES_TO_SMOOTH:
        means = mean_of(level)
        variance = (mean_of((level - means[own]) ** 2) / freedom)[repeated].mean()
        return Cycle((means * _shrinkage(variance, np.var(means)))[phases], np.zeros(len(phases)))

    def smoothed(by_phase: np.ndarray) -> np.ndarray:
        filled = np.interp(np.arange(count), np.flatnonzero(seen), by_phase[seen], period=count)
        return gaussian_filter1d(filled, sigma, mode="wrap")

    # Medians, so that neither a one-off nor a year whose peak fell a week later decides a peak.
    sigma, medians = max(1.0, count / _STEPS_PER_SIGMA), median_of(level)
    squared_errors = (level - medians[own]) ** 2
    usual = 1.5 * np.median((mean_of(squared_errors) / freedom)[repeated])
    once = 4 * max(usual, _chance(level - smoothed(medians)[own]) ** 2)
    if count >= _DAYS:  # So many steps give chance many tries.
        chance = _chance((medians - smoothed(medians))[repeated])
        usual = max(usual, (chance * _DAILY_PEAK_SIGMAS / _PEAK_SIGMAS) ** 2)
    noise = np.where(repeated, np.maximum(median_of(squared_errors) / freedom, usual), once)
    peaks = np.zeros(count)
    # Peaks are taken out before smoothing again, or they would be smeared over their neighbours.
    for _ in range(6):
        sharp = (medians - smoothed(medians - peaks)) * seen
        peaks = sharp * _shrinkage((_PEAK_SIGMAS**2 * noise) ** 2, sharp**4)
    typical = np.where(peaks != 0, medians, mean_of(level))
    smooth = smoothed(typical - peaks)
    wander = pd.Series(level - typical[own]).rolling(round(3.5 * sigma), 1, center=True).mean()
    variance = np.mean(wander.to_numpy()[repeated[own]] ** 2) / freedom[repeated].mean()
    whole = smooth * _shrinkage(variance, np.var(smooth)) + peaks
    # In a cycle that is jagged all over, no step is a peak.
    outstanding = np.abs(peaks) > _PEAK_HEIGHT * np.median(
        np.abs(medians - smoothed(medians))[seen]
    )
    return Cycle(whole[phases], (peaks * outstanding)[phases])


def _festive_peaks(history: np.ndarray, phases: np.ndarray, months: np.ndarray) -> Cycle:
    """The November and December spikes of a year seen only once. Others may be one-offs."""
    count = int(phases.max()) + 1
    sharp = history - pd.Series(history).rolling(count // 4 * 2 + 1, 1, center=True).median()
    tall = np.abs(sharp) > _PEAK_HEIGHT / 2 * np.median(np.abs(np.diff(history)))
    peaks = np.zeros(count)
    peaks[phases[: len(history)]] = np.where(tall & (months[: len(history)] >= _NOVEMBER), sharp, 0)
    return Cycle(peaks[phases], peaks[phases])


def _chance(errors: np.ndarray) -> float:
    """Their deviation, from the larger ones. A median would be that of closed days, and too low."""
    return float(np.quantile(np.abs(errors), 0.9)) / _SIGMAS_AT_NINE_TENTHS


def _shrinkage(noise: np.ndarray | float, signal: np.ndarray | float) -> np.ndarray:
    """The share of an estimate that noise does not explain."""
    return np.clip(1 - noise / np.maximum(signal, 1e-300), 0, 1)


def _trend(history: np.ndarray, season: int) -> np.ndarray:
    """The mean of the cycle round each step, carried on straight at the ends."""
    means = np.convolve(history, np.full(season, 1 / season), "valid")
    reach = min(season, len(means) - 1)
    steps = np.arange(len(history)) - (season - 1) / 2
    before = np.minimum(steps, 0) * (means[reach] - means[0])
    after = np.maximum(steps - len(means) + 1, 0) * (means[-1] - means[-1 - reach])
    return np.interp(steps, np.arange(len(means)), means) + (before + after) / max(reach, 1)

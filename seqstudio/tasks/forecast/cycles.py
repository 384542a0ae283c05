"""Estimating the seasonal cycles that are too long, or too seldom seen, for ETS and its kind."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from statsmodels.tsa.seasonal import MSTL

# Each turn of a long cycle counts this much less than the next.
_FADE = 0.8
# A single step stands out from its neighbours only at this many standard errors.
_STANDING_OUT = 2.5
_TALL = 6
_NOVEMBER = 11
_STEPS_TO_A_BLUR = 52
_LEAST_PHASES_TO_SMOOTH = 24


def stl_cycles(history: np.ndarray, seasons: list[int]) -> np.ndarray:
    """A row for each season. Each is allowed to change slowly."""
    fit = MSTL(history, periods=seasons, stl_kwargs=stl_shortcuts(seasons[0])).fit()
    return fit.seasonal.reshape(len(history), -1).T


def stl_shortcuts(season: int) -> dict[str, int]:
    """Smoothing every tenth of a window, as R does, is many times faster and hardly differs."""
    return dict.fromkeys(("trend_jump", "low_pass_jump"), 1 + season // 10)


class Cycle(NamedTuple):
    whole: np.ndarray
    peaks: np.ndarray
    """The part of it that is sharp, and comes back each time: Christmas, but not winter."""


def mean_cycle(history: np.ndarray, phases: np.ndarray, season: int) -> Cycle:
    """A value for each step of `phases`, which may run on past the history.

    It is the mean of each phase, shrunk by as much of it as noise alone would explain.
    """
    level = history - _trend(history, season)
    own, count = phases[: len(history)], int(phases.max()) + 1
    weights = _FADE ** ((len(history) - 1 - np.arange(len(history))) // season)
    totals = np.bincount(own, weights, count)
    seen = totals > 0

    def mean_of(values: np.ndarray) -> np.ndarray:
        return np.bincount(own, weights * values, count) / np.where(seen, totals, 1)

    def median_of(values: np.ndarray) -> np.ndarray:
        return (
            pd.Series(values).groupby(own).median().reindex(range(count), fill_value=0).to_numpy()
        )

    level -= mean_of(level)[seen].mean()
    turns = np.maximum(totals**2 / np.maximum(np.bincount(own, weights**2, count), 1e-12), 1)
    repeated, freedom = turns > 1.01, np.maximum(turns - 1, 1e-9)
    if count < _LEAST_PHASES_TO_SMOOTH:
        means = mean_of(level)
        doubt = (mean_of((level - means[own]) ** 2) / freedom)[repeated].mean()
        return Cycle((means * _credit(doubt, np.var(means)))[phases], np.zeros(len(phases)))

    def smoothed(by_phase: np.ndarray) -> np.ndarray:
        filled = np.interp(np.arange(count), np.flatnonzero(seen), by_phase[seen], period=count)
        return gaussian_filter1d(filled, blur, mode="wrap")

    # Medians, so that neither a one-off nor a year whose peak fell a week later decides a peak.
    blur, medians = max(1.0, count / _STEPS_TO_A_BLUR), median_of(level)
    misses = (level - medians[own]) ** 2
    usual = 1.5 * np.median((mean_of(misses) / freedom)[repeated])
    noise = np.where(repeated, np.maximum(median_of(misses) / freedom, usual), 4 * usual)
    peaks = np.zeros(count)
    # Peaks are taken out before smoothing again, or they would be smeared over their neighbours.
    for _ in range(6):
        sharp = (medians - smoothed(medians - peaks)) * seen
        peaks = sharp * _credit((_STANDING_OUT**2 * noise) ** 2, sharp**4)
    typical = np.where(peaks != 0, medians, mean_of(level))
    smooth = smoothed(typical - peaks)
    wander = pd.Series(level - typical[own]).rolling(round(3.5 * blur), 1, center=True).mean()
    doubt = np.mean(wander.to_numpy()[repeated[own]] ** 2) / freedom[repeated].mean()
    whole = smooth * _credit(doubt, np.var(smooth)) + peaks
    # In a cycle that is jagged all over, no step is a peak.
    outstanding = np.abs(peaks) > _TALL * np.median(np.abs(medians - smoothed(medians))[seen])
    return Cycle(whole[phases], (peaks * outstanding)[phases])


def festive_peaks(history: np.ndarray, phases: np.ndarray, months: np.ndarray) -> Cycle:
    """For a year seen only once. A spike may be a one-off, but hardly one just before Christmas."""
    count = int(phases.max()) + 1
    sharp = history - pd.Series(history).rolling(count // 4 * 2 + 1, 1, center=True).median()
    tall = np.abs(sharp) > _TALL / 2 * np.median(np.abs(np.diff(history)))
    peaks = np.zeros(count)
    peaks[phases[: len(history)]] = np.where(tall & (months[: len(history)] >= _NOVEMBER), sharp, 0)
    return Cycle(peaks[phases], peaks[phases])


def _credit(noise: np.ndarray | float, signal: np.ndarray | float) -> np.ndarray:
    return np.clip(1 - noise / np.maximum(signal, 1e-300), 0, 1)


def _trend(history: np.ndarray, season: int) -> np.ndarray:
    """The mean of the cycle round each step, carried on straight at the ends."""
    means = np.convolve(history, np.full(season, 1 / season), "valid")
    reach = min(season, len(means) - 1)
    steps = np.arange(len(history)) - (season - 1) / 2
    before = np.minimum(steps, 0) * (means[reach] - means[0])
    after = np.maximum(steps - len(means) + 1, 0) * (means[-1] - means[-1 - reach])
    return np.interp(steps, np.arange(len(means)), means) + (before + after) / max(reach, 1)

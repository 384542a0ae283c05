"""Taking out of a history what a classical model cannot fit, and putting it back afterwards."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.cycles import festive_peaks, mean_cycle
from seqstudio.tasks.forecast.effects import effects
from seqstudio.tasks.forecast.forecaster import Bench
from seqstudio.tasks.forecast.results import POINT, Bands, Case, normal_bands
from seqstudio.tasks.forecast.walk_forward import rms, seasons_seen

Leave = Literal["all", "short", "none"]

# With less, or under three cycles, ETS and Theta overlook even a glaring season.
_LEAST_VALUES_TO_FIND_A_SEASON = 16
# ETS estimates a state for each step of a season. Longer seasons are split off first.
_LONGEST_DIRECT_SEASON = 24
_MONTHS = 12
# Smoothing forgets, so older history adds time and nothing else.
_RECENT_VALUES, _RECENT_CYCLES = 600, 6
# A fitted model's errors are typically a little smaller than a naive rule's.
_SHARE_OF_NAIVE_ERROR = 0.85


@dataclass(frozen=True)
class Adjusted:
    values: np.ndarray
    """Of an everyday size, as the optimisers expect."""
    seasons: list[int]
    """Those that are still in the values."""
    unit: float
    shift: np.ndarray
    """For each step ahead, what to add or, if `in_logs`, the logarithm of what to multiply by."""
    in_logs: bool
    least_deviation: np.ndarray
    peaks: np.ndarray
    """Those of the longest cycle, like `shift` but for the recent history too."""

    def restored(self, bands: Bands) -> Bands:
        bands = bands * np.exp(self.shift) if self.in_logs else bands + self.shift
        floor = normal_bands(bands[POINT], self.least_deviation)
        wider = abs(floor - bands[POINT]) > abs(bands - bands[POINT])
        return np.where(wider, floor, bands) * self.unit

    def without_peaks(self, values: np.ndarray) -> np.ndarray:
        """For the values before the origin. Those too old to have been adjusted go missing."""
        past = self.peaks[: -len(self.shift)]
        past = np.pad(past, (len(values) - len(past), 0), constant_values=np.nan)
        return values / np.exp(past) if self.in_logs else values - past * self.unit

    def with_peaks(self, bands: Bands) -> Bands:
        ahead = self.peaks[-len(self.shift) :]
        return bands * np.exp(ahead) if self.in_logs else bands + ahead * self.unit


def adjusted(bench: Bench, case: Case, leave: Leave) -> Adjusted:
    """Without covariates' effects, and without seasons but those to `leave`."""
    if (key := (adjusted, leave, case)) not in bench.memo:
        bench.memo[key] = _adjust(bench.table, case, leave)
    return bench.memo[key]


def _adjust(table: Table, case: Case, leave: Leave) -> Adjusted:
    history, horizon = case.history, case.horizon
    seasons = seasons_seen(table, len(history))
    history = history[-max(_RECENT_VALUES, _RECENT_CYCLES * max(seasons, default=1)) :]
    unit = float(np.abs(history).max()) / 100 or 1
    history = history / unit
    length, first = len(history), seasons[0] if seasons else 1
    in_logs = _grows_in_proportion(history, first)
    working = np.log(history) if in_logs else history
    shift = effects(case, working, first)

    well_seen = length >= max(3 * first, _LEAST_VALUES_TO_FIND_A_SEASON)
    if leave == "all":
        left = [season for season in seasons if length > 2 * season]
    elif leave == "short" and well_seen and first <= _LONGEST_DIRECT_SEASON and len(seasons) == 1:
        left = seasons
    else:
        left = []
    removed = [season for season in seasons if season not in left] if leave != "all" else []
    positions = case.series.positions(case.origin - length, case.origin + horizon)
    peaks = np.zeros(len(shift))
    for season in removed:
        phases = table.calendar.phases(positions, season, case.series.first + case.origin)
        cycle, peaks = mean_cycle(working - shift[:length], phases, season)
        shift += cycle
    end = case.series.first + case.origin
    before = table.calendar.year_before(end)
    if not seasons and before == end - table.season and length >= table.season >= _MONTHS:
        months = table.calendar.times(positions).astype("M8[M]").astype(int) % _MONTHS + 1
        phases = table.calendar.phases(positions, table.season, end)
        cycle, peaks = festive_peaks(working - shift[:length], phases, months)
        shift += cycle

    values = np.exp(working - shift[:length]) if in_logs else history - shift[:length]
    soaked = seasons if leave == "all" or not well_seen else []
    floor = _naive_deviation(history, soaked, horizon) if soaked else np.zeros(horizon)
    kept = values if left and leave == "all" else values[-_RECENT_VALUES:]
    return Adjusted(kept, left, unit, shift[length:], in_logs, floor, peaks)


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
    """Cycles soak up noise, which leaves bands far too narrow.

    They are widened to what the better of the two naive rules has missed by, that many steps ahead.
    """
    lags = np.minimum(np.arange(1, horizon + 1), len(history) // 2)
    naive = {lag: rms(history[lag:] - history[:-lag]) for lag in set(lags.tolist())}
    seasonal = min(rms(history[season:] - history[:-season]) for season in seasons)
    return _SHARE_OF_NAIVE_ERROR * np.minimum([naive[lag] for lag in lags], seasonal)

"""The members of `auto` that learn from a series' group: Chronos-2, and a pooled regression."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seqstudio.data.tables.series import Series
from seqstudio.models.chronos import MAX_HORIZON
from seqstudio.tasks.forecast.adjustment import adjusted
from seqstudio.tasks.forecast.chronos import ChronosForecaster
from seqstudio.tasks.forecast.classical import with_smoothed_bands
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster, seasonal_naive
from seqstudio.tasks.forecast.groups import Group, by_group, group_of
from seqstudio.tasks.forecast.results import POINT, Bands, Case

# A value under this share of the median would stand out too far as a logarithm.
_NEARLY_ZERO = 0.02
# How far a band may pass the highest value so far, as a logarithm.
_MAX_LOG_RISE = 5
_LAGS, _RIDGE, _REWEIGHTINGS = 6, 1.0, 6
# In usual changes. Larger errors count by their size, and not by its square.
_SMALL_ERROR = 0.5
# The level is read in tens of usual changes, so that the ridge holds it back too.
_LEVEL_UNIT = 10


@dataclass(frozen=True)
class _Transformed(Forecaster):
    """Chronos-2 on a form of a series, beside the same form of the rest of its group."""

    chronos: ChronosForecaster

    @abstractmethod
    def _transformed(self, cache: ForecastCache, case: Case) -> Case:
        """What the network is to read."""

    @abstractmethod
    def _restored(self, cache: ForecastCache, case: Case, bands: Bands) -> Bands:
        """The network's bands, in the series' own terms."""

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        made: dict[Case, Bands] = {}
        for group, own in by_group(cache, cases).items():
            if group and group[0].horizon <= MAX_HORIZON:
                made |= self._together(cache, group, own)
            else:
                asked = [self._transformed(cache, case) for case in own]
                made.update(zip(own, self.chronos.forecast(cache, asked), strict=True))
        return [self._restored(cache, case, made[case]) for case in cases]

    def _together(self, cache: ForecastCache, group: Group, cases: list[Case]) -> dict[Case, Bands]:
        """The group's forecasts are kept. A changed copy of a series is read in its place."""
        made = cache.entries.setdefault((self, "together", group), {})
        if new := [case for case in cases if case not in made]:
            numbers = {case.series.name: number for number, case in enumerate(group)}
            copies = [case for case in new if case not in group]
            bands = self.chronos.together(
                [self._transformed(cache, case) for case in group],
                {self._transformed(cache, case): numbers[case.series.name] for case in copies},
                cache.monitor,
            )
            made.update(zip([*group, *copies], bands, strict=True))
        return made


class OnLevels(_Transformed):
    """The values, less any peaks seen two or three times, which Chronos-2 would flatten."""

    def _transformed(self, cache: ForecastCache, case: Case) -> Case:
        if not (history := adjusted(cache, case, "short")).peaks.any():
            return case
        return _with_values(case, history.without_peaks(case.series.values[: case.origin]))

    def _restored(self, cache: ForecastCache, case: Case, bands: Bands) -> Bands:
        return adjusted(cache, case, "short").with_peaks(bands)


class OnLogarithms(OnLevels):
    """Their logarithms, in which growth and seasons are steadier, unless values come near zero."""

    def _transformed(self, cache: ForecastCache, case: Case) -> Case:
        levels = super()._transformed(cache, case)
        logs = _logarithms(levels)
        return levels if logs is None else _with_values(case, logs)

    def _restored(self, cache: ForecastCache, case: Case, bands: Bands) -> Bands:
        if (logs := _logarithms(super()._transformed(cache, case))) is not None:
            bands = np.exp(np.minimum(bands, np.nanmax(logs) + _MAX_LOG_RISE))
        return super()._restored(cache, case, bands)


class OnChanges(_Transformed):
    """The changes from one season to the next. It errs differently, which helps."""

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        return with_smoothed_bands(cache, cases, super().forecast(cache, cases))

    def _transformed(self, cache: ForecastCache, case: Case) -> Case:
        history = adjusted(cache, case, "short")
        values, lag = history.values, min(history.seasons, default=1)
        changes = values[lag:] - values[:-lag] if case.origin > lag else np.zeros(1)
        return Case(Series("", changes, 0), len(changes), case.horizon)

    def _restored(self, cache: ForecastCache, case: Case, bands: Bands) -> Bands:
        history, horizon = adjusted(cache, case, "short"), case.horizon
        lag = min(history.seasons, default=1)
        summed = np.pad(bands[POINT], (0, -horizon % lag)).reshape(-1, lag).cumsum(axis=0)
        points = seasonal_naive(history.values, lag, horizon) + summed.ravel()[:horizon]
        return history.restored(points)


def _with_values(case: Case, values: np.ndarray) -> Case:
    return case._replace(series=replace(case.series, values=values))


def _logarithms(case: Case) -> np.ndarray | None:
    values = case.series.values[: case.origin]
    positive = np.nanmin(values) > max(_NEARLY_ZERO * np.nanmedian(values), 0)
    return np.log(values) if positive else None


@dataclass(frozen=True)
class PooledRegression(Forecaster):
    """One autoregression for a whole group (Montero-Manso and Hyndman, 2021), with no seasons.

    Short series cannot each show how trends carry on or fade, but together they do.
    """

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        made = []
        for case in cases:
            history = adjusted(cache, case, "none")
            values, unit = _in_usual_changes(history.values)
            coefficients = _coefficients(cache, group_of(cache, case) or (case,))
            points = unit * _carried_on(values, coefficients, case.horizon)
            made.append(history.restored(np.tile(points, (5, 1))))
        return with_smoothed_bands(cache, cases, made)


def _in_usual_changes(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The values as multiples of their mean change, padded to fill a window; and that change."""
    unit = max(float(np.abs(np.diff(values, prepend=values[0])).mean()), 1e-6)
    return np.pad(values / unit, (max(0, _LAGS + 1 - len(values)), 0), "edge"), unit


def _inputs(windows: np.ndarray) -> np.ndarray:
    last = windows[:, -1:]
    return np.hstack([windows[:, :-1] - last, np.ones_like(last), last / _LEVEL_UNIT])


def _coefficients(cache: ForecastCache, group: Group) -> np.ndarray:
    """What gives the next change from `_inputs`, by least absolute errors."""
    if (key := (_coefficients, group)) not in cache.entries:
        series = (_in_usual_changes(adjusted(cache, case, "none").values)[0] for case in group)
        windows = np.vstack([sliding_window_view(each, _LAGS + 1) for each in series])
        inputs, changes = _inputs(windows[:, :-1]), windows[:, -1] - windows[:, -2]
        weighted, ridge = inputs.T, _RIDGE * np.eye(inputs.shape[1])
        for _ in range(_REWEIGHTINGS):
            found = np.linalg.solve(weighted @ inputs + ridge, weighted @ changes)
            weighted = inputs.T / np.maximum(np.abs(changes - inputs @ found), _SMALL_ERROR)
        cache.entries[key] = found
    return cache.entries[key]


def _carried_on(values: np.ndarray, coefficients: np.ndarray, horizon: int) -> np.ndarray:
    path = np.append(values[-_LAGS:], np.zeros(horizon))
    for step in range(horizon):
        window = path[None, step : step + _LAGS]
        path[step + _LAGS] = window[0, -1] + (_inputs(window) @ coefficients)[0]
    return path[_LAGS:]

"""Cutting series into scaled windows for a network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.networks.shape import Scaler, Shape

# One wild value must not decide a whole update.
_WILDEST, _WILDEST_INPUT = 20, 6


@dataclass(frozen=True)
class Cutter:
    shape: Shape
    scaling: str

    def scaled(self, series: Series, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The windows as the network reads them, and the centre and unit of each."""
        if self.scaling == "window":
            centre = windows.mean(axis=1, keepdims=True)
            unit = spread(windows)
            return self._bounded(windows - centre, unit), centre, unit
        # A series that the model has not met is scaled by its oldest values, which no test scores.
        third = len(series.values) // 3
        opening = series.values[: max(3, min(third, series.scored_from or third))]
        scaler = self.shape.scalers.get(series.name) or Scaler.of(opening, self.scaling)
        centre, unit = (np.full((len(windows), 1), each) for each in (scaler.centre, scaler.unit))
        return self._bounded(windows - centre, unit), centre, unit

    def inputs(self, series: Series, origins: np.ndarray, skip: int = 0) -> tuple[np.ndarray, ...]:
        """Covariates and places in the cycles, before and after `skip` steps past each origin.

        What was not known at the origin is given as the average.
        """
        shape = self.shape
        ahead = skip + np.arange(-shape.window, shape.horizon)
        steps = origins[:, None] + ahead
        found = np.zeros((*steps.shape, shape.inputs), np.float32)
        given = {covariate.name: covariate for covariate in series.covariates}
        for index, wanted in enumerate(shape.covariates):
            if covariate := given.get(wanted.name):
                known = (ahead < min(covariate.lead, wanted.lead)) & (steps < len(covariate.values))
                values = covariate.values[steps.clip(0, len(covariate.values) - 1)]
                scaled = np.nan_to_num((values - wanted.scaler.centre) / wanted.scaler.unit)
                found[..., index] = scaled.clip(-_WILDEST_INPUT, _WILDEST_INPUT) * known
        for index, cycle in enumerate(shape.cycles):
            angles = 2 * np.pi * ((series.first + steps) % cycle) / cycle
            place = len(shape.covariates) + 2 * index
            found[..., place], found[..., place + 1] = np.sin(angles), np.cos(angles)
        return found[:, : shape.window], found[:, shape.window :]

    def examples(
        self, series: Sequence[Series], most: int, random: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """About `most` windows with their inputs, their targets, and which of those are known."""
        origins = [self._origins(each) for each in series]
        share = min(1.0, most / sum(map(len, origins)))
        parts = []
        for each, own in zip(series, origins, strict=True):
            chosen = random.choice(own, int(np.ceil(len(own) * share)), replace=False)
            windows, centre, unit = self.scaled(each, past(each.values, chosen, self.shape.window))
            ahead = future(each.values, chosen, self.shape.horizon) - centre
            known = (~np.isnan(ahead)).astype(np.float32)
            targets = self._bounded(np.nan_to_num(ahead), unit)
            parts.append((windows, *self.inputs(each, chosen), targets, known))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def count(self, series: Sequence[Series]) -> int:
        return sum(len(self._origins(each)) for each in series)

    def _origins(self, series: Series) -> np.ndarray:
        first = series.scored_from or min(self.shape.window, len(series.values) // 2)
        return first + np.flatnonzero(~np.isnan(series.values[first:]))

    def _bounded(self, deviations: np.ndarray, unit: np.ndarray) -> np.ndarray:
        scaled = np.divide(deviations, unit, out=np.zeros_like(deviations), where=unit > 0)
        limit = _WILDEST if self.scaling == "window" else np.finfo(np.float32).max
        return scaled.clip(-limit, limit).astype(np.float32)


def spread(windows: np.ndarray) -> np.ndarray:
    centre = windows.mean(axis=1, keepdims=True)
    return np.abs(windows - centre).mean(axis=1, keepdims=True) + 1e-3 * np.abs(centre)


def past(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values before each origin. A gap is filled from before, never from after."""
    latest_known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return values[latest_known[np.maximum(origins[:, None] - length + np.arange(length), 0)]]


def future(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values from each origin on, NaN beyond the end."""
    return np.append(values, np.nan)[np.minimum(origins[:, None] + np.arange(length), len(values))]

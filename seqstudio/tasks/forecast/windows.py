"""What a trained network stores of its series, and the scaled windows that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from seqstudio.data.dataset import Split
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.options import MAX_HORIZON
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.settings import MAX_WINDOW, ForecastSettings
from seqstudio.tasks.forecast.splits import run_hashes

SERIES_FILE = "series.json"
# One wild value must not decide a whole update.
_MAX_VALUE, _MAX_COVARIATE = 20, 6


class Period(BaseModel):
    """The stretch of a series that shaped the weights, in calendar positions."""

    name: str
    first: int
    until: int
    opening: int
    closing: int
    """Hashes of its first and last values, by which it is known under any name or dates."""

    @classmethod
    def of(cls, series: Series) -> "Period":
        opening, closing = run_hashes(series.values)[[0, -1]].tolist()
        return cls(
            name=series.name, first=series.first, until=series.end, opening=opening, closing=closing
        )


class Scaler(BaseModel):
    """The centre and unit by which values are scaled."""

    centre: float
    unit: float

    @classmethod
    def of(cls, values: np.ndarray, scaling: str) -> "Scaler":
        known = values[~np.isnan(values)]
        if scaling == "none" or not len(known):
            return cls(centre=0, unit=1)
        if scaling == "min-max":
            return cls(centre=known.min(), unit=np.ptp(known) or 1)
        deviation = np.hypot.reduce(known - known.mean(), initial=0) / np.sqrt(len(known))
        return cls(centre=known.mean(), unit=deviation or 1)


class CovariateInfo(BaseModel):
    """A covariate that the network reads."""

    name: str
    column: str
    lead: int = Field(ge=0)
    scaler: Scaler


class SeriesInfo(BaseModel):
    """A model's series.json: the sizes of its inputs, its scalers and its training periods."""

    window: int = Field(ge=2, le=2000)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    season: int = Field(ge=1)
    cycles: list[float] = Field(max_length=4)
    """The network is told where in each of these it is."""
    step: str
    covariates: list[CovariateInfo] = Field(max_length=100)
    scalers: dict[str, Scaler]
    """By series. Empty where each window has its own scale."""
    seen: list[Period]
    inherited: list[Period] = []
    """The part of `seen` that the model it started from had seen."""

    @property
    def inputs(self) -> int:
        return len(self.covariates) + 2 * len(self.cycles)

    @classmethod
    def fit(cls, split: Split[Table], settings: ForecastSettings) -> "SeriesInfo":
        table = split.train
        horizon = table.horizon or table.usual_horizon
        longest = max(len(series.values) for series in table.series)
        wanted = min(max(2 * table.season, 2 * horizon, 12), MAX_WINDOW)
        # Without dates, another file need not start at the same point of the cycle.
        seasons = () if isinstance(table.calendar, Steps) else table.seasons
        # A series that stopped early is only in the training part, and a new one is not in it.
        seen = {each.name: each for each in (*table.series, *split.validation.series)}
        return cls(
            window=max(2, settings.window or min(wanted, longest * 2 // 3)),
            horizon=horizon,
            season=table.season,
            cycles=[table.calendar.cycle_length(each) for each in seasons if longest >= 2 * each],
            step=table.calendar.step,
            covariates=_covariate_infos(table.series),
            scalers={
                each.name: Scaler.of(each.typical_values(), settings.scaling)
                for each in table.series
                if settings.scaling != "window"
            },
            seen=list(map(Period.of, seen.values())),
        )


def _covariate_infos(series: Sequence[Series]) -> list[CovariateInfo]:
    pairs = [(each, covariate) for each in series for covariate in each.covariates]
    inputs = []
    for name, column in dict.fromkeys((c.name, c.column) for _, c in pairs):
        own = [(each, c) for each, c in pairs if c.name == name]
        values = np.concatenate([c.values[: len(each.values)] for each, c in own])
        lead = max(c.lead for _, c in own)
        inputs.append(
            CovariateInfo(name=name, column=column, lead=lead, scaler=Scaler.of(values, "standard"))
        )
    return inputs


@dataclass(frozen=True)
class WindowMaker:
    """Cuts series into scaled windows, with their covariates."""

    info: SeriesInfo
    scaling: str

    def scaled(self, series: Series, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The windows as the network reads them, and the centre and unit of each."""
        if self.scaling == "window":
            centre = windows.mean(axis=1, keepdims=True)
            unit = spread(windows)
            return self._bounded(windows - centre, unit), centre, unit
        # A series that the model has not met is scaled by its oldest values, which no test scores.
        third = len(series.values) // 3
        opening = series.typical_values()[: max(3, min(third, series.scored_from or third))]
        scaler = self.info.scalers.get(series.name) or Scaler.of(opening, self.scaling)
        centre, unit = (np.full((len(windows), 1), each) for each in (scaler.centre, scaler.unit))
        return self._bounded(windows - centre, unit), centre, unit

    def inputs(self, series: Series, origins: np.ndarray, skip: int = 0) -> tuple[np.ndarray, ...]:
        """Covariates and places in the cycles, before and after `skip` steps past each origin.

        What was not known at the origin is given as the average.
        """
        info = self.info
        ahead = skip + np.arange(-info.window, info.horizon)
        steps = origins[:, None] + ahead
        found = np.zeros((*steps.shape, info.inputs), np.float32)
        given = {covariate.name: covariate for covariate in series.covariates}
        for index, wanted in enumerate(info.covariates):
            if covariate := given.get(wanted.name):
                known = (ahead < min(covariate.lead, wanted.lead)) & (steps < len(covariate.values))
                values = covariate.values[steps.clip(0, len(covariate.values) - 1)]
                scaled = np.nan_to_num((values - wanted.scaler.centre) / wanted.scaler.unit)
                found[..., index] = scaled.clip(-_MAX_COVARIATE, _MAX_COVARIATE) * known
        for index, cycle in enumerate(info.cycles):
            angles = 2 * np.pi * ((series.first + steps) % cycle) / cycle
            column = len(info.covariates) + 2 * index
            found[..., column], found[..., column + 1] = np.sin(angles), np.cos(angles)
        return found[:, : info.window], found[:, info.window :]

    def examples(
        self, series: Sequence[Series], most: int, random: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """About `most` windows with their inputs, their targets, and which of those are known.

        Values that are marked as not typical count as missing.
        """
        origins = [self._origins(each) for each in series]
        share = min(1.0, most / sum(map(len, origins)))
        parts = []
        for each, own in zip(series, origins, strict=True):
            chosen = random.choice(own, int(np.ceil(len(own) * share)), replace=False)
            values = each.typical_values()
            windows, centre, unit = self.scaled(each, past(values, chosen, self.info.window))
            ahead = future(values, chosen, self.info.horizon) - centre
            known = (~np.isnan(ahead)).astype(np.float32)
            targets = self._bounded(np.nan_to_num(ahead), unit)
            parts.append((windows, *self.inputs(each, chosen), targets, known))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def count(self, series: Sequence[Series]) -> int:
        return sum(len(self._origins(each)) for each in series)

    def _origins(self, series: Series) -> np.ndarray:
        known = np.flatnonzero(~np.isnan(series.typical_values()))[1:]
        last = known.max(initial=0)
        first = series.scored_from or min(self.info.window, len(series.values) // 2, last)
        return known[known >= first]

    def _bounded(self, deviations: np.ndarray, unit: np.ndarray) -> np.ndarray:
        scaled = np.divide(deviations, unit, out=np.zeros_like(deviations), where=unit > 0)
        limit = _MAX_VALUE if self.scaling == "window" else np.finfo(np.float32).max
        return scaled.clip(-limit, limit).astype(np.float32)


def spread(windows: np.ndarray) -> np.ndarray:
    """Each window's mean absolute deviation, with a floor for flat ones."""
    centre = windows.mean(axis=1, keepdims=True)
    return np.abs(windows - centre).mean(axis=1, keepdims=True) + 1e-3 * np.abs(centre)


def past(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values before each origin. A gap is filled from before, if anything is there."""
    missing = np.isnan(values)
    latest_known = np.maximum.accumulate(
        np.where(missing, missing.argmin(), np.arange(len(values)))
    )
    return values[latest_known[np.maximum(origins[:, None] - length + np.arange(length), 0)]]


def future(values: np.ndarray, origins: np.ndarray, length: int) -> np.ndarray:
    """The `length` values from each origin on, NaN beyond the end."""
    return np.append(values, np.nan)[np.minimum(origins[:, None] + np.arange(length), len(values))]

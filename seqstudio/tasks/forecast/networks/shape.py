"""What a trained forecaster remembers of its data."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from seqstudio.data.dataset import Split
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.options import MAX_HORIZON
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.networks.seen import Seen
from seqstudio.tasks.forecast.settings import LONGEST_WINDOW, ForecastSettings

SHAPE_FILE = "series.json"


class Scaler(BaseModel):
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


class Input(BaseModel):
    """A covariate that the network reads."""

    name: str
    column: str
    lead: int = Field(ge=0)
    scaler: Scaler


class Shape(BaseModel):
    window: int = Field(ge=2, le=2000)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    season: int = Field(ge=1)
    cycles: list[float] = Field(max_length=4)
    """The network is told where in each of these it is."""
    step: str
    covariates: list[Input] = Field(max_length=100)
    scalers: dict[str, Scaler]
    """By series. Empty where each window has its own scale."""
    seen: list[Seen]
    inherited: list[Seen] = []
    """The part of `seen` that the model it started from had seen."""

    @property
    def inputs(self) -> int:
        return len(self.covariates) + 2 * len(self.cycles)

    @classmethod
    def fit(cls, split: Split[Table], settings: ForecastSettings) -> "Shape":
        table = split.train
        horizon = table.horizon or table.usual_horizon
        longest = max(len(series.values) for series in table.series)
        wanted = min(max(2 * table.season, 2 * horizon, 12), LONGEST_WINDOW)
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
            covariates=_inputs(table.series),
            scalers={
                each.name: Scaler.of(each.values, settings.scaling)
                for each in table.series
                if settings.scaling != "window"
            },
            seen=list(map(Seen.of, seen.values())),
        )


def _inputs(series: Sequence[Series]) -> list[Input]:
    pairs = [(each, covariate) for each in series for covariate in each.covariates]
    inputs = []
    for name, column in dict.fromkeys((c.name, c.column) for _, c in pairs):
        own = [(each, c) for each, c in pairs if c.name == name]
        values = np.concatenate([c.values[: len(each.values)] for each, c in own])
        lead = max(c.lead for _, c in own)
        inputs.append(
            Input(name=name, column=column, lead=lead, scaler=Scaler.of(values, "standard"))
        )
    return inputs

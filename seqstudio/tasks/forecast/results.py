"""What a forecaster is asked and what it answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from seqstudio.core.export import Cell, to_csv
from seqstudio.core.wording import counted, figure
from seqstudio.readers.tables.calendars import Calendar
from seqstudio.readers.tables.series import Series, Table

COLUMNS = ("forecast", "lo80", "hi80", "lo95", "hi95")
POINT, LO80, HI80, LO95, HI95 = range(5)

Bands = np.ndarray
"""(5, horizon): a row for each of `COLUMNS`."""

_DEVIATIONS = np.array([NormalDist().inv_cdf(share) for share in (0.5, 0.1, 0.9, 0.025, 0.975)])
# A gain smaller than this is within what a few test windows can show.
_CLEAR_GAIN = 0.02


def normal_bands(point: np.ndarray, deviation: np.ndarray) -> Bands:
    return point + _DEVIATIONS[:, None] * deviation


@dataclass(frozen=True)
class ForecastRequest:
    table: Table
    backtest: bool = True


@dataclass(frozen=True)
class Errors:
    mae: float
    rmse: float
    mase: float | None
    coverage80: float
    coverage95: float


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts made from past origins, each with only the data before it."""

    origins: Sequence[int]
    forecasts: Sequence[Bands]
    errors: Errors
    baseline: Errors
    """Seasonal naive, on the same windows."""


@dataclass(frozen=True, eq=False)
class Forecast:
    series: Series
    calendar: Calendar
    bands: Bands
    backtest: Backtest | None = None
    untested_because: str = ""

    @property
    def positions(self) -> np.ndarray:
        end = len(self.series.values)
        return self.series.positions(end, end + self.bands.shape[1])

    def verdict(self) -> str:
        if not self.backtest:
            return f"No walk-forward error: {self.untested_because}."
        own, naive = self.backtest.errors.mae, self.backtest.baseline.mae
        windows = counted(len(self.backtest.origins), "past window")
        if own < naive * (1 - _CLEAR_GAIN):
            comparison = f"{1 - own / naive:.0%} lower than"
        elif own > naive * (1 + _CLEAR_GAIN):
            comparison = "worse than"
        else:
            comparison = "no better than"
        return (
            f"Over {windows} the mean error was {figure(own)}, {comparison} "
            f"seasonal naive’s {figure(naive)}."
        )


def forecast_csv(forecasts: Iterable[Forecast]) -> str:
    rows: list[Iterable[Cell]] = [("series", "time", *COLUMNS)]
    for each in forecasts:
        steps = zip(each.calendar.labels(each.positions), each.bands.T.tolist(), strict=True)
        rows += ((each.series.name, time, *numbers) for time, numbers in steps)
    return to_csv(rows)

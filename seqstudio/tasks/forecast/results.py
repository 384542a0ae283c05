"""What a forecaster is asked and what it answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from seqstudio.core.wording import counted, figure, listed
from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.series import Series, Table

COLUMNS = ("forecast", "lo80", "hi80", "lo95", "hi95")
LEVELS = (0.5, 0.1, 0.9, 0.025, 0.975)
POINT, LO80, HI80, LO95, HI95 = range(5)

Bands = np.ndarray
"""(5, horizon): a row for each of `COLUMNS`."""

Memo = dict[Any, Any]
"""Work already done on one table. Whoever keeps it between requests gets answers at once."""

_DEVIATIONS = np.array([NormalDist().inv_cdf(share) for share in LEVELS])
# A gain smaller than this is within what a few test windows can show.
_CLEAR_GAIN = 0.02


def normal_bands(point: np.ndarray, deviation: np.ndarray) -> Bands:
    return point + _DEVIATIONS[:, None] * deviation


def in_order(bands: Bands) -> Bands:
    """Simulated and learned quantiles can land on the wrong side of each other."""
    point, lo80, hi80, lo95, hi95 = bands
    lo80, hi80 = np.minimum(lo80, point), np.maximum(hi80, point)
    return np.array([point, lo80, hi80, np.minimum(lo95, lo80), np.maximum(hi95, hi80)])


class Case(NamedTuple):
    """One forecast to make, from `origin` and with no value at or after it."""

    series: Series
    origin: int
    horizon: int

    @property
    def history(self) -> np.ndarray:
        return self.series.history(self.origin)

    @property
    def outcome(self) -> np.ndarray:
        """What happened, as far as the series goes."""
        return self.series.values[self.origin : self.origin + self.horizon]


class Fallback(NamedTuple):
    """A rule that made a forecast in place of a method that could not be fitted."""

    method: str
    rule: str
    reason: str
    is_member: bool = False
    """Whether the method is only one of those that a combination draws on."""


def in_words(fallbacks: Iterable[Fallback]) -> str:
    """A sentence for each rule and reason."""
    methods: dict[tuple[str, str], list[str]] = {}
    for each in fallbacks:
        methods.setdefault((each.rule, each.reason), []).append(each.method)
    return " ".join(
        f"{rule.capitalize()} stood in for {listed(dict.fromkeys(names), 7)}, as {reason}."
        for (rule, reason), names in methods.items()
    )


@dataclass(frozen=True)
class ForecastRequest:
    table: Table
    backtest: bool = True
    series: Sequence[Series] | None = None
    """Those to forecast, if not all. A network still learns from the whole table."""
    memo: Memo = field(default_factory=dict)
    cluster: str = ""
    """The address of a Dask scheduler, for a table of many series."""


@dataclass(frozen=True)
class Errors:
    mae: float
    rmse: float
    mape: float | None
    """In percent, like `smape`. Not defined if an outcome was zero."""
    smape: float
    mase: float | None
    coverage80: float
    coverage95: float


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts made from past origins, each with only the data before it."""

    origins: Sequence[int]
    forecasts: Sequence[Bands]
    errors: Errors
    naive: Errors
    seasonal_naive: Errors
    before_the_season: int
    """How many of them had too little history to learn the season, unlike the forecast."""
    fallbacks: Sequence[Sequence[Fallback]] = ()
    """For each origin."""

    @property
    def replaced(self) -> list[Fallback]:
        """One for each origin from which a rule made the whole forecast."""
        return [each for own in self.fallbacks for each in own if not each.is_member]

    def note(self) -> str:
        """Where rules stood in for the method or its members. Empty if none did."""
        if not (count := sum(map(bool, self.fallbacks))):
            return ""
        what = in_words(each for own in self.fallbacks for each in own)
        return f"In {count} of {counted(len(self.origins), 'past window')}: {what}"

    @property
    def baseline(self) -> tuple[str, float]:
        """The harder to beat of the two naive rules, and its mean error."""
        if self.seasonal_naive.mae < self.naive.mae:
            return "seasonal naive", self.seasonal_naive.mae
        return "naive", self.naive.mae

    @property
    def gain(self) -> float:
        """The share of the baseline's error that was saved. 0 if too small to tell."""
        own, naive = self.errors.mae, self.baseline[1]
        gain = 1 - own / naive if naive else -float(own > 0)
        return gain if abs(gain) > _CLEAR_GAIN else 0


@dataclass(frozen=True, eq=False)
class Forecast:
    series: Series
    calendar: Calendar
    bands: Bands
    weights: Mapping[str, float]
    """For a combination, the share of each method in it."""
    backtest: Backtest | None = None
    untested_because: str = ""
    fallbacks: Sequence[Fallback] = ()

    @property
    def replaced(self) -> Fallback | None:
        """The rule that made the whole forecast, if the method could not."""
        return next((each for each in self.fallbacks if not each.is_member), None)

    @property
    def tested(self) -> bool:
        """Whether a backtest was tried."""
        return bool(self.backtest or self.untested_because)

    @property
    def positions(self) -> np.ndarray:
        return self.series.end + np.arange(self.bands.shape[1])

    def verdict(self) -> str:
        """What made the forecast, if not the method, and how the backtest went."""
        own, test = self.replaced, self.backtest
        past = test.replaced if test else []
        throughout = test and past == [own] * len(test.origins)
        sentences = [
            f"This forecast is {own.rule}, not {own.method}." if own else "",
            "So is its backtest." if throughout else "",
            self._against_baseline(),
            test.note() if test and past and not throughout else "",
        ]
        return " ".join(filter(None, sentences))

    def _against_baseline(self) -> str:
        if not (test := self.backtest):
            return f"No walk-forward error: {self.untested_because}."
        rule, error = test.baseline
        comparison = (
            f"{test.gain:.0%} lower than"
            if test.gain > 0
            else ("worse than" if test.gain else "no better than")
        )
        early = test.before_the_season
        which = "It" if len(test.origins) == 1 else f"{early} of them"
        caveat = f" {which} had too little history to learn the season." if early else ""
        return (
            f"Over {counted(len(test.origins), 'past window')} the mean error was "
            f"{figure(test.errors.mae)}, {comparison} {rule}’s {figure(error)}.{caveat}"
        )


@dataclass(frozen=True)
class Draft:
    """A quick forecast, to look at while a better one is made."""

    forecast: Forecast


@dataclass(frozen=True)
class Standing:
    """A row of the leaderboard."""

    name: str
    backtest: Backtest
    seconds: float
    """For one forecast, with any training or weighing that it needs."""

    @property
    def errors(self) -> Errors:
        return self.backtest.errors

    @property
    def note(self) -> str:
        return self.backtest.note()


@dataclass(frozen=True, eq=False)
class Diagnosis:
    series: Series
    start: int
    """The index from which the parts run. They add up to the series."""
    trend: np.ndarray
    season: np.ndarray
    remainder: np.ndarray
    autocorrelation: np.ndarray
    """From lag 1."""
    histogram: tuple[np.ndarray, np.ndarray]
    """Counts, and the edges of their bins."""
    anomalies: np.ndarray
    """Indices into the series."""

"""Forecast requests and results, their error metrics, and their rows for export."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from seqstudio.core.wording import counted, figure, listed
from seqstudio.data.export import Row
from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.task import CLEAR_GAIN

COLUMNS = ("forecast", "lo80", "hi80", "lo95", "hi95")
LEVELS = (0.5, 0.1, 0.9, 0.025, 0.975)
POINT, LO80, HI80, LO95, HI95 = range(5)

Bands = np.ndarray
"""(5, horizon): a row for each of `COLUMNS`."""

_DEVIATIONS = np.array([NormalDist().inv_cdf(share) for share in LEVELS])


def normal_bands(point: np.ndarray, deviation: np.ndarray) -> Bands:
    """The bands of normal errors with this standard deviation."""
    return point + _DEVIATIONS[:, None] * deviation


def sort_bands(bands: Bands) -> Bands:
    """The bands with no two crossing, as simulated and learned quantiles can."""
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


def describe_fallbacks(fallbacks: Iterable[Fallback]) -> str:
    """A sentence for each rule and reason."""
    methods: dict[tuple[str, str], list[str]] = {}
    for each in fallbacks:
        methods.setdefault((each.rule, each.reason), []).append(each.method)
    return " ".join(
        f"{rule.capitalize()} stood in for {listed(dict.fromkeys(names), 7)}, as {reason}."
        for (rule, reason), names in methods.items()
    )


AnomalyKind = Literal["stock-out", "spike", "dip", "part period", "change of level", "marked"]


@dataclass(frozen=True, eq=False)
class Anomaly:
    """A run of unusual values, between two calendar positions."""

    start: int
    stop: int
    kind: AnomalyKind
    values: np.ndarray
    expected: np.ndarray
    set_aside: bool
    """Whether the forecast was made from `expected` in place of `values`."""


class Assumption(NamedTuple):
    """How the end of a series was read, where it could be passing or lasting."""

    start: int
    stop: int
    lasting: bool
    text: str
    other: str
    """The other reading, as a command. Marking the span with `typical = not lasting` gives it."""


@dataclass(frozen=True, eq=False)
class Findings:
    """What is unusual in a series."""

    series: Series
    calendar: Calendar
    anomalies: Sequence[Anomaly] = ()
    assumption: Assumption | None = None


@dataclass(frozen=True)
class ForecastRequest:
    """A table to forecast."""

    table: Table
    backtest: bool = True
    series: Sequence[Series] | None = None
    """Those to forecast, if not all. A network still learns from the whole table."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """Work already done on this table. Keep it between requests to get answers at once."""
    cluster: str = ""
    """The address of a Dask scheduler, for a table of many series."""


@dataclass(frozen=True)
class Errors:
    """How far forecasts were from what happened."""

    mae: float
    rmse: float
    mape: float | None
    """In percent, like `smape`. Not defined if an outcome was zero."""
    smape: float
    mase: float | None
    coverage80: float
    coverage95: float


def measure_errors(cases: Sequence[Case], forecasts: Sequence[Bands], season: int) -> Errors:
    """The errors of these forecasts. Missing values are never scored."""
    actual = np.concatenate([case.outcome for case in cases])
    spans = (bands[:, : len(case.outcome)] for case, bands in zip(cases, forecasts, strict=True))
    known = ~np.isnan(actual)
    actual, bands = actual[known], np.concatenate(list(spans), axis=1)[:, known]
    errors = np.abs(actual - bands[POINT])
    scale = mase_scale(cases[0].history, season)
    sizes = np.abs(actual) + np.abs(bands[POINT])
    return Errors(
        mae=float(errors.mean()),
        rmse=rms(errors),
        mape=float(100 * np.mean(errors / np.abs(actual))) if actual.all() else None,
        smape=float(200 * np.mean(errors / np.where(sizes > 0, sizes, 1))),
        mase=float(errors.mean()) / scale if scale else None,
        coverage80=float(np.mean((bands[LO80] <= actual) & (actual <= bands[HI80]))),
        coverage95=float(np.mean((bands[LO95] <= actual) & (actual <= bands[HI95]))),
    )


def mase_scale(history: np.ndarray, season: int) -> float:
    """The mean change from one season to the next, by which MASE divides."""
    lag = season if len(history) > season else 1
    return float(np.abs(history[lag:] - history[:-lag]).mean())


def rms(values: np.ndarray) -> float:
    """The root mean square, or 0 of no values."""
    # `hypot` does not overflow where squaring would.
    return float(np.hypot.reduce(values, initial=0) / np.sqrt(max(len(values), 1)))


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts made from past origins, each with only the data before it."""

    origins: Sequence[int]
    forecasts: Sequence[Bands]
    errors: Errors
    naive: Errors
    seasonal_naive: Errors
    windows_without_season: int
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
        what = describe_fallbacks(each for own in self.fallbacks for each in own)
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
        return gain if abs(gain) > CLEAR_GAIN else 0


@dataclass(frozen=True, eq=False)
class Forecast:
    """The forecast of one series, with its backtest if one was asked for."""

    series: Series
    calendar: Calendar
    bands: Bands
    weights: Mapping[str, float]
    """For a combination, the share of each method in it."""
    backtest: Backtest | None = None
    untested_reason: str = ""
    fallbacks: Sequence[Fallback] = ()
    anomalies: Sequence[Anomaly] = ()
    """Oldest first."""
    assumption: Assumption | None = None

    @property
    def typical(self) -> np.ndarray:
        """The series' values, with the expected ones in place of those that were set aside."""
        values, first = self.series.values.copy(), self.series.first
        for each in self.anomalies:
            if each.set_aside:
                values[each.start - first : each.stop - first] = each.expected
        return values

    @property
    def replaced(self) -> Fallback | None:
        """The rule that made the whole forecast, if the method could not."""
        return next((each for each in self.fallbacks if not each.is_member), None)

    @property
    def tested(self) -> bool:
        """Whether a backtest was tried."""
        return bool(self.backtest or self.untested_reason)

    @property
    def positions(self) -> np.ndarray:
        return self.series.end + self.series.gap + np.arange(self.bands.shape[1])

    def verdict(self) -> str:
        """What made the forecast, if not the method, and how the backtest went."""
        own, test = self.replaced, self.backtest
        past = test.replaced if test else []
        sentences = [f"This forecast is {own.rule}, not {own.method}."] if own else []
        if test and past == [own] * len(test.origins):
            sentences += ["So is its backtest.", self._against_baseline()]
        elif test and past:
            sentences += [self._against_baseline(), test.note()]
        else:
            sentences.append(self._against_baseline())
        return " ".join(sentences)

    def details(self) -> str:
        """The backtest's errors under their technical names, a line for each. Empty if none."""
        if not (test := self.backtest):
            return ""
        own = test.errors
        lines = [f"Mean absolute error (MAE): {figure(own.mae)}"]
        lines.append(f"Root mean square error (RMSE): {figure(own.rmse)}")
        if own.mape is not None:
            lines.append(f"Mean absolute percentage error (MAPE): {own.mape:.1f}%")
        lines.append(f"Symmetric percentage error (sMAPE): {own.smape:.1f}%")
        if own.mase is not None:
            lines.append(f"Mean absolute scaled error (MASE): {own.mase:.2f}")
        lines.append(f"Outcomes inside the 80% band: {own.coverage80:.0%}")
        lines.append(f"Outcomes inside the 95% band: {own.coverage95:.0%}")
        lines.append(f"MAE of naive: {figure(test.naive.mae)}")
        lines.append(f"MAE of seasonal naive: {figure(test.seasonal_naive.mae)}")
        return "\n".join(lines)

    def _against_baseline(self) -> str:
        if not (test := self.backtest):
            return f"No walk-forward error: {self.untested_reason}."
        rule, error = test.baseline
        if test.gain > 0:
            comparison = f"{test.gain:.0%} lower than"
        else:
            comparison = "worse than" if test.gain else "no better than"
        early = test.windows_without_season
        which = "It" if len(test.origins) == 1 else f"{early} of them"
        caveat = f" {which} had too little history to learn the season." if early else ""
        return (
            f"Over {counted(len(test.origins), 'past window')} the mean error was "
            f"{figure(test.errors.mae)}, {comparison} {rule}’s {figure(error)}.{caveat}"
        )


@dataclass(frozen=True)
class LeaderboardRow:
    """One method's backtest, beside others on the same windows."""

    name: str
    backtest: Backtest
    seconds: float
    """For one forecast, with any training or weighing that it needs."""


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """A series' decomposition, autocorrelation, histogram and anomalies."""

    positions: np.ndarray
    """Those of the recent values, to which trend, season and remainder add up."""
    trend: np.ndarray
    season: np.ndarray
    remainder: np.ndarray
    autocorrelation: np.ndarray
    """From lag 1."""
    histogram: tuple[np.ndarray, np.ndarray]
    """Counts, and the edges of their bins."""
    anomalies: np.ndarray
    """Indices into the series."""


@dataclass(frozen=True)
class Draft:
    """A quick forecast, to look at while a better one is made."""

    forecast: Forecast


@dataclass(frozen=True)
class Analysis:
    """All that the window shows of one series, with a forecast of each of the others."""

    forecasts: Sequence[Forecast]
    diagnostics: Diagnostics
    leaderboard: Sequence[LeaderboardRow]


def forecast_rows(forecasts: Sequence[Forecast]) -> Iterator[Row]:
    """A row for each step. If a rule stood in for the method anywhere, a last column says so."""
    noted = any(each.replaced for each in forecasts)
    yield "series", "time", *COLUMNS, *(["note"] if noted else [])
    for each in forecasts:
        note = [describe_fallbacks(each.fallbacks) or None] if noted else []
        steps = zip(each.calendar.labels(each.positions), each.bands.T.tolist(), strict=True)
        yield from ((each.series.name, time, *numbers, *note) for time, numbers in steps)


def anomaly_rows(found: Sequence[Forecast] | Sequence[Findings]) -> Iterator[Row]:
    """A row for each unusual value."""
    yield "series", "time", "value", "expected"
    for each in found:
        for run in each.anomalies:
            times = each.calendar.labels(np.arange(run.start, run.stop))
            steps = zip(times, run.values.tolist(), run.expected.tolist(), strict=True)
            yield from ((each.series.name, *step) for step in steps if not np.isnan(step[1]))


def repaired_rows(table: Table) -> Iterator[Row]:
    """The series as the methods get them, with each filled value marked."""
    yield "series", "time", "value", "filled"
    for each in table.series:
        times, filled = table.calendar.labels(each.positions()), np.isnan(each.values).tolist()
        steps = zip(times, each.history().tolist(), filled, strict=True)
        yield from ((each.name, time, value, "yes" if gap else None) for time, value, gap in steps)

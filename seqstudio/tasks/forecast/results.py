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
from seqstudio.tasks.forecast.wording import error_title, rule_title, span_title, step_noun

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


AnomalyKind = Literal[
    "stock-out", "drop", "spike", "dip", "part period", "change of level", "marked"
]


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
    anomalies: Sequence[Anomaly] = field(default=(), kw_only=True)
    """Oldest first."""
    assumption: Assumption | None = field(default=None, kw_only=True)

    @property
    def typical(self) -> np.ndarray:
        """The series' values, with the expected ones in place of those that were set aside.

        A running total stays as it is, since each of its values holds all before it.
        """
        values, first = self.series.values.copy(), self.series.first
        for each in self.anomalies:
            if each.set_aside and self.series.kind != "running total":
                values[each.start - first : each.stop - first] = each.expected
        return values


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


def measure_errors(
    outcomes: Sequence[np.ndarray], forecasts: Sequence[Bands], scale: float
) -> Errors:
    """The errors of these forecasts, with MASE in units of `scale`. NaN is never scored."""
    actual = np.concatenate(outcomes)
    spans = (bands[:, : len(own)] for own, bands in zip(outcomes, forecasts, strict=True))
    known = ~np.isnan(actual)
    actual, bands = actual[known], np.concatenate(list(spans), axis=1)[:, known]
    errors = np.abs(actual - bands[POINT])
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
    outcomes: Sequence[np.ndarray] = ()
    """For each origin, what happened. NaN where it is missing, marked or set aside."""
    unscored: int = 0
    """How many values were marked or set aside, and so not scored."""

    @property
    def share(self) -> float | None:
        """The mean error as a share of the mean outcome, if outcomes are amounts of something."""
        actual = np.concatenate([*self.outcomes, []])
        actual = actual[~np.isnan(actual)]
        return (
            self.errors.mae / float(actual.mean()) if actual.any() and actual.min() >= 0 else None
        )

    @property
    def replaced(self) -> list[Fallback]:
        """One for each origin from which a rule made the whole forecast."""
        return [each for own in self.fallbacks for each in own if not each.is_member]

    def details(self) -> str:
        """The errors under their technical names, a line for each."""
        own = self.errors
        lines = [f"Mean absolute error (MAE): {figure(own.mae)}"]
        lines.append(f"Root mean square error (RMSE): {figure(own.rmse)}")
        if own.mape is not None:
            lines.append(f"Mean absolute percentage error (MAPE): {own.mape:.1f}%")
        lines.append(f"Symmetric percentage error (sMAPE): {own.smape:.1f}%")
        if own.mase is not None:
            lines.append(f"Mean absolute scaled error (MASE): {own.mase:.2f}")
        lines.append(f"Outcomes inside the 80% band: {own.coverage80:.0%}")
        lines.append(f"Outcomes inside the 95% band: {own.coverage95:.0%}")
        lines.append(f"MAE of naive: {figure(self.naive.mae)}")
        lines.append(f"MAE of seasonal naive: {figure(self.seasonal_naive.mae)}")
        return "\n".join(lines)

    def note(self) -> str:
        """Where rules stood in for the method or its members. Empty if none did."""
        if not (count := sum(map(bool, self.fallbacks))):
            return ""
        what = describe_fallbacks(each for own in self.fallbacks for each in own)
        return f"In {count} of {counted(len(self.origins), 'test')}: {what}"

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
class Forecast(Findings):
    """The forecast of one series, with its backtest if one was asked for."""

    bands: Bands
    weights: Mapping[str, float]
    """For a combination, the share of each method in it."""
    backtest: Backtest | None = None
    untested_reason: str = ""
    fallbacks: Sequence[Fallback] = ()
    season: int = 1
    """The one that seasonal naive repeats."""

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

    @property
    def baseline_title(self) -> str:
        """The naive rule that it is compared with, in plain words. Empty with no backtest."""
        if not self.backtest:
            return ""
        title = rule_title(self.backtest.baseline[0], self.calendar, self.season)
        # Of a running total the rules repeat the increment, and not the value.
        return title.replace("same", "same rise") if self.series.kind == "running total" else title

    def verdict(self) -> str:
        """What made the forecast, if not the method, and how the backtest went."""
        if self.series.stopped:
            end = self.series.first + self.series.active_length
            last = span_title(self.calendar, end - 1, end)
            how = "as zero" if self.series.kind == "amount" else "at its last value"
            return f"It stopped after {last}, and so is forecast {how}."
        own, test = self.replaced, self.backtest
        past = test.replaced if test else []
        sentences = []
        if own:
            title = rule_title(own.rule, self.calendar, self.season)
            name = f"“{title}”" if title != own.rule else title
            sentences.append(f"This forecast is {name}, not {own.method}.")
        if test and past == [own] * len(test.origins):
            sentences += ["So were those that were tested.", self._against_baseline()]
        elif test and past:
            sentences += [self._against_baseline(), test.note()]
        else:
            sentences.append(self._against_baseline())
        return " ".join(sentences)

    def details(self) -> str:
        """The backtest's errors under their technical names. Empty if there is none."""
        return self.backtest.details() if self.backtest else ""

    def _against_baseline(self) -> str:
        if not (test := self.backtest):
            reason, noun = self.untested_reason, step_noun(self.calendar)
            return f"It was not tested on past {noun}s: {reason}." if reason else ""
        if test.gain > 0:
            comparison = f"{test.gain:.0%} lower than"
        else:
            comparison = "worse than" if test.gain else "no better than"
        size = figure(test.errors.mae, 2)
        if self.series.kind in ("amount", "stock") and (share := test.share):
            percent = f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"
            size += f", or {percent} of a typical {step_noun(self.calendar)}"
        text = (
            f"The {error_title(self.calendar)} averaged {size}: "
            f"{comparison} “{self.baseline_title}” ({figure(test.baseline[1], 2)})."
        )
        if early := test.windows_without_season:
            which = (
                "The test" if len(test.origins) == 1 else f"{early} of {len(test.origins)} tests"
            )
            text += f" {which} had too little history to learn the season."
        if test.unscored:
            text += f" That leaves out {counted(test.unscored, 'unusual value')}."
        return text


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


def anomaly_rows(found: Sequence[Findings]) -> Iterator[Row]:
    """A row for each unusual value, and for the first at a new level."""
    yield "series", "time", "value", "expected"
    for each in found:
        for run in each.anomalies:
            times = each.calendar.labels(np.arange(run.start, run.stop))
            steps = zip(times, run.values.tolist(), run.expected.tolist(), strict=True)
            rows = [step for step in steps if not np.isnan(step[1])]
            # A run carries on over a night or a closing day, which is itself as expected.
            rows = [step for step in rows if step[1] != step[2] or run.kind == "marked"]
            most = 1 if run.kind == "change of level" else None
            yield from ((each.series.name, *step) for step in rows[:most])


def repaired_rows(table: Table) -> Iterator[Row]:
    """The series as the methods get them, with each filled value marked."""
    yield "series", "time", "value", "filled"
    for each in table.series:
        times, filled = table.calendar.labels(each.positions()), np.isnan(each.values).tolist()
        steps = zip(times, each.history().tolist(), filled, strict=True)
        yield from ((each.name, time, value, "yes" if gap else None) for time, value, gap in steps)

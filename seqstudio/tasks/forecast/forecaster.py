"""The interface of all forecasting methods, with its cache, its backtests and the naive rules."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, ClassVar, Literal

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.executor import open_executor
from seqstudio.core.jobs import Event, Monitor, Notice, Partial
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.series import Series, Table, varies
from seqstudio.models.spec import Evaluation, Model, Scores
from seqstudio.tasks.forecast.results import (
    Backtest,
    Bands,
    Case,
    Errors,
    Fallback,
    Forecast,
    ForecastRequest,
    describe_fallbacks,
    measure_errors,
    normal_bands,
    rms,
    sort_bands,
)
from seqstudio.tasks.forecast.splits import backtest_cases, seasons_seen

# Enough to fill a network's batch, and few enough that results keep coming.
_MIN_BATCH, _MAX_BATCH, _VALUES_IN_A_BATCH = 3, 24, 4000
_AVERAGED_WITH_NO_SEASON = 4
_NEARLY_TWO_YEARS = 1.9
# Nobody expects a yearly pattern in a forecast of the next few hours.
_MIN_SHARE_OF_A_YEAR = 1 / 53


class ForecastCache:
    """Runs methods on one table, and makes no forecast twice."""

    def __init__(self, table: Table, monitor: Monitor, entries: dict[Any, Any]) -> None:
        self.table, self.monitor, self.entries = table, monitor, entries
        self._saved_seconds = 0.0

    def forecasts(self, method: "Forecaster", cases: Sequence[Case]) -> list[Bands]:
        distinct = dict.fromkeys(cases)
        new = [case for case in distinct if (method, case) not in self.entries]
        self._saved_seconds += sum(self.seconds(method, case) for case in distinct)
        if new:
            began, saved = time.perf_counter(), self._saved_seconds
            made = method.forecast(self, new)
            each = (time.perf_counter() - began + self._saved_seconds - saved) / len(new)
            for case, bands in zip(new, made, strict=True):
                never_negative = np.nanmin(case.series.values[: case.origin]) >= 0
                bands = np.maximum(bands, 0) if never_negative else bands
                self.entries[method, case] = sort_bands(bands), each
        return [self.get(method, case) for case in cases]

    def get(self, method: "Forecaster", case: Case) -> Bands:
        return self.entries[method, case][0]

    def seconds(self, method: "Forecaster", case: Case) -> float:
        """What the forecast would have taken with an empty cache."""
        return self.entries.get((method, case), (None, 0.0))[1]

    def backtest(self, method: "Forecaster", cases: Sequence[Case]) -> Backtest:
        """The method and both naive rules, scored on past cases of one series."""
        made = [self.forecasts(each, cases) for each in (method, NAIVE, SEASONAL_NAIVE)]
        own, naive, seasonal = (measure_errors(cases, each, self.table.season) for each in made)
        origins, without_season = [case.origin for case in cases], 0
        if seasons_seen(self.table, len(cases[0].series.values)):
            without_season = sum(not seasons_seen(self.table, origin) for origin in origins)
        fallbacks = [method.fallbacks(self, case) for case in cases]
        return Backtest(origins, made[0], own, naive, seasonal, without_season, fallbacks)


class Forecaster(Model[ForecastRequest, list[Forecast]]):
    """A forecasting method. A subclass gives `forecast`, and gets backtests and scores."""

    runs_on_cluster: ClassVar[bool] = True
    """Whether it can be pickled, and needs no other series than those it is asked."""

    @property
    def covariates_used(self) -> Literal["none", "known ahead", "all"]:
        return "none"

    @abstractmethod
    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        """The bands for each case. Ask through `cache.forecasts`, which keeps and bounds them."""

    def prepared(self, monitor: Monitor) -> "Forecaster":
        """This method with all that it needs loaded, or what stands in if that fails."""
        return self

    def horizon(self, table: Table) -> int:
        return table.horizon or table.usual_horizon

    def unseen_from(self, table: Table, series: Series) -> int:
        """The first index whose value played no part in training this method."""
        return 0

    def notes(self, table: Table, series: Sequence[Series]) -> Iterator[str]:
        """What its forecasts cannot take into account, in words."""
        yield from _covariate_notes(series, self.horizon(table), self.covariates_used)
        yield from _history_notes(table, series, self.horizon(table))

    def weights(self, cache: ForecastCache, case: Case) -> Mapping[str, float]:
        """For a combination, each member's share in a forecast that was made."""
        return {}

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        """The rules that stood in for it, or for its members, in a forecast that was made."""
        return []

    def backtest_cases(self, table: Table, series: Series) -> list[Case]:
        return backtest_cases(table, series, self.horizon(table), self.unseen_from(table, series))

    def predict(self, request: ForecastRequest, monitor: Monitor) -> list[Forecast]:
        """A forecast of each series. Each is also reported as soon as it is made."""
        if (prepared := self.prepared(monitor)) is not self:
            return prepared.predict(request, monitor)
        wanted = request.table.series if request.series is None else request.series
        monitor.notice(*self.notes(request.table, wanted))
        batches, results = _batches(wanted), {}
        on_cluster = request.cluster and self.runs_on_cluster and len(batches) > 1
        run = self._predict_on_cluster if on_cluster else self._predict_here
        for forecast in run(request, batches, monitor):
            results[forecast.series] = forecast
            monitor.report(Partial(forecast))
        monitor.notice(*_fallback_notes({each: results[each].fallbacks for each in wanted}))
        return [results[each] for each in wanted]

    def _predict_here(
        self, request: ForecastRequest, batches: Sequence[Sequence[Series]], monitor: Monitor
    ) -> Iterator[Forecast]:
        table, cache = request.table, ForecastCache(request.table, monitor, request.cache)
        for batch in monitor.track(batches, "Forecasting"):
            cases = [Case(series, len(series.values), self.horizon(table)) for series in batch]
            past = {each: self.backtest_cases(table, each) for each in batch if request.backtest}
            cache.forecasts(self, [*cases, *chain(*past.values())])  # Quicker all at once.
            for case in cases:
                series, test, reason = case.series, None, ""
                if past.get(series):
                    test = cache.backtest(self, past[series])
                elif request.backtest and self.unseen_from(table, series) >= case.origin:
                    reason = "the model was trained on all of this period"
                elif request.backtest:
                    reason = "the series is too short"
                bands, weights = cache.get(self, case), self.weights(cache, case)
                fallbacks = self.fallbacks(cache, case)
                yield Forecast(series, table.calendar, bands, weights, test, reason, fallbacks)

    def _predict_on_cluster(
        self, request: ForecastRequest, batches: Sequence[Sequence[Series]], monitor: Monitor
    ) -> Iterator[Forecast]:
        def work(part: ForecastRequest, _monitor: Monitor) -> tuple[list[Forecast], list[str]]:
            events: list[Event] = []
            forecasts = self.prepared(Monitor(events.append)).predict(part, Monitor())
            return forecasts, [event.text for event in events if isinstance(event, Notice)]

        with open_executor(monitor, request.cluster) as executor:
            for index, batch in enumerate(batches):
                part = ForecastRequest(request.table.only(batch), request.backtest)
                executor.submit(index, work, part)
            for _ in monitor.track(batches, "Forecasting on the cluster"):
                index, (forecasts, notices) = executor.next_done()
                monitor.notice(*(f"On a worker: {text}" for text in notices))
                # A series is known by its identity, which pickling loses.
                for forecast, series in zip(forecasts, batches[index], strict=True):
                    yield replace(forecast, series=series)

    def evaluate(self, data: Table, monitor: Monitor) -> Evaluation:
        """Its walk-forward errors, averaged over the series, beside those of the naive rules."""
        if (prepared := self.prepared(monitor)) is not self:
            return prepared.evaluate(data, monitor)
        cache = ForecastCache(data, monitor, {})
        tests: dict[Series, Backtest] = {}
        for batch in monitor.track(_batches(data.series), "Testing on past windows"):
            past = {each: self.backtest_cases(data, each) for each in batch}
            cache.forecasts(self, list(chain(*past.values())))
            tests |= {each: cache.backtest(self, cases) for each, cases in past.items() if cases}
        if not tests:
            raise UserError(
                "There is nothing to test on: each series is too short, or the model was trained "
                "on all of its period. Give a longer or newer file."
            )
        notes = _fallback_notes({each: chain(*test.fallbacks) for each, test in tests.items()})
        monitor.notice(*(f"In past windows of {note}" for note in notes))
        return Evaluation(_scores(list(tests.values()), self.horizon(data)))


def _scores(tests: Sequence[Backtest], horizon: int) -> Scores:
    scores, wins = _averaged([test.errors for test in tests]), {}
    for rule in ("naive", "seasonal_naive"):
        errors = _averaged([getattr(test, rule) for test in tests])
        scores |= {f"{rule}_{key}": errors[key] for key in ("mae", "rmse", "mase")}
        wins[f"wins_over_{rule}"] = sum(int(t.errors.mae < getattr(t, rule).mae) for t in tests)
    scores |= {"horizon": horizon, "series": len(tests)}
    if len(tests) > 1:
        scores |= wins
    scores["windows"] = sum(len(test.origins) for test in tests)
    if replaced := sum(len(test.replaced) for test in tests):
        scores["fallback_windows"] = replaced
    return scores


def _averaged(errors: Sequence[Errors]) -> Scores:
    rows = [asdict(each) for each in errors]
    columns = {key: [row[key] for row in rows if row[key] is not None] for key in rows[0]}
    return {key: float(np.mean(values)) if values else None for key, values in columns.items()}


def _batches(series: Sequence[Series]) -> list[Sequence[Series]]:
    longest = max((len(each.values) for each in series), default=1)
    size = min(max(_VALUES_IN_A_BATCH // longest, _MIN_BATCH), _MAX_BATCH)
    return [series[start : start + size] for start in range(0, len(series), size)]


def _history_notes(table: Table, series: Sequence[Series], horizon: int) -> Iterator[str]:
    end = series[0].end if series else 0
    before = table.calendar.year_before(end)
    year = 0 if before is None else end - before
    if year < 2 or horizon < _MIN_SHARE_OF_A_YEAR * year:
        return
    for least, most, text in (
        (0, 1, "under a year of history, so a yearly peak such as Christmas cannot be seen"),
        (
            1,
            _NEARLY_TWO_YEARS,
            "under two years of history, so a yearly peak is hard to tell from a one-off",
        ),
    ):
        short = [each for each in table.series if least <= len(each.values) / year < most]
        if len(short) == len(table.series):
            yield f"There is {text}."
        elif set(short) & set(series):
            verb = "has" if len(short) == 1 else "have"
            yield f"{listed((each.name for each in short), 3)} {verb} {text}."


def _fallback_notes(found: Mapping[Series, Iterable[Fallback]]) -> list[str]:
    """A note for each group of series in which the same rules stood in."""
    names: dict[str, list[str]] = {}
    for series, fallbacks in found.items():
        if text := describe_fallbacks(fallbacks):
            names.setdefault(text, []).append(series.name)
    return [f"{listed(own, 3)}: {text}" for text, own in names.items()]


def _covariate_notes(series: Sequence[Series], horizon: int, reads: str) -> Iterator[str]:
    leads = {covariate.name: covariate.lead for each in series for covariate in each.covariates}
    if reads == "none" and leads:
        yield f"This method ignores covariates: {listed(leads)}."
        return
    if reads == "known ahead" and (past := [name for name, lead in leads.items() if not lead]):
        yield f"This method ignores covariates that are known in the past only: {listed(past)}."
    new = {
        covariate.name
        for each in series
        for covariate in each.covariates
        if not varies(covariate.values[: len(each.values)])
        and varies(covariate.values[: len(each.values) + horizon])
    }
    if new:
        yield f"Never changed in the past, so its effect cannot be learned: {listed(sorted(new))}."
    if short := {name: lead for name, lead in leads.items() if 0 < lead < horizon}:
        yield (
            f"Known for only {counted(min(short.values()), 'step')} of the {horizon:,} to "
            f"forecast: {listed(short)}. Add rows to the table to plan further ahead."
        )


def naive(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Repeat the last value."""
    return seasonal_naive(history, 1, horizon)


def seasonal_naive(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Repeat the last season, or the last value where there is not a whole season yet."""
    season = season if len(history) >= season else 1
    lag = season if len(history) > season + 1 else 1
    deviation = rms(history[lag:] - history[:-lag])
    steps = np.arange(horizon)
    return normal_bands(history[-season:][steps % season], deviation * np.sqrt(steps // season + 1))


def drift(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Carry on along the line from the first value to the last."""
    changes, steps = np.diff(history), np.arange(1, horizon + 1)
    count = max(len(changes), 1)
    slope = changes.sum() / count
    deviation = rms(changes - slope) * np.sqrt(steps * (1 + steps / count))
    return normal_bands(history[-1] + slope * steps, deviation)


def moving_average(history: np.ndarray, season: int, horizon: int) -> Bands:
    """The mean of the last season, with bands as wide as that rule's own past errors."""
    length = max(1, min(season if season > 1 else _AVERAGED_WITH_NO_SEASON, len(history) // 2))
    recent = history[-20 * max(length, horizon, 50) :]
    means = np.convolve(recent, np.full(length, 1 / length), "valid")
    reach = max(1, min(horizon, len(means) // 2))
    errors = [rms(recent[length - 1 + lag :] - means[:-lag]) for lag in range(1, reach + 1)]
    further = max(errors) * np.sqrt(np.arange(reach + 1, horizon + 1) / reach)
    return normal_bands(np.full(horizon, means[-1]), np.append(errors, further))


@dataclass(frozen=True)
class Rule(Forecaster):
    """A rule of thumb, which any method worth using must beat."""

    rule: Callable[[np.ndarray, int, int], Bands]

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        return [self.rule(case.history, cache.table.season, case.horizon) for case in cases]

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        if self.rule is seasonal_naive and case.origin < cache.table.season:
            return [Fallback("seasonal naive", "naive", "there is less than a season of history")]
        return []


NAIVE, SEASONAL_NAIVE = Rule(naive), Rule(seasonal_naive)

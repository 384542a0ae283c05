"""The interface of all forecasting methods, with its cache, its backtests and the naive rules."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, ClassVar, Literal

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.executor import open_executor
from seqstudio.core.jobs import Event, Monitor, Notice, Partial
from seqstudio.core.wording import counted
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.spec import Evaluation, Model, Scores
from seqstudio.tasks.forecast.bounds import accumulated, within_bounds
from seqstudio.tasks.forecast.cleaning import Cleaner
from seqstudio.tasks.forecast.notices import (
    covariate_notes,
    describe_findings,
    describe_stop,
    fallback_notes,
    history_notes,
    stopped_notes,
)
from seqstudio.tasks.forecast.results import (
    Backtest,
    Bands,
    Case,
    Errors,
    Fallback,
    Forecast,
    ForecastRequest,
    mase_scale,
    measure_errors,
    normal_bands,
    rms,
    sort_bands,
)
from seqstudio.tasks.forecast.splits import backtest_cases, seasons_seen

# Enough to fill a network's batch, and few enough that results keep coming.
_MIN_BATCH, _MAX_BATCH, _VALUES_IN_A_BATCH = 3, 64, 16_000
_AVERAGED_WITH_NO_SEASON = 4


class ForecastCache:
    """Runs methods on one table, and makes no forecast twice."""

    def __init__(self, table: Table, monitor: Monitor, entries: dict[Any, Any]) -> None:
        self.table, self.monitor, self.entries = table, monitor, entries
        self.cleaner, self._saved_seconds = Cleaner(table, entries), 0.0

    def forecasts(self, method: "Forecaster", cases: Sequence[Case]) -> list[Bands]:
        """The method's own bands for these cases, with their values as they are."""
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

    def as_given(self, method: "Forecaster", case: Case) -> Case:
        """The case as the method gets it: cleaned, and for a running total, as increments."""
        if not method.takes_a_copy(case.series):
            return case
        cleaning = self.cleaner.clean(case.series, case.origin)
        return case._replace(series=cleaning.cleaned if method.cleans else cleaning.marked)

    def final_forecasts(self, method: "Forecaster", cases: Sequence[Case]) -> list[Bands]:
        """The bands that the user sees: made from the cleaned history, and within bounds."""
        made, final = self.forecasts(method, [self.as_given(method, case) for case in cases]), []
        for case, bands in zip(cases, made, strict=True):
            summed = method.takes_a_copy(case.series) and case.series.kind == "running total"
            final.append(within_bounds(case, accumulated(case, bands) if summed else bands))
        return final

    def backtest_cases(self, method: "Forecaster", series: Series) -> list[Case]:
        """The method's past cases of a series, less those with no typical value to score."""
        # One that ends in zeros is still scored: nobody knew back then that it would stop.
        cases = [] if series.stopped and series.gap else method.backtest_cases(self.table, series)
        return [case for case in cases if not np.isnan(self.cleaner.outcome(case)).all()]

    def backtest(self, method: "Forecaster", cases: Sequence[Case]) -> Backtest:
        """The method and both naive rules, scored on past cases of one series."""
        made = [self.final_forecasts(each, cases) for each in (method, NAIVE, SEASONAL_NAIVE)]
        outcomes = [self.cleaner.outcome(case) for case in cases]
        scale = mase_scale(cases[0].history, self.table.season)
        own, naive, seasonal = (measure_errors(outcomes, each, scale) for each in made)
        origins, without_season = [case.origin for case in cases], 0
        if seasons_seen(self.table, len(cases[0].series.values)):
            without_season = sum(not seasons_seen(self.table, origin) for origin in origins)
        fallbacks = [method.fallbacks(self, self.as_given(method, case)) for case in cases]
        known = np.concatenate([~np.isnan(case.outcome) for case in cases])
        unscored = int(np.isnan(np.concatenate(outcomes)[known]).sum())
        return Backtest(
            origins, made[0], own, naive, seasonal, without_season, fallbacks, outcomes, unscored
        )


class Forecaster(Model[ForecastRequest, list[Forecast]]):
    """A forecasting method. A subclass gives `forecast`, and gets backtests and scores."""

    runs_on_cluster: ClassVar[bool] = True
    """Whether it can be pickled, and forecasts a few series without the work of all."""

    @property
    def cleans(self) -> bool:
        """Whether unusual values are set aside for it. Those that the user marked always are."""
        return True

    @property
    def covariates_used(self) -> Literal["none", "known ahead", "all"]:
        return "none"

    @abstractmethod
    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        """The bands for each case. Ask through `cache.forecasts`, which keeps and bounds them."""

    def takes_a_copy(self, series: Series) -> bool:
        """Whether it can be given a cleaned copy of the series, or a running total's increments."""
        return True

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
        yield from covariate_notes(series, self.horizon(table), self.covariates_used)
        yield from history_notes(table, series, self.horizon(table))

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
        monitor.notice(*describe_findings([results[each] for each in wanted]))
        monitor.notice(*stopped_notes(wanted))
        monitor.notice(*fallback_notes({each: results[each].fallbacks for each in wanted}))
        return [results[each] for each in wanted]

    def _predict_here(
        self, request: ForecastRequest, batches: Sequence[Sequence[Series]], monitor: Monitor
    ) -> Iterator[Forecast]:
        cache = ForecastCache(request.table, monitor, request.cache)
        for batch in monitor.track(batches, "Forecasting"):
            cases = [self.next_case(cache.table, each) for each in batch if not each.stopped]
            past = {each: cache.backtest_cases(self, each) for each in batch if request.backtest}
            cache.final_forecasts(self, [*cases, *chain(*past.values())])  # Quicker all at once.
            for series in batch:
                forecast = self._forecast_of(cache, series)
                if past.get(series):
                    forecast = replace(forecast, backtest=cache.backtest(self, past[series]))
                elif request.backtest:
                    forecast = replace(forecast, untested_reason=self._why_untested(cache, series))
                yield forecast

    def next_case(self, table: Table, series: Series) -> Case:
        """The forecast that the user wants, through any gap to the dates that all series share."""
        return Case(series, len(series.values), series.gap + self.horizon(table))

    def _forecast_of(self, cache: ForecastCache, series: Series) -> Forecast:
        table, case = cache.table, self.next_case(cache.table, series)
        blank = Forecast(series, table.calendar, np.empty(0), {}, season=table.season)
        if series.stopped:
            bands = _stopped(case)[:, series.gap :]
            return replace(blank, bands=bands, assumption=describe_stop(series, table.calendar))
        [bands], given = cache.final_forecasts(self, [case]), cache.as_given(self, case)
        found = cache.cleaner.clean(series).findings
        anomalies, assumption = found.anomalies, found.assumption
        if not (self.cleans and self.takes_a_copy(series)):
            marked = "marked" if self.takes_a_copy(series) else None
            anomalies = [replace(each, set_aside=each.kind == marked) for each in anomalies]
            assumption = None
        return replace(
            blank,
            bands=bands[:, series.gap :],
            weights=self.weights(cache, given),
            fallbacks=self.fallbacks(cache, given),
            anomalies=anomalies,
            assumption=assumption,
        )

    def _why_untested(self, cache: ForecastCache, series: Series) -> str:
        if series.stopped:
            return "the series has stopped"
        if self.unseen_from(cache.table, series) >= len(series.values):
            return "the model was trained on all of this period"
        if self.backtest_cases(cache.table, series):
            return "none of the recent values is typical"
        return "the series is too short"

    def _predict_on_cluster(
        self, request: ForecastRequest, batches: Sequence[Sequence[Series]], monitor: Monitor
    ) -> Iterator[Forecast]:
        backtest = request.backtest
        numbers = {each: number for number, each in enumerate(request.table.series)}

        def work(
            table: Table, batch: list[int | Series], _monitor: Monitor
        ) -> tuple[list[Forecast], list[str]]:
            events: list[Event] = []
            wanted = [table.series[each] if isinstance(each, int) else each for each in batch]
            method = self.prepared(Monitor(events.append))
            forecasts = method.predict(ForecastRequest(table, backtest, wanted), Monitor())
            return forecasts, [event.text for event in events if isinstance(event, Notice)]

        with open_executor(monitor, request.cluster) as executor:
            # A forecast draws on its series' siblings, so each worker needs the whole table.
            table = executor.share(request.table)
            for index, batch in enumerate(batches):
                executor.submit(index, work, table, [numbers.get(each, each) for each in batch])
            for _ in monitor.track(batches, "Forecasting on the cluster"):
                index, (forecasts, notices) = executor.next_done()
                monitor.notice(*(f"On a worker: {text}" for text in notices))
                # A series is known by its identity, which pickling loses.
                for forecast, series in zip(forecasts, batches[index], strict=True):
                    yield replace(forecast, series=series)

    def evaluate(self, data: Table, monitor: Monitor) -> Evaluation:
        """Its backtests' errors, averaged over the series, beside those of the naive rules."""
        if (prepared := self.prepared(monitor)) is not self:
            return prepared.evaluate(data, monitor)
        cache = ForecastCache(data, monitor, {})
        tests: dict[Series, Backtest] = {}
        for batch in monitor.track(_batches(data.series), "Testing on past windows"):
            past = {each: cache.backtest_cases(self, each) for each in batch}
            cache.final_forecasts(self, list(chain(*past.values())))
            tests |= {each: cache.backtest(self, cases) for each, cases in past.items() if cases}
        if not tests:
            raise UserError(
                "There is nothing to test on: each series is too short, or the model was trained "
                "on all of its period. Give a longer or newer file."
            )
        notes = fallback_notes({each: chain(*test.fallbacks) for each, test in tests.items()})
        monitor.notice(*(f"In past windows of {note}" for note in notes))
        if unscored := sum(test.unscored for test in tests.values()):
            monitor.notice(f"The score leaves out {counted(unscored, 'unusual value')}.")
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


def _stopped(case: Case) -> Bands:
    """No more of an amount, or for a running total. Anything else stays near its last value."""
    if case.series.kind in ("amount", "running total"):
        return within_bounds(case, normal_bands(np.zeros(case.horizon), np.zeros(case.horizon)))
    bands = naive(case.history, 1, case.horizon)
    return within_bounds(case, np.maximum(bands, 0) if case.history.min() >= 0 else bands)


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

    @property
    def cleans(self) -> bool:
        return self.rule not in (naive, seasonal_naive)

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        return [self.rule(case.history, cache.table.season, case.horizon) for case in cases]

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        if self.rule is seasonal_naive and case.origin < cache.table.season:
            return [Fallback("seasonal naive", "naive", "there is less than a season of history")]
        return []


NAIVE, SEASONAL_NAIVE = Rule(naive), Rule(seasonal_naive)

"""What all forecasting methods share: sensible output, remembered work and backtests."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.spec import Evaluation, Model
from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.notes import notes_on, notes_on_fallbacks
from seqstudio.tasks.forecast.results import (
    Backtest,
    Bands,
    Case,
    Fallback,
    Forecast,
    ForecastRequest,
    Memo,
    in_order,
)
from seqstudio.tasks.forecast.spreading import on_cluster
from seqstudio.tasks.forecast.walk_forward import averaged, errors_of, past_cases, seasons_seen

# Enough to fill a network's batch, and few enough that results keep coming.
_LEAST_AT_ONCE, _MOST_AT_ONCE, _VALUES_AT_ONCE = 3, 24, 4000


class Bench:
    """Runs methods on one table, and makes no forecast twice."""

    def __init__(self, table: Table, monitor: Monitor, memo: Memo) -> None:
        self.table, self.monitor, self.memo = table, monitor, memo
        self._saved_seconds = 0.0

    def forecasts(self, method: "Forecaster", cases: Sequence[Case]) -> list[Bands]:
        distinct = dict.fromkeys(cases)
        new = [case for case in distinct if (method, case) not in self.memo]
        self._saved_seconds += sum(self.seconds(method, case) for case in distinct)
        if new:
            began, saved = time.perf_counter(), self._saved_seconds
            made = method.predict_cases(self, new)
            each = (time.perf_counter() - began + self._saved_seconds - saved) / len(new)
            for case, bands in zip(new, made, strict=True):
                never_negative = np.nanmin(case.series.values[: case.origin]) >= 0
                bands = np.maximum(bands, 0) if never_negative else bands
                self.memo[method, case] = in_order(bands), each
        return [self.made(method, case) for case in cases]

    def made(self, method: "Forecaster", case: Case) -> Bands:
        return self.memo[method, case][0]

    def seconds(self, method: "Forecaster", case: Case) -> float:
        """What the forecast would have taken with nothing remembered."""
        return self.memo.get((method, case), (None, 0.0))[1]

    def backtests(
        self, method: "Forecaster", groups: Sequence[Sequence[Case]]
    ) -> list[Backtest | None]:
        """One for each group, which holds the past cases of one series."""
        methods = (method, NAIVE, SEASONAL_NAIVE)
        self.forecasts(method, [case for cases in groups for case in cases])

        def test(cases: Sequence[Case]) -> Backtest:
            made = [self.forecasts(each, cases) for each in methods]
            errors = (errors_of(cases, each, self.table.season) for each in made)
            own, naive, seasonal = errors
            origins = [case.origin for case in cases]
            lengths = (len(cases[0].series.values), *origins)
            now, *then = (bool(seasons_seen(self.table, length)) for length in lengths)
            early = then.count(False) if now else 0
            fallbacks = [method.fallbacks(self, case) for case in cases]
            return Backtest(origins, made[0], own, naive, seasonal, early, fallbacks)

        return [test(cases) if cases else None for cases in groups]


class Forecaster(Model[Any, Any]):
    travels: ClassVar[bool] = True
    """Whether it can be sent to a cluster, and needs no other series than those it is asked."""

    @property
    def reads_covariates(self) -> str:
        """Which ones: "none", "known ahead" or "all"."""
        return "none"

    @abstractmethod
    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]: ...

    def ready(self, monitor: Monitor) -> "Forecaster":
        """This method with all that it needs loaded, or what stands in if that fails."""
        return self

    def horizon(self, table: Table) -> int:
        return table.horizon or table.usual_horizon

    def unseen_from(self, table: Table, series: Series) -> int:
        """The first index whose value played no part in training this method."""
        return 0

    def notes(self, table: Table, series: Sequence[Series]) -> Iterator[str]:
        return notes_on(table, series, self.horizon(table), self.reads_covariates)

    def weights(self, bench: Bench, case: Case) -> Mapping[str, float]:
        return {}

    def fallbacks(self, bench: Bench, case: Case) -> list[Fallback]:
        """The rules that stood in for it, or for its members, in a forecast that was made."""
        return []

    def past_cases(self, table: Table, series: Series) -> list[Case]:
        return past_cases(table, series, self.horizon(table), self.unseen_from(table, series))

    def predict(self, request: ForecastRequest, monitor: Monitor) -> list[Forecast]:
        """Each forecast is reported as soon as it is made, and again with its backtest."""
        if (ready := self.ready(monitor)) is not self:
            return ready.predict(request, monitor)
        wanted = request.table.series if request.series is None else request.series
        monitor.notice(*self.notes(request.table, wanted))
        results: list[Forecast] = []
        if request.cluster and self.travels and len(batches := _batches(wanted)) > 1:
            for made in on_cluster(self, request, batches, monitor):
                _report(made, monitor)
                results += made
        else:
            results = self._forecast_here(request, wanted, monitor)
        monitor.notice(*notes_on_fallbacks((each.series, each.fallbacks) for each in results))
        return results

    def _forecast_here(
        self, request: ForecastRequest, wanted: Sequence[Series], monitor: Monitor
    ) -> list[Forecast]:
        table, horizon = request.table, self.horizon(request.table)
        bench, results = Bench(table, monitor, request.memo), []
        for some in monitor.track(_batches(wanted), "Forecasting"):
            cases = [Case(series, len(series.values), horizon) for series in some]
            made = [
                Forecast(
                    case.series,
                    table.calendar,
                    bands,
                    self.weights(bench, case),
                    fallbacks=self.fallbacks(bench, case),
                )
                for case, bands in zip(cases, bench.forecasts(self, cases), strict=True)
            ]
            _report(made, monitor)
            if request.backtest:
                tests = bench.backtests(self, [self.past_cases(table, each) for each in some])
                made = [self._tested(table, *pair) for pair in zip(made, tests, strict=True)]
                _report(made, monitor)
            results += made
        return results

    def evaluate(self, data: Table, monitor: Monitor) -> Evaluation:
        if (ready := self.ready(monitor)) is not self:
            return ready.evaluate(data, monitor)
        bench = Bench(data, monitor, {})
        tested: dict[Series, Backtest] = {}
        for some in monitor.track(_batches(data.series), "Testing on past windows"):
            made = bench.backtests(self, [self.past_cases(data, each) for each in some])
            tested |= {each: test for each, test in zip(some, made, strict=True) if test}
        if not (tests := list(tested.values())):
            raise UserError(
                "There is nothing to test on: each series is too short, or the model was trained "
                "on all of its period. Give a longer or newer file."
            )
        fallbacks = ((each, chain(*test.fallbacks)) for each, test in tested.items())
        monitor.notice(*(f"In past windows of {note}" for note in notes_on_fallbacks(fallbacks)))
        replaced = sum(len(test.replaced) for test in tests)
        baselines = {
            rule: averaged([getattr(test, rule) for test in tests])
            for rule in ("naive", "seasonal_naive")
        }
        wins = {
            f"wins_over_{rule}": sum(int(t.errors.mae < getattr(t, rule).mae) for t in tests)
            for rule in baselines
        }
        return Evaluation(
            {
                **averaged([test.errors for test in tests]),
                **{
                    f"{rule}_{key}": errors[key]
                    for rule, errors in baselines.items()
                    for key in ("mae", "rmse", "mase")
                },
                "horizon": self.horizon(data),
                "series": len(tests),
                **(wins if len(tests) > 1 else {}),
                "windows": sum(len(test.origins) for test in tests),
                **({"fallback_windows": replaced} if replaced else {}),
            }
        )

    def _tested(self, table: Table, forecast: Forecast, test: Backtest | None) -> Forecast:
        trained_on_it = self.unseen_from(table, forecast.series) >= len(forecast.series.values)
        reason = (
            "the model was trained on all of this period"
            if trained_on_it
            else "the series is too short"
        )
        return replace(forecast, backtest=test, untested_because="" if test else reason)


@dataclass(frozen=True)
class Rule(Forecaster):
    rule: Callable[[np.ndarray, int, int], Bands]

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        return [self.rule(case.history, bench.table.season, case.horizon) for case in cases]

    def fallbacks(self, bench: Bench, case: Case) -> list[Fallback]:
        if self.rule is rules.seasonal_naive and case.origin < bench.table.season:
            return [Fallback("seasonal naive", "naive", "there is less than a season of history")]
        return []


NAIVE, SEASONAL_NAIVE = Rule(rules.naive), Rule(rules.seasonal_naive)


def _report(forecasts: Sequence[Forecast], monitor: Monitor) -> None:
    for forecast in forecasts:
        monitor.report(Partial(forecast))


def _batches(series: Sequence[Series]) -> list[Sequence[Series]]:
    longest = max((len(each.values) for each in series), default=1)
    size = min(max(_VALUES_AT_ONCE // longest, _LEAST_AT_ONCE), _MOST_AT_ONCE)
    return [series[start : start + size] for start in range(0, len(series), size)]

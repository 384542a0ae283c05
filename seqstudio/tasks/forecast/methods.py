"""The ready methods by name, among them the networks that train on the table they forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.loader import unload_idle
from seqstudio.tasks.forecast.forecaster import (
    NAIVE,
    SEASONAL_NAIVE,
    ForecastCache,
    Forecaster,
    Rule,
    drift,
    moving_average,
)
from seqstudio.tasks.forecast.results import Bands, Case
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.splits import MIN_VALUES_WITHOUT_TEST, backtest_cases, split_by_time
from seqstudio.tasks.forecast.task import TASK

_RULES = {
    "naive": NAIVE,
    "seasonal-naive": SEASONAL_NAIVE,
    "drift": Rule(drift),
    "moving-average": Rule(moving_average),
}
_VARIANTS: dict[str, dict[str, Any]] = {
    "stacked-lstm": {"layers": 2},
    "bidirectional-lstm": {"bidirectional": True},
}
# Bounded by steps and not by time, so that the same table gives the same forecast.
_LIMITS = {"minutes": 0, "steps": 1500, "patience": 30}


def ready_method(name: str, _monitor: Monitor | None = None) -> Forecaster:
    """The ready method of that name. Each imports only the libraries that it needs."""
    if name in _RULES:
        return _RULES[name]
    if name == "chronos-2":
        from seqstudio.tasks.forecast.chronos import ChronosForecaster

        return ChronosForecaster()
    from seqstudio.tasks.forecast.classical import CLASSICAL
    from seqstudio.tasks.forecast.with_drivers import AutoWithDrivers

    combinations = {"auto": AutoWithDrivers(), "classical": AutoWithDrivers(with_chronos=False)}
    if method := {**combinations, **CLASSICAL}.get(name):
        return method
    settings = ForecastSettings.parse(_LIMITS | _VARIANTS.get(name, {"network": name}))
    return TrainedOnTheSpot(settings)


@dataclass(frozen=True)
class TrainedOnTheSpot(Forecaster):
    """A network trained twice: on all values for the forecast, on earlier ones for the backtest."""

    covariates_used = "all"
    runs_on_cluster = False

    settings: ForecastSettings

    def unseen_from(self, table: Table, series: Series) -> int:
        """Where the backtest starts: at one date in all series, or one would give others away."""
        latest = max(table.series, key=lambda each: (each.end, len(each.values)))
        known = np.flatnonzero(~np.isnan(latest.values))
        least = int(known[MIN_VALUES_WITHOUT_TEST:].min(initial=len(latest.values)))
        cases = backtest_cases(table, latest, self.horizon(table), least)
        cut = cases[0].origin if cases and cases[0].origin >= least else len(latest.values)
        return max(0, latest.first + cut - series.first)

    def backtest_cases(self, table: Table, series: Series) -> list[Case]:
        cut = self.unseen_from(table, series)
        return [case for case in super().backtest_cases(table, series) if case.origin >= cut]

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        """The network lives in a worker, so that forecasts every series before it ends."""
        table = cache.table
        made = cache.entries.setdefault((self, self.horizon(table), *table.series), {})
        keys = [(case.series.name, case.origin) for case in cases]
        new = (case for case, key in zip(cases, keys, strict=True) if key not in made)
        if stages := {case.origin < len(case.series.values) for case in new}:
            unload_idle(0)  # The worker needs the room, and Chronos-2 loads again at once.
            work = partial(self._train_and_forecast, table, sorted(stages))
            made |= run_in_worker(work, cache.monitor)
        return [made[key] for key in keys]

    def _train_and_forecast(
        self, table: Table, stages: list[bool], monitor: Monitor
    ) -> dict[tuple[str, int], Bands]:
        """Bands by series name and origin. A stage is true for the backtest."""
        made, cache = {}, ForecastCache(table, monitor, {})
        for for_backtest in stages:
            network = self._train(cache, for_backtest)
            for series in monitor.track(table.series, "Forecasting"):
                final = [] if series.stopped else [self.next_case(table, series)]
                for case in self.backtest_cases(table, series) if for_backtest else final:
                    given = cache.as_given(self, case)
                    made[series.name, case.origin] = network.bands(table, *given)
        return made

    def _train(self, cache: ForecastCache, for_backtest: bool) -> Any:
        from seqstudio.training.learning import untrained

        histories, monitor = [], cache.monitor
        for each in cache.table.series:
            cut = self.unseen_from(cache.table, each) if for_backtest else len(each.values)
            cut = min(cut, len(each.values))
            cleaned = cache.cleaner.clean(each, cut).cleaned if cut else each
            histories.append(replace(cleaned, values=cleaned.values[:cut]))
        table = cache.table.only(histories)
        split = split_by_time(table, self.settings.validation_share, 0, monitor)
        model: Any = untrained(TASK, split, self.settings, monitor)[0]
        from seqstudio.training.loop import TrainingLoop

        loaders = model.data_loaders(split, monitor)
        TrainingLoop(model.network, loaders, self.settings, monitor).run()
        return model.forecaster

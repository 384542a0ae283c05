"""Networks as ready methods: each is trained on the very table that it is asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from seqstudio.core.task import Task
from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.networks.splitting import split_by_time
from seqstudio.tasks.forecast.results import Bands, Case
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.training.trainer import untrained


@dataclass(frozen=True)
class TrainedOnTheSpot(Forecaster):
    """Trains twice: on everything for the forecast, and on what precedes the backtest for that."""

    reads_covariates = "all"

    task: Task[ForecastSettings, Table]
    settings: ForecastSettings

    @classmethod
    def named(cls, task: Task[ForecastSettings, Table], name: str) -> "TrainedOnTheSpot":
        variants: dict[str, dict[str, Any]] = {
            "stacked-lstm": {"layers": 2},
            "bidirectional-lstm": {"bidirectional": True},
        }
        # Bounded by steps and not by time, so that the same table gives the same forecast.
        limits = {"minutes": 0, "steps": 1500, "patience": 30}
        return cls(task, ForecastSettings.parse(limits | variants.get(name, {"network": name})))

    def predict(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        return [
            self._trained(bench, case.origin < len(case.series.values)).predict(bench, [case])[0]
            for case in cases
        ]

    def _trained(self, bench: Bench, for_backtest: bool) -> Forecaster:
        table, monitor = bench.table, bench.monitor
        key = self, for_backtest, self.horizon(table)
        if key not in bench.memo:
            if for_backtest:
                table = table.only([self._before_backtest(table, each) for each in table.series])
            split = split_by_time(table, self.settings.validation_share, 0, monitor)
            model, _ = untrained(self.task, split, self.settings, monitor)
            from seqstudio.training.loop import TrainingLoop

            TrainingLoop(model.network, model.course(split, monitor), self.settings, monitor).run()
            monitor.phase("Forecasting")
            bench.memo[key] = model
        return bench.memo[key]

    def _before_backtest(self, table: Table, series: Series) -> Series:
        cut = min((case.origin for case in self.past_cases(table, series)), default=None)
        return replace(series, values=series.values[:cut])

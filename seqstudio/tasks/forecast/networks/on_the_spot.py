"""Networks as ready methods: each is trained on the very table that it is asked about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.networks.splitting import LEAST_VALUES_WITHOUT_TEST, split_by_time
from seqstudio.tasks.forecast.results import Bands, Case
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.tasks.forecast.walk_forward import past_cases
from seqstudio.training.learning import untrained


@dataclass(frozen=True)
class TrainedOnTheSpot(Forecaster):
    """Trains twice: on everything for the forecast, and on what precedes the backtest for that."""

    reads_covariates = "all"
    travels = False

    task: Any
    settings: ForecastSettings

    @classmethod
    def named(cls, task: Any, name: str) -> "TrainedOnTheSpot":
        variants: dict[str, dict[str, Any]] = {
            "stacked-lstm": {"layers": 2},
            "bidirectional-lstm": {"bidirectional": True},
        }
        # Bounded by steps and not by time, so that the same table gives the same forecast.
        limits = {"minutes": 0, "steps": 1500, "patience": 30}
        return cls(task, ForecastSettings.parse(limits | variants.get(name, {"network": name})))

    def unseen_from(self, table: Table, series: Series) -> int:
        """All series are cut at one time, or one would give away the others' future."""
        guide = max(table.series, key=lambda each: (each.end, len(each.values)))
        known = np.flatnonzero(~np.isnan(guide.values))
        least = int(known[LEAST_VALUES_WITHOUT_TEST:].min(initial=len(guide.values)))
        cases = past_cases(table, guide, self.horizon(table), least)
        cut = cases[0].origin if cases and cases[0].origin >= least else len(guide.values)
        return max(0, guide.first + cut - series.first)

    def past_cases(self, table: Table, series: Series) -> list[Case]:
        cut = self.unseen_from(table, series)
        return [case for case in super().past_cases(table, series) if case.origin >= cut]

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        return [
            self._trained(bench, case.origin < len(case.series.values)).predict_cases(
                bench, [case]
            )[0]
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

            TrainingLoop(
                model.network, model.data_loaders(split, monitor), self.settings, monitor
            ).run()
            monitor.phase("Forecasting")
            bench.memo[key] = model
        return bench.memo[key]

    def _before_backtest(self, table: Table, series: Series) -> Series:
        return replace(series, values=series.values[: self.unseen_from(table, series)])

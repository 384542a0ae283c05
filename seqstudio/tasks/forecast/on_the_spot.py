"""The `lstm` method: a network trained on the very table that it is asked about."""

from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Model, Scores, Task
from seqstudio.readers.tables.series import Table
from seqstudio.tasks.forecast.results import Forecast, ForecastRequest
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.training.trainer import untrained

# Bounded by steps and not by time, so that the same table gives the same forecast.
_SETTINGS = ForecastSettings(minutes=0, steps=1500, patience=30)


class TrainedOnTheSpot(Method[Table]):
    def __init__(self, task: Task[ForecastSettings, Table]) -> None:
        self._task = task

    def apply(self, request: ForecastRequest, monitor: Monitor) -> list[Forecast]:
        model = self._train(request.table, monitor)
        return model.apply(request, monitor)

    def evaluate(self, data: Table, monitor: Monitor) -> Scores:
        model = self._train(data, monitor)
        return model.evaluate(data, monitor)

    def _train(self, table: Table, monitor: Monitor) -> Model[Table]:
        split = self._task.split(table, _SETTINGS, monitor)
        model, _ = untrained(self._task, split, _SETTINGS, monitor)
        from seqstudio.training.loop import TrainingLoop

        TrainingLoop(model.network, model.course(split, monitor), _SETTINGS, monitor).run()
        monitor.check()
        return model

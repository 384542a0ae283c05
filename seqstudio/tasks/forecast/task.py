"""The forecast task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Metric, Model, NetworkTask, Parts, Preset, Split
from seqstudio.library import store
from seqstudio.readers.tables.options import HOLIDAYS
from seqstudio.tasks.bases import gentle_rate, shape_of
from seqstudio.tasks.forecast.settings import LONGEST_WINDOW, ForecastReading, ForecastSettings

if TYPE_CHECKING:
    from seqstudio.readers.tables.series import Table

_SHAPE = ("network", "window", "width", "layers", "bidirectional", "scaling", "differencing")


class ForecastTask(NetworkTask[ForecastSettings, "Table"]):
    name = "forecast"
    starter = "auto"
    settings_type = ForecastSettings
    reading_type = ForecastReading
    main_settings = ("network", "column", "covariates", "horizon")
    metrics = (Metric("mase", "MASE", 2), Metric("seasonal_naive_mase", "seasonal naive", 2))
    presets = MappingProxyType(
        {
            "quick": Preset("A first look at whether the data works.", {"minutes": 0.5}),
            "balanced": Preset("Suits most series.", {"patience": 30}),
            "thorough": Preset(
                "A larger network, for long or many series.",
                {"minutes": 10, "width": 64, "layers": 2, "learning_rate": 0.003, "patience": 40},
            ),
        }
    )

    def read(self, paths: Sequence[Path], reading: ForecastReading, monitor: Monitor) -> Table:
        from seqstudio.readers.tables.reader import read_table

        if len(paths) != 1:
            raise UserError("Give one table. To train on several series, put them in one file.")
        return replace(read_table(paths[0], reading, monitor), horizon=reading.horizon)

    def split(self, data: Table, settings: ForecastSettings, monitor: Monitor) -> Split[Table]:
        from seqstudio.tasks.forecast.networks.splitting import split_by_time

        shares = settings.validation_share, settings.test_share
        return split_by_time(data, *shares, monitor, settings.fold, settings.folds)

    def whole(self, data: Table, split: Split[Table]) -> Table:
        from seqstudio.tasks.forecast.networks.splitting import LEAST_VALUES, long_enough

        return data.only(long_enough(data, LEAST_VALUES, Monitor()))

    def settled(
        self, data: Table, settings: ForecastSettings, monitor: Monitor
    ) -> ForecastSettings:
        if not settings.start_from:
            return settings
        shape = shape_of(settings.start_from, self.name, _SHAPE)
        return settings.model_copy(update=shape | gentle_rate(settings))

    def fit(self, split: Split[Table], settings: ForecastSettings, monitor: Monitor) -> Parts:
        from seqstudio.tasks.forecast.networks.shape import SHAPE_FILE, Shape

        shape = Shape.fit(split, settings)
        if settings.start_from:
            earlier = Shape.model_validate_json(store.find(settings.start_from).parts()[SHAPE_FILE])
            scalers, seen = shape.scalers | earlier.scalers, earlier.seen + shape.seen
            shape = earlier.model_copy(
                update={"scalers": scalers, "seen": seen, "inherited": earlier.seen}
            )
        return {SHAPE_FILE: shape.model_dump_json()}

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        unused = ("width", "layers") if settings["network"] == "linear" else ()
        return [key for key in super().tunable(settings) if key not in unused]

    def reading_for(self, settings: Mapping[str, Any], parts: Parts) -> dict[str, Any]:
        from seqstudio.tasks.forecast.networks.shape import SHAPE_FILE, Shape

        inputs = Shape.model_validate_json(parts[SHAPE_FILE]).covariates
        columns = ", ".join(
            dict.fromkeys(each.column for each in inputs if each.column != HOLIDAYS)
        )
        wanted = {"holidays": settings.get("holidays")}
        if columns:
            wanted |= {key: settings.get(key) for key in ("column", "covariates")}
            wanted["covariates"] = wanted["covariates"] or columns
        return {key: value for key, value in wanted.items() if value}

    def assemble(self, settings: ForecastSettings, parts: Parts) -> Model[Table]:
        from seqstudio.tasks.forecast.networks.model import NetworkForecaster

        return NetworkForecaster(settings, parts)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.forecast.sample import write_sample

        return write_sample(folder)

    def footprint(self, settings: ForecastSettings) -> tuple[int, int]:
        units = settings.layers * settings.width * (1 + settings.bidirectional)
        window = settings.window or LONGEST_WINDOW
        weights = 12 * units * settings.width + (settings.width + window) * settings.horizon
        return weights, 24 * units * settings.batch_size * (window + settings.horizon)

    def method(self, name: str) -> Method[Table]:
        from seqstudio.tasks.forecast.methods import untrained_method
        from seqstudio.tasks.forecast.networks.on_the_spot import TrainedOnTheSpot

        return untrained_method(name) or TrainedOnTheSpot.named(self, name)

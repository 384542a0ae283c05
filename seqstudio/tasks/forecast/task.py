"""The forecast task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Split
from seqstudio.data.kinds import (
    LABELLED,
    NUMBERS,
    UNKNOWN,
)
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.models import store
from seqstudio.models.examples import EXAMPLES
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, Option, PageFiles
from seqstudio.tasks.forecast.ready import MODELS
from seqstudio.tasks.forecast.settings import LONGEST_WINDOW, ForecastReading, ForecastSettings
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, Preset
from seqstudio.training.warm_start import base_settings, fine_tuning_rate

if TYPE_CHECKING:
    from seqstudio.data.tables.series import Table

_SHAPE = ("network", "window", "width", "layers", "bidirectional", "scaling", "differencing")


class ForecastTask(NetworkTask[Any, ForecastSettings, "Table"]):
    name = "forecast"
    title = "Forecast"
    icon = "chart-line"
    purpose = "See where a series is heading, and how far to trust that."
    summary = "forecast the series in a table"
    page = "seqstudio.ui.panels.forecast.page:ForecastPage"
    command = "seqstudio.cli.commands.forecast"
    use_files = PageFiles(opens=(NUMBERS,), keeps=(LABELLED, UNKNOWN))
    train_files = PageFiles(keeps=(LABELLED, NUMBERS, UNKNOWN))
    drop_prompt = DropPrompt(
        "Drop a CSV or Excel file to train a network",
        "It learns from the older values and is tested on the newest.",
    )
    example_data = EXAMPLES["forecast"]
    models = MODELS
    shorthands = (
        Option("--horizon", "H", "steps ahead (default: by step)", "horizon"),
        Option("--column", "C", "the values (default: every number column)", "column"),
        Option("--time", "C", "the column of times (default: detected)", "time"),
        Option("--id", "C", "the column that tells series apart", "id"),
        Option(
            "--covariates",
            "C,...",
            "columns that help, 'all' or 'none' (default: those filled in for future rows)",
            "covariates",
        ),
        Option("--holidays", "COUNTRY", "a name, or a code such as DE", "holidays"),
        Option("--start", "DATE", "leave out earlier history", "start"),
    )
    starter = "auto"
    settings_type = ForecastSettings
    read_options_type = ForecastReading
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
        from seqstudio.data.tables.reader import read_table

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

    def resolve_settings(
        self, data: Table, settings: ForecastSettings, monitor: Monitor
    ) -> ForecastSettings:
        if not settings.start_from:
            return settings
        shape = base_settings(settings.start_from, self.name, _SHAPE)
        return settings.model_copy(update=shape | fine_tuning_rate(settings))

    def fit_preprocessor(
        self, split: Split[Table], settings: ForecastSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.tasks.forecast.networks.shape import SHAPE_FILE, Shape

        shape = Shape.fit(split, settings)
        if settings.start_from:
            earlier = Shape.model_validate_json(
                store.find(settings.start_from).assets()[SHAPE_FILE]
            )
            scalers, seen = shape.scalers | earlier.scalers, earlier.seen + shape.seen
            shape = earlier.model_copy(
                update={"scalers": scalers, "seen": seen, "inherited": earlier.seen}
            )
        return {SHAPE_FILE: shape.model_dump_json()}

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        unused = ("width", "layers") if settings["network"] == "linear" else ()
        return [key for key in super().tunable(settings) if key not in unused]

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        from seqstudio.tasks.forecast.networks.shape import SHAPE_FILE, Shape

        settings, parts = model.card().settings, model.assets()
        inputs = Shape.model_validate_json(parts[SHAPE_FILE]).covariates
        columns = ", ".join(
            dict.fromkeys(each.column for each in inputs if each.column != HOLIDAYS)
        )
        wanted = {"holidays": settings.get("holidays")}
        if columns:
            wanted |= {key: settings.get(key) for key in ("column", "covariates")}
            wanted["covariates"] = wanted["covariates"] or columns
        return {key: value for key, value in wanted.items() if value}

    def build_model(self, settings: ForecastSettings, parts: Assets) -> KerasModel[Table]:
        from seqstudio.tasks.forecast.networks.model import NetworkForecaster

        return NetworkForecaster(settings, parts)

    def load_model(self, model: StoredModel, monitor: Monitor) -> Any:
        return self.load_keras(model)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.forecast.sample import write_sample

        return write_sample(folder)

    def memory_estimate(self, settings: ForecastSettings) -> tuple[int, int]:
        units = settings.layers * settings.width * (1 + settings.bidirectional)
        window = settings.window or LONGEST_WINDOW
        weights = 12 * units * settings.width + (settings.width + window) * settings.horizon
        return weights, 24 * units * settings.batch_size * (window + settings.horizon)


TASK = ForecastTask()

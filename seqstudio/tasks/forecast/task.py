"""The forecast task."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Method, Metric, Model, Parts, Preset, Split, Task
from seqstudio.core.wording import listed
from seqstudio.tasks.forecast.settings import ForecastReading, ForecastSettings

if TYPE_CHECKING:
    from seqstudio.readers.tables.series import Table

LEAST_VALUES_TO_TRAIN = 24
LONGEST_WINDOW = 336


class ForecastTask(Task[ForecastSettings, "Table"]):
    name = "forecast"
    starter = "auto"
    settings_type = ForecastSettings
    reading_type = ForecastReading
    main_settings = ("column", "horizon")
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
        """Train on the oldest values of each series, validate on the next, test on the newest."""
        import numpy as np

        horizon = data.horizon or data.calendar.usual_horizon
        train, validation, test, short = [], [], [], []
        for series in data.series:
            # Counted in known values, so that a long gap cannot empty a part.
            known = np.flatnonzero(~np.isnan(series.values))
            if len(known) < LEAST_VALUES_TO_TRAIN:
                short.append(series.name)
                continue
            checked, tested = (
                max(round(share * len(known)), min(horizon, len(known) // 5))
                for share in (settings.validation_share, settings.test_share)
            )
            middle, late = int(known[-tested - checked]), int(known[-tested])
            oldest = series.values[: known[-tested - checked - 1] + 1]
            train.append(replace(series, values=oldest, scored_from=None))
            validation.append(replace(series, values=series.values[:late], scored_from=middle))
            test.append(replace(series, scored_from=late))
        if not train:
            raise UserError(
                f"That is too little data to train a network: a series needs at least "
                f"{LEAST_VALUES_TO_TRAIN} values. ETS and Theta work with fewer."
            )
        if short:
            monitor.notice(f"Too short to train on: {listed(short)}.")
        return Split(data.only(train), data.only(validation), data.only(test))

    def fit(self, split: Split[Table], settings: ForecastSettings, monitor: Monitor) -> Parts:
        from seqstudio.tasks.forecast.windows import SHAPE_FILE, Seen, Shape

        table = split.train
        horizon = table.horizon or table.calendar.usual_horizon
        longest = max(len(series.values) for series in table.series)
        wanted = min(max(2 * table.season, 2 * horizon, 12), LONGEST_WINDOW)
        shape = Shape(
            window=max(2, settings.window or min(wanted, longest * 2 // 3)),
            horizon=horizon,
            season=table.season,
            step=table.calendar.step,
            seen=list(map(Seen.of, split.validation.series)),
        )
        return {SHAPE_FILE: shape.model_dump_json()}

    def assemble(self, settings: ForecastSettings, parts: Parts) -> Model[Table]:
        from seqstudio.tasks.forecast.model import NetworkForecaster

        return NetworkForecaster(settings, parts)

    def write_sample(self, folder: Path) -> list[Path]:
        from seqstudio.tasks.forecast.sample import write_sample

        return write_sample(folder)

    def footprint(self, settings: ForecastSettings) -> tuple[int, int]:
        units = settings.layers * settings.width
        steps = settings.batch_size * (settings.window or LONGEST_WINDOW)
        return 8 * units * settings.width + settings.width * settings.horizon, 24 * units * steps

    def method(self, name: str) -> Method[Table]:
        from seqstudio.tasks.forecast.forecaster import Naive, SeasonalNaive

        if name in ("naive", "seasonal-naive"):
            return Naive() if name == "naive" else SeasonalNaive()
        if name == "lstm":
            from seqstudio.tasks.forecast.on_the_spot import TrainedOnTheSpot

            return TrainedOnTheSpot(self)
        from seqstudio.tasks.forecast.classical import Classical, ets, theta

        return Classical(*{"auto": (ets, theta), "ets": (ets,), "theta": (theta,)}[name])

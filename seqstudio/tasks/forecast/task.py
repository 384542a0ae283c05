"""The declaration of the forecast task, with its ready methods and example data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_text
from seqstudio.core.wording import counted
from seqstudio.data.dataset import ExampleIds, Split
from seqstudio.data.kinds import LABELLED, NUMBERS, UNKNOWN
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.models import store
from seqstudio.models.downloads import WebFile
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.spec import ModelSpec, deferred
from seqstudio.models.store import Assets, StoredModel
from seqstudio.models.task import Metric, Option, PageFiles, Verdict, compare_with_baseline
from seqstudio.tasks.forecast.settings import MAX_WINDOW, ForecastReadOptions, ForecastSettings
from seqstudio.training.task import DropPrompt, KerasModel, NetworkTask, Preset
from seqstudio.training.warm_start import base_settings, fine_tuning_rate

if TYPE_CHECKING:
    import numpy as np

    from seqstudio.data.tables.series import Table
    from seqstudio.tasks.forecast.forecaster import Forecaster
    from seqstudio.tasks.forecast.windows import SeriesInfo

USES_CHRONOS = "uses Chronos-2"
"""The capability of a method that wants Chronos-2. If its `files` lack it, it can do without."""

_ARCHITECTURE = ("network", "window", "width", "layers", "bidirectional", "scaling", "differencing")
_BROWNLEE = (
    "https://raw.githubusercontent.com/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f"
)
_EXAMPLES = (
    WebFile(
        title="Monthly car sales",
        stem="car-sales",
        url=f"{_BROWNLEE}/monthly-car-sales.csv",
        size=1_834,
        sha256="a4194226eb1d0eba5fd503e829b1279f1a10683d8009f2871aca05e7fb648f70",
        terms="no terms stated; Abraham and Ledolter",
    ),
    WebFile(
        title="Daily temperatures",
        stem="temperatures",
        url=f"{_BROWNLEE}/daily-min-temperatures.csv",
        size=67_921,
        sha256="8b9de63ed6789492bf497625e7f9beb96a63d367b4b0a21754006f749fa5e5da",
        terms="no terms stated; Australian Bureau of Meteorology",
    ),
    WebFile(
        title="Hourly air pollution",
        stem="pollution",
        url=f"{_BROWNLEE}/pollution.csv",
        size=2_010_492,
        sha256="892e9559205d16d32623135c127a3951c12e46ea1e0b3093e107ce89a9fd60e2",
        terms="no terms stated; Liang et al. 2015",
    ),
)


def _method(name: str, title: str, about: str = "", **more: Any) -> ModelSpec[Forecaster]:
    about = about or "Trains on this table first. To tune it and keep it, use the Train page."
    load = deferred("seqstudio.tasks.forecast.methods:ready_method", name)
    return ModelSpec(name=name, task="forecast", title=title, about=about, load=load, **more)


_METHODS = (
    _method(
        "auto",
        "Auto",
        "Blends several methods, and leans on those that did best on this series’ past.",
        optional_files=(CHRONOS,),
        capabilities=frozenset([USES_CHRONOS]),
    ),
    _method(
        "chronos-2",
        "Chronos-2",
        "A ready model from Amazon, which has learned from a great many other series.",
        capabilities=frozenset([USES_CHRONOS]),
        files=(CHRONOS,),
    ),
    _method("classical", "Auto, classical only", "Auto without Chronos-2."),
    _method(
        "ets", "ETS", "Follows the level, trend and season, with more weight on recent values."
    ),
    _method("theta", "Theta", "Follows the level and season, and goes on at half the trend."),
    _method(
        "ces", "CES", "Follows slow swings as well as the season: complex exponential smoothing."
    ),
    _method("sarima", "SARIMA", "Works out how each value follows from those before it. Slow."),
    _method("mstl", "MSTL", "For several seasons at once, such as the day and the week."),
    _method(
        "seasonal-naive",
        "Same as last year",
        "Repeats last year or, for days and hours, the last week or day: “seasonal naive”.",
    ),
    _method("naive", "Same as last value", "Repeats the last value: the “naive” forecast."),
    _method("drift", "Straight line", "Extends the line from the first value to the last."),
    _method("moving-average", "Recent average", "Repeats the average of the last season."),
    _method("lstm", "LSTM"),
    _method("stacked-lstm", "Stacked LSTM"),
    _method("bidirectional-lstm", "Bidirectional LSTM"),
    _method("encoder-decoder", "Encoder-decoder LSTM"),
    _method("cnn-lstm", "CNN-LSTM"),
    _method("conv-lstm", "ConvLSTM"),
    _method("gru", "GRU"),
    _method("rnn", "Simple RNN"),
    _method("cnn", "CNN"),
    _method("multi-cnn", "Multi-headed CNN"),
    _method("mlp", "MLP"),
    _method("linear", "Linear network"),
)


class ForecastTask(NetworkTask["Forecaster", ForecastSettings, "Table"]):
    """Forecasting the series in a table."""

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
    example_data = tuple((file,) for file in _EXAMPLES)
    models = _METHODS
    shorthands = (
        Option(
            "--horizon",
            "H",
            "steps ahead, or a length such as '2 years' (default: by step)",
            "horizon",
        ),
        Option("--column", "C", "the values (default: every number column)", "column"),
        Option("--time", "C", "the column of times (default: detected)", "time"),
        Option("--id", "C", "the column that tells series apart", "id"),
        Option(
            "--covariates",
            "C,...",
            "the drivers, 'all' or 'none' (default: prices, promotions, and columns filled in "
            "for future rows)",
            "covariates",
        ),
        Option(
            "--holidays",
            "PLACE",
            "a country or region, a code such as US-CA, or 'none' (default: detected)",
            "holidays",
        ),
        Option("--start", "DATE", "leave out earlier history", "start"),
    )
    starter = "auto"
    example_noun = "value"
    settings_type = ForecastSettings
    read_options_type = ForecastReadOptions
    main_settings = ("network", "column", "covariates", "horizon")
    data_settings = ("sheet",)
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

    def read(self, paths: Sequence[Path], options: ForecastReadOptions, monitor: Monitor) -> Table:
        from seqstudio.data.tables.reader import read_table
        from seqstudio.data.tables.spans import steps_ahead

        if len(paths) != 1:
            raise UserError("Give one table. To train on several series, put them in one file.")
        table = read_table(paths[0], options, monitor)
        end = max(each.end for each in table.series)
        horizon = steps_ahead(table.calendar, end, options.horizon, options.horizon_unit)
        return replace(table, horizon=horizon)

    def split(self, data: Table, settings: ForecastSettings, monitor: Monitor) -> Split[Table]:
        from seqstudio.tasks.forecast.splits import split_by_time

        shares = settings.validation_share, settings.test_share
        return split_by_time(data, *shares, monitor, settings.fold, settings.folds)

    def whole(self, data: Table, split: Split[Table]) -> Table:
        from seqstudio.tasks.forecast.splits import MIN_VALUES, long_enough

        return data.only(long_enough(data, MIN_VALUES, Monitor()))

    def resolve_settings(
        self, data: Table, settings: ForecastSettings, monitor: Monitor
    ) -> ForecastSettings:
        from seqstudio.data.tables.holidays import has_steps_within_a_day

        if not settings.holidays.strip() and has_steps_within_a_day(data.calendar):
            # Another file may suggest another place, and the model must get the one it learned.
            place = data.detected.get("holidays", "None")
            settings = settings.model_copy(
                update={"holidays": "none" if place == "None" else place}
            )
        if not settings.start_from:
            return settings
        architecture = base_settings(settings.start_from, self.name, _ARCHITECTURE)
        return settings.model_copy(update=architecture | fine_tuning_rate(settings))

    def fit_preprocessor(
        self, split: Split[Table], settings: ForecastSettings, monitor: Monitor
    ) -> Assets:
        from seqstudio.tasks.forecast.windows import SERIES_FILE, SeriesInfo

        info = SeriesInfo.fit(split, settings)
        if settings.start_from:
            base = _series_info(store.find(settings.start_from).assets())
            scalers, seen = info.scalers | base.scalers, base.seen + info.seen
            info = base.model_copy(
                update={"scalers": scalers, "seen": seen, "inherited": base.seen}
            )
        return {SERIES_FILE: info.model_dump_json()}

    def tunable(self, settings: Mapping[str, Any]) -> Sequence[str]:
        unused = ("width", "layers") if settings["network"] == "linear" else ()
        return [key for key in super().tunable(settings) if key not in unused]

    def read_options_for(self, model: StoredModel) -> dict[str, Any]:
        settings, inputs = self.settings_of(model), _series_info(model.assets()).covariates
        columns = ", ".join(
            dict.fromkeys(each.column for each in inputs if each.column != HOLIDAYS)
        )
        wanted = {"holidays": settings.holidays}
        if settings.prices != "auto":
            wanted["prices"] = settings.prices
        if columns:
            # By name, since “all” may have stood for other columns when it was trained.
            given = settings.covariates
            wanted["covariates"] = columns if given.casefold() in ("", "all") else given
            wanted["column"] = settings.column
        return {key: value for key, value in wanted.items() if value}

    def build_model(self, settings: ForecastSettings, assets: Assets) -> KerasModel[Table]:
        from seqstudio.tasks.forecast.network import KerasForecaster

        return KerasForecaster(settings, _series_info(assets))

    def load_model(self, model: StoredModel, monitor: Monitor) -> Forecaster:
        from seqstudio.models.onnx import open_graphs
        from seqstudio.tasks.forecast.trained import NetworkForecaster

        info, scaling = _series_info(model.assets()), self.settings_of(model).scaling
        graphs = open_graphs(model, self.network_of, monitor, threads=1)
        return NetworkForecaster(info, scaling, graphs["forecast"])

    def write_sample(self, folder: Path) -> list[Path]:
        """Write Box and Jenkins's airline passengers."""
        sample = files("seqstudio.resources") / "airline-passengers.txt"
        write_text(file := folder / "airline-passengers.csv", sample.read_text("utf-8"))
        return [file]

    def example_ids(self, data: Table, monitor: Monitor) -> ExampleIds:
        from seqstudio.tasks.forecast.splits import value_ids

        return value_ids(data)

    def select(self, data: Table, kept: np.ndarray) -> Table:
        from seqstudio.tasks.forecast.splits import select_values

        return select_values(data, kept)

    def ids_in_assets(self, model: StoredModel) -> np.ndarray:
        """No ids, but a record: series.json has its periods, which it leaves out by itself."""
        import numpy as np

        return np.zeros(0, np.uint64)

    def data_in(self, model: StoredModel) -> list[str]:
        """An export keeps its training periods, as its bands widen with errors on other values."""
        from seqstudio.training.sharing import quoted

        info = _series_info(model.assets())
        names = list(dict.fromkeys(each.name for each in info.seen))
        held = [
            f"The name, the dates, and hashes of the first and last values of "
            f"{counted(len(names), 'series', 'series')}: {quoted(names)}"
        ]
        if info.scalers:
            held.append("The level and spread of each series")
        if info.covariates:
            covariates = quoted([each.name for each in info.covariates])
            held.append(f"The name, mean and spread of each driver: {covariates}")
        return held

    def verdict(self, scores: Mapping[str, Any]) -> Verdict | None:
        if not scores.keys() >= {"mae", "naive_mae"}:
            return None
        # MASE, where there is one, keeps a large series from drowning out the others.
        key = "mase" if "mase" in scores else "mae"
        rules = {"naive": "the last value", "seasonal_naive": "the last season"}
        rule = min(rules, key=lambda each: scores[f"{each}_{key}"])
        own, baseline = scores[key], scores[f"{rule}_{key}"]
        if not baseline:
            reason = f"Repeating {rules[rule]} makes no error at all."
        else:
            ratio = own / baseline
            share = f"{ratio:,.1f} times" if ratio >= 2 else f"{ratio:.0%} of"
            reason = f"Its error is {share} that of repeating {rules[rule]}."
        verdict = compare_with_baseline(own, baseline, "a simple rule", reason)
        if (wins := scores.get(f"wins_over_{rule}")) is None:
            return verdict
        count = f"on {wins:,.0f} of {scores['series']:,.0f} series"
        if wins and not verdict.useful:
            # One series can decide the mean, so the count leads.
            overall = f"Averaged over all of them, it is {verdict.heading.lower()}. {reason}"
            most = 2 * wins > scores["series"]
            heading = (
                f"Beats a simple rule {count}" if most else f"Beats a simple rule only {count}"
            )
            return Verdict(None if most else False, heading, overall)
        return replace(verdict, reason=f"{reason} It wins {count}.")

    def memory_estimate(self, settings: ForecastSettings) -> tuple[int, int]:
        units = settings.layers * settings.width * (2 if settings.bidirectional else 1)
        window = settings.window or MAX_WINDOW
        weights = 12 * units * settings.width + (settings.width + window) * settings.horizon
        return weights, 24 * units * settings.batch_size * (window + settings.horizon)


def _series_info(assets: Assets) -> SeriesInfo:
    from seqstudio.tasks.forecast.windows import SERIES_FILE, SeriesInfo

    return SeriesInfo.model_validate_json(assets[SERIES_FILE])


TASK = ForecastTask()

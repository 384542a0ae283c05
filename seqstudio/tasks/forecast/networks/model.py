"""A trained forecaster."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import figure, listed
from seqstudio.data.dataset import Batch, Split
from seqstudio.data.tables.series import Series, Table
from seqstudio.layers.compiled import floats, graph
from seqstudio.models import store
from seqstudio.models.spec import Scores
from seqstudio.models.store import Assets
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.networks.network import ForecastNetwork
from seqstudio.tasks.forecast.networks.seen import SeenIndex
from seqstudio.tasks.forecast.networks.shape import SHAPE_FILE, Shape
from seqstudio.tasks.forecast.networks.windows import Cutter, future, past, spread
from seqstudio.tasks.forecast.results import Bands, Case, normal_bands
from seqstudio.tasks.forecast.settings import ForecastSettings
from seqstudio.training.task import DataLoaders, KerasModel

# Windows overlap almost wholly, so a fresh draw each epoch teaches as much as all of them.
_NUMBERS_PER_EPOCH = 5_000_000
_VALIDATION_WINDOWS = 1024
_LIVE_SCORE_SERIES = 3
_BAND_ORIGINS = 200
_LEAST_STEPS_PER_EPOCH = 4


class NetworkForecaster(Forecaster, KerasModel[Table]):
    network: ForecastNetwork
    reads_covariates = "all"
    travels = False

    def __init__(self, settings: ForecastSettings, parts: Assets) -> None:
        self.settings = settings
        shape = self.shape = Shape.model_validate_json(parts[SHAPE_FILE])
        self.network = ForecastNetwork(settings, shape)
        self._seen, self._inherited = SeenIndex(shape.seen), SeenIndex(shape.inherited)
        self._own = SeenIndex(shape.seen[len(shape.inherited) :])
        self._cutter = Cutter(shape, settings.scaling)
        inputs = (floats(None, steps, shape.inputs) for steps in (shape.window, shape.horizon))
        self._forecast = graph(self.network.forecast, floats(None, shape.window), *inputs)

    def warm_start(self, name: str) -> None:
        self.network.load_state_dict(store.find(name).weights())

    def data_loaders(self, split: Split[Table], monitor: Monitor) -> DataLoaders:
        self._require_fit(split.train)
        monitor.phase("Cutting the series into windows")
        shape, cutter, train = self.shape, self._cutter, split.train.series
        numbers = (shape.window + shape.horizon) * (1 + shape.inputs)
        size = min(cutter.count(train), max(_NUMBERS_PER_EPOCH // numbers, _VALIDATION_WINDOWS))
        rows = max(1, min(self.settings.batch_size, size // _LEAST_STEPS_PER_EPOCH))
        steps = size // rows
        held_out = cutter.examples(
            split.validation.series, _VALIDATION_WINDOWS, np.random.default_rng(0)
        )

        def epoch(random: np.random.Generator) -> Iterator[Batch]:
            arrays = cutter.examples(train, size, random)
            for chosen in random.permutation(len(arrays[0]))[: steps * rows].reshape(steps, rows):
                yield tuple(array[chosen] for array in arrays)

        def show(_monitor: Monitor) -> str:
            series = split.validation.series[0]
            origin = np.array([series.scored_from])
            steps = min(5, shape.horizon, len(series.values) - origin[0])
            rows = zip(
                split.validation.calendar.labels(series.first + origin + np.arange(steps)),
                self._points(series, origin, steps)[0],
                future(series.values, origin, steps)[0],
                strict=True,
            )
            lines = (f"{t}  forecast {figure(f)}, actual {figure(a)}" for t, f, a in rows if a == a)
            return "\n".join([series.name, *lines])

        glimpse = [
            replace(
                each, scored_from=max(each.scored_from or 0, len(each.values) - 4 * shape.horizon)
            )
            for each in split.validation.series[:_LIVE_SCORE_SERIES]
        ]

        # The live score is of validation data, which counts as seen only once training is over.
        live, glimpsed = copy(self), split.validation.only(glimpse)
        live._own = SeenIndex([])

        def score(monitor: Monitor) -> Scores:
            testable = any(live.past_cases(glimpsed, each) for each in glimpse)
            return live.evaluate(glimpsed, monitor).scores if testable else {}

        return DataLoaders(epoch, steps, lambda: [held_out], show, score, "values")

    def horizon(self, table: Table) -> int:
        return table.horizon or table.planned or self.shape.horizon

    def unseen_from(self, table: Table, series: Series) -> int:
        if series.scored_from is None:
            return self._seen.reach(table, series)
        # Held-out data is from the model's own table, where positions say what it saw.
        return max(self._own.reach_by_date(series), self._inherited.reach(table, series))

    def notes(self, table: Table, series: Sequence[Series]) -> Iterator[str]:
        yield from super().notes(table, series)
        learned = {each.name: each.lead for each in self.shape.covariates}
        given = {each.name: each.lead for one in series for each in one.covariates}
        both = [name for name in given if name in learned]
        for names, text in (
            (given.keys() - learned, "This model ignores covariates that it was not trained with"),
            (
                [name for name in both if given[name] and not learned[name]],
                "This model was trained on a table with no future rows, so it ignores the plan for",
            ),
            (
                [name for name in both if learned[name] and not given[name]],
                "The table has no future rows, so this model assumes an average",
            ),
        ):
            if names:
                yield f"{text}: {listed(sorted(names))}."

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        self._require_fit(bench.table)
        made = []
        for case in cases:
            bench.monitor.check()
            made.append(self._bands(bench.table, *case))
        return made

    def _require_fit(self, table: Table) -> None:
        given = {covariate.column for each in table.series for covariate in each.covariates}
        wanted = dict.fromkeys(each.column for each in self.shape.covariates)
        if absent := [column for column in wanted if column not in given]:
            raise UserError(
                f"This model was trained with covariates that were not read: {listed(absent)}. "
                "Choose them as covariates, or choose another model."
            )
        if table.calendar.step != self.shape.step:
            raise UserError(
                f"This model was trained on steps of {self.shape.step}, and the table has steps "
                f"of {table.calendar.step}. Choose another model, or train one on this table."
            )

    def _bands(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        values = series.values[:origin]
        # The bands are as wide as the network's own errors from recent origins were.
        stride = 1 + horizon // 50
        origins = np.arange(origin, min(self.shape.window, origin // 2), -stride)[:_BAND_ORIGINS]
        points = self._points(series, origins, horizon)
        sizes = spread(past(values, origins, self.shape.window))
        sizes = (sizes + sizes.mean()) / 2
        if not sizes.any():
            return normal_bands(points[0], np.zeros(horizon))
        misses = (future(values, origins, horizon) - points) / sizes
        # Errors on values that it trained on flatter it, so the others count if they are larger.
        unseen = misses[origins >= self.unseen_from(table, series)]
        deviation = np.fmax(_deviation(misses), _deviation(unseen))
        return normal_bands(points[0], sizes[0] * _extended(deviation))

    def _points(self, series: Series, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Beyond its own horizon, the network reads on from its forecasts."""
        length = self.shape.window
        values = past(series.values, origins, length)
        for done in range(0, horizon, self.shape.horizon):
            windows, centre, unit = self._cutter.scaled(series, values[:, -length:])
            steps = self._forecast(windows, *self._cutter.inputs(series, origins, done)).numpy()
            values = np.hstack([values, centre + unit * steps])
        return values[:, length : length + horizon]


def _deviation(misses: np.ndarray) -> np.ndarray:
    """Root mean square for each step ahead; NaN where fewer than three errors are known."""
    counts = np.count_nonzero(~np.isnan(misses), axis=0)
    return np.where(
        counts >= 3, np.sqrt(np.nansum(misses**2, axis=0) / np.maximum(counts, 1)), np.nan
    )


def _extended(deviation: np.ndarray) -> np.ndarray:
    """Never narrower further ahead, and growing like a random walk where nothing is known."""
    known = np.flatnonzero(~np.isnan(deviation))
    reach = known[-1] + 1 if len(known) else 1
    widest = np.nan_to_num(np.fmax.accumulate(deviation), nan=1.0)
    return widest * np.sqrt(np.maximum(1, np.arange(1, len(deviation) + 1) / reach))

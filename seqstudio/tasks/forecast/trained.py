"""Forecasting with a trained network, which is never scored on a period that it has seen."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.models.onnx import Graph
from seqstudio.models.spec import Evaluation
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster
from seqstudio.tasks.forecast.results import Bands, Case, normal_bands
from seqstudio.tasks.forecast.splits import RUN_LENGTH, example_indices, run_hashes
from seqstudio.tasks.forecast.windows import Period, SeriesInfo, WindowMaker, future, past, spread

_BAND_ORIGINS = 200


class NetworkForecaster(Forecaster):
    """A trained network's `forecast` graph, with bands as wide as its own recent errors."""

    covariates_used = "all"
    runs_on_cluster = False

    def __init__(self, info: SeriesInfo, scaling: str, graph: Graph) -> None:
        self.info, self.windows, self._graph = info, WindowMaker(info, scaling), graph
        self._seen, self._inherited = _PeriodIndex(info.seen), _PeriodIndex(info.inherited)
        self._own = _PeriodIndex(info.seen[len(info.inherited) :])

    def evaluate(self, data: Table, monitor: Monitor) -> Evaluation:
        """Its errors on what follows its training period, with a notice of what does not."""
        self.require_compatible(data)
        left_out = sum(
            np.count_nonzero(example_indices(each) < self.unseen_from(data, each))
            for each in data.series
        )
        evaluation = super().evaluate(data, monitor)
        if left_out:
            values = counted(int(left_out), "value")
            monitor.notice(f"The score leaves out {values} from the period of its training data.")
        return evaluation

    def horizon(self, table: Table) -> int:
        return table.horizon or table.planned or self.info.horizon

    def takes_a_copy(self, series: Series) -> bool:
        """Not of a running total, since the network learned totals and not their increments."""
        return series.kind != "running total"

    def unseen_from(self, table: Table, series: Series) -> int:
        if series.scored_from is None:
            return self._seen.count(table, series)
        # Held-out data is from the model's own table, where positions say what it saw.
        return max(self._own.count_by_date(series), self._inherited.count(table, series))

    def notes(self, table: Table, series: Sequence[Series]) -> Iterator[str]:
        yield from super().notes(table, series)
        learned = {each.name: each.lead for each in self.info.covariates}
        given = {each.name: each.lead for one in series for each in one.covariates}
        both = [name for name in given if name in learned]
        for names, text in (
            (given.keys() - learned, "This model ignores drivers that it was not trained with"),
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

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        self.require_compatible(cache.table)
        made = []
        for case in cases:
            cache.monitor.check()
            made.append(self.bands(cache.table, *case))
        return made

    def require_compatible(self, table: Table) -> None:
        """Refuse a table that lacks its covariates, or has another step."""
        given = {covariate.column for each in table.series for covariate in each.covariates}
        wanted = dict.fromkeys(each.column for each in self.info.covariates)
        if absent := [column for column in wanted if column not in given]:
            raise UserError(
                f"This model was trained with drivers that were not read: {listed(absent)}. "
                "Choose them as drivers, or choose another model."
            )
        if table.calendar.step != self.info.step:
            raise UserError(
                f"This model was trained on steps of {self.info.step}, and the table has steps "
                f"of {table.calendar.step}. Choose another model, or train one on this table."
            )

    def bands(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        values = series.values[:origin]
        # The bands are as wide as the network's own errors from recent origins were.
        stride = 1 + horizon // 50
        origins = np.arange(origin, min(self.info.window, origin // 2), -stride)[:_BAND_ORIGINS]
        points = self.points(series, origins, horizon)
        sizes = spread(past(values, origins, self.info.window))
        sizes = (sizes + sizes.mean()) / 2
        if not sizes.any():
            return normal_bands(points[0], np.zeros(horizon))
        errors = (future(values, origins, horizon) - points) / sizes
        # Errors on values that it trained on flatter it, so the others count if they are larger.
        unseen = errors[origins >= self.unseen_from(table, series)]
        deviation = np.fmax(_deviation(errors), _deviation(unseen))
        return normal_bands(points[0], sizes[0] * _extended(deviation))

    def points(self, series: Series, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Point forecasts from each origin. Beyond its own horizon, it reads on from them."""
        length = self.info.window
        values = past(series.values, origins, length)
        for done in range(0, horizon, self.info.horizon):
            windows, centre, unit = self.windows.scaled(series, values[:, -length:])
            [steps] = self._graph(windows, *self.windows.inputs(series, origins, done))
            values = np.hstack([values, centre + unit * steps])
        return values[:, length : length + horizon]


class _PeriodIndex:
    """Finds how many of a series' first values are from a period that a model may have seen."""

    def __init__(self, seen: Sequence[Period]) -> None:
        self._firsts = np.array([each.first for each in seen], np.int64)
        self._ends = np.array([each.until for each in seen], np.int64)
        # For each hash, how many steps from its position on were seen, in whichever series.
        self._lengths: dict[int, int] = {}
        latest = max((each.until for each in seen), default=0)
        for each in seen:
            for key, position in (
                (each.opening, each.first),
                (each.closing, each.until - RUN_LENGTH),
            ):
                self._lengths[key] = max(self._lengths.get(key, 0), latest - position)
        self._lengths.pop(0, None)
        self._keys = np.array(list(self._lengths), np.uint64)
        self._undated_ends = WeakKeyDictionary[Table, int | None]()

    def count(self, table: Table, series: Series) -> int:
        if not isinstance(table.calendar, Steps):
            return max(self.count_by_date(series), self._count_by_values(series))
        # Step numbers mean nothing in another file, unless its values show that it is the same.
        if table not in self._undated_ends:
            found = ((each.first, self._count_by_values(each)) for each in table.series)
            ends = (first + count for first, count in found if count)
            self._undated_ends[table] = max(ends, default=None)
        end = self._undated_ends[table]
        return 0 if end is None else max(0, end - series.first)

    def count_by_date(self, series: Series) -> int:
        """Its values up to the end of each period that overlaps it, of whichever series."""
        return int(self._ends[self._firsts < series.end].max(initial=series.first)) - series.first

    def _count_by_values(self, series: Series) -> int:
        hashes = run_hashes(series.values)
        indices = np.flatnonzero(np.isin(hashes, self._keys))[::-1]
        earliest = dict(zip(hashes[indices].tolist(), indices.tolist(), strict=True))
        return max((position + self._lengths[key] for key, position in earliest.items()), default=0)


def _deviation(errors: np.ndarray) -> np.ndarray:
    """Root mean square for each step ahead; NaN where fewer than three errors are known."""
    counts = np.count_nonzero(~np.isnan(errors), axis=0)
    return np.where(
        counts >= 3, np.sqrt(np.nansum(errors**2, axis=0) / np.maximum(counts, 1)), np.nan
    )


def _extended(deviation: np.ndarray) -> np.ndarray:
    """Deviations that never narrow, and that grow like a random walk where nothing is known."""
    known = np.flatnonzero(~np.isnan(deviation))
    reach = known[-1] + 1 if len(known) else 1
    widest = np.nan_to_num(np.fmax.accumulate(deviation), nan=1.0)
    return widest * np.sqrt(np.maximum(1, np.arange(1, len(deviation) + 1) / reach))

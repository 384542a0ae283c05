"""What all forecasting methods share: sensible output, and walk-forward testing."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.task import Method, Scores
from seqstudio.readers.tables.series import Series, Table
from seqstudio.tasks.forecast.results import (
    HI80,
    HI95,
    LO80,
    LO95,
    POINT,
    Backtest,
    Bands,
    Errors,
    Forecast,
    ForecastRequest,
    normal_bands,
)

_LEAST_HISTORY = 6
_STEPS_TO_TEST = 36
_LEAST_WINDOWS, _MOST_WINDOWS, _MOST_HELD_OUT_WINDOWS = 3, 12, 100


class Forecaster(Method[Table]):
    @abstractmethod
    def predict(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        """Forecast from `origin`, using no value at or after it."""

    def horizon(self, table: Table) -> int:
        return table.horizon or table.calendar.usual_horizon

    def unseen_from(self, table: Table, series: Series) -> int:
        """The first index whose value played no part in training this method."""
        return 0

    def apply(self, request: ForecastRequest, monitor: Monitor) -> list[Forecast]:
        """Each forecast is reported as soon as it is made, before its backtest."""
        table, horizon = request.table, self.horizon(request.table)
        results = []
        for series in monitor.track(table.series, "Forecasting"):
            bands = self._bands(table, series, len(series.values), horizon)
            result = Forecast(
                series, table.calendar, bands, untested_because="it was not asked for"
            )
            monitor.report(Partial(result))
            if request.backtest:
                trained_on_it = self.unseen_from(table, series) >= len(series.values)
                result = replace(
                    result,
                    backtest=self._backtest(table, series, horizon, monitor),
                    untested_because="the model was trained on all of these values"
                    if trained_on_it
                    else "the series is too short",
                )
            results.append(result)
        return results

    def evaluate(self, data: Table, monitor: Monitor) -> Scores:
        horizon = self.horizon(data)
        tests = [
            test
            for series in monitor.track(data.series, "Testing on past windows")
            if (test := self._backtest(data, series, horizon, monitor))
        ]
        if not tests:
            raise UserError(
                "There is nothing to test on: each series is too short, or the model was trained "
                "on all of it. Give a longer or newer file."
            )
        own = _averaged([test.errors for test in tests])
        baseline = _averaged([test.baseline for test in tests])
        return {
            **own,
            **{f"seasonal_naive_{key}": baseline[key] for key in ("mae", "rmse", "mase")},
            "horizon": horizon,
            "series": len(tests),
            "windows": sum(len(test.origins) for test in tests),
        }

    def _bands(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        bands = self.predict(table, series, origin, horizon)
        never_negative = np.nanmin(series.values[:origin]) >= 0
        return np.maximum(bands, 0) if never_negative else bands

    def _backtest(
        self, table: Table, series: Series, horizon: int, monitor: Monitor
    ) -> Backtest | None:
        origins = walk_forward_origins(
            series, horizon, table.season, self.unseen_from(table, series)
        )
        if not origins:
            return None
        own, baseline = [], []
        for origin in origins:
            monitor.check()
            steps = min(horizon, len(series.values) - origin)
            own.append(self._bands(table, series, origin, steps))
            baseline.append(SeasonalNaive()._bands(table, series, origin, steps))
        errors = (_errors(series, origins, each, table.season) for each in (own, baseline))
        return Backtest(origins, own, *errors)


class SeasonalNaive(Forecaster):
    def predict(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        return repeat_last(series.history(origin), table.season, horizon)


class Naive(Forecaster):
    def predict(self, table: Table, series: Series, origin: int, horizon: int) -> Bands:
        return repeat_last(series.history(origin), 1, horizon)


def repeat_last(history: np.ndarray, season: int, horizon: int) -> Bands:
    """Repeat the last season, or the last value where there is not a whole season yet."""
    season = season if len(history) >= season else 1
    lag = season if len(history) > season + 1 else 1
    deviation = rms(history[lag:] - history[:-lag])
    steps = np.arange(horizon)
    return normal_bands(history[-season:][steps % season], deviation * np.sqrt(steps // season + 1))


def walk_forward_origins(series: Series, horizon: int, season: int, unseen_from: int) -> list[int]:
    """Back-to-back windows that end with the series, or else one shorter window."""
    length = len(series.values)
    if series.scored_from is None:
        windows = min(max(_STEPS_TO_TEST // horizon, _LEAST_WINDOWS), _MOST_WINDOWS)
        # If the forecast will use the season, the test must have the two cycles that it needs.
        enough = max(_LEAST_HISTORY, length // 2, 2 * season if length >= 2 * season else 0)
        earliest = max(enough, unseen_from)
    else:
        windows, earliest = _MOST_HELD_OUT_WINDOWS, series.scored_from
    origins = list(range(length - horizon, earliest - 1, -horizon))[:windows][::-1] or [earliest]
    return [o for o in origins if not np.isnan(series.values[o : o + horizon]).all()]


def _errors(
    series: Series, origins: Sequence[int], forecasts: Sequence[Bands], season: int
) -> Errors:
    actual = np.concatenate(
        [series.values[o : o + f.shape[1]] for o, f in zip(origins, forecasts, strict=True)]
    )
    known = ~np.isnan(actual)
    actual, bands = actual[known], np.concatenate(forecasts, axis=1)[:, known]
    misses = actual - bands[POINT]
    history = series.history(origins[0])
    lag = season if len(history) > season else 1
    scale = float(np.abs(history[lag:] - history[:-lag]).mean())
    mae = float(np.abs(misses).mean())
    return Errors(
        mae=mae,
        rmse=rms(misses),
        mase=mae / scale if scale else None,
        coverage80=float(np.mean((bands[LO80] <= actual) & (actual <= bands[HI80]))),
        coverage95=float(np.mean((bands[LO95] <= actual) & (actual <= bands[HI95]))),
    )


def rms(values: np.ndarray) -> float:
    # `hypot` does not overflow where squaring would.
    return float(np.hypot.reduce(values, initial=0) / np.sqrt(max(len(values), 1)))


def _averaged(errors: Sequence[Errors]) -> dict[str, float | None]:
    rows = [asdict(each) for each in errors]
    columns = {key: [row[key] for row in rows if row[key] is not None] for key in rows[0]}
    return {key: float(np.mean(values)) if values else None for key, values in columns.items()}

"""The classical methods, nearly all from statsforecast."""

import gc
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from seqstudio.core.executor import map_in_workers, warm_workers
from seqstudio.tasks.forecast.adjustment import Adjusted, KeptSeasons, adjusted
from seqstudio.tasks.forecast.arima import DriftArima
from seqstudio.tasks.forecast.forecaster import ForecastCache, Forecaster, naive, seasonal_naive
from seqstudio.tasks.forecast.results import LO80, LO95, POINT, Bands, Case, Fallback

# Fewer values than this cannot settle a trend, let alone a season.
MIN_VALUES = 8
_ROWS = ("mean", "lo-80", "hi-80", "lo-95", "hi-95")
# A fit that leaves the history's range by this many times its size has broken down.
_RUNAWAY = 20
# statsforecast holds the interpreter while it fits, and a process takes seconds to start.
_SERIES_WORTH_WORKERS, _FITS_WORTH_WORKERS = 24, 8
# All that ARIMA needs of `statsmodels.api`, and where it is defined.
_STATSMODELS_HOMES = {
    "OLS": "statsmodels.regression.linear_model",
    "add_constant": "statsmodels.tools.tools",
}

_importing = threading.Lock()

warnings.filterwarnings("ignore", module=r"stats(forecast|models)\.")


@dataclass(frozen=True)
class Classical(Forecaster):
    """A statsforecast model, fitted to the adjusted history. A rule stands in if it fails."""

    covariates_used = "known ahead"

    title: str
    build: Callable[[list[int]], Any]
    """Makes a statsforecast model for the seasons that are left in the history."""
    keep: KeptSeasons = "short"
    bands_from: "Classical | None" = None
    slow: bool = False
    """Whether a fit takes seconds."""

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        histories = {}
        for case in cases:
            cache.monitor.check()
            if not _why_unfit(case):
                histories[case] = adjusted(cache, case, self.keep)
        made, fits = {}, self._fit_all(cache, list(histories.values()))
        for (case, history), (bands, failure) in zip(histories.items(), fits, strict=True):
            made[case] = history.restored(bands)
            if failure:
                fallback = Fallback(self.title, _rule_name(history), failure)
                cache.entries[Fallback, self, case] = [fallback]
        if self.bands_from:
            for case, other in zip(made, cache.forecasts(self.bands_from, list(made)), strict=True):
                made[case] = _with_widths(made[case], other)
        return [
            made[case] if case in made else naive(case.history, 1, case.horizon) for case in cases
        ]

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        if reason := _why_unfit(case):
            return [Fallback(self.title, "naive", reason)]
        return cache.entries.get((Fallback, self, case), [])

    def _fit_all(self, cache: ForecastCache, histories: list[Adjusted]) -> list[tuple[Bands, str]]:
        monitor = cache.monitor
        many = _worth_workers(cache) and len(histories) >= _FITS_WORTH_WORKERS
        if many or (monitor.beside_a_window and not self.slow):
            return map_in_workers(self._fit, histories, monitor)
        if monitor.beside_a_window:
            # One at a time, so that a stop leaves a worker free for the next request.
            return [map_in_workers(self._fit, [each], monitor)[0] for each in histories]
        return [monitor.wait_for(partial(self._fit, each)) for each in histories]

    def _fit(self, history: Adjusted) -> tuple[Bands, str]:
        """The model's forecast; or a naive rule's, and the reason."""
        horizon = len(history.shift)
        values, level = history.values, None if self.bands_from else [80, 95]
        fallback = seasonal_naive(values, min(history.seasons, default=1), horizon)
        if np.ptp(values) < 1e-9:
            return fallback, "nothing varies beside the season and drivers"
        model = self.build(history.seasons)
        try:
            with np.errstate(all="ignore"):
                result = model.forecast(y=values, h=horizon, level=level)
        except Exception:  # statsforecast raises a bare Exception when no model fits.
            return fallback, "no model fitted the values"
        bands = np.array([result[row if level else "mean"] for row in _ROWS], np.float64)
        reach = _RUNAWAY * np.abs(values).max() * max(1, horizon / len(values))
        sane = np.isfinite(bands).all() and np.abs(bands[POINT]).max() < reach
        return (bands, "") if sane else (fallback, "the fit gave impossible values")


def _with_widths(own: Bands, other: Bands) -> Bands:
    """One's points with the other's widths. A band that was cut off at zero still reaches it."""
    bands = own[POINT] + other - other[POINT]
    lower = bands[[LO80, LO95]]
    bands[[LO80, LO95]] = np.where(other[[LO80, LO95]] == 0, np.minimum(lower, 0), lower)
    return bands


def _worth_workers(cache: ForecastCache) -> bool:
    return len(cache.table.series) >= _SERIES_WORTH_WORKERS


def start_loading(cache: ForecastCache) -> None:
    """Have statsforecast imported where this table's fits will run, without waiting for it."""
    if cache.monitor.beside_a_window or cache.entries.get(start_loading):
        return
    cache.entries[start_loading] = True
    if _worth_workers(cache):
        warm_workers(import_statsforecast)
    else:
        threading.Thread(target=import_statsforecast).start()


def _why_unfit(case: Case) -> str:
    """Why no model can be fitted to this history. Empty if one can."""
    if case.origin < MIN_VALUES:
        return f"there are fewer than {MIN_VALUES} values to fit"
    return "" if np.ptp(case.history) else "the values never change"


def _rule_name(history: Adjusted) -> str:
    if history.seasons:
        return "seasonal naive"
    return "adjusted naive" if history.shift.any() else "naive"


class _LazyStatsmodels(ModuleType):
    """`statsmodels.api`, which imports the whole library, put off until more of it is needed."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_module(_STATSMODELS_HOMES.get(name, self.__name__)), name)


def import_statsforecast() -> None:
    """Import its models in half the usual time, without the libraries that no fit uses."""
    with _importing:
        if "statsforecast.models" in sys.modules:
            return
        wanted = {"dask.dataframe": None, "statsmodels.api": _LazyStatsmodels("statsmodels.api")}
        stand_ins: dict[str, Any] = {k: v for k, v in wanted.items() if k not in sys.modules}
        sys.modules.update(stand_ins)
        gc.disable()  # All that an import makes lives on, so searching it for garbage is in vain.
        try:
            import_module("statsforecast.models")
        finally:
            gc.freeze()
            gc.enable()
            for name in stand_ins:
                del sys.modules[name]


def _model(name: str, *arguments: Any, **options: Any) -> Any:
    import_statsforecast()  # Only the process that fits needs it.
    return getattr(sys.modules["statsforecast.models"], name)(*arguments, **options)


def stl_options(season: int) -> dict[str, int]:
    """STL's options to smooth every tenth of a window, as R does: far faster, and as good."""
    return dict.fromkeys(("trend_jump", "low_pass_jump"), 1 + season // 10)


def _ets(seasons: list[int]) -> Any:
    return _model("AutoETS", seasons[0]) if seasons else _model("AutoETS", model="ZZN")


def _mstl(seasons: list[int]) -> Any:
    if not seasons:
        return _ets([])
    return _model("MSTL", seasons, _ets([]), stl_kwargs=stl_options(seasons[0]))


def _seasonal(name: str) -> Callable[[list[int]], Any]:
    return lambda seasons: _model(name, season_length=min(seasons, default=1))


ETS = Classical("ETS", _ets)
THETA = Classical("Theta", _seasonal("AutoTheta"))
# With the season taken out first, the search for a model takes a tenth of the time.
ADJUSTED_ETS = Classical("ETS", _ets, keep="none")
STANDARD_THETA = Classical("Theta", _seasonal("Theta"))
# statsforecast's own bands for CES take twenty times its fit, and do not widen with the horizon.
CES = Classical("CES", _seasonal("AutoCES"), bands_from=ETS)
QUICK_CES = replace(CES, bands_from=ADJUSTED_ETS)
SARIMA = Classical("SARIMA", _seasonal("AutoARIMA"), slow=True)
MSTL = Classical("MSTL", _mstl, keep="all")
ARIMA = Classical("ARIMA", lambda _: DriftArima(), keep="none")
IMAPA = Classical("IMAPA", lambda _: _model("IMAPA"), keep="all", bands_from=ADJUSTED_ETS)
CLASSICAL = {"ets": ETS, "theta": THETA, "ces": CES, "sarima": SARIMA, "mstl": MSTL}


def with_smoothed_bands(
    cache: ForecastCache, cases: Sequence[Case], made: Sequence[Bands]
) -> list[Bands]:
    """The same points, with bands as wide as those of ETS."""
    smoothed = cache.forecasts(ADJUSTED_ETS, cases)
    return [_with_widths(own, ets) for own, ets in zip(made, smoothed, strict=True)]

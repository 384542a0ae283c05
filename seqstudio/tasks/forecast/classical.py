"""The classical methods, from statsforecast."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from seqstudio.core.processes import run_each
from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.adjustment import Adjusted, Leave, adjusted
from seqstudio.tasks.forecast.cycles import stl_shortcuts
from seqstudio.tasks.forecast.forecaster import Bench, Forecaster
from seqstudio.tasks.forecast.results import POINT, Bands, Case, Fallback

# Fewer values than this cannot settle a trend, let alone a season.
LEAST_VALUES = 8
_ROWS = ("mean", "lo-80", "hi-80", "lo-95", "hi-95")
# A fit that leaves the history's range by this many times its size has broken down.
_RUNAWAY = 20
# statsforecast holds the interpreter while it fits, and a process takes seconds to start.
_SERIES_WORTH_PROCESSES = 24

warnings.filterwarnings("ignore", module=r"stats(forecast|models)\.")


@dataclass(frozen=True)
class Classical(Forecaster):
    reads_covariates = "known ahead"

    title: str
    build: Callable[[list[int]], Any]
    """Makes a statsforecast model for the seasons that are left in the history."""
    leave: Leave = "short"
    bands_from: "Classical | None" = None
    slow: bool = False
    """Whether a fit takes seconds."""

    def predict_cases(self, bench: Bench, cases: Sequence[Case]) -> list[Bands]:
        fit = [case for case in cases if not _why_unfit(case)]
        plain = {}
        for case in fit:
            bench.monitor.check()
            plain[case] = adjusted(bench, case, self.leave)
        many = len(bench.table.series) >= _SERIES_WORTH_PROCESSES and len(fit) >= 8
        spread_out = many or (bench.monitor.beside_a_window and not self.slow)
        fitted = run_each(self._fit, list(plain.values()), spread_out, bench.monitor)
        made = {}
        for case, (bands, failure) in zip(fit, fitted, strict=True):
            made[case] = plain[case].restored(bands)
            if failure:
                rule = _rule_name(plain[case])
                bench.memo[Fallback, self, case] = [Fallback(self.title, rule, failure)]
        if self.bands_from:
            for case, other in zip(fit, bench.forecasts(self.bands_from, fit), strict=True):
                made[case] = made[case][POINT] + other - other[POINT]
        return [
            made[case] if case in made else rules.naive(case.history, 1, case.horizon)
            for case in cases
        ]

    def fallbacks(self, bench: Bench, case: Case) -> list[Fallback]:
        if reason := _why_unfit(case):
            return [Fallback(self.title, "naive", reason)]
        return bench.memo.get((Fallback, self, case), [])

    def _fit(self, plain: Adjusted) -> tuple[Bands, str]:
        """The model's forecast; or a naive rule's, and the reason."""
        horizon = len(plain.shift)
        values, level = plain.values, None if self.bands_from else [80, 95]
        fallback = rules.seasonal_naive(values, min(plain.seasons, default=1), horizon)
        if np.ptp(values) < 1e-9:
            return fallback, "nothing varies beside the season and covariates"
        model = self.build(plain.seasons)
        try:
            with np.errstate(all="ignore"):
                result = model.forecast(y=values, h=horizon, level=level)
        except Exception:  # statsforecast raises a bare Exception when no model fits.
            return fallback, "no model fitted the values"
        bands = np.array([result[row if level else "mean"] for row in _ROWS], np.float64)
        reach = _RUNAWAY * np.abs(values).max() * max(1, horizon / len(values))
        sane = np.isfinite(bands).all() and np.abs(bands[POINT]).max() < reach
        return (bands, "") if sane else (fallback, "the fit gave impossible values")


def _why_unfit(case: Case) -> str:
    """Why no model can be fitted to this history. Empty if one can."""
    if case.origin < LEAST_VALUES:
        return f"there are fewer than {LEAST_VALUES} values to fit"
    return "" if np.ptp(case.history) else "the values never change"


def _rule_name(plain: Adjusted) -> str:
    if plain.seasons:
        return "seasonal naive"
    return "adjusted naive" if plain.shift.any() else "naive"


def _model(name: str, *arguments: Any, **options: Any) -> Any:
    # The import takes seconds, and only the process that fits needs it.
    return getattr(import_module("statsforecast.models"), name)(*arguments, **options)


def load_library() -> None:
    _ets([])


def _ets(seasons: list[int]) -> Any:
    return _model("AutoETS", seasons[0]) if seasons else _model("AutoETS", model="ZZN")


def _mstl(seasons: list[int]) -> Any:
    if not seasons:
        return _ets([])
    return _model("MSTL", seasons, _ets([]), stl_kwargs=stl_shortcuts(seasons[0]))


def _seasonal(name: str) -> Callable[[list[int]], Any]:
    return lambda seasons: _model(name, season_length=min(seasons, default=1))


ETS = Classical("ETS", _ets)
THETA = Classical("Theta", _seasonal("AutoTheta"))
# statsforecast's own bands for CES take twenty times its fit, and do not widen with the horizon.
CES = Classical("CES", _seasonal("AutoCES"), bands_from=ETS)
SARIMA = Classical("SARIMA", _seasonal("AutoARIMA"), slow=True)
MSTL = Classical("MSTL", _mstl, leave="all")
ARIMA = Classical("ARIMA", lambda _: _model("ARIMA", (0, 1, 1), include_drift=True), leave="none")
CLASSICAL = {"ets": ETS, "theta": THETA, "ces": CES, "sarima": SARIMA, "mstl": MSTL}

"""`auto` for series with drivers and for new products.

Each member forecasts the baseline: the series without its drivers' effects or a borrowed season.
Those are then put back. Other series go to the members as they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Literal, NamedTuple

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.auto import Auto, Member
from seqstudio.tasks.forecast.effects import Baseline, Effects, effects_at, widened
from seqstudio.tasks.forecast.forecaster import NAIVE, ForecastCache, Forecaster
from seqstudio.tasks.forecast.new_products import BorrowedSeason, borrowed_season, widest_deviation
from seqstudio.tasks.forecast.results import POINT, Bands, Case, Fallback, normal_bands
from seqstudio.tasks.forecast.steady_level import SteadyLevel, steady_share

# How far a new product may drift in a season that it has not lived through, in logarithms.
_LAUNCH_DOUBT, _STEPS_WITH_NO_SEASON = 0.15, 12
_MAX_VALUES_OF_A_BORROWER = 72
_FEW_VALUES, _UNKNOWN_SEASON = 12, 0.25


@dataclass(frozen=True)
class AutoWithDrivers(Auto):
    """`Auto`, with the effects of drivers and the season of siblings round each member."""

    @property
    def covariates_used(self) -> Literal["known ahead"]:
        return "known ahead"

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        made = super().forecast(cache, cases)
        return [_narrowed(cache, case, bands) for case, bands in zip(cases, made, strict=True)]

    def members(self, cache: ForecastCache, case: Case) -> list[Member]:
        if not _is_split(cache, case):
            return super().members(cache, case)
        split = _split(cache, case)
        members = super().members(cache, split.baseline) or [Member("naive", NAIVE, 1)]
        if split.effects and (share := steady_share(cache, split.baseline)):
            total = sum(each.weight for each in members)
            members.append(Member("steady level", SteadyLevel(), total * share / (1 - share)))
        return [each._replace(method=_OnBaseline(each.method)) for each in members]

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        if not _is_split(cache, case):
            return super().fallbacks(cache, case)
        return Auto(self.with_chronos).fallbacks(cache, _split(cache, case).baseline)

    def notes(self, table: Table, series: Sequence[Series]) -> Iterator[str]:
        cache, borrowers = ForecastCache(table, Monitor(), {}), {}
        for each in series:
            case = Case(each, len(each.values), each.gap + self.horizon(table))
            if not each.stopped and (text := _describe_borrowing(cache, case)):
                borrowers[each] = text
        # What is said of other short histories is not true of these.
        others = [each for each in table.series if each not in borrowers]
        yield from super().notes(table.only(others), [s for s in series if s not in borrowers])
        for text in dict.fromkeys(borrowers.values()):
            names = [each.name for each, own in borrowers.items() if own == text]
            yield f"{listed(names, 3)}: {text}"


def _is_split(cache: ForecastCache, case: Case) -> bool:
    return bool(case.series.covariates or borrowed_season(cache, case))


def _narrowed(cache: ForecastCache, case: Case, bands: Bands) -> Bands:
    """A new product's bands, no wider than its changes so far suggest.

    From a handful of values, some members cannot rule out a hundredfold rise.
    """
    table = cache.table
    if not table.seasons or case.origin >= min(_FEW_VALUES, 2 * table.season):
        return bands
    baseline, effects, season = _split(cache, case)
    if baseline.history.min() <= 0 or bands[POINT].min() <= 0 or not effects.proportional:
        return bands
    doubt = np.hypot(_LAUNCH_DOUBT, season.doubt if season else _UNKNOWN_SEASON)
    deviation = np.hypot(widest_deviation(baseline.history, case.horizon), doubt)
    if effects.estimate:
        deviation = np.hypot(deviation, effects.estimate.doubt)
    widest = bands[POINT] * np.exp(normal_bands(np.zeros(case.horizon), deviation).clip(-10, 10))
    return np.where(abs(widest - bands[POINT]) < abs(bands - bands[POINT]), widest, bands)


def _describe_borrowing(cache: ForecastCache, case: Case) -> str:
    season, borrowed = borrowed_season(cache, case), []
    if follows := season and season.is_followed:
        borrowed.append("the season")
    if case.origin < _MAX_VALUES_OF_A_BORROWER and effects_at(cache, case).are_borrowed:
        borrowed.append("the effects of drivers")
    if not (season or borrowed):
        return ""
    sentences = ["The history is short, so the bands are wider."]
    if borrowed:
        sentences.append(f"The forecast borrows {' and '.join(borrowed)} from similar series.")
    if season and not follows:
        sentences.append("It borrows no season, as none that the others have clearly fits.")
    return " ".join(sentences)


class _Split(NamedTuple):
    """A case as the members get it, and what was taken out."""

    baseline: Case
    effects: Effects
    season: BorrowedSeason | None


@dataclass(frozen=True)
class _OnBaseline(Forecaster):
    """A method that forecasts the baseline, with the rest put back."""

    method: Forecaster

    def forecast(self, cache: ForecastCache, cases: Sequence[Case]) -> list[Bands]:
        splits = [_split(cache, case) for case in cases]
        made = cache.forecasts(self.method, [each.baseline for each in splits])
        return [_joined(cache.table, *each) for each in zip(splits, made, strict=True)]

    def fallbacks(self, cache: ForecastCache, case: Case) -> list[Fallback]:
        return self.method.fallbacks(cache, _split(cache, case).baseline)


def _split(cache: ForecastCache, case: Case) -> _Split:
    if (key := (_split, case)) not in cache.entries:
        series, origin, horizon = case
        effects, season = effects_at(cache, case), borrowed_season(cache, case)
        values = effects.take_out(series.values[:origin])
        name = series.name
        if season and season.is_followed:
            # Under its own name it would be forecast with its siblings, and get their season twice.
            values, name = values / season.factors[:origin], f"{name}, less its season"
        # Chronos-2 may find more in a number, such as the weather, than a curve can hold.
        drivers = effects.estimate.drivers if effects.estimate else ()
        numbers = {each.name for each in drivers if each.role == "number"}
        covariates = tuple(each for each in series.covariates if each.name in numbers)
        own = {each.name: getattr(series, each.name) for each in fields(Series)}
        baseline = replace(Baseline(**own), name=name, values=values, covariates=covariates)
        cache.entries[key] = _Split(Case(baseline, origin, horizon), effects, season)
    return cache.entries[key]


def _joined(table: Table, split: _Split, bands: Bands) -> Bands:
    _, origin, horizon = split.baseline
    season, effects = split.season, split.effects
    if season or effects.are_borrowed:
        cycle = max(table.seasons, default=_STEPS_WITH_NO_SEASON)
        ahead = np.minimum(np.arange(1, horizon + 1) / cycle, 1)
        doubt = _LAUNCH_DOUBT * np.sqrt(max(0, 1 - origin / cycle) * ahead)
        if season:
            bands, doubt = bands * season.factors[origin:], np.hypot(doubt, season.doubt)
        bands = widened(bands, doubt, in_logs=True)
    return effects.restored(bands)

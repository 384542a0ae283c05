"""What each driver does to a series: one estimate for forecasts, scenarios and the text shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import figure
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.drivers import LOWEST_PRICE, RIVALS, Driver, driver_terms, own_price
from seqstudio.tasks.forecast.estimation import Estimate, TableCache, estimate
from seqstudio.tasks.forecast.results import POINT, Bands, Case, normal_bands

NO_CLEAR_EFFECT = "No clear effect"
_DEVIATIONS_IN_THE_RANGE = 1.96
_DEARER = 1.1
# Dividing by a smaller factor, such as that of a closed day, would blow the noise up.
_LEAST_FACTOR = 0.5
_MAX_LOG = 10


@dataclass(frozen=True, eq=False)
class DriverEffect:
    """One driver of a series or a total, as people read it."""

    name: str
    is_flag: bool
    planned: np.ndarray
    """Its values over the forecast's steps. An assumed flag is the share of steps that have it."""
    text: str
    size: float
    """What `text` says, as a share (0.38) if `proportional`, or else in the series' units."""
    low: float
    high: float
    """The 95% range of the size."""
    proportional: bool
    assumed: str = ""
    """What was assumed where the table has no plan. Empty if it has one for every step."""
    editable: bool = True
    """Holidays are not, nor the prices of other products."""


class Baseline(Series):
    """A series with its effects already taken out."""


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of a series' drivers, from its first step to the end of a forecast."""

    origin: int
    horizon: int
    estimate: Estimate | None = None
    gap: int = 0
    """The steps after the origin that come before the forecast's first."""
    reached: float | None = None
    """The last value of a running total, on whose increments the effects act."""

    @property
    def proportional(self) -> bool:
        return not self.estimate or self.estimate.proportional

    @property
    def are_borrowed(self) -> bool:
        """Whether there are any, and they are the siblings' alone."""
        return bool(
            self.estimate and self.estimate.is_borrowed and any(self.estimate.sizes.values())
        )

    @cached_property
    def drivers(self) -> list[DriverEffect]:
        return describe_effects([self])

    @cached_property
    def by_step(self) -> np.ndarray:
        """The factor if `proportional`, or else the shift, against a step with usual drivers."""
        return _factors(self._sums) if self.proportional else self._sums

    def __bool__(self) -> bool:
        """Whether any step is moved."""
        return bool(self._sums.any())

    def take_out(self, values: np.ndarray) -> np.ndarray:
        """The series' first values, as they would have been with usual drivers."""
        effect = self.by_step[: len(values)]
        if not self.proportional:
            return values - effect
        if not self.estimate or effect.min(initial=1) >= _LEAST_FACTOR:
            return values / effect
        baseline = self.estimate.baseline
        baseline = np.pad(baseline, (0, max(0, len(values) - len(baseline))), "edge")[: len(values)]
        return baseline + (values - baseline * effect) / np.maximum(effect, _LEAST_FACTOR)

    def put_back(self, values: np.ndarray, start: int) -> np.ndarray:
        """The reverse of `take_out`, for values or bands from the index `start` on."""
        effect = self.by_step[start : start + values.shape[-1]]
        return values * effect if self.proportional else values + effect

    def restored(self, bands: Bands) -> Bands:
        """A forecast of `take_out`'s values, with the effects and the doubt about them put in."""
        if not self.estimate:
            return bands
        bands = self.put_back(bands, self.origin)
        if self.proportional:
            # On a nearly closed day the noise falls less than the values, as that of counts does.
            stretch = np.sqrt(np.maximum(_LEAST_FACTOR / self.by_step[self.origin :], 1))
            bands = bands[POINT] + (bands - bands[POINT]) * stretch
        return widened(bands, self.estimate.doubt, self.proportional)

    def planned(self) -> dict[str, np.ndarray]:
        """Each driver's values over the forecast's steps, from the table or as assumed."""
        drivers = self.estimate.drivers if self.estimate else ()
        return {each.name: each.values[self.origin + self.gap :] for each in drivers}

    def apply(self, points: np.ndarray, changed: Mapping[str, np.ndarray]) -> np.ndarray:
        """The forecast, or its bands, with other values for some drivers over its steps."""
        if not (found := self.estimate):
            return points
        planned = self.planned()
        edited = planned | {
            name: np.where(np.isnan(values), planned[name], values)
            for name, values in changed.items()
            if name in planned
        }
        before, after = (found.sum(driver_terms(found.drivers, v)) for v in (planned, edited))
        change = after - before
        if self.reached is None:
            return points * _factors(change) if self.proportional else points + change
        gains = np.diff(points, prepend=self.reached)
        changed_gains = gains * _factors(change) if self.proportional else gains + change
        return points + np.cumsum(changed_gains.clip(0) - gains, axis=-1)

    @cached_property
    def _sums(self) -> np.ndarray:
        return self.estimate.sums if self.estimate else np.zeros(self.origin + self.horizon)


def widened(bands: Bands, deviation: np.ndarray, in_logs: bool) -> Bands:
    """The bands with a further, independent error."""
    point = bands[POINT]
    extra = normal_bands(np.zeros(len(point)), deviation)
    extra = np.abs(point) * (_factors(extra) - 1) if in_logs else extra
    return point + np.sign(normal_bands(np.zeros(1), np.ones(1))) * np.hypot(bands - point, extra)


def _factors(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(logs, -_MAX_LOG, _MAX_LOG))


def effects_at(cache: TableCache, case: Case) -> Effects:
    """The effects as they could be known at the case's origin."""
    if not case.series.covariates or isinstance(case.series, Baseline):
        return Effects(case.origin, case.horizon)
    if (key := (effects_at, case)) not in cache.entries:
        cache.entries[key] = Effects(case.origin, case.horizon, estimate(cache, case))
    return cache.entries[key]


def estimate_effects(
    table: Table, horizon: int, entries: dict[Any, Any] | None = None
) -> Mapping[Series, Effects]:
    """The effects in each series' forecast. `entries` is a request's cache, which may have them."""
    cache = SimpleNamespace(
        table=table, monitor=Monitor(), entries={} if entries is None else entries
    )
    found = {}
    for each in table.series:
        effects = effects_at(cache, Case(each, len(each.values), horizon + each.gap))
        reached = float(each.history()[-1]) if each.kind == "running total" else None
        found[each] = replace(effects, gap=each.gap, reached=reached)
    return found


def rival_prices(
    effects: Mapping[Series, Effects], changed: Mapping[Series, Mapping[str, np.ndarray]]
) -> dict[Series, np.ndarray]:
    """The values of the driver `RIVALS`, for each series whose rivals' prices were changed."""
    rises = {}
    for series, own in changed.items():
        if (price := own_price(series)) and price.name in own:
            ratios = own[price.name] / effects[series].planned()[price.name]
            rises[series.name] = np.log(ratios.clip(LOWEST_PRICE))
    moved = {}
    for series, each in effects.items():
        rivals = each.estimate.rivals if each.estimate else ()
        if logs := [rises[name] for name in rivals if name in rises]:
            moved[series] = each.planned()[RIVALS] * np.exp(np.sum(logs, axis=0) / len(rivals))
    return moved


def describe_effects(several: Sequence[Effects]) -> list[DriverEffect]:
    """The drivers of the sum of some series. Each series counts by its size."""
    members: dict[str, list[tuple[Effects, Estimate, Driver]]] = {}
    for effects in several:
        if found := effects.estimate:
            for driver in found.drivers:
                members.setdefault(driver.name, []).append((effects, found, driver))
    rows = [_describe(own) for own in members.values()]
    return [row for row in rows if row.name != RIVALS or row.text != NO_CLEAR_EFFECT]


def _describe(members: Sequence[tuple[Effects, Estimate, Driver]]) -> DriverEffect:
    first = members[0][2]
    step = _round_step(float(np.median([driver.high - driver.low for *_, driver in members])))
    proportional = all(found.proportional for _, found, _ in members)
    sizes = np.array([_response(found, driver, step) for _, found, driver in members])
    weights = np.array([found.level if found.proportional else 1 for _, found, _ in members])
    size, low, high = weights @ sizes / ((weights.sum() or 1) if proportional else 1)
    if (doubtful := low < 0 < high) and weights @ (sizes[:, 0] != 0) < weights.sum() / 2:
        size = 0
    text = _text(first, size, step, proportional)
    if doubtful and text != NO_CLEAR_EFFECT:
        text += ", though that is far from sure"
    planned = np.array([each.planned()[first.name] for each, *_ in members])
    assumed = [driver.assumed[each.gap :] for each, _, driver in members]
    return DriverEffect(
        first.name,
        all(driver.role == "flag" and driver.is_binary for *_, driver in members),
        planned.mean(axis=0),
        text,
        float(size),
        float(low),
        float(high),
        proportional,
        _assumption(first, planned[np.array(assumed)]),
        first.is_editable,
    )


def _response(found: Estimate, driver: Driver, step: float) -> np.ndarray:
    """The size of the change that the text names, and the two ends of its range."""
    if driver.role == "holiday":
        change = found.typical_holiday
    else:
        after = {"flag": 1, "price": driver.usual * _DEARER, "number": driver.usual + step}
        columns = driver.terms(np.array([after[driver.role]], float))
        change = {term: float(column[0]) for term, column in columns.items()}
    centre, deviation = found.spread(change)
    size, reach = float(found.sum(change)), _DEVIATIONS_IN_THE_RANGE * deviation
    sizes = np.array([size, min(size, centre - reach), max(size, centre + reach)])
    return _factors(sizes) - 1 if found.proportional else sizes


def _round_step(span: float) -> float:
    """A power of ten that is a fair part of a driver's range."""
    return float(10 ** np.floor(np.log10(span / 2))) if span else 1


def _text(driver: Driver, size: float, step: float, proportional: bool) -> str:
    if abs(size) < (0.0005 if proportional else 1e-12):
        return NO_CLEAR_EFFECT
    amount = f"{abs(size):.{int(abs(size) < 0.01)}%}" if proportional else figure(abs(size))
    if driver.role == "price":
        when = f"{_DEARER - 1:.0%} dearer"
        when = f"With others {when}, it" if driver.name == RIVALS else when
        return f"{when} sells {amount} {'more' if size > 0 else 'less'}"
    subject = {"number": f"A rise of {figure(step)}", "holiday": "A public holiday"}
    if driver.name.casefold() in ("promo", "promotion"):
        subject["flag"] = "A promotion"
    verb = "adds" if size > 0 else "takes off"
    return f"{subject.get(driver.role, f'“{driver.name}”')} {verb} {amount}"


def _assumption(driver: Driver, values: np.ndarray) -> str:
    if not len(values):
        return ""
    if driver.role == "price":
        return f"Assumed to stay at its recent regular level, {figure(values.mean())}"
    if driver.role == "flag":
        return f"Assumed to be on as often as usual, {values.mean():.0%} of the time"
    return f"Assumed to be as usual, {figure(values.mean())} on average"

"""A series' drivers as terms of a regression, with what is assumed where the table has no plan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from seqstudio.data.tables import keywords
from seqstudio.data.tables.options import HOLIDAYS
from seqstudio.data.tables.series import Covariate, Series, Table, interpolated
from seqstudio.tasks.forecast.results import Case

Role = Literal["flag", "price", "number", "holiday"]

RIVALS = "Other products’ prices"
"""The driver that is made from the prices of the products sold beside a series."""

# How large an effect may well be, in logarithms, before any data is seen.
_PRIOR_DEVIATIONS = {"flag": 1.0, "price": 3.0, "number": 1.5, "holiday": 1.5}
_PRIOR_DEVIATION_OF_A_PAIR, _MAX_PAIRS = 1.5, 3
_LEAST_SHARE = 0.8
# A price of nothing has no logarithm.
LOWEST_PRICE = 0.05
_RECENT_STEPS, _STEPS_FOR_A_PRICE = 26, 7
# Autocorrelation below this is no reason to carry the last value on.
_LEAST_PERSISTENCE = 0.5
# A weekday is quiet if it has less than this share of the busy days' values.
_QUIET = 0.6
_DAY = np.timedelta64(1, "D")


class Term(NamedTuple):
    """A column of the regression. It is zero at an ordinary step."""

    driver: str
    part: str
    """Empty for the driver's main effect."""
    family: str = ""
    """Terms of one family, such as the named holidays, learn how large they are from each other."""
    flag: str = ""
    """For a price, the flag during which this is added to its main effect."""


@dataclass(frozen=True, eq=False)
class Driver:
    """A covariate from the series' first step to the end of the horizon, with no gaps."""

    name: str
    column: str
    role: Role
    values: np.ndarray
    assumed: np.ndarray
    """Whether each value after the origin is an assumption."""
    usual: float
    """The value at which it has no effect."""
    low: float
    high: float
    """The range of its history."""

    def prior_variance(self, term: Term) -> float:
        return (_PRIOR_DEVIATION_OF_A_PAIR if term.flag else _PRIOR_DEVIATIONS[self.role]) ** 2

    @property
    def is_editable(self) -> bool:
        return self.role != "holiday" and self.name != RIVALS

    @property
    def is_binary(self) -> bool:
        """Whether all the values that the table gives are yes or no."""
        given = np.append(
            self.values[: -len(self.assumed)], self.values[-len(self.assumed) :][~self.assumed]
        )
        return bool(np.mean(np.isin(given, (0, 1))) > 0.98)

    @property
    def is_outcome(self) -> bool:
        """Whether it is neither planned nor the user's to set, like visitors or past weather."""
        unplanned = self.role == "number" and bool(self.assumed.all())
        return unplanned and not keywords.PROMOTION.search(self.name)

    def terms(self, values: np.ndarray) -> dict[Term, np.ndarray]:
        """Its columns for any values. The bend of an effect is not carried past those seen."""
        line = {Term(self.name, ""): self._scaled(values)}
        if self.role != "number":
            return line
        seen = self._scaled(values.clip(self.low, self.high))
        return line | {Term(self.name, "bend", f"bend of {self.name}"): seen**2}

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        if self.role == "price":
            return np.log(np.maximum(values / self.usual, LOWEST_PRICE))
        if self.role == "number":
            return (values - self.usual) / (self.high - self.low or np.inf)
        return values - self.usual


def read_drivers(table: Table, case: Case, rivals: Sequence[Series]) -> list[Driver]:
    """The drivers as they were known at the origin."""
    drivers = []
    for covariate in (*case.series.covariates, *_rival_prices(case, rivals)):
        values = covariate.as_of(case.origin, 0, case.origin + case.horizon)
        if np.isnan(values[: case.origin]).all():
            continue
        role = _role(covariate, values[: case.origin])
        if role == "price":
            values = np.where(values > 0, values, np.nan)
        past, planned = interpolated(values[: case.origin]), values[case.origin :]
        if (assumed := np.isnan(planned)).any():
            planned = np.where(assumed, _assumption(table, case, role, past, planned), planned)
        usual = float(np.median(past))
        if role in ("flag", "holiday"):
            usual = 0
        values, low, high = np.append(past, planned), past.min(), past.max()
        drivers.append(
            Driver(covariate.name, covariate.column, role, values, assumed, usual, low, high)
        )
    return drivers


def own_price(series: Series) -> Covariate | None:
    """The first covariate that is named like a price."""
    return next((each for each in series.covariates if keywords.PRICE.search(each.name)), None)


def _rival_prices(case: Case, rivals: Sequence[Series]) -> Iterator[Covariate]:
    """The geometric mean of the rivals' prices, each as a share of its usual one."""
    series, origin, horizon = case
    logs = np.full((len(rivals), origin + horizon), np.nan)
    for row, rival in zip(logs, rivals, strict=True):
        offset, price = series.first - rival.first, own_price(rival)
        if price and (before := min(origin + offset, len(rival.values))) > 0:
            values = price.as_of(before, 0, origin + horizon + offset)
            values = np.log(np.where(values > 0, values, np.nan))
            if len(known := values[:before][~np.isnan(values[:before])]):
                row[max(0, -offset) :] = values[max(0, offset) :] - np.median(known)
    if (counts := np.sum(~np.isnan(logs), axis=0)).any():
        index = np.exp(np.nansum(logs, axis=0) / np.where(counts, counts, np.nan))
        yield Covariate(RIVALS, RIVALS, index, horizon)


def _role(covariate: Covariate, past: np.ndarray) -> Role:
    known = past[~np.isnan(past)]
    if covariate.column == HOLIDAYS:
        return "holiday"
    if 0 <= known.min() <= known.max() <= 1 and np.mean(known % 1 == 0) >= _LEAST_SHARE:
        return "flag"
    if keywords.PRICE.search(covariate.name) and np.mean(known > 0) >= _LEAST_SHARE:
        return "price"
    return "number"


def _assumption(
    table: Table, case: Case, role: Role, past: np.ndarray, planned: np.ndarray
) -> np.ndarray:
    """The regular price; or what is usual for the season, reached from the latest value."""
    known = np.flatnonzero(~np.isnan(planned))
    values = np.append(past, planned[known])
    if role == "price":
        return np.full(case.horizon, np.median(values[-_STEPS_FOR_A_PRICE:]))
    cycle = _usual_cycle(table, case, past)
    rest = past - cycle[: len(past)]
    recent = rest[-max(_RECENT_STEPS, 2 * table.season) :].mean()
    rest = rest - rest.mean()
    persistence = rest[1:] @ rest[:-1] / (rest @ rest or 1)
    usual = recent + cycle
    if persistence >= _LEAST_PERSISTENCE:
        last = len(past) + int(known.max(initial=-1))
        fading = persistence ** np.abs(np.arange(len(usual)) - last)
        usual += (values[-1] - usual[last]) * fading
    return usual[len(past) :].clip(values.min(), values.max())


def _usual_cycle(table: Table, case: Case, past: np.ndarray) -> np.ndarray:
    """A driver's own season, if it clearly has one, as a promotion every Friday does."""
    positions = case.series.positions(0, case.origin + case.horizon)
    cycle = np.zeros(len(positions))
    for season in table.seasons:
        if len(past) < 2 * season:
            break
        phases = table.calendar.phases(positions, season, case.series.first + case.origin)
        own, rest = phases[: len(past)], past - past.mean() - cycle[: len(past)]
        count = phases.max() + 1
        means = np.bincount(own, rest, count) / np.maximum(np.bincount(own, None, count), 1)
        noise = np.var(rest - means[own]) * season / (len(past) - season)
        if (signal := np.var(means[own])) > 2 * noise:
            cycle += means[phases] * (1 - noise / signal)
    return cycle


def all_terms(table: Table, case: Case, drivers: list[Driver]) -> dict[Term, np.ndarray]:
    """The columns of all the drivers."""
    references = set(_reference_words(drivers, case.origin))
    terms = driver_terms(drivers, {each.name: each.values for each in drivers})
    for driver in drivers:
        if driver.role == "holiday":
            terms |= _holiday_terms(table, case, driver)
    return {term: column for term, column in terms.items() if term.driver not in references}


def driver_terms(
    drivers: Iterable[Driver], values: Mapping[str, np.ndarray]
) -> dict[Term, np.ndarray]:
    """The columns for any values of the drivers, but for holidays.

    A price cut that is advertised sells more than the two apart, so a price pairs with each flag.
    """
    terms: dict[Term, np.ndarray] = {}
    prices, flags = [], []
    for driver in drivers:
        if driver.role != "holiday":
            terms |= driver.terms(values[driver.name])
        if driver.role == "price" and driver.is_editable:
            prices.append(driver.name)
        elif driver.role == "flag" and driver.name == driver.column:
            flags.append(driver.name)
    for price, flag in product(prices[:1], flags[:_MAX_PAIRS]):
        terms[Term(price, "pair", flag=flag)] = terms[Term(price, "")] * values[flag]
    return terms


def _reference_words(drivers: list[Driver], origin: int) -> Iterator[str]:
    """The commonest word of each column that always has one. The others are measured from it."""
    for column in {each.column for each in drivers if each.name != each.column}:
        words = [each for each in drivers if each.column == column]
        if np.allclose(sum(each.values[:origin] for each in words), 1):
            yield max(words, key=lambda each: each.values[:origin].sum()).name


def _holiday_terms(table: Table, case: Case, driver: Driver) -> dict[Term, np.ndarray]:
    """What all holidays do, how each differs by name, and the same for the days beside them."""
    series, counts = case.series, driver.values
    positions = series.positions(0, len(counts))
    days = table.calendar.times(positions).astype("M8[D]")
    by_day = len(days) > 1 and np.median(np.diff(days)) <= _DAY
    quiet = _is_quiet(series, case.origin, days) if by_day else np.zeros(len(days), bool)
    terms = {Term(driver.name, ""): counts * ~quiet, Term(driver.name, "quiet day"): counts * quiet}

    labels = next(c.labels for c in series.covariates if c.name == driver.name)
    steps_by_name: dict[str, list[int]] = {}
    for step in np.flatnonzero(counts).tolist():
        for name in labels.get(int(positions[step]), "").split("; "):
            steps_by_name.setdefault(name, []).append(step)
    units, ordinary = days.astype(int) if by_day else positions, (counts == 0) & ~quiet
    for name, steps in steps_by_name.items():
        own = units[steps]
        terms[Term(driver.name, name, "holidays")] = np.isin(units, own) * 1.0
        for side, offset in (("before", -1), ("after", 1)):
            beside = np.isin(units, own + offset) & ordinary
            terms[Term(driver.name, f"{side} {name}", "beside holidays")] = beside * 1.0
    return terms


def _is_quiet(series: Series, origin: int, days: np.ndarray) -> np.ndarray:
    """Whether each step is on a weekday with little to lose, such as an office's Sunday."""
    weekdays, values = days.astype(int) % 7, series.values[:origin]
    known = ~np.isnan(values)
    seen = np.bincount(weekdays[:origin][known], minlength=7)
    means = np.bincount(weekdays[:origin][known], np.abs(values[known]), 7) / np.maximum(seen, 1)
    return (means < _QUIET * np.median(means[seen > 0]))[weekdays]

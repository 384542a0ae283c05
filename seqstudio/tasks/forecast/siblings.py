"""A series' siblings, which are the table's other series of the same column, and their effects."""

from collections.abc import Iterable, Sequence

import numpy as np

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.drivers import own_price

# More say little more, and the first series shown would wait for them all.
_MAX_SIBLINGS = 24
# Siblings are taken to differ by this share of their effect, until enough of them show otherwise.
_USUAL_DIFFERENCE, _SIBLINGS_IN_THAT_BELIEF = 0.3, 2
_LEAST_DIFFERENCE = 0.1
# A key names products if their prices differ by this much, in logarithms.
_PRICES_OF_PRODUCTS = 0.1
_FIRST_PRICES = 8


class Siblings:
    """The table's series, by name and by key."""

    def __init__(self, table: Table) -> None:
        self._by_name = {(each.name, each.first): each for each in table.series}
        groups: dict[tuple[str, int, str], list[Series]] = {}
        for each in table.series:
            for key in _group_keys(each):
                groups.setdefault(key, []).append(each)
        self._groups = {key: _sample(group) for key, group in groups.items()}
        self._product_key = _product_key(table.series)
        outlets: dict[tuple[str, ...], list[Series]] = {}
        for each in table.series:
            outlets.setdefault(self._outlet(each), []).append(each)
        self._outlets = {key: _sample(group) for key, group in outlets.items()}

    def original(self, series: Series) -> Series:
        """The table's own series, of which this may be a cleaned copy."""
        found = self._by_name.get((series.name, series.first), series)
        return found if found.covariates == series.covariates else series

    def groups(self, series: Series) -> list[list[Series]]:
        """Those that share each of its keys, and last those of its column. Any may be empty."""
        groups = (self._groups.get(key, []) for key in _group_keys(series))
        return [[each for each in group if each.name != series.name] for group in groups]

    def rivals(self, series: Series) -> list[Series]:
        """The other products that are sold in the same place, if prices are planned."""
        if self._product_key is None or not ((price := own_price(series)) and price.lead):
            return []
        beside = self._outlets.get(self._outlet(series), [])
        return [each for each in beside if each.name != series.name]

    def _outlet(self, series: Series) -> tuple[str, ...]:
        keys = (key for index, key in enumerate(series.keys) if index != self._product_key)
        return series.column, *keys


def _product_key(series: Sequence[Series]) -> int | None:
    """The index of the key along which prices differ most, if they do."""
    logs: dict[Series, float] = {}
    for each in series:
        if (price := own_price(each)) and len(first := price.values[price.values > 0]):
            logs[each] = float(np.log(np.median(first[:_FIRST_PRICES])))
    spreads = []
    for index in range(min((len(each.keys) for each in logs), default=0)):
        groups: dict[str, list[float]] = {}
        for each, log in logs.items():
            groups.setdefault(each.keys[index], []).append(log)
        spreads.append(np.std([np.mean(group) for group in groups.values()]))
    return int(np.argmax(spreads)) if max(spreads, default=0) >= _PRICES_OF_PRODUCTS else None


def _group_keys(series: Series) -> Iterable[tuple[str, int, str]]:
    yield from ((series.column, index, key) for index, key in enumerate(series.keys))
    yield series.column, -1, ""


def _sample(group: list[Series]) -> list[Series]:
    """At random, since every tenth series may well be of one product."""
    if len(group) <= _MAX_SIBLINGS:
        return group
    chosen = np.random.default_rng(0).choice(len(group), _MAX_SIBLINGS, replace=False)
    return [group[index] for index in sorted(chosen)]


def pool(
    estimates: Sequence[tuple[float, float]], wide: tuple[float, float]
) -> tuple[float, float]:
    """The mean and variance of what to expect of one more series, from its siblings' estimates.

    Each estimate is a size and its variance. It is a random-effects meta-analysis, which
    starts from the belief `wide`.
    """
    if not estimates:
        return wide
    sizes, variances = np.array(estimates).T
    weights = 1 / (variances + np.median(variances))
    mean = weights @ sizes / weights.sum()
    count = weights.sum() ** 2 / (weights @ weights)
    scatter = weights @ (sizes - mean) ** 2 / weights.sum() * count
    excess = max(scatter - (count - 1) * (weights @ variances) / weights.sum(), 0)
    usual = _USUAL_DIFFERENCE**2 * mean**2 + variances.min() / 2
    between = (excess + _SIBLINGS_IN_THAT_BELIEF * usual) / (count - 1 + _SIBLINGS_IN_THAT_BELIEF)
    between = max(between, (_LEAST_DIFFERENCE * mean) ** 2)
    weights = 1 / (variances + between)
    precision = weights.sum() + 1 / wide[1]
    return (weights @ sizes + wide[0] / wide[1]) / precision, between + 1 / precision

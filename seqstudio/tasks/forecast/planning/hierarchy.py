"""The totals of a table over every combination of its keys, and the tree that they form."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.forecaster import seasonal_naive
from seqstudio.tasks.forecast.planning.plan import ALL, Node
from seqstudio.tasks.forecast.results import POINT


def node_of(series: Series) -> Node:
    """The node that stands for a series."""
    return Node(series.column, series.keys)


def limits(series: Series) -> tuple[float, float]:
    """The least and greatest forecast. One that was never negative gets no negative one."""
    low, high = series.bounds
    return max(low, 0) if np.nanmin(series.values) >= 0 else low, high


def filled(series: Series, season: int) -> np.ndarray:
    """A series' values up to its first forecast, with an estimate for each that is missing."""
    history = series.history()
    if not series.gap:
        return history
    if series.stopped and series.kind == "amount":
        return np.append(history, np.zeros(series.gap))
    lag = season if series.kind == "amount" else 1
    return np.append(history, seasonal_naive(history, lag, series.gap)[POINT])


def summed(name: str, parts: Sequence[Series], season: int) -> Series:
    """The total of some series. A step is missing only if it is in all of them."""
    first, start = min(each.first for each in parts), parts[0].end + parts[0].gap
    values, known = np.zeros(start - first), np.zeros(start - first, bool)
    for each in parts:
        values[each.first - first :] += filled(each, season)
        known[each.first - first : each.end - first] |= ~np.isnan(each.values)
    length = int(np.flatnonzero(known)[-1]) + 1
    values = np.where(known, values, np.nan)[:length]
    gap = start - first - length
    return Series(name, values, first, column=parts[0].column, kind=parts[0].kind, gap=gap)


class Hierarchy:
    """A table's series and totals. Nested keys, like state and region, give no level twice.

    Readings have no totals, and nor have series that are forecast for different dates.
    """

    def __init__(self, table: Table, totals: bool = True) -> None:
        self.table = table
        self.leaves = [node_of(each) for each in table.series]
        counts = Counter(leaf.column for leaf in self.leaves)
        self._summed_columns = {column for column, count in counts.items() if count > 1}
        members: dict[Node, list[int]] = defaultdict(list)
        on_same_dates = len({each.end + each.gap for each in table.series}) == 1
        for level in self._levels() if totals and on_same_dates else ():
            for index, leaf in enumerate(self.leaves):
                if table.series[index].kind != "reading" and leaf.column in self._summed_columns:
                    members[_at_level(leaf, level)].append(index)
        members |= {leaf: [index] for index, leaf in enumerate(self.leaves)}
        self.members = {node: np.array(own) for node, own in members.items()}
        """The numbers of the series in each node."""
        self.nodes = list(self.members)
        """The totals, broadest first, and then the series in the table's order."""
        self.index = {node: index for index, node in enumerate(self.nodes)}
        self._histories: dict[Node, Series] = {}

    @property
    def totals(self) -> list[Node]:
        return self.nodes[: len(self.nodes) - len(self.leaves)]

    @cached_property
    def sums(self) -> csr_array:
        """The summing matrix, (nodes, series)."""
        starts = np.cumsum([0, *map(len, self.members.values())])
        return csr_array((np.ones(starts[-1]), np.concatenate([*self.members.values()]), starts))

    def series(self, node: Node) -> list[Series]:
        return [self.table.series[index] for index in self.members[node]]

    def held_by(self, node: Node) -> list[int]:
        """The numbers of a node's series, also of a total that is not among the nodes."""
        if node in self.members:
            return self.members[node].tolist()
        return [index for index, leaf in enumerate(self.leaves) if node.holds(leaf)]

    def history(self, node: Node) -> Series:
        """A node's series. That of a total is the sum of its parts."""
        if not node.is_total:
            return self.table.series[self.members[node][0]]
        if node not in self._histories:
            self._histories[node] = summed(self.name(node), self.series(node), self.table.season)
        return self._histories[node]

    def name(self, node: Node) -> str:
        """A name that stands alone: "North / All"."""
        if not node.is_total:
            return self.history(node).name
        keys = " / ".join(ALL if key is None else key for key in node.keys)
        keys = ALL if set(node.keys) == {None} else keys
        return f"{keys}: {node.column}" if len(self._summed_columns) > 1 else keys

    def roots(self) -> list[Node]:
        """The top of the tree: each column's grand total, or its series if it has none."""
        tops = (Node(leaf.column, (None,) * len(leaf.keys)) for leaf in self.leaves)
        pairs = zip(tops, self.leaves, strict=True)
        return list(dict.fromkeys(top if top in self.members else leaf for top, leaf in pairs))

    def children(self, node: Node, order: Sequence[str] = ()) -> list[Node]:
        """The parts of a total, by the first key in `order`, or in the table, that it sums over."""
        keys = self.table.keys
        ranked = [keys.index(key) for key in (*order, *self._broadest_first)]
        if (split := next((key for key in ranked if node.keys[key] is None), None)) is None:
            return []
        kept = [index for index, key in enumerate(node.keys) if key is not None]
        level = self._closed((*kept, split))
        return list(dict.fromkeys(_at_level(self.leaves[i], level) for i in self.members[node]))

    @cached_property
    def _broadest_first(self) -> list[str]:
        """The keys in the table's order, but none before one that it is nested in."""
        keys = self.table.keys
        depth = {key: len(self._closed((index,))) for index, key in enumerate(keys)}
        ordered = []
        for index in range(len(keys)):
            ordered += sorted(
                (keys[each] for each in self._closed((index,))), key=depth.__getitem__
            )
        return list(dict.fromkeys(ordered))

    @cached_property
    def _nested_in(self) -> dict[int, set[int]]:
        """For each key, those that it settles: a region lies in one state."""
        rows, count = {leaf.keys for leaf in self.leaves}, len(self.table.keys)

        def distinct(*keys: int) -> int:
            return len({tuple(row[key] for key in keys) for row in rows})

        return {
            key: {other for other in range(count) if distinct(key, other) == distinct(key)}
            for key in range(count)
        }

    def _closed(self, level: Sequence[int]) -> frozenset[int]:
        return frozenset(other for key in level for other in self._nested_in[key])

    def _levels(self) -> Iterator[frozenset[int]]:
        """Each set of keys that a total keeps."""
        count = len(self.table.keys)
        subsets = (each for size in range(count) for each in combinations(range(count), size))
        for level in sorted(dict.fromkeys(map(self._closed, subsets)), key=len):
            if len(level) < count:
                yield level


def _at_level(leaf: Node, level: frozenset[int]) -> Node:
    return Node(leaf.column, tuple(key if i in level else None for i, key in enumerate(leaf.keys)))

"""The groups of a table's series that are forecast together, and learn from each other.

A group depends on the table alone, so a forecast is the same whichever series are asked for.
"""

from collections import defaultdict
from collections.abc import Sequence

from seqstudio.data.tables.series import Series, Table, varies
from seqstudio.tasks.forecast.forecaster import ForecastCache
from seqstudio.tasks.forecast.results import Case

# Larger groups gain little, and the first series shown waits for the whole of its group.
_MAX_SERIES, _MAX_VALUES = 32, 8192
# A group is padded to its longest series, so above this length none is twice another.
_SHORT = 64
_MIN_VALUES = 4


Group = tuple[Case, ...]
"""Cleaned series of the table, each with its origin at the same date."""


def by_group(cache: ForecastCache, cases: Sequence[Case]) -> dict[Group, list[Case]]:
    """The cases under their groups. Those that have none are under the empty one."""
    found: dict[Group, list[Case]] = defaultdict(list)
    for case in cases:
        found[group_of(cache, case)].append(case)
    return found


def group_of(cache: ForecastCache, case: Case) -> Group:
    """The group of a case, which may be of a changed copy of the series with that name."""
    if (by_name := cache.entries.get((_groups, cache.table))) is None:
        by_name = cache.entries[_groups, cache.table] = _groups(cache.table)
    series, date = case.series, case.series.first + case.origin
    members = () if series.covariates else by_name.get(series.name, ())
    if (key := (group_of, members, date, case.horizon)) not in cache.entries:
        cases = (Case(each, date - each.first, case.horizon) for each in members)
        cache.entries[key] = tuple(
            each._replace(series=cache.cleaner.clean(each.series, each.origin).cleaned)
            for each in filter(_has_a_history, cases)
        )
    group = cache.entries[key]
    return group if len(group) > 1 and series.name in [each.series.name for each in group] else ()


def _has_a_history(case: Case) -> bool:
    values = case.series.values
    return _MIN_VALUES <= case.origin <= len(values) and varies(values[: case.origin])


def _groups(table: Table) -> dict[str, tuple[Series, ...]]:
    """Each series' group, by name: its neighbours of a like length that end when it does."""
    alike: dict[tuple[int, int], list[Series]] = defaultdict(list)
    for each in table.series:
        if not each.covariates:
            alike[each.end, ((len(each.values) - 1) // _SHORT).bit_length()].append(each)
    groups: dict[str, tuple[Series, ...]] = {}
    for series in alike.values():
        size = min(_MAX_SERIES, _MAX_VALUES // max(len(each.values) for each in series))
        count = -(-len(series) // size) if size > 1 else 0
        for index in range(count):
            group = tuple(series[index * len(series) // count : (index + 1) * len(series) // count])
            groups |= {each.name: group for each in group}
    return groups

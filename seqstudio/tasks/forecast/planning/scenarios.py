"""A scenario's edits as each series' own drivers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.effects import Effects
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node


def edited_drivers(
    hierarchy: Hierarchy, effects: Mapping[Series, Effects], edits: Sequence[DriverEdit]
) -> dict[int, dict[str, np.ndarray]]:
    """For each series by number, its values over the horizon of each driver that was edited.

    An edit to a series, a driver or a time that the forecast does not have changes nothing.
    """
    table = hierarchy.table
    positions = {time: table.calendar.position(time) for time in {each.time for each in edits}}
    members = {node: hierarchy.held_by(node) for node in {each.node for each in edits}}
    edited: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for edit in edits:
        for index in members[edit.node]:
            series = table.series[index]
            planned = _planned(effects.get(series), edit.driver)
            step = positions[edit.time] - series.end - series.gap
            if 0 <= step < len(planned):
                if edit.driver not in edited[index]:
                    edited[index][edit.driver] = planned.copy()
                value = edit.value * planned[step] if edit.relative else edit.value
                edited[index][edit.driver][step] = value
    return dict(edited)


def mean_drivers(
    hierarchy: Hierarchy,
    effects: Mapping[Series, Effects],
    edited: Mapping[int, Mapping[str, np.ndarray]],
    node: Node,
) -> dict[str, np.ndarray]:
    """Each driver's values over the horizon, averaged over a node's series."""
    values: dict[str, list[np.ndarray]] = defaultdict(list)
    for index in hierarchy.members[node].tolist():
        own = effects.get(hierarchy.table.series[index])
        for driver in own.drivers if own is not None else ():
            values[driver.name].append(edited.get(index, {}).get(driver.name, driver.planned))
    return {name: np.mean(each, axis=0) for name, each in values.items()}


def _planned(effects: Effects | None, name: str) -> np.ndarray:
    drivers = effects.drivers if effects is not None else ()
    return next((each.planned for each in drivers if each.name == name), np.zeros(0))

"""The drivers of a series or a total: as the table has them, and with a scenario's edits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.wording import figure
from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.effects import DriverEffect, Effects, describe_effects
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
    """Each driver's values over the horizon, averaged over a node's live series."""
    values: dict[str, list[np.ndarray]] = defaultdict(list)
    for index in live_members(hierarchy, node):
        own = effects.get(hierarchy.table.series[index])
        for driver in own.drivers if own is not None else ():
            values[driver.name].append(edited.get(index, {}).get(driver.name, driver.planned))
    return {name: np.mean(each, axis=0) for name, each in values.items()}


def live_members(hierarchy: Hierarchy, node: Node) -> list[int]:
    """The numbers of a node's series, less any that have stopped while others go on."""
    members = hierarchy.members[node].tolist()
    return [index for index in members if not hierarchy.table.series[index].stopped] or members


def driver_effects(
    hierarchy: Hierarchy, effects: Mapping[Series, Effects], node: Node
) -> list[DriverEffect]:
    """The drivers of a node's live series. One that is assumed only in part says so."""
    series = (hierarchy.table.series[index] for index in live_members(hierarchy, node))
    own = [effects[each] for each in series if each in effects]
    given = {
        driver.name
        for each in own
        for driver in (each.estimate.drivers if each.estimate else ())
        if not driver.assumed[each.gap :].all()
    }
    return [
        replace(each, assumed=f"Where the table has no value for it, it is a{each.assumed[1:]}")
        if each.assumed and each.name in given
        else each
        for each in describe_effects(own)
    ]


def driver_sentences(effect: DriverEffect) -> list[str]:
    """A driver's effect, its likely range and what was assumed of it, with no full stops."""
    ends = [effect.low, effect.high]
    if effect.proportional:
        decimals = int(max(map(abs, ends)) < 0.05)
        low, high = (f"{end:+.{decimals}%}" if round(end, decimals + 2) else "0%" for end in ends)
    else:
        low, high = map(figure, ends)
    likely = f"Likely between {low} and {high}" if low != high else ""
    return list(filter(None, [effect.text, likely, effect.assumed]))


def _planned(effects: Effects | None, name: str) -> np.ndarray:
    drivers = effects.drivers if effects is not None else ()
    return next((each.planned for each in drivers if each.name == name), np.zeros(0))

"""Changing a plan's scenarios: their names, and the values of their drivers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import isclose
from typing import Literal, NamedTuple

from seqstudio.core.errors import UserError
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node, Plan, Scenario

BASE = "Base"
"""What the table's own values are called beside the scenarios."""


class Change(NamedTuple):
    """What to do with a driver at one step: set it, multiply it, or go back to the table's."""

    driver: str
    time: str
    how: Literal["set", "scale", "reset"]
    value: float = 1


def with_changes(plan: Plan, scenario: str, node: Node, changes: Sequence[Change]) -> Plan:
    """The plan with changes to a node's drivers, in this scenario or, for the base, a new one."""
    cells: dict[tuple[str, str], list[DriverEdit]] = defaultdict(list)
    for edit in plan.edits_of(scenario):
        cells[edit.driver, edit.time].append(edit)
    for change in changes:
        cell = change.driver, change.time
        cells[cell] = _changed(cells[cell], node, change)
    edits = tuple(edit for own in cells.values() for edit in own)
    if not scenario:
        return with_new_scenario(plan, edits) if edits else plan
    scenarios = (replace(s, edits=edits) if s.name == scenario else s for s in plan.scenarios)
    return replace(plan, scenarios=tuple(scenarios))


def with_new_scenario(plan: Plan, edits: Sequence[DriverEdit] = (), stem: str = "Scenario") -> Plan:
    """The plan with one more scenario, which is not in use."""
    taken = {each.name.casefold() for each in plan.scenarios}
    name = next(name for n in count(1) if (name := f"{stem} {n}").casefold() not in taken)
    return replace(plan, scenarios=(*plan.scenarios, Scenario(name, tuple(edits))))


def with_scenario_renamed(plan: Plan, old: str, name: str) -> Plan:
    """The plan with another name for a scenario."""
    if not (name := " ".join(name.split())):
        raise UserError("Type a name for the scenario.")
    others = [BASE, *(each.name for each in plan.scenarios if each.name != old)]
    if name.casefold() in map(str.casefold, others):
        raise UserError(f"The name “{name}” is taken. Choose another.")
    scenarios = (replace(s, name=name) if s.name == old else s for s in plan.scenarios)
    in_use = name if plan.scenario == old else plan.scenario
    return replace(plan, scenarios=tuple(scenarios), scenario=in_use)


def without_scenario(plan: Plan, name: str) -> Plan:
    """The plan without a scenario. If it was in use, the base is."""
    kept = tuple(each for each in plan.scenarios if each.name != name)
    return replace(plan, scenarios=kept, scenario="" if plan.scenario == name else plan.scenario)


def _changed(edits: Sequence[DriverEdit], node: Node, change: Change) -> list[DriverEdit]:
    """The edits of one driver and step after a change. Of two for a series, the later holds."""
    outside = [each for each in edits if not node.holds(each.node)]
    value = 1 if change.how == "reset" else change.value
    own = [DriverEdit(node, change.driver, change.time, value, relative=change.how != "set")]
    if change.how == "scale":
        # What was typed for a part of the node moves with the rest, and is not written over.
        own += [
            replace(each, node=shared, value=each.value * change.value)
            for each in edits
            if (shared := _overlap(each.node, node))
        ]
    kept = list(outside)
    for index, edit in enumerate(own):
        is_hidden = any(later.node.holds(edit.node) for later in own[index + 1 :])
        is_neutral = edit.relative and isclose(edit.value, 1)
        if not is_hidden and (not is_neutral or any(_overlap(e.node, edit.node) for e in kept)):
            kept.append(edit)
    return kept


def _overlap(one: Node, other: Node) -> Node | None:
    """The node of the series that are in both, if there can be any."""
    if one.column != other.column or len(one.keys) != len(other.keys):
        return None
    pairs = zip(one.keys, other.keys, strict=True)
    shared = Node(one.column, tuple(theirs if own is None else own for own, theirs in pairs))
    return shared if other.holds(shared) else None

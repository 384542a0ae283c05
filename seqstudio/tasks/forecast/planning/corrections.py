"""Adding, replacing and removing a plan's overrides and marks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.plan import Mark, Node, Override, Plan


def with_overrides(plan: Plan, new: Sequence[Override]) -> Plan:
    """The plan with these overrides, in place of any of the same node and period."""
    placed = {(each.node, each.first, each.last): each for each in (*plan.overrides, *new)}
    return replace(plan, overrides=tuple(placed.values()))


def with_mark(plan: Plan, calendar: Calendar, mark: Mark) -> Plan:
    """The plan with this mark, in place of those of its node that it covers. Their notes stay."""
    span = steps_of(calendar, mark)
    covered = [
        each
        for each in plan.marks
        if each.node == mark.node and _covers(span, steps_of(calendar, each))
    ]
    notes = dict.fromkeys(filter(None, (each.note for each in (*covered, mark))))
    kept = without(plan, covered).marks
    return replace(plan, marks=(*kept, replace(mark, note="; ".join(notes))))


def without(plan: Plan, changes: Collection[Override | Mark]) -> Plan:
    """The plan with these overrides and marks removed."""
    gone = set(changes)
    return replace(
        plan,
        overrides=tuple(each for each in plan.overrides if each not in gone),
        marks=tuple(each for each in plan.marks if each not in gone),
    )


def mark_over(calendar: Calendar, node: Node, steps: range, typical: bool, note: str = "") -> Mark:
    """A mark over these calendar positions."""
    first, last = calendar.labels(np.array([steps[0], steps[-1]]))
    return Mark(node, first, last, typical, note)


def mark_on(plan: Plan, calendar: Calendar, node: Node, steps: range) -> Mark | None:
    """The mark that holds for all of these steps of a node, whether its own or a total's."""
    latest_first = (each for each in reversed(plan.marks) if each.node.holds(node))
    return next((each for each in latest_first if _covers(steps_of(calendar, each), steps)), None)


def steps_of(calendar: Calendar, change: Override | Mark) -> range:
    """The calendar positions that it covers; none, if the table now has another kind of time."""
    try:
        return range(calendar.position(change.first), calendar.position(change.last) + 1)
    except ValueError:
        return range(0)


def _covers(outer: range, inner: range) -> bool:
    return bool(inner) and outer.start <= inner.start and inner.stop <= outer.stop

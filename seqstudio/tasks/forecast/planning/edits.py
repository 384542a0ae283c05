"""What the user typed into a plan: merging two versions of it, and which of it is not in use."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

from seqstudio.core.errors import UserError
from seqstudio.core.wording import figure, listed
from seqstudio.data.tables.calendars import Steps
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.plan import (
    ALL,
    DriverEdit,
    Mark,
    Move,
    Node,
    Override,
    Plan,
    Scenario,
)

T = TypeVar("T", bound=Hashable)
Placed = TypeVar("Placed", Mark, Override, DriverEdit)


class Layout(NamedTuple):
    """What gives nodes and times their meaning. Edits hold only in the layout they were made in."""

    keys: tuple[str, ...]
    step: str
    sheet: str = ""
    """That of a workbook, if the user chose one. Two sheets often name their series alike."""

    @classmethod
    def of(cls, table: Table) -> "Layout":
        step = table.calendar.step
        if isinstance(table.calendar, Steps) and table.time_column:
            step = f"{step} of {table.time_column}"
        return cls(tuple(table.keys), step, table.detected.get("sheet", ""))

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for layouts that differ only in the order or case of their keys."""
        return self.step, self.sheet, *sorted(map(str.casefold, self.keys))

    def moved(self, node: Node, other: "Layout") -> Node:
        """One of its nodes, in another layout of the same identity."""
        if self.keys == other.keys:
            return node
        values = dict(zip(map(str.casefold, self.keys), node.keys, strict=True))
        return Node(node.column, tuple(values[key.casefold()] for key in other.keys))


@dataclass(frozen=True)
class Edits:
    """The fields of a plan that name series and times."""

    marks: tuple[Mark, ...] = ()
    overrides: tuple[Override, ...] = ()
    scenarios: tuple[Scenario, ...] = ()
    scenario: str = ""
    confirmed: tuple[Mark, ...] = ()
    moves: tuple[Move, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "Edits":
        return cls(*(getattr(plan, each.name) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.marks) + len(self.overrides) + len(self.scenarios)

    def put_in(self, plan: Plan) -> Plan:
        return replace(plan, **vars(self))

    def moved(self, old: Layout, new: Layout) -> "Edits":
        def each_of(items: Sequence[Placed]) -> tuple[Placed, ...]:
            return tuple(replace(each, node=old.moved(each.node, new)) for each in items)

        if old == new:
            return self
        scenarios = tuple(replace(each, edits=each_of(each.edits)) for each in self.scenarios)
        marks, confirmed = each_of(self.marks), each_of(self.confirmed)
        moves = tuple(Move(*(old.moved(node, new) for node in each)) for each in self.moves)
        return Edits(marks, each_of(self.overrides), scenarios, self.scenario, confirmed, moves)


def merged(before: Plan, after: Plan, current: Plan) -> Plan:
    """`current` with the change from `before` to `after`. All else in it stays as it is."""
    changes: dict[str, Any] = {
        each.name: getattr(after, each.name)
        for each in fields(Plan)
        if getattr(after, each.name) != getattr(before, each.name)
    }
    changes["marks"] = _merged(before.marks, after.marks, current.marks, _span)
    changes["confirmed"] = _merged(before.confirmed, after.confirmed, current.confirmed, _span)
    changes["overrides"] = _merged(before.overrides, after.overrides, current.overrides, _span)
    changes["scenarios"] = _merged_scenarios(before.scenarios, after.scenarios, current.scenarios)
    changes["moves"] = _merged(before.moves, after.moves, current.moves, lambda each: each)
    plan = replace(current, **changes)
    return plan if plan.scenario in _by_name(plan.scenarios) else replace(plan, scenario="")


def _merged(
    before: tuple[T, ...],
    after: tuple[T, ...],
    current: tuple[T, ...],
    key: Callable[[T], Hashable],
) -> tuple[T, ...]:
    if current == before:
        return after
    old = set(before)
    removed, added = old - set(after), [each for each in after if each not in old]
    replaced = set(map(key, added))
    return (
        *(each for each in current if each not in removed and key(each) not in replaced),
        *added,
    )


def _merged_scenarios(
    before: tuple[Scenario, ...], after: tuple[Scenario, ...], current: tuple[Scenario, ...]
) -> tuple[Scenario, ...]:
    old, theirs = _by_name(before), _by_name(current)
    combined = tuple(
        replace(each, edits=_merged(old.get(each.name, ()), each.edits, theirs[each.name], _cell))
        if each.name in theirs and each not in before
        else each
        for each in after
    )
    return _merged(before, combined, current, lambda each: each.name)


def _by_name(scenarios: Sequence[Scenario]) -> dict[str, tuple[DriverEdit, ...]]:
    return {each.name: each.edits for each in scenarios}


def _span(edit: Mark | Override) -> Hashable:
    return edit.node, edit.first, edit.last


def _cell(edit: DriverEdit) -> Hashable:
    return edit.node, edit.driver, edit.time


def gone_nodes(plan: Plan, hierarchy: Hierarchy) -> list[Node]:
    """The series and totals that the plan's edits name, and that the table no longer has."""
    edits = (edit for each in plan.scenarios for edit in each.edits)
    nodes = [*(e.node for e in plan.overrides), *(e.node for e in plan.marks)]
    nodes += [edit.node for edit in edits]
    return [node for node in dict.fromkeys(nodes) if not hierarchy.held_by(node)]


def moves_like(move: Move, gone: Iterable[Node], hierarchy: Hierarchy) -> list[Move]:
    """A move, and the same renaming of each other gone node that has the renamed keys."""
    old, new = ((node.column, *node.keys) for node in move)
    renamed = [at for at in range(len(old)) if old[at] != new[at]]
    if any(None in (old[at], new[at]) for at in renamed):
        return [move]
    moves = [move]
    for node in gone:
        names: list[Any] = [node.column, *node.keys]
        if node != move.old and all(names[at] == old[at] for at in renamed):
            column, *keys = (new[at] if at in renamed else name for at, name in enumerate(names))
            if hierarchy.held_by(target := Node(str(column), tuple(keys))):
                moves.append(Move(node, target))
    return moves


def with_edits_moved(plan: Plan, moves: Sequence[Move]) -> Plan:
    """The plan with the overrides, marks, scenario edits and track record of nodes on others."""
    targets = {each.old: each.new for each in moves}

    def moved(items: Sequence[Placed], key: Callable[[Any], Hashable]) -> tuple[Placed, ...]:
        taken = set(map(key, items))
        result = tuple(replace(each, node=targets.get(each.node, each.node)) for each in items)
        for before, after in zip(items, result, strict=True):
            if before.node != after.node and key(after) in taken:
                raise UserError(
                    f"{node_name(after.node)} already has a change for one of the same periods. "
                    "Remove one of the two first."
                )
        return result

    return replace(
        plan,
        marks=moved(plan.marks, _span),
        confirmed=tuple(
            replace(each, node=targets.get(each.node, each.node)) for each in plan.confirmed
        ),
        overrides=moved(plan.overrides, _span),
        scenarios=tuple(replace(each, edits=moved(each.edits, _cell)) for each in plan.scenarios),
        moves=(*plan.moves, *moves),
    )


class Unused(NamedTuple):
    """An edit that is kept but changes no figure, and why."""

    edit: Mark | Override | Scenario
    layout: Layout
    reason: str


def unused_edits(plan: Plan, forecast: PlanForecast) -> Iterator[Unused]:
    """The plan's marks, overrides and scenarios that have no place in a whole forecast.

    An override whose period has passed is not among them: it has its place in the track record.
    """
    table, layout = forecast.table, Layout.of(forecast.table)
    gone = set(gone_nodes(plan, forecast.hierarchy))
    first, position = min(each.first for each in table.series), table.calendar.position
    for mark in plan.marks:
        if mark.node in gone:
            yield Unused(mark, layout, "the series is no longer in the table")
        elif position(mark.last) < first:
            yield Unused(mark, layout, "the history now starts later")
    for each in plan.overrides:
        if each.node in gone:
            yield Unused(each, layout, "the series is no longer in the table")
        elif each.node not in forecast.hierarchy.index:
            why = "the table no longer has that total" if plan.totals else "totals are switched off"
            yield Unused(each, layout, why)
        elif position(each.last) > forecast.forecasts[each.node].positions[-1]:
            yield Unused(each, layout, "the period is beyond the horizon")
    drivers = {driver.name for series in table.series for driver in series.covariates}
    for scenario in plan.scenarios:
        if scenario.edits and drivers.isdisjoint(edit.driver for edit in scenario.edits):
            yield Unused(scenario, layout, "the table no longer has those drivers")
        elif scenario.edits and gone.issuperset(edit.node for edit in scenario.edits):
            yield Unused(scenario, layout, "the series is no longer in the table")


def edits_of_other_layout(edits: Edits, layout: Layout, now: Layout) -> Iterator[Unused]:
    """All of the edits that were made while the file was read in another way."""
    if layout.sheet != now.sheet:
        reason = "another sheet was read then"
    elif layout.step != now.step:
        reason = f"the step was {layout.step} then"
    elif layout.keys:
        reason = f"series were told apart by {listed(layout.keys)} then"
    else:
        reason = "the table was not split into series then"
    for each in (*edits.overrides, *edits.marks, *edits.scenarios):
        yield Unused(each, layout, reason)  # type: ignore[arg-type]


def node_name(node: Node, hierarchy: Hierarchy | None = None) -> str:
    """A node's name, also where the table no longer has it."""
    if hierarchy and node in hierarchy.index:
        return hierarchy.name(node)
    return " / ".join(ALL if key is None else key for key in node.keys) or node.column


def explain_unmet(forecast: PlanForecast, override: Override, period: str) -> str:
    """Why the plan does not come to an override's figure, and what to do about it."""
    node, wanted = override.node, forecast.wanted(override)
    own = forecast.forecasts[node]
    opening = f"{forecast.hierarchy.name(node)} cannot come to {figure(wanted)} in {period}"
    if own.series.kind == "running total" and wanted < (reached := forecast.reached(node)):
        return (
            f"{opening}: it has already reached {figure(reached)}. Change or remove the override."
        )
    if not forecast.adjusted([override], forecast.edits).unmet:
        return (
            f"{opening}: your other overrides leave no room for it. Change or remove one of them."
        )
    if forecast.table.calendar.position(override.first) < own.positions[0]:
        cause = "what has already happened leaves no room for it"
    else:
        cause = "its parts would have to go past what they can be, such as below zero"
    return f"{opening}: {cause}. Change or remove the override."

"""The plan on show, which every widget of the page reads and edits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.planning.edits import merged
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.issues import Issue
from seqstudio.tasks.forecast.planning.periods import possible_periods
from seqstudio.tasks.forecast.planning.plan import Node, Per, Plan
from seqstudio.tasks.forecast.planning.planner import with_marks
from seqstudio.tasks.forecast.results import Forecast


class UndoStep(NamedTuple):
    """An edit that can be undone."""

    title: str
    before: Plan
    after: Plan


class OpenPlan(QObject):
    """A plan with its table, its forecast and what is selected. It runs no job.

    `table` and `hierarchy` are None until a table has been read.
    """

    changed = Signal()
    """Of the plan, the table, the forecast or the status."""
    selected = Signal()
    """Of the node or the period."""
    edited = Signal(object, object)
    """The plan before and after the user changed it."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.save: Callable[[Plan, Plan], Plan] = lambda _before, after: after
        """Stores a change, and gives the plan with whatever else has been stored in it."""
        self.plan = Plan("")
        self.table: Table | None = None
        """With the plan's marks."""
        self.hierarchy: Hierarchy | None = None
        self.forecast: PlanForecast | None = None
        """With the overrides and the scenario. It can lack nodes while it is being made."""
        self.complete = False
        """Whether the forecast has every node, and is that of the plan as it is now."""
        self.status = ""
        """While the figures are not final, why not."""
        self.warnings: Sequence[str] = ()
        """What the method could not take into account."""
        self.busy = False
        """Whether a job is making the forecast."""
        self.issues: Sequence[Issue] = ()
        """Its earlier forecasts."""
        self.node = Node("")
        self.per: Per = "step"
        self.undoable: list[UndoStep] = []
        self.redoable: list[UndoStep] = []
        self.as_read: Table | None = None
        """The table with no marks."""

    def has(self, node: Node) -> bool:
        """Whether there is a forecast of this series or total."""
        return self.forecast is not None and node in self.forecast.forecasts

    @property
    def shown(self) -> Forecast | None:
        """The selected node's forecast, if there is one yet."""
        return self.forecast.forecast(self.node) if self.forecast and self.has(self.node) else None

    def open(self, plan: Plan, table: Table, marked: Table | None = None) -> None:
        """Show a plan, with its table as it was read and no forecast yet.

        The series of `marked` are kept where they have the plan's marks, as a forecast may
        be known of them.
        """
        self.plan, self.as_read, self.table = plan, table, marked
        self.forecast, self.complete, self.status, self.warnings = None, False, "", ()
        self._arrange()
        self.changed.emit()
        self.selected.emit()

    def close(self) -> None:
        self.plan, self.as_read, self.table, self.hierarchy = Plan(""), None, None, None
        self.clear_undo()
        self.set_forecast(None)

    def set_forecast(
        self, forecast: PlanForecast | None, complete: bool = True, status: str = ""
    ) -> None:
        self.forecast = forecast and forecast.under(self.plan).by(self.per)
        self.complete, self.status = complete and forecast is not None, status
        self.changed.emit()

    def edit(self, plan: Plan, title: str) -> None:
        """Make the user's change. `title` is what Undo calls it: "Override Mar 2027"."""
        if plan != self.plan:
            self.undoable.append(UndoStep(title, self.plan, plan))
            self.redoable.clear()
            self.amend(plan)

    def undo(self) -> None:
        """Take back the last edit, and nothing that another window has done since."""
        if self.undoable:
            self.redoable.append(step := self.undoable.pop())
            self._replay(step.after, step.before)

    def redo(self) -> None:
        if self.redoable:
            self.undoable.append(step := self.redoable.pop())
            self._replay(step.before, step.after)

    def clear_undo(self) -> None:
        self.undoable.clear()
        self.redoable.clear()

    def amend(self, plan: Plan) -> None:
        """Make a change that Undo passes over."""
        before, node = self.plan, self.node
        self.plan = plan = self.save(before, plan)
        if (plan.marks, plan.totals) != (before.marks, before.totals):
            self._arrange()
        if (plan.marks, plan.totals, plan.model) != (before.marks, before.totals, before.model):
            self.complete = False
        if self.forecast:
            self.forecast = self.forecast.under(plan)
        self.edited.emit(before, plan)
        self.changed.emit()
        if self.node != node:
            self.selected.emit()

    def select(self, node: Node) -> None:
        if node != self.node:
            self.node = node
            self.selected.emit()

    def set_per(self, per: Per) -> None:
        if per != self.per:
            self.per, self.forecast = per, self.forecast and self.forecast.by(per)
            self.selected.emit()

    def _replay(self, before: Plan, after: Plan) -> None:
        """Make a change again, and show it if it is of another series."""
        self.amend(merged(before, after, self.plan))
        nodes = {each.node for each in set(before.overrides) ^ set(after.overrides)}
        nodes |= {each.node for each in set(before.marks) ^ set(after.marks)}
        nodes |= {each.node for each in set(before.confirmed) ^ set(after.confirmed)}
        if self.hierarchy and self.node not in nodes:
            self.select(next((each for each in self.hierarchy.nodes if each in nodes), self.node))

    def _arrange(self) -> None:
        assert self.as_read
        self.table = with_marks(self.as_read, self.plan.marks, self.table)
        self.hierarchy = Hierarchy(self.table, self.plan.totals)
        if self.node not in self.hierarchy.index:
            self.node = self.hierarchy.nodes[len(self.hierarchy.totals)]
        if self.per not in possible_periods(self.table.calendar):
            self.per = "step"

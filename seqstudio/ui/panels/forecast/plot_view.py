"""The plot of the open plan, on which history is selected and marked as not typical."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QLineEdit

from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.corrections import (
    mark_on,
    mark_over,
    steps_of,
    with_mark,
    without,
)
from seqstudio.tasks.forecast.planning.plan import Mark
from seqstudio.tasks.forecast.wording import span_title
from seqstudio.ui.panels.forecast.curves import history_curves, plan_curves
from seqstudio.ui.panels.forecast.forecast_plot import ForecastPlot
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, frame, icon_button, label, menu_button, row

_HINT = "Drag over history to mark it as not typical. Scroll to zoom, Shift-drag to pan."
_KEYS_HINT = "Arrows move · Shift+arrows select · Enter marks · + and − zoom · 0 resets"
_WAYS: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_BY_TAB = Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason
_SHIFT = Qt.KeyboardModifier.ShiftModifier


class PlotView(PlanView):
    """The plot, and under it the bar that marks what is selected or edits the mark there."""

    def __init__(self, open_plan: OpenPlan, banner: Banner) -> None:
        super().__init__(open_plan)
        self.plot = ForecastPlot(banner)
        self.selection: range | None = None
        self._mark: Mark | None = None
        """The mark that is selected, as opposed to a stretch that could become one."""
        self._ends: tuple[int, int] | None = None
        """The points of the history where selecting began, and where it has got to."""
        self._is_dragging = False
        self.hint = label(_HINT, "muted", wrap=True)
        self.span = label(role="heading", wrap=True)
        self.note = QLineEdit(placeholderText="Why? (optional)")
        self.note.setAccessibleName("A note on the mark")
        self.mark_button = button("Mark as not typical", self._save, "primary")
        self.remove_button = button("Remove mark", self._remove)
        close = icon_button("Cancel", self.deselect, "close")
        actions = row((self.note, 1), self.mark_button, self.remove_button, close, gap=6)
        self.bar = frame(column(self.span, actions, gap=2), "tools")
        self.bar.hide()
        self.show_button = menu_button("Show", role="quiet")
        plot = self.plot
        self.toggles = {
            "Past forecasts": self._switch("Past forecasts", "Backtest", True, plot.backtest),
            "Last year": self._switch("Last year", "A year earlier", False, plot.last_year),
            "Marks": self._switch(
                "Filled gaps and unusual values",
                "Filled gaps and anomalies",
                True,
                *(plot.filled, plot.anomalies, plot.kept, plot.expected),
            ),
        }
        self.setLayout(column((plot, 1), self.hint, self.bar, gap=2))
        plot.saving.connect(self.catch_up)
        self.note.returnPressed.connect(self._save)
        self.note.editingFinished.connect(self._keep_note)
        open_plan.selected.connect(self.deselect)
        for part in (plot.view, plot.view.viewport(), self.note):
            part.installEventFilter(self)

    def refresh(self) -> None:
        plan, before = self.open_plan, self.plot.curves
        assert plan.table
        assert plan.hierarchy
        if plan.forecast and plan.has(plan.node):
            curves = plan_curves(plan.forecast, plan.node, plan.per, before)
        else:
            series = plan.hierarchy.history(plan.node)
            curves = history_curves(plan.table, plan.node, series, before)
        self.plot.show_curves(curves)
        own = (each for each in plan.plan.marks if each.node.holds(plan.node) and not each.typical)
        self.plot.show_marks([steps for each in own if (steps := steps_of(self._calendar, each))])
        self.toggles["Last year"].setEnabled(len(curves.last_year.values) > 0)
        self.toggles["Past forecasts"].setEnabled(curves.per == "step")
        if self._mark and self._mark not in plan.plan.marks:
            self.deselect()
        if before and before.per != curves.per:
            self._ends, self._is_dragging = None, False
            self.plot.show_selection(self.selection)

    def show_steps(self, steps: range) -> None:
        """Point out a stretch of the selected node's history."""
        self.catch_up()
        self.deselect()
        self.plot.show_selection(steps)
        self.plot.bring_into_view(steps)

    def stop_pointing(self) -> None:
        """Undo `show_steps`, and leave any selection of the user's own."""
        self.plot.show_selection(self.selection)

    def deselect(self) -> None:
        self.selection = self._mark = self._ends = None
        self._is_dragging = False
        self.note.clear()
        self.plot.show_selection(None)
        if self.bar.isAncestorOf(self.focusWidget()):
            self.plot.view.setFocus()
        self._show_bar(False)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent) and watched is self.plot.view.viewport():
            return self._use_mouse(event)
        if isinstance(event, QFocusEvent) and watched is self.plot.view:
            by_keyboard = event.gotFocus() and event.reason() in _BY_TAB
            self.hint.setText(_KEYS_HINT if by_keyboard else _HINT)
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            if event.key() == Qt.Key.Key_Escape and self.selection:
                self.deselect()
                return True
            return watched is self.plot.view and self._use_key(event)
        return False

    @property
    def _calendar(self) -> Calendar:
        assert self.open_plan.table
        return self.open_plan.table.calendar

    def _use_mouse(self, event: QMouseEvent) -> bool:
        """A plain drag that starts on the history selects. Any other is left to pan."""
        box, place = self.plot.item.vb, self.plot.view.mapToScene(event.position().toPoint())
        index = self.plot.index_at(box.mapSceneToView(place).x())
        if event.type() == QEvent.Type.MouseButtonPress:
            is_plain = event.button() == Qt.MouseButton.LeftButton and not event.modifiers()
            if not is_plain or index is None or not box.sceneBoundingRect().contains(place):
                return False
            self._is_dragging = True
            self._select(index, index)
        elif not self._is_dragging or not self._ends or not self.plot.curves:
            return False
        elif event.type() == QEvent.Type.MouseButtonRelease:
            self._is_dragging = False
            self._offer()
        else:
            last = len(self.plot.curves.past.values) - 1
            self._select(self._ends[0], last if index is None else index)
        return True

    def _use_key(self, event: QKeyEvent) -> bool:
        count = len(self.plot.curves.past.values) if self.plot.curves else 0
        if not count:
            return False
        pointed = None if self.plot.pointed is None else self.plot.index_at(self.plot.pointed)
        here = count - 1 if pointed is None else pointed
        if (way := _WAYS.get(event.key())) and event.modifiers() & _SHIFT:
            start, end = self._ends or (here, here)
            end = min(max(end + way, 0), count - 1)
            self._select(start, end)
            self._show_bar(False)
            assert self.plot.curves
            self.plot.bring_into_view(self.plot.curves.steps(end, end))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._select(*(self._ends or (here, here)))
            self._offer()
        else:
            if way:
                self.deselect()
            return False
        return True

    def _select(self, start: int, end: int) -> None:
        assert self.plot.curves
        self._keep_note()
        if self._mark:  # A note that was being typed for a new mark stays as the stretch changes.
            self.note.clear()
        self._ends, self._mark = (start, end), None
        self.selection = self.plot.curves.steps(start, end)
        self.plot.show_selection(self.selection)
        self.plot.point_to(end)

    def _offer(self) -> None:
        """Offer to mark the selection or, if it is a point of a mark, to change that."""
        plan, steps = self.open_plan, self.selection
        assert steps
        assert self._ends
        assert plan.hierarchy
        mark = mark_on(plan.plan, self._calendar, plan.node, steps)
        self._mark = mark if mark and not mark.typical else None
        if self._mark:
            self.selection = steps = steps_of(self._calendar, self._mark)
            self.plot.show_selection(steps)
        node = self._mark.node if self._mark else plan.node
        whose = (
            f", in every series of {plan.hierarchy.name(node)}"
            if node.is_total and node in plan.hierarchy.index
            else ""
        )
        state = "Not typical: " if self._mark else ""
        self.span.setText(f"{state}{self._title(steps)}{whose}")
        if self._mark:
            self.note.setText(self._mark.note)
        self.mark_button.setVisible(not self._mark)
        self.remove_button.setVisible(bool(self._mark))
        self._show_bar(True)
        self.note.setFocus()

    def _show_bar(self, shown: bool) -> None:
        self.hint.setVisible(not shown)
        self.bar.setVisible(shown)

    def _save(self) -> None:
        plan, steps = self.open_plan, self.selection
        self._keep_note()
        is_new, note = not self._mark, self.note.text().strip()
        self.deselect()
        if steps and is_new:
            mark = mark_over(self._calendar, plan.node, steps, False, note)
            plan.edit(with_mark(plan.plan, self._calendar, mark), f"Mark {self._title(steps)}")

    def _keep_note(self) -> None:
        plan, old = self.open_plan, self._mark
        if old and old.note != (note := self.note.text().strip()):
            self._mark = new = replace(old, note=note)
            marks = tuple(new if each == old else each for each in plan.plan.marks)
            plan.edit(replace(plan.plan, marks=marks), "Note on a mark")

    def _remove(self) -> None:
        plan, mark = self.open_plan, self._mark
        self.deselect()
        if mark:
            title = f"Remove the mark on {self._title(steps_of(self._calendar, mark))}"
            plan.edit(without(plan.plan, [mark]), title)

    def _title(self, steps: range) -> str:
        return span_title(self._calendar, steps.start, steps.stop)

    def _switch(self, title: str, stored_as: str, default: bool, *items: object) -> QAction:
        key, action = f"forecast/show/{stored_as}", self.show_button.menu().addAction(title)
        action.setCheckable(True)
        action.setChecked(recall(key, default))
        action.toggled.connect(partial(remember, key))
        for item in items:
            action.toggled.connect(partial(self.plot.set_shown, item))
            self.plot.set_shown(item, action.isChecked())
        return action

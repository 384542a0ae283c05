"""The lines beside the plot: what is on show, how good its forecast is, and what was assumed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QPushButton

from seqstudio.data.tables.calendars import Calendar
from seqstudio.tasks.forecast.planning.corrections import (
    mark_over,
    steps_of,
    with_mark,
    without,
)
from seqstudio.tasks.forecast.planning.plan import Mark
from seqstudio.tasks.forecast.wording import span_title, step_noun
from seqstudio.ui.panels.forecast.assumptions import confirmation_of, open_assumption
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.widgets.basics import button, column, glyph, label, row, styled
from seqstudio.ui.widgets.table import plain_tip

_MIN_TEXT_WIDTH = 300


class Headline(PlanView):
    """The selected node's name, and how far its forecast can be trusted."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self.name, self.verdict = label(role="lead", wrap=True), label(wrap=True)
        # Most verdicts take two lines, and what is under them should not jump for a shorter one.
        self.verdict.setMinimumHeight(2 * self.verdict.fontMetrics().lineSpacing() + 2)
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.scenario = label(role="heading", wrap=True)
        self.setLayout(column(self.name, self.scenario, self.verdict, gap=4))

    def refresh(self) -> None:
        plan, forecast = self.open_plan, self.open_plan.shown
        assert plan.hierarchy
        self.name.setText(plan.hierarchy.name(plan.node))
        self.scenario.setText(f"With the scenario “{plan.plan.scenario}”")
        self.scenario.setVisible(bool(plan.plan.scenario))
        self.verdict.setText(self._verdict())
        self.verdict.setToolTip(plain_tip(forecast.details() if forecast else ""))

    def _verdict(self) -> str:
        plan, forecast = self.open_plan, self.open_plan.shown
        if forecast and forecast.tested and (plan.complete or not plan.status):
            return forecast.verdict()
        if plan.status:
            return plan.status
        if not forecast:
            return "Forecasting…" if plan.busy else "The forecast was not finished."
        past = f"past {step_noun(forecast.calendar)}s"
        return f"Testing it on {past}…" if plan.busy else f"It has not been tested on {past}."


class _Choice(QFrame):
    """A statement, with the button that changes it, after any `others`."""

    def __init__(self, icon: str, action: Callable[[], object], *others: QPushButton) -> None:
        super().__init__()
        self.text, self.button = label(wrap=True), button("", action)
        self._buttons = row(*others, self.button, gap=6)
        self._parts = row((self.text, 1), self._buttons, gap=4)
        layout = row(glyph(icon, 16, "accent"), (self._parts, 1))
        layout.setContentsMargins(8, 5, 6, 5)
        styled(self, "choice").setLayout(layout)
        self.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        ways = QBoxLayout.Direction
        is_narrow = self.width() < _MIN_TEXT_WIDTH + self._buttons.sizeHint().width()
        self._parts.setDirection(ways.TopToBottom if is_narrow else ways.LeftToRight)

    def offer(self, text: str, action: str) -> None:
        self.text.setText(text)
        self.button.setText(action.replace("&", "&&"))
        self.button.setAccessibleName(action)
        self._arrange()


class Assumptions(PlanView):
    """What was assumed about the end of the selected series, with the way to the other and back."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self._answers: set[Mark] = set()
        self.confirm_button = button("That’s right", self._confirm)
        self.assumption = _Choice("help-circle", self._assume_other, self.confirm_button)
        self.answer = _Choice("pencil", self._take_back)
        self.setLayout(column(self.assumption, self.answer, gap=4))

    def refresh(self) -> None:
        plan, forecast = self.open_plan, self.open_plan.shown
        had_focus = self.assumption.button.hasFocus() or self.answer.button.hasFocus()
        had_focus |= self.confirm_button.hasFocus()
        assumed = open_assumption(plan.plan, plan.node, forecast) if forecast else None
        confirmed = self._confirmation()
        if assumed:
            self.assumption.offer(assumed.text, assumed.other)
        if mark := self._answer():
            steps = steps_of(self._calendar, mark)
            when = span_title(self._calendar, steps.start, steps.stop)
            text = (
                "typical, so the forecast follows it"
                if mark.typical
                else "not typical, so it is set aside"
            )
            self.answer.offer(f"You marked {when} as {text}.", "Let the model decide")
        elif confirmed and forecast and forecast.assumption:
            self.answer.offer(f"{forecast.assumption.text} You confirmed this.", "Ask again")
        self.assumption.setVisible(bool(assumed))
        self.answer.setVisible(bool(mark or confirmed))
        if had_focus and (assumed or mark or confirmed):
            (self.answer if mark or confirmed else self.assumption).button.setFocus()

    @property
    def _calendar(self) -> Calendar:
        assert self.open_plan.table
        return self.open_plan.table.calendar

    def _answer(self) -> Mark | None:
        """The user's own word on the end of this series: a mark that reaches it, or an answer."""
        plan = self.open_plan
        assert plan.hierarchy
        own = [each for each in reversed(plan.plan.marks) if each.node == plan.node]
        if not own:
            return None
        series = plan.hierarchy.history(plan.node)
        last = series.first + int(np.flatnonzero(~np.isnan(series.values))[-1])
        at_end = (
            each for each in own if each in self._answers or last in steps_of(self._calendar, each)
        )
        return next(at_end, None)

    def _confirmation(self) -> Mark | None:
        plan = self.open_plan
        return confirmation_of(plan.plan, plan.node, plan.shown) if plan.shown else None

    def _confirm(self) -> None:
        plan = self.open_plan
        if plan.shown and (assumed := plan.shown.assumption):
            steps = range(assumed.start, assumed.stop)
            mark = mark_over(self._calendar, plan.node, steps, typical=assumed.lasting)
            self._set_confirmation([mark], "Confirm the assumption")

    def _set_confirmation(self, own: list[Mark], title: str) -> None:
        plan = self.open_plan
        others = [each for each in plan.plan.confirmed if each.node != plan.node]
        plan.edit(replace(plan.plan, confirmed=(*others, *own)), title)

    def _assume_other(self) -> None:
        plan = self.open_plan
        if plan.shown and (assumed := plan.shown.assumption):
            steps = range(assumed.start, assumed.stop)
            mark = mark_over(self._calendar, plan.node, steps, typical=not assumed.lasting)
            marked = with_mark(plan.plan, self._calendar, mark)
            self._answers.add(marked.marks[-1])
            plan.edit(marked, assumed.other)

    def _take_back(self) -> None:
        if mark := self._answer():
            self.open_plan.edit(without(self.open_plan.plan, [mark]), "Let the model decide")
        else:
            self._set_confirmation([], "Ask again")

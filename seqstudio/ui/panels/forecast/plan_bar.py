"""The strip beside the page's title: the list of plans, Refresh, Undo and Redo."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted, listed
from seqstudio.ui.dialogs import confirm
from seqstudio.ui.panels.forecast.frame import choose_table
from seqstudio.ui.panels.forecast.library import PlanLibrary
from seqstudio.ui.panels.forecast.notices import Notices
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.basics import button, icon_button, menu_button, row
from seqstudio.ui.widgets.form import FormDialog
from seqstudio.ui.widgets.table import plain_tip

_NAME_WIDTH, _LONGEST_NAME, _MOST_LISTED = 280, 120, 10


class PlanBar(QWidget):
    """The open plan's name, with a menu of all plans, and its commands."""

    def __init__(self, open_plan: OpenPlan, library: PlanLibrary, notices: Notices) -> None:
        super().__init__()
        self._open, self._library, self._notices = open_plan, library, notices
        self.plans = menu_button("Plans")
        self.plans.menu().setToolTipsVisible(True)
        self.plans.menu().aboutToShow.connect(self._list)
        self.refresh_button = button("Refresh", self.refresh, "quiet", "refresh")
        self.undo_button = icon_button("Undo", open_plan.undo, "undo")
        self.redo_button = icon_button("Redo", open_plan.redo, "redo")
        self._commands = self.refresh_button, self.undo_button, self.redo_button
        self.setLayout(row(self.plans, *self._commands, gap=6))
        open_plan.changed.connect(self._show)
        self._show()

    def refresh(self) -> None:
        """Read the plan's file again or, if it is not there, ask for it."""
        if loaded := self._library.loaded:
            if path := loaded.reading.source.path:
                self._library.refresh(path, {"Choose the file…": self.refresh_from_another})
            else:
                self.refresh_from_another()

    def refresh_from_another(self) -> None:
        if paths := choose_table(self, "Refresh the plan from a table"):
            self._library.refresh(paths[0])

    def _show(self) -> None:
        plan, loaded = self._open, self._library.loaded
        self.plans.setVisible(bool(loaded) or self._has_plans())
        self.plans.setText(self._shortened(plan.plan.name) if loaded else "Plans")
        for each in self._commands:
            each.setVisible(bool(loaded))
        for word, tool, steps in (
            ("Undo", self.undo_button, plan.undoable),
            ("Redo", self.redo_button, plan.redoable),
        ):
            tool.setEnabled(bool(steps))
            tool.setToolTip(plain_tip(f"{word}: {steps[-1].title}" if steps else word))
        if loaded:
            source = loaded.reading.source.path or "a newer table"
            self.refresh_button.setToolTip(plain_tip(f"Read {source}, and keep your changes"))

    def _has_plans(self) -> bool:
        try:
            return bool(self._library.store.recent())
        except UserError:
            return False  # Opening a table says what is wrong.

    def _shortened(self, name: str) -> str:
        short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _NAME_WIDTH)
        return short.replace("&", "&&")

    def _list(self) -> None:
        menu = target = self.plans.menu()
        for old in menu.findChildren(type(menu)):
            old.deleteLater()
        menu.clear()
        for index, each in enumerate(self._library.store.recent()):
            if index == _MOST_LISTED:
                target = menu.addMenu("Older plans")
            action = target.addAction(self._shortened(each.plan.name), partial(self._go, each.id))
            action.setCheckable(True)
            action.setChecked(each.id == self._library.number)
            where = each.source.path or each.source.name
            action.setToolTip(plain_tip(f"{where}, with data up to {each.contents.until}"))
        if self._library.loaded:
            menu.addSeparator()
            menu.addAction("Refresh from another file…", self.refresh_from_another)
            if self._notices.unused:
                menu.addAction("Changes that are not in use…", self._notices.list_unused)
            menu.addSeparator()
            menu.addAction("Rename…", self._rename)
            menu.addAction("Duplicate", self._library.duplicate)
            menu.addAction("Delete…", self._delete)

    def _go(self, number: int) -> None:
        if number != self._library.number:
            self._library.open_saved(number)

    def _rename(self) -> None:
        field = QLineEdit(self._open.plan.name, maxLength=_LONGEST_NAME)
        field.setAccessibleName("Name")
        field.selectAll()

        def checked() -> str:
            if not (name := " ".join(field.text().split())):
                raise UserError("Type a name.")
            if name != self._open.plan.name and name != self._library.store.free_name(name):
                raise UserError(f"Another plan is called “{name}”. Choose another name.")
            return name

        about = "The name is used in the list of plans and in reports."
        if name := FormDialog(self, "Rename the plan", about, [field], "Rename").ask(checked):
            self._open.amend(replace(self._open.plan, name=name))

    def _delete(self) -> None:
        edits = self._library.store.all_edits(self._library.number).values()
        counts = {
            "override": sum(len(each.overrides) for each in edits),
            "mark": sum(len(each.marks) for each in edits),
            "scenario": sum(len(each.scenarios) for each in edits),
            "earlier forecast": len(self._open.issues),
        }
        held = listed(counted(count, noun) for noun, count in counts.items() if count)
        detail = f"What it holds goes with it, for good: {held}. " if held else ""
        question = f"Delete the plan “{self._open.plan.name}”?"
        if confirm(self, question, f"{detail}Your own file stays as it is.", "Delete"):
            self._library.delete()

"""What the page says of the plan itself: newer data, overrides not met, changes not in use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QTableView, QWidget

from seqstudio.core.wording import counted, figure, listed
from seqstudio.tasks.forecast.planning.corrections import without
from seqstudio.tasks.forecast.planning.edits import (
    Layout,
    Unused,
    edits_of_other_layout,
    explain_unmet,
    gone_nodes,
    node_name,
    unused_edits,
)
from seqstudio.tasks.forecast.planning.outlook import percent_change
from seqstudio.tasks.forecast.planning.plan import Mark, Override, Plan, Scenario
from seqstudio.tasks.forecast.planning.sources import SourceFile, as_it_is_now
from seqstudio.tasks.forecast.planning.store import SavedPlan
from seqstudio.tasks.forecast.planning.tracking import period_title
from seqstudio.ui.dialogs import confirm
from seqstudio.ui.panels.forecast.library import PlanLibrary
from seqstudio.ui.panels.forecast.moving import MOVE_TITLE, ask_to_move
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.banner import Actions, Banner
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row
from seqstudio.ui.widgets.table import Cell, Column, SortableTable
from seqstudio.ui.workers import Runner

_LOOK_MILLISECONDS = 4000
_COLUMNS = tuple(map(Column, ("Change", "Series", "Period", "Note", "Not in use, as")))


class Notices(QObject):
    """Keeps the most pressing message about the plan in a banner of its own."""

    def __init__(self, page: QWidget, open_plan: OpenPlan, library: PlanLibrary) -> None:
        super().__init__(page)
        self._page, self._open, self._library = page, open_plan, library
        self.banner = Banner()
        self.unused: list[Unused] = []
        self._of_other_layouts: list[Unused] = []
        self._earlier: SavedPlan | None = None
        self._file: SourceFile | None = None
        """The plan's file as it was last seen on the disk."""
        self._shown = ""
        self._put_off: set[str] = set()
        self.watcher, timer = Runner(self), QTimer(self)
        timer.timeout.connect(self.look)
        timer.start(_LOOK_MILLISECONDS)
        open_plan.changed.connect(self._show)
        library.opened.connect(lambda _before: self._start())
        self.banner.dismissed.connect(self._dismiss)
        app = QGuiApplication.instance()
        assert isinstance(app, QGuiApplication)
        app.focusWindowChanged.connect(self.look)

    def offer_refresh_of(self, earlier: SavedPlan | None) -> None:
        """Offer to refresh that plan from the open one's file."""
        self._earlier = earlier
        self._show()

    def look(self) -> None:
        """See whether the file or, in another window, the plan has changed."""
        if not self._page.isVisible() or self.watcher.busy:
            return
        self._library.catch_up()
        if (known := self._file) and known.path:
            # A network drive can take seconds to answer.
            check = partial(as_it_is_now, known)
            self.watcher.run(lambda monitor: monitor.wait_for(check), self._saw)

    def list_unused(self) -> None:
        dialog = UnusedDialog(self._page, self._open, self.unused)
        if dialog.exec():
            self._remove(dialog.chosen())
        dialog.deleteLater()

    def _start(self) -> None:
        assert self._library.loaded
        self.watcher.stop()
        self._file, self._earlier = self._library.loaded.reading.source, None
        self._put_off.clear()
        self._find_other_layouts()
        self.look()

    def _find_other_layouts(self) -> None:
        now = self._library.layout
        self._of_other_layouts = [
            each
            for layout, edits in self._library.store.all_edits(self._library.number).items()
            if layout.identity != now.identity
            for each in edits_of_other_layout(edits, layout, now)
        ]
        self._show()

    def _saw(self, file: SourceFile) -> None:
        if file != self._file:
            self._file = file
            self._put_off.clear()
            self._show()

    def _show(self) -> None:
        plan, forecast = self._open.plan, self._open.forecast
        if forecast and self._open.complete:
            self.unused = [*unused_edits(plan, forecast), *self._of_other_layouts]
        elif not forecast:
            self.unused = []
        messages = self._messages() if self._library.loaded else {}
        hidden = {*self._put_off, self._library.view.get("dismissed")}
        text = next((each for each in messages if each not in hidden), "")
        if not text:
            self.banner.clear()
        elif text != self._shown or self.banner.isHidden():
            self.banner.show_note(text, messages[text])
        self._shown = text

    def _messages(self) -> dict[str, Actions]:
        """The most pressing first."""
        assert self._library.loaded
        source, forecast = self._library.loaded.reading.source, self._open.forecast
        messages: dict[str, Actions] = {}
        if earlier := self._earlier:
            text = (
                f"The plan “{earlier.plan.name}” has the same columns. Is this newer data for it? "
                "A refresh keeps your changes."
            )
            refresh = partial(self._library.refresh_other, earlier.id)
            messages[text] = {"Refresh that plan": refresh, "Keep both": self._dismiss}
        if (file := self._file) and file.path and file.path == source.path:
            text = f"{file.name} has changed since it was read. The plan still has the older data."
            if file.digest != source.digest:
                messages[text] = {"Refresh": partial(self._library.refresh, file.path)}
        if forecast and self._open.complete and (unmet := forecast.unmet):
            first, calendar = unmet[0], forecast.table.calendar
            text = explain_unmet(forecast, first, period_title(calendar, first.first, first.last))
            more = f" The same goes for {len(unmet) - 1:,} more." if len(unmet) > 1 else ""
            messages[text + more] = {"Remove it": partial(self._remove_override, first)}
        if text := _describe(self.unused):
            messages[text] = {"Show": self.list_unused}
            if forecast and gone_nodes(self._open.plan, forecast.hierarchy):
                move = partial(ask_to_move, self._page, self._open)
                messages[text] = {**messages[text], MOVE_TITLE: move}
        return messages

    def _dismiss(self) -> None:
        if self._shown == _describe(self.unused):  # It need not be said at every launch.
            self._library.save_view(dismissed=self._shown)
        self._put_off.add(self._shown)
        self._show()

    def _remove_override(self, override: Override) -> None:
        self._remove([Unused(override, self._library.layout, "")])

    def _remove(self, chosen: Sequence[Unused]) -> None:
        library, plan = self._library, self._open.plan
        for layout in {each.layout for each in chosen} - {library.layout}:
            stored = library.store.plan(library.number, layout)
            left = _without(stored, [each.edit for each in chosen if each.layout == layout])
            library.store.save(library.number, layout, stored, left)
        own = [each.edit for each in chosen if each.layout == library.layout]
        self._open.edit(_without(plan, own), f"Remove {counted(len(own), 'change')}")
        self._find_other_layouts()


class UnusedDialog(QDialog):
    """Lists the changes that are not in use. It is accepted to remove the selected ones."""

    def __init__(self, parent: QWidget, open_plan: OpenPlan, unused: Sequence[Unused]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Changes that are not in use")
        self._open, self._unused = open_plan, list(unused)
        self.table = SortableTable("Changes that are not in use", _COLUMNS)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.table.wrap()
        self.table.fill([list(map(Cell, self._texts(each))) for each in unused])
        about = "They are kept, and each comes back into use when what it refers to does."
        remove = button("Remove the selected", self._confirm)
        remove.setEnabled(False)
        self.table.selectionModel().selectionChanged.connect(
            lambda: remove.setEnabled(bool(self.chosen()))
        )
        close = button("Close", self.reject, "primary")
        close.setDefault(True)
        actions = row(remove, STRETCH, close)
        self.setLayout(column(label(about, "muted", wrap=True), self.table, actions, margin=16))
        self.resize(880, 380)

    def chosen(self) -> list[Unused]:
        return [self._unused[index] for index in self.table.chosen_rows()]

    def _confirm(self) -> None:
        question = f"Remove {counted(len(self.chosen()), 'change')} from the plan?"
        if confirm(self, question, "The track record keeps what it has.", "Remove"):
            self.accept()

    def _texts(self, unused: Unused) -> tuple[str, ...]:
        edit, table = unused.edit, self._open.table
        if isinstance(edit, Scenario):
            return "Scenario", "", "", edit.name, unused.reason
        if table and unused.layout == Layout.of(table):
            name = node_name(edit.node, self._open.hierarchy)
            period = period_title(table.calendar, edit.first, edit.last)
        else:
            name, period = node_name(edit.node), " to ".join(dict.fromkeys([edit.first, edit.last]))
        if isinstance(edit, Mark):
            what = "Marked as typical" if edit.typical else "Marked as not typical"
        else:
            typed = figure(edit.value) if edit.change is None else percent_change(edit.change)
            what = f"Override: {typed}"
        return what, name, period, edit.note, unused.reason


def _without(plan: Plan, edits: Sequence[Mark | Override | Scenario]) -> Plan:
    plan = replace(plan, scenarios=tuple(each for each in plan.scenarios if each not in edits))
    return without(plan, [each for each in edits if not isinstance(each, Scenario)])


def _describe(unused: Sequence[Unused]) -> str:
    if not unused:
        return ""
    kinds = Counter(type(each.edit).__name__.lower() for each in unused)
    what = listed(counted(count, noun) for noun, count in kinds.items())
    reasons = "; ".join(dict.fromkeys(each.reason for each in unused))
    return f"Kept, but not in use: {what} ({reasons})."

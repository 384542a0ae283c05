"""The table of numbers beside the plot, in which the plan is overridden as in a spreadsheet."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QItemSelectionModel, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QKeyEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QApplication,
    QLineEdit,
    QStyledItemDelegate,
    QTableView,
    QWidget,
)

from seqstudio.core.errors import UserError
from seqstudio.core.wording import counted
from seqstudio.tasks.forecast.planning.corrections import with_overrides, without
from seqstudio.tasks.forecast.results import POINT
from seqstudio.ui.panels.forecast.entry import (
    Entry,
    pasted_entries,
    to_clipboard_text,
    without_total,
    written,
)
from seqstudio.ui.panels.forecast.figures_model import (
    HEADINGS,
    LAST_YEAR,
    MODEL,
    NOTE,
    PERIOD,
    PLAN,
    TOTAL_ROW,
    FiguresModel,
    Sheet,
    sheet_of,
)
from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.panels.forecast.plan_view import PlanView
from seqstudio.ui.panels.forecast.units import max_decimals
from seqstudio.ui.widgets.basics import column, label, styled
from seqstudio.ui.widgets.table import COMPACT_ROW_HEIGHT, Index, make_plain

_HINT = "Type over a figure to override it: a number, +10% or -200. Delete clears it."
_ICON_SIZE, _CELL_PADDING, _MIN_NOTE_WIDTH = 13, 19, 52
_TWO_LINE_ROW_HEIGHT = 38
_Hint = QAbstractItemDelegate.EndEditHint
_Select = QItemSelectionModel.SelectionFlag
_Keys = QKeySequence.StandardKey


def _title_lines(title: str) -> list[str]:
    """A period's title, with any remark in brackets on a line of its own."""
    period, bracket, remark = title.partition(" (")
    return [period, f"({remark}"] if bracket else [period]


class _Editor(QStyledItemDelegate):
    """Edits a cell as text. The view takes what was typed, so that it can refuse it."""

    def initStyleOption(self, option: Any, index: Index) -> None:  # noqa: N802
        super().initStyleOption(option, index)
        if index.column() == PERIOD:
            option.text = "\N{LINE SEPARATOR}".join(_title_lines(option.text))

    def createEditor(self, parent: QWidget, option: Any, index: Index) -> QWidget:  # noqa: N802
        editor = QLineEdit(parent)
        editor.setAccessibleName(list(HEADINGS)[index.column()])
        editor.setAlignment(index.data(Qt.ItemDataRole.TextAlignmentRole))
        return editor

    def updateEditorGeometry(self, editor: QWidget, option: Any, index: Index) -> None:  # noqa: N802
        place = option.rect
        if index.column() == NOTE:  # Its column can be narrow, so it is written across the row.
            place.setLeft(option.widget.columnViewportPosition(PLAN + 1))
        editor.setGeometry(place)


class _Grid(QTableView):
    """The cells, with a spreadsheet's keys. The window's Edit menu calls `copy`, `paste`, `cut`."""

    copied, pasted, cleared, closed = Signal(), Signal(), Signal(), Signal()
    moved = Signal()
    """The user went to another cell, other than by ending an edit."""

    def __init__(self, model: FiguresModel, take: Callable[[str], bool]) -> None:
        """`take` gets what was typed in the current cell, and says whether it was accepted."""
        super().__init__()
        self._take, self._refused = take, False
        self.setModel(model)
        self.setItemDelegate(_Editor(self))
        make_plain(styled(self, "sheet"), "The plan’s numbers", selectable=True)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectItems)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        triggers = QTableView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.AnyKeyPressed)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setIconSize(QSize(_ICON_SIZE, _ICON_SIZE))
        self.verticalHeader().setDefaultSectionSize(COMPACT_ROW_HEIGHT)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setSectionsClickable(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addAction("Override", lambda: self.edit_cell(PLAN))
        self.addAction("Add or edit a note", lambda: self.edit_cell(NOTE))
        self.addAction("Clear", self.cleared.emit)
        self.addAction("Copy", self.copy)
        self.addAction("Paste", self.paste)

    @property
    def is_editing(self) -> bool:
        return self.state() == QTableView.State.EditingState

    def selected(self) -> tuple[list[int], list[int]]:
        """The selected rows and columns, from their ranges: there can be thousands of cells."""
        selection = self.selectionModel().selection()
        ranges = [selection.at(at) for at in range(selection.count())]
        rows = {row for each in ranges for row in range(each.top(), each.bottom() + 1)}
        columns = {at for each in ranges for at in range(each.left(), each.right() + 1)}
        if not rows and (at := self.currentIndex()).isValid():
            return [at.row()], [at.column()]
        return sorted(rows), sorted(columns)

    def edit_cell(self, column: int) -> None:
        if self._move_to(column):
            self.edit(self.currentIndex())

    def copy(self) -> None:
        self.copied.emit()

    def paste(self) -> None:
        self.pasted.emit()

    def cut(self) -> None:
        self.copied.emit()
        self.cleared.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = {_Keys.Copy: self.copy, _Keys.Paste: self.paste, _Keys.Cut: self.cut}
        editable = NOTE if self.currentIndex().column() == NOTE else PLAN
        is_shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if self.is_editing:
            event.accept()  # The editor passes on Enter, which it has already acted on.
        elif action := next((act for key, act in keys.items() if event.matches(key)), None):
            action()
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.cleared.emit()
        elif event.key() in (Qt.Key.Key_F2, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.edit_cell(NOTE if is_shift else editable)
        else:
            if event.text().strip() and event.text().isprintable():
                self._move_to(editable)
            super().keyPressEvent(event)

    def currentChanged(self, current: Index, previous: Index) -> None:  # noqa: N802
        was_editing = self.is_editing
        super().currentChanged(current, previous)
        if not was_editing and current.isValid():
            self.moved.emit()

    def commitData(self, editor: QWidget) -> None:  # noqa: N802
        assert isinstance(editor, QLineEdit)
        if editor.isModified():
            self._refused = not self._take(editor.text())
            editor.setModified(self._refused)

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:  # noqa: N802
        refused, self._refused = self._refused, False
        if refused and hint not in (_Hint.NoHint, _Hint.RevertModelCache):
            return  # What was typed stays, to be put right.
        super().closeEditor(editor, _Hint.NoHint)
        at = self.currentIndex()
        after = {
            _Hint.SubmitModelCache: at.siblingAtRow(at.row() + 1),
            _Hint.EditNextItem: at.siblingAtColumn(NOTE),
            _Hint.EditPreviousItem: at.siblingAtColumn(PLAN),
        }.get(hint)
        if after and after.isValid():
            with QSignalBlocker(self):
                self.selectionModel().setCurrentIndex(after, _Select.ClearAndSelect)
        self.closed.emit()

    def _move_to(self, column: int) -> bool:
        at = self.currentIndex()
        if at.isValid() and at.column() != column:
            self.setCurrentIndex(at.siblingAtColumn(column))
        return at.isValid()


class FiguresTable(PlanView):
    """The selected node's numbers by period, with a line that says what an edit did, or why not."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__(open_plan)
        self.model = FiguresModel()
        self.grid = _Grid(self.model, self._take)
        self.message = label(_HINT, "muted", wrap=True)
        self.setLayout(column((self.grid, 1), self.message, gap=4))
        self.grid.copied.connect(self._copy)
        self.grid.pasted.connect(self._paste)
        self.grid.cleared.connect(self._clear)
        self.grid.moved.connect(self._explain)
        self.grid.closed.connect(self.invalidate)
        open_plan.selected.connect(lambda: self._say(_HINT))
        open_plan.edited.connect(lambda: self._say(_HINT))

    def refresh(self) -> None:
        if self.grid.is_editing:  # A forecast that arrives must not wipe what is being typed.
            return
        plan = self.open_plan
        forecast = plan.forecast if plan.has(plan.node) else None
        self.model.scenario = plan.plan.scenario
        if sheet := sheet_of(forecast, plan.node, plan.per) if forecast else None:
            sheet = replace(sheet, decimals=max_decimals(sheet.series, sheet.decimals))
        self.model.show_sheet(sheet)
        self.message.setVisible(bool(forecast))
        if sheet:
            self._fit_rows(sheet)
            self._fit_columns(sheet)
            if not self.grid.currentIndex().isValid():
                first = self.model.index(TOTAL_ROW + 1, PLAN)
                with QSignalBlocker(self.grid):
                    self.grid.selectionModel().setCurrentIndex(first, _Select.NoUpdate)

    def show_period(self, span: tuple[str, str]) -> None:
        """Go to the row with this first and last step, if there is one."""
        self.catch_up()
        if self.model.sheet and span in (spans := self.model.sheet.spans):
            self.grid.setCurrentIndex(self.model.index(spans.index(span), PLAN))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.model.sheet:
            self._fit_columns(self.model.sheet)

    def _fit_rows(self, sheet: Sheet) -> None:
        """Only the first and the last period can be partial, and so have a remark."""
        for row in {TOTAL_ROW, TOTAL_ROW + 1, len(sheet.titles) - 1}:
            is_tall = len(_title_lines(sheet.titles[row])) > 1
            self.grid.setRowHeight(row, _TWO_LINE_ROW_HEIGHT if is_tall else COMPACT_ROW_HEIGHT)

    def _fit_columns(self, sheet: Sheet) -> None:
        """Where there is little room, Model and then Last year give way to Note."""
        bold = QFont(self.font())
        bold.setBold(True)
        widths = {NOTE: _MIN_NOTE_WIDTH}
        for at, heading in enumerate(list(HEADINGS)[:NOTE]):
            metrics = QFontMetrics(bold if at in (PERIOD, PLAN) else self.font())
            lines = [line for text in self.model.widest(at) for line in _title_lines(text)]
            width = max(map(metrics.horizontalAdvance, (heading, *lines)))
            widths[at] = width + _CELL_PADDING + (_ICON_SIZE + 8) * (at == PLAN)
        if not np.isfinite(sheet.last_year).any():
            del widths[LAST_YEAR]
        room = self.width() - self.grid.verticalScrollBar().sizeHint().width()
        for at in (MODEL, LAST_YEAR):
            if sum(widths.values()) > room:
                widths.pop(at, None)
        for at in range(len(HEADINGS)):
            self.grid.setColumnHidden(at, at not in widths)
        for at, width in widths.items():
            self.grid.setColumnWidth(at, width)

    def _take(self, text: str) -> bool:
        at = self.grid.currentIndex()
        selected = self.grid.selected()[0]
        rows = without_total(selected) if at.row() in selected else [at.row()]
        if at.column() == NOTE:
            return self._enter([Entry(row, note=text) for row in rows])
        if not text.strip():
            self._remove(rows)
            return True
        return self._enter([Entry(row, text) for row in rows])

    def _enter(self, entries: Sequence[Entry], pasted: bool = False) -> bool:
        sheet, new = self.model.sheet, {}
        assert sheet
        for entry in entries:
            try:
                if override := sheet.override(entry, pasted):
                    new[entry.row] = override
            except UserError as error:
                place = f"Nothing was changed. {sheet.titles[entry.row]}: " * (len(entries) > 1)
                self._say(f"{place}{error}", is_error=True)
                return False
        if not new:
            self._say("Nothing changed: those figures are already there.")
            return True
        what, only_notes = self._title(list(new)), not any(each.figure for each in entries)
        title = f"Note on {what}" if only_notes else f"Override {what}"
        self.open_plan.edit(with_overrides(self.open_plan.plan, list(new.values())), title)
        if only_notes and not all(sheet.overrides[row] for row in new):
            self._say(f"A note goes with an override, so the plan for {what} is now held as it is.")
        elif only_notes:
            self._say(_HINT)
        elif len(new) > 1:
            self._say(f"Overrode {what}.")
        else:
            [(row, override)] = new.items()
            before, after = (
                written(each, sheet.decimals) for each in (sheet.plan[POINT, row], override.value)
            )
            self._say(f"Changed {what} from {before} to {after}.")
        return True

    def _clear(self) -> None:
        rows, columns = self.grid.selected()
        if not (sheet := self.model.sheet):
            return
        if columns == [NOTE]:
            plain = [replace(own, note="") for row in rows if (own := sheet.overrides[row])]
            title = f"Clear the note on {self._title(rows)}"
            self.open_plan.edit(with_overrides(self.open_plan.plan, plain), title)
        else:
            self._remove(rows)

    def _remove(self, rows: Sequence[int]) -> None:
        sheet = self.model.sheet
        assert sheet
        if own := {row: each for row in rows if (each := sheet.overrides[row])}:
            what = self._title(list(own))
            self.open_plan.edit(without(self.open_plan.plan, own.values()), f"Clear {what}")
            self._say(f"Cleared {what}.")
        elif any(map(sheet.moved, rows)):
            self._say("This follows a scenario or an override elsewhere: see Changes.")

    def _copy(self) -> None:
        rows, columns = self.grid.selected()
        cells = [[self.model.text(row, at, grouped=False) for at in columns] for row in rows]
        if len(columns) >= NOTE and len(rows) == self.model.rowCount():
            cells.insert(0, [list(HEADINGS)[at] for at in columns])
        QApplication.clipboard().setText(to_clipboard_text(cells))

    def _paste(self) -> None:
        rows, columns = self.grid.selected()
        if not (sheet := self.model.sheet) or not rows:
            return
        try:
            text = QApplication.clipboard().text()
            entries = sheet.without_sum(
                pasted_entries(text, sheet.paste_target(), rows, columns[0])
            )
        except UserError as error:
            self._say(str(error), is_error=True)
        else:
            self._enter(entries, pasted=True)

    def _explain(self) -> None:
        """Say what the current row's tooltip does, for the keyboard and for a long note."""
        text = self.model.explanation(self.grid.currentIndex().row(), PLAN)
        self._say(" ".join(text.split()) or _HINT)

    def _title(self, rows: Sequence[int]) -> str:
        assert self.model.sheet
        if len(rows) > 1:
            return counted(len(rows), "period")
        return "the whole horizon" if rows == [TOTAL_ROW] else self.model.sheet.titles[rows[0]]

    def _say(self, text: str, is_error: bool = False) -> None:
        self.message.setText(text)
        role = "warning" if is_error else "muted"
        if role != self.message.property("role"):
            self.style().polish(styled(self.message, role))
            QApplication.sendEvent(self.message, QEvent(QEvent.Type.StyleChange))  # Its padding.

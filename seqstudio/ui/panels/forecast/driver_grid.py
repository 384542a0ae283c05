"""The grid of drivers by future steps, in which a scenario is typed, pasted and filled."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QApplication,
    QHeaderView,
    QLineEdit,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from seqstudio.core.errors import UserError
from seqstudio.tasks.forecast.planning.scenario_edits import Change
from seqstudio.tasks.forecast.planning.scenarios import driver_sentences
from seqstudio.ui.panels.forecast.driver_entry import DriverRow, Place, pasted_cells
from seqstudio.ui.panels.forecast.entry import to_clipboard_text
from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.table import Index, plain_tip

_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag
_TOP = QModelIndex()
_PADDING, _WIDEST_NAMES, _MOST_ROWS = 9, 230, 3.5
_YEAR_BEFORE_CLOCK = re.compile(r" \d{4} (?=\d\d:\d\d)")


class _Steps(NamedTuple):
    times: Sequence[str]
    titles: Sequence[str]


def _heading(title: str) -> str:
    """A step's title. A time of day goes under its date, with no year, so that more steps fit."""
    return _YEAR_BEFORE_CLOCK.sub("\n", title)


class _Model(QAbstractTableModel):
    typed = Signal(int, int, str)

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[DriverRow] = ()
        self.steps = _Steps((), ())

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.steps.times)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        is_editable = index.isValid() and self.rows[index.row()].effect.editable
        return flags | Qt.ItemFlag.ItemIsEditable if is_editable else flags

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        row, step = self.rows[index.row()], index.column()
        if role in (_Role.DisplayRole, _Role.EditRole):
            return row.text(step)
        if role in (_Role.ToolTipRole, _Role.AccessibleDescriptionRole) and row.changed[step]:
            return f"Changed in this scenario. The base has {row.base_text(step)}."
        return None

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:  # noqa: N802
        self.typed.emit(index.row(), index.column(), value)
        return True

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side == Qt.Orientation.Horizontal:
            alignment = _Align.AlignRight | _Align.AlignVCenter
            answers = {
                _Role.DisplayRole: _heading(self.steps.titles[section]),
                _Role.ToolTipRole: self.steps.titles[section],
                _Role.TextAlignmentRole: alignment,
            }
        else:
            effect = self.rows[section].effect
            answers = {
                _Role.DisplayRole: effect.name,
                _Role.ToolTipRole: plain_tip("\n".join(driver_sentences(effect))),
            }
        return answers.get(_Role(role))


def _paint_lines(
    painter: QPainter, box: QRect, side: Qt.AlignmentFlag, lines: Sequence[tuple[str, str, bool]]
) -> None:
    """Lines of text in the middle of a box, each with its colour and whether it is bold."""
    font, height = painter.font(), painter.fontMetrics().height()
    line = QRect(box.x() + _PADDING, 0, box.width() - 2 * _PADDING, height)
    line.moveTop(box.center().y() - len(lines) * height // 2)
    painter.save()
    for text, colour, is_bold in lines:
        font.setWeight(QFont.Weight.DemiBold if is_bold else QFont.Weight.Normal)
        painter.setFont(font)
        painter.setPen(QColor(colour))
        shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, line.width())
        painter.drawText(line, side | _Align.AlignVCenter, shown)
        line.translate(0, height)
    painter.restore()


class _Names(QHeaderView):
    """Each driver's name, over its effect in words."""

    def __init__(self, model: _Model) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._model = model
        self.setSectionsClickable(True)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)

    def sizeHint(self) -> QSize:
        texts = [text for row in self._model.rows for text in (row.effect.name, row.effect.text)]
        width = max(map(self.fontMetrics().horizontalAdvance, texts), default=0) + 3 * _PADDING
        return QSize(min(width, _WIDEST_NAMES), 0)

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:  # noqa: N802
        colours, effect = theme().colours, self._model.rows[section].effect
        painter.fillRect(rect.adjusted(0, rect.height() - 1, 0, 0), QColor(colours.hover))
        lines = (effect.name, colours.text, True), (effect.text, colours.muted, False)
        _paint_lines(painter, rect, _Align.AlignLeft, lines)


class _Cells(QStyledItemDelegate):
    """A value and, under one that was changed, the table's own."""

    def __init__(self, grid: "DriverGrid", model: _Model) -> None:
        super().__init__(grid)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        colours, row, step = theme().colours, self._model.rows[index.row()], index.column()
        box, states = option.rect.adjusted(0, 0, 0, -1), QStyle.StateFlag
        painter.fillRect(option.rect.adjusted(0, box.height(), 0, 0), QColor(colours.hover))
        if option.state & states.State_Selected:
            painter.fillRect(box, QColor(colours.accent_soft))
        elif row.changed[step]:
            painter.fillRect(box, tinted(colours.own, 28))
        if option.state & states.State_HasFocus:
            painter.setPen(QColor(colours.accent))
            painter.drawRect(box.adjusted(0, 0, -1, -1))
        is_quiet = not row.effect.editable or (row.effect.is_flag and not row.values[step])
        lines = [(row.text(step), colours.muted if is_quiet else colours.text, False)]
        if row.changed[step]:
            was = f"was {row.base_text(step)}"
            lines = [(row.text(step), colours.own, True), (was, colours.muted, False)]
        painter.setFont(option.font)
        _paint_lines(painter, box, _Align.AlignRight, lines)

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:  # noqa: N802
        return QLineEdit(parent, alignment=_Align.AlignRight)

    def setEditorData(self, editor: QWidget, index: Index) -> None:  # noqa: N802
        # A forecast that arrives must not write over what is being typed.
        if isinstance(editor, QLineEdit) and not editor.isModified():
            editor.setText(index.data())

    def setModelData(self, editor: QWidget, model: Any, index: Index) -> None:  # noqa: N802
        if isinstance(editor, QLineEdit) and editor.isModified():
            editor.setModified(False)  # Enter and the loss of focus both commit.
            model.setData(index, editor.text())


class DriverGrid(QTableView):
    """Drivers down the side and the horizon's steps across. It asks for changes, and makes none."""

    requested = Signal(list, str)
    """Changes, and what Undo is to call them."""
    refused = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self.setModel(self._model)
        self.setVerticalHeader(_Names(self._model))
        self.setItemDelegate(_Cells(self, self._model))
        self.setAccessibleName("Drivers by step")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setHighlightSections(False)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        keys = QKeySequence.StandardKey
        for title, key, action in (
            ("Copy", keys.Copy, self.copy),
            ("Paste", keys.Paste, self.paste),
            ("Fill right", "Ctrl+R", self.fill_right),
            ("Back to the base", keys.Delete, self.restore),
        ):
            made = self.addAction(title, QKeySequence(key), action)
            made.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._model.typed.connect(self._take_typed)

    def fill(self, rows: Sequence[DriverRow], times: Sequence[str], titles: Sequence[str]) -> None:
        """Show other values. The selection stays if the drivers and the steps do."""
        model, steps = self._model, _Steps(times, titles)
        names = [[row.effect.name for row in each] for each in (rows, model.rows)]
        if is_new := (names[0] != names[1] or steps != model.steps):
            model.beginResetModel()
        model.rows, model.steps = rows, steps
        if is_new:
            model.endResetModel()
        sample = titles[:: 1 + len(titles) // 100]
        lines = (line for title in sample for line in _heading(title).splitlines())
        texts = [*lines, *(f"was {row.base_text(0)}0" for row in rows)]
        width = max(map(self.fontMetrics().horizontalAdvance, texts)) + 2 * _PADDING + 4
        self.horizontalHeader().setDefaultSectionSize(width)
        self.verticalHeader().setDefaultSectionSize(height := 2 * self.fontMetrics().height() + 10)
        frame = (
            self.horizontalHeader().sizeHint().height()
            + self.horizontalScrollBar().sizeHint().height()
        )
        self.setFixedHeight(int(min(len(rows), _MOST_ROWS) * height) + frame + 2)
        self.updateGeometries()
        self.verticalHeader().viewport().update()
        self.viewport().update()

    def change_by(self, percent: float) -> None:
        """Change the selected numbers or, with none selected, the first price at every step."""
        rows = self._model.rows
        numeric = [at for at, row in enumerate(rows) if row.takes_percent]
        cells = [cell for cell in self._selected() if cell.row in numeric]
        if not cells and numeric and not self._selected():
            first = next((at for at in numeric if rows[at].is_price), numeric[0])
            cells = [Place(first, step) for step in range(self._model.columnCount())]
        if not cells:
            self.refused.emit("Select the prices, or other numbers, that are to change.")
            return
        self._request(cells, lambda row, _, time: row.scaled(time, 1 + percent / 100))

    def copy(self) -> None:
        if cells := self._selected():
            rows, steps = (sorted(set(each)) for each in zip(*cells, strict=True))
            texts = [[self._model.rows[row].exported(step) for step in steps] for row in rows]
            QApplication.clipboard().setText(to_clipboard_text(texts))

    def paste(self) -> None:
        text, model = QApplication.clipboard().text(), self._model
        try:
            cells = pasted_cells(text, model.rows, self._selected(), model.columnCount())
        except UserError as error:
            self.refused.emit(str(error))
        else:
            self._enter(cells, pasted=True)

    def fill_right(self) -> None:
        """Repeat a row’s first selected value over the selection or, if alone, to the end."""
        cells = self._selected()
        firsts = {cell.row: cell.step for cell in reversed(cells)}
        if len(cells) == len(firsts):
            end = self._model.columnCount()
            cells = [
                Place(row, step) for row, first in firsts.items() for step in range(first, end)
            ]
        values = {self._model.rows[at]: self._model.rows[at].values[i] for at, i in firsts.items()}
        self._request(cells, lambda row, step, time: row.set_to(step, time, values[row]))

    def restore(self) -> None:
        self._request(self._selected(), lambda row, _, time: Change(row.effect.name, time, "reset"))

    def edit(self, index: Index, *how: Any) -> Any:
        """A double click on a yes or no turns it over, with no editor."""
        is_double = bool(how) and how[0] == QTableView.EditTrigger.DoubleClicked
        if is_double and index.isValid() and self._model.rows[index.row()].effect.is_flag:
            self._toggle([Place(index.row(), index.column())])
            return True
        return super().edit(index, *how)

    def event(self, event: QEvent) -> bool:
        # The window has its own uses for these keys, such as pasting a table.
        is_offer = event.type() == QEvent.Type.ShortcutOverride
        if is_offer and isinstance(event, QKeyEvent) and self._action_for(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_editing = self.state() == QTableView.State.EditingState
        if not is_editing and (action := self._action_for(event)):
            action()
        else:
            super().keyPressEvent(event)

    def _action_for(self, event: QKeyEvent) -> Callable[[], object] | None:
        pressed, key, at = QKeySequence(event.keyCombination()), event.key(), self.currentIndex()
        if own := [each for each in self.actions() if each.shortcut() == pressed]:
            return own[0].trigger
        if key == Qt.Key.Key_Backspace:
            return self.restore
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and at.isValid():
            if self._model.rows[at.row()].effect.is_flag:
                return lambda: self._toggle(self._in_row(at.row(), at.column()))
            return lambda: self.edit(at)
        return None

    def _selected(self) -> list[Place]:
        """In reading order."""
        return sorted(Place(each.row(), each.column()) for each in self.selectedIndexes())

    def _in_row(self, row: int, step: int) -> list[Place]:
        """A cell, with those of its driver that are selected along with it."""
        cells = [cell for cell in self._selected() if cell.row == row]
        return cells if Place(row, step) in cells else [Place(row, step)]

    def _take_typed(self, row: int, step: int, text: str) -> None:
        self._enter(dict.fromkeys(self._in_row(row, step), text), pasted=False)

    def _toggle(self, cells: Sequence[Place]) -> None:
        is_on = np.all([self._model.rows[row].values[step] == 1 for row, step in cells])
        self._request(cells, lambda row, step, time: row.set_to(step, time, float(not is_on)))

    def _enter(self, texts: Mapping[Place, str], pasted: bool) -> None:
        by_cell = {(self._model.rows[row], step): text for (row, step), text in texts.items()}
        self._request(
            list(texts), lambda row, step, time: row.entered(step, time, by_cell[row, step], pasted)
        )

    def _request(
        self, cells: Sequence[Place], change: Callable[[DriverRow, int, str], Change | None]
    ) -> None:
        """Ask for a change to each cell that can be edited: for all of them, or for none."""
        rows, (times, titles) = self._model.rows, self._model.steps
        cells = [cell for cell in cells if rows[cell.row].effect.editable]
        try:
            changes = [made for row, at in cells if (made := change(rows[row], at, times[at]))]
        except UserError as error:
            self.refused.emit(str(error))
            return
        if changes:
            names, steps = {each.driver for each in changes}, {cell.step for cell in cells}
            when = f" in {titles[steps.pop()]}" if len(steps) == 1 else ""
            self.requested.emit(
                changes, f"Change {names.pop() if len(names) == 1 else 'drivers'}{when}"
            )

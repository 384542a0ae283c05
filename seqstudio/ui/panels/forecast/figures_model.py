"""The cells of the table of numbers, and the overrides that typing in them makes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt
from PySide6.QtGui import QColor, QFont

from seqstudio.core.errors import UserError
from seqstudio.data.tables.series import Series
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.outlook import COVERING_RANGE, in_percent, percent_change
from seqstudio.tasks.forecast.planning.plan import Node, Override, Per
from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, POINT, Bands
from seqstudio.ui.panels.forecast.entry import (
    Entry,
    PasteTarget,
    decimals_for,
    is_percent_change,
    typed_number,
    written,
)
from seqstudio.ui.theme import glyph_icon, theme
from seqstudio.ui.widgets.table import Index, plain_tip

PERIOD, PLAN, MODEL, RANGE, LAST_YEAR, NOTE = range(6)
TOTAL_ROW = 0
HEADINGS = {
    "Period": "",
    "Plan": "The forecast with your overrides and scenario. Type over it to change it",
    "Model": "The model’s own figure, which your changes leave as it is",
    "Likely range": (
        "Four outcomes in five should fall in here (the 80% band). After an override, it covers "
        "both the model’s range and that range moved to your figure"
    ),
    "Last year": "What happened in the same period a year earlier",
    "Note": "Why you changed it",
}
_TOTAL_TITLES = {"reading": "Average", "stock": "At the end", "running total": "At the end"}
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag
_TOP = QModelIndex()


@dataclass(frozen=True, eq=False)
class Sheet:
    """A node's figures with a row for the whole horizon, and then one for each period."""

    node: Node
    series: Series
    titles: list[str]
    times: list[str]
    spans: list[tuple[str, str]]
    plan: Bands
    model: np.ndarray
    before_overrides: np.ndarray
    actual: np.ndarray
    last_year: np.ndarray
    overrides: list[Override | None]
    unmet: frozenset[Override]
    decimals: int
    least: float
    """What a running total has already reached."""

    @property
    def unit(self) -> str:
        return "%" if in_percent(self.series) else ""

    def follows_override(self, row: int) -> bool:
        """Whether an override, here or elsewhere, has visibly moved the plan."""
        return bool(round(self.plan[POINT, row] - self.before_overrides[row], self.decimals))

    def moved(self, row: int) -> int:
        """Whether the plan is visibly above the model (1), below it (-1), or neither."""
        plan, model = np.round([self.plan[POINT, row], self.model[row]], self.decimals)
        return int(plan > model) - int(plan < model)

    def paste_target(self) -> PasteTarget:
        rows = {name: row for names in (self.times, self.titles) for row, name in enumerate(names)}
        rows.pop("")
        return PasteTarget(list(HEADINGS), PLAN, NOTE, rows, len(self.titles))

    def override(self, entry: Entry, pasted: bool = False) -> Override | None:
        """What an entry makes of its row. None if it changes nothing, as pasting a copy back."""
        own, current = self.overrides[entry.row], float(self.plan[POINT, entry.row])
        old_note = own.note if own else ""
        note = old_note if entry.note is None else " ".join(entry.note.split())
        value = change = None
        if entry.figure and is_percent_change(entry.figure):
            value, change = self._changed_by(entry.figure, entry.row)
        elif entry.figure:
            value = self._value(entry.figure, current, pasted)
            value = None if pasted and value == round(current, self.decimals) else value
        if value is not None:
            return Override(self.node, *self.spans[entry.row], self._possible(value), note, change)
        if note == old_note:
            return None
        return replace(own or Override(self.node, *self.spans[entry.row], current), note=note)

    def without_sum(self, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Pasted entries, less a total that came with its periods, from which it will follow.

        One that is neither their sum nor the total on show may be a period too many.
        """
        periods = [each for each in entries if each.row != TOTAL_ROW]
        total = next((each.figure for each in entries if each.row == TOTAL_ROW), None)
        if not periods or not total:
            return entries
        values = self.plan[POINT].copy()
        for each in periods:
            if each.figure:
                values[each.row] = self._value(each.figure, values[each.row], pasted=True)
        pasted = self._value(total, values[TOTAL_ROW], pasted=True)
        whole = values[1:].mean() if self.series.kind == "reading" else values[1:].sum()
        candidates = np.array([values[TOTAL_ROW], whole])
        if np.abs(candidates - pasted).min() > len(values) / 2 * 10.0**-self.decimals:
            raise UserError(
                f"The clipboard has a row too many: {total} is not the total of the others. "
                "Copy only the periods."
            )
        return periods

    def _value(self, text: str, current: float, pasted: bool) -> float:
        return typed_number(text, current, pasted, is_share=in_percent(self.series))

    def _changed_by(self, text: str, row: int) -> tuple[float, float | None]:
        """The figure after a percentage of what is still to come, and that percentage.

        It replaces an earlier percentage. Over a number that was typed, it gives another number.
        """
        own, actual = self.overrides[row], float(self.actual[row])
        is_fixed = own is not None and own.change is None
        shown = self.before_overrides if own and not is_fixed else self.plan[POINT]
        before = float(shown[row]) - actual
        ahead = typed_number(text, before)
        change = round((ahead - before) / abs(before), 12) if before and not is_fixed else None
        return actual + ahead, change

    def _possible(self, value: float) -> float:
        low, high = self.series.bounds
        if self.series.kind == "reading" and np.isfinite(high) and not low <= value <= high:
            why = f"these values lie between {low:g} and {high:g}"
        elif value < round(self.least, self.decimals):
            why = f"this running total has already reached {written(self.least, self.decimals)}"
        else:
            return max(value, self.least)
        raise UserError(f"{written(value)} is not possible: {why}.")


def sheet_of(forecast: PlanForecast, node: Node, per: Per) -> Sheet:
    """The rows for a node that has a forecast."""
    whole, periods = forecast.by(per).whole(node), forecast.figures(node, per)
    series = forecast.forecasts[node].series
    return Sheet(
        node,
        series,
        [_TOTAL_TITLES.get(series.kind, "Total"), *periods.titles],
        ["", *periods.times],
        [*whole.spans, *periods.spans],
        np.hstack([whole.plan, periods.plan]),
        np.append(whole.model[POINT], periods.model[POINT]),
        np.append(whole.before_overrides, periods.before_overrides),
        np.append(whole.actual, periods.actual),
        np.append(whole.last_year, periods.last_year),
        [*whole.overrides, *periods.overrides],
        frozenset(forecast.unmet),
        decimals_for(periods.model[POINT] if periods.model[POINT].any() else periods.plan[POINT]),
        forecast.reached(node) if series.kind == "running total" else -np.inf,
    )


class FiguresModel(QAbstractTableModel):
    """A `Sheet` for Qt. A cell is only worded when it is on show."""

    def __init__(self) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self.scenario = ""

    def show_sheet(self, sheet: Sheet | None) -> None:
        """The selection and the scrolling stay, if the periods do."""
        if sheet and self.sheet and sheet.spans == self.sheet.spans:
            self.sheet = sheet
            self.dataChanged.emit(self.index(0, 0), self.index(len(sheet.titles) - 1, NOTE))
        else:
            self.beginResetModel()
            self.sheet = sheet
            self.endResetModel()

    def rowCount(self, parent: Index = _TOP) -> int:
        return len(self.sheet.titles) if self.sheet and not parent.isValid() else 0

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(HEADINGS)

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() in (PLAN, NOTE) else flags

    def headerData(self, section: int, side: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if side != Qt.Orientation.Horizontal:
            return None
        heading, about = list(HEADINGS.items())[section]
        answers: dict[int, Any] = {
            _Role.DisplayRole: heading,
            _Role.ToolTipRole: about,
            _Role.TextAlignmentRole: _alignment(section),
        }
        return answers.get(role)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        match role:
            case _Role.DisplayRole:
                return self.text(row, column)
            case _Role.EditRole:
                return self._editable(row, column)
            case _Role.TextAlignmentRole:
                return _alignment(column)
            case _Role.ToolTipRole:
                return plain_tip(self.explanation(row, column))
            case _Role.AccessibleDescriptionRole:
                return self.explanation(row, column)
            case _Role.FontRole | _Role.ForegroundRole | _Role.DecorationRole:
                return self._look(row, column, role)
        return None

    def text(self, row: int, column: int, grouped: bool = True) -> str:
        sheet = self.sheet
        assert sheet
        if column == PERIOD:
            return sheet.titles[row]
        if column == NOTE:
            return own.note if (own := sheet.overrides[row]) else ""
        numbers = {
            PLAN: [sheet.plan[POINT, row]],
            MODEL: [sheet.model[row]],
            RANGE: [sheet.plan[LO80, row], sheet.plan[HI80, row]],
            LAST_YEAR: [sheet.last_year[row]],
        }[column]
        between = " to " if min(numbers) < 0 else "–"
        unit = sheet.unit if grouped and np.isfinite(numbers).all() else ""
        return between.join(written(each, sheet.decimals, grouped) for each in numbers) + unit

    def widest(self, column: int) -> Sequence[str]:
        """Texts among which is the column's widest, found without wording every row."""
        sheet = self.sheet
        assert sheet
        if column == PERIOD:
            return sorted(sheet.titles, key=len)[-12:]
        values = {MODEL: sheet.model, LAST_YEAR: sheet.last_year, RANGE: sheet.plan[[LO80, HI80]]}
        periods = np.nan_to_num(np.atleast_2d(values.get(column, sheet.plan[POINT]))[:, 1:])
        rows = {TOTAL_ROW, *(periods.argmin(axis=1) + 1), *(periods.argmax(axis=1) + 1)}
        return [self.text(int(row), column) for row in rows]

    def explanation(self, row: int, column: int) -> str:
        """Why a cell holds what it does."""
        sheet = self.sheet
        assert sheet
        own = sheet.overrides[row]
        if column == RANGE:
            ends = sheet.plan[[LO95, HI95], row]
            low, high = (written(end, sheet.decimals) + sheet.unit for end in ends)
            text = f"19 outcomes in 20 should fall between {low} and {high} (the 95% band)."
            return f"{COVERING_RANGE}\n{text}" if sheet.follows_override(row) else text
        if column != PLAN:
            return self.text(row, NOTE) if column == NOTE else ""
        model, lines = f"The model has {self.text(row, MODEL)}.", []
        if own and own in sheet.unmet:
            typed = (
                written(own.value, sheet.decimals)
                if own.change is None
                else percent_change(own.change)
            )
            lines += [
                f"You typed {typed}, but other overrides, or its parts’ limits, prevent it.",
                model,
            ]
        elif own and own.change is not None:
            base = "what is still to come" if sheet.actual[row] else "the model’s figure"
            base += f" in “{self.scenario}”" if self.scenario else ""
            before = sheet.before_overrides[row]
            alone = before + own.change * abs(before - sheet.actual[row])
            if not np.isclose(sheet.plan[POINT, row], alone):
                base += ", with your narrower overrides"
            lines += [f"Your override: {percent_change(own.change)} on {base}. {model}", own.note]
        elif own:
            lines += [f"Your override. {model}", own.note]
        elif sheet.moved(row):
            is_overridden = not np.isclose(sheet.plan[POINT, row], sheet.before_overrides[row])
            causes = ["an override elsewhere"] if is_overridden else []
            if not np.isclose(sheet.before_overrides[row], sheet.model[row]):
                causes.insert(0, f"the scenario “{self.scenario}”")
            lines.append(f"Moved by {' and '.join(causes)}. {model}")
        if sheet.series.kind == "amount" and (actual := sheet.actual[row]):
            lines.append(
                f"It includes {written(actual, sheet.decimals)} that has already happened."
            )
        return "\n".join(filter(None, lines))

    def _editable(self, row: int, column: int) -> str:
        text = self.text(row, column, grouped=False)
        is_negative = column == PLAN and self.sheet and self.sheet.plan[POINT, row] < 0
        return f"={text}" if is_negative else text

    def _look(self, row: int, column: int, role: int) -> Any:
        """An override is bold, with a pencil or %. A figure that has moved is slanted."""
        sheet, colours = self.sheet, theme().colours
        assert sheet
        own = sheet.overrides[row] if column == PLAN else None
        moved = sheet.moved(row) if column == PLAN and not own else 0
        is_unmet = own in sheet.unmet
        colour = colours.error if is_unmet else colours.own if own else colours.text
        if role == _Role.ForegroundRole:
            return QColor(colours.muted if column in (MODEL, RANGE, LAST_YEAR) else colour)
        if role == _Role.FontRole:
            font = QFont()
            font.setBold(bool(own) or (row == TOTAL_ROW and column in (PERIOD, PLAN)))
            font.setItalic(bool(moved))
            return font
        if own:
            sign = "pencil" if own.change is None else "percent"
            return glyph_icon("alert" if is_unmet else sign, colour)
        return glyph_icon("arrow-up" if moved > 0 else "arrow-down", colours.own) if moved else None


def _alignment(column: int) -> Qt.AlignmentFlag:
    side = _Align.AlignLeft if column in (PERIOD, NOTE) else _Align.AlignRight
    return side | _Align.AlignVCenter

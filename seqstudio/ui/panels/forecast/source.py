"""The Data tab, with the first rows of the file, and the forms that say how it is read."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QMenu, QWidget

from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.series import Table, UnreadTableError
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.ui.widgets.basics import column, label
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.table import TextTable

_WIDTH = 150
_INPUTS = ("covariates", "holidays")
_READING = (
    "time",
    "id",
    "column",
    "step",
    "combine",
    "absent",
    "gaps",
    "missing",
    "season",
    "start",
)
_ROLES = {"time": "Time", "id": "Series", "column": "Values", "covariates": "Driver"}


class Source(QWidget):
    """The preview of the file's rows. Its three forms go in the page's side card."""

    changed = Signal(dict, bool)
    """The options that the user has changed, and whether in the form that is beside the rows."""

    def __init__(self) -> None:
        super().__init__()
        self.horizon = SettingsForm(ForecastReadOptions, ["horizon"], _WIDTH)
        self.inputs = SettingsForm(TableReading, _INPUTS, _WIDTH)
        keys = dict.fromkeys([*_READING, *TableReading.model_fields])
        self.reading = SettingsForm(TableReading, [key for key in keys if key not in _INPUTS])
        self._forms = self.horizon, self.inputs, self.reading
        self.file_name = label(role="heading", wrap=True)
        self.summary = label(role="muted", wrap=True)
        self.repairs = label(wrap=True)
        self.rows = TextTable("The first rows, as they were read")
        self.role_menu = QMenu(self)
        self._table: Table | None = None
        self._last = self._values()
        self._hint = label("Click a heading to change what that column is used for.", "muted")
        texts = (self.file_name, self.summary, self.repairs)
        self.setLayout(column(*texts, (self.rows, 1), self._hint, gap=6))
        self.rows.horizontalHeader().sectionClicked.connect(self._offer_roles)
        for form in self._forms:
            form.changed.connect(partial(self._announce, form is self.reading))

    def show_options(self, options: Mapping[str, Any]) -> None:
        """Fill in the forms. What is not given is left to the reader."""
        defaults = {key: each.default for key, each in ForecastReadOptions.model_fields.items()}
        # Rewriting a field in use would lose its cursor.
        wanted = (defaults | dict(options)).items()
        changes = {key: value for key, value in wanted if value != self._last.get(key)}
        for form in self._forms:
            form.set_values(changes)
        self._last |= {key: value for key, value in self._values().items() if key in changes}

    def show_table(self, name: str, table: Table, summary: str) -> None:
        self._table = table
        usual, unit = table.usual_horizon, table.calendar.unit
        detected = {"horizon": f"{usual:,} {unit(usual)}", **table.detected}
        self.horizon.show_unit("horizon", unit)
        self._show(name, summary, table.repairs, table.excerpt, table.choices, detected)

    def show_unread(self, name: str, error: UnreadTableError) -> None:
        """Show the rows that a question or a refusal is about."""
        self._table = None
        choices = dict.fromkeys(_ROLES, error.columns)
        unknown = {key: "Auto" for key in _READING if key not in ("season", "start")}
        summary = "Not read yet. Answer the message above, or say how the file is read."
        self._show(name, summary, (), error.excerpt, choices, unknown | {"season": "…"})

    def _offer_roles(self, index: int) -> None:
        """A menu under a heading, of what its column could be used for."""
        if not self._table:
            return
        name = self._table.excerpt[0][index].rpartition("\n")[0]
        header = self.rows.horizontalHeader()
        roles, choices = self._table.roles, self._table.choices
        used = [option for option in _ROLES if name in roles[option]]
        self.role_menu.clear()
        for option, title in (*_ROLES.items(), ("", "Not used")):
            action = self.role_menu.addAction(title, partial(self._use_as, name, option))
            action.setCheckable(True)
            action.setChecked(option in (used or [""]))
            # Something must be left to forecast, and words cannot be.
            is_last = list(roles["column"]) == [name]
            fits = option != "column" or name in (*choices["column"], *roles["time"])
            action.setEnabled(action.isChecked() or (fits and not is_last))
        corner = QPoint(header.sectionViewportPosition(index), header.height())
        self.role_menu.popup(header.mapToGlobal(corner))

    def _use_as(self, name: str, chosen: str) -> None:
        assert self._table
        changes = {}
        for option, names in self._table.roles.items():
            if option == chosen and name not in names:
                changes[option] = name if option == "time" else ", ".join([*names, name])
            elif option != chosen and name in names:
                changes[option] = ", ".join(each for each in names if each != name) or "none"
        if changes:
            # Or a column of numbers that has lost its role would become a series.
            kept = [each for each in self._table.roles["column"] if each != name]
            self.changed.emit(({} if chosen else {"column": ", ".join(kept)}) | changes, False)

    def _values(self) -> dict[str, Any]:
        return {key: value for form in self._forms for key, value in form.values().items()}

    def _announce(self, is_beside_the_rows: bool) -> None:
        # A field reports each loss of focus.
        before, self._last = self._last, self._values()
        if changes := {key: value for key, value in self._last.items() if value != before[key]}:
            self.changed.emit(changes, is_beside_the_rows)

    def _show(
        self,
        name: str,
        summary: str,
        repairs: Sequence[str],
        excerpt: Sequence[Sequence[str]],
        choices: Mapping[str, Sequence[str]],
        detected: Mapping[str, str],
    ) -> None:
        self.file_name.setText(name)
        self.summary.setText(summary)
        self.repairs.setText("\n".join(f"•  {repair}" for repair in repairs))
        self.repairs.setVisible(bool(repairs))
        self._hint.setVisible(self._table is not None)
        headings, *rows = excerpt
        self.rows.fill(headings, rows, wide=[len(headings) - 1] if len(headings) < 5 else [])
        for form in self._forms:
            form.offer(choices)
            form.show_detected(detected)

"""The file on the page: how it is read, and the table that it gave."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QMenu, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Done, Failed, Monitor, Outcome
from seqstudio.data.tables.options import TableReading
from seqstudio.data.tables.series import Table, UnreadTableError
from seqstudio.tasks.forecast.settings import ForecastReadOptions
from seqstudio.tasks.forecast.task import TASK
from seqstudio.ui.page import Page
from seqstudio.ui.widgets.basics import column, label
from seqstudio.ui.widgets.form import SettingsForm
from seqstudio.ui.widgets.table import TextTable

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
_ROLES = {"time": "Time", "id": "Series", "column": "Values", "covariates": "Covariate"}


class Source(QWidget):
    """The preview of the file's rows. Its two forms go in the page's side card."""

    taken = Signal(object, bool)
    """The table, and whether it comes from another file than the last."""
    refused = Signal()

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page
        self.paths: Sequence[Path] = ()
        self._accepted: tuple[Sequence[Path], dict[str, Any]] | None = None
        self._pasted: tempfile.TemporaryDirectory[str] | None = None
        self.is_reading = False
        self.inputs = SettingsForm(TableReading, _INPUTS)
        keys = dict.fromkeys([*_READING, *TableReading.model_fields])
        self.reading = SettingsForm(TableReading, [key for key in keys if key not in _INPUTS])
        self.file_name = label(role="heading", wrap=True)
        self.summary = label(role="muted", wrap=True)
        self.repairs = label(wrap=True)
        self.rows = TextTable("The first rows, as they were read")
        self.role_menu = QMenu(self)
        self._table: Table | None = None
        self._summary_text = ""
        self.shows_unread = False
        """Whether the rows on show are those of a file that could not be read yet."""
        self._hint = label("Click a heading to change what that column is used for.", "muted")
        texts = (self.file_name, self.summary, self.repairs)
        self.setLayout(column(*texts, (self.rows, 1), self._hint, gap=6))
        self.rows.horizontalHeader().sectionClicked.connect(self._offer_roles)
        for form in (self.inputs, self.reading):
            form.changed.connect(self._read_if_changed)
        page.banner.answered.connect(lambda setting, value: self._read({setting: value}))
        page.banner.dismissed.connect(self.go_back)
        page.runner.ended.connect(self._ended)

    @property
    def is_new(self) -> bool:
        """Whether the file being read is not the one on show."""
        return not self._accepted or self._accepted[0] is not self.paths

    def open(self, paths: Sequence[Path], options: dict[str, Any]) -> None:
        self.go_back()
        self.paths = list(paths)
        for form in (self.inputs, self.reading):
            form.reset()
        self._read(options)

    def keep_pasted(self, text: str) -> Path:
        """A file that lasts as long as the window, since each change of option reads it again."""
        self._pasted = self._pasted or tempfile.TemporaryDirectory(prefix="seqstudio-")
        file = Path(tempfile.mkdtemp(dir=self._pasted.name), "Pasted cells")
        file.write_bytes(text.encode("utf-8-sig", "replace"))
        return file

    def fill_in(self, options: dict[str, Any]) -> None:
        """Read the file with these options, where the user has set none."""
        if lacking := {key: value for key, value in options.items() if not self._values()[key]}:
            self._read(lacking)

    def go_back(self) -> None:
        """Return to the table on show, from a reading that failed or got no answer."""
        if self._accepted and not self.is_reading:
            self.paths, values = self._accepted
            self._set(values)
            if self.shows_unread:
                self._show_table()

    def _offer_roles(self, index: int) -> None:
        """A menu under a heading, of what its column could be used for."""
        if self.shows_unread or not self._table:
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
            self.go_back()
            self._read(({} if chosen else {"column": ", ".join(kept)}) | changes)

    def _values(self) -> dict[str, Any]:
        return self.inputs.values() | self.reading.values()

    def _set(self, values: dict[str, Any]) -> None:
        for form in (self.inputs, self.reading):
            form.set_values(values)

    def _read_if_changed(self) -> None:
        if self.is_reading or self._accepted != (self.paths, self._values()):
            self._read({})

    def _read(self, changes: dict[str, Any]) -> None:
        self._set(changes)
        if not self.paths:
            return
        paths, values, is_new = self.paths, self._values(), self.is_new

        def read(monitor: Monitor) -> tuple[Table, str] | UserError:
            try:
                table = TASK.read(paths, ForecastReadOptions.parse(values), monitor)
            except UserError as error:
                if is_new:  # Its rows and its name go on show with the message.
                    return error
                raise
            return table, table.preview().summary

        self._page.banner.clear()
        self.is_reading = True
        self._page.runner.run(read, partial(self._take, values))

    def _take(self, values: dict[str, Any], result: tuple[Table, str] | UserError) -> None:
        if isinstance(result, UserError):
            self._show_refusal(result)
            return
        was_new, self._accepted = self.is_new, (self.paths, values)
        self._table, self._summary_text = result
        self._show_table()
        self.taken.emit(self._table, was_new)

    def _show_table(self) -> None:
        assert self._table
        self.shows_unread, table = False, self._table
        self._show(self._summary_text, table.repairs, table.excerpt, table.choices, table.detected)

    def _show_refusal(self, error: UserError) -> None:
        """Show why a new file was not read, with any rows that the question is about."""
        message, name = str(error), self.paths[0].name
        if self._accepted and name not in message:  # It would seem to be about the file on show.
            message = f"{name}: {message}"
        if isinstance(error, UnreadTableError):
            self.shows_unread = True
            choices = dict.fromkeys(_ROLES, error.columns)
            unknown = {key: "Auto" for key in _READING if key not in ("season", "start")}
            summary = "Not read yet. Answer the message above, or say how the file is read."
            self._show(summary, (), error.excerpt, choices, unknown | {"season": "…"})
        failure = Failed(message, question=error.question)
        self._page.banner.show_failure(failure)
        self._refuse(failure)

    def _show(
        self,
        summary: str,
        repairs: Sequence[str],
        excerpt: Sequence[Sequence[str]],
        choices: Mapping[str, Sequence[str]],
        detected: Mapping[str, str],
    ) -> None:
        self.file_name.setText(self.paths[0].name)
        self.summary.setText(summary)
        self.repairs.setText("\n".join(f"•  {repair}" for repair in repairs))
        self.repairs.setVisible(bool(repairs))
        self._hint.setVisible(not self.shows_unread)
        headings, *rows = excerpt
        self.rows.fill(headings, rows, wide=[len(headings) - 1] if len(headings) < 5 else [])
        for form in (self.inputs, self.reading):
            form.offer(choices)
            form.show_detected(detected)

    def _ended(self, outcome: Outcome) -> None:
        was_reading, self.is_reading = self.is_reading, False
        if was_reading and not isinstance(outcome, Done):
            self._refuse(outcome)

    def _refuse(self, outcome: Outcome) -> None:
        if not (isinstance(outcome, Failed) and (outcome.question or self.shows_unread)):
            self.go_back()
        self.refused.emit()

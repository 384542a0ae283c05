"""The dialog that previews a batch of files, and then translates it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QHeaderView, QWidget

from seqstudio.core.jobs import Done, Event, Monitor, Outcome, Partial
from seqstudio.core.wording import counted
from seqstudio.data.languages import language_name
from seqstudio.tasks.translate.batch import (
    Batch,
    BatchFile,
    TranslatorChoice,
    batch_summary,
    default_output,
    plan_batch,
    run_batch,
)
from seqstudio.ui.dialogs import choose_folder
from seqstudio.ui.panels.translate.job import Asked
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.basics import button, column, frame, label, row
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_COLUMNS = Column("File"), Column("Result")
_NAME_WIDTH = 240


class BatchDialog(JobDialog):
    """The files of a batch, with what will become, or has become, of each."""

    def __init__(self, parent: QWidget, paths: Sequence[Path], asked: Asked, beam: int) -> None:
        super().__init__(parent, "Translate files")
        self.resize(860, 540)
        self._paths, self._asked, self._beam = paths, asked, beam
        self._batch: Batch | None = None
        folder = paths[0] if len(paths) == 1 else paths[0].parent
        self._output = default_output(folder, asked[1] or "translated")
        self.summary, self.place = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self.table = SortableTable("Files", _COLUMNS)
        self.table.wrap()
        self.table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.table.setColumnWidth(0, _NAME_WIDTH)
        self.folder_button = button("Change folder…", self._choose_folder)
        self.show_button = button("Show the folder", self._show_folder)
        self.start_button = button("Translate", self._start, "primary", "translate")
        self.start_button.setDefault(True)
        heading = row((column(self.summary, self.place, gap=2), 1), self.folder_button)
        table = frame(column(self.table, margin=6), "card")
        buttons = self.show_button, button("Close", self.close), self.start_button
        actions = row((Activity(self.runner), 1), *buttons)
        self.setLayout(column(self.banner, heading, (table, 1), actions, margin=14))
        self.runner.reported.connect(self._file_ended)
        self.runner.ended.connect(self._ended)
        self._plan()

    def _plan(self) -> None:
        paths, output, target = self._paths, self._output, self._asked[1]
        self._batch, self._files = None, list[BatchFile]()
        self.banner.clear()
        self.place.setText(f"The translations go to {output}. Your files stay as they are.")
        self.runner.run(lambda _monitor: plan_batch(paths, output, target), self._preview)
        self._enable()

    def _preview(self, batch: Batch) -> None:
        self._batch, self._files = batch, list(batch.files)
        self._places = {file.name: index for index, file in enumerate(batch.files)}
        source, target = map(language_name, self._asked[:2])
        way = (f" from {source}" if source else "") + (f" into {target}" if target else "")
        self.summary.setText(f"{counted(self._waiting(), 'file')} to translate{way}")
        self.table.fill([_cells(file) for file in batch.files])
        self._enable()

    def _start(self) -> None:
        assert self._batch
        batch = Batch(self._batch.output, self._batch.target, list(self._files))
        source, target, model = self._asked
        translators = TranslatorChoice(source=source, target=target, model=model, beam=self._beam)

        def work(monitor: Monitor) -> None:
            for file in run_batch(batch, translators, "", monitor):
                monitor.report(Partial(replace(file, segments=())))

        self.runner.run(work, lambda _: self.summary.setText(batch_summary(self._files)))
        self._enable()

    def _file_ended(self, event: Event) -> None:
        if isinstance(event, Partial):
            index = self._places[event.value.name]
            self._files[index] = event.value
            self.table.replace(index, _cells(event.value))

    def _ended(self, outcome: Outcome) -> None:
        if self._batch and not isinstance(outcome, Done):
            self.summary.setText(f"Stopped, with {counted(self._waiting(), 'file')} to go")
        self._enable()

    def _waiting(self) -> int:
        return sum(not (file.done or file.problem) for file in self._files)

    def _enable(self) -> None:
        self.start_button.setEnabled(not self.runner.busy and bool(self._waiting()))
        self.folder_button.setEnabled(not self.runner.busy)
        self.show_button.setVisible(any(file.done for file in self._files))

    def _choose_folder(self) -> None:
        if folders := choose_folder(self, "Choose an empty folder for the translations"):
            self._output = folders[0]
            self._plan()

    def _show_folder(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._output))


def _cells(file: BatchFile) -> list[Cell]:
    return [Cell(file.name), Cell(" ".join([str(file), *file.notes]))]

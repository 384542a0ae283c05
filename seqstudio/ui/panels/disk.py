"""The dialog that shows and frees disk use."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from seqstudio.core.cache import size_of
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder
from seqstudio.core.wording import file_size
from seqstudio.tasks.disk import Space, spaces
from seqstudio.ui.dialogs import confirm
from seqstudio.ui.widgets.basics import column, label
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.table import ROW_HEIGHT, TextTable


class DiskDialog(JobDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Disk use")
        self._spaces: list[Space] = []
        self.table, self.total = TextTable("What can be freed", selectable=True), label(wrap=True)
        self.table.setWordWrap(True)
        self.table.verticalHeader().setMinimumSectionSize(ROW_HEIGHT)
        self.table.horizontalHeader().sectionResized.connect(
            self.table.resizeRowsToContents, Qt.ConnectionType.QueuedConnection
        )
        self.lay_out(column(self.total, (self.table, 1)), self._free)
        self.save_button.setText("Free…")
        self.save_button.setAccessibleName("Free")
        self.table.itemSelectionChanged.connect(
            lambda: self.save_button.setEnabled(bool(self.table.selectedItems()))
        )
        self.resize(920, 440)
        self._measure()

    def _measure(self, doomed: Space | None = None) -> None:
        def work(_monitor: Monitor) -> tuple[list[Space], int]:
            if doomed:
                doomed.free()
            return spaces(), sum(map(size_of, [library_folder("models")]))

        self.runner.run(work, self._show)

    def _show(self, found: tuple[list[Space], int]) -> None:
        self._spaces, models = found
        rows = [(each.title, file_size(each.size), each.consequence) for each in self._spaces]
        self.table.fill(["What", "Size", "If freed"], rows, (2,), (1,))
        self.table.resizeRowsToContents()
        own = (
            f"Your models take {file_size(models)}."
            if models
            else "You have no models of your own."
        )
        spare = sum(each.size for each in self._spaces)
        self.total.setText(
            f"{own} Beside them, {file_size(spare) if spare else 'nothing'} can be freed."
        )

    def _free(self) -> None:
        space = self._spaces[self.table.currentRow()]
        if confirm(
            self, f"{space.title}: free {file_size(space.size)}?", space.consequence, "Free"
        ):
            self._measure(space)

"""The dialog that shows examples as a model gave them before fine-tuning, and after."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHeaderView, QTabWidget, QWidget

from seqstudio.training.task import BeforeAfter, changed_first
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, row
from seqstudio.ui.widgets.table import TextTable


class ChangesDialog(QDialog):
    """A tab for each group of examples, with those that changed at the top."""

    def __init__(
        self, parent: QWidget, name: str, verdict: str, changes: Sequence[BeforeAfter]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"{name}, before and after")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(1040, 600)
        self.tabs = QTabWidget()
        for group, examples in changed_first(changes).items():
            changed = sum(each.is_changed for each in examples)
            self.tabs.addTab(
                _table(group, examples), f"{group}: {changed} of {len(examples)} changed"
            )
        close = row(STRETCH, button("Close", self.accept))
        self.setLayout(column(label(verdict, wrap=True), (self.tabs, 1), close, margin=14))


def _table(name: str, examples: Sequence[BeforeAfter]) -> TextTable:
    headings = ["Original", "Before", "After"]
    headings += ["Expected"] * any(each.reference for each in examples)
    rows = [
        (each.source, each.before, each.after if each.is_changed else "The same", each.reference)
        for each in examples
    ]
    table = TextTable(name)
    table.fill(headings, [cells[: len(headings)] for cells in rows])
    table.setWordWrap(True)
    table.setVerticalScrollMode(TextTable.ScrollMode.ScrollPerPixel)
    table.verticalHeader().setMinimumSectionSize(table.verticalHeader().defaultSectionSize())
    table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    return table

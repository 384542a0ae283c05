"""What-if: future prices and promotions under named scenarios, and what they do to the forecast."""

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from seqstudio.ui.widgets.basics import DropZone, column


class ScenariosView(QWidget):
    """The tab for the scenarios of the open plan."""

    def __init__(self, open_plan: QObject) -> None:
        super().__init__()
        self._open = open_plan
        advice = "Add a column of prices or promotions to the table, and try other values here."
        self.setLayout(column(DropZone("chart-line", "This table has no drivers", advice)))

"""The list of panels."""

from functools import partial

from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QFrame, QLabel

from seqstudio.core.paths import resource
from seqstudio.ui.panels.panel import ENTRIES, title_of_panel
from seqstudio.ui.widgets.basics import STRETCH, button, column, label, one_of, row, styled


def app_icon() -> QIcon:
    return QIcon(str(resource("icons", "seqstudio.svg")))


class Sidebar(QFrame):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        styled(self, "sidebar")
        self.setFixedWidth(172)
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(QSize(26, 26), self.devicePixelRatio()))
        brand = row(logo, label("SeqStudio", "brand"), STRETCH, gap=9)
        brand.setContentsMargins(8, 8, 0, 14)
        self.buttons = {}
        for name, entry in ENTRIES.items():
            item = button(
                f" {title_of_panel(name)}", partial(self.chosen.emit, name), "nav", entry.icon
            )
            item.setIconSize(QSize(20, 20))
            self.buttons[name] = item
        one_of(self, self.buttons.values())
        *tasks, runs, models = self.buttons.values()
        self.setLayout(column(brand, *tasks, STRETCH, runs, models, gap=2, margin=10))

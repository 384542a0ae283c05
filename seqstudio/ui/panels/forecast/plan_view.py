"""The base of the widgets that show the open plan, and the tabs that hold them."""

from collections.abc import Mapping

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from seqstudio.ui.panels.forecast.open_plan import OpenPlan
from seqstudio.ui.widgets.basics import column, frame, styled


class PlanView(QWidget):
    """A widget that follows the open plan, at once if it is on show and otherwise when it is."""

    def __init__(self, open_plan: OpenPlan) -> None:
        super().__init__()
        self.open_plan = open_plan
        self._is_stale = True
        open_plan.changed.connect(self.invalidate)
        open_plan.selected.connect(self.invalidate)

    def refresh(self) -> None:
        """Show the plan as it is now. Only called once there is a table."""
        raise NotImplementedError

    def invalidate(self) -> None:
        self._is_stale = True
        if self.isVisible():
            self.catch_up()

    def catch_up(self) -> None:
        if self._is_stale and self.open_plan.table:
            self._is_stale = False
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.catch_up()


def add_tabs(tabs: QTabWidget, name: str, pages: Mapping[str, QWidget]) -> None:
    """Give a tab widget its pages, and the look of the forecast's."""
    tabs.setDocumentMode(True)
    tabs.tabBar().setDrawBase(False)
    tabs.tabBar().setAccessibleName(name)
    for title, page in pages.items():
        layout = column(page)
        layout.setContentsMargins(0, 6, 0, 0)
        tabs.addTab(frame(layout), title)


def plain_tabs(name: str, pages: Mapping[str, QWidget]) -> QTabWidget:
    """Tabs within a tab, which look lighter than those around them."""
    tabs = styled(QTabWidget(), "inner")
    add_tabs(tabs, name, pages)
    return tabs

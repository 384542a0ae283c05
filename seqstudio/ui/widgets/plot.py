"""The frame that every plot shares: legend, crosshair read-out, zoom with reset, export."""

from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QWidget

from seqstudio.core.errors import UserError
from seqstudio.ui.dialogs import save_file, save_text
from seqstudio.ui.theme import Colours, theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, column, icon_button, label, row

_AXIS_WIDTH = 56


def tinted(colour: str, alpha: int) -> QColor:
    tint = QColor(colour)
    tint.setAlpha(alpha)
    return tint


class Plot(QWidget):
    """Subclasses make their items once and reuse them.

    A discarded graphics item could be collected on a worker thread, which Qt does not survive.
    """

    def __init__(self, name: str, banner: Banner, axis: pg.AxisItem | None = None) -> None:
        super().__init__()
        self.view = pg.PlotWidget(axisItems={"bottom": axis} if axis else None, enableMenu=False)
        self.view.setAccessibleName(name)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setMinimumHeight(110)
        self.item: pg.PlotItem = self.view.getPlotItem()
        self.item.hideButtons()
        self.item.showGrid(x=False, y=True, alpha=0.13)
        for side in ("left", "bottom"):
            self.item.getAxis(side).enableAutoSIPrefix(False)
            self.item.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=1, tickLength=0)
        self.legend = pg.LegendItem(colCount=6, horSpacing=6, verSpacing=0)
        self._crosshair = pg.InfiniteLine(angle=90)
        self._crosshair.hide()
        self.item.addItem(self._crosshair, ignoreBounds=True)
        # The legend takes the title's row, where it hides no data and is part of a saved picture.
        self.item.layout.removeItem(self.item.titleLabel)
        self.item.layout.addItem(self.legend, 0, 1, Qt.AlignmentFlag.AlignLeft)
        self.item.layout.setRowFixedHeight(0, 28)
        self.legend.layout.setContentsMargins(0, 0, 0, 0)
        self.view.scene().sigMouseMoved.connect(self._point_at)

        self.readout = label(role="readout")
        self.readout.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.readout.hide()
        self._banner, self._file_name = banner, name.lower().replace(" ", "-")
        self.tools = (
            icon_button("Reset zoom", self.reset_zoom, "fit-to-screen-outline"),
            icon_button("Save as PNG", self.save_png, "image-outline"),
            icon_button("Save as CSV", self.save_csv, "table-arrow-down"),
        )
        # The tools and the read-out float over the view, which leaves all the height to the data.
        over = column(row(STRETCH, *self.tools, gap=0), row(self.readout, STRETCH), STRETCH, gap=2)
        over.setContentsMargins(_AXIS_WIDTH + 8, 0, 0, 0)
        stack = QGridLayout(self)
        stack.setContentsMargins(0, 0, 0, 0)
        stack.addWidget(self.view, 0, 0)
        stack.addLayout(over, 0, 0)
        theme().changed.connect(self.restyle)

    def paint_with(self, colours: Colours) -> None:
        raise NotImplementedError

    def read_at(self, x: float) -> tuple[float, str] | None:
        """The nearest position that has data, and that data in words."""
        raise NotImplementedError

    def csv(self) -> str:
        raise NotImplementedError

    def add_key(self, item: pg.GraphicsItem, name: str) -> None:
        self.legend.addItem(item, name)
        sample, text = self.legend.items[-1]
        sample.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        sample.setFixedWidth(22)
        text.setMaximumWidth(text.itemRect().width() + 10)

    def restyle(self) -> None:
        colours = theme().colours
        self.view.setBackground(colours.surface)
        self._crosshair.setPen(pg.mkPen(colours.faint, style=Qt.PenStyle.DashLine))
        for _, text in self.legend.items:
            text.setText(text.text, color=colours.muted)
        for side in ("left", "bottom"):
            axis = self.item.getAxis(side)
            axis.setPen(colours.outline)
            axis.setTickPen(colours.muted)
            axis.setTextPen(colours.muted)
        self.paint_with(colours)

    def reset_zoom(self) -> None:
        self.item.enableAutoRange()

    def save_png(self) -> None:
        def write(file: Path) -> None:
            if not self.view.grab().save(str(file), "PNG"):
                raise UserError("The picture could not be saved there. Choose another folder.")

        save_file(self._banner, f"{self._file_name}.png", write)

    def save_csv(self) -> None:
        save_text(self._banner, f"{self._file_name}.csv", self.csv())

    def leaveEvent(self, event: QEvent) -> None:
        self._crosshair.hide()
        self.readout.hide()

    def _point_at(self, position: QPointF) -> None:
        if found := self.read_at(self.item.vb.mapSceneToView(position).x()):
            self._crosshair.setPos(found[0])
            self._crosshair.show()
            self.readout.setText(found[1])
            self.readout.show()

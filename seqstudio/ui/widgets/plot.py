"""The frame that every plot shares: legend, crosshair read-out, zoom with reset, export."""

import math
from collections.abc import Callable
from html import escape
from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QEvent, QObject, QPointF, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsItem, QGridLayout, QWidget

from seqstudio.core.errors import UserError
from seqstudio.ui.dialogs import save_file, save_text
from seqstudio.ui.theme import Colours, theme
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import STRETCH, column, icon_button, label, row

_AXIS_WIDTH, _LEGEND_HEIGHT, _LINE_HEIGHT = 56, 28, 14
_FINEST_WRITTEN = 1e-4
_KEY_SIZE, _KEY_ROW_HEIGHT = 22, 20
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
_ZOOMS = {"+": 0.7, "=": 0.7, "-": 1 / 0.7}
_PAN_SHARE, _STEPS_ACROSS = 0.1, 100


class Overlay(QGraphicsItem):
    """An item drawn over the data in pixels, so that it keeps its size at any zoom."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.box = box
        self.setZValue(10)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        box.sigRangeChanged.connect(lambda *_: self.update())
        box.sigResized.connect(lambda *_: self.prepareGeometryChange())

    def boundingRect(self) -> QRectF:  # noqa: N802
        return QRectF(0, 0, self.box.width(), self.box.height())


class _ValueAxis(pg.AxisItem):
    """A low plot keeps fewer ticks, where pyqtgraph would print them over each other."""

    write: Callable[[float, int], str] | None = None
    """How to write a tick with so many decimals, if not in pyqtgraph's way."""

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if not self.write or spacing < _FINEST_WRITTEN:
            return super().tickStrings(values, scale, spacing)
        decimals = len(f"{spacing:.6f}".rstrip("0").partition(".")[2])
        return [self.write(value, decimals) for value in values]

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        levels: list[tuple[float, list[float]]] = super().tickValues(low, high, size)
        if not levels or not 0 < levels[0][0] * size < _LINE_HEIGHT * abs(high - low):
            return levels
        spacing, values = levels[0]
        return [(spacing, values[:: math.ceil(_LINE_HEIGHT * abs(high - low) / (spacing * size))])]


class Plot(QWidget):
    """The base of every plot. Subclasses make their items once and reuse them.

    A discarded graphics item could be collected on a worker thread, which Qt does not survive.
    """

    keys_hint = "Arrows move · + and − zoom · 0 resets"

    def __init__(
        self, name: str, banner: Banner, axis: pg.AxisItem | None = None, small: bool = False
    ) -> None:
        """A `small` plot is one of several, and shows its tools only while in use."""
        super().__init__()
        self._small = small
        axes = {"left": _ValueAxis("left")} | ({"bottom": axis} if axis else {})
        self.view = pg.PlotWidget(axisItems=axes, enableMenu=False)
        self.view.setAccessibleName(name)
        self.view.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.view.setMinimumHeight(60 if small else 100)
        self.item: pg.PlotItem = self.view.getPlotItem()
        self.item.hideButtons()
        self.item.showGrid(x=False, y=True, alpha=0.13)
        for side in ("left", "bottom"):
            self.item.getAxis(side).enableAutoSIPrefix(False)
            self.item.getAxis(side).setStyle(maxTickLevel=1, maxTextLevel=1, tickLength=0)
        self.legend = pg.LegendItem(colCount=8, horSpacing=2, verSpacing=0)
        self._crosshair = pg.InfiniteLine(angle=90)
        self._crosshair.hide()
        self.item.addItem(self._crosshair, ignoreBounds=True)
        # The legend takes the title's row, where it hides no data and is part of a saved picture.
        self.item.layout.removeItem(self.item.titleLabel)
        self.item.layout.addItem(self.legend, 0, 1, Qt.AlignmentFlag.AlignLeft)
        self.item.layout.setRowFixedHeight(0, _LEGEND_HEIGHT)
        self.item.layout.setContentsMargins(1, 1, 1, 4)
        self.legend.layout.setContentsMargins(0, 0, 0, 0)
        self.view.scene().sigMouseMoved.connect(self.point_at)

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
        top = row(STRETCH, *self.tools, gap=0)
        top.addStrut(_LEGEND_HEIGHT)
        over = self._over = column(top, row(self.readout, STRETCH), STRETCH, gap=2)
        over.setContentsMargins(_AXIS_WIDTH + 8, 0, 0, 0)
        stack = QGridLayout(self)
        stack.setContentsMargins(0, 0, 0, 0)
        stack.addWidget(self.view, 0, 0)
        stack.addLayout(over, 0, 0)
        theme().changed.connect(self.restyle)
        self._show_tools(not small)
        for part in (self.view, *self.tools):
            part.installEventFilter(self)

    def paint_with(self, colours: Colours) -> None:
        raise NotImplementedError

    def read_at(self, x: float) -> tuple[float, str] | None:
        """The nearest position that has data, and that data in words."""
        return None

    def csv(self) -> str:
        raise NotImplementedError

    def pen(
        self, colour: str, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine
    ) -> QPen:
        """As wide at any screen scale."""
        return pg.mkPen(colour, width=width * self.devicePixelRatioF(), style=style)

    @staticmethod
    def hairline(colour: str, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
        """For dense curves: Qt draws it a hundred times as fast as a wider line."""
        return pg.mkPen(colour, width=1, style=style)

    def add_key(self, item: pg.GraphicsItem, name: str) -> None:
        self.legend.addItem(item, name)
        sample, _ = self.legend.items[-1]
        sample.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        sample.setFixedWidth(_KEY_SIZE)
        sample.setFixedHeight(_KEY_SIZE)
        self.legend.layout.setAlignment(sample, Qt.AlignmentFlag.AlignTop)
        self.rename_key(item, name)

    def rename_key(self, item: pg.GraphicsItem, name: str) -> None:
        text = self.legend.getLabel(item)
        text.setText(escape(name), justify="left")
        text.setMaximumWidth(text.itemRect().width() + 16)

    def show_key(self, item: pg.GraphicsItem, shown: bool) -> None:
        """Show or hide an item together with its key."""
        item.setVisible(shown)
        for sample, text in self.legend.items:
            if sample.item is item:
                sample.setVisible(shown)
                text.setVisible(shown)

    def wrap_legend(self) -> None:
        """Let the keys on show run on in as many rows as the plot's width needs."""
        grid, x, y = self.legend.layout, 0.0, 0
        while grid.count():
            grid.removeAt(0)
        for sample, text in self.legend.items:
            if text.isVisible():
                width = text.itemRect().width()
                if x and x + _KEY_SIZE + width > self.width() - _AXIS_WIDTH:
                    x, y = 0, y + _KEY_ROW_HEIGHT
                sample.setGeometry(x, y - 2, _KEY_SIZE, _KEY_SIZE)
                text.setGeometry(x + _KEY_SIZE, y - 2, width, _KEY_SIZE)
                x += _KEY_SIZE + width + 4
        self.item.layout.setAlignment(self.legend, Qt.AlignmentFlag.AlignTop)
        self.item.layout.setRowFixedHeight(0, _KEY_SIZE + y)
        self._over.setContentsMargins(_AXIS_WIDTH + 8, max(y - 6, 0), 0, 0)

    def restyle(self) -> None:
        colours = theme().colours
        self.view.setBackground(colours.surface)
        self._crosshair.setPen(self.pen(colours.faint, style=Qt.PenStyle.DashLine))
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

    def save_svg(self) -> None:
        def write(file: Path) -> None:
            picture, drawing = QSvgGenerator(), QBuffer()
            picture.setOutputDevice(drawing)
            picture.setSize(self.view.size())
            picture.setViewBox(self.view.rect())
            picture.setResolution(self.logicalDpiX())
            picture.setTitle(self.view.accessibleName())
            picture.setDescription("")
            with QPainter(picture) as painter:
                painter.fillRect(self.view.rect(), self.view.backgroundBrush())
                self.view.render(painter)
            file.write_bytes(drawing.data().data())

        save_file(self._banner, f"{self._file_name}.svg", write)

    def save_csv(self) -> None:
        save_text(self._banner, f"{self._file_name}.csv", self.csv())

    def enterEvent(self, event: QEvent) -> None:
        self._show_tools(True)

    def leaveEvent(self, event: QEvent) -> None:
        self._rest()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and watched is self.view:
            self._show_tools(True)
            self.readout.setText(self.keys_hint)
            self.readout.setVisible(bool(self.keys_hint))
        elif event.type() == QEvent.Type.FocusOut:
            self._rest()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            return watched is self.view and self.press(event)
        return False

    def point_at(self, position: QPointF) -> None:
        self.read_out(self.read_at(self.item.vb.mapSceneToView(position).x()))

    @property
    def pointed(self) -> float | None:
        """Where the crosshair is, if it is on show."""
        return self._crosshair.value() if self._crosshair.isVisible() else None

    def read_out(self, found: tuple[float, str] | None) -> None:
        if found:
            self._crosshair.setPos(found[0])
            self._crosshair.show()
            self.readout.setText(found[1])
            self.readout.show()
            self.view.setAccessibleDescription(found[1])

    def press(self, event: QKeyEvent) -> bool:
        """Act on a key, and return whether it was one of the plot's."""
        box = self.item.vb
        if arrow := _ARROWS.get(event.key()):
            if not (arrow[0] and self._step_crosshair(arrow[0])):
                shown = box.viewRect()
                sizes = shown.width(), shown.height()
                box.translateBy(
                    [_PAN_SHARE * a * size for a, size in zip(arrow, sizes, strict=True)]
                )
        elif factor := _ZOOMS.get(event.text()):
            centre = box.viewRect().center()
            if self._crosshair.isVisible():
                centre.setX(self._crosshair.value())
            box.scaleBy((factor, factor), centre)
        elif event.text() == "0":
            self.reset_zoom()
        else:
            return False
        return True

    def _step_crosshair(self, way: int) -> bool:
        """To the next data in view, if there is any."""
        left, right = self.item.viewRange()[0]
        at = self._crosshair.value() if self._crosshair.isVisible() else (right, left)[way > 0]
        for step in range(1, _STEPS_ACROSS):
            found = self.read_at(at + way * step * (right - left) / _STEPS_ACROSS)
            if found and way * (found[0] - at) > 0 and left <= found[0] <= right:
                self.read_out(found)
                return True
        return False

    def _rest(self) -> None:
        self._show_tools(not self._small or any(p.hasFocus() for p in (self.view, *self.tools)))
        self._crosshair.hide()
        self.readout.hide()

    def _show_tools(self, shown: bool) -> None:
        for tool in self.tools:
            tool.setVisible(shown)

"""A recording's channels, over bands that name the predicted labels."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from seqstudio.core.wording import figure
from seqstudio.data.export import Row, to_csv
from seqstudio.data.labelled.examples import Example
from seqstudio.ui.theme import SERIES_COLOURS, Colours, theme, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Overlay, Plot


class _Bands(Overlay):
    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.spans: list[tuple[int, int, str]] = []

    def paint(self, painter: QPainter, *_: Any) -> None:
        colours, whole, (left, right) = (
            theme().colours,
            self.boundingRect(),
            self.box.viewRange()[0],
        )
        scale = whole.width() / (right - left)
        painter.setPen(QColor(colours.text))
        for index, (start, end, name) in enumerate(self.spans):
            band = (
                QRectF((start + 0.5 - left) * scale, 0, (end - start) * scale, whole.height())
                & whole
            )
            painter.fillRect(band, tinted(colours.faint, 45 if index % 2 else 15))
            name = painter.fontMetrics().elidedText(
                name, Qt.TextElideMode.ElideRight, int(band.width()) - 4
            )
            painter.drawText(band.adjusted(0, 3, 0, 0), Qt.AlignmentFlag.AlignHCenter, name)


class SignalPlot(Plot):
    def __init__(self, banner: Banner) -> None:
        super().__init__("Signals", banner)
        self._readings, self._names, self._labels = np.zeros((0, 0)), list[str](), list[str]()
        self._curves = [
            pg.PlotDataItem(pen=colour, autoDownsample=True, connect="finite")
            for colour in SERIES_COLOURS
        ]
        for curve in self._curves:
            self.item.addItem(curve)
            self.add_key(curve, "channel 10")
        self.bands = _Bands(self.item.vb)
        self.item.setLabels(left="Reading", bottom="Step")
        self.restyle()

    def show_recording(
        self, windows: Sequence[tuple[Example, str]], channels: Sequence[str]
    ) -> None:
        """Where windows overlap, a step has the label of the one whose middle is nearer."""
        length, reached = max(int(each.cells[2]) for each, _ in windows), 0
        self._readings, self._names = np.full((length, len(channels)), np.nan), list(channels)
        self._labels = [""] * length
        for example, name in windows:
            start, end = int(example.cells[1]) - 1, int(example.cells[2])
            self._readings[start:end] = example.item
            start, reached = max(start, (start + reached) // 2), end
            self._labels[start:end] = [name] * (end - start)
        self.bands.spans, start = [], 0
        for name, run in groupby(self._labels):
            self.bands.spans.append((start, start := start + len(list(run)), name))
        for index, curve in enumerate(self._curves):
            self.show_key(curve, shown := index < len(channels))
            curve.setData(
                *((np.arange(length) + 1, self._readings[:, index]) if shown else ([], []))
            )
            if shown:
                self.rename_key(curve, channels[index][:10])
        self.reset_zoom()
        self.bands.update()

    def paint_with(self, colours: Colours) -> None:
        self.bands.update()

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not 1 <= (step := round(x)) <= len(self._labels):
            return None
        values = " · ".join(map(figure, self._readings[step - 1, : len(SERIES_COLOURS)]))
        return step, f"Step {step:,} · {self._labels[step - 1]} · {values}"

    def csv(self) -> str:
        rows = zip(self._labels, self._readings.tolist(), strict=True)
        body: list[Row] = [[name, *values] for name, values in rows]
        return to_csv([["label", *self._names], *body])

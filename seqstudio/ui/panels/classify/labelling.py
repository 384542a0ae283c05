"""The tabs that use a classifier: trying a text, and labelling a file."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QGridLayout, QProgressBar, QPushButton, QStackedWidget, QWidget

from seqstudio.core.wording import figure
from seqstudio.data.export import Row, to_csv
from seqstudio.data.labelled.examples import Example
from seqstudio.tasks.classify.classifier import Explanation, Labelled
from seqstudio.tasks.classify.results import ClassifierInfo
from seqstudio.ui.theme import SERIES_COLOURS, Colours, theme, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    DropZone,
    column,
    frame,
    label,
    places_in,
    shaded,
    span,
    text_box,
)
from seqstudio.ui.widgets.plot import Overlay, Plot
from seqstudio.ui.widgets.table import Cell, Column, SortableTable

_MAX_BARS, _STEPS = 6, 1000
_MIN_SHOWN_INFLUENCE = 0.12
_COLUMNS = (Column("Example"), Column("Label", width=170), Column("Probability", width=100))
# Sorting more would hold the window up. The export has them all.
_MAX_ROWS = 5000


class TextTab(QWidget):
    """A typed text with its probabilities, shaded by the words that drove them."""

    def __init__(self) -> None:
        super().__init__()
        self.text = text_box("Text to classify", "Type or paste a text here.", "pane")
        self.answer, self.key = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self._result: Explanation | None = None
        self.bars = [
            (label(wrap=True), QProgressBar(textVisible=False), label()) for _ in range(_MAX_BARS)
        ]
        grid = QGridLayout()
        grid.setHorizontalSpacing(12)
        grid.setColumnStretch(1, 1)
        for index, (name, bar, prob) in enumerate(self.bars):
            name.setFixedWidth(130)
            prob.setFixedWidth(48)
            bar.setRange(0, _STEPS)
            for at, widget in enumerate((name, bar, prob)):
                grid.addWidget(widget, index, at)
        self.setLayout(
            column((self.text, 1), column(self.answer, self.key, gap=2), grid, margin=14)
        )
        self.text.textChanged.connect(self._unshade)
        theme().changed.connect(self._shade)
        self.clear()

    def clear(self) -> None:
        self._unshade()
        for widget in (self.answer, self.key, *(each for bar in self.bars for each in bar)):
            widget.hide()

    def show_result(self, result: Explanation, info: ClassifierInfo) -> None:
        ranked = sorted(
            zip(info.classes, result.probabilities, strict=True), key=lambda each: -each[1]
        )
        self.clear()
        self._result = result
        self.answer.setText(", ".join(result.labels) or "No label")
        self.key.setText(f"Blue words speak for “{ranked[0][0]}”, and orange ones against.")
        for (name, bar, prob), (title, probability) in zip(self.bars, ranked, strict=False):
            name.setText(title)
            bar.setAccessibleName(title)
            bar.setValue(round(probability * _STEPS))
            prob.setText(f"{min(probability, 0.999):.1%}")
            for widget in (name, bar, prob, self.answer, self.key):
                widget.show()
        self._shade()

    def _unshade(self) -> None:
        self._result = None
        self._shade()

    def _shade(self) -> None:
        colours, marks = theme().colours, []
        influences = self._result.influences if self._result else ()
        offsets = places_in(self.text.toPlainText()) if influences else []
        for start, end, weight in influences:
            if abs(weight) >= _MIN_SHOWN_INFLUENCE:
                colour = colours.accent if weight > 0 else colours.contrast
                tint = tinted(colour, round(15 + 105 * abs(weight)))
                marks.append(shaded(span(self.text, offsets[start], offsets[end]), tint))
        self.text.setExtraSelections(marks)


class FileTab(QStackedWidget):
    """A whole file with its predicted labels."""

    def __init__(self, banner: Banner, chooser: QPushButton) -> None:
        super().__init__()
        self.result: Labelled | None = None
        self._recording: object = None
        self.summary, self.plot = label(role="muted", wrap=True), SignalPlot(banner)
        self.table = SortableTable("Labelled examples", _COLUMNS)
        self.table.chosen.connect(self._show_recording)
        detail = (
            "A table, a text on each line, a folder of texts, or sensor readings. "
            "The labels are exported beside its own columns."
        )
        self.addWidget(DropZone("tray-arrow-down", "Drop a file to label it", detail, chooser))
        self.addWidget(
            frame(column(self.summary, (self.plot, 3), (self.table, 2), gap=6, margin=12))
        )

    def clear(self) -> None:
        self.result = self._recording = None
        self.setCurrentIndex(0)

    def show_result(self, result: Labelled, summary: str) -> None:
        self.result, self._recording, data = result, None, result.data
        probs = result.probabilities[:_MAX_ROWS].max(axis=1).tolist()
        self.table.fill(
            [
                [
                    Cell(" ".join(example.title[:300].split())),
                    Cell(name),
                    Cell("") if np.isnan(prob) else Cell(f"{min(prob, 0.999):.1%}", prob),
                ]
                for example, name, prob in zip(data.examples, result.labels, probs, strict=False)
            ]
        )
        more = f" The first {_MAX_ROWS:,} are shown."
        self.summary.setText(summary + more if len(data.examples) > _MAX_ROWS else summary)
        self.plot.setVisible(bool(data.channels))
        self.setCurrentIndex(1)
        self._show_recording(0)

    def _show_recording(self, row: int) -> None:
        if self.result and (data := self.result.data).channels:
            recording = data.examples[row].cells[0]
            if recording != self._recording:
                self._recording = recording
                pairs = zip(data.examples, self.result.labels, strict=True)
                own = [(each, name) for each, name in pairs if each.cells[0] == recording]
                self.plot.show_recording(own, data.channels)


class _Bands(Overlay):
    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.spans: list[tuple[int, int, str]] = []

    def paint(self, painter: QPainter, *_: Any) -> None:
        colours, whole = theme().colours, self.boundingRect()
        left, right = self.box.viewRange()[0]
        scale = whole.width() / (right - left)
        painter.setPen(QColor(colours.text))
        for index, (start, end, name) in enumerate(self.spans):
            band = QRectF((start + 0.5 - left) * scale, 0, (end - start) * scale, whole.height())
            band &= whole
            painter.fillRect(band, tinted(colours.faint, 45 if index % 2 else 15))
            name = painter.fontMetrics().elidedText(
                name, Qt.TextElideMode.ElideRight, int(band.width()) - 4
            )
            painter.drawText(band.adjusted(0, 3, 0, 0), Qt.AlignmentFlag.AlignHCenter, name)


class SignalPlot(Plot):
    """A recording's channels, over bands that name the predicted labels."""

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
        """Plot labelled windows. Where they overlap, the one with the nearer middle wins."""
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
            self.show_key(curve, index < len(channels))
            if index < len(channels):
                curve.setData(np.arange(length) + 1, self._readings[:, index])
                self.rename_key(curve, channels[index][:10])
            else:
                curve.setData([], [])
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

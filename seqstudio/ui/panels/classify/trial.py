"""Trying a text: its probabilities, and the words that drove them."""

from PySide6.QtWidgets import QGridLayout, QProgressBar, QWidget

from seqstudio.tasks.classify.results import Explained, Outline
from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.basics import column, label
from seqstudio.ui.widgets.text import places_in, shaded, span, text_box

_MOST_BARS, _STEPS = 6, 1000
_LEAST_SHOWN_INFLUENCE = 0.12


class Trial(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.text = text_box("Text to classify", "Type or paste a text here.", "pane")
        self.verdict, self.key = label(role="lead", wrap=True), label(role="muted", wrap=True)
        self._result: Explained | None = None
        self.bars = [
            (label(wrap=True), QProgressBar(textVisible=False), label()) for _ in range(_MOST_BARS)
        ]
        grid = QGridLayout()
        grid.setHorizontalSpacing(12)
        grid.setColumnStretch(1, 1)
        for index, (name, bar, share) in enumerate(self.bars):
            name.setFixedWidth(130)
            share.setFixedWidth(48)
            bar.setRange(0, _STEPS)
            for place, widget in enumerate((name, bar, share)):
                grid.addWidget(widget, index, place)
        self.setLayout(
            column((self.text, 1), column(self.verdict, self.key, gap=2), grid, margin=14)
        )
        self.text.textChanged.connect(self._unshade)
        theme().changed.connect(self._shade)
        self.clear()

    def clear(self) -> None:
        self._unshade()
        for widget in (self.verdict, self.key, *(each for bar in self.bars for each in bar)):
            widget.hide()

    def show_result(self, result: Explained, outline: Outline) -> None:
        ranked = sorted(
            zip(outline.classes, result.probabilities, strict=True), key=lambda each: -each[1]
        )
        self.clear()
        self._result = result
        self.verdict.setText(", ".join(result.labels) or "No label")
        self.key.setText(f"Blue words speak for “{ranked[0][0]}”, and orange ones against.")
        for (name, bar, share), (title, probability) in zip(self.bars, ranked, strict=False):
            name.setText(title)
            bar.setAccessibleName(title)
            bar.setValue(round(probability * _STEPS))
            share.setText(f"{min(probability, 0.999):.1%}")
            for widget in (name, bar, share, self.verdict, self.key):
                widget.show()
        self._shade()

    def _unshade(self) -> None:
        self._result = None
        self._shade()

    def _shade(self) -> None:
        colours, marks = theme().colours, []
        influences = self._result.influences if self._result else ()
        places = places_in(self.text.toPlainText()) if influences else []
        for start, end, weight in influences:
            if abs(weight) >= _LEAST_SHOWN_INFLUENCE:
                colour = colours.accent if weight > 0 else colours.contrast
                tint = tinted(colour, round(15 + 105 * abs(weight)))
                marks.append(shaded(span(self.text, places[start], places[end]), tint))
        self.text.setExtraSelections(marks)

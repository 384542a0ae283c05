"""One generated text, which streams in and can then be edited."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QFocusEvent, QResizeEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from seqstudio.tasks.generate.model import Insight
from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.basics import delayed, marked, places_in, shaded, span, styled, text_of

# Pieces come by the thousand a second; laying them out one by one would hog the window.
_FLUSH_MILLISECONDS = 30
_SHADED_BELOW = 0.5


class Draft(QPlainTextEdit):
    """An editable text, with its seed in colour and marks on what is unlikely or copied."""

    entered = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(tabChangesFocus=True)
        styled(self, "prose").setAccessibleName(name)
        self.prompt = ""
        """What the model was last asked to continue."""
        # A cursor keeps its place while the text round it is edited.
        self._seed = QTextCursor(self.document())
        self._seed.setKeepPositionOnInsert(True)
        self._insight = Insight((), ())
        self._pending: list[str] = []
        self._length = 0
        self._flush_timer = delayed(self, _FLUSH_MILLISECONDS, self.flush)
        self.textChanged.connect(self.forget_insight)
        theme().changed.connect(self._mark)

    def text(self) -> str:
        return text_of(self)

    def start(self, prompt: str, is_seed: bool) -> None:
        """Replace the text with `prompt`, as an edit that Undo reverses."""
        self._pending.clear()
        self._length = len(prompt)
        self.prompt, seed_end = prompt, self._seed.position()
        if prompt != self.text():
            self.selectAll()
            self.insertPlainText(prompt)
        end = self.document().characterCount() - 1
        self._seed.setPosition(end if is_seed else min(seed_end, end))
        self.moveCursor(QTextCursor.MoveOperation.End)
        self._mark()

    def add(self, piece: str) -> None:
        self._pending.append(piece)
        self._length += len(piece)
        if not self._flush_timer.isActive():
            self._flush_timer.start()

    def complete(self, text: str) -> None:
        """Add whatever of the whole `text` has not streamed in."""
        self.add(text[self._length :])
        self.flush()

    def flush(self) -> None:
        self._flush_timer.stop()
        bar = self.verticalScrollBar()
        following = bar.value() == bar.maximum()
        end = QTextCursor(self.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.joinPreviousEditBlock()
        end.insertText("".join(self._pending))
        end.endEditBlock()
        self._pending.clear()
        if following:
            bar.setValue(bar.maximum())

    def before_cursor(self) -> str:
        units = self.text().encode("utf-16-le", "surrogatepass")
        return units[: 2 * self.textCursor().position()].decode("utf-16-le", "ignore")

    def show_insight(self, insight: Insight) -> None:
        self._insight = insight
        self._mark()

    def forget_insight(self) -> None:
        self.show_insight(Insight((), ()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        bar = self.verticalScrollBar()
        following = bar.value() == bar.maximum()
        super().resizeEvent(event)
        if following:
            bar.setValue(bar.maximum())

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self.entered.emit()

    def _mark(self) -> None:
        colours, (tokens, copied, _) = theme().colours, self._insight
        positions = places_in(self.text()) if tokens or copied else []
        seed, underline = QTextCharFormat(), QTextCharFormat()
        seed.setForeground(QColor(colours.accent))
        underline.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        underline.setUnderlineColor(QColor(colours.error))
        marks = [marked(span(self, 0, self._seed.position()), seed)]
        marks += (marked(span(self, positions[a], positions[b]), underline) for a, b in copied)
        for start, end, probability in tokens:
            if probability < _SHADED_BELOW and positions[start] >= self._seed.position():
                doubt = (1 - probability / _SHADED_BELOW) ** 3
                tint = tinted(colours.contrast, round(10 + 90 * doubt))
                marks.append(shaded(span(self, positions[start], positions[end]), tint))
        self.setExtraSelections(marks)

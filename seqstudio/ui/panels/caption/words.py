"""A caption whose words can be pointed at, with the mouse or the arrow keys."""

from html import escape

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLabel

from seqstudio.ui.theme import theme

NONE = -1


class Words(QLabel):
    pointed = Signal(int)

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.setMinimumWidth(40)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByMouse)
        self.caption, self._pointable, self._at = "", False, NONE
        self.linkHovered.connect(lambda link: self._point(int(link) if link else self._at))
        theme().changed.connect(self._draw)

    def show_caption(self, caption: str, pointable: bool) -> None:
        if (caption, pointable) != (self.caption, self._pointable):
            self.caption, self._pointable = caption, pointable
            self.setAccessibleName(caption)
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus if pointable else Qt.FocusPolicy.NoFocus)
            self._point(NONE)
            self._draw()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        steps: dict[int, int] = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
        if self._pointable and (step := steps.get(event.key())):
            self._point((self._at + step) % len(self.caption.split()))
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._point(0)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._point(NONE)

    def leaveEvent(self, event: QEvent) -> None:
        self._point(NONE)

    def _point(self, at: int) -> None:
        if at != self._at:
            self._at = at
            self._draw()
            self.pointed.emit(at)

    def _draw(self) -> None:
        colours = theme().colours

        def linked(at: int, word: str) -> str:
            lit = f"color: {colours.accent}; background: {colours.accent_soft}"
            look = lit if at == self._at else f"color: {colours.text}"
            return f'<a href="{at}" style="text-decoration: none; {look}">{word}</a>'

        words = list(map(escape, self.caption.split()))
        self.setText(" ".join(map(linked, range(len(words)), words) if self._pointable else words))

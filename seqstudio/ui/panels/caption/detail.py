"""One photo: what each model made of it, and the caption that is copied and saved."""

import math
from functools import partial
from html import escape

from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QImage,
    QKeyEvent,
    QPainter,
    QPainterPath,
    QPaintEvent,
    QPixmap,
    QResizeEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QBoxLayout, QLabel, QMenu, QWidget, QWidgetAction

from seqstudio.tasks.caption.captioner import Description, Draft
from seqstudio.tasks.caption.store import Review
from seqstudio.ui.panels.caption.gallery import read_image
from seqstudio.ui.panels.caption.photo_list import Entry, PhotoList
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.basics import (
    STRETCH,
    check_box,
    column,
    frame,
    label,
    menu_button,
    row,
    scrolling,
    styled,
    text_box,
)
from seqstudio.ui.workers import Runner

_WIDE = 640
_LEAST_PROBABILITY = 0.01
_PREVIEW_SIDE = 1600
_NO_WORD = -1


class PhotoDetail(QWidget):
    """The chosen photo, with each model's caption and an editor for the one that counts."""

    accepted = Signal()
    """The user is done with this caption."""
    left = Signal()

    def __init__(self, photo_list: PhotoList) -> None:
        super().__init__()
        self._photo_list = photo_list
        self.entry: Entry | None = None
        self._shown: Review | None = None
        self._typed: str | None = None
        self._saving = False
        self._vgg = Description()
        self._draft: Draft | None = None
        self._waiting = "…"
        self._models: list[str] = []
        self._previewer = Runner(self)
        self.photo = PhotoView()
        self.photo.setMinimumSize(80, 60)
        self.note = label(role="muted", wrap=True)
        self.general = label(role="prose", wrap=True)
        self.words = styled(PointableCaption(), "prose")
        self.alternatives, self.objects = (label(role="muted", wrap=True) for _ in range(2))
        self._hint = label("Point at a word", "muted")
        self.general_heading = label(role="heading")
        self._general_block = frame(column(self.general_heading, self.general, gap=3))
        vgg = (
            row(label("VGG caption", "heading"), STRETCH, self._hint),
            self.words,
            self.alternatives,
        )
        self._vgg_block = frame(column(*vgg, self.objects, gap=3))
        self.editor = text_box("Caption to copy and save", "Type a caption", role="")
        self.editor.installEventFilter(self)
        self.source = label(role="muted")
        self.source.setMinimumWidth(40)
        self.checked = check_box("Checked")
        self.others = menu_button("Use another", {}, "quiet")
        menu = self.others.menu()
        said = scrolling(column(self.note, self._general_block, self._vgg_block, STRETCH, gap=14))
        self._top = column((self.photo, 1), (said, 1), gap=12)
        title = row(
            label("To copy and save", "heading"), (self.source, 1), self.others, self.checked
        )
        self.setLayout(column((self._top, 1), column(title, self.editor, gap=2), gap=6))

        menu.aboutToShow.connect(partial(self._offer_others, menu))
        self.words.pointed.connect(self._show_attention)
        self.editor.textChanged.connect(self._edited)
        self.checked.clicked.connect(lambda on: self.entry and photo_list.check(self.entry, on))
        photo_list.dataChanged.connect(self.refresh)

    def show_entry(self, entry: Entry | None) -> None:
        self.entry, self._shown, self._typed = entry, None, None
        self.editor.document().clearUndoRedoStacks()
        self.photo.set_image(QImage())
        self._previewer.stop()
        if entry:
            path = entry.photo.path
            self._previewer.run(lambda _: read_image(path, _PREVIEW_SIDE), self.photo.set_image)
        self.refresh()

    def expect(self, models: list[str], running: bool) -> None:
        self._models, self._draft = models, None
        self._waiting = "…" if running else "Not captioned yet."
        self.refresh()

    def show_draft(self, draft: Draft) -> None:
        self._draft = draft
        self.refresh()

    def edit(self) -> None:
        self.editor.setFocus()
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def refresh(self) -> None:
        if not (entry := self.entry):
            return
        vgg = next((model for model in self._models if model != self._photo_list.general), "")
        self._vgg = entry.descriptions.get(vgg, Description())
        draft = self._draft if self._draft and self._draft.photo == entry.photo.path else None
        drafted = Description(caption=draft.text if draft else "")
        general = entry.descriptions.get(self._photo_list.general, drafted)
        self.general.setText(general.caption or self._waiting)
        self._general_block.setVisible(self._photo_list.general in self._models and not entry.error)
        self._vgg_block.setVisible(bool(vgg) and not entry.error)
        self.words.show_caption(self._vgg.caption or self._waiting, bool(self._vgg.attention))
        self._hint.setVisible(bool(self._vgg.attention))
        seen = [f"{name} {p:.0%}" for name, p in self._vgg.objects if p >= _LEAST_PROBABILITY]
        notes = [entry.error, self._vgg.note or general.note]
        if entry.review and entry.review.photo_changed:
            notes.append("The file has changed since its caption was reviewed.")
        if not self._models:
            notes.append("Captions appear once a captioner is downloaded and on.")
        for shown, opening, text in (
            (self.note, "", " ".join(filter(None, notes))),
            (self.alternatives, "Or: ", "\nOr: ".join(self._vgg.alternatives)),
            (self.objects, "ImageNet objects: ", ", ".join(seen)),
        ):
            shown.setText(opening + text)
            shown.setVisible(bool(text))
        self._show_choice(entry)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        shifted = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.key() == Qt.Key.Key_Escape:
            self.left.emit()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.entry and not shifted:
            self._photo_list.check(self.entry, True)
            self.accepted.emit()
        else:
            return False
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        wide, ways = self.width() >= _WIDE or self.height() < 400, QBoxLayout.Direction
        self._top.setDirection(ways.LeftToRight if wide else ways.TopToBottom)
        self._top.setStretch(0, 5 if self.width() >= _WIDE else 3 if wide else 4)
        self._top.setStretch(1, 4)
        lines = 3 if self.height() >= 400 else 2
        self.editor.setFixedHeight(lines * self.editor.fontMetrics().lineSpacing() + 20)

    def _show_choice(self, entry: Entry) -> None:
        if not self._saving and self.editor.toPlainText() != entry.caption:
            self._typed = None
            with QSignalBlocker(self.editor):
                if self._shown and self._shown.edited:  # In one step that Undo takes back.
                    cursor = self.editor.textCursor()
                    cursor.select(QTextCursor.SelectionType.Document)
                    cursor.beginEditBlock()
                    cursor.insertText(entry.caption)
                    cursor.endEditBlock()
                else:
                    self.editor.setPlainText(entry.caption)
            if self.editor.hasFocus():
                self.edit()
        self._shown = entry.review
        names = {
            "edited": "yours",
            "earlier model": "as checked",
            self._photo_list.general: "general",
        }
        self.source.setText(f"· {names.get(entry.source, 'VGG')}" if entry.caption else "")
        self.editor.setEnabled(not entry.error or bool(entry.review))
        self.checked.setEnabled(bool(entry.caption))
        self.checked.setChecked(entry.checked)
        self.others.setEnabled(bool(entry.descriptions or entry.review))

    def _offer_others(self, menu: QMenu) -> None:
        menu.clear()
        if not (entry := self.entry):
            return

        def offer(text: str) -> None:
            line = " ".join(text.split())
            shown = menu.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, 520)
            menu.addAction(shown.replace("&", "&&"), partial(self._choose, entry, text))

        descriptions = entry.descriptions.values()
        made = dict.fromkeys(t for d in descriptions for t in (d.caption, *d.alternatives))
        for text in made:
            offer(text)
        if own := [text for text in self._photo_list.own_captions(entry) if text not in made]:
            menu.addSeparator()
            # A disabled entry would be too faint to read.
            heading, title = QWidgetAction(menu), label("Your earlier captions", "heading")
            title.setContentsMargins(12, 4, 12, 4)
            heading.setDefaultWidget(title)
            menu.addAction(heading)
            for text in own:
                offer(text)
        if entry.review:
            menu.addSeparator()
            menu.addAction("Discard my changes", partial(self._choose, entry, None))

    def _choose(self, entry: Entry, caption: str | None) -> None:
        self._photo_list.choose(entry, caption)
        self.edit()

    def _edited(self) -> None:
        if not self.entry:
            return
        before, text = self._typed, self.editor.toPlainText()
        draft = before if before is not None and _mostly_stays(before, text) else None
        # What another window saved meanwhile must not replace the text that is being typed.
        self._typed, self._saving = text, True
        try:
            self._photo_list.edit(self.entry, text, draft)
        finally:
            self._saving = False

    def _show_attention(self, word: int) -> None:
        known = word != _NO_WORD and word < len(self._vgg.attention)
        self.photo.set_spotlight(bytes.fromhex(self._vgg.attention[word]) if known else b"")


def _mostly_stays(before: str, after: str) -> bool:
    """Whether an edit left half of the text as it was, as a keystroke does."""
    half = len(before) // 2
    return after.startswith(before[:half]) or after.endswith(before[len(before) - half :])


class PhotoView(QWidget):
    """A photo, scaled to fit."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Photo")
        self.image = QImage()
        self._fitted = QPixmap()
        self.shade = QImage()

    def set_image(self, image: QImage) -> None:
        self.image, self._fitted = image, QPixmap()
        self.update()

    def set_spotlight(self, levels: bytes) -> None:
        """Dim the photo but where this square grid is bright. Empty for none."""
        side = math.isqrt(len(levels))
        shades = bytes(round(190 * (1 - (level / 255) ** 0.6)) for level in levels)
        self.shade = QImage(shades, side, side, side, QImage.Format.Format_Alpha8).copy()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        pixels = size * self.devicePixelRatio()
        if self._fitted.size() != pixels:
            smooth = Qt.TransformationMode.SmoothTransformation
            self._fitted = QPixmap.fromImage(self.image.scaled(pixels, mode=smooth))
        rect = QRectF(0, 0, size.width(), size.height())
        rect.moveCenter(QRectF(self.rect()).center())
        corners = QPainterPath()
        corners.addRoundedRect(rect, 8, 8)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipPath(corners)
            painter.drawPixmap(rect.toRect(), self._fitted)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(rect, self.shade)


class PointableCaption(QLabel):
    """A caption whose words can be pointed at, with the mouse or the arrow keys."""

    pointed = Signal(int)

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.setMinimumWidth(40)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByMouse)
        self.caption, self._pointable, self._at = "", False, _NO_WORD
        self.linkHovered.connect(lambda link: self._point(int(link) if link else self._at))
        theme().changed.connect(self._draw)

    def show_caption(self, caption: str, pointable: bool) -> None:
        if (caption, pointable) != (self.caption, self._pointable):
            self.caption, self._pointable = caption, pointable
            self.setAccessibleName(caption)
            self.setFocusPolicy(Qt.FocusPolicy.TabFocus if pointable else Qt.FocusPolicy.NoFocus)
            self._point(_NO_WORD)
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
        self._point(_NO_WORD)

    def leaveEvent(self, event: QEvent) -> None:
        self._point(_NO_WORD)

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

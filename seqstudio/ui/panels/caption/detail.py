"""One photo: what each model made of it, and the caption that is copied and saved."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QBoxLayout, QMenu, QWidget, QWidgetAction

from seqstudio.tasks.caption.batch import GENERAL
from seqstudio.tasks.caption.notebook import Review
from seqstudio.tasks.caption.results import Description, Writing
from seqstudio.ui.panels.caption.photo import PhotoView
from seqstudio.ui.panels.caption.pictures import PREVIEW_SIDE, picture
from seqstudio.ui.panels.caption.shelf import Entry, Shelf
from seqstudio.ui.panels.caption.words import NONE, Words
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
)
from seqstudio.ui.widgets.text import text_box
from seqstudio.ui.workers import Runner

_WIDE = 640
_LEAST_CHANCE = 0.01


class Detail(QWidget):
    accepted = Signal()
    """The user is done with this caption."""
    left = Signal()

    def __init__(self, shelf: Shelf) -> None:
        super().__init__()
        self._shelf = shelf
        self.entry: Entry | None = None
        self._shown: Review | None = None
        self._typed: str | None = None
        self._saving = False
        self._vgg = Description()
        self._writing: Writing | None = None
        self._waiting = "…"
        self._models: list[str] = []
        self._previewer = Runner(self)
        self.photo = PhotoView()
        self.photo.setMinimumSize(80, 60)
        self.note = label(role="muted", wrap=True)
        self.general = label(role="prose", wrap=True)
        self.words = styled(Words(), "prose")
        self.alternatives, self.objects = (label(role="muted", wrap=True) for _ in range(2))
        self._hint = label("Point at a word", "muted")
        self._general_block = frame(
            column(label("General caption · SmolVLM", "heading"), self.general, gap=3)
        )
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
        self.words.pointed.connect(self._show_gaze)
        self.editor.textChanged.connect(self._edited)
        self.checked.clicked.connect(lambda on: self.entry and shelf.check(self.entry, on))
        shelf.dataChanged.connect(self.refresh)

    def show_entry(self, entry: Entry | None) -> None:
        self.entry, self._shown, self._typed = entry, None, None
        self.editor.document().clearUndoRedoStacks()
        self.photo.set_image(QImage())
        self._previewer.stop()
        if entry:
            path = entry.photo.path
            self._previewer.run(lambda _: picture(path, PREVIEW_SIDE), self.photo.set_image)
        self.refresh()

    def expect(self, models: list[str], running: bool) -> None:
        self._models, self._writing = models, None
        self._waiting = "…" if running else "Not captioned yet."
        self.refresh()

    def show_writing(self, writing: Writing) -> None:
        self._writing = writing
        self.refresh()

    def edit(self) -> None:
        self.editor.setFocus()
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def refresh(self) -> None:
        if not (entry := self.entry):
            return
        vgg = next((model for model in self._models if model != GENERAL), "")
        self._vgg = entry.made.get(vgg, Description())
        writing = (
            self._writing if self._writing and self._writing.photo == entry.photo.path else None
        )
        general = entry.made.get(GENERAL, Description(caption=writing.text if writing else ""))
        self.general.setText(general.caption or self._waiting)
        self._general_block.setVisible(GENERAL in self._models and not entry.error)
        self._vgg_block.setVisible(bool(vgg) and not entry.error)
        self.words.show_caption(self._vgg.caption or self._waiting, bool(self._vgg.gaze))
        self._hint.setVisible(bool(self._vgg.gaze))
        seen = [f"{name} {p:.0%}" for name, p in self._vgg.objects if p >= _LEAST_CHANCE]
        changed = entry.review and entry.review.photo_changed
        notes = [entry.error, self._vgg.note or general.note]
        notes += ["The file has changed since its caption was reviewed."] * bool(changed)
        notes += ["Captions appear once a captioner is downloaded and on."] * (not self._models)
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
            self._shelf.check(self.entry, True)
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
        names = {"edited": "yours", "earlier model": "as checked", GENERAL: "general"}
        self.source.setText(f"· {names.get(entry.source, 'VGG')}" if entry.caption else "")
        self.editor.setEnabled(not entry.error or bool(entry.review))
        self.checked.setEnabled(bool(entry.caption))
        self.checked.setChecked(entry.checked)
        self.others.setEnabled(bool(entry.made or entry.review))

    def _offer_others(self, menu: QMenu) -> None:
        menu.clear()
        if not (entry := self.entry):
            return

        def offer(text: str) -> None:
            line = " ".join(text.split())
            shown = menu.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, 520)
            menu.addAction(shown.replace("&", "&&"), partial(self._choose, entry, text))

        descriptions = entry.made.values()
        made = dict.fromkeys(t for d in descriptions for t in (d.caption, *d.alternatives))
        for text in made:
            offer(text)
        if own := [text for text in self._shelf.own_captions(entry) if text not in made]:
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
        self._shelf.choose(entry, caption)
        self.edit()

    def _edited(self) -> None:
        if not self.entry:
            return
        before, text = self._typed, self.editor.toPlainText()
        draft = before if before is not None and _mostly_stays(before, text) else None
        # What another window saved meanwhile must not replace the text that is being typed.
        self._typed, self._saving = text, True
        try:
            self._shelf.edit(self.entry, text, draft)
        finally:
            self._saving = False

    def _show_gaze(self, word: int) -> None:
        known = word != NONE and word < len(self._vgg.gaze)
        self.photo.set_spotlight(bytes.fromhex(self._vgg.gaze[word]) if known else b"")


def _mostly_stays(before: str, after: str) -> bool:
    """Whether an edit left half of the text as it was, as a keystroke does."""
    half = len(before) // 2
    return after.startswith(before[:half]) or after.endswith(before[len(before) - half :])

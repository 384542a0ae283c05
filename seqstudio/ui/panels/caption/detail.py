"""One photo, with the caption, keywords and alt text that are copied and saved."""

from collections.abc import Iterable, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QMenu, QWidget, QWidgetAction

from seqstudio.tasks.caption.captioner import Draft
from seqstudio.tasks.caption.entry import EDITED, EXISTING, Entry
from seqstudio.tasks.caption.store import Review
from seqstudio.tasks.caption.variants import Variant
from seqstudio.ui.panels.caption.annotation_fields import AltTextField, KeywordsField
from seqstudio.ui.panels.caption.model_captions import ModelCaptions, variant_name, with_doubt
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.panels.caption.pictures import PhotoView, read_image
from seqstudio.ui.panels.caption.translation import CaptionTranslator
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.widgets.basics import (
    check_box,
    column,
    frame,
    glyph,
    label,
    menu_button,
    row,
    scrolling,
    text_box,
)
from seqstudio.ui.workers import Runner

_WIDE, _HEIGHT_PER_LINE = 520, 100
_PREVIEW_SIDE = 1600


class PhotoDetail(QWidget):
    """The chosen photo, with the captions on offer and an editor for the one that counts."""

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
        self._draft: Draft | None = None
        self._expected: list[Variant] = []
        self._running = False
        self._previewer = Runner(self)
        self.photo, self.offered = PhotoView(), ModelCaptions()
        self.photo.setMinimumSize(80, 60)
        self.editor = text_box("Caption to copy and save", "Type a caption", role="")
        self.editor.installEventFilter(self)
        self.source = label(role="muted")
        self.source.setMinimumWidth(40)
        self.verdict, self._mark = label(wrap=True), glyph("check", 17)
        self.checked = check_box("Checked")
        self.checked.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.others = menu_button("Use another", {}, "quiet")
        self.keywords, self.alt_text = KeywordsField(photo_list), AltTextField(photo_list)
        self.translator = CaptionTranslator()
        self._lay_out()
        menu = self.others.menu()
        menu.aboutToShow.connect(partial(self._offer_others, menu))
        self.offered.attended.connect(self.photo.set_spotlight)
        self.editor.textChanged.connect(self._edited)
        self.checked.clicked.connect(self._check)
        for each in (self.keywords, self.alt_text):
            each.field.installEventFilter(self)
        photo_list.changed.connect(self._refresh_if_among)

    def _lay_out(self) -> None:
        self._top = column((self.photo, 5), (scrolling(column(self.offered)), 4), gap=14)
        title = row(label("Caption", "heading"), (self.source, 1), self.others, self.checked)
        verdict = row(self._mark, (self.verdict, 1), gap=6)
        verdict.setAlignment(self._mark, Qt.AlignmentFlag.AlignTop)
        fields = QGridLayout()
        fields.setContentsMargins(0, 0, 0, 0)
        fields.setHorizontalSpacing(10)
        fields.setVerticalSpacing(6)
        fields.setColumnStretch(1, 1)
        rows: dict[str, QWidget] = {
            "Keywords": self.keywords,
            "Alt text": self.alt_text,
            "Translation": self.translator,
        }
        for at, (name, widget) in enumerate(rows.items()):
            heading = label(name, "muted")
            heading.setFixedHeight(self.keywords.sizeHint().height())
            fields.addWidget(heading, at, 0, Qt.AlignmentFlag.AlignTop)
            fields.addWidget(widget, at, 1)
        caption = column(title, verdict, self.editor, gap=4)
        self.setLayout(column((self._top, 1), caption, frame(fields, "tools"), gap=6))

    @property
    def caption(self) -> str:
        """The caption as the user sees it."""
        return self.editor.toPlainText() if self._is_held else self._entry_caption

    def show_entry(self, entry: Entry | None) -> None:
        self.entry, self._shown, self._typed = entry, None, None
        self.photo.set_image(QImage())
        self._previewer.stop()
        with QSignalBlocker(self.editor):
            self.editor.setPlainText(self._entry_caption)
        if self.editor.hasFocus():
            self.edit()
        if entry:
            path = entry.photo.path
            self._previewer.run(lambda _: read_image(path, _PREVIEW_SIDE), self.photo.set_image)
        self.refresh()

    def expect(self, variants: list[Variant], running: bool) -> None:
        self._expected, self._running, self._draft = variants, running, None
        self.refresh()

    def show_draft(self, draft: Draft) -> None:
        if self.entry and draft.photo == self.entry.photo.path:
            self._draft = draft
            self.offered.show_entry(self.entry, self._expected, self._running, draft)

    def edit(self) -> None:
        self.editor.setFocus()
        self.editor.moveCursor(QTextCursor.MoveOperation.End)

    def refresh(self) -> None:
        if not (entry := self.entry):
            return
        self.offered.show_entry(entry, self._expected, self._running, self._draft)
        if self._is_held:
            self._show_verdict(
                "information-outline",
                "accent",
                "A newer caption has arrived. It replaces this one unless you edit or check this.",
            )
            return
        self._show_caption(entry)
        self._fit_editor()
        self._show_verdict(*_verdict(entry))
        self.source.setText(f"· {_source_name(entry)}" if entry.caption else "")
        self.editor.setEnabled(not entry.error or bool(entry.review or entry.caption))
        self.checked.setEnabled(bool(entry.caption))
        self.checked.setChecked(entry.checked)
        self.others.setEnabled(bool(entry.captions or entry.review or entry.history.originals))
        self.translator.show_caption(entry.photo, entry.caption)
        self.keywords.show_entry(entry)
        self.alt_text.show_entry(entry)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.refresh()
        if event.type() != QEvent.Type.KeyPress or not isinstance(event, QKeyEvent):
            return False
        entered = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if event.key() == Qt.Key.Key_Escape or (entered and watched is not self.editor):
            self.left.emit()
        elif entered and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._check(True)
            self.accepted.emit()
        else:
            return False
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        ways, beside = QBoxLayout.Direction, self.width() >= min(_WIDE, self.height() * 0.7)
        self._top.setDirection(ways.LeftToRight if beside else ways.TopToBottom)
        self._fit_editor()

    def _fit_editor(self) -> None:
        """Two lines, or more for a long caption if the photo can spare them."""
        metrics = self.editor.fontMetrics()
        needed = 1 + metrics.horizontalAdvance(self.caption) // max(self.width() - 60, 1)
        lines = max(2, min(needed, self.height() // _HEIGHT_PER_LINE))
        self.editor.setFixedHeight(lines * metrics.lineSpacing() + 20)

    @property
    def _entry_caption(self) -> str:
        return self.entry.caption if self.entry else ""

    @property
    def _is_held(self) -> bool:
        """Whether a model's new caption waits, as the cursor is in the one before it."""
        if not self.entry or self.entry.review or self._shown or not self.editor.hasFocus():
            return False
        return self.editor.toPlainText() not in ("", self.entry.caption)

    def _refresh_if_among(self, entries: Sequence[Entry]) -> None:
        if self.entry in entries:
            self.refresh()

    def _show_caption(self, entry: Entry) -> None:
        if not self._saving and (before := self.editor.toPlainText()) != entry.caption:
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
                # Whoever was about to type in the empty box replaces what has just arrived.
                if before or entry.review:
                    self.edit()
                else:
                    self.editor.selectAll()
        self._shown = entry.review

    def _show_verdict(self, icon: str, colour: str, text: str) -> None:
        if text != self.verdict.text():
            set_glyph(self._mark, icon, colour)
            self.verdict.setText(text)
            self.editor.setAccessibleDescription(text)

    def _check(self, checked: bool) -> None:
        if self.entry:
            self._photo_list.check(self.entry, checked, self.caption)

    def _offer_others(self, menu: QMenu) -> None:
        menu.clear()
        if not (entry := self.entry):
            return
        seen: set[str] = set()

        def offer(title: str, texts: Iterable[str]) -> None:
            if not (new := [text for text in dict.fromkeys(texts) if text and text not in seen]):
                return
            seen.update(new)
            # A disabled entry would be too faint to read.
            heading, shown = QWidgetAction(menu), label(title[0].upper() + title[1:], "heading")
            shown.setContentsMargins(12, 6, 12, 2)
            heading.setDefaultWidget(shown)
            menu.addAction(heading)
            for text in new:
                line = " ".join(text.split())
                line = menu.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, 520)
                menu.addAction(line.replace("&", "&&"), partial(self._choose, entry, text))

        offer("Came with the photo", entry.originals)
        for made in filter(None, (entry.general, entry.vgg, *reversed(entry.captions.values()))):
            description = made.description
            first = description.caption if description.recognised else ""
            title = with_doubt(variant_name(made.variant), description)
            offer(title, (first, *description.alternatives))
        offer("Your earlier captions", self._photo_list.own_captions(entry))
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


def _source_name(entry: Entry) -> str:
    if made := entry.made:
        return variant_name(made.variant)
    return {EDITED: "yours", EXISTING: "the photo’s own"}.get(entry.source, "an earlier model")


def _verdict(entry: Entry) -> tuple[str, str, str]:
    """How far its caption can be trusted: an icon, its colour, and words."""
    if entry.error:
        return "alert-circle-outline", "error", entry.error
    if entry.doubt:
        # The model's own block and the list already say that it recognised nothing.
        return (
            "alert",
            "contrast",
            f"{'No caption' if entry.statement else 'Doubtful'}. {entry.doubt}",
        )
    for applies, icon, colour, text in (
        (entry.checked, "check-circle-outline", "own", "You have checked it."),
        (entry.source == EDITED, "pencil-outline", "own", "It is saved as you type."),
        (not entry.caption, "dots-horizontal", "muted", "No caption yet."),
        (
            entry.source == EXISTING,
            "tag-outline",
            "muted",
            "It came with the photo. No model replaces it.",
        ),
        (
            not entry.judged,
            "help-circle-outline",
            "muted",
            "Nobody has checked it, and it was never judged for doubt.",
        ),
    ):
        if applies:
            return icon, colour, text
    return "eye-outline", "muted", "Nobody has checked it. It may be wrong."


def _mostly_stays(before: str, after: str) -> bool:
    """Whether an edit left half of the text as it was, as a keystroke does."""
    half = len(before) // 2
    return after.startswith(before[:half]) or after.endswith(before[len(before) - half :])

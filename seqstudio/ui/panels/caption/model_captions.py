"""What each captioner made of a photo, and what the photo came with."""

from html import escape

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLabel, QWidget

from seqstudio.tasks.caption.captioner import Description, Draft
from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.variants import Variant
from seqstudio.ui.state import recall, remember
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.basics import STRETCH, Fold, column, frame, label, styled

STYLE_NAMES = {"short": "Short", "detailed": "Detailed", "alt-text": "Alt text"}

_LEAST_PROBABILITY = 0.01
_NO_WORD = -1
_LONGEST_TITLE = 20
_DETAILS_OPEN = "caption/details"


def variant_name(variant: Variant) -> str:
    """A captioner in a few words: “SmolVLM, short”, or “VGG”."""
    if not variant.general:
        return "VGG" if variant.model else "an earlier model"
    style = STYLE_NAMES.get(variant.style, "").lower()
    title, half = variant.title.rpartition("/")[2] or "an earlier model", _LONGEST_TITLE // 2
    if len(title) > _LONGEST_TITLE + 1:  # Related models' names often differ only at the end.
        title = f"{title[:half]}…{title[-half:]}"
    return ", ".join(filter(None, (title, style)))


def with_doubt(heading: str, description: Description) -> str:
    """The heading of a model's caption, which says if that is doubtful."""
    return f"{heading} · doubtful" if description.doubt else heading


class ModelCaptions(QWidget):
    """The captions on offer for a photo, with VGG's diagnostics folded away."""

    attended = Signal(object)
    """Where VGG looked for the word that is pointed at. Empty for no word."""

    def __init__(self) -> None:
        super().__init__()
        self._vgg = Description()
        self.note, self.earlier = (label(role="muted", wrap=True) for _ in range(2))
        self.existing, self.general = (label(wrap=True) for _ in range(2))
        self.existing_heading, self.general_heading, self.vgg_heading = (
            label(role="heading", wrap=True) for _ in range(3)
        )
        self.words = styled(PointableCaption(), "")
        self.alternatives, self.objects = (label(role="muted", wrap=True) for _ in range(2))
        self._hint = label("Point at a word above to see where it looked.", "muted", wrap=True)
        self.details = Fold(
            "What VGG saw", frame(column(self.objects, self.alternatives, self._hint, gap=4))
        )
        self.details.set_open(recall(_DETAILS_OPEN, False))
        self.details.toggled.connect(lambda is_open: remember(_DETAILS_OPEN, is_open))
        self._existing_block = frame(column(self.existing_heading, self.existing, gap=2))
        self._general_block = frame(column(self.general_heading, self.general, self.earlier, gap=2))
        self._vgg_block = frame(column(self.vgg_heading, self.words, self.details, gap=2))
        blocks = self._existing_block, self._general_block, self._vgg_block
        self.setLayout(column(self.note, *blocks, STRETCH, gap=10))
        self.words.pointed.connect(self._point)

    def show_entry(
        self, entry: Entry, expected: list[Variant], running: bool, draft: Draft | None
    ) -> None:
        """`expected` are the captioners that are on and downloaded."""
        waiting = "…" if running else "Not captioned yet."
        self.existing_heading.setText(f"From {entry.found.origin}" if entry.found else "")
        self.existing.setText(entry.existing)
        self._existing_block.setVisible(bool(entry.existing))
        self._show_general(entry, expected, waiting, draft)
        self._show_vgg(entry, expected, waiting)
        notes = [next((m.description.note for m in (entry.vgg, entry.general) if m), "")]
        if entry.review and entry.review.photo_changed:
            notes.append("The file has changed since its caption was reviewed.")
        if not (expected or entry.general or entry.vgg):
            notes.append("Captions appear once a captioner is downloaded and on.")
        _show(self.note, " ".join(filter(None, notes)))

    def _show_general(
        self, entry: Entry, expected: list[Variant], waiting: str, draft: Draft | None
    ) -> None:
        wanted, made = entry.selection.general, entry.general
        self._general_block.setVisible(bool(made) or (wanted in expected and not entry.error))
        if not wanted:
            return
        variant, shown = (made.variant, made.description) if made else (wanted, Description())
        if draft and draft.photo == entry.photo.path and wanted.key not in entry.captions:
            variant, shown = wanted, Description(caption=draft.text)
        heading = f"General caption · {variant_name(variant)}"
        self.general_heading.setText(with_doubt(heading, shown))
        self.general_heading.setToolTip(variant.title and f"<p>{escape(variant.title)}</p>")
        self.general.setText(shown.caption or waiting)
        until = f"Kept until there is one by {variant_name(wanted)}."
        _show(self.earlier, "" if variant.key == wanted.key else until)

    def _show_vgg(self, entry: Entry, expected: list[Variant], waiting: str) -> None:
        made = entry.vgg
        self._vgg = vgg = made.description if made else Description()
        is_expected = entry.selection.vgg in expected and not entry.error
        self._vgg_block.setVisible(bool(made) or is_expected)
        self.vgg_heading.setText(with_doubt("VGG caption", vgg))
        self.words.show_caption(vgg.caption or waiting, bool(vgg.attention))
        seen = ", ".join(f"{name} {p:.0%}" for name, p in vgg.objects if p >= _LEAST_PROBABILITY)
        _show(self.objects, seen and f"Things that it may show: {seen}")
        others = "\n".join(vgg.alternatives)
        _show(self.alternatives, others and f"Its other guesses:\n{others}")
        self._hint.setVisible(bool(vgg.attention))
        self.details.setVisible(bool(seen or others))

    def _point(self, word: int) -> None:
        known = word != _NO_WORD and word < len(self._vgg.attention)
        self.attended.emit(bytes.fromhex(self._vgg.attention[word]) if known else b"")


def _show(shown: QLabel, text: str) -> None:
    shown.setText(text)
    shown.setVisible(bool(text))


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

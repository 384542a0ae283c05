"""The chosen sentence: what there is to say of it and, unfolded, its alternatives and attention."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QScrollArea

from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.core.wording import listed
from seqstudio.tasks.translate.glossary import glossary_for
from seqstudio.tasks.translate.memory import adapted, differences
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.translator import SentenceDetail
from seqstudio.ui.panels.translate.bitext import Row
from seqstudio.ui.panels.translate.heat_map import HeatMap
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.state import recall, remember
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    frame,
    glyph,
    label,
    row,
    styled,
)
from seqstudio.ui.workers import Runner

_HINT = "Type over the translation to correct it. Your corrections are remembered."
_REUSED = "Your translation. It is used whenever this sentence comes again."
_NOT_REUSED = "Your edit, for this text only: it may not translate just this sentence."
_ATTENTION = (
    "Each row is a word of the translation. The stronger the colour, the more the model relied on "
    "the source word above."
)
_CHOOSE = "Click a sentence, on either side, to see other ways to translate it."
_LOOK_UP_MILLISECONDS, _UNFOLDED_HEIGHT, _QUOTED_CHARACTERS = 150, 180, 240


class DetailCard(QFrame):
    """A line on the chosen sentence with what can be done about it, above the alternatives."""

    def __init__(self, panes: Panes, translating_with: Callable[[], tuple[Route, int]]) -> None:
        """`translating_with` gives the route and the beam."""
        super().__init__()
        styled(self, "card")
        self._panes, self._translating_with = panes, translating_with
        self.icon, self.status = glyph("pencil-outline", 18), label(wrap=True)
        # Room for two lines, so that the text above does not move from one sentence to the next.
        self.status.setMinimumHeight(2 * self.status.fontMetrics().lineSpacing() + 4)
        self.accept_button = button("This is right", self.accept, icon="check")
        self.accept_button.setToolTip("Use it whenever this sentence comes again (Ctrl+K)")
        self.suggestion_button = button("Use it", self._use_suggestion)
        self.revert_button = button("Back to the model’s translation", panes.revert, icon="undo")
        self.fold_button = button("Alternatives", self._toggle, "quiet", "chevron-right")
        self.alternatives = Alternatives(panes)
        buttons = self.suggestion_button, self.accept_button, self.revert_button, self.fold_button
        layout = column(row(self.icon, (self.status, 1), *buttons), self.alternatives, gap=6)
        layout.setContentsMargins(14, 6, 8, 6)
        self.setLayout(layout)
        self._look_up = delayed(self, _LOOK_UP_MILLISECONDS, self._show_alternatives)
        panes.changed.connect(self._refresh)
        self.set_open(recall("translate/alternatives", False))

    def set_open(self, is_open: bool) -> None:
        self.alternatives.setVisible(is_open)
        self.alternatives.runner.stop()
        set_glyph(self.fold_button, "chevron-down" if is_open else "chevron-right")
        self._refresh()

    def accept(self) -> None:
        """Dismiss the chosen sentence's doubt, and make it a correction for every text."""
        if self._can_accept(self._panes.current):
            self._panes.confirm()

    def _toggle(self) -> None:
        remember("translate/alternatives", is_open := self.alternatives.isHidden())
        self.set_open(is_open)

    def _refresh(self) -> None:
        chosen = self._panes.current
        translation = chosen.segment.translation if chosen else None
        icon, colour, text = self._describe(chosen) if chosen else ("pencil-outline", "muted", "")
        if self.icon.property("glyph") != f"{icon} {colour}":
            set_glyph(self.icon, icon, colour)
        self.status.setText(text or _HINT)
        self.status.setProperty("role", "" if text else "muted")
        self.status.style().polish(self.status)
        self.accept_button.setVisible(self._can_accept(chosen))
        self.revert_button.setVisible(bool(translation and translation.corrected))
        self.suggestion_button.setVisible(bool(chosen and self._suggestion(chosen)[0]))
        if not self.alternatives.isHidden():
            self._look_up.start()

    def _describe(self, chosen: Row) -> tuple[str, str, str]:
        """An icon, its colour and the text."""
        bitext, doubt = self._panes.bitext, self._panes.doubt(chosen)
        if chosen.is_deleted:
            return "format-strikethrough", "muted", "You have deleted this sentence’s translation."
        if chosen.segment.translation.corrected and not doubt:
            if bitext.is_reused(chosen):
                return "account-check-outline", "own", _REUSED
            return "account-edit-outline", "muted", _NOT_REUSED
        lines = [f"May be wrong: {doubt}."] if doubt else []
        if suggestion := self._suggestion(chosen)[0]:
            cut = suggestion[:_QUOTED_CHARACTERS] + "…" * (len(suggestion) > _QUOTED_CHARACTERS)
            differs = _in_words(differences(chosen.similar, chosen.sentence))
            lines.append(f"From your correction of a similar sentence ({differs}): “{cut}”")
        if doubt:
            return "alert-outline", "contrast", "\n".join(lines)
        return ("history", "own", lines[0]) if lines else ("pencil-outline", "muted", "")

    def _can_accept(self, chosen: Row | None) -> bool:
        if not chosen or chosen.is_deleted:
            return False
        translation = chosen.segment.translation
        is_own_here = translation.corrected and not self._panes.bitext.is_reused(chosen)
        return bool(translation.doubt) or is_own_here

    def _suggestion(self, chosen: Row) -> tuple[str, list[tuple[str, str]]]:
        """Its text, if there is one, and the differences that it does not allow for."""
        found = self._panes.bitext.suggestion(chosen)
        return adapted(found, chosen.similar, chosen.sentence) if found else ("", [])

    def _use_suggestion(self) -> None:
        if not (chosen := self._panes.current):
            return
        text, left = self._suggestion(chosen)
        if left:
            self._panes.propose(text, f"it is from a similar sentence, and here {_in_words(left)}")
        else:
            self._panes.correct(text)

    def _show_alternatives(self) -> None:
        if not self.alternatives.isHidden():
            self.alternatives.look_up(*self._translating_with())


def _in_words(changes: list[tuple[str, str]]) -> str:
    phrases = [
        f"“{was}” is now “{now}”"
        if was and now
        else f"“{now}” is new"
        if now
        else f"“{was}” is gone"
        for was, now in changes
    ]
    return listed(phrases, most=4) or "only spacing differs"


class Alternatives(QFrame):
    """The chosen sentence's other translations, and the model's attention."""

    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._panes, self.runner = panes, Runner(self)
        self._shown: object = None
        self.setFixedHeight(_UNFOLDED_HEIGHT)
        self.hint = label(_CHOOSE, "muted", wrap=True)
        self.choices = styled(QListWidget(), "choices")
        self.choices.setAccessibleName("Alternatives")
        self.choices.setWordWrap(True)
        self.choices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.choices.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.choices.itemSelectionChanged.connect(self._picked)
        self.heat_map = HeatMap()
        self.attention = styled(QScrollArea(widgetResizable=True), "focusable")
        self.attention.setAccessibleName("Which word came from which")
        self.attention.setToolTip(_ATTENTION)
        self.words_button = button(
            "Which word came from which", self._toggle_words, "quiet", "chevron-right"
        )
        self.words_button.setToolTip(_ATTENTION)
        self._shows_words = recall("translate/attention", False)
        self.attention.setWidget(self.heat_map)
        self.heat_map.setAutoFillBackground(False)
        words = row(STRETCH, self.words_button)
        left = frame(column(self.hint, (self.choices, 99), STRETCH, words, gap=2))
        self.setLayout(row((left, 1), (self.attention, 1), gap=24))
        self.runner.ended.connect(self._ended)
        self._show_hint(_CHOOSE)

    def look_up(self, route: Route, beam: int) -> None:
        if not (chosen := self._panes.current):
            self.runner.stop()
            self._show_hint(_CHOOSE)
            return
        source = self._panes.bitext.origin(chosen)
        sentence, translation = source.piece.sentence, chosen.segment.translation.text
        # While one is picked after another, the list keeps its order.
        own = sentence, route, beam, source.model.translation.text
        keep = own == self._shown and self._select(translation)

        def work(monitor: Monitor) -> SentenceDetail:
            glossary = glossary_for(route.source, route.target)
            translator = route.open(beam, glossary, monitor)
            return translator.detail(sentence, translation or own[-1], monitor)

        def show(detail: SentenceDetail) -> None:
            if not keep:
                self._list([detail.alternatives[0], own[-1], *detail.alternatives])
                self._shown = own
                self._select(translation)
            self.words_button.setVisible(bool(detail.attention))
            self._show_words()
            if detail.attention:
                self.heat_map.show_attention(detail.attention)

        if own != self._shown:
            self._show_hint("Looking for alternatives…")
        self._sentence = sentence
        self.runner.run(work, show)

    def _toggle_words(self) -> None:
        self._shows_words = not self._shows_words
        remember("translate/attention", self._shows_words)
        self._show_words()

    def _show_words(self) -> None:
        self.attention.setVisible(self._shows_words and not self.words_button.isHidden())
        set_glyph(self.words_button, "chevron-left" if self._shows_words else "chevron-right")

    def _list(self, translations: list[str]) -> None:
        with QSignalBlocker(self.choices):
            self.choices.clear()
            for translation in dict.fromkeys(translations):
                item = QListWidgetItem(self._panes.bitext.plain(translation), self.choices)
                item.setData(Qt.ItemDataRole.UserRole, translation)
        self.hint.hide()
        self.choices.show()

    def _select(self, translation: str) -> bool:
        items = map(self.choices.item, range(self.choices.count()))
        found = [item for item in items if item.data(Qt.ItemDataRole.UserRole) == translation]
        with QSignalBlocker(self.choices):
            self.choices.setCurrentRow(self.choices.row(found[0]) if found else -1)
        return bool(found)

    def _picked(self) -> None:
        chosen, items = self._panes.current, self.choices.selectedItems()
        if chosen and items and self._panes.bitext.origin(chosen).piece.sentence == self._sentence:
            translation = items[0].data(Qt.ItemDataRole.UserRole)
            if translation == chosen.model.translation.text:
                self._panes.revert()
            else:
                self._panes.correct(translation)

    def _show_hint(self, hint: str) -> None:
        self._shown, self._sentence = None, ""
        self.hint.setText(hint)
        self.hint.show()
        self.choices.hide()
        self.words_button.hide()
        self.attention.hide()

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._show_hint(outcome.message)

"""The caption in another language: the choice of language, and a translation to correct."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget
from rapidfuzz.distance import Postfix, Prefix

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.data.languages import language_name
from seqstudio.tasks.caption.store import Photo
from seqstudio.tasks.caption.translations import (
    CaptionTranslation,
    TranslationStore,
    translate_captions,
)
from seqstudio.tasks.translate.routes import PIVOT, Route, Translators
from seqstudio.tasks.translate.texts import TextTranslator
from seqstudio.ui.panels.translate.picker import RouteOffer, chosen_models
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    label,
    menu_button,
    row,
    text_box,
    text_of,
)
from seqstudio.ui.widgets.languages import LanguageBox
from seqstudio.ui.workers import Runner

_LANGUAGE = "caption/language"
_PAUSE_MILLISECONDS, _RETRY_MILLISECONDS = 300, 2000
_LINES, _MENU_CHARACTERS = 2, 70

Translations = dict[Photo, CaptionTranslation]


class _Subject(NamedTuple):
    """What a translation is of."""

    photo: Photo
    language: str
    caption: str


class CaptionTranslator(QWidget):
    """The translation of the caption on show. What is typed in it is saved with each keystroke.

    Its download `offer` is wide, and goes above the page.
    """

    language_changed = Signal()
    translated = Signal(object)
    """This photo's translation has been made or corrected."""

    def __init__(self) -> None:
        super().__init__()
        self.language = recall(_LANGUAGE, "")
        """Empty for none."""
        self._photo: Photo | None = None
        self._caption = ""
        self._subject: _Subject | None = None
        self._shown = CaptionTranslation("")
        self._draft: int | None = None
        self._offered: Route | None = None
        self._unsaved: dict[_Subject, str | None] = {}
        self._store = TranslationStore()
        self.destroyed.connect(self._store.close)
        self.runner = Runner(self)
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self._translate)
        self._retry = delayed(self, _RETRY_MILLISECONDS, self._save)
        self.languages, self.offer = LanguageBox("Translate the caption into"), RouteOffer()
        self.box = text_box("Translation", "", role="")
        self.box.setFixedHeight(_LINES * self.box.fontMetrics().lineSpacing() + 22)
        self.note, self.own_mark = label(role="warning", wrap=True), label("Yours", "muted")
        self.keep_button = button("Still right", lambda: self._use(self._shown.text))
        self.others_button = menu_button("Use another", role="quiet")
        self.others_button.setAccessibleName("Use another translation")
        heading = row(self.languages, self.own_mark, STRETCH, self.others_button)
        self.setLayout(column(heading, self.box, row((self.note, 1), self.keep_button), gap=6))
        self.languages.activated.connect(lambda: self.set_language(self.languages.currentData()))
        self.others_button.menu().aboutToShow.connect(self._list_others)
        self.box.textChanged.connect(lambda: self._correct(text_of(self.box)))
        self.offer.arrived.connect(self._model_arrived)
        self.runner.ended.connect(self._ended)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self._list_languages()  # Models may have come or gone on another page.
        super().showEvent(event)

    def set_language(self, code: str) -> None:
        if code != self.language:
            self.language = code
            remember(_LANGUAGE, code)
            self._list_languages()
            self._offered = None
            self.offer.withdraw()
            self._refresh()
            self.language_changed.emit()

    def show_caption(self, photo: Photo | None, caption: str) -> None:
        """Follow the photo on show and its caption. It may be called at every keystroke."""
        if (photo, caption.strip()) != (self._photo, self._caption):
            self._photo, self._caption = photo, caption.strip()
            self._refresh()

    def translations_job(self, captions: Mapping[Photo, str]) -> Callable[[Monitor], Translations]:
        """The work that translates these captions into `language`, for an export to run."""
        self._save()
        if not self.language:
            return lambda _monitor: {}
        return partial(_translate_all, dict(captions), self.language)

    def _list_languages(self) -> None:
        translators = Translators()
        codes = translators.targets_from(PIVOT) | {PIVOT, self.language} - {""}
        ready = translators.targets_from(PIVOT, ready=True) | {PIVOT}
        self.languages.fill(codes, ready, self.language, {"": "No translation"})

    def _model_arrived(self) -> None:
        self._offered = None
        self._list_languages()
        self._translate()

    def _refresh(self) -> None:
        """Show the user's translation at once, or else ask for the model's after a pause."""
        self.runner.stop()
        self._subject, self._draft = None, None
        if self._photo and self.language and self._caption:
            self._subject = _Subject(self._photo, self.language, self._caption)
        self.box.setVisible(bool(self.language))
        self.box.setEnabled(bool(self._subject))
        self.box.setAccessibleName(f"The caption in {language_name(self.language)}")
        self.box.setPlaceholderText("Translating…" if self._subject else "")
        try:
            own = self._correction()
        except UserError as error:
            self._show(CaptionTranslation(""))
            self._say(str(error))
            return
        self._show(own or CaptionTranslation(""))
        self._pause.start()

    def _correction(self) -> CaptionTranslation | None:
        if self._subject in self._unsaved:
            text = self._unsaved[self._subject]
            return None if text is None else CaptionTranslation(text, corrected=True)
        return self._store.correction(*self._subject) if self._subject else None

    def _translate(self) -> None:
        if self._subject and not self._shown.corrected:
            self.runner.run(partial(_translate_one, self._subject), self._take)

    def _take(self, result: tuple[CaptionTranslation, Route | None]) -> None:
        translation, route = result
        self._show(translation)
        self.translated.emit(self._photo)
        if route and route != self._offered:  # Not again at each photo, once it is declined.
            self._offered = route
            self.offer.offer_for(route, has_text=True)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.box.setPlaceholderText("Type a translation")
            self._say(outcome.message)

    def _show(self, translation: CaptionTranslation) -> None:
        self._shown = translation
        if translation.text or translation.doubt or translation.corrected:
            self.box.setPlaceholderText("Type a translation")
        if text_of(self.box) != translation.text:
            with QSignalBlocker(self.box):
                self.box.setPlainText(translation.text)
        self.own_mark.setVisible(translation.corrected)
        self.keep_button.setVisible(translation.stale)
        self.others_button.setVisible(bool(self._subject))
        if translation.stale:
            self._say("The caption has changed since you wrote this. Exports leave it out.")
        elif translation.doubt:
            verdict = "This may be wrong" if translation.text else "It was not translated"
            self._say(f"{verdict}: {translation.doubt}.")
        else:
            self._say("")

    def _say(self, text: str) -> None:
        self.note.setText(text)
        self.note.setVisible(bool(text))

    def _list_others(self) -> None:
        menu = self.others_button.menu()
        menu.clear()
        model = menu.addAction("The model’s translation", partial(self._use, None))
        model.setEnabled(self._shown.corrected)
        try:
            own = self._store.own_translations(*self._subject[:2]) if self._subject else []
        except UserError as error:
            self._say(str(error))
            return
        for text in own:
            if text != self._shown.text:
                title = " ".join(text.split())[:_MENU_CHARACTERS].replace("&", "&&")
                menu.addAction(f"Yours: {title}", partial(self._use, text))

    def _use(self, text: str | None) -> None:
        """Put another translation in place of this one, which is kept. None is the model's."""
        self._draft = None
        self._correct(text)
        self._draft = None
        if text is None:
            self.box.setPlaceholderText("Translating…")
            self._translate()

    def _correct(self, text: str | None) -> None:
        if not self._subject:
            return
        self.runner.stop()
        if _is_typed_over(self._shown.text, text or ""):
            self._draft = None
        self._show(CaptionTranslation(text or "", corrected=text is not None))
        self._unsaved[self._subject] = text
        self._save()

    def _save(self) -> None:
        """Store what was typed. What cannot be stored now is tried again."""
        try:
            for subject, text in list(self._unsaved.items()):
                if subject == self._subject:
                    self._draft = self._store.correct(*subject, text, self._draft)
                else:
                    self._store.correct(*subject, text)
                del self._unsaved[subject]
                self.translated.emit(subject.photo)
        except UserError as error:
            self._say(str(error))
            self._retry.start()


def _is_typed_over(old: str, new: str) -> bool:
    """Whether one edit took away most of a text, which is then kept under “Use another”."""
    kept = Prefix.similarity(old, new) + Postfix.similarity(old, new)
    return len(old) - kept > max(kept, 1)


def _translator(language: str) -> TextTranslator:
    """With the models that are chosen on the Translate page."""
    return TextTranslator(language, chosen_models(Translators().specs))


def _translate_all(captions: Mapping[Photo, str], language: str, monitor: Monitor) -> Translations:
    return translate_captions(captions, _translator(language), monitor)


def _translate_one(subject: _Subject, monitor: Monitor) -> tuple[CaptionTranslation, Route | None]:
    """The translation, and the route whose models may be worth offering."""
    translator = _translator(subject.language)
    found = translate_captions({subject.photo: subject.caption}, translator, monitor)
    return found[subject.photo], next(iter(translator.used), None)

"""The Translate page: a text and its translation, which follows the typing and can be corrected."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtGui import QHideEvent, QKeySequence, QShortcut, QShowEvent

from seqstudio.core.jobs import Event, Failed, Notice, Outcome, Stopped
from seqstudio.data.documents.reader import SUFFIXES
from seqstudio.data.languages import Pair, direction, language_name
from seqstudio.tasks.translate.drafts import Draft, DraftStore
from seqstudio.tasks.translate.memory import CorrectionStore
from seqstudio.tasks.translate.planning import Plan
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.ui.dialogs import choose_files, choose_folder, file_filter
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.translate.batch import BatchDialog
from seqstudio.ui.panels.translate.detail import DetailCard
from seqstudio.ui.panels.translate.entries import CorrectionsDialog, GlossaryDialog, ask_for_term
from seqstudio.ui.panels.translate.find import FindBar
from seqstudio.ui.panels.translate.job import InTargetLanguage, Rows, Started, translate_draft
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.panels.translate.picker import RouteOffer, RoutePicker
from seqstudio.ui.panels.translate.results import Results, write_training_set
from seqstudio.ui.panels.translate.score import ScoreDialog
from seqstudio.ui.panels.translate.source import Source, read_draft
from seqstudio.ui.panels.translate.summary import DoubtSummary
from seqstudio.ui.state import recall, remember
from seqstudio.ui.theme import set_glyph
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    frame,
    icon_button,
    label,
    menu_button,
    row,
    side_card,
)
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.workers import Runner

_PAUSE_MILLISECONDS = 200
_SAMPLE_TEXTS = {
    "de": "Meine Schwester hat zwei Katzen. Wo ist der Bahnhof?\n\n"
    "Ich habe heute keine Zeit, aber ich rufe dich morgen an.",
    "en": "Austria needs more doctors. My sister has a good heart.\n\n"
    "I have no time today, but I will call you tomorrow.",
    "es": "Mi madre compra una casa blanca. El médico busca un sombrero negro.",
    "fr": "Le train part dans dix minutes. Où est la gare ?\n\n"
    "Je n’ai pas le temps aujourd’hui, mais je vous appellerai demain.",
    "it": "Il treno parte tra dieci minuti. Dov’è la stazione?",
    "pt": "O comboio parte daqui a dez minutos. Onde fica a estação?\n\n"
    "Hoje não tenho tempo, mas telefono amanhã.",
}


class TranslatePage(UsePage):
    """The Use page of the translate task."""

    picker_type = RoutePicker
    picker: RoutePicker

    def __init__(self) -> None:
        super().__init__("translate")
        drafts, memory = DraftStore(), CorrectionStore()
        for store in (drafts, memory):
            self.destroyed.connect(partial(type(store).close, store))
        self.panes = Panes(self, drafts, memory)
        self.source, self.target = self.panes.source, self.panes.target
        self.texts = Source(self, self.source, drafts, lambda: self.picker.asked[:2])
        self.detail = DetailCard(self.panes, lambda: (self.picker.route, self._beam))
        self.find_bar = FindBar(self.panes)
        self.summary = DoubtSummary(self.panes)
        self.results = Results(self.panes, self.texts, self.summary, self.banner)
        self.offer, self.remark = RouteOffer(), Banner()
        self.form = SettingsForm(TranslateRequest, ["beam"])
        self.reading = ReadingForm(with_sheet=False)
        self.through = label("through English", "muted")
        self.file_name = label(role="muted", wrap=True)
        self.swap_button = icon_button("Swap the languages", self.swap, "swap-horizontal")
        self.sample_button = button("Try a sample", self._load_sample, "quiet", "text-box-outline")
        self.new_button = button("New text", self.texts.start_new, "quiet", "plus")
        self.options_button = button("Model", self._toggle_options, "quiet", "chevron-right")
        self.score_button = button("Score on sentence pairs…", self._score)
        self.train_button = button("Train on my corrections", self._train, icon="school-outline")
        self._reader, self._trainer = Runner(self), Runner(self)
        self._opening, self._repairs = Path(), list[str]()
        self._was_shown = self._switching = False
        self._keeps_target = False
        """Whether the languages were chosen for the text as it is now."""
        self._plan: Plan | None = None
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self.first_field = self.source
        self._arrange()
        self._connect()

    @property
    def busy(self) -> bool:
        waiting = self.panes.busy or self._pause.isActive() or self.results.runner.busy
        return waiting or super().busy

    @property
    def _beam(self) -> int:
        return self.form.values()["beam"]

    @property
    def _languages(self) -> Pair:
        return self.picker.route.source, self.picker.route.target

    def text(self) -> str:
        return self.results.text()

    def open_paths(self, paths: Sequence[Path]) -> None:
        if len(paths) > 1 or paths[0].is_dir():
            BatchDialog(self, paths, self.picker.asked, self._beam).show()
            return
        self._opening = paths[0]
        self._read("encoding", "")

    def use_model(self, name: str) -> None:
        """Take a model. A text that is not in its source language is left under Recent."""
        self.texts.save()
        before = (self._plan and self._plan.other_language) or self.picker.route.source
        self._switching = True
        self.picker.select(name)
        self._switching = False
        source = self.picker.route.source
        if not (self.texts.draft.text.strip() and before and source) or before == source:
            self._choices_changed()
            return
        self.texts.start_new()
        self.banner.show_note(
            f"“{name}” translates {direction(*self._languages)}, so your text in "
            f"{language_name(before)} has been left under Recent."
        )

    def run(self) -> None:
        self._pause.stop()
        if self._switching or not self._was_shown:
            return
        self.texts.save()
        self.picker.notice_downloads()
        self.panes.expect_job()
        self._show_choices()
        # The job gets a copy of a text that can be typed in meanwhile.
        draft = self.texts.draft if self.texts.draft.file else replace(self.texts.draft)
        self.runner.run(partial(translate_draft, draft, self.picker.asked, self._beam))

    def show_partial(self, value: Started | Rows | InTargetLanguage) -> None:
        if isinstance(value, InTargetLanguage):
            self._turn_from(value.language)
            return
        if isinstance(value, Rows):
            self.panes.add(value)
            return
        route = value.plan.route
        self.picker.follow(value.plan)
        self._show_choices()
        self._show_remarks(value.plan)
        detection = value.plan.detection
        if value.document.text.strip() and route.on_disk and (not detection or detection.sure):
            self.picker.note_use()
        self.offer.offer_for(route, has_text=bool(value.document.text.strip()))
        self.panes.begin(self.texts.draft, value.document, self._languages, value.corrections)
        if not route.on_disk:
            self.panes.clear()

    def swap(self) -> None:
        """Swap the languages, and make the translation the source. A second swap undoes that."""
        draft, (source, target) = self.texts.draft, self._languages
        # With the languages the wrong way round, the text is already on the right side.
        backwards = self._plan and self._plan.other_language == target
        text = self.text() if self.panes.finished and not backwards else ""
        suffix = "" if draft.file else draft.suffix
        swapped = Draft(text, (target, source), suffix=suffix, origin=draft.id)
        if draft.origin and self.texts.reopen(draft.origin):
            if not self.texts.discard(draft):
                self.banner.show_note(
                    "Your original is back. The text that you had changed is under Recent.",
                    {"Swap that one": partial(self.texts.show, swapped)} if text.strip() else {},
                )
        elif text.strip():
            self.texts.show(swapped)
        else:
            self.picker.set_languages(target, source)

    def showEvent(self, event: QShowEvent) -> None:
        # Not before, as this loads a model.
        if not self._was_shown:
            self._was_shown = True
            if self.texts.draft.id or not self.texts.restore():
                self.run()

    def hideEvent(self, event: QHideEvent) -> None:
        self.texts.save()

    def _arrange(self) -> None:
        ways = {"Documents…": self._open, "A whole folder…": self._open_folder}
        open_button = menu_button("Open", ways, "quiet", "folder-open-outline")
        heads = (
            row(self.picker.source, STRETCH, self.swap_button),
            row(self.picker.target, self.through, STRETCH, self.options_button),
        )
        buttons = self.sample_button, self.new_button, self.texts.recent_button, open_button
        feet = (
            column(self.remark, self.reading, self.file_name, row(STRETCH, *buttons, gap=2), gap=6),
            # A model's bad verdict must be seen while its options are folded.
            column(self.picker.warning, self.summary, gap=6),
        )
        cards = []
        for head, box, foot in zip(heads, (self.source, self.target), feet, strict=True):
            layout = column(head, (box, 1), foot, gap=6)
            layout.setContentsMargins(14, 12, 10, 8)
            card = frame(layout, "card")
            card.setMinimumWidth(260)  # Or the buttons would make the two unequal.
            cards.append((card, 1))
        options = self.picker, self.form, self.picker.about, STRETCH
        self.options = side_card(column(*options, self.score_button), 250)
        body = column((row(*cards, gap=10), 1), self.find_bar, self.detail, gap=10)
        actions = row(
            (self.activity, 1),
            button("Glossary…", self._edit_glossary),
            button("Corrections…", self._edit_corrections),
            self.train_button,
            self.results,
        )
        # Messages come below, or each would move the languages and Swap from under the mouse.
        main = row((body, 1), self.options, gap=10)
        self.setLayout(column((main, 1), self.offer, self.banner, actions, gap=10))
        self._show_options(recall("translate/options", False))

    def _connect(self) -> None:
        self.texts.edited.connect(self._edited)
        self.texts.replaced.connect(self._replaced)
        for part in (self.texts, self.panes):
            part.failed.connect(self.banner.show_error)
        self.panes.layout_restored.connect(self._explain_layout)
        self.form.changed.connect(self.run)
        self.picker.changed.connect(self._choices_changed)
        self.offer.arrived.connect(self.run)
        self.runner.ended.connect(self._ended)
        self._reader.reported.connect(self._note_repair)
        for runner in (self._reader, self._trainer):
            runner.ended.connect(self.banner.show_if_failed)
        self.banner.answered.connect(self._read)
        self.reading.chosen.connect(self._read)
        keys: dict[str, Callable[[], object]] = {
            "Ctrl+Shift+S": self.swap_button.click,
            "Ctrl+S": self.results.save_button.click,
            "Ctrl+F": self.find_bar.open,
            "F8": partial(self.panes.go_to_doubt, 1),
            "Shift+F8": partial(self.panes.go_to_doubt, -1),
            "Ctrl+K": self.detail.accept,
            "Ctrl+G": self._add_term,
        }
        for sequence, action in keys.items():
            QShortcut(QKeySequence(sequence), self).activated.connect(action)
        for box in (self.source, self.target):
            box.addAction("Add to the glossary…\tCtrl+G", self._add_term)
            box.addAction("Back to the model’s translation", self.panes.revert)

    def _edited(self) -> None:
        # What is on its way belongs to the text as it was.
        self._keeps_target = False
        self._pause.start()
        self.runner.stop()
        self.banner.clear()
        self._show_draft()

    def _replaced(self) -> None:
        self.banner.clear()
        self.reading.hide()
        self.panes.clear()
        self._switching, self._keeps_target, self._plan = True, False, None
        source, target = self.texts.draft.languages
        if (source, target) != self.picker.asked[:2]:
            if source or not target:
                self.picker.set_languages(source, target)
            else:
                self.picker.detect(target)
        self._switching = False
        self.run()

    def _choices_changed(self) -> None:
        if self._switching or not self._was_shown:
            return
        self.banner.clear()
        self._keeps_target = True
        draft, sample = self.texts.draft, _SAMPLE_TEXTS.get(self.picker.asked[0])
        if sample and draft.text != sample and draft.text in _SAMPLE_TEXTS.values():
            self.texts.show(Draft(sample, self.picker.asked[:2]))  # It was in another language.
            self.texts.discard(draft)
        else:
            self.texts.note_languages()
            self.run()

    def _turn_from(self, language: str) -> None:
        """Translate a text that is in the target language into the last other one, or ask."""
        if not self._keeps_target and (other := self.picker.last_target_for(language)):
            self.picker.detect(other)
            return
        self.picker.show_detected(language)
        self.panes.clear()
        self.offer.withdraw()
        self.remark.clear()
        self._plan = None
        self.banner.show_note(
            f"This text is in {language_name(language)}. Choose the language to translate it into."
        )

    def _show_draft(self) -> None:
        draft = self.texts.draft
        self.sample_button.setVisible(not self.source.length)
        self.new_button.setVisible(bool(self.source.length))
        name = draft.path.name if draft.path else ""
        self.file_name.setText(f"{name} (read-only)" if draft.file else name)
        self.file_name.setVisible(bool(name))
        if not draft.path:
            self.reading.hide()

    def _show_choices(self) -> None:
        route = self.picker.route
        self.source.set_language(route.source)
        self.target.set_language(route.target)
        self.through.setVisible(len(route.legs) > 1)
        can_swap = self.picker.reversible or bool(self.texts.draft.origin)
        self.swap_button.setEnabled(can_swap)
        self.swap_button.setToolTip(
            "Swap the languages (Ctrl+Shift+S)"
            if can_swap
            else f"No model translates {direction(route.target, route.source)}"
        )
        self.options_button.setToolTip(f"{route}")
        self.score_button.setEnabled(route.on_disk)
        self.source.setPlaceholderText(
            f"Type or paste {language_name(self.picker.asked[0]) or 'text'} here, or drop a "
            "document or a folder."
        )
        self.target.setPlaceholderText(
            "The translation appears as you type."
            if route.on_disk
            else "The model must be downloaded first."
        )
        self._show_draft()

    def _show_remarks(self, plan: Plan) -> None:
        before, self._plan = self._plan, plan
        if before and before.remarks == plan.remarks:
            return  # It stays dismissed, if it was.
        self.remark.clear()
        other, (source, target) = plan.other_language, self._languages
        choose = partial(self.picker.set_languages, other, source if other == target else target)
        offered = other and self.picker.source.findData(other) >= 0
        actions = {f"Use {language_name(other)}": choose} if offered else {}
        self.remark.add_notes(*plan.remarks, actions=actions)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.picker.show_detected("")
            self.panes.drop_stale_rows()
        elif isinstance(outcome, Stopped) and not self._pause.isActive():
            self.panes.drop_stale_rows()
            self.banner.show_note("The translation is unfinished.", {"Carry on": self.run})

    def _toggle_options(self) -> None:
        remember("translate/options", is_open := self.options.isHidden())
        self._show_options(is_open)

    def _show_options(self, is_open: bool) -> None:
        self.options.setVisible(is_open)
        set_glyph(self.options_button, "chevron-left" if is_open else "chevron-right")

    def _explain_layout(self) -> None:
        self.banner.show_note(
            "Only the sentences of this document can be edited. Change the rest in the saved file."
        )

    def _load_sample(self) -> None:
        if (source := self.picker.route.source) in _SAMPLE_TEXTS:
            self.texts.show(Draft(_SAMPLE_TEXTS[source], self.picker.asked[:2]))
        else:
            self.texts.show(Draft(_SAMPLE_TEXTS["de"], ("de", "en")))
            self.banner.show_note(f"That language has no sample. This is {self.picker.route}.")

    def _open(self) -> None:
        if paths := choose_files(self, "Open documents", file_filter("Documents", SUFFIXES)):
            self.open_paths(paths)

    def _open_folder(self) -> None:
        if paths := choose_folder(self, "Choose a folder to translate"):
            self.open_paths(paths)

    def _read(self, setting: str, encoding: str) -> None:
        def show(draft: Draft) -> None:
            before, draft.languages = self.texts.draft, self.picker.asked[:2]
            self.texts.show(draft)
            if before.path == draft.path and before.id != self.texts.draft.id:
                self.texts.discard(before)
            self.banner.add_notes(*self._repairs)
            # The control is only in the way where the encoding is beyond doubt.
            self.reading.show_for([self._opening] if encoding or self._repairs else [])
            self.reading.show_answer(setting, encoding)

        self._repairs = []
        self.banner.clear()
        self._reader.run(partial(read_draft, self._opening, encoding), show)

    def _note_repair(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._repairs.append(event.text)

    def _add_term(self) -> None:
        term, translation = self.source.selected_text(), self.target.selected_text()
        if ask_for_term(self, self._languages, term, translation):
            self.run()

    def _edit_glossary(self) -> None:
        dialog = GlossaryDialog(self, self._languages)
        dialog.changed.connect(lambda _changes: self._pause.start())
        dialog.show()

    def _edit_corrections(self) -> None:
        dialog = CorrectionsDialog(self, self._languages)
        dialog.changed.connect(self.panes.follow_memory)
        dialog.show()

    def _train(self) -> None:
        def start(found: tuple[str, Path]) -> None:
            self.update_wanted.emit(found[0], [found[1]], {"use_all_data": True})

        self.banner.clear()
        self._trainer.run(partial(write_training_set, self.picker.route), start)

    def _score(self) -> None:
        if paths := choose_files(self, "Choose sentence pairs to score on"):
            ScoreDialog(self, self.picker.route, self._beam, paths).show()

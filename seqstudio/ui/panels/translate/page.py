"""Translate: two panes, translated as you type."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QApplication, QSplitter

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Outcome, Partial, Stopped
from seqstudio.core.wording import counted
from seqstudio.data.corpus import read_document
from seqstudio.data.files import require_file
from seqstudio.data.languages import direction, language_name
from seqstudio.tasks.translate.results import Segment
from seqstudio.tasks.translate.sample import SAMPLE_TEXTS
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.tasks.translate.wrapping import segment_of
from seqstudio.ui.dialogs import choose_files, file_filter, save_text
from seqstudio.ui.panels.translate.closeup import CloseupCard
from seqstudio.ui.panels.translate.offer import RouteOffer
from seqstudio.ui.panels.translate.panes import Panes
from seqstudio.ui.panels.translate.picker import RoutePicker
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    frame,
    icon_button,
    label,
    row,
)
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.widgets.text import text_of
from seqstudio.ui.workers import Runner

_DOCUMENTS = (".txt", ".md", ".srt", ".vtt")
_PAUSE_MILLISECONDS = 200
_MOST_MB_IN_A_PANE = 5
# Of the height, for the panes and for the card below them, without and with a heat map.
_SHARES = ([6600, 3400], [4600, 5400])


class TranslatePage(UsePage):
    picker_type = RoutePicker
    picker: RoutePicker

    def __init__(self) -> None:
        super().__init__("translate")
        self.panes, self.closeup, self.offer = Panes(self), CloseupCard(), RouteOffer()
        self.source, self.target = self.panes.source, self.panes.target
        self.form = SettingsForm(TranslateRequest, ["beam"])
        self.reading = ReadingForm(with_sheet=False)
        self.through = label("through English", "muted")
        self.swap_button = icon_button("Swap the languages", self.swap, "swap-horizontal")
        self.score_button = button("Score on sentence pairs…", self._score)
        self.sample_button = button("Try a sample", self._load_sample)
        self.copy_button = button("Copy", lambda: QApplication.clipboard().setText(self.text()))
        self.save_button = button("Save…", self._save)
        self.run_button = button("Translate", self.run, "primary", "translate")
        self.run_button.setToolTip("Ctrl+Enter")
        self._reader = Runner(self)
        self._document = Path("translation.txt")
        self._opening: Sequence[Path] = ()
        self._finished = True
        # By sentence: what the model made of it, and what the user picked instead.
        self._known: dict[str, str] = {}
        self._picks: dict[tuple[str, str, str], str] = {}
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self._arrange()

        self.source.textChanged.connect(self._edited)
        self.form.changed.connect(self._start_afresh)
        self.picker.changed.connect(self._start_afresh)
        self.panes.chosen.connect(self._look_closer)
        self.closeup.picked.connect(self._pick)
        self.offer.arrived.connect(self.run)
        self.runner.ended.connect(self._ended)
        self._reader.ended.connect(self.banner.show_if_failed)
        self.banner.answered.connect(self._read_again)
        self.reading.chosen.connect(self._read_again)
        QShortcut(QKeySequence("Ctrl+Shift+S"), self).activated.connect(self.swap_button.click)
        self.first_field = self.source
        self._start_afresh()

    def text(self) -> str:
        return text_of(self.target)

    def open_paths(self, paths: Sequence[Path]) -> None:
        self._opening = paths
        self.reading.show_for(paths)
        self._read(paths, "")

    def _read_again(self, setting: str, encoding: str) -> None:
        self.reading.show_answer(setting, encoding)
        self._read(self._opening, encoding)

    def _read(self, paths: Sequence[Path], encoding: str) -> None:
        repairs: list[str] = []

        def read(_monitor: Monitor) -> str:
            if len(paths) > 1:
                raise UserError("Drop one document at a time.")
            require_file(paths[0], _MOST_MB_IN_A_PANE)
            if not (text := read_document(paths[0], encoding, repairs)).strip():
                raise UserError(f"{paths[0].name} holds no text.")
            return text

        def show(text: str) -> None:
            self._replace_source(text)
            self._document = paths[0]
            self.banner.add_notes(*repairs)

        self.banner.clear()
        self._reader.run(read, show)

    def run(self) -> None:
        self.picker.notice_downloads()
        self._pause.stop()
        self.banner.clear()
        self.panes.unlink()
        text, route, beam = text_of(self.source), self.picker.route, self.form.values()["beam"]
        self.offer.offer_for(route, has_text=bool(text.strip()))
        self.score_button.setEnabled(route.on_disk)
        self.target.setPlaceholderText(
            "The translation appears as you type."
            if route.on_disk
            else "The model must be downloaded first."
        )
        if len(text) > _MOST_MB_IN_A_PANE * 1e6:
            self.banner.show_error(
                f"The limit is {_MOST_MB_IN_A_PANE} MB of text. Use a part of it."
            )
        elif text.strip() and route.on_disk:
            languages = route.source, route.target
            known = self._known | {k[2]: v for k, v in self._picks.items() if k[:2] == languages}

            def work(monitor: Monitor) -> None:
                from seqstudio.tasks.translate.opening import open_route

                for portion in open_route(route, beam, monitor).portions(text, known, monitor):
                    monitor.report(Partial(portion))

            self._finished = False
            self.runner.run(work, self._done)
            return
        self._finished = True
        self.runner.stop()
        self._clear_translation()

    def show_partial(self, value: list[Segment]) -> None:
        self.panes.add(value)
        self._known |= _translations(value)
        self._enable_results(True)

    def swap(self) -> None:
        """A finished translation becomes the source. An unfinished one would lose text."""
        route, translation = self.picker.route, self.text()
        finished = self._finished and not self._pause.isActive()
        self.picker.set_languages(route.target, route.source)
        if finished and translation:
            self._replace_source(translation)

    def _arrange(self) -> None:
        heads = (
            row(self.picker.source, STRETCH, self.swap_button),
            row(self.picker.target, self.through, STRETCH),
        )
        cards = (
            (frame(column(head, (pane, 1), gap=4, margin=14), "card"), 1)
            for head, pane in zip(heads, (self.source, self.target), strict=True)
        )
        splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=12)
        splitter.addWidget(frame(row(*cards, gap=12)))
        splitter.addWidget(self.closeup)
        splitter.setCollapsible(0, False)
        splitter.setSizes(_SHARES[False])
        self.closeup.resized.connect(lambda tall: splitter.setSizes(_SHARES[tall]))
        self.lay_out_with_options(
            column(splitter),
            [self.form, self.reading, self.score_button],
            self.sample_button,
            button("Open…", self._open),
            self.copy_button,
            self.save_button,
            self.run_button,
            above=[self.offer],
        )

    def _edited(self) -> None:
        empty = self.source.document().isEmpty()
        self.sample_button.setVisible(empty)
        if empty:
            self._document = Path("translation.txt")
            self.reading.hide()
        # What is on its way belongs to the text as it was.
        self._pause.start()
        self.runner.stop()
        self.closeup.runner.stop()
        self.closeup.alternatives.setEnabled(False)

    def _start_afresh(self) -> None:
        route = self.picker.route
        self._known = {}
        self.through.setVisible(len(route.legs) > 1)
        self.swap_button.setEnabled(self.picker.reversible)
        back = direction(route.target, route.source)
        self.swap_button.setToolTip(
            "Swap the languages (Ctrl+Shift+S)"
            if self.picker.reversible
            else f"No model translates {back}"
        )
        self.source.setPlaceholderText(
            f"Type or paste {language_name(route.source) or 'text'} here, or drop a text, "
            "Markdown or subtitle file."
        )
        self._clear_translation()
        sample = SAMPLE_TEXTS.get(route.source, "")
        if (text := text_of(self.source)) != sample and text in SAMPLE_TEXTS.values():
            self.source.setPlainText(sample)  # The last one was in another language.
        self.run()

    def _clear_translation(self) -> None:
        self.panes.unlink()
        self.target.clear()
        self.closeup.clear()
        self._enable_results(False)

    def _enable_results(self, enabled: bool) -> None:
        for action in (self.copy_button, self.save_button):
            action.setEnabled(enabled)

    def _done(self, _value: None) -> None:
        self._finished = True
        self._known = _translations(self.panes.segments)
        if not self.panes.current:
            self.closeup.clear()
            self.panes.follow_cursor()

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Stopped) and not self._finished and not self._pause.isActive():
            if not self.panes.segments:
                self._clear_translation()
            self.banner.show_note("The translation is unfinished.", {"Carry on": self.run})

    def _look_closer(self, picked: bool = False) -> None:
        if segment := self.panes.current:
            sides = segment.piece.sentence, segment.translation
            self.closeup.alternatives.setEnabled(True)
            self.closeup.look_at(self.picker.route, self.form.values()["beam"], *sides, picked)
            self.closeup.show_problem(segment.problem)
        else:
            self.closeup.clear()

    def _pick(self, translation: str) -> None:
        if segment := self.panes.current:
            route = self.picker.route
            self._picks[route.source, route.target, segment.piece.sentence] = translation
            self.panes.replace_current(segment_of(segment.piece, translation))
            self._look_closer(picked=True)

    def _replace_source(self, text: str) -> None:
        # As an edit, so that Undo brings back what was typed.
        self.source.selectAll()
        self.source.insertPlainText(text)
        self.source.moveCursor(QTextCursor.MoveOperation.Start)
        self.run()

    def _load_sample(self) -> None:
        source = self.picker.route.source
        if source not in SAMPLE_TEXTS:
            self.picker.select(self.task.starter)
        self._replace_source(SAMPLE_TEXTS[self.picker.route.source])
        if source not in SAMPLE_TEXTS:
            self.banner.show_note(
                f"That model’s language has no sample. This is {self.picker.route}."
            )

    def _open(self) -> None:
        if paths := choose_files(
            self, "Open a document", file_filter("Documents", (*_DOCUMENTS, ".docx"))
        ):
            self.open_paths(paths)

    def _save(self) -> None:
        suffix = self._document.suffix.lower()
        language = self.picker.route.target or "translated"
        name = f"{self._document.stem}.{language}{suffix if suffix in _DOCUMENTS else '.txt'}"
        remark = "" if self._finished else " It is unfinished."
        if left := sum(bool(each.problem) for each in self.panes.segments):
            remark += f" It has {counted(left, 'untranslated sentence')}."
        save_text(self.banner, name, self.text(), remark)

    def _score(self) -> None:
        from seqstudio.ui.panels.translate.scores import ScoreDialog

        if paths := choose_files(self, "Choose sentence pairs to score on"):
            ScoreDialog(self, self.picker.route, self.form.values()["beam"], paths).show()


def _translations(segments: Sequence[Segment]) -> dict[str, str]:
    """By sentence. One that failed is left out, so that it is tried, and marked, again."""
    return {each.piece.sentence: each.translation for each in segments if not each.problem}

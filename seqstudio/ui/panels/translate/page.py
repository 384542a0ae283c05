"""The Translate page: two panes, translated as you type, and scoring on sentence pairs."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Outcome, Partial, Stopped
from seqstudio.core.wording import counted
from seqstudio.data.corpus import read_document
from seqstudio.data.documents.reader import text_document
from seqstudio.data.export import write_rows
from seqstudio.data.files import require_file
from seqstudio.data.languages import direction, language_name
from seqstudio.data.pairs import PairReading, read_pairs
from seqstudio.models import store
from seqstudio.tasks.translate.direction import orient_for_scoring
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.tasks.translate.task import TASK
from seqstudio.tasks.translate.translator import (
    ScoredSentence,
    Segment,
    Translation,
    TranslationEvaluation,
)
from seqstudio.ui.dialogs import choose_files, file_filter, save_file, save_text
from seqstudio.ui.page import UsePage
from seqstudio.ui.panels.translate.panes import DetailCard, Panes
from seqstudio.ui.panels.translate.picker import RouteOffer, RoutePicker
from seqstudio.ui.widgets.basics import (
    STRETCH,
    button,
    column,
    delayed,
    frame,
    icon_button,
    label,
    row,
    text_box,
    text_of,
)
from seqstudio.ui.widgets.exporter import JobDialog
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.widgets.table import Cell, Column, SortableTable
from seqstudio.ui.workers import Runner

_DOCUMENTS = (".txt", ".md", ".srt", ".vtt")
_PAUSE_MILLISECONDS = 200
_MAX_MB = 5
# Of the height, for the panes and for the card below them, without and with a heat map.
_SHARES = ([6600, 3400], [4600, 5400])
_COLUMNS = (
    Column("Source"),
    Column("Reference"),
    Column("Output"),
    Column("chrF", "Letter runs shared with the reference, from 0 to 100.", 70),
)
_SAMPLE_TEXTS = {
    "de": "Meine Schwester hat zwei Katzen. Wo ist der Bahnhof?\n\n"
    "Ich habe heute keine Zeit, aber ich rufe dich morgen an.",
    "en": "Austria needs more doctors. My sister has a good heart.\n\n"
    "I have no time today, but I will call you tomorrow.",
    "es": "Mi madre compra una casa blanca. El médico busca un sombrero negro.",
    "fr": "Le train part dans dix minutes. Où est la gare ?\n\n"
    "Je n’ai pas le temps aujourd’hui, mais je vous appellerai demain.",
}


class TranslatePage(UsePage):
    """The Use page of the translate task."""

    picker_type = RoutePicker
    picker: RoutePicker

    def __init__(self) -> None:
        super().__init__("translate")
        self.panes, self.detail, self.offer = Panes(self), DetailCard(), RouteOffer()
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
        self._known: dict[str, Translation] = {}
        self._picks: dict[tuple[str, str, str], str] = {}
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self._arrange()

        self.source.textChanged.connect(self._edited)
        self.form.changed.connect(self._reset)
        self.picker.changed.connect(self._reset)
        self.panes.chosen.connect(self._show_detail)
        self.detail.picked.connect(self._pick)
        self.offer.arrived.connect(self.run)
        self.runner.ended.connect(self._ended)
        self._reader.ended.connect(self.banner.show_if_failed)
        self.banner.answered.connect(self._read_again)
        self.reading.chosen.connect(self._read_again)
        QShortcut(QKeySequence("Ctrl+Shift+S"), self).activated.connect(self.swap_button.click)
        self.first_field = self.source
        self._reset()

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
            require_file(paths[0], _MAX_MB)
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
        if len(text) > _MAX_MB * 1e6:
            self.banner.show_error(f"The limit is {_MAX_MB} MB of text. Use a part of it.")
        elif text.strip() and route.on_disk:
            languages = route.source, route.target
            known = self._known | {
                k[2]: Translation(v) for k, v in self._picks.items() if k[:2] == languages
            }

            def work(monitor: Monitor) -> list[Segment]:
                segments = []
                for chunk in route.open(beam, {}, monitor).stream(
                    text_document(text), known, monitor
                ):
                    segments += chunk
                    monitor.report(Partial(chunk))
                return segments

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
        """Swap the languages. The translation becomes the source, if it is finished."""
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
        splitter.addWidget(self.detail)
        splitter.setCollapsible(0, False)
        splitter.setSizes(_SHARES[False])
        self.detail.resized.connect(lambda tall: splitter.setSizes(_SHARES[tall]))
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
        self.detail.runner.stop()
        self.detail.alternatives.setEnabled(False)

    def _reset(self) -> None:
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
        sample = _SAMPLE_TEXTS.get(route.source, "")
        if (text := text_of(self.source)) != sample and text in _SAMPLE_TEXTS.values():
            self.source.setPlainText(sample)  # The last one was in another language.
        self.run()

    def _clear_translation(self) -> None:
        self.panes.unlink()
        self.target.clear()
        self.detail.clear()
        self._enable_results(False)

    def _enable_results(self, enabled: bool) -> None:
        for action in (self.copy_button, self.save_button):
            action.setEnabled(enabled)

    def _done(self, segments: list[Segment]) -> None:
        self._finished = True
        self._known = _translations(segments)
        if not self.panes.current:
            self.detail.clear()
            self.panes.follow_cursor()

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Stopped) and not self._finished and not self._pause.isActive():
            if not self.panes.segments:
                self._clear_translation()
            self.banner.show_note("The translation is unfinished.", {"Carry on": self.run})

    def _show_detail(self, picked: bool = False) -> None:
        if segment := self.panes.current:
            sides = segment.piece.sentence, segment.translation.text
            self.detail.alternatives.setEnabled(True)
            self.detail.show_sentence(self.picker.route, self.form.values()["beam"], *sides, picked)
            self.detail.show_problem(segment.translation.doubt)
        else:
            self.detail.clear()

    def _pick(self, translation: str) -> None:
        if segment := self.panes.current:
            route = self.picker.route
            self._picks[route.source, route.target, segment.piece.sentence] = translation
            self.panes.replace_current(Segment(segment.piece, Translation(translation)))
            self._show_detail(picked=True)

    def _replace_source(self, text: str) -> None:
        # As an edit, so that Undo brings back what was typed.
        self.source.selectAll()
        self.source.insertPlainText(text)
        self.source.moveCursor(QTextCursor.MoveOperation.Start)
        self.run()

    def _load_sample(self) -> None:
        source = self.picker.route.source
        if source not in _SAMPLE_TEXTS:
            self.picker.select(self.task.starter)
        self._replace_source(_SAMPLE_TEXTS[self.picker.route.source])
        if source not in _SAMPLE_TEXTS:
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
        if left := sum(bool(each.translation.doubt) for each in self.panes.segments):
            remark += f" It has {counted(left, 'untranslated sentence')}."
        save_text(self.banner, name, self.text(), remark)

    def _score(self) -> None:
        if paths := choose_files(self, "Choose sentence pairs to score on"):
            ScoreDialog(self, self.picker.route, self.form.values()["beam"], paths).show()


class ScoreDialog(JobDialog):
    """A route's scores on sentence pairs, with every translation beside its reference."""

    def __init__(self, parent: QWidget, route: Route, beam: int, paths: list[Path]) -> None:
        super().__init__(parent, "Score")
        self.resize(980, 620)
        self.rows: list[ScoredSentence] = []
        self._route = route
        self.summary = label(role="lead", wrap=True)
        self.signature = label(f"{route}.", "muted", wrap=True)
        self.table = SortableTable("Each sentence", _COLUMNS)
        self.chosen = text_box("The chosen row", "Choose a row to read it in full.", read_only=True)
        self.chosen.setFixedHeight(112)
        self.table.chosen.connect(self._show_row)
        self.reading = ReadingForm()
        heading = row((column(self.summary, self.signature, gap=2), 1), self.reading)
        table = frame(column(self.table, margin=6), "card")
        self.lay_out(column(heading, (table, 1), self.chosen), self._save)

        reading = {"source_language": route.source, "target_language": route.target}

        def work(monitor: Monitor) -> TranslationEvaluation:
            from seqstudio.training.leakage import unseen_part

            data = read_pairs(paths, PairReading.parse(reading), monitor)
            monitor.notice(*data.repairs)
            translator = route.open(beam, {}, monitor)
            data = orient_for_scoring(data, translator, monitor)
            for leg in route.legs:
                if store.exists(leg.model):
                    data = unseen_part(TASK, data, store.find(leg.model), monitor)
            return translator.evaluate(data, monitor)

        def answer(setting: str, value: str) -> None:
            reading[setting] = value
            self.reading.show_answer(setting, value)
            self.banner.clear()
            self.runner.run(work, self._show_scores)

        self.banner.answered.connect(answer)
        self.reading.chosen.connect(answer)
        self.reading.show_for(paths)
        self.runner.run(work, self._show_scores)

    def _show_scores(self, evaluation: TranslationEvaluation) -> None:
        scores = evaluation.scores
        sentences = counted(scores["sentences"], "sentence")
        self.summary.setText(f"{TASK.describe_scores(scores)} on {sentences}")
        self.signature.setText(f"{self._route}. sacreBLEU: {scores['signature']}")
        self.runner.run(evaluation.rows, self._show_rows)

    def _show_rows(self, rows: list[ScoredSentence]) -> None:
        self.rows = rows
        self.table.fill([[*map(Cell, r[:3]), Cell(f"{r.chrf:.1f}", r.chrf)] for r in rows])
        self.save_button.setEnabled(True)

    def _show_row(self, index: int) -> None:
        parts = zip(_COLUMNS, self.rows[index][:3], strict=False)
        self.chosen.setPlainText("\n".join(f"{each.heading}: {text}" for each, text in parts))

    def _save(self) -> None:
        rows: list[Sequence[str | float]] = [ScoredSentence._fields, *self.rows]
        save_file(self.banner, "translations.csv", lambda file: write_rows(file, rows, Monitor()))


def _translations(segments: Sequence[Segment]) -> dict[str, Translation]:
    """The translations by sentence, without failures, so that those are tried and marked again."""
    return {
        each.piece.sentence: each.translation for each in segments if not each.translation.doubt
    }

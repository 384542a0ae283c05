"""Classify: try a text, label a file, and see how good the model is."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTabWidget

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.export import write_rows
from seqstudio.data.labelled.examples import ModelReading
from seqstudio.data.labelled.reader import read_examples
from seqstudio.models import store
from seqstudio.models.pinned import MINILM
from seqstudio.models.registry import get_task, open_model, read_options_for
from seqstudio.tasks.classify.classifier import Labelled
from seqstudio.tasks.classify.results import Explained, Outline, Record, read_record
from seqstudio.tasks.classify.sample import SAMPLE_TEXT
from seqstudio.training import evaluation
from seqstudio.ui.dialogs import choose_files, choose_target
from seqstudio.ui.panels.classify.batch import Batch
from seqstudio.ui.panels.classify.evidence import ConfusionTab, LeaderboardTab, ScoresTab
from seqstudio.ui.panels.classify.trial import Trial
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.widgets.basics import button, column, delayed, frame
from seqstudio.ui.widgets.exporter import Exporter
from seqstudio.ui.widgets.form import ReadingForm, SettingsForm
from seqstudio.ui.workers import Runner

_PAUSE_MILLISECONDS = 200


class ClassifyPage(UsePage):
    def __init__(self) -> None:
        super().__init__("classify")
        self.outline: Outline | None = None
        self._paths: Sequence[Path] = ()
        self._answers: dict[str, str] = {}
        self._again: Callable[[], None] = self._label
        self._evaluated: Any = None
        self._sample = SAMPLE_TEXT
        self.typist, self._opener = Runner(self), Runner(self)
        self.trial, self.batch = Trial(), Batch(self.banner, button("Choose a file…", self._choose))
        self.scores, self.confusion = ScoresTab(self.banner), ConfusionTab()
        self.leaderboard, self.tabs = LeaderboardTab(), QTabWidget()
        for title, tab in (
            ("Try it", self.trial),
            ("Label a file", self.batch),
            ("Scores", self.scores),
            ("Confusion", self.confusion),
            ("Leaderboard", self.leaderboard),
        ):
            self.tabs.addTab(tab, title)
        self.form = SettingsForm(ModelReading, ["text_column"])
        self.reading = ReadingForm()
        self.sample_button = button("Try a sample", self._try_sample)
        kinds = {"As CSV…": ".csv", "As an Excel workbook…": ".xlsx"}
        self.exporter = Exporter(
            self.banner, {k: partial(self._export, v) for k, v in kinds.items()}
        )
        self.lay_out_with_options(
            column(frame(column(self.tabs, margin=8), "card")),
            [button("Score on a labelled file…", self._choose_test), self.reading, self.form],
            self.sample_button,
            button("Open…", self._choose),
            self.exporter,
        )
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self.run)
        self.trial.text.textChanged.connect(self._edited)
        self.picker.changed.connect(self._model_changed)
        self.form.changed.connect(self._label)
        self.banner.answered.connect(self._answer)
        self.reading.chosen.connect(self._answer)
        self.typist.reported.connect(self._relay_partial)
        for runner in (self.typist, self._opener):
            runner.ended.connect(self.banner.show_if_failed)
        self.first_field = self.trial.text
        self._forget_labels()

    def showEvent(self, event: QShowEvent) -> None:
        if not (self.outline or self._opener.busy):
            self._open_record()

    def open_paths(self, paths: Sequence[Path]) -> None:
        self._paths, self._answers = paths, {}
        self.form.reset()
        self.reading.show_for(paths)
        self._label()

    def score(self, paths: Sequence[Path]) -> None:
        name, answers = self.picker.name, dict(self._answers)

        def show(_scores: object) -> None:
            if self.outline:
                self._show_evidence(Record(self.outline, *self._evaluated), f"from {paths[0].name}")
                self.tabs.setCurrentWidget(self.scores)

        self._again = partial(self.score, paths)
        self.banner.clear()
        if not self._offer_minilm(self._again):
            self.runner.run(lambda job: evaluation.evaluate(name, paths, answers, job).scores, show)

    def run(self) -> None:
        self._pause.stop()
        name, text = self.picker.name, self.trial.text.toPlainText()

        def explain(monitor: Monitor) -> Explained:
            model: Any = open_model(name, get_task("classify"), monitor)
            return model.explain(text, monitor)

        if not (text.strip() and self.outline and not self.outline.channels):
            self.trial.clear()
        elif not self._offer_minilm(self.run):
            self.typist.run(explain, self.show_partial)

    def show_partial(self, value: Any) -> None:
        if not isinstance(value, Explained):
            self._evaluated = value
        elif self.outline:
            self.trial.show_result(value, self.outline)

    def _edited(self) -> None:
        self.sample_button.setVisible(self.trial.text.document().isEmpty())
        self.typist.stop()
        self._pause.start()

    def _model_changed(self) -> None:
        self.outline, self._paths = None, ()
        self.banner.clear()
        self.runner.stop()
        self.typist.stop()
        self.trial.clear()
        self._forget_labels()
        self._open_record()

    def _open_record(self) -> None:
        name = self.picker.name
        self._opener.run(lambda _monitor: read_record(store.find(name)), self._show_model)

    def _show_model(self, record: Record) -> None:
        self.outline = record.outline
        held_out = () if record.outline.channels else record.verdicts
        earlier, self._sample = self._sample, held_out[0].title if held_out else SAMPLE_TEXT
        if earlier == self.trial.text.toPlainText() != self._sample:
            self.trial.text.setPlainText(self._sample)
        self.tabs.setTabVisible(0, not record.outline.channels)
        self._show_evidence(record, "held out from training")
        if record.report:
            self.leaderboard.show_report(record.report)
        self.tabs.setTabVisible(4, bool(record.report and len(record.report.leaderboard) > 1))
        self.run()

    def _show_evidence(self, record: Record, source: str) -> None:
        for tab in (self.scores, self.confusion):
            self.tabs.setTabVisible(self.tabs.indexOf(tab), bool(record.report))
        if record.report:
            self.scores.show_report(record.report, record.outline, source)
            self.confusion.show_report(record.report, record.outline, record.verdicts)

    def _label(self) -> None:
        chosen = {key: value for key, value in self.form.values().items() if value}
        name, paths, options = self.picker.name, self._paths, self._answers | chosen

        def work(monitor: Monitor) -> tuple[Labelled, str]:
            reading = ModelReading.parse(read_options_for(name) | options)
            data = read_examples(paths, reading, monitor, labelled=False)
            monitor.notice(*data.repairs)
            result = open_model(name, get_task("classify"), monitor).predict(data, monitor)
            counts = (f"{n or 'no label'} {c:,}" for n, c in Counter(result.labels).most_common())
            return result, f"{paths[0].name}, {data.size()}: {listed(counts)}."

        def show(done: tuple[Labelled, str]) -> None:
            data = done[0].data
            self._file = paths[0]
            self.batch.show_result(*done)
            self.reading.offer_sheets(data.sheets)
            self.form.offer({"text_column": data.columns})
            self.form.show_detected({"text_column": data.text_column})
            self.form.setVisible(len(data.columns) > 1 and not data.channels)
            self.exporter.button.setEnabled(True)
            self.tabs.setCurrentWidget(self.batch)

        self._again = self._label
        self.banner.clear()
        if paths and not self._offer_minilm(self._label):
            self.runner.run(work, show)

    def _forget_labels(self) -> None:
        self._file = Path()
        self.batch.clear()
        self.form.hide()
        self.reading.show_for([])
        self.exporter.button.setEnabled(False)

    def _offer_minilm(self, then: Callable[[], None]) -> bool:
        needed = self.outline and self.outline.needs_minilm
        return bool(needed and self.offer_download(MINILM, "This model’s MiniLM", then))

    def _answer(self, setting: str, value: str) -> None:
        self._answers[setting] = value
        self.reading.show_answer(setting, value)
        if setting == "sheet":  # Its columns are others.
            self._answers.pop("text_column", None)
            self.form.reset()
        self._again()

    def _try_sample(self) -> None:
        if self.outline and self.outline.channels:
            self.picker.select(self.task.starter)
        self.tabs.setCurrentWidget(self.trial)
        self.trial.text.setPlainText(self._sample)

    def _choose(self) -> None:
        if paths := choose_files(self, "Choose a file to label"):
            self.open_paths(paths)

    def _choose_test(self) -> None:
        if paths := choose_files(self, "Choose labelled examples to score on"):
            self._answers = {}
            self.reading.show_for(paths)
            self.score(paths)

    def _export(self, suffix: str) -> None:
        if result := self.batch.result:
            self.exporter.save(
                choose_target(self.banner, f"{self._file.stem}-labelled{suffix}"),
                lambda file, monitor: write_rows(file, result.rows(whole=True), monitor),
            )

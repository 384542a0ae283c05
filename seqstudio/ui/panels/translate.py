"""Translate: two panes, translated as you type."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QLocale, QTimer
from PySide6.QtWidgets import QApplication

from seqstudio.core.jobs import Monitor
from seqstudio.readers.corpus import read_document
from seqstudio.readers.files import require_file
from seqstudio.tasks.translate.settings import TranslateRequest
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.widgets.basics import button, column, frame, label, row, text_box
from seqstudio.ui.widgets.form import SettingsForm

SAMPLE = (
    "Guten Morgen! Wo ist der Bahnhof?\n\nIch habe heute keine Zeit, aber ich rufe dich morgen an."
)
_PAUSE_MILLISECONDS = 300
_MOST_MB_IN_A_PANE = 5


class TranslatePage(UsePage):
    def __init__(self) -> None:
        super().__init__("translate")
        self.source_title, self.target_title = label(role="heading"), label(role="heading")
        self.source = text_box("Text to translate", "", "pane")
        self.target = text_box(
            "Translation", "The translation appears as you type.", "pane", read_only=True
        )
        self.form = SettingsForm(TranslateRequest, ["beam"])
        self.sample_button = button("Try a sample", self._load_sample)
        self.copy_button = button("Copy", lambda: QApplication.clipboard().setText(self.text()))
        self.save_button = button(
            "Save…", lambda: save_text(self.banner, "translation.txt", self.text())
        )
        self.run_button = button("Translate", self.run, "primary", "translate")
        self.run_button.setToolTip("Ctrl+Enter")
        source = frame(column(self.source_title, (self.source, 1), gap=4, margin=14), "card")
        target = frame(column(self.target_title, (self.target, 1), gap=4, margin=14), "card")
        panes = row((source, 1), (target, 1), gap=12)
        actions = self.sample_button, self.copy_button, self.save_button, self.run_button
        self.lay_out_with_options(panes, [self.form], *actions)
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MILLISECONDS)
        self._pause.timeout.connect(self.run)
        self.source.textChanged.connect(self._edited)
        self.form.changed.connect(self.run)
        self.picker.changed.connect(self._model_changed)
        self.setFocusProxy(self.source)
        self._model_changed()

    def text(self) -> str:
        return self.target.toPlainText()

    def open_paths(self, paths: Sequence[Path]) -> None:
        repairs: list[str] = []

        def read(_monitor: Monitor) -> str:
            for path in paths:
                require_file(path, _MOST_MB_IN_A_PANE)
            return "\n".join(read_document(path, "", repairs) for path in paths)

        def show(text: str) -> None:
            self._replace_source(text)
            self.run()
            for repair in repairs:
                self.banner.add_note(repair)

        self.banner.clear()
        self.runner.run(read, show)

    def run(self) -> None:
        self._pause.stop()
        self.banner.clear()
        text = self.source.toPlainText()
        if text.strip():
            self.apply(TranslateRequest(text=text, **self.form.values()), self._show)
        else:
            self.runner.stop()
            self._show("")

    def _edited(self) -> None:
        self.sample_button.setVisible(self.source.document().isEmpty())
        self._pause.start()

    def _replace_source(self, text: str) -> None:
        # As an edit, so that Undo brings back what was typed.
        self.source.selectAll()
        self.source.insertPlainText(text)

    def _load_sample(self) -> None:
        self.picker.select(self.task.starter)
        self._replace_source(SAMPLE)

    def _show(self, translation: str) -> None:
        self.target.setPlainText(translation)
        for action in (self.copy_button, self.save_button):
            action.setEnabled(bool(translation))

    def _model_changed(self) -> None:
        settings = self.picker.card.settings if self.picker.card else {}
        source, target = (
            _language(str(settings.get(f"{side}_language", ""))) for side in ("source", "target")
        )
        self.source_title.setText(source or "Source")
        self.target_title.setText(target or "Translation")
        self.source.setPlaceholderText(
            f"Type or paste {source or 'text'} here, or drop a text file."
        )
        self._show("")
        self.run()


def _language(code: str) -> str:
    language = QLocale.codeToLanguage(code)
    return code if language == QLocale.Language.AnyLanguage else QLocale.languageToString(language)

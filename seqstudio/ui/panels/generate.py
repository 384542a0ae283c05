"""Generate: type a seed, and text streams in."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QApplication, QTextEdit

from seqstudio.core.errors import UserError
from seqstudio.tasks.generate.settings import GenerateRequest
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.memory import recall, remember
from seqstudio.ui.panels.use_page import UsePage
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.basics import button, column, text_box
from seqstudio.ui.widgets.form import SettingsForm

SAMPLE_SEED = "ROMEO:"
# Pieces come by the thousand a second; laying them out one by one would hog the window.
_FLUSH_MILLISECONDS = 30


class GeneratePage(UsePage):
    def __init__(self) -> None:
        super().__init__("generate")
        self.seed = text_box("Seed", "Type the opening words here.")
        self.seed.setFixedHeight(76)
        self.output = text_box(
            "Generated text",
            "Press Generate, and the model carries on from your words. "
            "To teach it your own style, drop a text file here.",
            read_only=True,
        )
        self.form = SettingsForm(GenerateRequest, ["length", "temperature", "random_seed"])
        self._restore_form()
        self.run_button = button("Generate", self.run, "primary", "creation")
        self.run_button.setToolTip("Ctrl+Enter")
        self.sample_button = button("Try a sample", self._try_sample)
        self.copy_button = button("Copy", lambda: QApplication.clipboard().setText(self.text()))
        self.save_button = button("Save…", lambda: save_text(self.banner, "text.txt", self.text()))
        self._seed_end = 0
        self._pending: list[str] = []
        self._flush_timer = QTimer(self, singleShot=True, interval=_FLUSH_MILLISECONDS)
        self._flush_timer.timeout.connect(self._flush)
        self.lay_out_with_options(
            column(self.seed, (self.output, 1)),
            [self.form],
            self.sample_button,
            self.copy_button,
            self.save_button,
            self.run_button,
        )
        self.seed.textChanged.connect(
            lambda: self.sample_button.setVisible(self.seed.document().isEmpty())
        )
        self.runner.ended.connect(self._flush)
        theme().changed.connect(self._colour_seed)
        self.setFocusProxy(self.seed)
        self._flush()

    def text(self) -> str:
        return self.output.toPlainText()

    def run(self) -> None:
        self.banner.clear()
        remember("generate/request", self.form.values())
        request = GenerateRequest(seed=self.seed.toPlainText(), **self.form.values())
        self._pending.clear()
        self.output.setPlainText(request.seed)
        self._seed_end = self.output.document().characterCount() - 1
        self.apply(request)
        self._colour_seed()

    def show_partial(self, value: str) -> None:
        self._pending.append(value)
        if not self._flush_timer.isActive():
            self._flush_timer.start()

    def _try_sample(self) -> None:
        self.picker.select(self.task.starter)
        self.seed.setPlainText(SAMPLE_SEED)
        self.run()

    def _flush(self) -> None:
        bar = self.output.verticalScrollBar()
        following = bar.value() == bar.maximum()
        end = QTextCursor(self.output.document())
        end.movePosition(QTextCursor.MoveOperation.End)
        end.insertText("".join(self._pending))
        self._pending.clear()
        self._colour_seed()
        if following:
            bar.setValue(bar.maximum())
        for action in (self.copy_button, self.save_button):
            action.setEnabled(not self.output.document().isEmpty())

    def _colour_seed(self) -> None:
        seed = QTextEdit.ExtraSelection()
        cursor, look = QTextCursor(self.output.document()), QTextCharFormat()
        cursor.setPosition(self._seed_end, QTextCursor.MoveMode.KeepAnchor)
        look.setForeground(QColor(theme().colours.accent))
        seed.cursor, seed.format = cursor, look
        self.output.setExtraSelections([seed])

    def _restore_form(self) -> None:
        try:
            last = GenerateRequest.parse(recall("generate/request", {}))
        except UserError:
            return
        self.form.set_values(last.model_dump())

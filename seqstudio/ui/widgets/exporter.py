"""Widgets that make and save a result in the background: the Export button, and a dialog."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLayout, QWidget

from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, column, menu_button, row
from seqstudio.ui.workers import Runner


class Exporter(QWidget):
    """The Export button. Saving has its own runner, so that nothing done meanwhile cancels it."""

    def __init__(self, banner: Banner, actions: Mapping[str, Callable[[], object]]) -> None:
        super().__init__()
        self.banner, self.runner = banner, Runner(self)
        self.button = menu_button("Export", actions)
        self.button.setEnabled(False)
        self.menu = self.button.menu()
        activity = Activity(self.runner, keeps_its_room=False)
        activity.setFixedWidth(300)
        self.setLayout(row(activity, self.button))
        self.runner.started.connect(lambda: self.menu.setEnabled(False))
        self.runner.ended.connect(lambda: self.menu.setEnabled(True))
        self.runner.ended.connect(self._ended)

    def save(self, target: Path | None, write: Callable[[Path, Monitor], object]) -> None:
        """`target` is None where the user cancelled."""
        if not target:
            return

        notes = [f"Saved {target.name}."]

        def work(monitor: Monitor) -> None:
            def listen(event: Event) -> None:
                if isinstance(event, Notice):
                    notes.append(event.text)
                monitor.report(event)

            monitor.phase(f"Saving {target.name}")
            write(target, monitor.relayed(listen))

        self.runner.run(work, lambda _: self.banner.report_saved(" ".join(notes)))

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.banner.report_unsaved(outcome)


class JobDialog(QDialog):
    """A dialog that shows the result of a background job, and can save it."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.banner, self.runner = Banner(), Runner(self)
        self.runner.reported.connect(self._reported)
        self.runner.ended.connect(self.banner.show_if_failed)
        self.finished.connect(self.runner.stop)

    def lay_out(self, body: QWidget | QLayout, save: Callable[[], object]) -> None:
        self.save_button = button("Save…", save)
        self.save_button.setEnabled(False)
        close = button("Close", self.close, "primary")
        actions = row((Activity(self.runner), 1), self.save_button, close)
        self.setLayout(column(self.banner, (body, 1), actions, margin=14))

    def _reported(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.banner.add_notes(event.text)

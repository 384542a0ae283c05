"""The Export button. Saving has its own lane, so that nothing done meanwhile cancels it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtWidgets import QWidget

from seqstudio.core.jobs import Event, Failed, Monitor, Notice, Outcome
from seqstudio.ui.widgets.activity import Activity
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import menu_button, row
from seqstudio.ui.workers import Runner


class Exporter(QWidget):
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

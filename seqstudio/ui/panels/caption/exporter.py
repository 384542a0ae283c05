"""Taking captions elsewhere: to the clipboard, to files, or to the Train page."""

from collections.abc import Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication, QMenu, QWidget

from seqstudio.core.export import to_csv
from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.core.paths import stored, write_text
from seqstudio.core.wording import counted, listed
from seqstudio.tasks.caption import export
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.caption.shelf import Shelf
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import button, row
from seqstudio.ui.workers import Runner


class Exporter(QWidget):
    """It has its own runner, so that a batch goes on meanwhile."""

    def __init__(self, shelf: Shelf, banner: Banner) -> None:
        super().__init__()
        self._shelf, self._banner = shelf, banner
        self.runner = Runner(self)
        self.runner.ended.connect(self._ended)
        self.menu = QMenu(self)
        self.menu.addAction("Copy all", self._copy_all)
        self.menu.addAction("CSV…", self._save_csv)
        self.menu.addAction("JSON…", self._save_json)
        self.menu.addAction("A .txt file beside each photo", self._plan_text_files)
        self.button = button("Export", lambda: None)
        self.button.setMenu(self.menu)
        self.setLayout(row(self.button))

    def write_training_set(self) -> Path:
        file = stored("training sets") / f"captions-{datetime.now():%Y%m%d-%H%M%S}.json"
        write_text(file, export.to_json(self._shelf.lines(reviewed_only=True)))
        return file

    def _copy_all(self) -> None:
        QApplication.clipboard().setText("\n".join(line.caption for line in self._shelf.lines()))

    def _save_csv(self) -> None:
        save_text(self._banner, "captions.csv", to_csv(export.caption_rows(self._shelf.lines())))

    def _save_json(self) -> None:
        save_text(self._banner, "captions.json", export.to_json(self._shelf.lines()))

    def _plan_text_files(self) -> None:
        lines = self._shelf.lines()

        def plan(_monitor: Monitor) -> tuple[dict[Path, str], list[Path]]:
            files = export.text_files(lines)
            return files, export.in_the_way(files)

        self.runner.run(plan, lambda found: self._ask(*found))

    def _ask(self, files: dict[Path, str], existing: list[Path]) -> None:
        if not existing:
            self._write(files)
            return
        free = {file: files[file] for file in files.keys() - existing}
        self._banner.show_note(
            f"{counted(len(existing), '.txt file exists', '.txt files exist')} with other text: "
            f"{listed((file.name for file in existing), 3)}.",
            {
                "Keep and write the rest": partial(self._write, free),
                "Replace": partial(self._write, files),
            },
        )

    def _write(self, files: Mapping[Path, str]) -> None:
        def write(monitor: Monitor) -> None:
            for file in monitor.track(list(files), "Saving"):
                write_text(file, files[file])

        note = f"Saved {counted(len(files), '.txt file')} beside the photos."
        self.runner.run(write, lambda _: self._banner.show_note(note))

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._banner.show_failure(outcome)

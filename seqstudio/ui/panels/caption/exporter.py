"""Taking captions elsewhere: to the clipboard, to files, or to the Train page."""

from collections.abc import Collection
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QApplication

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import library_folder, write_text
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import to_csv
from seqstudio.tasks.caption import export
from seqstudio.ui.dialogs import save_text
from seqstudio.ui.panels.caption.shelf import Shelf
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter


class CaptionExporter(Exporter):
    def __init__(self, shelf: Shelf, banner: Banner) -> None:
        super().__init__(banner, {})
        self._shelf = shelf
        self.menu.addAction("Copy all", self._copy_all)
        self.menu.addAction("CSV…", self._save_csv)
        self.menu.addAction("JSON…", self._save_json)
        self.menu.addAction("A .txt file beside each photo", lambda: self._save_text_files())

    def write_training_set(self) -> Path:
        file = library_folder("training sets") / f"captions-{datetime.now():%Y%m%d-%H%M%S}.json"
        write_text(file, export.to_json(self._shelf.lines(reviewed_only=True)))
        return file

    def _copy_all(self) -> None:
        QApplication.clipboard().setText("\n".join(line.caption for line in self._shelf.lines()))

    def _save_csv(self) -> None:
        text = to_csv(export.caption_rows(self._shelf.lines(to_share=True)))
        save_text(self.banner, "captions.csv", text, self._omitted())

    def _save_json(self) -> None:
        text = export.to_json(self._shelf.lines(to_share=True))
        save_text(self.banner, "captions.json", text, self._omitted())

    def _omitted(self) -> str:
        count = len(self._shelf.entries) - len(self._shelf.lines())
        return f" Left out {counted(count, 'photo')} with no caption." if count else ""

    def _save_text_files(self, replace: Collection[Path] | None = None) -> None:
        """Files in the way are asked about first, and then replaced if they are in `replace`."""
        lines, omitted = self._shelf.lines(), self._omitted()

        def save(monitor: Monitor) -> str | list[Path]:
            files = export.text_files(lines)
            existing = export.in_the_way(files)
            if existing and replace is None:
                return existing
            spared = export.write_text_files(files, replace or (), monitor)
            saved = counted(len(files) - len(spared), ".txt file")
            kept = f" Left as they were: {listed((f.name for f in spared), 3)}." * bool(spared)
            return f"Saved {saved} beside the photos.{kept}{omitted}"

        self.runner.run(save, self._report)

    def _report(self, result: str | list[Path]) -> None:
        if isinstance(result, str):
            self.banner.report_saved(result)
            return
        self.banner.show_note(
            f"{counted(len(result), '.txt file exists', '.txt files exist')} with other text: "
            f"{listed((file.name for file in result), 3)}.",
            {
                "Keep and write the rest": partial(self._save_text_files, ()),
                "Replace": partial(self._save_text_files, result),
            },
        )

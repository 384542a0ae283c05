"""The menu that exports captions."""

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
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter


class CaptionExporter(Exporter):
    """The menu that takes captions to the clipboard, to files, or to the Train page."""

    def __init__(self, photo_list: PhotoList, banner: Banner) -> None:
        super().__init__(banner, {})
        self._photo_list = photo_list
        self.menu.addAction("Copy all", self._copy_all)
        self.menu.addAction("CSV…", self._save_csv)
        self.menu.addAction("JSON…", self._save_json)
        self.menu.addAction("A .txt file beside each photo", lambda: self._save_text_files())

    def write_training_set(self) -> Path:
        file = library_folder("training sets") / f"captions-{datetime.now():%Y%m%d-%H%M%S}.json"
        write_text(file, export.to_json(self._photo_list.records(reviewed_only=True)))
        return file

    def _copy_all(self) -> None:
        QApplication.clipboard().setText(
            "\n".join(each.caption for each in self._photo_list.records())
        )

    def _save_csv(self) -> None:
        text = to_csv(export.caption_rows(self._photo_list.records(to_share=True)))
        save_text(self.banner, "captions.csv", text, self._omitted())

    def _save_json(self) -> None:
        text = export.to_json(self._photo_list.records(to_share=True))
        save_text(self.banner, "captions.json", text, self._omitted())

    def _omitted(self) -> str:
        count = len(self._photo_list.entries) - len(self._photo_list.records())
        return f" Left out {counted(count, 'photo')} with no caption." if count else ""

    def _save_text_files(self, replace: Collection[Path] | None = None) -> None:
        """Write the files. Conflicts are asked about first, then replaced if in `replace`."""
        records, omitted = self._photo_list.records(), self._omitted()

        def save(monitor: Monitor) -> str | list[Path]:
            files = export.text_files(records)
            existing = export.conflicting_files(files)
            if existing and replace is None:
                return existing
            skipped = export.write_text_files(files, replace or (), monitor)
            saved = counted(len(files) - len(skipped), ".txt file")
            names = listed((file.name for file in skipped), 3)
            kept = f" Left as they were: {names}." if skipped else ""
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

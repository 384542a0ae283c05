"""Writing many photos' captions as text files, and remembering which files are such exports."""

from collections.abc import Collection, Mapping
from contextlib import closing
from pathlib import Path

from seqstudio.core.jobs import Monitor
from seqstudio.data.photo_metadata.reader import read_text_file, same_text
from seqstudio.tasks.caption.entry import EXISTING
from seqstudio.tasks.caption.export import (
    CaptionRecord,
    conflicting_files,
    text_files,
    write_text_files,
)
from seqstudio.tasks.caption.metadata_export import export_histories
from seqstudio.tasks.caption.store import CaptionStore, Photo


class TextExport:
    """An export of captions as a .txt file beside each photo."""

    def __init__(self, records: Mapping[Photo, CaptionRecord]) -> None:
        self._records, self._histories = records, export_histories(records)
        self.files = text_files(list(records.values()))
        self._photos = dict(zip(self.files, records, strict=True))
        self._old = {file: read_text_file(file) for file in self.files}
        self.outdated = {
            file
            for file, text in self._old.items()
            if self._histories[self._photos[file]].is_ours(text)
            and not same_text(text, self.files[file])
        }
        """The files that hold an earlier export."""

    def conflicts(self) -> list[Path]:
        """The files with other text, which no export wrote."""
        return [file for file in conflicting_files(self.files) if file not in self.outdated]

    def write(self, replace: Collection[Path], monitor: Monitor) -> list[Path]:
        """Write the files, and return those skipped: any with other text, unless in `replace`."""
        skipped, replace = [], set(replace)
        with closing(CaptionStore()) as store:
            for file in monitor.track(list(self.files), "Saving"):
                photo, text, old = self._photos[file], self.files[file].strip(), self._old[file]
                if write_text_files({file: self.files[file]}, replace & {file}):
                    skipped.append(file)
                elif not same_text(old, text):
                    is_original = self._records[photo].source == EXISTING
                    written = [] if is_original else [text]
                    store.save_export(photo, self._histories[photo].with_captions(written, [old]))
        return skipped

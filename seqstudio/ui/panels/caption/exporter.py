"""The menu that exports captions."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication

from seqstudio.core.jobs import Monitor, Outcome, Stopped
from seqstudio.core.paths import library_folder, write_text
from seqstudio.core.wording import counted
from seqstudio.data.export import write_rows
from seqstudio.data.photo_metadata import PhotoMetadata, read_metadata
from seqstudio.tasks.caption import export
from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.export import CaptionRecord, doubt_summary
from seqstudio.tasks.caption.metadata_export import MetadataExport, names
from seqstudio.tasks.caption.store import Photo
from seqstudio.tasks.caption.text_export import TextExport
from seqstudio.tasks.caption.translations import translation_summary
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.panels.caption.translation import CaptionTranslator
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter

_Gathered = tuple[dict[Photo, CaptionRecord], str]


class _Conflicts(NamedTuple):
    """Files with something that an export would replace, and the export that takes the answer."""

    question: str
    files: Collection[Path]
    resume: Callable[[Collection[Path]], None]


class CaptionExporter(Exporter):
    """The menu that takes captions to the clipboard, to files, or to the Train page."""

    review_requested = Signal()
    """The user wants to see the doubtful captions before they are written."""

    def __init__(
        self, photo_list: PhotoList, banner: Banner, translator: CaptionTranslator
    ) -> None:
        super().__init__(banner, {})
        self._photo_list, self._translator = photo_list, translator
        self._written: dict[Photo, PhotoMetadata] = {}
        """Filled by a job, and taken by the window's thread once that has ended."""
        self.menu.addAction("Copy all", self._copy_all)
        self.menu.addAction("CSV…", lambda: self._save_table("captions.csv"))
        self.menu.addAction("JSON…", lambda: self._save_table("captions.json"))
        self.menu.addSeparator()
        self.menu.addAction("A .txt file beside each photo", lambda: self._save_text_files())
        self.menu.addAction("An XMP sidecar beside each photo", lambda: self._offer_metadata(False))
        self.menu.addAction("Write into the photos…", lambda: self._offer_metadata(True))
        self.runner.ended.connect(self._take_written)

    def write_training_set(self) -> Path:
        file = library_folder("training sets") / f"captions-{datetime.now():%Y%m%d-%H%M%S}.json"
        write_text(file, export.to_json(self._photo_list.records(reviewed_only=True)))
        return file

    def _captioned(self) -> tuple[list[Entry], str]:
        """The entries with a caption, and a remark on the rest."""
        self._photo_list.sync()
        every = self._photo_list.entries
        entries = [entry for entry in every if entry.caption.strip()]
        rest = len(every) - len(entries)
        return entries, f"Left out {counted(rest, 'photo')} with no caption." if rest else ""

    def _records_job(
        self, translated: bool = True, to_share: bool = False
    ) -> Callable[[Monitor], _Gathered]:
        """The work that gives each photo's record, and what to say of those it leaves out."""
        entries, omitted = self._captioned()
        photos = {Path(e.name) if to_share else e.photo.path: e.photo for e in entries}
        captions = {entry.photo: entry.caption.strip() for entry in entries}
        gather = self._photo_list.records_job(to_share=to_share)
        translate = self._translator.translations_job(captions)
        language = self._translator.language

        def work(monitor: Monitor) -> _Gathered:
            records = {photos[each.file]: each for each in gather(monitor) if each.file in photos}
            found = translate(monitor) if translated else {}
            for photo, record in records.items():
                # A caption that has changed since the job began has no translation yet.
                if photo in found and found[photo].exported and record.caption == captions[photo]:
                    records[photo] = record._replace(translations={language: found[photo].exported})
            return records, _joined(translation_summary(found.values()), omitted)

        return work

    def _copy_all(self) -> None:
        entries, omitted = self._captioned()
        QApplication.clipboard().setText("\n".join(entry.caption.strip() for entry in entries))
        self.banner.report_saved(_joined("Copied.", doubt_summary(entries), omitted))

    def _save_table(self, suggestion: str) -> None:
        if not (target := choose_target(self.banner, suggestion)):
            return
        gather = self._records_job(to_share=True)

        def write(file: Path, monitor: Monitor) -> None:
            found, remark = gather(monitor)
            records = list(found.values())
            if suggestion.endswith(".json"):
                write_text(file, export.to_json(records))
            else:
                write_rows(file, export.caption_rows(records), monitor)
            monitor.notice(_joined(doubt_summary(records), remark))

        self.save(target, write)

    def _save_text_files(self, replace: Collection[Path] | None = None) -> None:
        """Write the files. Conflicts are asked about first, then replaced if in `replace`."""
        gather = self._records_job(translated=False)

        def save(monitor: Monitor) -> str | _Conflicts:
            found, remark = gather(monitor)
            records = list(found.values())
            batch = TextExport(found)
            if replace is None and (existing := batch.conflicts()):
                count = counted(len(existing), ".txt file exists", ".txt files exist")
                question = f"{count} with other text: {names(existing)}."
                return _Conflicts(question, existing, self._save_text_files)
            try:
                skipped = batch.write({*batch.outdated, *(replace or ())}, monitor)
            finally:
                self._read_back(found)
            left = set(skipped)
            saved = [
                each for file, each in zip(batch.files, records, strict=True) if file not in left
            ]
            return _joined(
                f"Saved {counted(len(saved), '.txt file')} beside the photos.",
                doubt_summary(saved),
                _left_as_they_were(skipped),
                remark,
            )

        self.runner.run(save, self._report)

    def _offer_metadata(self, embed: bool) -> None:
        """Ask first if photos would change, or if a doubtful caption would travel unmarked."""
        entries, _ = self._captioned()
        write = partial(self._save_metadata, embed)
        if any(entry.doubt for entry in entries):
            self.banner.show_note(
                f"{doubt_summary(entries)} Other programs will not show the doubts.",
                {
                    "Leave out the doubtful": partial(write, False),
                    "Review them": self.review_requested.emit,
                    "Write all": partial(write, True),
                },
            )
        elif embed:
            self.banner.show_note(
                f"This changes {counted(len(entries), 'photo file')}. The pixels stay as they are. "
                + doubt_summary(entries),
                {"Write": partial(write, False)},
            )
        else:
            write(False)

    def _save_metadata(
        self, embed: bool, with_doubtful: bool, replace: Collection[Path] | None = None
    ) -> None:
        """Write XMP. Conflicts are asked about first, then replaced if in `replace`."""
        gather = self._records_job()

        def save(monitor: Monitor) -> str | _Conflicts:
            found, remark = gather(monitor)
            records = {
                photo: each for photo, each in found.items() if with_doubtful or not each.doubt
            }
            doubtful = len(found) - len(records)
            batch = MetadataExport(embed)
            batch.prepare(records, monitor)
            if replace is None and (conflicts := batch.conflicts(monitor)):
                resume = partial(self._save_metadata, embed, with_doubtful)
                return _Conflicts(_conflict_question(conflicts), list(conflicts), resume)
            try:
                batch.write(replace or (), monitor)
            finally:
                self._read_back(batch.changed)
            failed = f"Could not write for {names(batch.failures)}."
            return _joined(
                *batch.summary(),
                doubt_summary(batch.exported),
                _joined(failed, next(iter(batch.failures.values()))) if batch.failures else "",
                _left_as_they_were(batch.kept),
                f"Left out {counted(doubtful, 'doubtful caption')}." if doubtful else "",
                remark,
            )

        self.runner.run(save, self._report)

    def _read_back(self, photos: Iterable[Photo]) -> None:
        self._written = {photo: read_metadata(photo.path) for photo in photos}

    def _take_written(self, outcome: Outcome) -> None:
        written, self._written = self._written, {}
        if written:
            self._photo_list.files_changed(written)
        if written and isinstance(outcome, Stopped):
            self.banner.report_saved("Stopped. What was written so far stays.")

    def _report(self, result: str | _Conflicts) -> None:
        if isinstance(result, str):
            self.banner.report_saved(result)
            return
        self.banner.show_note(
            result.question,
            {
                "Keep and write the rest": partial(result.resume, ()),
                "Replace": partial(result.resume, result.files),
            },
        )


def _conflict_question(conflicts: dict[Path, str]) -> str:
    first, found = next(iter(conflicts.items()))
    if len(conflicts) == 1:
        return f"{first.name} has {found}."
    return (
        f"{len(conflicts):,} photos have a caption, alt text or keywords that this would replace: "
        f"{names(conflicts)}. The first has {found}."
    )


def _left_as_they_were(files: Collection[Path]) -> str:
    return f"Left as they were: {names(files)}." if files else ""


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))

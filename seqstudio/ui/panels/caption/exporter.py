"""The menu that exports captions."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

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
from seqstudio.tasks.caption.translated_records import RecordTranslation
from seqstudio.ui.dialogs import choose_target
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.panels.caption.translation import CaptionTranslator
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.exporter import Exporter

_Gathered = tuple[dict[Photo, CaptionRecord], str]
_Wanted = Literal["all", "undoubted", "checked"]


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
        tables: dict[str, Callable[[], None]] = {
            "Copy all": self._copy_all,
            "CSV…": partial(self._save_table, "captions.csv"),
            "JSON…": partial(self._save_table, "captions.json"),
        }
        with_photos: dict[str, Callable[[], None]] = {
            "A .txt file beside each photo": partial(self._save_text_files, None),
            "An XMP sidecar beside each photo": partial(self._offer_metadata, False),
            "Write into the photos…": partial(self._offer_metadata, True),
        }
        for group in (tables, with_photos):
            for title, action in group.items():
                self.menu.addAction(title, partial(self._unless_none_checked, action))
            self.menu.addSeparator()
        self.only_checked = self.menu.addAction("Only the checked captions")
        self.only_checked.setCheckable(True)
        self.runner.ended.connect(self._take_written)

    def write_training_set(self) -> Path:
        file = library_folder("training sets") / f"captions-{datetime.now():%Y%m%d-%H%M%S}.json"
        write_text(file, export.to_json(self._photo_list.records(reviewed_only=True)))
        return file

    def _captioned(self, wanted: _Wanted = "all") -> tuple[list[Entry], str]:
        """The entries to export, and a remark on the rest."""
        self._photo_list.sync()
        every = self._photo_list.entries
        entries = captioned = [entry for entry in every if entry.caption.strip()]
        kind = "doubtful"
        if wanted == "checked" or self.only_checked.isChecked():
            entries, kind = [entry for entry in captioned if entry.checked], "unchecked"
        elif wanted == "undoubted":
            entries = [entry for entry in captioned if not entry.doubt]
        unwanted, blank = len(captioned) - len(entries), len(every) - len(captioned)
        rest = [counted(unwanted, f"{kind} caption")] if unwanted else []
        rest += [f"{counted(blank, 'photo')} with no caption"] if blank else []
        return entries, f"Left out {' and '.join(rest)}." if rest else ""

    def _records_job(
        self, wanted: _Wanted = "all", translated: bool = True, to_share: bool = False
    ) -> Callable[[Monitor], _Gathered]:
        """The work that gives each photo's record, and what to say of those it leaves out."""
        entries, omitted = self._captioned(wanted)
        photos = {Path(e.name) if to_share else e.photo.path: e.photo for e in entries}
        gather = self._photo_list.records_job(to_share=to_share)
        language = self._translator.language if translated else ""
        translation = RecordTranslation(language, {e.photo: e for e in entries if language})
        translate = self._translator.translations_job(translation.texts)

        def work(monitor: Monitor) -> _Gathered:
            records = {photos[each.file]: each for each in gather(monitor) if each.file in photos}
            remark = translation.add_to(records, translate(monitor)) if language else ""
            return records, _lines(remark, omitted)

        return work

    def _unless_none_checked(self, action: Callable[[], None]) -> None:
        if self.only_checked.isChecked() and not self._captioned()[0]:
            self.banner.show_note("No caption is checked, and Export takes only the checked ones.")
        else:
            action()

    def _copy_all(self) -> None:
        entries, omitted = self._captioned()
        QApplication.clipboard().setText("\n".join(entry.caption.strip() for entry in entries))
        self.banner.report_saved(_lines("Copied.", doubt_summary(entries), omitted))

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
            monitor.notice(_lines(doubt_summary(records), remark))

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
            return _lines(
                f"Saved {counted(len(saved), '.txt file')} beside the photos." if saved else "",
                doubt_summary(saved),
                _left_as_they_were(skipped),
                remark,
            )

        self.runner.run(save, self._report)

    def _offer_metadata(self, embed: bool) -> None:
        """Ask first if photos would change, or if a doubtful caption would travel unmarked."""
        entries, _ = self._captioned()
        write = partial(self._save_metadata, embed)
        doubtful, checked = any(e.doubt for e in entries), sum(e.checked for e in entries)
        if not embed and not doubtful:
            write("all")
            return
        answers: dict[str, Callable[[], object]] = {}
        if 0 < checked < len(entries):
            answers[f"Only the {checked:,} checked"] = partial(write, "checked")
        if doubtful:
            answers["Leave out the doubtful"] = partial(write, "undoubted")
            answers["Review them"] = self.review_requested.emit
        answers["Write all" if answers else "Write"] = partial(write, "all")
        files = counted(len(entries), "original photo file")
        warning = " Other programs will not show the doubts." if doubtful else ""
        self.banner.show_note(
            _lines(
                f"This changes {files} and keeps no copy. The pixels stay as they are." * embed,
                doubt_summary(entries) + warning,
            ),
            answers,
        )

    def _save_metadata(
        self, embed: bool, wanted: _Wanted, replace: Collection[Path] | None = None
    ) -> None:
        """Write XMP. Conflicts are asked about first, then replaced if in `replace`."""
        gather = self._records_job(wanted)

        def save(monitor: Monitor) -> str | _Conflicts:
            records, remark = gather(monitor)
            batch = MetadataExport(embed)
            batch.prepare(records, monitor)
            if replace is None and (conflicts := batch.conflicts(monitor)):
                resume = partial(self._save_metadata, embed, wanted)
                return _Conflicts(_conflict_question(conflicts), list(conflicts), resume)
            try:
                batch.write(replace or (), monitor)
            finally:
                self._read_back(batch.changed)
            failed = f"Could not write for {names(batch.failures)}."
            return _lines(
                *batch.summary(),
                doubt_summary(batch.exported),
                f"{failed} {next(iter(batch.failures.values()))}" if batch.failures else "",
                _left_as_they_were(batch.kept),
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


def _lines(*sentences: str) -> str:
    return "\n".join(filter(None, sentences))

"""Writing many photos' captions as XMP, and saying what became of each."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.core.wording import counted, listed
from seqstudio.data.photo_metadata.history import ExportHistory
from seqstudio.data.photo_metadata.merging import NewMetadata
from seqstudio.data.photo_metadata.writer import MetadataWriter, Written
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.store import CaptionStore, Photo

_NAMED = 3


class MetadataExport:
    """An export of captions as XMP. What it has done can still be read after a stop."""

    def __init__(self, embed: bool) -> None:
        self._embed = embed
        self._writers: dict[Photo, MetadataWriter] = {}
        self._records: dict[Path, CaptionRecord] = {}
        self._histories: dict[Photo, ExportHistory] = {}
        self._outcomes: dict[Path, Written] = {}
        self.changed: list[Photo] = []
        """The photos that have new metadata or a new history, as they are now."""
        self.failures: dict[Path, str] = {}

    def prepare(self, records: Mapping[Photo, CaptionRecord], monitor: Monitor) -> None:
        self._histories = export_histories(records)
        for photo, record in monitor.track(list(records.items()), "Looking for sidecars"):
            new = NewMetadata(
                record.caption,
                record.alt_text,
                record.keywords,
                record.translations,
                record.removed_keywords,
                record.alt_translations,
                self._histories[photo],
            )
            self._writers[photo] = MetadataWriter(photo.path, new, self._embed)
            self._records[photo.path] = record

    def conflicts(self, monitor: Monitor) -> dict[Path, str]:
        """The photos that have something which writing would replace, and what that is."""
        writers = monitor.track(list(self._writers.values()), "Reading the photos' own captions")
        return {writer.photo: found for writer in writers if (found := writer.conflict())}

    def write(self, replace: Collection[Path], monitor: Monitor) -> None:
        """Write them all, but for photos with a conflict that are not in `replace`."""
        replace, rewritten = set(replace), set()
        with closing(CaptionStore()) as store:
            for photo in monitor.track(list(self._writers), "Writing the captions"):
                try:
                    outcome = self._writers[photo].write(photo.path in replace)
                except UserError as error:
                    self.failures[photo.path] = str(error)
                    continue
                self._outcomes[photo.path] = outcome
                # Replace can overrule a caption by a sidecar that needs no change.
                is_news = not outcome.conflict and outcome.history != self._histories[photo]
                if is_news or outcome.in_photo or outcome.in_sidecar:
                    store.save_export(photo, outcome.history)
                if outcome.in_photo:
                    rewritten.add(photo.path.resolve())
                # A link's content changes with that of the file that it points to.
                if rewritten and photo.path.resolve() in rewritten:
                    self.changed.append(Photo(photo.path, content_hash(photo.path)))
                    store.carry_over(photo, self.changed[-1])
                elif is_news or outcome.in_sidecar:
                    self.changed.append(photo)

    @property
    def kept(self) -> dict[Path, str]:
        """The photos that were left as they were, with the conflict of each."""
        return {path: each.conflict for path, each in self._outcomes.items() if each.conflict}

    @property
    def exported(self) -> list[CaptionRecord]:
        """The records that are now in the metadata."""
        return [self._records[path] for path, each in self._outcomes.items() if not each.conflict]

    def summary(self) -> list[str]:
        """What was written and where, in sentences. It leaves out `kept` and `failures`."""
        outcomes = {path: each for path, each in self._outcomes.items() if not each.conflict}
        inside = sum(each.in_photo for each in outcomes.values())
        beside = sum(each.in_sidecar for each in outcomes.values())
        same = sum(not each.in_photo and not each.in_sidecar for each in outcomes.values())
        places = [f"into {counted(inside, 'photo')}"] if inside else []
        places += [counted(beside, "XMP sidecar")] if beside else []
        said = [f"Wrote {' and '.join(places)}."] if places else [] if same else ["Wrote nothing."]
        if same:
            said.append(f"{counted(same, 'photo was', 'photos were')} up to date already.")
        by_reason = defaultdict(list)
        for path, each in outcomes.items():
            if each.why_not_embedded:
                by_reason[each.why_not_embedded].append(path)
        said += [f"A sidecar for {names(paths)}, as {why}." for why, paths in by_reason.items()]
        if hidden := [p for p, each in outcomes.items() if each.hides_caption and each.in_sidecar]:
            said.append(
                f"The old caption is still inside {names(hidden)}, where programs that ignore "
                "sidecars will show it."
            )
        return said


def export_histories(records: Mapping[Photo, CaptionRecord]) -> dict[Photo, ExportHistory]:
    """What was exported for these photos before."""
    with closing(CaptionStore()) as store:
        stored = store.export_histories(list(records))
    return {p: stored[p].with_captions(record.model_captions) for p, record in records.items()}


def names(files: Iterable[Path]) -> str:
    """The first few files' names, for a message."""
    return listed((file.name for file in files), _NAMED)

"""`seqstudio caption`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from seqstudio.cli.options import given
from seqstudio.cli.terminal import OutputClosedError, Terminal
from seqstudio.core.errors import UserError
from seqstudio.core.paths import require_new, write_text
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import to_csv, write_rows
from seqstudio.data.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.registry import declared_models, find_model
from seqstudio.tasks.caption import export
from seqstudio.tasks.caption.captioner import CaptionResult
from seqstudio.tasks.caption.entry import Entry, Selection, load_entries
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.meaning import meaning_available
from seqstudio.tasks.caption.metadata_export import MetadataExport
from seqstudio.tasks.caption.search import SearchIndex
from seqstudio.tasks.caption.settings import REQUEST_OPTIONS, CaptionRequest
from seqstudio.tasks.caption.store import CaptionBatch, CaptionStore, Review, list_photos
from seqstudio.tasks.caption.task import SMOLVLM, TASK
from seqstudio.tasks.caption.text_export import TextExport
from seqstudio.tasks.caption.translated_records import RecordTranslation
from seqstudio.tasks.caption.translations import Translator, translate_captions
from seqstudio.tasks.caption.variants import Variant

_CAPTIONING_OPTIONS = ("model", "style", "beam", "txt", "metadata", "embed", "force", "table", "to")
_MOST_NAMED = 20


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="*", type=Path)
    parser.add_argument(
        "--model",
        metavar="M",
        help="a name, a hub name or a folder (default: smolvlm once downloaded, or vgg16-flickr8k)",
    )
    parser.add_argument("--style", choices=("short", "detailed", "alt-text"), help="for smolvlm")
    parser.add_argument("--beam", type=int, metavar="N", help="for VGG models (default: 3)")
    parser.add_argument("--to", metavar="LANGUAGE", help="translate the captions")
    parser.add_argument("--txt", action="store_true", help="also write a .txt beside each photo")
    parser.add_argument(
        "--metadata",
        action="store_true",
        help="also write the caption, alt text and keywords into an XMP sidecar beside each photo",
    )
    parser.add_argument("--embed", action="store_true", help="write that XMP into the photos")
    parser.add_argument(
        "--force", action="store_true", help="replace .txt files, and the photos' own captions"
    )
    parser.add_argument(
        "--table",
        metavar="FILE",
        type=Path,
        help="also write a new .csv, .xlsx or .json with doubts, keywords, alt text and more",
    )
    parser.add_argument(
        "--search", metavar="WORDS", help="caption nothing, and search the photos captioned so far"
    )


def run(options: Namespace, terminal: Terminal) -> int:
    """Print a caption for each photo as CSV. The status is 1 if any was not made or written."""
    if options.search is not None:
        return _search(options, terminal)
    if not options.photos:
        raise UserError("Name a photo or a folder to caption, or give --search.")
    monitor = terminal.monitor
    request, model = CaptionRequest.parse(given(options, *REQUEST_OPTIONS)), _model(options)
    if options.table:
        require_new(options.table, ".csv", ".xlsx", ".json")
    photos = list_photos(options.photos, monitor)
    translator = _translator(options.to, terminal) if options.to else None
    batch = CaptionBatch(photos, model, request, monitor)
    entries = load_entries(photos, Selection.of(batch.variant), monitor)
    again = f" {counted(len(batch.done), 'photo was', 'photos were')} done before."
    terminal.say(f"Captioning with “{batch.variant.model}”.{again if batch.done else ''}")

    printer = _Printer(options, terminal, translator, len(photos))
    results, is_complete = batch.run("Captioning", monitor), True
    try:
        for entry in entries:
            result = batch.done.get(entry.photo.path) or next(results)
            entry.add(batch.variant, result)
            printer.show(entry, result)
        if summary := export.doubt_summary(list(printer.printed.values())):
            terminal.say(summary)
        if options.metadata or options.embed or options.table:
            records = _records(printer.captioned, translator, terminal)
            if options.table:
                _write_table(options.table, records, terminal)
            if options.metadata or options.embed:
                is_complete &= _write_metadata(records, options, terminal)
        if options.txt:
            is_complete &= _write_beside(printer.for_text_files, options.force, terminal)
    finally:
        _index(list(printer.captioned))
    return int(len(printer.captioned) < len(photos) or not is_complete)


def _model(options: Namespace) -> str:
    """The name of the model to use, which must take the options that were given."""
    general = options.style or (not options.beam and all_on_disk(SMOLVLM.files))
    name: str = options.model or (SMOLVLM.name if general else TASK.starter)
    capabilities = find_model(name, TASK.name).capabilities
    if options.style and "style" not in capabilities:
        styled = next(f"“{s.name}”" for s in declared_models() if "style" in s.capabilities)
        raise UserError(
            f"Only a general captioner, such as {styled}, has styles. "
            f"“{name}” writes as its training data did."
        )
    if options.beam and "beam" not in capabilities:
        raise UserError(f"“{name}” has no beam. Leave out --beam.")
    return name


def _translator(language: str, terminal: Terminal) -> Translator:
    from seqstudio.tasks.translate.texts import TextTranslator

    translator = TextTranslator(language, download=True)
    translator.check(terminal.monitor)
    return translator


class _Printer:
    """The model's captions on standard output, and their doubts on standard error."""

    def __init__(
        self, options: Namespace, terminal: Terminal, translator: Translator | None, count: int
    ) -> None:
        self._terminal, self._translator = terminal, translator
        self._count, self._writes_text = count, options.txt
        self._writes_files = any((options.txt, options.metadata, options.embed, options.table))
        self.captioned: dict[Entry, CaptionResult] = {}
        self.printed: dict[Entry, CaptionRecord] = {}
        self.for_text_files: dict[Entry, CaptionRecord] = {}

    def show(self, entry: Entry, result: CaptionResult) -> None:
        path, description, say = entry.photo.path, result.description, self._terminal.say
        if result.error:
            is_unclear = self._count > 1 and str(path) not in result.error
            say(f"seqstudio: {result.error}{f' It is in {path.parent}.' if is_unclear else ''}")
            return
        checked = entry.checked and entry.caption == result.caption
        doubt = "" if checked else description.doubt
        if not description.recognised:
            doubt = doubt or "Nothing was recognised."
        text, remark = self._translated(result.caption)
        record = CaptionRecord(path, text, "", checked, doubt)
        notes = [description.note, f"Doubtful. {doubt}" if doubt else "", remark]
        if not description.recognised:
            notes.append("This caption is not written to any file." if self._writes_files else "")
        elif self._writes_text and doubt and text != result.caption:
            # Read back, a translation would pass for the photo's own caption and lose its doubt.
            notes.append("Translated, it gets no .txt file.")
        else:
            self.for_text_files[entry] = record._replace(model_captions=entry.exported_by_models)
        if any(notes):
            say(f"{path}: {' '.join(filter(None, notes))}")
        header = [] if self.printed else [("file", "caption")]
        self.captioned[entry], self.printed[entry] = result, record
        try:
            self._terminal.print(to_csv([*header, (str(path), text)]), end="")
        except OutputClosedError:
            if not self._writes_files:  # Those files are still wanted.
                raise

    def _translated(self, caption: str) -> tuple[str, str]:
        """The caption to print, and a remark on its translation."""
        if not self._translator:
            return caption, ""
        [(_, text, doubt)] = self._translator.translate([caption], self._terminal.monitor.quiet())
        if not text:
            return caption, f"It was not translated: {doubt}."
        return text, f"The translation may be wrong: {doubt}." if doubt else ""


def _records(
    captioned: dict[Entry, CaptionResult], translator: Translator | None, terminal: Terminal
) -> dict[Entry, CaptionRecord]:
    """What the table and the metadata get: the user's caption if there is one, else the model's."""
    records, own = {}, []
    for entry, result in captioned.items():
        if entry.review:
            records[entry] = entry.record()
            own += [entry.photo.path] if entry.caption != result.caption else []
        elif result.description.recognised:
            # As if it were chosen in the window, over any caption that the photo came with.
            records[entry] = replace(entry, review=Review(result.caption)).record()
        else:
            records[entry] = CaptionRecord(entry.photo.path, "", "", doubt=result.description.doubt)
    if own:
        terminal.say(f"Using your own caption from the window for {listed(own, _MOST_NAMED)}.")
    if translator:
        by_photo = {entry.photo: record for entry, record in records.items()}
        translation = RecordTranslation(translator.target, by_photo)
        found = translate_captions(translation.texts, translator, terminal.monitor)
        summary = translation.add_to(by_photo, found)
        records = {entry: by_photo[entry.photo] for entry in records}
        if summary:
            terminal.say(summary)
    return records


def _write_table(file: Path, records: dict[Entry, CaptionRecord], terminal: Terminal) -> None:
    rows = list(records.values())
    existing = {record.file: entry.existing for entry, record in records.items()}
    if file.suffix.lower() == ".json":
        write_text(file, export.to_json(rows, existing), new=True)
    else:
        write_rows(file, export.caption_rows(rows, existing), terminal.monitor, new=True)


def _write_metadata(
    records: dict[Entry, CaptionRecord], options: Namespace, terminal: Terminal
) -> bool:
    batch = MetadataExport(options.embed)
    batch.prepare(
        {e.photo: record for e, record in records.items() if record.caption}, terminal.monitor
    )
    by_path = {entry.photo.path: entry for entry in records}
    try:
        batch.write(by_path if options.force else (), terminal.monitor)
    finally:
        for photo in batch.changed:
            by_path[photo.path].photo = photo
        _read_back([by_path[photo.path] for photo in batch.changed])
    for path, failure in batch.failures.items():
        terminal.say(f"seqstudio: {path}: {failure}")
    for path, conflict in batch.kept.items():
        terminal.say(
            f"seqstudio: {path} was left as it is: it has {conflict}. --force replaces it."
        )
    for sentence in batch.summary():
        terminal.say(sentence)
    if doubtful := [record.file for record in batch.exported if record.doubt]:
        count = counted(len(doubtful), "doubtful caption is", "doubtful captions are")
        terminal.say(f"{count} in the metadata, unchecked: {listed(doubtful, _MOST_NAMED)}.")
    return not batch.failures and not batch.kept


def _write_beside(records: dict[Entry, CaptionRecord], force: bool, terminal: Terminal) -> bool:
    batch = TextExport({entry.photo: record for entry, record in records.items()})
    try:
        skipped = batch.write(batch.files if force else (), terminal.monitor.quiet())
    finally:
        _read_back(list(records))
    if skipped:
        terminal.say(f"seqstudio: Left as they were: {listed(skipped)}. --force replaces them.")
    return not skipped


def _read_back(entries: Sequence[Entry]) -> None:
    with closing(CaptionStore()) as store:
        histories = store.export_histories([entry.photo for entry in entries])
    for entry in entries:
        entry.metadata, entry.history = read_metadata(entry.photo.path), histories[entry.photo]


def _index(entries: Sequence[Entry]) -> None:
    """Let a search find these photos, by the caption that counts in the window."""
    any_general = Variant("", general=True)  # An earlier general caption outranks VGG's.
    for entry in entries:
        entry.selection = replace(entry.selection, general=entry.selection.general or any_general)
    with closing(SearchIndex()) as index:
        index.update(entry.indexed() for entry in entries)


def _search(options: Namespace, terminal: Terminal) -> int:
    if other := [f"--{name}" for name in _CAPTIONING_OPTIONS if getattr(options, name)]:
        raise UserError(f"--search captions nothing. Leave out {listed(other)}.")
    if not options.search.strip():
        raise UserError("Give --search the words to look for.")
    if missing := [path for path in options.photos if not path.exists()]:
        raise UserError(
            f"{missing[0]} does not exist. To search for several words, put them in quotes."
        )
    within = expand_folders(options.photos, PHOTO_SUFFIXES) if options.photos else None
    with closing(SearchIndex()) as index:
        index.add_vectors(terminal.monitor)
        found = index.search(f"{options.search} ", terminal.monitor, limit=None, within=within)
    rows = [
        (str(hit.path), hit.caption, "; ".join(hit.keywords), "meaning" if hit.similar else "words")
        for hit in found.hits
    ]
    terminal.print(to_csv([("file", "caption", "keywords", "match"), *rows]), end="")
    way = (
        "" if meaning_available() else " `seqstudio models download minilm` adds search by meaning."
    )
    terminal.say(f"Found {counted(len(rows), 'photo')}.{way}")
    return 0

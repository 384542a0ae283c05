"""Translating a folder of documents into a new folder, for the command and the window alike.

A hidden record in the new folder lists the files that are done, so that a stopped batch goes on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ValidationError

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Event, Monitor, Notice, Progress
from seqstudio.core.paths import content_hash, require_new, write_bytes
from seqstudio.core.wording import counted
from seqstudio.data.documents.document import Document
from seqstudio.data.documents.reader import (
    open_document,
    render_as,
    translated_name,
    unknown_format,
)
from seqstudio.data.files import files_below
from seqstudio.data.languages import Pair, direction, language_name
from seqstudio.tasks.translate.formatting import unformatted, with_marks
from seqstudio.tasks.translate.glossary import glossary_for, read_glossary
from seqstudio.tasks.translate.memory import corrections_for
from seqstudio.tasks.translate.planning import plan_translation
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.segments import Segment, Translation
from seqstudio.tasks.translate.translator import Translator

_RECORD = ".seqstudio-batch"

TranslatorFor = Callable[[Document, Monitor], tuple[Translator, Mapping[str, Translation]]]
"""Gives a document's translator and the sentences that it need not translate, or refuses it."""


@dataclass(frozen=True)
class TranslatorChoice:
    """What the user has chosen, as a `TranslatorFor` with their corrections and glossary.

    An empty source is detected in each document. The rest is as for `plan_translation`.
    """

    source: str = ""
    target: str = ""
    model: str | Mapping[Pair, str] = ""
    beam: int = 0
    glossary: Path | None = None
    """Its terms win over the saved ones."""
    download: bool = False
    _announced: set[Route] = field(default_factory=set, compare=False)

    def __call__(
        self, document: Document, monitor: Monitor
    ) -> tuple[Translator, Mapping[str, Translation]]:
        prose = document.prose(self.source, self.target)
        plan = plan_translation(prose, self.source, self.target, self.model, monitor, self.download)
        route, languages = plan.route, (plan.route.source, plan.route.target)
        if not route.on_disk:
            raise UserError(f"The model for {direction(*languages)} is not downloaded yet.")
        if route not in self._announced or plan.other_language:
            monitor.notice(f"{route}.", *plan.remarks)
            self._announced.add(route)
        terms = glossary_for(*languages)
        if self.glossary:
            terms |= read_glossary(self.glossary, *languages, monitor)
        translator = route.open(self.beam, terms, monitor)
        return translator, _corrections_in(document, translator, languages, monitor)


def _corrections_in(
    document: Document, translator: Translator, languages: Pair, monitor: Monitor
) -> dict[str, Translation]:
    """The user's corrections. A formatted sentence's gets the marks of the model's translation."""
    texts = dict(corrections_for(*languages))
    if texts and (marks := document.marks):
        for sentence in {piece.sentence for piece in document.pieces(*languages)} - texts.keys():
            monitor.check()
            if own := texts.get(unformatted(sentence, marks)):
                model = translator.translate_sentence(sentence, monitor)
                texts[sentence] = with_marks(own, model, marks)
    return {sentence: Translation(text, corrected=True) for sentence, text in texts.items()}


@dataclass(frozen=True)
class BatchFile:
    """A file of a batch, and what has become of it."""

    source: Path
    name: str
    """Its path inside the folder."""
    output: Path
    problem: str = ""
    """Why it is left out."""
    done: bool = False
    language: str = ""
    sentences: int = 0
    doubts: int = 0
    notes: Sequence[str] = ()
    """What was changed or passed over in reading it."""
    segments: Sequence[Segment] = ()
    """Its translation, unless an earlier batch made that."""

    def __str__(self) -> str:
        if self.problem:
            return f"Left out. {self.problem}"
        if not self.done:
            return "Waiting."
        sentences = counted(self.sentences, "sentence")
        return f"{sentences} from {language_name(self.language)}, {self.doubts:,} doubtful."


@dataclass(frozen=True)
class Batch:
    """The files to translate into the language `target`, and the folder that they go to."""

    output: Path
    target: str
    files: Sequence[BatchFile]


class _Entry(BaseModel):
    """A line of the record."""

    name: str
    sha256: str
    target: str
    language: str
    sentences: int
    doubts: int


def default_output(folder: Path, target: str) -> Path:
    """The folder beside `folder` that its translations go to, such as Letters-en."""
    folder = folder.resolve()
    return folder.parent / f"{folder.name}-{target}"


def plan_batch(paths: Sequence[Path], output: Path, target: str) -> Batch:
    """What would become of these files and folders. Nothing is written."""
    recorded = _recorded(output, target)
    found = list(_named_files(paths, output))
    # A file that keeps its name has first claim on it: a.txt before the text of a.pdf.
    taken = {name.casefold() for _, name in found if translated_name(name) == name}
    files: dict[str, BatchFile] = {}
    for source, name in found:
        saved = translated_name(name)
        if saved != name and saved.casefold() in taken:
            saved = name + Path(saved).suffix
        file = BatchFile(source, name, output / saved, unknown_format(source))
        if name in files:
            file = replace(file, name=str(source), problem="Another file has the same name.")
        elif not file.problem and file.output.exists():
            file = _already_there(file, recorded.get(name))
        files[file.name] = file
    if not files:
        raise UserError(f"There are no files in {paths[0]}.")
    return Batch(output, target, list(files.values()))


def run_batch(
    batch: Batch, translator_for: TranslatorFor, encoding: str, monitor: Monitor
) -> Iterator[BatchFile]:
    """Translate the files that are waiting, and give every file as it ends."""
    for index, file in enumerate(batch.files):
        monitor.check()
        if not (file.done or file.problem):
            report = partial(_report, monitor, (index, len(batch.files)), file.name)
            try:
                file = _translate(file, batch, translator_for, encoding, monitor, report)
            except UserError as error:
                file = replace(file, problem=str(error))
            except OSError as error:
                file = replace(file, problem=f"{error.filename or file.name}: {error.strerror}.")
        yield file


def batch_summary(files: Sequence[BatchFile]) -> str:
    """One line that counts the translated files, their doubts and the files left out."""
    done = [file for file in files if file.done]
    doubts = counted(sum(file.doubts for file in done), "doubtful sentence")
    left = sum(bool(file.problem) for file in files)
    left_out = f" Left out {counted(left, 'file')}." if left else ""
    return f"Translated {counted(len(done), 'file')}, with {doubts}.{left_out}"


def _named_files(paths: Sequence[Path], output: Path) -> Iterator[tuple[Path, str]]:
    """Each file with its path inside the batch. One of several folders keeps its own name."""
    for path in paths:
        if not path.is_dir():
            yield path, path.name
            continue
        if path.resolve().is_relative_to(output.resolve()):
            raise UserError(f"The translations need a folder of their own, and not {output}.")
        root = path if len(paths) == 1 else path.parent
        for file in files_below(path):
            if not file.resolve().is_relative_to(output.resolve()):
                yield file, file.relative_to(root).as_posix()


def _recorded(output: Path, target: str) -> dict[str, _Entry]:
    """What earlier batches left in a folder. One that holds anything else is refused."""
    if not (output / _RECORD).is_file():
        if not output.is_dir() or any(output.iterdir()):
            require_new(output)
        return {}
    entries = {}
    for line in (output / _RECORD).read_bytes().splitlines():
        with suppress(ValidationError):  # A power cut can leave half a line.
            entry = _Entry.model_validate_json(line)
            entries[entry.name] = entry
    if others := {entry.target for entry in entries.values()} - {target}:
        language = language_name(others.pop())
        raise UserError(f"{output} holds translations into {language}. Choose another folder.")
    return entries


def _already_there(file: BatchFile, entry: _Entry | None) -> BatchFile:
    with suppress(OSError):
        if entry and entry.sha256 == content_hash(file.source):
            counts = entry.model_dump(include={"language", "sentences", "doubts"})
            return replace(file, done=True, **counts)
    cause = "It has changed since it was translated. " if entry else ""
    return replace(file, problem=f"{cause}{file.output} exists. Move that away to translate it.")


def _translate(
    file: BatchFile,
    batch: Batch,
    translator_for: TranslatorFor,
    encoding: str,
    monitor: Monitor,
    report: Callable[[Event], None],
) -> BatchFile:
    notes: list[str] = []

    def note(event: Event) -> None:
        if isinstance(event, Notice):
            notes.append(event.text)
        else:
            monitor.report(event)

    document = open_document(file.source, encoding, notes)
    sha256 = content_hash(file.source)
    translator, known = translator_for(document, monitor.relayed(note))
    monitor.phase("Translating")
    segments = list(
        chain.from_iterable(translator.stream(document, known, monitor.relayed(report)))
    )
    pieces = [segment.piece for segment in segments]
    texts = [segment.translation.text for segment in segments]
    content = render_as(file.output.suffix, document, pieces, texts, translator.target)
    counts = {
        "language": translator.source,
        "sentences": sum(bool(piece.sentence) for piece in pieces),
        "doubts": sum(bool(segment.translation.doubt) for segment in segments),
    }
    entry = _Entry.model_validate(
        {"name": file.name, "sha256": sha256, "target": batch.target, **counts}
    )
    file.output.parent.mkdir(parents=True, exist_ok=True)
    # The entry comes first: it counts for nothing until its file is there.
    with (batch.output / _RECORD).open("ab") as record:
        record.write(b"\n" + entry.model_dump_json().encode())
    write_bytes(file.output, content, new=True)
    return replace(_already_there(file, entry), notes=notes, segments=segments)


def _report(monitor: Monitor, place: tuple[int, int], name: str, event: Event) -> None:
    """Report progress through a file as progress through the batch."""
    index, count = place
    if isinstance(event, Progress):
        monitor.report(Progress((index + event.fraction) / count, name))

"""The `seqstudio translate` command."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from seqstudio.cli.options import add_encoding, add_shorthands, given, settings_of
from seqstudio.cli.terminal import Terminal, piped_text
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import require_new, write_bytes
from seqstudio.data.documents.document import Document
from seqstudio.data.documents.reader import (
    SUFFIXES,
    open_document,
    render_as,
    require_output,
    text_document,
    unknown_format,
)
from seqstudio.data.export import Row, write_rows
from seqstudio.data.files import require_file
from seqstudio.data.languages import language_tag
from seqstudio.models.registry import find_model
from seqstudio.tasks.translate.batch import (
    TranslatorChoice,
    batch_summary,
    default_output,
    plan_batch,
    run_batch,
)
from seqstudio.tasks.translate.markup import InlineMarkup
from seqstudio.tasks.translate.routes import PIVOT, find_route
from seqstudio.tasks.translate.segments import Segment, doubt_summary
from seqstudio.tasks.translate.settings import TranslateRequest, languages_of
from seqstudio.tasks.translate.task import TASK

_HEADINGS = ("source", "translation", "doubt")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("text", metavar="TEXT", nargs="?")
    source.add_argument("--file", type=Path, metavar="F", help="a document, or a folder of them")
    add_shorthands(parser, [TASK])
    parser.add_argument("--model", metavar="M", help="default: the best for the languages")
    parser.add_argument(
        "--beam", type=int, metavar="N", help="candidates kept (default: the model's)"
    )
    parser.add_argument(
        "--glossary", type=Path, metavar="FILE", help="two columns: terms and their translations"
    )
    parser.add_argument(
        "--table", type=Path, metavar="FILE", help="a new .csv or .xlsx: source, translation, doubt"
    )
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="a new file to write, or a folder for a folder"
    )
    add_encoding(parser)


def run(options: Namespace, terminal: Terminal) -> int:
    """Print the translation, or write it to a new file or folder."""
    if options.model:
        find_model(options.model, TASK.name)
    if options.glossary:
        require_file(options.glossary)
    if options.table:
        require_new(options.table, ".csv", ".xlsx")
        if options.output and options.table.resolve() == options.output.resolve():
            raise UserError("--table and --output name the same file. Give each its own.")
    source, target = languages_of(settings_of(options))
    if re.search(r"-[A-Z]{2}$", language_tag(settings_of(options).get("target_language", ""))):
        terminal.say("A model writes one variety of its language, whichever region is named.")
    beam = TranslateRequest.parse({"text": "", "beam": 0, **given(options, "beam")}).beam
    is_folder = options.file and options.file.is_dir()
    if is_folder and not target:  # One folder is of one language.
        target = (
            find_route(source, "", options.model or "").target if source or options.model else PIVOT
        )
    choice = TranslatorChoice(
        source, target, options.model or "", beam, options.glossary, download=True
    )
    if is_folder:
        return _translate_folder(options, choice, terminal)
    _translate_document(options, choice, terminal)
    return 0


def _translate_document(options: Namespace, choice: TranslatorChoice, terminal: Terminal) -> None:
    if options.output:
        require_new(options.output)
    document = _document(options, terminal)
    if options.output:
        require_output(options.output.suffix, document)
    translator, known = choice(document, terminal.monitor)
    streams = document.editable and not options.output
    chunks = translator.stream(document, known, terminal.monitor)
    segments = list(
        chain.from_iterable(_printed(chunks, document, terminal) if streams else chunks)
    )
    pieces = [segment.piece for segment in segments]
    texts = [segment.translation.text for segment in segments]
    if options.output:
        content = render_as(options.output.suffix, document, pieces, texts, translator.target)
        write_bytes(options.output, content, new=True)
    elif not streams:
        suffix = ".txt" if document.suffix == ".docx" else document.suffix
        content = render_as(suffix, document, pieces, texts, translator.target)
        terminal.print(content.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n"))
    if options.table:
        write_rows(options.table, [_HEADINGS, *_rows(segments)], terminal.monitor, new=True)
    if not any(piece.sentence for piece in pieces):
        terminal.say("It holds no sentence that needs translating.")
    elif summary := doubt_summary(segments):
        terminal.say(summary)


def _printed(
    chunks: Iterable[list[Segment]], document: Document, terminal: Terminal
) -> Iterator[list[Segment]]:
    """Print the translation as it comes, in whole lines, which progress and notices cannot cut."""
    waiting, left = "", len(document.text)
    try:
        for chunk in chunks:
            waiting += "".join(segment.text for segment in chunk)
            left -= sum(len(segment.piece.text) for segment in chunk)
            if not left and not waiting.endswith("\n"):
                waiting += "\n"
            lines, end, waiting = waiting.rpartition("\n")
            terminal.print(lines, end=end)
            yield chunk
    finally:
        if waiting:  # A stop keeps what is done.
            terminal.print(waiting)


def _translate_folder(options: Namespace, choice: TranslatorChoice, terminal: Terminal) -> int:
    output = options.output or default_output(options.file, choice.target)
    if output.suffix.lower() in SUFFIXES and not output.is_dir():
        raise UserError(f"A folder is translated into a folder, and {output} is a name for a file.")
    batch = plan_batch([options.file], output, choice.target)
    files, rows = [], list[Row]()
    try:
        for file in run_batch(batch, choice, options.encoding or "", terminal.monitor):
            terminal.monitor.notice(*(f"{file.name}: {note}" for note in file.notes))
            terminal.print(f"{file.name}: {file}")
            rows += [(*row, file.name) for row in _rows(file.segments)] if options.table else []
            files.append(replace(file, segments=()))
    finally:
        # Also after a stop, as the next run will not translate these files again.
        if rows:
            write_rows(options.table, [(*_HEADINGS, "file"), *rows], Monitor(), new=True)
    if not any(file.done for file in files):
        raise UserError(f"No file in {options.file} could be translated.")
    terminal.say(f"{batch_summary(files)} The translations are in {output}.")
    return int(any(file.problem and not unknown_format(file.source) for file in files))


def _document(options: Namespace, terminal: Terminal) -> Document:
    if options.file:
        repairs: list[str] = []
        document = open_document(options.file, options.encoding or "", repairs)
        terminal.monitor.notice(*repairs)
    elif options.text is None:
        document = text_document(piped_text(options.encoding or "", terminal.monitor))
    else:
        document = text_document(options.text)
    if not document.text.strip():
        raise UserError("There is nothing to translate. Give a text, or a file with --file.")
    return document


def _rows(segments: Iterable[Segment]) -> Iterator[Sequence[str]]:
    """A row for each sentence, without its marks."""
    for piece, translation in segments:
        if piece.sentence:
            sides = (InlineMarkup(text).plain for text in (piece.sentence, translation.text))
            yield *sides, translation.doubt

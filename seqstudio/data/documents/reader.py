"""Opening a document in the class of its format, and writing its translation.

Each format's library is imported when a file of that format comes.
"""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.formats import FORMAT_NAMES, refusal, refused_content, refused_name
from seqstudio.data.documents.markdown import MarkdownDocument
from seqstudio.data.documents.subtitles import SUBTITLE_SUFFIXES, SubtitleDocument, subtitle_suffix
from seqstudio.data.documents.text import TextDocument
from seqstudio.data.files import require_file, require_memory
from seqstudio.data.text import read_text

SUFFIXES = tuple(FORMAT_NAMES)

_SAVED_AS = {".pdf": ".docx", ".pot": ".po"}
_BYTES_A_CHARACTER, _BYTES_A_TAG = 20, 1000


def open_document(path: Path, encoding: str, repairs: list[str]) -> Document:
    """The document in a file, or a refusal of a format that is not known."""
    require_file(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if name := refused_name(suffix):
        raise UserError(refusal(path.name, name))
    if suffix == ".docx":
        from seqstudio.data.documents.word import WordDocument

        return WordDocument(path, repairs)
    if suffix == ".pdf":
        from seqstudio.data.documents.pdf import read_pdf

        return TextDocument(read_pdf(path, repairs), ".txt")
    return _open_text(path, suffix, encoding, repairs)


def text_document(text: str, suffix: str = "") -> Document:
    """Text that was typed, piped or edited. Without a `suffix`, the text shows its format."""
    if FORMAT_NAMES.get(suffix) == "Markdown":
        return MarkdownDocument(text)
    if found := subtitle_suffix(text):
        return SubtitleDocument(text, found)
    return TextDocument(text)


def output_suffixes(document: Document) -> list[str]:
    """The formats that its translation can be saved in, its own first."""
    return list(dict.fromkeys([document.suffix, ".docx", ".txt"]))


def require_output(suffix: str, document: Document) -> None:
    """Refuse a suffix that names a format which the document cannot be saved in."""
    wanted = FORMAT_NAMES.get(suffix.lower()) or refused_name(suffix)
    offered = output_suffixes(document)
    # Plain text keeps whatever Markdown it has, and goes under any name that claims no format.
    fitting = [FORMAT_NAMES[each] for each in offered] + ["", "Markdown"] * (offered[0] == ".txt")
    if wanted not in fitting and (wanted or not document.editable):
        raise UserError(
            f"This translation cannot be saved as {wanted or suffix or 'a file with no suffix'}. "
            f"Give it a name that ends in {' or '.join(offered)}."
        )


def render_as(
    suffix: str,
    document: Document,
    pieces: Sequence[Piece],
    translations: Sequence[str],
    language: str,
) -> bytes:
    """The translated file in the format that `suffix` names, or a refusal."""
    require_output(suffix, document)
    wanted, own = FORMAT_NAMES.get(suffix.lower()), FORMAT_NAMES[document.suffix]
    if wanted == own or wanted not in ("Word", "plain text"):
        return document.render(pieces, translations, language)
    text = plain_translation(document, pieces, translations)
    if wanted == "plain text":
        return text.encode(errors="replace")
    from seqstudio.data.documents.word import new_word_file

    return new_word_file(text, language)


def plain_translation(
    document: Document, pieces: Sequence[Piece], translations: Sequence[str]
) -> str:
    """The translation as a person reads it, without the marks of its format."""
    return document.plain(pieces, translations)


def unknown_format(path: Path) -> str:
    """Why a file's name rules it out of a batch; or nothing."""
    if path.suffix.lower() in SUFFIXES:
        return ""
    return refusal(path.name, refused_name(path.suffix) or "of an unknown format")


def translated_name(name: str) -> str:
    """The name that a file's translation takes: its own, if that format can be written."""
    path = PurePosixPath(name)
    suffix = _SAVED_AS.get(path.suffix.lower())
    return str(path.with_suffix(suffix)) if suffix else name


def _open_text(path: Path, suffix: str, encoding: str, repairs: list[str]) -> Document:
    with path.open("rb") as file:
        opening = file.read(4000) if path.is_file() else b""
    document: Document
    if FORMAT_NAMES.get(suffix) == "HTML":
        from seqstudio.data.documents import html

        text = _read(path, encoding, html.declared_encoding(opening), repairs)
        document = html.HtmlDocument(text)
    elif suffix in (".po", ".pot"):
        from seqstudio.data.documents import po

        text = _read(path, encoding, po.declared_encoding(opening), repairs)
        document = po.PoDocument(text, path.name)
    else:
        text = _read(path, encoding, "", repairs)
        document = text_document(text, suffix)
        if name := refused_content(text):
            raise UserError(refusal(path.name, name))
        if suffix in SUBTITLE_SUFFIXES and not isinstance(document, SubtitleDocument):
            raise UserError(f"{path.name} holds no subtitles with their times.")
        # Subtitles that came as .txt go back as they came.
        document.suffix = suffix if suffix in (*SUBTITLE_SUFFIXES, ".txt") else document.suffix
    document.line_end = "\r\n" if b"\r\n" in opening.replace(b"\0", b"") else "\n"
    # gettext takes no byte-order mark.
    document.has_byte_order_mark = opening.startswith(codecs.BOM_UTF8) and document.suffix != ".po"
    return document


def _read(path: Path, encoding: str, declared: str, repairs: list[str]) -> str:
    """A file's text. A declared encoding is often stale, so valid UTF-8 wins over it."""
    read = None
    for code in ("utf-8", _superset(declared)) if declared and not encoding else ():
        with suppress(UserError):
            read = read or read_text(path, code)
    read = read or read_text(path, encoding)
    require_memory(
        path.name, _BYTES_A_CHARACTER * len(read.text) + _BYTES_A_TAG * read.text.count("<")
    )
    repairs += read.repairs(path)
    return read.text


def _superset(encoding: str) -> str:
    """What browsers read Latin-1 as."""
    return "cp1252" if encoding.lower() in ("iso-8859-1", "latin1", "us-ascii") else encoding

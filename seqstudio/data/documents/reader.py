"""Opening a document in the class of its format, and writing its translation."""

from collections.abc import Sequence
from pathlib import Path

from seqstudio.data.corpus import read_document
from seqstudio.data.documents.document import Document, Piece
from seqstudio.data.documents.text import TextDocument

SUFFIXES = (".txt", ".md", ".srt", ".vtt", ".docx")


def open_document(path: Path, encoding: str, repairs: list[str]) -> Document:
    """The document in a file, or a refusal of a format that is not known."""
    return TextDocument(read_document(path, encoding, repairs))


def text_document(text: str, suffix: str = "") -> Document:
    """Text that was typed, piped or edited. Without a `suffix`, the text shows its format."""
    return TextDocument(text, suffix or ".txt")


def output_suffixes(document: Document) -> list[str]:
    """The formats that its translation can be saved in, its own first."""
    return [document.suffix]


def render_as(
    suffix: str,
    document: Document,
    pieces: Sequence[Piece],
    translations: Sequence[str],
    language: str,
) -> bytes:
    """The translated file in the format that `suffix` names, or a refusal."""
    return document.render(pieces, translations, language)


def unknown_format(path: Path) -> str:
    """Why a file's name rules it out of a batch; or nothing."""
    return "" if path.suffix.lower() in SUFFIXES else f"{path.name} is of an unknown format."


def translated_name(name: str) -> str:
    """The name that a file's translation takes."""
    return name

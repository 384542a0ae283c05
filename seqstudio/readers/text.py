"""Bytes to text."""

import gzip
import re
import unicodedata
import zlib
from dataclasses import dataclass
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.readers.files import require_file

MAX_TEXT_MB = 500

_LETTER = re.compile(r"[^\W\d_]")
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@dataclass(frozen=True)
class Text:
    """Composed (NFC) text whose lines end in a bare line feed."""

    text: str
    encoding: str

    def repairs(self, path: Path) -> list[str]:
        guessed = self.encoding == "Windows-1252" and not self.text.isascii()
        hint = "If letters look wrong, name its encoding."
        return [f"{path.name} was read as {self.encoding}. {hint}"] if guessed else []


def read_text(path: Path, encoding: str = "", limit_mb: int = MAX_TEXT_MB) -> Text:
    require_file(path, limit_mb)
    raw = _unzipped(path, limit_mb) if path.suffix.lower() == ".gz" else path.read_bytes()
    return decode(raw, path.name, encoding)


def detect_encoding(raw: bytes) -> str:
    """Empty if it is not text."""
    import chardet

    found = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) or 1)
    return found["encoding"] or ""


def decode(raw: bytes, name: str, encoding: str = "") -> Text:
    encoding = encoding or detect_encoding(raw)
    if not encoding:
        raise UserError(f"{name} is not a text file. Save its content as plain text.")
    try:
        text = raw.decode(encoding)
    except LookupError as error:
        raise UserError(f"There is no encoding “{encoding}”. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        raise UserError(f"{name} is not {encoding} text. Name its encoding.") from error
    text = text.removeprefix("\ufeff").removesuffix("\x1a")
    if not text or text.isspace():
        raise UserError(f"{name} is empty. Choose a file with something in it.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    return Text(unicodedata.normalize("NFC", text), encoding)


def _unzipped(path: Path, limit_mb: int) -> bytes:
    try:
        with gzip.open(path) as file:
            raw = file.read(limit_mb * 1_000_000)
            if file.read(1):
                raise UserError(f"{path.name} unpacks to more than the limit of {limit_mb:,} MB.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path.name} is not a gzip file, or it is damaged.") from error
    return raw


def has_letter(text: str) -> bool:
    return bool(_LETTER.search(text))


def tidy(sentence: str) -> str:
    """One space between words, and none of the invisible characters that web pages leave."""
    return " ".join(
        sentence.replace("\u200b", "").replace("\xad", "").replace("\ufeff", "").split()
    )

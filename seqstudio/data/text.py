"""Plain text: decoding a file's bytes, tidying the text, and finding its words."""

import codecs
import gzip
import io
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice
from pathlib import Path

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.files import empty_file_error, require_file, require_memory

MAX_TEXT_MB = 500

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = {
    "cp1252": "Western",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "big5hkscs": "Traditional Chinese",
    "cp949": "Korean",
    "cp1253": "Greek",
    "cp1254": "Turkish",
}
# Chosen with benchmarks/text_encodings.py. The commonest code pages win a close call: each needs
# only this share of the best confidence.
_COMMONEST = {"cp1252": 0.66, "gb18030": 0.35}
_CLOSE_TO_THE_BEST, _LEAST_CONFIDENCE = 0.66, 0.015
_SAMPLE_WORDS, _SAMPLE_BYTES = 50_000, 200_000
# The first alternative is a four-byte character of GB 18030, which holds digits.
_WORD = re.compile(rb"(?:(?:[\x81-\xfe]\d){2}|[@-\xff])++")
_IN_A_WORD = re.compile(rb"[\x80-\xff][@-\xff]|[@-~][\x80-\xff]")
_SIGNATURE = re.compile(rb"[ -~]{0,16}")
_BYTES_A_LINE = 400
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_LETTER = re.compile(r"[^\W\d_]")
# Python does not count the marks of Indic scripts as letters. Chinese has no spaces to go by, so
# each character is taken for a word.
_HAN, _MARKS = "\u3400-\u9fff", "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_RUN = rf"(?:[^\W_{_HAN}]+|[{_MARKS}])++"
WORD = rf"{_RUN}(?:['-]{_RUN})*|[{_HAN}]"
_ANY_WORD = re.compile(WORD)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:['-][A-Za-z0-9]+)*")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\n")
_NOT_A_WORD = re.compile(r"\W+")
_PORTION = re.compile(r".{1,200000}\S{0,1000}", re.DOTALL)
# gensim ignores whatever follows the 10,000th word of a sentence.
_MOST_WORDS = 500


@dataclass(frozen=True)
class Text:
    """Composed (NFC) text whose lines end in a bare line feed."""

    text: str
    encoding: str
    detected: bool = False

    def repairs(self, path: Path) -> list[str]:
        """The note that names a code page which was detected, and so may be wrong."""
        if not self.detected or self.encoding not in CODE_PAGES:
            return []
        return [
            f"{path.name} was read as {CODE_PAGES[self.encoding]} text ({self.encoding}). "
            "If letters look wrong, name its encoding."
        ]


def read_text(path: Path, encoding: str = "", limit_mb: int = MAX_TEXT_MB) -> Text:
    """The text of a file, which may be gzipped. With no `encoding`, that is detected."""
    return decode(_content(path, limit_mb), path.name, encoding)


def decode(raw: bytes, name: str, encoding: str = "") -> Text:
    """Bytes as text. `name` is what an error calls them."""
    used = encoding or detect_encoding(raw, name)
    # One emoji makes every character of a string four bytes wide.
    width = 1 if raw.isascii() else 4 if used == "utf-8" and b"\xf0" in raw else 2
    require_memory(name, (2 * width - 1) * len(raw))
    text = _decoded(raw, name, used)
    del raw  # Each step below copies the text, if it changes anything.
    for old, new in (("\r\n", "\n"), ("\r", "\n"), ("\0", "")):
        text = text.replace(old, new)
    text = text.removeprefix("\ufeff")
    text = text.removesuffix("\x1a")
    if not text or text.isspace():
        raise empty_file_error(name)
    return Text(unicodedata.normalize("NFC", text), used, detected=not encoding)


def detect_encoding(raw: bytes, name: str) -> str:
    """The encoding that chardet ranks first. If it is unsure, the user is asked."""
    import chardet

    sample = _sample(raw)
    ranked = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=(*_UNICODE, *CODE_PAGES),
        compat_names=False,
    )
    best, confidence = ranked[0]["encoding"], ranked[0]["confidence"]
    if not best:
        raise UserError(f"{name} is not a text file. Save its content as plain text.")
    if best not in CODE_PAGES:
        return "utf-8" if best == "ascii" else best
    if _is_mostly_utf8(sample):
        return "utf-8"  # chardet rules it out for one bad byte. Decoding will name that line.
    if not _IN_A_WORD.search(sample):
        return "cp1252"  # Signs alone show no language: “£” is also a Polish “Ł”.
    scores = {each["encoding"] or "": each["confidence"] for each in ranked}
    close = [
        code
        for code, score in scores.items()
        if score >= _COMMONEST.get(code, _CLOSE_TO_THE_BEST) * confidence
    ]
    close = [code for code in _COMMONEST if code in close] or close
    if close[0] != "cp1252" and (len(close) > 1 or confidence < _LEAST_CONFIDENCE):
        raise _unclear_encoding(name, sample)
    return close[0]


def _sample(raw: bytes) -> bytes:
    """The distinct words of the lines that are not ASCII.

    chardet scores only the first 16 kB that it is given, and a table's numbers mislead it.
    """
    opening = raw[:_SAMPLE_BYTES]
    if b"\0" in opening or opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw  # UTF-16 and binary files have no such lines.
    lines = filterfalse(bytes.isascii, io.BytesIO(b"" if raw.isascii() else raw))
    words = islice((word[0] for line in lines for word in _WORD.finditer(line)), _SAMPLE_WORDS)
    signature = _SIGNATURE.findall(opening[:16])[0]  # Such as %PDF-
    return b" ".join([signature, *sorted(dict.fromkeys(words), key=bytes.isascii), b""])


def _is_mostly_utf8(sample: bytes) -> bool:
    text = sample.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii


def _unclear_encoding(name: str, sample: bytes) -> UserError:
    """A question that shows one word of the file in the encodings that can read it."""
    word = next(filterfalse(bytes.isascii, _WORD.findall(sample[:_SAMPLE_BYTES])), b"")
    readings = {code: word.decode(code, "replace") for code in CODE_PAGES}
    answers = {
        code: f"{text[:12]} ({CODE_PAGES[code]})"
        for code, text in readings.items()
        if "\ufffd" not in text
    }
    return UserError(
        f"{name} is not UTF-8, and its encoding is unclear. Choose it, or save the file as UTF-8.",
        Question("encoding", dict(islice(answers.items(), 6))) if answers else None,
    )


def _decoded(raw: bytes, name: str, encoding: str) -> str:
    # Left in, the mark would double the width of every character.
    start = 3 if encoding == "utf-8" and raw.startswith(codecs.BOM_UTF8) else 0
    try:
        return str(memoryview(raw)[start:], encoding)
    except LookupError as error:
        raise UserError(f"There is no encoding “{encoding}”. Try utf-8 or cp1252.") from error
    except UnicodeError as error:
        end = start + getattr(error, "start", 0)
        line = 1 + max(raw.count(b"\n", 0, end), raw.count(b"\r", 0, end))
        raise UserError(
            f"Line {line:,} of {name} has a character that is not {encoding}. Correct that line, "
            "or name the file’s encoding."
        ) from error


def _content(path: Path, limit_mb: int) -> bytes:
    require_file(path, limit_mb)
    if path.suffix.lower() != ".gz":
        require_memory(path.name, 2 * path.stat().st_size)
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            # Seeking unpacks and discards. The size that gzip records wraps round at 4 GB.
            if (size := file.seek(limit_mb * 1_000_000 + 1)) > limit_mb * 1_000_000:
                raise UserError(f"{path.name} unpacks to more than the limit of {limit_mb:,} MB.")
            require_memory(path.name, 2 * size)
            file.seek(0)
            return file.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path.name} is not a gzip file, or it is damaged.") from error


def split_lines(text: str, name: str) -> list[str]:
    """The lines of a file that a reader turns into examples, if those will fit in memory."""
    require_memory(name, 3 * sys.getsizeof(text) + _BYTES_A_LINE * text.count("\n"))
    return text.removesuffix("\n").split("\n")


def has_letter(text: str) -> bool:
    """Whether a text holds a letter of any script."""
    return bool(_LETTER.search(text))


def plain(text: str) -> str:
    """The text with ordinary spaces, and without a terminal's colour codes."""
    return (_COLOUR_CODE.sub("", text) if "\x1b" in text else text).replace("\xa0", " ")


def tidy(sentence: str) -> str:
    """The text with single spaces, and none of the invisible characters that web pages leave."""
    return " ".join(
        plain(sentence).replace("\u200b", "").replace("\xad", "").replace("\ufeff", "").split()
    )


def words_in(text: str) -> list[str]:
    """The words of a text, without its punctuation."""
    text = text.replace("’", "'")
    return (_ASCII_WORD if text.isascii() else _ANY_WORD).findall(text)


def bare_letters(text: str) -> str:
    """A text's letters and digits in lower case, as a key that its copies share."""
    return _NOT_A_WORD.sub("", text).casefold()


def portion_spans(text: str) -> list[tuple[int, int]]:
    """Spans that cut a text between words, short enough to answer Stop between them."""
    return [found.span() for found in _PORTION.finditer(text)]


def sentences_in(text: str, lowercase: bool, monitor: Monitor) -> Iterator[tuple[str, ...]]:
    """A text's sentences as tuples of interned words, which take eight bytes a word."""
    for start, end in monitor.track(portion_spans(text), "Splitting the text into words"):
        portion = text[start:end].lower() if lowercase else text[start:end]
        for sentence in _SENTENCE_END.split(portion):
            words = tuple(map(sys.intern, words_in(sentence)))
            for first in range(0, len(words), _MOST_WORDS):
                yield words[first : first + _MOST_WORDS]

"""Running text from files, folders and Word documents, and a sample of it."""

import hashlib
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Self

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_text
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.files import TEXT_SUFFIXES, expand_folders, require_memory
from seqstudio.data.text import MAX_TEXT_MB, plain, read_text
from seqstudio.data.word import read_word

_GUTENBERG_START = re.compile(r"^\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG.*\n", re.M | re.I)
_GUTENBERG_END = re.compile(
    r"^(?:\*{3} ?END OF TH(?:E|IS) PROJECT GUTENBERG|End of (?:the )?Project Gutenberg)",
    re.M | re.I,
)
_LICENCE_REACH = 50_000
BLANK_LINES = re.compile(r"\n\s*\n")


@dataclass(frozen=True, eq=False)
class Corpus:
    """The text of one or more files, joined by blank lines."""

    text: str
    repairs: Sequence[str] = ()
    starts: Sequence[int] = (0,)
    """Where each file begins in the text."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unit: str = "text"
    """What one example is: a line, a block, a file, or any passage of the running text."""
    id_stride: int = 1
    """At most one in this many of its runs of words gets an id, as in a larger corpus."""

    @classmethod
    def of(cls, documents: Sequence[str], repairs: Sequence[str] = ()) -> Self:
        starts = accumulate((len(each) + 2 for each in documents[:-1]), initial=0)
        parts = [part for each in documents for part in (each, "\n\n")]
        return cls("".join([*parts[:-1], "\n"]), repairs, list(starts))

    @property
    def edges(self) -> list[int]:
        return [*self.starts, len(self.text)]

    def documents(self) -> list[str]:
        return [self.text[start:end] for start, end in pairwise(self.edges)]

    def examples(self, unit: str) -> list[str]:
        """Its lines, its blocks between blank lines, or its files, by `unit`."""
        if unit == "line":
            found = self.text.split("\n")
        elif unit == "block":
            found = BLANK_LINES.split(self.text)
        else:
            found = [BLANK_LINES.sub("\n\n", document) for document in self.documents()]
        return [example.strip("\n").rstrip() for example in found if example.strip()]

    def opening(self, characters: int) -> Self:
        starts = [start for start in self.starts if start < characters]
        return replace(self, text=self.text[:characters], repairs=(), starts=starts)

    def size(self) -> str:
        return counted(len(self.text), "character")

    def fingerprint(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def preview(self) -> Preview:
        lines = counted(self.text.count("\n"), "line")
        opening = [[line[:200]] for line in self.text[:8000].splitlines() if line.strip()]
        return Preview(
            f"{self.size()} in {lines}", ["Opening lines"], opening[:50], 0, self.choices
        )


def read_corpus(paths: Sequence[Path], encoding: str, monitor: Monitor) -> Corpus:
    """The distinct texts of these files and folders, without Project Gutenberg's licence."""
    files = expand_folders(paths, TEXT_SUFFIXES)
    size = sum(file.stat().st_size for file in files if file.exists())
    _require_within_limit(size)
    require_memory("That text", 2 * size)
    repairs: list[str] = []
    texts, licensed, characters = [], [], 0
    for file in monitor.track(files, "Reading the text"):
        try:
            text = read_document(file, encoding, repairs)
        except UserError as error:
            if file in paths:
                raise
            repairs.append(f"A file was left out. {error}")
            continue
        whole = len(text)
        _require_within_limit(characters := characters + whole)  # Packed files grow as they open.
        text = _without_licence(text)
        if len(text) < whole:
            licensed.append(file.name)
        text = plain(text)  # One copy at a time, as the text may be huge.
        text = text.strip("\n")
        texts.append(text)
    if not texts:
        raise UserError(f"None of the files could be read. {repairs[0]}")
    if licensed:
        repairs.append(f"The Project Gutenberg licence was left out of {listed(licensed)}.")
    distinct = list(dict.fromkeys(texts))
    if copies := len(texts) - len(distinct):
        repairs.append(f"Left out {counted(copies, 'copy', 'copies')} of other files.")
    require_memory("That text", sum(map(sys.getsizeof, distinct)))
    return Corpus.of(distinct, repairs)


def _require_within_limit(size: int) -> None:
    if size > MAX_TEXT_MB * 1e6:
        raise UserError(
            f"That is {size / 1e6:,.0f} MB of text and the limit is {MAX_TEXT_MB} MB. "
            "Use a part of it."
        )


def read_document(path: Path, encoding: str, repairs: list[str]) -> str:
    """The text of a plain or Word file. Whatever had to be changed is added to `repairs`."""
    if path.suffix.lower() == ".docx":
        return read_word(path, repairs)
    read = read_text(path, encoding)
    if read.text.startswith("{\\rtf"):
        raise UserError(f"{path.name} is rich text (RTF). Save it as plain text or .docx.")
    repairs += read.repairs(path)
    return read.text


def _without_licence(text: str) -> str:
    start = _GUTENBERG_START.search(text, 0, _LICENCE_REACH)
    end = _GUTENBERG_END.search(text, max(0, len(text) - _LICENCE_REACH))
    return text[start.end() if start else 0 : end.start() if end else None]


def write_sample_text(folder: Path) -> list[Path]:
    """Write the prose of Python's language reference into `folder`, and return its file."""
    from pydoc_data.topics import topics

    paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
    prose = (" ".join(part.split()) for part in paragraphs if re.match(r"[A-Z].{60}", part))
    file = folder / "python-reference.txt"
    write_text(file, "\n\n".join(dict.fromkeys(prose)) + "\n")
    return [file]

"""Running text from files, folders and Word documents."""

import hashlib
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Preview
from seqstudio.core.wording import counted, listed
from seqstudio.readers.files import TEXT_SUFFIXES, expand_folders, require_file
from seqstudio.readers.text import MAX_TEXT_MB, read_text

_GUTENBERG_START = re.compile(r"^\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG.*\n", re.M | re.I)
_GUTENBERG_END = re.compile(
    r"^(?:\*{3} ?END OF TH(?:E|IS) PROJECT GUTENBERG|End of (?:the )?Project Gutenberg)",
    re.M | re.I,
)
_LICENCE_REACH = 50_000
_SHOWN_RUNS = ".//w:r[not(ancestor::w:del | ancestor::w:moveFrom | ancestor::w:txbxContent)]"


@dataclass(frozen=True)
class Corpus:
    text: str
    repairs: Sequence[str] = ()
    starts: Sequence[int] = (0,)
    """Where each file begins in the text."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, documents: Sequence[str], repairs: Sequence[str] = ()) -> Self:
        starts = accumulate((len(each) + 2 for each in documents[:-1]), initial=0)
        return cls("\n\n".join(documents) + "\n", repairs, list(starts))

    @property
    def edges(self) -> list[int]:
        return [*self.starts, len(self.text)]

    def documents(self) -> list[str]:
        return [self.text[start:end] for start, end in pairwise(self.edges)]

    def opening(self, characters: int) -> "Corpus":
        return Corpus(self.text[:characters], (), [at for at in self.starts if at < characters])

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
    files = expand_folders(paths, TEXT_SUFFIXES)
    megabytes = sum(file.stat().st_size for file in files if file.exists()) / 1e6
    if megabytes > MAX_TEXT_MB:
        raise UserError(
            f"That is {megabytes:,.0f} MB of text and the limit is {MAX_TEXT_MB} MB. "
            "Use a part of it."
        )
    repairs: list[str] = []
    texts, licensed = [], []
    for file in monitor.track(files, "Reading the text"):
        try:
            text = read_document(file, encoding, repairs)
        except UserError as error:
            if file in paths:
                raise
            repairs.append(f"A file was left out. {error}")
            continue
        body = _without_licence(text)
        if len(body) < len(text):
            licensed.append(file.name)
        texts.append(body.replace("\xa0", " ").strip("\n"))
    if not texts:
        raise UserError(f"None of the files could be read. {repairs[0]}")
    if licensed:
        repairs.append(f"The Project Gutenberg licence was left out of {listed(licensed)}.")
    distinct = list(dict.fromkeys(texts))
    if copies := len(texts) - len(distinct):
        repairs.append(f"Left out {counted(copies, 'copy', 'copies')} of other files.")
    return Corpus.of(distinct, repairs)


def read_document(path: Path, encoding: str, repairs: list[str]) -> str:
    if path.suffix.lower() != ".docx":
        read = read_text(path, encoding)
        if read.text.startswith("{\\rtf"):
            raise UserError(f"{path.name} is rich text (RTF). Save it as plain text or .docx.")
        repairs += read.repairs(path)
        return read.text
    import docx
    from docx.opc.exceptions import OpcError

    require_file(path)
    try:
        return "\n".join(_lines_of(docx.Document(str(path)).element.body))
    except (OpcError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UserError(f"{path.name} is not a Word document, or it is damaged.") from error


def _lines_of(element: Any) -> Iterator[str]:
    """A paragraph, or a table's row with tabs between its cells, with tracked changes accepted."""
    for part in element.iterchildren("{*}*"):
        if part.tag.endswith("}p"):
            yield "".join(run.text for run in part.xpath(_SHOWN_RUNS))
        elif part.tag.endswith("}tr"):
            cells = part.xpath("./w:tc | ./w:sdt/w:sdtContent/w:tc")
            yield "\t".join(" ".join(_lines_of(cell)) for cell in cells)
        else:
            yield from _lines_of(part)


def _without_licence(text: str) -> str:
    start = _GUTENBERG_START.search(text, 0, _LICENCE_REACH)
    end = _GUTENBERG_END.search(text, max(0, len(text) - _LICENCE_REACH))
    return text[start.end() if start else 0 : end.start() if end else None]

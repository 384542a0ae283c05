"""The text of Word documents, read as a stream so that memory follows the text alone."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import XMLParser, fromstring

from seqstudio.core.errors import UserError
from seqstudio.data.files import require_memory, require_unpacked_size
from seqstudio.data.text import MAX_TEXT_MB, has_letter

_AFTER_THE_BODY = ("footnotes", "endnotes", "footer")
EMBEDDED = {"diagramData": "SmartArt", "chart": "charts", "aFChunk": "embedded documents"}
"""The kinds of part whose text is not in Word's own paragraphs."""
_NOT_READ = {"comments": "comments", **EMBEDDED}
# Tracked deletions, a paragraph's tab stops, and the phonetic guides over East Asian words.
_SKIPPED = ("del", "moveFrom", "pPr", "rt")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_MOST_RELATIONSHIP_BYTES = 20_000_000


def read_word(path: Path, repairs: list[str]) -> str:
    """The text of a document's headers, body, notes and footers, with tracked changes accepted."""
    with word_package(path) as package:
        body = related_parts(package, "")["officeDocument"][0]
        related = related_parts(package, body)
        before = related.get("header", [])
        after = [part for kind in _AFTER_THE_BODY for part in related.get(kind, [])]
        size = sum(package.getinfo(part).file_size for part in (*before, body, *after))
        require_memory(path.name, 3 * size)
        lines = [
            *_distinct_lines(package, before),
            *_lines(package, body),
            *_distinct_lines(package, after),
        ]
    if unread := [title for kind, title in _NOT_READ.items() if kind in related]:
        repairs.append(f"Left out the {' and '.join(unread)} in {path.name}.")
    return "\n".join(lines)


@contextmanager
def word_package(path: Path) -> Iterator[zipfile.ZipFile]:
    """A Word document's zip file, within the limit. Damage that the block meets is a refusal."""
    require_unpacked_size(path, MAX_TEXT_MB)
    try:
        with zipfile.ZipFile(path) as package:
            yield package
    # SyntaxError is the base of the XML parsers' errors.
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
        *(KeyError, ValueError, SyntaxError),
    ) as error:
        raise UserError(
            f"{path.name} is not a Word document, or it is damaged or has a password."
        ) from error


def related_parts(package: zipfile.ZipFile, part: str) -> dict[str, list[str]]:
    """The parts that a part refers to, by the last word of the relationship's type."""
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    related: dict[str, list[str]] = {}
    if listing in package.namelist():
        with package.open(listing) as file:
            for each in fromstring(file.read(_MOST_RELATIONSHIP_BYTES)):
                target = posixpath.normpath(posixpath.join(folder, each.attrib["Target"]))
                kind = posixpath.basename(each.attrib["Type"])
                related.setdefault(kind, []).append(target.lstrip("/"))
    return related


def _distinct_lines(package: zipfile.ZipFile, parts: list[str]) -> list[str]:
    """The parts' lines, each once, as sections repeat their headers; and no bare page numbers."""
    lines = (line.strip() for part in parts for line in _lines(package, part))
    return list(dict.fromkeys(filter(has_letter, lines)))


def _lines(package: zipfile.ZipFile, part: str) -> list[str]:
    paragraphs = _Paragraphs()
    parser = XMLParser(target=paragraphs)
    with package.open(part) as file:
        while chunk := file.read(1 << 20):
            parser.feed(chunk)
    parser.close()
    return paragraphs.lines


class _Paragraphs:
    """A parser's target. A line is a paragraph, or a table's row with tabs between its cells."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._lines = [self.lines]
        """Those of the part, and of each open paragraph, row and cell."""
        self._runs: list[list[str]] = []
        """The text of each open paragraph. A text box lies inside one."""
        self._depth = self._skipped_depth = 0
        self._in_text = self._choice_had_text = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition("}")[2]
        if not self._depth and name not in ("document", "hdr", "ftr", "footnotes", "endnotes"):
            raise ValueError("the part belongs to another kind of file")
        self._depth += 1
        if self._skipped_depth:
            return
        # A text box is stored twice, for old and new versions of Word.
        if name in _SKIPPED or (name == "Fallback" and self._choice_had_text):
            self._skipped_depth = self._depth
        elif name == "t":
            self._in_text = self._choice_had_text = True
        elif name == "Choice":
            self._choice_had_text = False
        elif name in ("p", "tr", "tc"):
            self._lines.append([])
            if name == "p":
                self._runs.append([])
        elif name in _CHARACTERS and self._runs and "page" not in attributes.values():
            self._runs[-1].append(_CHARACTERS[name])

    def data(self, text: str) -> None:
        if self._in_text and self._runs:
            self._runs[-1].append(text)

    def end(self, tag: str) -> None:
        name, self._in_text = tag.rpartition("}")[2], False
        self._depth -= 1
        if self._skipped_depth:
            if self._depth < self._skipped_depth:
                self._skipped_depth = 0
        elif name == "p":
            boxed = self._lines.pop()
            self._lines[-1] += ["".join(self._runs.pop()), *boxed]
        elif name in ("tr", "tc"):
            inner = self._lines.pop()
            self._lines[-1].append(("\t" if name == "tr" else " ").join(inner))

    def doctype(self, *_declaration: str) -> None:
        raise ValueError("Word declares no entities, and these could expand without limit")

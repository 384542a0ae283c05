"""Plain text: all of it is prose, but for its bullets and what is plainly code or Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from seqstudio.data.documents.document import Document, Piece, needs_translating
from seqstudio.data.documents.inline import Span, inside_marks
from seqstudio.data.documents.lines import (
    MAX_WRAP,
    MIN_WRAP,
    Line,
    ends_sentence,
    is_wrapped,
    split_lines,
    width,
)
from seqstudio.data.documents.markdown import Blocks, html_lines
from seqstudio.data.text import has_letter

if TYPE_CHECKING:
    from markdown_it.token import Token

_LINE = re.compile(r"[^\n\r\u2028\u2029]+")
_OPENING = re.compile(
    r"[\s>]*(?P<item>(?:(?:[-*+•◦▪–—]|#{1,6}|"
    r"\d{1,3}[.)]|[a-z]\)|[ivx]{2,4}[.)]|\[[ xX]\]|\[\^\w+\]:|\[!\w+\])\s+)*)"
)
_MAY_HOLD_BLOCKS = re.compile(r"```|~~~|---|\+\+\+|\$\$|:::|!!!|\?\?\? |===|\]:|[<\\\t]| {4}")
_WEB_PAGE = re.compile(r"\s*<(?:!doctype html|html\b)", re.IGNORECASE)
_KEPT = (
    *("fence", "definition", "directive", "html_block"),
    *("math_block", "math_block_label", "amsmath"),
)
_STANZA = re.compile(r"(?:.*\S.*\n?)+")
# Verse and quotations are indented too, so a block is code only if a line looks it.
_CODE = re.compile(
    r"\w\(|[={}]|\$ \w| --\w|^ *(?:pip3?|npm|cd|git|sudo|apt|python3?|docker|curl) ", re.MULTILINE
)
_ADMONITION = re.compile(r' *(?:[a-z-]+ *)*(?:".*")?')
_TABLE_RULE = re.compile(r"^[ :|]*-{3,}[ :]*\|", re.MULTILINE)
_CELL, _TABLE_CELL = re.compile(r"[^\t]+"), re.compile(r"(?:\\\||`[^`]*`|[^|\t])+")
_NEXT_LINE = re.compile(r"[^\n]*\n[^\n]*")
_MAX_BLOCK = 200


class TextDocument(Document):
    """Text that was typed, pasted or saved with no word of its format."""

    def __init__(self, text: str, suffix: str = "") -> None:
        self.text = text
        self.suffix = suffix or (".html" if _WEB_PAGE.match(text) else ".txt")

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        return split_lines(self.text, _lines(self.text), language)


def _lines(text: str) -> Iterator[Line]:
    if _WEB_PAGE.match(text):
        yield from html_lines(text, 0, len(text))
        return
    done, has_table = 0, bool(_TABLE_RULE.search(text))
    if _MAY_HOLD_BLOCKS.search(text):
        blocks = Blocks(text, plain=True)
        done = blocks.body
        for token in blocks.tokens:
            for start, end in _kept_spans(blocks, token):
                if start >= done:
                    yield from _unwrapped(text, _cells(text, done, start, has_table))
                    yield from blocks.inner_lines(token)
                    done = end
    yield from _unwrapped(text, _cells(text, done, len(text), has_table))


def _kept_spans(blocks: Blocks, token: "Token") -> list[Span]:
    """The parts of a block that are not lines of prose."""
    start, end = blocks.span(token)
    if token.type == "code_block" and start:
        stanzas = _STANZA.finditer(blocks.text, start, end)
        return [stanza.span() for stanza in stanzas if _CODE.search(stanza[0])]
    is_marker = token.type == "admonition_open" and _ADMONITION.fullmatch(token.info)
    return [(start, end)] if is_marker or token.type in _KEPT else []


def _cells(text: str, start: int, end: int, has_table: bool) -> Iterator[Line]:
    """The prose on each line, or in each cell of a table.

    A list item cannot continue the line before it, and a heading also ends with its line.
    """
    closed = True
    for line in _LINE.finditer(text, start, end):
        opening = _OPENING.match(text, line.start(), line.end())
        assert opening
        in_table = has_table or text.startswith("|", opening.end())
        cells = list((_TABLE_CELL if in_table else _CELL).finditer(text, opening.end(), line.end()))
        alone = len(cells) > 1 or "#" in opening["item"] or "[!" in line[0][:8]
        for cell in cells:
            first, last = (cell.start() + at for at in inside_marks(cell[0]))
            prose = text[first:last]
            if has_letter(prose) or (len(cells) > 1 and needs_translating(prose)):
                yield Line(first, last, not (closed or alone or opening["item"]))
                closed = alone


def _unwrapped(text: str, lines: Iterable[Line]) -> Iterator[Line]:
    block: list[Line] = []
    for line in lines:
        near = block and _NEXT_LINE.fullmatch(text, block[-1].end, line.start)
        if block and not (near and line.continues and len(block) < _MAX_BLOCK):
            yield from _paragraph(text, block)
            block = []
        block.append(line)
    if block:
        yield from _paragraph(text, block)


def _paragraph(text: str, block: list[Line]) -> Iterator[Line]:
    """The lines, which run on where the next word did not fit. One in lower case must prove it."""
    widest = max(width(text, line) for line in block)
    joins = [False, *(is_wrapped(text, one, other, widest) for one, other in pairwise(block))]
    lower = [text[line.start].islower() for line in block]
    proven = not all(lower) and any(map(all, zip(joins, lower, strict=True)))
    wrapped = proven and MIN_WRAP <= widest <= MAX_WRAP and ends_sentence(text, block[-1])
    for line, joined in zip(block, joins, strict=True):
        yield line._replace(continues=wrapped and joined)

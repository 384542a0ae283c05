"""Sentences in the lines of a text file, for the formats that are translated in place.

A sentence that runs over several lines is joined, and its translation is broken alike.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from seqstudio.data.documents.document import (
    Piece,
    needs_translating,
    sentence_spans,
    without_verbatim,
)
from seqstudio.data.documents.inline import find_marks, with_partners, without_marks

MIN_WRAP, MAX_WRAP = 50, 120
"""Editors wrap text at about these widths. Shorter lines are verse or lists, and stand alone."""
_FULL_SHARE = 0.85
_MAX_LINES = 200
_SENTENCE_END = re.compile(r"[.!?…:。！？♪][\"'”“’»«)\]*_]*$")


class Line(NamedTuple):
    """The span of the prose on one line, or in one cell."""

    start: int
    end: int
    continues: bool = False
    """Whether a sentence may run on into it from the line before."""
    escape: Callable[[str], str] = str


def split_lines(
    text: str, lines: Iterable[Line], language: str, as_read: Callable[[str], str] = str
) -> Iterator[Piece]:
    """The text as the sentences of these lines and the layout between them.

    `as_read` turns a sentence as it is written into the one to translate.
    """
    done = 0
    for passage in _passages(lines):
        for start, piece in _sentences(text, passage, language, as_read):
            if start > done:
                yield Piece(text[done:start])
            yield piece
            done = start + len(piece.text)
    if done < len(text):
        yield Piece(text[done:])


def ends_sentence(text: str, line: Line) -> bool:
    """Whether a line ends as a sentence does."""
    return bool(_SENTENCE_END.search(text[max(line.start, line.end - 8) : line.end]))


def width(text: str, line: Line) -> int:
    """The columns that a line takes, with its indent."""
    indent = text[max(line.start - MAX_WRAP, 0) : line.start].rpartition("\n")[2]
    return len(indent) + line.end - line.start


def is_wrapped(text: str, one: Line, other: Line, widest: int) -> bool:
    """Whether a sentence breaks off where its next word would not have fitted."""
    word = text[other.start : other.end].split()[0]
    return not ends_sentence(text, one) and width(text, one) + 1 + len(word) > _FULL_SHARE * widest


def _passages(lines: Iterable[Line]) -> Iterator[list[Line]]:
    passage: list[Line] = []
    for line in lines:
        if passage and (not line.continues or len(passage) >= _MAX_LINES):
            yield passage
            passage = []
        passage.append(line)
    if passage:
        yield passage


def _sentences(
    text: str, lines: Sequence[Line], language: str, as_read: Callable[[str], str]
) -> Iterator[tuple[int, Piece]]:
    origin = lines[0].start
    gaps = [(one.end - origin, other.start - origin) for one, other in pairwise(lines)]
    # Spaces of the same length stand in for the gaps, so that offsets stay the same.
    flat = "".join(
        text[line.start : line.end].ljust(following - line.start)
        for line, following in zip(lines, [line.start for line in lines[1:]] + [0], strict=True)
    )
    marks = find_marks(flat)
    bare, places = without_marks(flat, marks)
    spans = [
        (places[start], places[end - 1] + 1)
        for start, end in sentence_spans(bare, language)
        if needs_translating(without_verbatim(bare[start:end]))
    ]
    spans = with_partners(spans, marks)
    starts = {start for start, _ in spans}
    for start, end in spans:
        written = " ".join(flat[start:end].split())
        breaks = tuple(
            (
                len(" ".join(flat[start:left].split())) / len(written),
                text[origin + left : origin + right],
            )
            for left, right in gaps
            if start < left < end
        )
        own = text[origin + start : origin + end]
        yield origin + start, Piece(own, as_read(written), breaks, lines[0].escape, end in starts)

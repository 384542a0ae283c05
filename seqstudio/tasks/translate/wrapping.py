"""Sentences that run over several lines: joining them, and breaking their translations alike."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from seqstudio.tasks.translate.results import Piece, Segment

_SENTENCE_END = re.compile(r"[.!?…:。！？♪][\"'”“’»«)\]*_]*$")
_NEXT_LINE = re.compile(r"[^\n]*\n[^\n]*")
_NEXT_CUE = re.compile(r"[^\n]*\n\s*\n(?:[^\n]*\n)?[^\n]*-->[^\n]*\n[^\n]*")
# Editors wrap text at about these widths. Shorter lines are verse or lists, and stand alone.
_NARROWEST, _WIDEST = 50, 120
_FULL_SHARE = 0.85
_MOST_LINES = 200


class Line(NamedTuple):
    start: int
    end: int
    width: int
    opens: bool
    closes: bool
    """A list item cannot continue the line before it, and a heading also ends with its line."""


def passages(text: str, lines: Iterable[Line], subtitles: bool) -> Iterator[list[Line]]:
    """The lines, grouped where a sentence runs on from one to the next."""
    for block in _blocks(text, lines, subtitles):
        joins = _in_subtitles(text, block) if subtitles else _in_a_paragraph(text, block)
        group = [block[0]]
        for line, joined in zip(block[1:], joins, strict=True):
            if not joined:
                yield group
                group = []
            group.append(line)
        yield group


def _blocks(text: str, lines: Iterable[Line], subtitles: bool) -> Iterator[list[Line]]:
    block: list[Line] = []
    for line in lines:
        if block:
            gap = text[block[-1].end : line.start]
            near = _NEXT_LINE.fullmatch(gap) or (subtitles and _NEXT_CUE.fullmatch(gap))
            if not near or line.opens or block[-1].closes or len(block) >= _MOST_LINES:
                yield block
                block = []
        block.append(line)
    if block:
        yield block


def _ends_sentence(text: str, line: Line) -> bool:
    return bool(_SENTENCE_END.search(text[max(line.start, line.end - 8) : line.end]))


def _in_subtitles(text: str, block: list[Line]) -> list[bool]:
    return [
        not _ends_sentence(text, one)
        and (
            "-->" not in text[one.end : other.start]
            or (text[other.start].islower() and _ends_sentence(text, other))
            or text[one.end - 1] == ","
        )
        for one, other in pairwise(block)
    ]


def _in_a_paragraph(text: str, block: list[Line]) -> list[bool]:
    """A line runs on if the next word did not fit on it. One line in lower case must prove it."""
    widest = max(line.width for line in block)
    joins = [
        not _ends_sentence(text, one)
        and one.width + 1 + len(text[other.start : other.end].split()[0]) > _FULL_SHARE * widest
        for one, other in pairwise(block)
    ]
    small = [text[line.start].islower() for line in block]
    proven = not all(small) and any(map(all, zip(joins, small[1:], strict=True)))
    wrapped = proven and _NARROWEST <= widest <= _WIDEST and _ends_sentence(text, block[-1])
    return joins if wrapped else [False] * len(joins)


def segment_of(piece: Piece, translation: str, problem: str = "") -> Segment:
    """With the piece's line breaks as far along the translation as they were along the source."""
    if not piece.sentence:
        return Segment(piece, "", piece.text)
    if not piece.breaks:
        return Segment(piece, translation, translation, problem)
    gaps = [gap.span() for gap in re.finditer(" ", translation)]
    if len(gaps) < len(piece.breaks):
        # Too few words, or a script without spaces. An empty line would end a subtitle.
        gaps = [(at, at + (translation[at] == " ")) for at in range(1, len(translation))]
    parts, done = [], 0
    for index, (share, text) in enumerate(piece.breaks):
        spare = len(piece.breaks) - index - 1
        ahead = [gap for gap in gaps if gap[0] > done]
        start, end = min(
            ahead[: max(len(ahead) - spare, 1)],
            key=lambda gap: (
                abs(gap[0] - share * len(translation)) - 6 * (translation[gap[0] - 1] in ",;")
            ),
            default=(len(translation),) * 2,
        )
        parts += [translation[done:start], text]
        done = end
    return Segment(piece, translation, "".join(parts) + translation[done:], problem)

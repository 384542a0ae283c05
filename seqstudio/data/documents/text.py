"""The layout of plain text, Markdown and subtitles: taking sentences out and putting them back.

A sentence that runs over several lines is joined, and its translation is broken alike.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import sentencex

from seqstudio.data.documents.document import VERBATIM, Document, Piece
from seqstudio.data.text import has_letter

_LINE = re.compile(r"[^\n\r\u2028\u2029]+")
_TAGS = r"(?:</?[A-Za-z][^<>]{0,200}>|\{\\[^{}]{0,60}\}|\s)*+"
_OPENING = re.compile(
    r"[\s>]*(?P<item>(?:(?:[-*+•◦▪–—]|#{1,6}|"
    r"\d{1,3}[.)]|[a-z]\)|[ivx]{2,4}[.)]|\[[ xX]\]|\[\^\w+\]:)\s+)*)"
)
_TAGGED = re.compile(rf"{_TAGS}(?P<dash>[-–] ?)?(?P<words>[^<>{{}}]*+){_TAGS}")
_ANY, _INDENT = r"(?s:.{0,99999}?)", r"(?: {4}|\t)"
# Verse and quotations are indented too, so a block is code only if a line looks it.
_CODE = r"(?:.*(?:\w\(|[={}]|\$ \w| --\w)|(?:pip3?|npm|cd|git|sudo|apt|python3?|docker|curl) )"
_KEPT_BLOCKS = {
    "front matter": rf"\A(?P<rule>---|\+\+\+)[ \t]*\n(?=(?:#.*\n)*[\w-]+ ?[:=])"
    rf"{_ANY}\n(?P=rule)[ \t]*$",
    "fenced code": r"^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(?P<ticks>```+)[^`\n]*\n"
    rf"{_ANY}^[ \t>]*(?P=ticks)`*[ \t]*$",
    # Straight under a line of text, bare tildes underline it.
    "code in tildes": rf"(?:(?<![^\n]\n)^ *~~~.*|^ *~~~+[^~\n].*)\n{_ANY}^ *~~~+[ \t]*$",
    "indented code": rf"(?<=\n\n)(?=(?:{_INDENT}.*\n){{0,20}}?{_INDENT}{_CODE})"
    rf"(?:{_INDENT}.*\n?)+",
    "script": rf"^[ \t]*<(?P<tag>script|style|pre)\b{_ANY}</(?P=tag)>",
    "comment": rf"^[ \t]*<!--{_ANY}-->",
    "formula": rf"^\$\${_ANY}\$\$",
    "link definition": r"^ *\[[^\]^\n]+\]: +\S.*",
}
_NO_PROSE = re.compile("|".join(_KEPT_BLOCKS.values()), re.MULTILINE)
# WebVTT's header, comments and styles, and a cue's name and times.
_NO_SPEECH = re.compile(
    r"(?:\A|^[ \t]*\n)"
    r"(?:(?:WEBVTT|NOTE|STYLE|REGION)\b.*(?:\n(?![ \t]*$|.*-->).*)*|.*\n.*\d *-->.*)"
    r"|^.*\d *-->.*",
    re.MULTILINE,
)
_TABLE_RULE = re.compile(r"^[ :|]*-{3,}[ :]*\|", re.MULTILINE)
_CELL, _TABLE_CELL = re.compile(r"[^\t]+"), re.compile(r"(?:\\\||`[^`]*`|[^|\t])+")
_VERBATIM = re.compile(VERBATIM)
_TIMING = re.compile(r"^\s*[\d:]{5,}[.,]\d+\s*-->", re.MULTILINE)
_EDGE = re.compile(r"[\s\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]*")

_SENTENCE_END = re.compile(r"[.!?…:。！？♪][\"'”“’»«)\]*_]*$")
_NEXT_LINE = re.compile(r"[^\n]*\n[^\n]*")
_NEXT_CUE = re.compile(r"[^\n]*\n\s*\n(?:[^\n]*\n)?[^\n]*-->[^\n]*\n[^\n]*")
# Editors wrap text at about these widths. Shorter lines are verse or lists, and stand alone.
_MIN_WRAP, _MAX_WRAP = 50, 120
_FULL_SHARE = 0.85
_MAX_LINES = 200


class _Line(NamedTuple):
    """The span of the prose on one line."""

    start: int
    end: int
    width: int
    opens: bool
    closes: bool
    """A list item cannot continue the line before it, and a heading also ends with its line."""


class TextDocument(Document):
    """Plain text."""

    def __init__(self, text: str, suffix: str = ".txt") -> None:
        self.text, self.suffix = text, suffix

    def pieces(self, language: str, target: str = "") -> Iterator[Piece]:
        return split_document(self.text, language)

    def render(self, pieces: Sequence[Piece], translations: Sequence[str], language: str) -> bytes:
        return "".join(map(Piece.filled, pieces, translations)).encode()


def split_document(text: str, language: str) -> Iterator[Piece]:
    """The text as sentences and the layout between them."""
    done = 0
    subtitles = bool(_TIMING.search(text, 0, 5000))
    for lines in _passages(text, _lines(text, subtitles), subtitles):
        for start, end, piece in _sentences(text, lines, language):
            if start > done:
                yield Piece(text[done:start])
            yield piece
            done = end
    if done < len(text):
        yield Piece(text[done:])


def _lines(text: str, subtitles: bool) -> Iterator[_Line]:
    """The prose on each line, or in each cell of a table."""
    kept = (found.span() for found in (_NO_SPEECH if subtitles else _NO_PROSE).finditer(text))
    edges, has_table = [0, *chain.from_iterable(kept), len(text)], _TABLE_RULE.search(text)
    between = zip(edges[::2], edges[1::2], strict=True)
    for line in chain.from_iterable(_LINE.finditer(text, *span) for span in between):
        opening = _OPENING.match(text, line.start(), line.end())
        assert opening
        in_table = has_table or text.startswith("|", opening.end())
        cells = list((_TABLE_CELL if in_table else _CELL).finditer(text, opening.end(), line.end()))
        for each in cells:
            tagged = _TAGGED.fullmatch(text, each.start(), each.end())
            start, end = tagged.span("words") if tagged else each.span()
            end = start + len(text[start:end].rstrip())
            if has_letter(text[start:end]):
                alone = len(cells) > 1 or "#" in opening["item"]
                opens = alone or bool(opening["item"] or (tagged and tagged["dash"]))
                yield _Line(start, end, end - line.start(), opens, closes=alone)


def _sentences(
    text: str, lines: Sequence[_Line], language: str
) -> Iterator[tuple[int, int, Piece]]:
    origin = lines[0].start
    gaps = [(one.end, other.start) for one, other in pairwise(lines)]
    # Spaces of the same length stand in for the gaps, so that offsets stay the same.
    flat = "".join(
        text[line.start : line.end].ljust(following - line.start)
        for line, following in zip(lines, [end for _, end in gaps] + [0], strict=True)
    )
    for start, end in pairwise([0, *_sentence_ends(flat, language), len(flat)]):
        start += _edge_length(flat[start:end])
        end -= _edge_length(flat[start:end][::-1])
        if has_letter(sentence := " ".join(flat[start:end].split())):
            breaks = tuple(
                (
                    len(" ".join(flat[start : left - origin].split())) / len(sentence),
                    text[left:right],
                )
                for left, right in gaps
                if start < left - origin < end
            )
            start, end = origin + start, origin + end
            yield start, end, Piece(text[start:end], sentence, breaks)


def _sentence_ends(line: str, language: str) -> Iterator[int]:
    """Where the segmenter cuts. It is not trusted to keep every character."""
    # The marks inside an address or a piece of code end no sentence.
    searched, line = 0, _VERBATIM.sub(lambda found: "X" * len(found[0]), line)
    for sentence in sentencex.segment(language or "en", line.encode(errors="replace").decode()):
        if (found := line.find(sentence, searched)) >= 0:
            searched = found + len(sentence)
            yield searched


def _edge_length(text: str) -> int:
    found = _EDGE.match(text)
    return found.end() if found else 0


def _passages(text: str, lines: Iterable[_Line], subtitles: bool) -> Iterator[list[_Line]]:
    """The lines, grouped where a sentence runs on from one to the next."""
    for block in _blocks(text, lines, subtitles):
        joins = _subtitle_joins(text, block) if subtitles else _paragraph_joins(text, block)
        group = [block[0]]
        for line, joined in zip(block[1:], joins, strict=True):
            if not joined:
                yield group
                group = []
            group.append(line)
        yield group


def _blocks(text: str, lines: Iterable[_Line], subtitles: bool) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    for line in lines:
        if block:
            gap = text[block[-1].end : line.start]
            near = _NEXT_LINE.fullmatch(gap) or (subtitles and _NEXT_CUE.fullmatch(gap))
            if not near or line.opens or block[-1].closes or len(block) >= _MAX_LINES:
                yield block
                block = []
        block.append(line)
    if block:
        yield block


def _ends_sentence(text: str, line: _Line) -> bool:
    return bool(_SENTENCE_END.search(text[max(line.start, line.end - 8) : line.end]))


def _subtitle_joins(text: str, block: list[_Line]) -> list[bool]:
    return [
        not _ends_sentence(text, one)
        and (
            "-->" not in text[one.end : other.start]
            or (text[other.start].islower() and _ends_sentence(text, other))
            or text[one.end - 1] == ","
        )
        for one, other in pairwise(block)
    ]


def _paragraph_joins(text: str, block: list[_Line]) -> list[bool]:
    """Which lines run on, as the next word did not fit. One line in lower case must prove it."""
    widest = max(line.width for line in block)
    joins = [
        not _ends_sentence(text, one)
        and one.width + 1 + len(text[other.start : other.end].split()[0]) > _FULL_SHARE * widest
        for one, other in pairwise(block)
    ]
    lower = [text[line.start].islower() for line in block]
    proven = not all(lower) and any(map(all, zip(joins, lower[1:], strict=True)))
    wrapped = proven and _MIN_WRAP <= widest <= _MAX_WRAP and _ends_sentence(text, block[-1])
    return joins if wrapped else [False] * len(joins)

"""Taking plain text, Markdown or subtitles apart into sentences and the layout round them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import sentencex

from seqstudio.readers.text import has_letter
from seqstudio.tasks.translate.results import Piece
from seqstudio.tasks.translate.wrapping import Line, passages

_LINE = re.compile(r"[^\n\r\u2028\u2029]+")
_TAGS = r"(?:</?[A-Za-z][^<>]{0,200}>|\{\\[^{}]{0,60}\}|\s)*+"
_OPENING = re.compile(
    r"[\s>]*(?P<item>(?:(?:[-*+•◦▪–—]|#{1,6}|\d{1,3}[.)]|[a-z]\)|\[[ xX]\]|\[\^\w+\]:)\s+)*)"
)
_TAGGED = re.compile(rf"{_TAGS}(?P<dash>[-–] ?)?(?P<words>[^<>{{}}]*+){_TAGS}")
_FENCE = re.compile(r"[\s>]*(`{3,}(?=[^`]*$)|~{3,})")
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---(?:\n|$)", re.DOTALL)
_NO_PROSE = re.compile(r"\s*(?:\[[^\]^]+\]:\s+\S+.*|<!--.*-->\s*|WEBVTT.*|[\d:.,]+\s*-->.*)")
_TIMING = re.compile(r"^\s*[\d:]{5,}[.,]\d+\s*-->", re.MULTILINE)
_EDGE = re.compile(r"[\s\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]*")


def take_apart(text: str, language: str) -> Iterator[Piece]:
    done = 0
    for lines in passages(text, _lines(text), subtitles=bool(_TIMING.search(text, 0, 2000))):
        for start, end, piece in _sentences(text, lines, language):
            if start > done:
                yield Piece(text[done:start])
            yield piece
            done = end
    if done < len(text):
        yield Piece(text[done:])


def _lines(text: str) -> Iterator[Line]:
    """The prose on each line, or in each cell of a table."""
    fence = ""
    front = _FRONT_MATTER.match(text)
    for line in _LINE.finditer(text, front.end() if front else 0):
        mark = found[1] if (found := _FENCE.match(line[0])) else ""
        if fence or mark:
            fence = mark if not fence else "" if mark.startswith(fence) else fence
            continue
        if _NO_PROSE.fullmatch(line[0]):
            continue
        opening = _OPENING.match(text, line.start(), line.end())
        assert opening
        cell = r"(?:\\\||[^|\t])+" if line[0].count("|") > 1 else r"[^\t]+"
        cells = list(re.compile(cell).finditer(text, opening.end(), line.end()))
        for each in cells:
            tagged = _TAGGED.fullmatch(text, each.start(), each.end())
            start, end = tagged.span("words") if tagged else each.span()
            end = start + len(text[start:end].rstrip())
            if has_letter(text[start:end]):
                alone = len(cells) > 1 or "#" in opening["item"]
                opens = alone or bool(opening["item"] or (tagged and tagged["dash"]))
                yield Line(start, end, end - line.start(), opens, closes=alone)


def _sentences(text: str, lines: Sequence[Line], language: str) -> Iterator[tuple[int, int, Piece]]:
    origin = lines[0].start
    gaps = [(one.end, other.start) for one, other in pairwise(lines)]
    # Spaces of the same length stand in for the gaps, so that places stay the same.
    flat = "".join(
        text[line.start : line.end].ljust(following - line.start)
        for line, following in zip(lines, [end for _, end in gaps] + [0], strict=True)
    )
    for start, end in pairwise([0, *_sentence_ends(flat, language), len(flat)]):
        start += _edge(flat[start:end])
        end -= _edge(flat[start:end][::-1])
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
    searched = 0
    for sentence in sentencex.segment(language or "en", line.encode(errors="replace").decode()):
        if (found := line.find(sentence, searched)) >= 0:
            searched = found + len(sentence)
            yield searched


def _edge(text: str) -> int:
    found = _EDGE.match(text)
    return found.end() if found else 0

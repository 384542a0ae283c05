"""Taking a text apart into sentences, so that translations can go back in its layout."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sentencex

from seqstudio.readers.text import has_letter

_LINE_OPENING = re.compile(r"\s*(?:(?:[-*+•◦▪–—>]|#{1,6}|\d{1,3}[.)]|[a-z]\))\s+)*")
_EMOJI_OR_SPACE = r"[\s\u2190-\u2bff\ufe0f\u200d\U0001f000-\U0001faff]*"
_LEADING = re.compile(_EMOJI_OR_SPACE)
_BREAKS = (re.compile(r"(?<=[;:.!?])\s+"), re.compile(r"(?<=[,–—])\s+"), re.compile(r"\s+"))


@dataclass(frozen=True)
class Piece:
    """Joined in order, pieces give the text back."""

    text: str
    translate: bool = False
    opens: bool = True
    closes: bool = True


def take_apart(text: str, language: str, fits: Callable[[str], bool]) -> Iterator[Piece]:
    for line in re.split(r"([\n\r\t]+)", text):
        opening = _match_length(_LINE_OPENING, line)
        yield Piece(line[:opening])
        for sentence in _sentences(line[opening:], language):
            start = _match_length(_LEADING, sentence)
            end = max(start, len(sentence) - _match_length(_LEADING, sentence[::-1]))
            yield Piece(sentence[:start])
            yield from _fitted(sentence[start:end], fits, opens=True, closes=True)
            yield Piece(sentence[end:])


def _match_length(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0


def _sentences(line: str, language: str) -> Iterator[str]:
    """Cut where the segmenter does, without trusting it to keep every character."""
    start = searched = 0
    for sentence in sentencex.segment(language or "en", line) if line else ():
        if (found := line.find(sentence, searched)) >= 0:
            searched = found + len(sentence)
            yield line[start:searched]
            start = searched
    yield line[start:]


def _fitted(text: str, fits: Callable[[str], bool], opens: bool, closes: bool) -> Iterator[Piece]:
    """Halve a long sentence at its strongest break until every part fits."""
    if not has_letter(text):
        yield Piece(text)
        return
    if fits(text):
        yield Piece(text, True, opens, closes)
        return
    middle = len(text) // 2
    # Scripts written without spaces can only be cut between letters.
    start = end = middle
    for pattern in _BREAKS:
        if gaps := [
            gap.span() for gap in pattern.finditer(text) if gap.start() and gap.end() < len(text)
        ]:
            start, end = min(gaps, key=lambda gap: abs(gap[0] - middle))
            break
    if not start:
        yield Piece(text)
        return
    yield from _fitted(text[:start], fits, opens, closes=False)
    yield Piece(text[start:end])
    yield from _fitted(text[end:], fits, opens=False, closes=closes)

"""Emphasis, links and notes inside a sentence, taken off it and put back on its translation."""

import html
import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from seqstudio.data.documents.document import VERBATIM
from seqstudio.data.documents.inline import Mark, Span, find_marks, without_marks

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = '.,;:!?"“”„«»()[]。，、；：！？（）「」،؟।'
_WORD = re.compile(
    rf"{VERBATIM}|[{_UNSPACED}][\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]*"
    rf"|[^\s{re.escape(_PUNCTUATION)}{_UNSPACED}]+(?:[.,:]\w+)*"
)
_ENTITY = re.compile(r"`[^`]*`|(&#?\w{2,8};)")
_EMPHASIS = re.compile(r"[*_~]+|<(?:[biu]|em|strong|su[bp])\d*>")
_POSITION_WEIGHT, _LENGTH_WEIGHT = 0.6, 0.3


@dataclass(frozen=True)
class _Phrase:
    """Marked words of the bare sentence. A lone mark has no `opening`, and follows its word."""

    span: Span
    opening: str
    closing: str
    parent: int
    """The number of the phrase that it lies in, or -1."""
    part: Span
    """Where the marks are, which may be inside a word."""


class InlineMarkup:
    """Emphasis, links and notes inside a sentence, which a model would drop or scatter.

    The sentence is translated bare. Each marked phrase is also translated alone, and its marks go
    round the words of the sentence's translation that are most like it.
    """

    def __init__(self, sentence: str) -> None:
        marks = find_marks(sentence)
        self._bare, places = without_marks(sentence, marks)
        words = [word.span() for word in _WORD.finditer(self._bare)] if marks else []
        self._phrases: list[_Phrase] = []
        for index, mark in enumerate(marks):
            around = [n for n in range(index) if mark.closing[1] <= marks[n].closing[0]]
            self._phrases.append(_phrase(sentence, mark, places, words, max(around, default=-1)))
        # If a sentence has “&” only as an entity, so must its translation.
        entities = {_read(found): found[0] for found in _ENTITY.finditer(self._bare) if found[1]}
        outside = _ENTITY.sub(lambda found: "" if found[1] else found[0], self._bare)
        self._escapes = {ord(c): entities[c] for c in "&<>" if c in entities and c not in outside}
        self.plain = _as_read(self._bare) if marks or entities else sentence
        self.phrases = [_as_read(self._bare[slice(*each.span)]) for each in self._phrases]
        self.phrases = [phrase or self.plain for phrase in self.phrases]

    def apply(self, translation: str, phrases: Sequence[Sequence[str]]) -> str:
        """Put the marks on `translation`, given some translations of each of `self.phrases`."""
        words = [word.span() for word in _WORD.finditer(translation)] if self._phrases else []
        placed: dict[int, Span] = {-1: (0, len(translation))}
        inserts: list[tuple[int, int, int, str]] = []
        # The lone marks come last, as they may lie anywhere but must not split a pair's words.
        for index, phrase in sorted(enumerate(self._phrases), key=lambda each: not each[1].opening):
            within = placed.get(phrase.parent, placed[-1])
            taken = [
                span
                for other, span in placed.items()
                if phrase.opening and other >= 0 and self._phrases[other].parent == phrase.parent
            ]
            free = [word for word in words if within[0] <= word[0] and word[1] <= within[1]]
            options = [*phrases[index], self.phrases[index]]
            span = self._place(phrase, translation, options, free, taken, within)
            if span and not phrase.opening:
                inserts.append(self._lone(phrase, translation, span[1], within, index))
            elif span and (span := self._narrowed(phrase, translation, span)):
                placed[index] = span
                inserts += [
                    (span[0], 2, index, phrase.opening),
                    (span[1], 0, -index, phrase.closing),
                ]
            elif not _EMPHASIS.fullmatch(phrase.opening):
                # A link is not to be lost for want of a place.
                extra = f" {phrase.opening}{options[0]}" if phrase.opening else ""
                inserts.append((len(translation), 3, index, extra + phrase.closing))
        parts, done = [], 0
        for offset, _, _, text in sorted(inserts):
            parts += [translation[done:offset].translate(self._escapes), text]
            done = offset
        return "".join(parts) + translation[done:].translate(self._escapes)

    def _place(
        self,
        phrase: _Phrase,
        text: str,
        options: Sequence[str],
        words: Sequence[Span],
        taken: Sequence[Span],
        within: Span,
    ) -> Span | None:
        """The words of `text` that stand for a phrase."""
        start, end = phrase.span
        outer = self._phrases[phrase.parent].span if phrase.parent >= 0 else (0, len(self._bare))
        is_first = not _WORD.search(self._bare, outer[0], start)
        is_last = not _WORD.search(self._bare, end, outer[1])
        if start == end:
            return within[0], within[0]
        if not _WORD.search(self._bare, start, end):
            signs = re.compile(re.escape(self._bare[start:end])).finditer(text, *within)
            words = [sign.span() for sign in signs]
        elif words and is_last and (is_first or not phrase.opening):
            if phrase.opening and phrase.span == outer:
                return within
            return words[0][0], words[-1][1]
        scale = len(text) / len(self._bare)
        expected = scale * start, scale * end
        matches = (_best_match(text, each, expected, words, taken) for each in options)
        return max(matches, key=lambda match: match[0])[1]

    def _narrowed(self, phrase: _Phrase, text: str, span: Span) -> Span | None:
        """The span of the marks: with the punctuation that they held, or inside their word."""
        (start, end), source = span, self._bare[slice(*phrase.span)]
        before, after = phrase.part[0] - phrase.span[0], phrase.span[1] - phrase.part[1]
        if text[start:end] == source and before >= 0 and after >= 0:
            return start + before, end - after
        if (before > 0 or after > 0) and re.match(r"<su[bp]", phrase.opening):
            return None  # The “st” of “1st” has no counterpart.
        if before < 0 and start and text[start - 1] in _PUNCTUATION:
            start -= 1
        if after < 0 and text[end : end + 1].strip() and text[end] in _PUNCTUATION:
            end += 1
        return start, end

    def _lone(
        self, phrase: _Phrase, text: str, offset: int, within: Span, index: int
    ) -> tuple[int, int, int, str]:
        """Where a lone mark goes: after its word, and after what came between the two."""
        between = self._bare[phrase.span[1] : phrase.part[0]]
        while between.strip() and offset < within[1] and text[offset] in _PUNCTUATION:
            offset += 1
        is_break = phrase.closing.lower().startswith("<br")
        is_spaced = between.endswith(" ") or is_break
        if is_spaced and text[offset : offset + 1] == " ":
            spaced_after = self._bare.startswith(" ", phrase.part[0]) and not is_break
            return offset + 1, 1, index, phrase.closing + " " * spaced_after
        # Inside a pair, it comes before the closing mark.
        order = -1 if phrase.parent >= 0 and offset == within[1] else 1
        return offset, order, index, f" {phrase.closing}" if is_spaced else phrase.closing


def _phrase(
    sentence: str, mark: Mark, places: Sequence[int], words: Sequence[Span], parent: int
) -> _Phrase:
    start, end = bisect_left(places, mark.opening[0]), bisect_left(places, mark.closing[0])
    opening, closing = sentence[slice(*mark.opening)], sentence[slice(*mark.closing)]
    own = [word for word in words if word[0] < end and start < word[1]] if mark.is_pair else []
    if own:
        return _Phrase((own[0][0], own[-1][1]), opening, closing, parent, (start, end))
    if mark.is_pair and start < end:  # Round punctuation alone.
        return _Phrase((start, end), opening, closing, parent, (start, end))
    before = [word for word in words if word[0] < start][-1:] or [(0, 0)]
    return _Phrase(before[0], "", opening + closing, parent, (start, start))


def _read(entity: re.Match[str]) -> str:
    return html.unescape(entity[0]) if entity[1] else entity[0]


def _as_read(text: str) -> str:
    """Bare text with its entities read, and without the spaces that marks have left."""
    return " ".join(_ENTITY.sub(_read, text).split())


def _best_match(
    text: str,
    phrase: str,
    expected: tuple[float, float],
    words: Sequence[Span],
    taken: Sequence[Span],
) -> tuple[float, Span | None]:
    """The score and span of the free words that are most like `phrase`, and like `expected`."""
    phrase = phrase.strip(_PUNCTUATION + " ") or phrase
    size, wanted = len(_WORD.findall(phrase)), _ngrams(phrase)
    spans = (
        (first[0], last[1])
        for length in range(max(size - 2, 1), size + 2)
        for first, last in zip(words, words[length - 1 :], strict=False)
    )

    def similarity(span: Span) -> float:
        own = _ngrams(text[span[0] : span[1]])
        shared = 2 * len(own & wanted) / (len(own) + len(wanted))
        distance = abs(sum(span) - sum(expected)) / 2 / len(text)
        stretch = abs(math.log((span[1] - span[0]) / (expected[1] - expected[0])))
        return shared - _POSITION_WEIGHT * distance - _LENGTH_WEIGHT * stretch

    free = (s for s in spans if all(s[1] <= other[0] or other[1] <= s[0] for other in taken))
    return max(((similarity(span), span) for span in free), default=(-1.0, None))


def _ngrams(text: str) -> set[str]:
    """A text's runs of three letters, and its single characters where each is a word."""
    padded = f" {text.casefold()} "
    trigrams = {padded[start : start + 3] for start in range(len(text))}
    return trigrams | set(re.findall(f"[{_UNSPACED}]", text))

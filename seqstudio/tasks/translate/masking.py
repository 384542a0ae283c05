"""What must come through a translation as given: addresses, foreign script, values and terms.

Each is a span of the sentence. Masking swaps it for a placeholder, which the model copies.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from seqstudio.data.documents.document import VERBATIM
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.models.translation import TAUGHT_PLACEHOLDERS, Placeholders

# Emoji and other symbols, with the joiners and modifiers that bind them.
_SYMBOLS = r"[\u2190-\u2211\u2213-\u2bff\ufe0f\ue000-\uf8ff\U0001f000-\U0001faff]"
_FIXED = re.compile(rf"{VERBATIM}|{_SYMBOLS}(?:{_SYMBOLS}|\u200d)*")
_WORD_OR_MARK = re.compile(r"[^\W\d]+|\S")
# A word may take an ending of this many letters, and lose as many of its own to it.
_MAX_ENDING, _MIN_STEM = 2, 4


class Span(NamedTuple):
    """A part of a sentence, and what stands for it in the translation."""

    start: int
    end: int
    output: str
    is_amount: bool = False


class Term(NamedTuple):
    """An entry of the glossary, where a sentence has it."""

    span: Span
    ending: str
    """Such as a plural's. The target's own ending is unknown, so such a term cannot be masked."""


def fixed_spans(sentence: str) -> list[Span]:
    """Its addresses, code and symbols."""
    return [Span(*found.span(), found[0]) for found in _FIXED.finditer(sentence)]


def foreign_spans(sentence: str, unseen: Collection[str], language: str) -> list[Span]:
    """Its words with a letter that the model cannot read; without spaces, just those letters."""
    if not unseen:
        return []
    pieces = re.finditer(r"[A-Za-zÀ-ž]+|\S" if is_unspaced(language) else _WORD_OR_MARK, sentence)
    return [
        Span(*found.span(), found[0], not found[0].isalpha() and found[0] in "$€£¥")
        for found in pieces
        if any(letter in unseen for letter in found[0])
    ]


def apart(*groups: Iterable[Span]) -> list[Span]:
    """The spans in order, without those that overlap one given earlier."""
    kept: list[Span] = []
    for span in chain(*groups):
        if not overlaps(span.start, span.end, kept):
            kept.append(span)
    return sorted(kept)


def overlaps(start: int, end: int, spans: Iterable[Span]) -> bool:
    """Whether that part of a sentence shares a character with any of the spans."""
    return any(start < span.end and span.start < end for span in spans)


def mask(
    sentence: str, spans: Sequence[Span], placeholders: Placeholders, inline: Sequence[Span] = ()
) -> tuple[str, dict[str, str]] | None:
    """The sentence with placeholders, and what each stands for. None if there are too few.

    Spans that are `inline` give way to their output instead, for the model to copy.
    """
    merged: list[Span] = []
    for span in spans:
        if merged and not (gap := sentence[merged[-1].end : span.start]).strip():
            last = merged.pop()
            output, is_amount = last.output + gap + span.output, last.is_amount and span.is_amount
            span = Span(last.start, span.end, output, is_amount)
        merged.append(span)
    originals, swaps = dict[str, str](), list(inline)
    for span in merged:
        kind = placeholders.numbers if span.is_amount else placeholders.names
        # A placeholder that the sentence itself holds could not be told from ours.
        if not (free := [m for m in kind if m not in originals and m not in sentence]):
            return None
        originals[free[0]] = span.output
        swaps.append(span._replace(output=free[0]))
    for start, end, text, _ in sorted(swaps, reverse=True):
        sentence = sentence[:start] + text + sentence[end:]
    return sentence, originals


def unmask(translation: str, originals: Mapping[str, str]) -> tuple[str, list[str]]:
    """The translation with each original back once, and those whose place the model lost.

    These go at the end.
    """
    waiting = dict(originals)

    def as_given(found: re.Match[str]) -> str:
        """A model may write 7301 as 7,301, or in the digits of another script."""
        number = str(int(re.sub(r"\D", "", found[0])))
        return number if number in originals else found[0]

    def put_back(found: re.Match[str]) -> str:
        piece = waiting.pop(found[2], None)
        return "" if piece is None else found[1] + piece

    translation = re.sub(r"(?<!\d)\d[.,\s]?\d{3}(?!\d)", as_given, translation)
    any_placeholder = "|".join(chain(*TAUGHT_PLACEHOLDERS, originals))
    text = re.sub(f"( ?)({any_placeholder})", put_back, translation).strip()
    return " ".join(filter(None, [text, *waiting.values()])), list(waiting.values())


class Terms:
    """A glossary, as it is looked for in sentences and their translations."""

    def __init__(self, glossary: Mapping[str, str], languages: Pair) -> None:
        self._source, self._target = languages
        longest_first = sorted(filter(str.strip, glossary), key=len, reverse=True)
        self._entries = [(_folded(term), term, glossary[term]) for term in longest_first]

    def find(self, sentence: str) -> list[Term]:
        """The terms in a sentence. Of two that overlap, the longer counts."""
        folded, terms = _folded(sentence), list[Term]()
        for key, source, target in self._entries:
            if key not in folded:
                continue
            # Apple is not an apple, nor IT it.
            exact = source == target or source.isupper()
            spellings = (source, source.upper()) if exact else (source,)
            for found in self._pattern(spellings, exact).finditer(sentence):
                start, end = found.span("term")
                if not overlaps(start, end, (each.span for each in terms)):
                    output = found["term"] if source == target else target
                    if not exact and found[0][0].islower() and source[0].isupper():
                        output = self._lower_case(output)
                    terms.append(Term(Span(start, end, output), found["ending"]))
        return terms

    def missing(self, terms: Sequence[Term], translation: str) -> list[Term]:
        """Those that the translation lacks. It may give their words other endings."""
        lost = []
        for term in terms:
            pattern = r"\s+".join(map(self._with_any_ending, term.span.output.split()))
            if not _is_run_on(self._target):
                pattern = rf"(?<!\w){pattern}(?!\w)"
            translation, count = re.subn(pattern, " ", translation, count=1, flags=re.IGNORECASE)
            if not count:
                lost.append(term)
        return lost

    def _pattern(self, spellings: Sequence[str], exact: bool) -> re.Pattern[str]:
        term = re.sub("['’]", "['’]", "|".join(map(re.escape, spellings)))
        flags = re.NOFLAG if exact else re.IGNORECASE
        if _is_run_on(self._source):
            return re.compile(rf"(?<![A-Za-z])(?P<term>{term})(?P<ending>)(?![A-Za-z])", flags)
        endings = "e?s" if self._source == "en" else rf"[^\W\d]{{1,{_MAX_ENDING}}}"
        ending = f"(?:{endings})?" if len(spellings[0]) >= _MIN_STEM else ""
        return re.compile(rf"(?<!\w)(?P<term>{term})(?P<ending>{ending})(?!\w)", flags)

    def _with_any_ending(self, word: str) -> str:
        if not (word.isalpha() and word[1:].islower()) or len(word) < _MIN_STEM:
            return re.sub("['’]", "['’]", re.escape(word))
        if self._target == "en":
            return f"{word[:-1]}(?:{word[-1]}(?:e?s)?|ies)"
        stem = word[: max(len(word) - _MAX_ENDING, _MIN_STEM)]
        return rf"{stem}[^\W\d]{{0,{len(word) - len(stem) + _MAX_ENDING}}}"

    def _lower_case(self, term: str) -> str:
        """A term without the capital that a spreadsheet gave its cell."""
        is_plain = term[1:].islower() and self._target != "de"
        return term[0].lower() + term[1:] if is_plain else term


def _is_run_on(language: str) -> bool:
    """Whether a word may touch the next, as it does a particle in Korean."""
    return is_unspaced(language) or language == "ko"


def _folded(text: str) -> str:
    return text.casefold().replace("’", "'")

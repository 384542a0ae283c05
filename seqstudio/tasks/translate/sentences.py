"""Sentences through one engine, so that none is lost, cut short or looped, and values are kept.

A model first gets a sentence as plainly as it can read it, which gives the best grammar. Values and
glossary terms that it then loses are written into the source for it to copy, and at last masked.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.documents.document import VERBATIM
from seqstudio.data.languages import is_unspaced
from seqstudio.data.text import has_letter, tidy
from seqstudio.models.translation import AttentionMap, Engine, Hypothesis
from seqstudio.tasks.translate.lengths import length_error
from seqstudio.tasks.translate.masking import (
    Span,
    Terms,
    apart,
    fixed_spans,
    foreign_spans,
    mask,
    overlaps,
    unmask,
)
from seqstudio.tasks.translate.values import (
    find_values,
    locales,
    lost_values,
    mend_separators,
    written,
)

_PLAIN = str.maketrans("„“”«»‹›‚‘’´–—‐‑−", '"""""""\'\'\'\'-----', "¿¡") | {ord("…"): "..."}

_MAX_HEADING_WORDS = 3
_BREAKS = (re.compile(r"(?<=[;:.!?])\s+"), re.compile(r"(?<=[,–—])\s+"), re.compile(r"\s+"))
_MIN_WORDS_TO_HALVE = 8
_MAX_MAP_TOKENS = 150
_REPETITION = re.compile(r"\b(\w+(?:\W+\w+){0,4}?)(?:\W+\1\b){2,}", re.IGNORECASE)

# Models learned from encyclopedias to follow a name with “(in English)” or the like.
_ADDED_REMARK = re.compile(r"(?<=\w) ?\([^()]{4,30}\)(?=\.?$)")
_LETTERS_A_TOKEN = 4
_PLURAL_IN_S = ("ca", "en", "es", "fr", "gl", "pt")
# An article comes before the term that it agrees with, so a search must keep both open.
_RETRY_BEAM = 4

_NO_OUTPUT = "left untranslated, as the model gave no output"
_TOO_LONG = "left untranslated, as it is too long and has no place to cut"
_UNREADABLE = "left untranslated, as the model cannot read these letters"


class Candidates(NamedTuple):
    """The translations of a sentence, the best first. Where there is none, the sentence itself."""

    texts: list[str]
    problem: str = ""
    """What is surely wrong with the best: it is untranslated, or a value or a term is lost."""
    best: Hypothesis | None = None
    """The engine's own output behind the best. Of a sentence cut in parts, the least sure part."""


@dataclass(frozen=True)
class _Input:
    """A sentence as the engine is given it."""

    text: str
    originals: dict[str, str]
    tokens: int


@dataclass(frozen=True, order=True)
class _Output:
    """A hypothesis with all put back. Outputs sort by what they lost."""

    faults: int
    length_error: float
    text: str = field(compare=False)
    lost: frozenset[Span] = field(compare=False)
    problem: str = field(compare=False)
    hypothesis: Hypothesis = field(compare=False)


class _Sentence:
    """A sentence with all that must come through, and the attempts that were made at it."""

    def __init__(self, engine: Engine, given: str, terms: Terms) -> None:
        self._engine, self._glossary, self.given = engine, terms, given
        self._languages = engine.source, engine.target
        text = tidy(given)
        for letter in engine.unseen(text):
            if not engine.unseen(plain := letter.translate(_PLAIN)):
                text = text.replace(letter, plain)
        if " & " in text and (not engine.reads_numbers or engine.unseen("&")):
            names, word = [term.span for term in terms.find(text)], _word_for_and(engine.source)
            text = re.sub(
                "(?<= )&(?= )", lambda m: "&" if overlaps(m.start(), m.end(), names) else word, text
            )
        self.text, fixed = text, fixed_spans(text)
        self._terms = [t for t in terms.find(text) if not overlaps(*t.span[:2], fixed)]
        taken = [*fixed, *(term.span for term in self._terms)]
        found = find_values(text, engine.source)
        self._values = {
            Span(each.start, each.end, written(each, self._languages), is_amount=True): each
            for each in found
            if not overlaps(each.start, each.end, taken)
        }
        self._forcible = {*self._values, *(t.span for t in self._terms if not t.ending)}
        foreign = foreign_spans(text, set(engine.unseen(text)), engine.source)
        unreadable = [span for span in self._forcible if overlaps(*span[:2], foreign)]
        # A model that cannot copy a number cannot copy a word either.
        uncopied = () if engine.reads_numbers else sorted(self._forcible)
        self._masked = apart(fixed, unreadable, uncopied, foreign)
        self._tried: set[Span] = set()
        self._inline: list[Span] = []
        self._lowered: list[str] = []
        self.outputs: list[_Output] = []

    def input(self) -> _Input | None:
        """The next attempt, or None if it is too long or has too much to mask."""
        engine = self._engine
        if not (masking := mask(self.text, self._masked, engine.placeholders, self._inline)):
            return None
        masked, originals = masking
        usual = _as_sentence(self._without_shouting(masked, originals), not engine.reads_headings)
        text = masked if engine.unseen(usual) else usual
        tokens = engine.count_tokens(text)
        return _Input(text, originals, tokens) if tokens <= engine.max_tokens else None

    def add(self, given: _Input, hypotheses: Iterable[Hypothesis]) -> bool:
        """Take the engine's answer. Returns whether another attempt could do better."""
        outputs = [self._output(given, each) for each in hypotheses if each.text.strip()]
        self.outputs = sorted([*self.outputs, *(each for each in outputs if each.text)])
        if not (outputs and self.outputs and self.outputs[0].faults):
            return False
        before, lost = (self._masked, self._inline), min(outputs).lost
        fresh = lost - self._tried
        self._tried |= lost
        copies = [copy for span in sorted(fresh) if (copy := self._copy_of(span))]
        unmasked = [span for span in lost & self._forcible if not overlaps(*span[:2], copies)]
        # Where a number's placeholder is lost, a name's may not be.
        kept = [s._replace(is_amount=False) if s in lost else s for s in self._masked]
        self._masked = apart(kept, sorted(unmasked))
        self._inline = [s for s in (*self._inline, *copies) if not overlaps(*s[:2], self._masked)]
        return (self._masked, self._inline) != before

    def _copy_of(self, span: Span) -> Span | None:
        """What to write into the source for the model to copy, if that could help."""
        if not self._engine.reads_numbers or self._engine.unseen(span.output):
            return None
        ending = next((term.ending for term in self._terms if term.span == span), "")
        if ending:
            is_plural = ending.endswith("s") and self._engine.source in _PLURAL_IN_S
            return (
                Span(span.start, span.end + len(ending), f"{span.output}s") if is_plural else None
            )
        return span if span.output != self.text[span.start : span.end] else None

    def candidates(self) -> Candidates:
        if not self.outputs:
            return Candidates([self.given], _NO_OUTPUT)
        best = self.outputs[0]
        texts = dict.fromkeys(each.text for each in self.outputs)
        return Candidates(list(texts), best.problem, best.hypothesis)

    def unchanged(self) -> Candidates:
        """The result where all of it is masked: only its terms and values change."""
        text = self.text
        for span in sorted(self._forcible, reverse=True):
            text = text[: span.start] + span.output + text[span.end :]
        rest = [span for span in self._masked if span not in self._forcible]
        is_foreign = _has_words(" ".join(span.output for span in rest))
        return Candidates(
            [text if self._forcible else self.given], _UNREADABLE if is_foreign else ""
        )

    def _output(self, given: _Input, hypothesis: Hypothesis) -> _Output:
        text = hypothesis.text.upper() if self.text.isupper() and self._lowered else hypothesis.text
        text, misplaced = unmask(text, given.originals)
        text = self._as_source(text, hypothesis.text)
        values = list(self._values.values())
        text = mend_separators(values, text, self._languages)
        changed = lost_values(values, text, self._engine.target)
        missing = self._glossary.missing(self._terms, text)
        faults = {
            "{} may be changed or lost": [value.text for value in changed],
            "the glossary’s {} is missing": [term.span.output for term in missing],
            "{} lost its place, and was put at the end": [
                m for m in misplaced if re.search(r"\w", m)
            ],
        }
        problem = "; ".join(
            wording.format(listed([f"“{each}”" for each in own], most=3))
            for wording, own in faults.items()
            if own
        )
        lost = {span for span, value in self._values.items() if value in changed}
        lost |= {term.span for term in missing}
        count = len(lost) + len(misplaced)
        lost |= {span for span in self._masked if any(span.output in m for m in misplaced)}
        error = abs(length_error(self.text, text, self._languages))
        return _Output(count, error, text, frozenset(lost), problem, hypothesis)

    def _without_shouting(self, text: str, placeholders: Collection[str]) -> str:
        """The text with its words in capitals as the model knows them. NATO stays; NOT does not."""
        count, self._lowered = self._engine.count_tokens, []
        throughout = self.text.isupper() and " " in self.text

        def usual(found: re.Match[str]) -> str:
            word = found[0]
            if not word.isupper() or not word.isalpha() or word in placeholders:
                return word
            known = min(word.lower(), word.capitalize(), key=count)
            most = min(math.ceil(len(word) / _LETTERS_A_TOKEN), count(word) - 1)
            if not throughout and (len(word) < 3 or count(known) > most):
                return word
            self._lowered.append(word)
            return known

        return re.sub(r"\w{2,}", usual, text)

    def _as_source(self, text: str, output: str) -> str:
        """The translation with the capitals and the ending that the source had."""
        sentence = self.text
        first = sentence.split(" ")[0]
        plain_terms = tuple(
            span.output
            for span, _ in self._terms
            if span.output.islower() and span.output != sentence[span.start : span.end]
        )
        if first.islower() and text.split(" ")[0].rstrip(".") == first.capitalize():
            text = first + text[len(first) :]  # It came through, so it is a name such as npm.
        elif sentence[0].isupper() and (
            output.split(" ")[0].islower() or text.startswith(plain_terms)
        ):
            text = text[:1].upper() + text[1:]
        for word in self._lowered:
            text = re.sub(rf"\b{word}\b", word, text, flags=re.IGNORECASE)
        if not _REPETITION.search(sentence):
            text = _REPETITION.sub(r"\1", text)
        if sentence.isalpha():  # Given one word, a model may say it twice.
            text = re.sub(r"^(\w+)[, ]+\1\b", r"\1", text, flags=re.IGNORECASE)
        if not re.search("[()（）]", sentence) and len(sentence.split()) < _MIN_WORDS_TO_HALVE:
            text = _ADDED_REMARK.sub("", text)
        if sentence[-1:].isalnum() and text.endswith((".", "。")) and not text.endswith(".."):
            text = text[:-1]
        if sentence.endswith("!") and re.search(r"\w{3}\.$", text):
            text = text[:-1] + "!"
        return text


def translate_sentences(
    engine: Engine,
    sentences: Sequence[str],
    beam: int,
    monitor: Monitor,
    glossary: Mapping[str, str] | None = None,
) -> list[Candidates]:
    """The candidates for each sentence. One that is left as it was comes with the reason."""
    terms = Terms(glossary or {}, (engine.source, engine.target))
    return _translate(engine, sentences, beam or engine.default_beam, terms, monitor)


def attention_map(
    engine: Engine, sentence: str, translation: str, monitor: Monitor
) -> AttentionMap | None:
    """The engine's attention over a sentence and its translation, if it can show one."""
    given = _Sentence(engine, sentence, Terms({}, (engine.source, engine.target))).input()
    if not given or max(given.tokens, engine.count_tokens(translation)) > _MAX_MAP_TOKENS:
        return None
    for placeholder, piece in given.originals.items():
        translation = translation.replace(piece, placeholder, 1)
    if not (found := engine.attention(given.text, translation, monitor)):
        return None

    def shown(word: str) -> str:
        return unmask(word, {m: piece for m, piece in given.originals.items() if m in word})[0]

    return replace(found, source=[*map(shown, found.source)], target=[*map(shown, found.target)])


def _translate(
    engine: Engine, sentences: Sequence[str], beam: int, terms: Terms, monitor: Monitor
) -> list[Candidates]:
    results, attempts, to_cut = dict[str, Candidates](), dict[_Sentence, _Input](), set[str]()
    for text in dict.fromkeys(sentences):
        sentence = _Sentence(engine, text, terms)
        if (given := sentence.input()) is None:
            to_cut.add(text)
            results[text] = Candidates([text], _TOO_LONG if _has_words(text) else "")
        elif has_letter(unmask(given.text, dict.fromkeys(given.originals, ""))[0]):
            attempts[sentence] = given
        else:
            results[text] = sentence.unchanged()
    suspect = set[str]()
    while attempts:
        waiting, attempts = attempts, {}
        for batch in _batches(waiting, engine.batch_tokens):
            width = max(beam, _RETRY_BEAM) if batch[0].outputs else beam
            found = engine.decode([waiting[each].text for each in batch], width, monitor)
            for sentence, hypotheses in zip(batch, found, strict=True):
                if sentence.add(waiting[sentence], hypotheses) and (given := sentence.input()):
                    attempts[sentence] = given
                    continue
                results[sentence.given] = sentence.candidates()
                is_long = len(sentence.text.split()) >= _MIN_WORDS_TO_HALVE
                if is_long and any(each.length_error for each in sentence.outputs[:1]):
                    suspect.add(sentence.given)
    if halves := {text: cut for text in sorted(to_cut | suspect) if (cut := _halve(text))}:
        parts = [text for left, _, right in halves.values() for text in (left, right)]
        done = iter(_translate(engine, parts, beam, terms, monitor))
        for text, cut in halves.items():
            joined = _join(cut, next(done), next(done), engine.target)
            whole_error, joined_error = (
                abs(length_error(text, each.texts[0], (engine.source, engine.target)))
                for each in (results[text], joined)
            )
            if text in to_cut or joined_error < whole_error:
                results[text] = joined
    return [results[text] for text in sentences]


def _has_words(sentence: str) -> bool:
    """Whether it holds more than addresses, code and the like, which stay as they are."""
    return has_letter(re.sub(VERBATIM, "", sentence))


def _word_for_and(language: str) -> str:
    return locales(language)[0].list_patterns["standard"]["2"].format("", "").strip()


def _as_sentence(text: str, with_stop: bool) -> str:
    """The text as training sentences are written."""
    words = text.split()
    bare = with_stop and len(words) <= _MAX_HEADING_WORDS and text[-1:].isalnum()
    opening = text[:1].upper() if words and words[0].islower() else text[:1]
    return opening + text[1:] + ("." if bare else "")


def _batches(inputs: Mapping[_Sentence, _Input], most_tokens: int) -> list[list[_Sentence]]:
    batches: list[list[_Sentence]] = []
    for sentence in sorted(inputs, key=lambda each: inputs[each].tokens):
        if not batches or (len(batches[-1]) + 1) * inputs[sentence].tokens > most_tokens:
            batches.append([])
        batches[-1].append(sentence)
    return batches


def _halve(text: str) -> tuple[str, str, str] | None:
    """The left part, the gap and the right part, at the strongest break not near an end."""
    middle = len(text) // 2
    for pattern in _BREAKS:
        reach = middle if pattern is _BREAKS[-1] else 0.7 * middle
        gaps = [gap.span() for gap in pattern.finditer(text, 1, len(text) - 1)]
        if gaps := [gap for gap in gaps if abs(gap[0] - middle) <= reach]:
            start, end = min(gaps, key=lambda gap: abs(gap[0] - middle))
            return text[:start], text[start:end], text[end:]
    # Scripts written without spaces can only be cut between letters. Any other such run stays.
    return (text[:middle], "", text[middle:]) if middle and _has_no_spaces(text) else None


def _has_no_spaces(text: str) -> bool:
    wide = sum(unicodedata.east_asian_width(c) == "W" for c in text)
    return 2 * wide > len(text) or any("\u0e00" <= c <= "\u0eff" for c in text)


def _join(
    cut: tuple[str, str, str], first: Candidates, second: Candidates, language: str
) -> Candidates:
    """The candidates for a sentence, from those for its two halves."""
    left, gap, right = cut
    gap = "" if is_unspaced(language) else gap or " "
    endings = chain(second.texts, repeat(second.texts[0]))
    texts = [
        _as_opening(left, opening) + gap + _as_continuation(right, ending, language)
        for opening, ending in zip(first.texts, endings, strict=False)
    ]
    scored = filter(None, (first.best, second.best))
    weaker = min(scored, key=lambda each: each.log_prob, default=None)
    return Candidates(texts, first.problem or second.problem, weaker)


def _as_opening(source: str, translation: str) -> str:
    """The translation of a first half, without the full stop that the model gave it."""
    ending = source[-1]
    if ending.isalnum() or ending in ",;:":
        return translation.rstrip(".,;:") + ("" if ending.isalnum() else ending)
    return translation


def _as_continuation(source: str, translation: str, language: str) -> str:
    first_word = translation.split(" ")[0].strip(",.")
    is_i = language == "en" and first_word.split("'")[0] == "I"
    if not source[0].islower() or is_i or first_word in source or first_word[1:2].isupper():
        return translation
    return translation[0].lower() + translation[1:]

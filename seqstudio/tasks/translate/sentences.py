"""Sentences through one engine, so that none is lost, cut short or looped.

Addresses, numbers and foreign script are masked: each is swapped for a placeholder, which the model
copies to the right place.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import NamedTuple

from seqstudio.core.jobs import Monitor
from seqstudio.data.documents.document import VERBATIM
from seqstudio.data.languages import is_unspaced
from seqstudio.data.text import has_letter, tidy
from seqstudio.models.translation import (
    TAUGHT_PLACEHOLDERS,
    AttentionMap,
    Engine,
    Hypothesis,
    Placeholders,
)

NUMBER = r"\d+(?:[.,:/-]\d+)*"
# Emoji and other symbols, with the joiners and modifiers that bind them.
_SYMBOLS = r"[\u2190-\u2bff\ufe0f\u200d\ue000-\uf8ff\U0001f000-\U0001faff]+"
_PIECE = re.compile(rf"(?P<fixed>{VERBATIM}|{_SYMBOLS})|(?P<number>{NUMBER}|[$€£¥])|[^\W\d]+|\S")
_AMOUNT = re.compile(r"[\d.,:/$€£¥ -]+")
_PLAIN = str.maketrans("„“”«»‹›‚‘’´–—‐‑−", '"""""""\'\'\'\'-----', "¿¡") | {ord("…"): "..."}

_BATCH_TOKENS = 768
_MAX_HEADING_WORDS = 3
_BREAKS = (re.compile(r"(?<=[;:.!?])\s+"), re.compile(r"(?<=[,–—])\s+"), re.compile(r"\s+"))
# Of a translation's length to its source's. Short ones vary freely, hence the slack.
_MIN_RATIO, _MAX_RATIO, _SLACK = 0.64, 1.9, 20
_MIN_WORDS_TO_HALVE = 8
_MAX_MAP_TOKENS = 150
_REPETITION = re.compile(r"\b(\w+(?:\W+\w+){0,4}?)(?:\W+\1\b){2,}", re.IGNORECASE)

_NO_OUTPUT = "the model gave no output"
_TOO_LONG = "too long for the model, with no place to cut"
_UNREADABLE = "the model cannot read these letters"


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

    sentence: str
    masked: str
    originals: dict[str, str]
    tokens: int
    numbers_masked: bool


def translate_sentences(
    engine: Engine,
    sentences: Sequence[str],
    beam: int,
    monitor: Monitor,
    glossary: Mapping[str, str] | None = None,
    mask_numbers: bool = False,
) -> list[Candidates]:
    """The candidates for each sentence. One that is left as it was comes with the reason."""
    mask_numbers = mask_numbers or not engine.reads_numbers
    distinct = list(dict.fromkeys(sentences))
    results = {sentence: Candidates([sentence]) for sentence in distinct}
    fitting, too_long = [], []
    for sentence in distinct:
        prepared = _prepare(engine, sentence, mask_numbers)
        if prepared is None or prepared.tokens > engine.max_tokens:
            too_long.append(sentence)
            results[sentence] = Candidates([sentence], _TOO_LONG if _has_words(sentence) else "")
        elif has_letter(unmask(prepared.masked, dict.fromkeys(prepared.originals, ""))):
            fitting.append(prepared)
        elif has_letter("".join(engine.unseen(sentence))) and _has_words(sentence):
            results[sentence] = Candidates([sentence], _UNREADABLE)
    suspect, renumbered = [], []
    for batch in _batches(fitting):
        found = engine.decode(
            [prepared.masked for prepared in batch], beam or engine.default_beam, monitor
        )
        for prepared, outputs in zip(batch, found, strict=True):
            sentence = prepared.sentence
            texts = _ranked(prepared, [each.text for each in outputs])
            results[sentence] = Candidates(
                texts or [sentence], "" if texts else _NO_OUTPUT, outputs[0]
            )
            if not texts:
                continue
            if not prepared.numbers_masked and _lost_numbers(sentence, texts[0]):
                renumbered.append(sentence)
            elif _length_error(sentence, texts[0]) and len(sentence.split()) >= _MIN_WORDS_TO_HALVE:
                suspect.append(sentence)
    if renumbered:
        again = translate_sentences(engine, renumbered, beam, monitor, mask_numbers=True)
        results.update(zip(renumbered, again, strict=True))
    if halves := {s: cut for s in too_long + suspect if (cut := _halve(s))}:
        parts = [text for left, _, right in halves.values() for text in (left, right)]
        done = iter(translate_sentences(engine, parts, beam, monitor, glossary, mask_numbers))
        for sentence, cut in halves.items():
            joined = _join(cut, next(done), next(done), engine.target)
            whole_error = _length_error(sentence, results[sentence].texts[0])
            if sentence in too_long or _length_error(sentence, joined.texts[0]) < whole_error:
                results[sentence] = joined
    return [results[sentence] for sentence in sentences]


def attention_map(
    engine: Engine, sentence: str, translation: str, monitor: Monitor
) -> AttentionMap | None:
    """The engine's attention over a sentence and its translation, if it can show one."""
    prepared = _prepare(engine, sentence, mask_numbers=True)
    if not prepared or max(prepared.tokens, engine.count_tokens(translation)) > _MAX_MAP_TOKENS:
        return None
    for placeholder, piece in prepared.originals.items():
        translation = translation.replace(piece, placeholder, 1)
    if not (found := engine.attention(prepared.masked, translation, monitor)):
        return None
    table = str.maketrans(prepared.originals)
    source, target = ([w.translate(table) for w in side] for side in (found.source, found.target))
    return replace(found, source=source, target=target)


def mask(
    sentence: str, unseen: Callable[[str], list[str]], placeholders: Placeholders, numbers: bool
) -> tuple[str, dict[str, str]] | None:
    """The sentence with placeholders, and what each stands for. None if there are too few."""
    for letter in unseen(sentence):
        if not unseen(plain := letter.translate(_PLAIN)):
            sentence = sentence.replace(letter, plain)
    foreign = set(unseen(sentence))
    spans: list[list[int]] = []
    for piece in _PIECE.finditer(sentence):
        if piece["fixed"] or (numbers and piece["number"]) or not foreign.isdisjoint(piece[0]):
            if spans and not sentence[spans[-1][1] : piece.start()].strip():
                spans[-1][1] = piece.end()
            else:
                spans.append([piece.start(), piece.end()])
    originals: dict[str, str] = {}
    for start, end in spans:
        is_amount = _AMOUNT.fullmatch(sentence, start, end)
        kind = placeholders.numbers if is_amount else placeholders.names
        # A placeholder that the sentence itself holds could not be told from ours.
        if not (free := [m for m in kind if m not in originals and m not in sentence]):
            return None
        originals[free[0]] = sentence[start:end]
    for placeholder, (start, end) in reversed(list(zip(originals, spans, strict=True))):
        sentence = sentence[:start] + placeholder + sentence[end:]
    return sentence, originals


def unmask(translation: str, originals: Mapping[str, str]) -> str:
    """Put each original back once. One whose placeholder the model lost goes at the end."""
    waiting = dict(originals)

    def put_back(found: re.Match[str]) -> str:
        piece = waiting.pop(found[2], None)
        return "" if piece is None else found[1] + piece

    any_placeholder = "|".join(chain(*TAUGHT_PLACEHOLDERS, originals))
    text = re.sub(f"( ?)({any_placeholder})", put_back, translation).strip()
    return " ".join(filter(None, [text, *waiting.values()]))


def _lost_numbers(sentence: str, translation: str) -> bool:
    """Whether digits are missing. Separators and leading zeros change between languages."""
    digits = re.sub(r"\D", "", translation)
    return any(run.lstrip("0") not in digits for run in re.findall(r"[0-9]+", sentence))


def _has_words(sentence: str) -> bool:
    """Whether it holds more than addresses, code and the like, which stay as they are."""
    return has_letter(re.sub(VERBATIM, "", sentence))


def _prepare(engine: Engine, sentence: str, mask_numbers: bool) -> _Input | None:
    """The engine's input, or None if there is more to mask than there are placeholders."""
    if not (masking := mask(tidy(sentence), engine.unseen, engine.placeholders, mask_numbers)):
        return None
    masked, originals = masking
    written = _as_sentence(masked, originals)
    masked = masked if engine.unseen(written) else written
    return _Input(sentence, masked, originals, engine.count_tokens(masked), mask_numbers)


def _as_sentence(text: str, originals: dict[str, str]) -> str:
    """The text as training sentences are written. Given a bare word, a model rambles on."""
    words = text.split()
    if _is_all_capitals(text):
        text = re.sub(r"\w+", lambda w: w[0] if w[0] in originals else w[0].lower(), text)
    bare = len(words) <= _MAX_HEADING_WORDS and text[-1:].isalnum()
    opening = text[:1].upper() if words and words[0].islower() else text[:1]
    return opening + text[1:] + ("." if bare else "")


def _is_all_capitals(text: str) -> bool:
    return text.isupper() and " " in text


def _batches(inputs: list[_Input]) -> list[list[_Input]]:
    batches: list[list[_Input]] = []
    for prepared in sorted(inputs, key=lambda each: each.tokens):
        if not batches or (len(batches[-1]) + 1) * prepared.tokens > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(prepared)
    return batches


def _ranked(prepared: _Input, outputs: Sequence[str]) -> list[str]:
    """The outputs in the model's order, but with those that lost or added something last."""
    sentence, faults = prepared.sentence, dict[str, tuple[bool, float]]()
    first = sentence.split(" ")[0]
    for output in filter(str.strip, outputs):
        text = unmask(output.upper() if _is_all_capitals(sentence) else output, prepared.originals)
        if first.islower() and text.split(" ")[0].rstrip(".") == first.capitalize():
            text = first + text[len(first) :]  # It came through, so it is a name such as npm.
        elif sentence[0].isupper() and output.split(" ")[0].islower():
            text = text[:1].upper() + text[1:]
        if not _REPETITION.search(sentence):
            text = _REPETITION.sub(r"\1", text)
        if sentence[-1:].isalnum() and text.endswith(".") and not text.endswith(".."):
            text = text[:-1]
        lost = any(placeholder not in output for placeholder in prepared.originals)
        lost |= _lost_numbers(sentence, text)
        faults.setdefault(text, (lost, _length_error(sentence, text)))
    return sorted(filter(None, faults), key=faults.__getitem__)


def _length_error(sentence: str, translation: str) -> float:
    """How far the translation's length is outside the usual range."""
    ratio = (_width(translation) + _SLACK) / (_width(sentence) + _SLACK)
    return max(math.log(_MIN_RATIO / ratio), math.log(ratio / _MAX_RATIO), 0.0)


def _width(text: str) -> int:
    """The length in Latin letters, of which a Chinese character takes about three."""
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) == "W" for c in text)
    return len(text) + 2 * wide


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
    return _width(text) > 2 * len(text) or any("\u0e00" <= c <= "\u0eff" for c in text)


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

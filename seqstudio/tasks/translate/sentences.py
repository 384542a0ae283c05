"""Sentences through one engine, so that none is lost, cut short or looped."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import is_unspaced
from seqstudio.data.text import has_letter, tidy
from seqstudio.tasks.translate.carrying import VERBATIM, conceal, lost_numbers, reveal
from seqstudio.tasks.translate.engine import Engine
from seqstudio.tasks.translate.results import Candidates, Gaze

_TOKENS_AT_ONCE = 768
_MOST_WORDS_IN_A_HEADING = 3
_BREAKS = (re.compile(r"(?<=[;:.!?])\s+"), re.compile(r"(?<=[,–—])\s+"), re.compile(r"\s+"))
# Of a translation's length to its source's. Short ones vary freely, hence the slack.
_LEAST_RATIO, _MOST_RATIO, _SLACK = 0.64, 1.9, 20
_LEAST_WORDS_TO_HALVE = 8
_MOST_TOKENS_IN_A_GAZE = 150
_STUTTER = re.compile(r"\b(\w+(?:\W+\w+){0,4}?)(?:\W+\1\b){2,}", re.IGNORECASE)

_NO_OUTPUT = "the model gave no output"
_TOO_LONG = "too long for the model, with no place to cut"
_UNREADABLE = "the model cannot read these letters"


@dataclass(frozen=True)
class _Attempt:
    sentence: str
    marked: str
    carried: dict[str, str]
    tokens: int
    numbers_hidden: bool


def translate_sentences(
    engine: Engine,
    sentences: Sequence[str],
    beam: int,
    monitor: Monitor,
    hide_numbers: bool = False,
) -> list[Candidates]:
    """At least one candidate for each. One that is left as it was comes with the reason."""
    hide_numbers = hide_numbers or not engine.reads_numbers
    distinct = list(dict.fromkeys(sentences))
    results = {sentence: Candidates([sentence]) for sentence in distinct}
    fitting, too_long = [], []
    for sentence in distinct:
        attempt = _prepare(engine, sentence, hide_numbers)
        if attempt is None or attempt.tokens > engine.longest:
            too_long.append(sentence)
            results[sentence] = Candidates([sentence], _TOO_LONG * _has_words(sentence))
        elif has_letter(reveal(attempt.marked, dict.fromkeys(attempt.carried, ""))):
            fitting.append(attempt)
        elif has_letter("".join(engine.unseen(sentence))) and _has_words(sentence):
            results[sentence] = Candidates([sentence], _UNREADABLE)
    unsound, renumbered = [], []
    for batch in _by_length(fitting):
        found = engine.decode([attempt.marked for attempt in batch], beam, monitor)
        for attempt, outputs in zip(batch, found, strict=True):
            sentence = attempt.sentence
            own = _ranked(attempt, outputs)
            results[sentence] = Candidates(own or [sentence], "" if own else _NO_OUTPUT)
            if not own:
                continue
            if not attempt.numbers_hidden and lost_numbers(sentence, own[0]):
                renumbered.append(sentence)
            elif _misfit(sentence, own[0]) and len(sentence.split()) >= _LEAST_WORDS_TO_HALVE:
                unsound.append(sentence)
    if renumbered:
        again = translate_sentences(engine, renumbered, beam, monitor, hide_numbers=True)
        results.update(zip(renumbered, again, strict=True))
    if halves := {s: parts for s in too_long + unsound if (parts := _halve(s))}:
        texts = [text for left, _, right in halves.values() for text in (left, right)]
        done = iter(translate_sentences(engine, texts, beam, monitor, hide_numbers))
        for (sentence, (left, gap, right)), ones, others in zip(
            halves.items(), done, done, strict=True
        ):
            gap = "" if is_unspaced(engine.target) else gap or " "
            pairs = zip_longest(
                ones.texts, others.texts[: len(ones.texts)], fillvalue=others.texts[0]
            )
            joined = [
                _as_opening(left, one) + gap + _as_sequel(right, other, engine.target)
                for one, other in pairs
            ]
            problem = ones.problem or others.problem
            if sentence in too_long or _misfit(sentence, joined[0]) < _misfit(
                sentence, results[sentence].texts[0]
            ):
                results[sentence] = Candidates(joined, problem)
    return [results[sentence] for sentence in sentences]


def gaze_of(engine: Engine, sentence: str, translation: str, monitor: Monitor) -> Gaze | None:
    attempt = _prepare(engine, sentence, hide_numbers=True)
    if (
        not (attempt and engine.attends)
        or max(attempt.tokens, engine.length(translation)) > _MOST_TOKENS_IN_A_GAZE
    ):
        return None
    for marker, piece in attempt.carried.items():
        translation = translation.replace(piece, marker, 1)
    if not (gaze := engine.gaze(attempt.marked, translation, monitor)):
        return None
    shown = str.maketrans(attempt.carried)
    source, target = (
        [word.translate(shown) for word in side] for side in (gaze.source, gaze.target)
    )
    return replace(gaze, source=source, target=target)


def _has_words(sentence: str) -> bool:
    """Addresses, code and the like are meant to stay as they are."""
    return has_letter(re.sub(VERBATIM, "", sentence))


def _prepare(engine: Engine, sentence: str, hide_numbers: bool) -> _Attempt | None:
    """None if it has more to carry than there are markers."""
    if not (hidden := conceal(tidy(sentence), engine.unseen, engine.markers, hide_numbers)):
        return None
    marked, carried = hidden
    written = _as_sentence(marked, carried)
    marked = marked if engine.unseen(written) else written
    return _Attempt(sentence, marked, carried, engine.length(marked), hide_numbers)


def _as_sentence(text: str, carried: dict[str, str]) -> str:
    """Write it as training sentences are written. Given a bare word, a model rambles on."""
    words = text.split()
    if _is_shouted(text):
        text = re.sub(r"\w+", lambda word: word[0] if word[0] in carried else word[0].lower(), text)
    bare = len(words) <= _MOST_WORDS_IN_A_HEADING and text[-1:].isalnum()
    opening = text[:1].upper() if words and words[0].islower() else text[:1]
    return opening + text[1:] + "." * bare


def _is_shouted(text: str) -> bool:
    return text.isupper() and " " in text


def _by_length(attempts: list[_Attempt]) -> list[list[_Attempt]]:
    batches: list[list[_Attempt]] = []
    for attempt in sorted(attempts, key=lambda each: each.tokens):
        if not batches or (len(batches[-1]) + 1) * attempt.tokens > _TOKENS_AT_ONCE:
            batches.append([])
        batches[-1].append(attempt)
    return batches


def _ranked(attempt: _Attempt, outputs: Sequence[str]) -> list[str]:
    """In the model's order, but with those that lost or added something last."""
    sentence, faults = attempt.sentence, dict[str, tuple[bool, float]]()
    for output in filter(str.strip, outputs):
        text = reveal(output.upper() if _is_shouted(sentence) else output, attempt.carried)
        if (
            text.split(" ")[0].rstrip(".") == (first := sentence.split(" ")[0]).capitalize()
            and first.islower()
        ):
            text = first + text[len(first) :]  # It came through, so it is a name such as npm.
        elif sentence[0].isupper() and output.split(" ")[0].islower():
            text = text[:1].upper() + text[1:]
        if not _STUTTER.search(sentence):
            text = _STUTTER.sub(r"\1", text)
        if sentence[-1:].isalnum() and text.endswith(".") and not text.endswith(".."):
            text = text[:-1]
        lost = any(marker not in output for marker in attempt.carried)
        faults.setdefault(text, (lost or lost_numbers(sentence, text), _misfit(sentence, text)))
    return sorted(filter(None, faults), key=faults.__getitem__)


def _misfit(sentence: str, translation: str) -> float:
    """How far the translation's length is outside the usual range."""
    ratio = (_width(translation) + _SLACK) / (_width(sentence) + _SLACK)
    return max(math.log(_LEAST_RATIO / ratio), math.log(ratio / _MOST_RATIO), 0.0)


def _width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes about three."""
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) == "W" for c in text)
    return len(text) + 2 * wide


def _halve(text: str) -> tuple[str, str, str] | None:
    """At its strongest break that is not near an end."""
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


def _as_opening(source: str, translation: str) -> str:
    """The model writes whole sentences; a part of one must not look like a whole."""
    ending = source[-1]
    if ending.isalnum() or ending in ",;:":
        return translation.rstrip(".,;:") + ("" if ending.isalnum() else ending)
    return translation


def _as_sequel(source: str, translation: str, language: str) -> str:
    first_word = translation.split(" ")[0].strip(",.")
    is_i = language == "en" and first_word.split("'")[0] == "I"
    if not source[0].islower() or is_i or first_word in source or first_word[1:2].isupper():
        return translation
    return translation[0].lower() + translation[1:]

"""Whether one translation is probably wrong, and why.

The limits were chosen on the tuning part of benchmarks/translate_doubts.py.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from typing import NamedTuple

from seqstudio.data.documents.document import VERBATIM
from seqstudio.data.languages import language_name
from seqstudio.models.translation import Engine, Hypothesis
from seqstudio.tasks.translate.doubts.names import name_doubt
from seqstudio.tasks.translate.doubts.negation import negation_doubt
from seqstudio.tasks.translate.doubts.number_words import WORD, number_doubt
from seqstudio.tasks.translate.lengths import english_length, length_error
from seqstudio.tasks.translate.sentences import Candidates

_VERBATIM = re.compile(VERBATIM)
_WHOLE_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]{4,}(?![\w'’-])")
# German capitalises every noun, so only the word before it tells one from a name.
_GERMAN_NOUN = re.compile(
    r"\b(?i:d(?:er|ie|as|em|en|es)|(?:[kmds]?ein|unser|ihr|dies)(?:e[mnrs]?)?|[iv]m|zu[mr]|beim) "
    r"([A-ZÄÖÜ][a-zäöüß]{3,})\b(?![ -][A-ZÄÖÜ])"
)
_PUNCTUATION = ".,;:!?\"'“”„‘’«»()[]…。，、！？"
_GAP = "\ufffd"

# A short sentence has many right wordings, so its loss counts for less.
_SLACK_CHARACTERS = 8
# A translation with this probability is never doubted for a lack of confidence.
_LIKELY = 0.25
_MIN_QUOTED_LETTERS = 4
# These five are in multiples of the engine's `max_loss`.
_MAX_WORD_LOSS, _MIN_QUOTED_LOSS, _SURE_WORD_LOSS = 18, 3, 0.4
_CHANGE_RISK, _SIGN_RISK = 1.5, 0.5
_MIN_COVERAGE, _MIN_UNCOVERED_LETTERS = 0.07, 6
_LOW_COVERAGE, _MIN_UNCOVERED_WORDS = 0.2, 5
_MAX_REASONS = 2
_MIN_COPIED_SHARE, _MIN_COPIED_WORDS = 0.75, 2


class Verdict(NamedTuple):
    """What speaks against a translation."""

    reason: str = ""
    """Why it is probably wrong, as a phrase. Empty if it is not."""
    risk: float = 0.0
    """Comparable between engines: the loss in multiples of `max_loss`, and more for each fault."""


def judge(engine: Engine, sentence: str, found: Candidates, terms: Mapping[str, str]) -> Verdict:
    """The verdict on the best candidate. `terms` are those that the glossary forced in it."""
    translation, best = found.texts[0], found.best
    if found.problem and translation == sentence:
        return Verdict(found.problem, float("inf"))
    if best is None:
        return Verdict(found.problem, float(bool(found.problem)))
    source, target = _prose(sentence, terms.keys()), _prose(translation, terms.values())
    languages = engine.source, engine.target
    length = len(translation)
    loss = -best.log_prob * length / (length + _SLACK_CHARACTERS) / engine.max_loss
    changes = [
        found.problem or _copied(engine, source, target),
        *(check(source, target, languages) for check in (negation_doubt, number_doubt, name_doubt)),
    ]
    signs = [
        _untranslated(engine, source, target, best),
        _unknown(engine, source, target),
        _left_out(engine, sentence, translation, best),
    ]
    risk = loss + _CHANGE_RISK * sum(map(bool, changes)) + _SIGN_RISK * sum(map(bool, signs))
    reasons = list(filter(None, changes + signs))[:_MAX_REASONS]
    return Verdict("; ".join(reasons) or _unsure(engine, target, best, loss), risk)


def _prose(text: str, terms: Iterable[str]) -> str:
    """The text without what the model had no say in: addresses, code and forced terms."""
    for term in terms:
        text = re.sub(rf"(?i)(?<![a-z]){re.escape(term)}[a-z]{{0,2}}(?![a-z])", "…", text)
    return _VERBATIM.sub("…", text)


def _copied(engine: Engine, source: str, target: str) -> str:
    """A sentence that came back in its own words, however sure the model was. Names do not tell."""
    own, words = set(WORD.findall(source.casefold())), WORD.findall(target)
    copied = [word for word in words if word.casefold() in own]
    plain = sum(word.islower() for word in copied)
    is_copy = len(copied) >= _MIN_COPIED_SHARE * len(words) and 2 * plain >= len(words)
    if is_copy and plain >= _MIN_COPIED_WORDS and engine.source != engine.target:
        return f"it seems to be still in {language_name(engine.source)}"
    return ""


def _untranslated(engine: Engine, source: str, target: str, best: Hypothesis) -> str:
    """A word that is no name, and was copied in pieces. One that both languages use is whole."""
    if engine.source == engine.target:
        return ""
    kept = set(_WHOLE_WORD.findall(target))
    words = [word for word in _WHOLE_WORD.findall(source) if word in kept and word.islower()]
    if engine.source == "de":
        words += [noun for noun in _GERMAN_NOUN.findall(source) if {noun, noun.lower()} & kept]
    # Alone, as in a heading, a capital does not show a name.
    heading = source.strip(_PUNCTUATION)
    if (
        alone := heading == target.strip(_PUNCTUATION)
        and heading[2:].isalpha()
        and heading.istitle()
    ):
        words.append(heading)
    if not words:
        return ""
    sure = {word for word, loss in _word_losses(best) if loss < _SURE_WORD_LOSS * engine.max_loss}
    copied = (
        word for word in words if word not in sure and (alone or engine.count_tokens(word) > 1)
    )
    return next((f"“{word}” may be left untranslated" for word in copied), "")


def _unknown(engine: Engine, source: str, target: str) -> str:
    """A word that the model has only seen in pieces, unless it came through as a name would."""
    if _GAP in target and _GAP not in source:
        return "the model has no word for a part of it"
    # With no sentence round it, a word in pieces is only guessed at.
    is_alone = source.isalpha() and not engine.reads_headings and engine.count_tokens(source) > 1
    for word in [source] if is_alone else engine.unfamiliar(source):
        if word not in target:
            return f"the model hardly knows the word “{word}”"
    for word in engine.unfamiliar(target):
        if word not in source:
            return f"“{word}” may be an invented word"
    return ""


def _left_out(engine: Engine, sentence: str, translation: str, best: Hypothesis) -> str:
    for part in chain(_uncovered(best), _not_copied(sentence, translation)):
        if part in sentence and part not in translation:
            return f"“{part}” may be left out"
    error = length_error(sentence, translation, (engine.source, engine.target))
    if error < 0:
        return "it is so short that a part may be left out"
    return "it is so long that something may be added" if error else ""


def _uncovered(best: Hypothesis) -> Iterator[str]:
    """The runs of words, and the long words, that had next to no attention."""
    for is_low, group in groupby(best.coverage, key=lambda each: each[1] < _LOW_COVERAGE):
        run = list(group) if is_low else []
        if len(run) >= _MIN_UNCOVERED_WORDS:
            yield " ".join(word for word, _ in run).strip(_PUNCTUATION)
        for word, attention in run:
            if attention < _MIN_COVERAGE and sum(map(str.isalpha, word)) >= _MIN_UNCOVERED_LETTERS:
                yield word.strip(_PUNCTUATION)


def _not_copied(sentence: str, translation: str) -> list[str]:
    """The rest of a line that was copied and not translated, such as a name or an address."""
    own, theirs = set(WORD.findall(sentence.casefold())), translation.casefold()
    if not all(word[0] in own for word in WORD.finditer(theirs)):
        return []
    return [word for word in _WHOLE_WORD.findall(sentence) if word.casefold() not in theirs]


def _unsure(engine: Engine, target: str, best: Hypothesis, loss: float) -> str:
    """Low confidence, in the sentence or in one word. `loss` is in multiples of `max_loss`."""
    if best.words and sum(log_prob for _, log_prob in best.words) > math.log(_LIKELY):
        return ""
    # “The” and “of” tell nobody anything, and a placeholder is not in the text.
    words = (
        (word, own)
        for word, own in _word_losses(best)
        if word in target and english_length(word, engine.target) >= _MIN_QUOTED_LETTERS
    )
    word, word_loss = max(words, key=lambda each: each[1], default=("", 0.0))
    if loss <= 1 and word_loss <= _MAX_WORD_LOSS * engine.max_loss:
        return ""
    stands_out = word_loss > _MIN_QUOTED_LOSS * engine.max_loss
    return f"the model is unsure of “{word}”" if stands_out else "the model is unsure"


def _word_losses(best: Hypothesis) -> Iterator[tuple[str, float]]:
    return ((word.strip(_PUNCTUATION), -log_prob) for word, log_prob in best.words)

"""The terms in a user's pairs, found by what goes with what, and new sentences that use them."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import regex

from seqstudio.data.languages import Pair

WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}]+")
"""In a script without spaces, a letter stands for a word."""
Lexicon = Mapping[str, Collection[str]]
"""For each source word, the words of its translation when it stands alone."""

_MAX_WORDS, _FEW_PAIRS = 4, 100
# Dice's coefficient is 1 for two things that only ever come together.
_WORD_DICE, _TERM_DICE = 0.5, 0.8


class Correction(NamedTuple):
    """One of the user's pairs, with what the untouched model makes of its source."""

    source: str
    reference: str
    output: str

    @property
    def missed(self) -> set[str]:
        """The words that the user wrote and the model did not."""
        return words_of(self.reference) - words_of(self.output)


class Term(NamedTuple):
    """A phrase and the user's translation of it."""

    source: str
    target: str
    follows: frozenset[Pair]
    """The words, such as articles, that came before it on each side."""


def words_of(text: str) -> set[str]:
    """Its words, in lower case."""
    return set(WORD.findall(text.lower()))


def corrected_words(corrections: Sequence[Correction], common: Collection[str]) -> set[str]:
    """The source words that the user translates otherwise than the model does.

    A `common` word is in a corrected sentence by chance too, and so needs more evidence.
    """
    sides = [(words_of(each.source), each.missed) for each in corrections]
    # Among many pairs, most words that come once would be taken for corrections.
    least = 1 if len(corrections) <= _FEW_PAIRS else 2
    return {
        word
        for (word, _), dice, times in _associated(sides, _WORD_DICE)
        if (dice >= _TERM_DICE and times > 2) or (word not in common and times >= least)
    }


def find_terms(corrections: Sequence[Correction], common: Collection[str]) -> list[Term]:
    """The longest phrases that recur together. None starts or ends with a `common` word."""
    phrases = [(_phrases(c.source, common), _phrases(c.reference, common)) for c in corrections]
    times = Counter(phrase for sides in phrases for side in sides for phrase in side)
    sides = [
        (
            {phrase for phrase in sources if times[phrase] > 1},
            {phrase for phrase in targets if times[phrase] > 1 and words_of(phrase) & missed},
        )
        for (sources, targets), missed in zip(phrases, (c.missed for c in corrections), strict=True)
    ]
    found = [each for each in _associated(sides, _TERM_DICE) if each[2] > 1]
    found.sort(key=lambda each: (-each[1], -len("".join(each[0])), each[0]))
    terms: list[Term] = []
    for (source, target), _, _ in found:
        if not any(source in term.source or target in term.target for term in terms):
            follows = ((s[source], t[target]) for s, t in phrases if source in s and target in t)
            terms.append(Term(source, target, frozenset(follows)))
    return terms


def with_terms(
    terms: Sequence[Term],
    general: Sequence[Pair],
    lexicon: Lexicon,
    common: Collection[str],
    count: int,
    draw: random.Random,
) -> list[Pair]:
    """Up to `count` general pairs for each term, with it in the place of one of their words.

    A model that has met a term in only one kind of sentence often loses it in another.
    """
    slots = defaultdict(list)
    for pair in general:
        for follows, spans in _slots(pair, lexicon, common):
            slots[follows].append((pair, spans))
    made = []
    for term in terms:
        fitting = [slot for follows in sorted(term.follows) for slot in slots[follows]]
        for (source, target), (one, other) in draw.sample(fitting, min(count, len(fitting))):
            made.append(
                (
                    source[: one[0]] + term.source + source[one[1] :],
                    target[: other[0]] + term.target + target[other[1] :],
                )
            )
    return made


def _associated(
    sides: Sequence[tuple[set[str], set[str]]], least: float
) -> Iterator[tuple[Pair, float, int]]:
    """What goes together across the sides, with its Dice coefficient and its count."""
    sources, targets, together = Counter[str](), Counter[str](), Counter[Pair]()
    for one, other in sides:
        sources.update(one)
        targets.update(other)
        together.update(product(one, other))
    for (source, target), times in together.items():
        if (dice := 2 * times / (sources[source] + targets[target])) >= least:
            yield (source, target), dice, times


def _phrases(text: str, common: Collection[str]) -> dict[str, str]:
    """Each run of a few words as it is written, with the word before it."""
    words = list(WORD.finditer(text))
    edges = [index for index, word in enumerate(words) if word[0].lower() not in common]
    return {
        text[words[first].start() : words[last].end()]: words[first - 1][0].lower() if first else ""
        for place, first in enumerate(edges)
        for last in edges[place : place + _MAX_WORDS]
        if last - first < _MAX_WORDS
    }


def _slots(
    pair: Pair, lexicon: Lexicon, common: Collection[str]
) -> Iterator[tuple[Pair, tuple[tuple[int, int], tuple[int, int]]]]:
    """Where a word and its translation each stand alone: the words before them, and their spans."""
    sources, targets = (list(_standing_alone(side, common)) for side in pair)
    for before, word in sources:
        own = [each for each in targets if each[1][0].lower() in lexicon[word[0]]]
        if len(own) == 1:
            yield (before, own[0][0]), (word.span(), own[0][1].span())


def _standing_alone(text: str, common: Collection[str]) -> Iterator[tuple[str, regex.Match[str]]]:
    """The uncommon words that are not part of a compound, each with the word before it."""
    words = list(WORD.finditer(text))
    for index, word in enumerate(words):
        if word[0].lower() not in common and not text.startswith(tuple("-'’"), word.end()):
            yield words[index - 1][0].lower() if index else "", word

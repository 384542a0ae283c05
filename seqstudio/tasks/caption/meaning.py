"""Search by meaning: the captions that say what a query does, in other words.

The similarity of whole sentences is not enough: it finds few of the dogs for "puppy", and all the
dogs in snow for "cat in snow". So each word of the query must be found, as itself or by meaning.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import all_on_disk
from seqstudio.models.loader import load
from seqstudio.models.shared import MINILM
from seqstudio.tasks.caption.matching import CAPTION, KEYWORDS, Term, WordIndex
from seqstudio.tasks.caption.words import (
    COLOURS,
    FUNCTION_WORDS,
    NUMBERS,
    is_english,
    singular,
    split_words,
    word_set,
)

# Both limits were chosen on Flickr8k's training captions: benchmarks/caption_search.py --limits.
WORD_LIMIT = 1.03
"""For a word's similarity to a caption, plus that to the nearest of the caption's words."""
SENTENCE_LIMIT = 0.45
"""For a long query's similarity to a caption that has only half of its words."""

_WIDTH = 384
_LONG_QUERY, _MOST_WORDS = 3, 24
_MIN_WORD_SIMILARITY = 0.5
# MiniLM puts these close to their rivals, which nobody who asks for one wants.
_EXACT_WORDS = COLOURS | NUMBERS
_MALE = word_set("man men boy boys guy guys male males gentleman gentlemen father dad")
_FEMALE = word_set("woman women girl girls lady ladies female females mother mom mum")


def meaning_available() -> bool:
    """Whether MiniLM is on this computer. A search never downloads it."""
    return all_on_disk(MINILM.files)


def encode(texts: Sequence[str], monitor: Monitor) -> np.ndarray:
    """A vector of length 1 for each text."""
    return load(MINILM, monitor.quiet()).vectors(texts, monitor.quiet())


def _has_meaning(word: str) -> bool:
    is_word = len(word) > 2 and word.isascii() and word.isalpha()
    return is_word and word not in FUNCTION_WORDS and word not in _EXACT_WORDS


class Meanings(NamedTuple):
    """What a query means for each photo, by the photo's number."""

    similarity: np.ndarray
    matches: set[int]


class MeaningIndex:
    """The vectors of the captions and words of a `WordIndex`, whose keys are small numbers."""

    def __init__(self, words: WordIndex[int]) -> None:
        self._words = words
        self._captions = np.zeros((0, _WIDTH), np.float32)
        self._waiting: dict[int, str] = {}
        self._vocabulary: dict[str, None] = {}
        self._word_vectors = np.zeros((0, _WIDTH), np.float32)

    def put(self, number: int, caption: str) -> None:
        """Give a photo another caption, or none. It has no meaning until its vector is added."""
        if number >= len(self._captions):
            self._captions = np.pad(self._captions, ((0, number // 4 + 1024), (0, 0)))
        self._captions[number] = 0
        self._waiting.pop(number, None)
        if caption and is_english(split_words(caption)):  # MiniLM reads nothing else.
            self._waiting[number] = caption

    def missing(self) -> list[str]:
        """The texts whose vectors it lacks: the words, and then the captions."""
        words = map(singular, self._new_words())
        return list(dict.fromkeys([*words, *self._waiting.values()]))

    def add_vectors(self, vectors: Mapping[str, np.ndarray]) -> None:
        for number, caption in list(self._waiting.items()):
            if caption in vectors:
                self._captions[number] = vectors[caption]
                del self._waiting[number]
        if words := [word for word in self._new_words() if singular(word) in vectors]:
            self._vocabulary |= dict.fromkeys(words)
            new = [vectors[singular(word)] for word in words]
            self._word_vectors = np.concatenate([self._word_vectors, new])

    def find(self, query: str, terms: Sequence[Term], monitor: Monitor) -> Meanings:
        """The photos that have every term, a plain word perhaps only by its meaning."""
        plain = [term for term in terms if term.is_plain and term.words[0] not in FUNCTION_WORDS]
        plain = plain[:_MOST_WORDS]
        words = [term.words[0] for term in plain]
        if not (self._vocabulary and any(map(_has_meaning, words))):
            return Meanings(np.zeros(len(self._captions), np.float32), set())
        similarity = self._captions @ encode([query], monitor)[0]
        found = self.word_scores(words, monitor) >= WORD_LIMIT
        for own, term in zip(found, plain, strict=True):
            own[list(self._words.having([term]))] = True
        share = found.mean(axis=0)
        is_match = share == 1
        if len(plain) >= _LONG_QUERY:
            is_match |= (share >= 0.5) & (similarity >= SENTENCE_LIMIT)
        matches = set(np.flatnonzero(is_match).tolist()) - self._other_sex(words)
        return Meanings(
            similarity, matches & self._words.having(t for t in terms if not t.is_plain)
        )

    def word_scores(self, words: Sequence[str], monitor: Monitor) -> np.ndarray:
        """For each word and photo, the sum that `WORD_LIMIT` is for."""
        # With an article, a word is nearer to the sentences that are about it.
        vectors = encode([*map(singular, words), *(f"a {word}" for word in words)], monitor)
        alone, with_article = np.split(vectors, 2)
        nearest = np.zeros((len(words), len(self._captions)), np.float32)
        vocabulary = list(self._vocabulary)
        for word, own, row in zip(words, nearest, alone @ self._word_vectors.T, strict=True):
            if not _has_meaning(word):
                continue
            near = np.flatnonzero(row >= _MIN_WORD_SIMILARITY)
            for place in sorted(near, key=row.__getitem__):
                own[list(self._words.with_any([vocabulary[place]]))] = row[place]
        return nearest + (self._captions @ with_article.T).T

    def _new_words(self) -> list[str]:
        new = (word for word in self._words.caption_words() if word not in self._vocabulary)
        return list(filter(_has_meaning, new))

    def _other_sex(self, words: Iterable[str]) -> set[int]:
        """The photos of only women, if the words are of only men; and the reverse."""
        asked = [group for group in (_MALE, _FEMALE) if group.intersection(words)]
        if len(asked) != 1:
            return set()
        people, wanted = (
            self._words.with_any(group, (CAPTION, KEYWORDS)) for group in (_MALE | _FEMALE, *asked)
        )
        return people - wanted

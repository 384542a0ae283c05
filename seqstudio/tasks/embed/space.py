"""Words with their vectors, and the questions that they answer."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import listed
from seqstudio.data.vectors import VectorReading
from seqstudio.data.words import words_in
from seqstudio.models.spec import Evaluation, Model
from seqstudio.models.word_vectors import open_vectors
from seqstudio.tasks.embed.settings import Query

_SIGN = re.compile(r"([-+−–])")
_CUTS = (re.compile(r"([+−–]|(?<!\S)-)"), re.compile(r"[\s,;]+"), _SIGN)
_SUGGESTED_FROM, _SUGGESTIONS, _LEAST_LIKENESS = 200_000, 4, 60
# Smooth inverse frequency (Arora et al., 2017), with each frequency estimated from the rank.
_SMOOTHING = 1e-3


class Neighbour(NamedTuple):
    word: str
    similarity: float


class UnknownWordError(UserError):
    def __init__(self, word: str, suggestions: Sequence[str]) -> None:
        hint = (
            f" Did you mean {listed(f'“{each}”' for each in suggestions)}?" if suggestions else ""
        )
        super().__init__(f"These vectors have no word “{word[:60]}”.{hint}")
        self.word, self.suggestions = word, suggestions


class Space(Model[Any, Any]):
    """The words are in order of frequency, as every tool writes them."""

    def __init__(self, words: list[str], vectors: np.ndarray) -> None:
        self.words, self.vectors = words, vectors
        self.norms = np.maximum(np.sqrt(np.einsum("wd,wd->w", vectors, vectors)), 1e-12)
        self._places = dict(zip(words, range(len(words)), strict=True))

    def __len__(self) -> int:
        return len(self.words)

    def find(self, typed: str) -> int | None:
        """As typed if it is there, and otherwise in another case."""
        word = unicodedata.normalize("NFC", typed)
        spellings = (word, word.lower(), word.capitalize(), word.upper())
        others = (each.replace("’", "'").replace(" ", "_") for each in spellings)
        return next((self._places[s] for s in (*spellings, *others) if s in self._places), None)

    def place_of(self, word: str) -> int:
        if (place := self.find(word)) is None:
            raise UnknownWordError(word, self._suggestions(word))
        return place

    def units(self, places: Any) -> np.ndarray:
        return self.vectors[places] / self.norms[places][..., None]

    def parse(self, text: str, top: int = 10) -> Query:
        """A word, or a sum such as king − man + woman. A known word keeps its hyphen."""
        sides: dict[bool, list[str]] = {True: [], False: []}
        adding = True
        for term in self._terms(text.strip()):
            is_sign = bool(_SIGN.fullmatch(term)) and term != text.strip()
            if not is_sign:
                sides[adding].append(term)
            adding = not is_sign or term == "+"
        if not (sides[True] or sides[False]):
            raise UserError("Type a word, or a sum such as king − man + woman.")
        return Query(plus=tuple(sides[True]), minus=tuple(sides[False]), top=top)

    def predict(self, request: Query, monitor: Monitor) -> list[Neighbour]:
        """The words nearest to the query by cosine, its own words left out."""
        plus, minus = (list(map(self.place_of, side)) for side in (request.plus, request.minus))
        point = self.units(plus).sum(axis=0) - self.units(minus).sum(axis=0)
        if (length := np.linalg.norm(point)) < 1e-6:
            raise UserError("Those words cancel out, so nothing is near them.")
        cosines = self.vectors @ (point / length) / self.norms
        cosines[plus + minus] = -np.inf
        top = min(request.top, len(self) - len({*plus, *minus}))
        best = np.argpartition(-cosines, top)[:top]
        return [
            Neighbour(self.words[i], float(cosines[i])) for i in best[np.argsort(-cosines[best])]
        ]

    def similarity(self, one: str, other: str, monitor: Monitor) -> float:
        """The cosine of two words, or of two texts' means, in which common words weigh little."""
        first, second = (self._mean(text, monitor) for text in (one, other))
        return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))

    def evaluate(self, data: Any, monitor: Monitor) -> Evaluation:
        from seqstudio.tasks.embed.scoring import score

        return Evaluation(score(self, data, monitor))

    def _terms(self, text: str, level: int = 0) -> list[str]:
        """Words and signs. The text is cut no further than it takes to find known words."""
        if level == len(_CUTS) or self.find(text) is not None:
            return [text]
        parts = (part.strip() for part in _CUTS[level].split(text))
        return [term for part in parts if part for term in self._terms(part, level + 1)]

    def _mean(self, text: str, monitor: Monitor) -> np.ndarray:
        words = [text.strip()] if self.find(text.strip()) is not None else words_in(text)
        found = [(word, self.find(word)) for word in words]
        places = np.array([place for _, place in found if place is not None], int)
        if not len(places):
            self.place_of(words[0] if words else text.strip())
        if unknown := list(dict.fromkeys(word for word, place in found if place is None)):
            monitor.notice(f"Left out, as the vectors lack them: {listed(unknown)}.")
        shares = 1 / ((places + 1) * np.log(1.78 * len(self)))
        return (_SMOOTHING / (_SMOOTHING + shares)) @ self.units(places)

    def _suggestions(self, word: str) -> list[str]:
        from rapidfuzz import fuzz, process

        found = process.extract(
            word.lower(),
            self.words[:_SUGGESTED_FROM],
            scorer=fuzz.ratio,
            processor=str.lower,
            limit=10 * _SUGGESTIONS,
            score_cutoff=_LEAST_LIKENESS,
        )
        # Of two words about as near in spelling, the commoner is more likely meant.
        ranked = sorted(found, key=lambda each: 2 * np.log(each[2] + 10) - each[1])
        return [each[0] for each in ranked[:_SUGGESTIONS]]


def open_space(name: str, reading: VectorReading, monitor: Monitor) -> Space:
    vectors = open_vectors(name, reading, monitor)
    return Space(vectors.words, vectors.matrix)

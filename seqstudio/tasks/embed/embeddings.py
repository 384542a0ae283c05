"""Words with their vectors: searching, comparing, scoring, exporting and mapping them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial, Progress
from seqstudio.core.paths import atomic, require_new
from seqstudio.core.wording import listed
from seqstudio.data.text import words_in
from seqstudio.data.vectors import VectorReading
from seqstudio.models.spec import Evaluation, Model, Scores
from seqstudio.models.word_vectors import open_vectors
from seqstudio.tasks.embed.settings import Query

if TYPE_CHECKING:
    from seqstudio.data.word_tests import WordTest

_SIGN = re.compile(r"([-+−–])")
_CUTS = (re.compile(r"([+−–]|(?<!\S)-)"), re.compile(r"[\s,;]+"), _SIGN)
_SUGGESTED_FROM, _SUGGESTIONS, _MIN_LIKENESS = 200_000, 4, 60
# Smooth inverse frequency (Arora et al., 2017), with each frequency estimated from the rank.
_SMOOTHING = 1e-3
_COMMONEST_WORDS = 300_000
_BATCH_QUESTIONS = 128
_MIN_RATINGS = 3
_CHUNK_ROWS = 1000
_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "words"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""
_TSNE_DIMENSIONS, _PERPLEXITY = 50, 30
_EARLY_STEPS, _STEPS, _STEPS_BETWEEN_REPORTS = 125, 275, 5
_MIN_TSNE_WORDS, _MIN_FFT_WORDS = 12, 4000
_ANCHORS = 3


class Neighbour(NamedTuple):
    """A word, and its cosine to a query."""

    word: str
    similarity: float


class UnknownWordError(UserError):
    """A word that the vectors lack, with known ones that are spelled like it."""

    def __init__(self, word: str, suggestions: Sequence[str]) -> None:
        hint = (
            f" Did you mean {listed(f'“{each}”' for each in suggestions)}?" if suggestions else ""
        )
        super().__init__(f"These vectors have no word “{word[:60]}”.{hint}")
        self.word, self.suggestions = word, suggestions


class Embeddings(Model[Query, list[Neighbour]]):
    """Words and their vectors, the commonest first, as every tool writes them."""

    def __init__(self, words: list[str], vectors: np.ndarray) -> None:
        self.words, self.vectors = words, vectors
        self.norms = np.maximum(np.sqrt(np.einsum("wd,wd->w", vectors, vectors)), 1e-12)
        self._indices = dict(zip(words, range(len(words)), strict=True))

    def __len__(self) -> int:
        return len(self.words)

    def find(self, typed: str) -> int | None:
        """The index of a word: as typed if it is there, and otherwise in another case."""
        word = unicodedata.normalize("NFC", typed)
        spellings = (word, word.lower(), word.capitalize(), word.upper())
        others = (each.replace("’", "'").replace(" ", "_") for each in spellings)
        return next((self._indices[s] for s in (*spellings, *others) if s in self._indices), None)

    def index_of(self, word: str) -> int:
        """The index of a word, or an `UnknownWordError`."""
        if (index := self.find(word)) is None:
            raise UnknownWordError(word, self._suggestions(word))
        return index

    def units(self, indices: Any) -> np.ndarray:
        """These words' vectors, scaled to length 1."""
        return self.vectors[indices] / self.norms[indices][..., None]

    def parse(self, text: str, top: int = 10) -> Query:
        """The query in a word, or a sum such as king − man + woman. Known words keep hyphens."""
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
        plus, minus = (list(map(self.index_of, side)) for side in (request.plus, request.minus))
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

    def evaluate(self, data: "WordTest", monitor: Monitor) -> Evaluation:
        """Its scores by gensim's conventions: case is ignored, and so is any unknown word's row."""
        words = [word.upper() for word in self.words[:_COMMONEST_WORDS]]
        first = {word: index for index, word in reversed(list(enumerate(words)))}
        if data.ratings:
            return Evaluation(_correlation(self, data, first))
        same_as = np.array([first[word] for word in words])
        return Evaluation(_analogies(self, data, first, same_as, monitor))

    def _terms(self, text: str, level: int = 0) -> list[str]:
        """Words and signs. The text is cut no further than it takes to find known words."""
        if level == len(_CUTS) or self.find(text) is not None:
            return [text]
        parts = (part.strip() for part in _CUTS[level].split(text))
        return [term for part in parts if part for term in self._terms(part, level + 1)]

    def _mean(self, text: str, monitor: Monitor) -> np.ndarray:
        words = [text.strip()] if self.find(text.strip()) is not None else words_in(text)
        found = [(word, self.find(word)) for word in words]
        indices = np.array([index for _, index in found if index is not None], int)
        if not len(indices):
            self.index_of(words[0] if words else text.strip())
        if unknown := list(dict.fromkeys(word for word, index in found if index is None)):
            monitor.notice(f"Left out, as the vectors lack them: {listed(unknown)}.")
        frequencies = 1 / ((indices + 1) * np.log(1.78 * len(self)))
        return (_SMOOTHING / (_SMOOTHING + frequencies)) @ self.units(indices)

    def _suggestions(self, word: str) -> list[str]:
        from rapidfuzz import fuzz, process

        found = process.extract(
            word.lower(),
            self.words[:_SUGGESTED_FROM],
            scorer=fuzz.ratio,
            processor=str.lower,
            limit=10 * _SUGGESTIONS,
            score_cutoff=_MIN_LIKENESS,
        )
        # Of two words about as near in spelling, the commoner is more likely meant.
        ranked = sorted(found, key=lambda each: 2 * np.log(each[2] + 10) - each[1])
        return [each[0] for each in ranked[:_SUGGESTIONS]]


def open_embeddings(name: str, reading: VectorReading, monitor: Monitor) -> Embeddings:
    """The embeddings of the model of that name, or those in the file at that path."""
    vectors = open_vectors(name, reading, monitor)
    return Embeddings(vectors.words, vectors.matrix)


def _correlation(embeddings: Embeddings, test: "WordTest", first: Mapping[str, int]) -> Scores:
    from scipy import stats

    rows = [
        (first[one.upper()], first[other.upper()], rating)
        for one, other, rating in test.ratings
        if one.upper() in first and other.upper() in first
    ]
    _require_covered(len(rows), len(test.ratings), _MIN_RATINGS)
    ones, others, ratings = map(list, zip(*rows, strict=True))
    cosines = (embeddings.units(ones) * embeddings.units(others)).sum(axis=1)
    if len(set(ratings)) == 1 or len(set(cosines)) == 1:
        raise UserError("The known pairs are all equally alike, so there is nothing to correlate.")
    return {
        "spearman": float(stats.spearmanr(ratings, cosines).statistic),
        "pearson": float(stats.pearsonr(ratings, cosines).statistic),
        "covered": len(rows),
        "questions": len(test.ratings),
    }


def _analogies(
    embeddings: Embeddings,
    test: "WordTest",
    first: Mapping[str, int],
    same_as: np.ndarray,
    monitor: Monitor,
) -> Scores:
    """Answer in batches. gensim answers one at a time, only from a file, and cannot be stopped."""
    indices = np.array([[first.get(w.upper(), -1) for w in each[1:]] for each in test.analogies])
    covered = (indices >= 0).all(axis=1)
    _require_covered(int(covered.sum()), len(indices), 1)
    asked, candidates = indices[covered], embeddings.units(slice(len(same_as)))
    right = np.zeros(len(asked), bool)
    for start in monitor.track(range(0, len(asked), _BATCH_QUESTIONS), "Answering analogies"):
        batch = asked[start : start + _BATCH_QUESTIONS]
        a, b, c = (candidates[batch[:, column]] for column in range(3))
        cosines = (b + c - a) @ candidates.T
        cosines[np.arange(len(batch))[:, None], batch[:, :3]] = -np.inf
        for row, (own, question) in enumerate(zip(cosines, batch, strict=True)):
            answer = own.argmax()
            # The question's own words, in another case, are no answer either.
            while same_as[answer] in question[:3] and own[answer] > -np.inf:
                own[answer] = -np.inf
                answer = own.argmax()
            right[start + row] = same_as[answer] == question[3]
    sections = np.array([each[0] for each in test.analogies])
    return {
        "accuracy": float(right.mean()),
        "covered": len(asked),
        "questions": len(indices),
        "sections": {
            name: {
                "right": int(right[sections[covered] == name].sum()),
                "covered": int((sections[covered] == name).sum()),
                "questions": int((sections == name).sum()),
            }
            for name in dict.fromkeys(sections.tolist())
        },
    }


def _require_covered(covered: int, questions: int, minimum: int) -> None:
    if covered < minimum:
        raise UserError(
            f"The vocabulary covers {covered} of the {questions:,} questions, which is too few to "
            "score. Use a test in the language and subject of the vectors."
        )


def write_word2vec(embeddings: Embeddings, file: Path, monitor: Monitor) -> None:
    """Write the vectors in word2vec's text format."""
    with atomic(file) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as text:
        text.write(f"{len(embeddings)} {embeddings.vectors.shape[1]}\n")
        for word, numbers in zip(embeddings.words, _rows(embeddings, " ", monitor), strict=True):
            text.write(f"{_on_one_line(word).replace(' ', '_')} {numbers}")


def write_projector(embeddings: Embeddings, folder: Path, monitor: Monitor) -> None:
    """Write a new folder for TensorBoard's projector."""
    require_new(folder)
    with atomic(folder) as scratch:
        scratch.mkdir()
        with (scratch / "vectors.tsv").open("w", encoding="utf-8", newline="\n") as text:
            text.writelines(_rows(embeddings, "\t", monitor))
        # With one column, the projector expects no header.
        labels = "".join(f"{_on_one_line(word)}\n" for word in embeddings.words)
        (scratch / "metadata.tsv").write_bytes(labels.encode())
        (scratch / "projector_config.pbtxt").write_bytes(_PROJECTOR_CONFIG.encode())


def _rows(embeddings: Embeddings, separator: str, monitor: Monitor) -> Iterator[str]:
    layout = separator.join(["%.7g"] * embeddings.vectors.shape[1]) + "\n"
    for start in monitor.track(range(0, len(embeddings), _CHUNK_ROWS), "Writing the vectors"):
        yield from (
            layout % tuple(row) for row in embeddings.vectors[start : start + _CHUNK_ROWS].tolist()
        )


def _on_one_line(word: str) -> str:
    """A word as one line, never blank, as that would shift every label after it."""
    return " ".join(word.split()) or "␣"


@dataclass(frozen=True)
class WordMap:
    """Words as points on a plane."""

    embeddings: Embeddings
    points: np.ndarray
    """Those of the commonest words."""
    axes: tuple[np.ndarray, np.ndarray] | None = None
    """For PCA: the centre, and the two directions."""

    def locate(self, indices: Sequence[int]) -> np.ndarray:
        """The points of these words, even of those too rare to be on the map."""
        return np.array([self._point(index) for index in indices]).reshape(-1, 2)

    def _point(self, index: int) -> np.ndarray:
        if index < len(self.points):
            return self.points[index]
        unit = self.embeddings.units(index)
        if self.axes:
            return (unit - self.axes[0]) @ self.axes[1]
        # t-SNE has no formula for a new word, so it goes among those most like it.
        cosines = self.embeddings.units(slice(len(self.points))) @ unit
        nearest = np.argsort(-cosines)[:_ANCHORS]
        weights = np.exp(20 * (cosines[nearest] - cosines.max()))
        return weights @ self.points[nearest] / weights.sum()


def draw_map(embeddings: Embeddings, projection: str, words: int, monitor: Monitor) -> WordMap:
    """A map of the commonest `words`, by `pca` or `tsne`, which reports it as it forms."""
    monitor.phase("Drawing the map")
    units = embeddings.units(slice(words)).astype(np.float64)
    centre = units.mean(axis=0)
    centred = units - centre
    directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    if projection == "pca" or len(units) < _MIN_TSNE_WORDS:
        return WordMap(embeddings, centred @ directions[:, :2], (centre, directions[:, :2]))
    return WordMap(
        embeddings, _tsne(embeddings, centred @ directions[:, :_TSNE_DIMENSIONS], monitor)
    )


def _tsne(embeddings: Embeddings, reduced: np.ndarray, monitor: Monitor) -> np.ndarray:
    from openTSNE import TSNE, affinity

    steps = 0

    def report(_step: int, _error: float, points: Any) -> None:
        nonlocal steps
        steps += _STEPS_BETWEEN_REPORTS
        monitor.check()
        monitor.report(Progress(steps / (_EARLY_STEPS + _STEPS)))
        monitor.report(Partial(WordMap(embeddings, np.array(points))))

    perplexity = min(_PERPLEXITY, (len(reduced) - 1) // 3)
    near = monitor.wait_for(
        lambda: affinity.PerplexityBasedNN(reduced, perplexity, "exact", "cosine", n_jobs=-1)
    )
    layout = TSNE(
        early_exaggeration_iter=_EARLY_STEPS,
        n_iter=_STEPS,
        negative_gradient_method="fft" if len(reduced) >= _MIN_FFT_WORDS else "bh",
        callbacks=report,
        callbacks_every_iters=_STEPS_BETWEEN_REPORTS,
        n_jobs=-1,
        random_state=0,
    )
    start = reduced[:, :2] / max(reduced[:, 0].std(), 1e-9) * 1e-4
    return np.array(layout.fit(affinities=near, initialization=start))

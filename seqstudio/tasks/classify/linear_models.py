"""Linear classifiers of text: on a bag of words, on MiniLM's sentence vectors, or on both."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import optimize

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import duration
from seqstudio.models import loader
from seqstudio.models.pinned import MINILM
from seqstudio.tasks.classify.bags import Bags
from seqstudio.tasks.classify.predictor import Entrant, Lesson, Predictor, Stored
from seqstudio.tasks.classify.preparation import Preparer
from seqstudio.tasks.classify.ready import MINILM as ENCODER
from seqstudio.tasks.classify.regression import apply_linear, fit_linear, telling_words
from seqstudio.tasks.classify.settings import ClassifySettings

_MOST_TERMS, _MOST_WEIGHTS = 200_000, 1_500_000
_TIMED_TEXTS = 40


def load_minilm(monitor: Monitor) -> Any:
    from seqstudio.models.minilm import MiniLM

    return MiniLM(*MINILM, monitor)


class LinearModel(Predictor):
    def __init__(
        self, settings: ClassifySettings, bags: Bags | None, weights: Mapping[str, np.ndarray]
    ) -> None:
        """`weights` has those for the `words`, for the `sentences`, or both."""
        self._settings, self._bags, self.weights = settings, bags, weights
        self.slow = "sentences" in weights

    @classmethod
    def load(
        cls, settings: ClassifySettings, state: Mapping[str, Any], weights: Mapping[str, np.ndarray]
    ) -> Self:
        bags = Bags.load(settings, state, weights) if "words" in weights else None
        if bags and weights["words"].shape[:-1] != (bags.width + 1,):
            raise ModelFileError("the weights do not fit the terms")
        if not bags and "sentences" not in weights:
            raise ModelFileError("there are no weights")
        own = {key: weights[key].astype(np.float32) for key in weights.keys() - {"idf"}}
        return cls(settings, bags, own)

    def logits(self, items: Sequence[str], monitor: Monitor) -> np.ndarray:
        parts = []
        if self._bags:
            parts.append(apply_linear(self._bags.rows(items, monitor), self.weights["words"]))
        if self.slow:
            vectors = _sentence_vectors(items, self._settings, monitor)
            parts.append(apply_linear(vectors, self.weights["sentences"]))
        return np.sum(parts, axis=0)

    def stored(self) -> Stored:
        state: dict[str, Any] = {"kind": "linear", "needs_minilm": self.slow}
        if not self._bags:
            return state, dict(self.weights)
        return state | {"terms": self._bags.terms}, {**self.weights, "idf": self._bags.idf}


def linear_entrants(lesson: Lesson) -> Iterator[Entrant]:
    settings, monitor = lesson.settings, lesson.monitor
    most = min(_MOST_TERMS, _MOST_WEIGHTS // len(lesson.classes))
    bags, rows = Bags.fit(lesson.train.items, settings, most, monitor)
    held_out = bags.rows(lesson.validation.items, monitor)
    name = "TF-IDF" if settings.scoring == "tf-idf" else "Bag of words"
    by_words: list[tuple[np.ndarray, np.ndarray]] = []
    for title in (name, f"{name} with naive Bayes")[: 1 + (settings.model == "auto")]:
        lesson.begin(title)
        emphasis = telling_words(rows, lesson.truth) if by_words else None
        weights = fit_linear(rows, held_out, lesson, emphasis)
        model = LinearModel(settings, bags, {"words": weights})
        by_words.append((weights, apply_linear(held_out, weights)))
        yield Entrant(title, model, by_words[-1][1])
        if lesson.seconds_left < 0:
            break
    if settings.model != "auto" or not _can_use_minilm(lesson):
        return
    vectors, held_out = (
        _sentence_vectors(part.items, settings, monitor)
        for part in (lesson.train, lesson.validation)
    )
    lesson.begin("MiniLM")
    sentences = fit_linear(vectors, held_out, lesson)
    by_sentence = apply_linear(held_out, sentences)
    yield Entrant("MiniLM", LinearModel(settings, None, {"sentences": sentences}), by_sentence)

    words, logits = min(by_words, key=lambda each: lesson.loss(each[1]))
    # Each model has counted the classes' shares once already.
    prior = np.log((lesson.truth.sum(axis=0) + 1) / (len(lesson.truth) + 1))

    def mixed(shares: np.ndarray) -> np.ndarray:
        return shares[0] * logits + shares[1] * by_sentence + (1 - shares.sum()) * prior

    # Held near an even mix, which a small validation set cannot improve on.
    pull = 2 / len(logits)
    shares = optimize.minimize(
        lambda own: lesson.loss(mixed(own)) + pull * np.square(own - 0.65).sum(),
        [0.65, 0.65],
        method="Nelder-Mead",
        bounds=[(0, 1.5)] * 2,
    ).x
    both = {"words": words * np.float32(shares[0]), "sentences": sentences * np.float32(shares[1])}
    both["words"][-1] += (1 - shares.sum()) * prior
    yield Entrant(f"{name} and MiniLM", LinearModel(settings, bags, both), mixed(shares))


def _sentence_vectors(
    texts: Sequence[str], settings: ClassifySettings, monitor: Monitor
) -> np.ndarray:
    """MiniLM reads texts as they are written, so of the preparation only HTML is removed."""
    return loader.load(ENCODER, monitor).vectors(
        list(map(Preparer(settings).cleaned, texts)), monitor
    )


def _can_use_minilm(lesson: Lesson) -> bool:
    monitor, texts = lesson.monitor, lesson.train.items
    if not lesson.settings.sentence_vectors:
        monitor.notice("MiniLM is switched off, so Auto uses the words alone.")
        return False
    try:
        encoder = loader.load(ENCODER, monitor)
    except UserError as error:
        monitor.notice(f"Auto uses the words alone, as it could not get MiniLM. {error}")
        return False
    sample, began = texts[:: max(1, len(texts) // _TIMED_TEXTS)], time.perf_counter()
    encoder.vectors(sample, monitor.quiet())
    needed = (
        (time.perf_counter() - began) / len(sample) * (len(texts) + len(lesson.validation_truth))
    )
    if needed > lesson.seconds_left:
        monitor.notice(
            f"Auto uses the words alone. MiniLM would take about {duration(needed)} to read these "
            "texts: allow more minutes to try it too."
        )
    return needed <= lesson.seconds_left

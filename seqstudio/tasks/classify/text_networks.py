"""Keras classifiers of text: an MLP on a bag of words, and networks that read words in order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.data.vectors import VectorReading
from seqstudio.layers.encoders import Convolutions, Dense, Recurrent
from seqstudio.layers.network import LayerFactory, Tensor
from seqstudio.models.word_vectors import open_vectors
from seqstudio.tasks.classify.bags import Bags
from seqstudio.tasks.classify.neural import Classifying, NeuralModel
from seqstudio.tasks.classify.predictor import Lesson, Stored
from seqstudio.tasks.classify.preparation import Preparer, least_count
from seqstudio.tasks.classify.settings import ClassifySettings

_MOST_WORDS, _MOST_TERMS = 20_000, 30_000
_PAD, _UNKNOWN = 0, 1
_KERNELS = {"cnn": (3,), "multi-cnn": (2, 3, 5), "cnn-lstm": (3,)}
_LENGTH_QUANTILE = 0.98


class BagNetwork(Classifying):
    def __init__(self, settings: ClassifySettings, terms: int, classes: int, several: bool) -> None:
        super().__init__()
        kit, width = LayerFactory(settings.random_seed), settings.width
        self.first = kit.embedding(terms, width)
        self.first.embeddings.assign(self.first.embeddings * 0.1)
        self.stack = [kit.dense(width, width) for _ in range(settings.layers - 1)]
        self.finish(kit, width, classes, several, settings.dropout)

    def features(self, inputs: Batch, training: bool) -> Tensor:
        """A sparse product: only the rows of the words that are there are read."""
        terms, values, owners, rows = inputs
        weighted = self.first(terms) * values[:, None]
        hidden = ops.relu(ops.segment_sum(weighted, owners, ops.shape(rows)[0]))
        for layer in self.stack:
            hidden = ops.relu(layer(hidden))
        return hidden


class BagModel(NeuralModel):
    def __init__(self, settings: ClassifySettings, bags: Bags, classes: int, several: bool) -> None:
        super().__init__(BagNetwork(settings, bags.width, classes, several))
        self._bags = bags

    def encode(self, items: Sequence[str], monitor: Monitor) -> Any:
        return self._bags.rows(items, monitor)

    def inputs(self, rows: Any) -> Batch:
        # Padded to a power of two, as each new size is compiled anew.
        spare = (0, (1 << max(rows.nnz, 256).bit_length()) - rows.nnz)
        owners = np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr))
        padded = (
            np.pad(each, spare) for each in (rows.indices.astype(np.int32), rows.data, owners)
        )
        return *padded, np.zeros(rows.shape[0], np.int32)

    def stored(self) -> Stored:
        state = {"kind": "bag-mlp", "terms": self._bags.terms}
        return state, self.network.state_dict() | {"idf": self._bags.idf}


class WordNetwork(Classifying):
    """Each feature is taken where it is strongest, so that a word counts wherever it stands."""

    def __init__(
        self,
        settings: ClassifySettings,
        table: np.ndarray,
        length: int,
        classes: int,
        several: bool,
    ) -> None:
        super().__init__()
        kit, kind, size = LayerFactory(settings.random_seed), settings.model, table.shape[1]
        self.embedding = kit.embedding(*table.shape)
        self.embedding.embeddings.assign(table)
        self.embedding.trainable = settings.tune_vectors or not settings.vectors
        self.dropout = kit.dropout(settings.dropout)
        self.heads = [Convolutions(kit, settings, length, size, k) for k in _KERNELS.get(kind, ())]
        self.dense = Dense(kit, settings, 1, size) if kind == "dense" else None
        size = settings.width * len(self.heads) or size
        self.recurrent = None
        if kind in ("rnn", "gru", "lstm", "cnn-lstm"):
            self.recurrent = Recurrent(kit, settings, length, size, kind.removeprefix("cnn-"))
        reader = self.dense or self.recurrent
        self.finish(kit, reader.size if reader else size, classes, several, settings.dropout)

    def features(self, inputs: Batch, training: bool) -> Tensor:
        real = ops.cast(ops.not_equal(inputs[0], _PAD), "float32")[:, :, None]
        hidden = self.dropout(self.embedding(inputs[0]), training=training) * real
        if self.dense:
            count = ops.maximum(ops.sum(real, axis=1, keepdims=True), 1)
            return self.dense.read(
                ops.sum(hidden, axis=1, keepdims=True) / ops.sqrt(count), training
            )
        if self.heads:
            hidden = (
                ops.concatenate([head.each_step(hidden) for head in self.heads], axis=-1) * real
            )
        if self.recurrent:
            hidden = self.recurrent.each_step(hidden, training)
        # Less than any real position's, as ReLU and tanh give -1 at the least.
        return ops.max(hidden * real + real - 1, axis=1)


class WordModel(NeuralModel):
    def __init__(
        self,
        settings: ClassifySettings,
        words: Sequence[str],
        length: int,
        table: np.ndarray,
        classes: int,
        several: bool,
    ) -> None:
        super().__init__(WordNetwork(settings, table, length, classes, several))
        self._words, self._length, self._preparer = words, length, Preparer(settings)
        self._numbers = {word: number for number, word in enumerate(words, start=_UNKNOWN + 1)}

    @classmethod
    def untrained(cls, lesson: Lesson) -> Self:
        settings, counts, lengths = lesson.settings, Counter[str](), []
        preparer = Preparer(settings)
        for text in lesson.monitor.track(lesson.train.items, "Counting words"):
            counts.update(dict.fromkeys(own := preparer.words(text)).keys())
            lengths.append(len(own))
        least = least_count(settings, len(lengths))
        words = [word for word, count in counts.most_common(_MOST_WORDS) if count >= least]
        length = int(
            np.clip(np.quantile(lengths, _LENGTH_QUANTILE), 8, max(settings.max_length, 8))
        )
        random = np.random.default_rng(settings.random_seed)
        if settings.vectors:
            words, table = _pretrained(words, lesson, random)
        else:
            table = random.normal(0, 0.1, (len(words) + 2, settings.embedding)).astype(np.float32)
        return cls(settings, words, length, table, len(lesson.classes), lesson.multi_label)

    def encode(self, items: Sequence[str], monitor: Monitor) -> np.ndarray:
        rows, half = np.full((len(items), self._length), _PAD, np.int32), self._length // 2
        for row, text in zip(rows, monitor.track(items, "Turning texts into words"), strict=True):
            words = self._preparer.words(text)
            if len(words) > self._length:  # The opening and the close say the most.
                words = words[: self._length - half] + words[-half:]
            row[: len(words)] = [self._numbers.get(word, _UNKNOWN) for word in words]
        return rows

    def stored(self) -> Stored:
        state = {"kind": "words", "words": self._words, "length": self._length}
        return state, self.network.state_dict()


def untrained_text_network(lesson: Lesson) -> NeuralModel:
    if lesson.settings.model != "bag-mlp":
        return WordModel.untrained(lesson)
    bags, _ = Bags.fit(lesson.train.items, lesson.settings, _MOST_TERMS, lesson.monitor)
    return BagModel(lesson.settings, bags, len(lesson.classes), lesson.multi_label)


def load_text_network(
    settings: ClassifySettings,
    state: Mapping[str, Any],
    weights: Mapping[str, np.ndarray],
    classes: int,
    several: bool,
) -> NeuralModel:
    model: NeuralModel
    if state["kind"] == "bag-mlp":
        model = BagModel(settings, Bags.load(settings, state, weights), classes, several)
    else:
        table = weights["embedding.embeddings"].astype(np.float32)
        model = WordModel(settings, state["words"], int(state["length"]), table, classes, several)
    model.network.load_state_dict({key: array for key, array in weights.items() if key != "idf"})
    return model


def _pretrained(
    words: list[str], lesson: Lesson, random: np.random.Generator
) -> tuple[list[str], np.ndarray]:
    """The vectors' own commonest words are added, as new texts may use them."""
    given = open_vectors(lesson.settings.vectors, VectorReading(), lesson.monitor)
    places = {word: place for place, word in enumerate(given.words)}
    covered = sum(word in places for word in words)
    lesson.monitor.notice(f"The word vectors have {covered:,} of the texts’ {len(words):,} words.")
    words = list(dict.fromkeys([*words, *given.words[:_MOST_WORDS]]))
    table = random.normal(0, 0.1, (len(words) + 2, given.matrix.shape[1])).astype(np.float32)
    known = {row: places[word] for row, word in enumerate(words, start=2) if word in places}
    vectors = given.matrix[list(known.values())]
    table[list(known)] = (vectors - vectors.mean(axis=0)) / max(vectors.std(), 1e-9) / 2
    return words, table

"""The Keras classifiers: on a bag of words, on words in order, and on sensor readings."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.encoders import ENCODERS, Convolutions, Dense, Recurrent
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    floats,
    integers,
)
from seqstudio.tasks.classify.features import PAD, BagOfWords, Encoder, SensorWindows
from seqstudio.tasks.classify.settings import ClassifySettings

_KERNELS = {"cnn": (3,), "multi-cnn": (2, 3, 5), "cnn-lstm": (3,)}


class ClassifierNetwork(Network):
    """The head and the loss. A subclass makes the layers that give `size` features."""

    size: int
    input_specs: tuple[Any, ...]

    def add_head(
        self, factory: LayerFactory, classes: int, multi_label: bool, dropout: float
    ) -> None:
        self.multi_label = multi_label
        self.head_dropout = factory.dropout(dropout)
        self.head = factory.dense(self.size, classes, gain=0.5)

    def features(self, inputs: Batch, training: bool) -> Tensor:
        raise NotImplementedError

    def logits(self, *inputs: Tensor, training: bool = False) -> Tensor:
        return self.head(self.head_dropout(self.features(inputs, training), training=training))

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        return {"logits": self.input_specs}

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        logits, targets = self.logits(*batch[:-1], training=training), batch[-1]
        if self.multi_label:
            losses = ops.mean(ops.softplus(logits) - targets * logits, axis=1)
        else:
            losses = ops.logsumexp(logits, axis=1) - ops.sum(targets * logits, axis=1)
        return LossOutput(ops.sum(losses), ops.sum(losses), ops.sum(ops.ones_like(losses)))


class BagNetwork(ClassifierNetwork):
    """An MLP on a bag of words. It reads only the weights of the words that are there."""

    input_specs = (integers(None), floats(None), integers(None), integers(None))

    def __init__(self, factory: LayerFactory, settings: ClassifySettings, terms: int) -> None:
        super().__init__()
        self.size = settings.width
        self.first = factory.embedding(terms, self.size)
        self.first.embeddings.assign(self.first.embeddings * 0.1)
        self.stack = [factory.dense(self.size, self.size) for _ in range(settings.layers - 1)]

    def features(self, inputs: Batch, training: bool) -> Tensor:
        terms, values, row_ids, rows = inputs
        weighted = self.first(terms) * values[:, None]
        # A segment sum would be exported as a product with a dense matrix.
        zeros = tf.zeros((tf.shape(rows)[0], self.size))
        hidden = ops.relu(tf.tensor_scatter_nd_add(zeros, row_ids[:, None], weighted))
        for layer in self.stack:
            hidden = ops.relu(layer(hidden))
        return hidden


class WordNetwork(ClassifierNetwork):
    """A network on word embeddings, max-pooled so that a word counts wherever it stands."""

    def __init__(
        self, factory: LayerFactory, settings: ClassifySettings, table: np.ndarray, length: int
    ) -> None:
        super().__init__()
        kind, size = settings.model, table.shape[1]
        self.input_specs = (integers(None, length),)
        self.embedding = factory.embedding(*table.shape)
        self.embedding.embeddings.assign(table)
        self.embedding.trainable = settings.tune_vectors or not settings.vectors
        self.dropout = factory.dropout(settings.dropout)
        kernels = _KERNELS.get(kind, ())
        self.heads = [Convolutions(factory, settings, length, size, each) for each in kernels]
        self.dense = Dense(factory, settings, 1, size) if kind == "dense" else None
        size = settings.width * len(self.heads) or size
        self.recurrent = None
        if kind in ("rnn", "gru", "lstm", "cnn-lstm"):
            self.recurrent = Recurrent(factory, settings, length, size, kind.removeprefix("cnn-"))
        reader = self.dense or self.recurrent
        self.size = reader.size if reader else size

    def features(self, inputs: Batch, training: bool) -> Tensor:
        mask = ops.cast(ops.not_equal(inputs[0], PAD), "float32")[:, :, None]
        hidden = self.dropout(self.embedding(inputs[0]), training=training) * mask
        if self.dense:
            count = ops.maximum(ops.sum(mask, axis=1, keepdims=True), 1)
            pooled = ops.sum(hidden, axis=1, keepdims=True) / ops.sqrt(count)
            return self.dense.read(pooled, training)
        if self.heads:
            hidden = ops.concatenate([head.each_step(hidden) for head in self.heads], -1) * mask
        if self.recurrent:
            hidden = self.recurrent.each_step(hidden, training)
        # Padding is less than any real position, as ReLU and tanh give -1 at the least.
        return ops.max(hidden * mask + mask - 1, axis=1)


class SensorNetwork(ClassifierNetwork):
    """One of the forecasting networks, as a classifier."""

    def __init__(
        self, factory: LayerFactory, settings: ClassifySettings, windows: SensorWindows
    ) -> None:
        super().__init__()
        self.input_specs = (floats(None, windows.length, windows.channels),)
        self.reader = ENCODERS[windows.name](factory, settings, windows.length, windows.channels)
        self.size = self.reader.size

    def features(self, inputs: Batch, training: bool) -> Tensor:
        return self.reader.read(inputs[0], training)


def build_network(
    settings: ClassifySettings,
    encoder: Encoder,
    table: np.ndarray | None,
    classes: int,
    multi_label: bool,
) -> ClassifierNetwork:
    """The untrained network that reads an encoder's rows. `table` starts its word embedding."""
    factory = LayerFactory(settings.random_seed)
    network: ClassifierNetwork
    if isinstance(encoder, BagOfWords):
        network = BagNetwork(factory, settings, encoder.width)
    elif isinstance(encoder, SensorWindows):
        network = SensorNetwork(factory, settings, encoder)
    else:
        assert table is not None
        network = WordNetwork(factory, settings, table, encoder.length)
    network.add_head(factory, classes, multi_label, settings.dropout)
    return network

"""Recurrent encoder-decoders, with one embedding for both languages.

The plain one passes the whole sentence on as one vector. The other reads it both ways, and its
decoder looks back at the words. That look follows the decoder instead of feeding it (Luong et al.,
2015), so that it trains on all words at once.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import Attention, Memory
from seqstudio.layers.compiled import graph, integers
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    tied_logits,
    token_loss,
)
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.models.searcher import Searcher
from seqstudio.models.vocabulary import END, PAD, START
from seqstudio.tasks.translate.engine import NO_REPEAT, longest_output
from seqstudio.tasks.translate.settings import TranslateSettings

Source = tuple[Tensor, Tensor, Memory | tuple[()]]
"""For each row: the sentence as a whole, which positions are real and, for attention, its words."""
Cache = tuple[Source, State]


class RecurrentNetwork(Network):
    def __init__(self, settings: TranslateSettings, vocabulary_size: int) -> None:
        super().__init__()
        kit, dropout = LayerFactory(settings.random_seed), settings.dropout or 0.0
        kind, cell = settings.architecture.split("-")
        size, width = settings.width, settings.recurrent_width
        self.attends, self.reverses = kind == "attention", settings.reverse_source
        self.smoothing, self.input_gain = settings.label_smoothing, size**0.5
        # The two directions share the width between them.
        reading = width // 2 * 2 if self.attends else width

        def stack(units: int) -> RecurrentStack:
            return RecurrentStack(kit, cell, size, units, settings.recurrent_layers, dropout / 2)

        self.embedding = kit.embedding(vocabulary_size, size)
        self.dropout = kit.dropout(dropout)
        self.encoder = stack(width // 2 if self.attends else width)
        if self.attends:
            self.backward_encoder = stack(width // 2)
            self.words = kit.dense(reading, size, gain=2)
            self.words_norm = kit.norm(size)
            self.attention = Attention(kit, size, settings.heads)
        self.decoder = stack(width)
        self.gist = kit.dense(reading, size, gain=2)
        self.bridge = kit.dense(reading, width * self.decoder.state_count)
        self.projection = kit.dense(width, size, gain=2)
        self.expand = kit.dense(size, settings.feed_forward)
        self.contract = kit.dense(settings.feed_forward, size, gain=0.5)
        self.output_norm = kit.norm(size)

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        sources, inputs, targets = batch
        source, hidden = self._read_both(sources, inputs, training)
        return token_loss(self._logits(hidden, source, training), targets, self.smoothing)

    def begin(self, sources: Tensor, training: bool = False) -> Cache:
        real = ops.not_equal(sources, PAD)
        last = ops.maximum(ops.sum(ops.cast(real, "int32"), axis=1, keepdims=True) - 1, 0)
        places = ops.arange(ops.shape(sources)[1])[None]
        # Padding stays at the end in both directions, where it changes nothing that is used.
        mirror = ops.where(places <= last, last - places, places)

        def at(sequence: Tensor, chosen: Tensor) -> Tensor:
            picks = ops.cast(ops.equal(chosen[:, :, None], places[:, None]), "float32")
            return ops.matmul(picks, sequence)

        embedded = self._embed(sources, training)
        backwards = at(embedded, mirror)
        flipped = self.reverses and not self.attends
        read, _ = self.encoder.run(backwards if flipped else embedded, None, training)
        summary = at(read, last)
        memory: Memory | tuple[()] = ()
        if self.attends:
            back, _ = self.backward_encoder.run(backwards, None, training)
            summary = ops.concatenate([summary, at(back, last)], axis=-1)
            both = ops.concatenate([read, at(back, mirror)], axis=-1)
            memory = self.attention.remember(self.words_norm(self.words(both) + embedded))
        state = ops.split(ops.tanh(self.bridge(summary[:, 0])), self.decoder.state_count, axis=-1)
        return (self.gist(summary), real[:, None], memory), tuple(state)

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        source, state = cache
        inputs = self._embed(tokens[:, None], False) + source[0]
        hidden, state = self.decoder.step(inputs[:, 0], state)
        return self._logits(self.projection(hidden[:, None]), source, False)[:, 0], (source, state)

    def gaze(self, sources: Tensor, inputs: Tensor) -> Tensor:
        (_, _, memory), hidden = self._read_both(sources, inputs, False)
        assert memory
        return self.attention.gaze(hidden, memory)

    def _read_both(self, sources: Tensor, inputs: Tensor, training: bool) -> tuple[Source, Tensor]:
        source, state = self.begin(sources, training)
        hidden, _ = self.decoder.run(self._embed(inputs, training) + source[0], state, training)
        return source, self.projection(hidden)

    def _embed(self, tokens: Tensor, training: bool) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.input_gain, training=training)

    def _logits(self, hidden: Tensor, source: Source, training: bool) -> Tensor:
        gist, real, memory = source
        found = self.attention.attend(hidden, memory, real) if memory else gist
        hidden += self.dropout(found, training=training)
        hidden += self.dropout(self.contract(ops.relu(self.expand(hidden))), training=training)
        return tied_logits(self.output_norm(hidden), self.embedding)


class RecurrentDecoder:
    def __init__(self, network: RecurrentNetwork) -> None:
        rows = integers(None, None)
        self._searcher = Searcher(network.begin, network.step, rows)
        self._gaze = graph(network.gaze, rows, rows) if network.attends else None

    def search(
        self, sources: Sequence[list[int]], beam: int, monitor: Monitor
    ) -> list[list[list[int]]]:
        padded = np.full((len(sources), max(map(len, sources)) + 1), PAD, np.int32)
        for row, tokens in zip(padded, sources, strict=True):
            row[: len(tokens) + 1] = [*tokens, END]
        limits = np.array([longest_output(len(tokens)) for tokens in sources])
        return self._searcher.search(
            padded, limits, monitor, width=beam, length_penalty=1.0, no_repeat=NO_REPEAT, keep=beam
        )

    def gaze(self, source: list[int], target: list[int], monitor: Monitor) -> np.ndarray | None:
        if not self._gaze:
            return None
        sides = [[*source, END]], [[START, *target[:-1]]]
        return np.asarray(self._gaze(*(np.array(side, np.int32) for side in sides)))[0]

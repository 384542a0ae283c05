"""The translators' Keras networks, each with one embedding for both languages.

Their attribute names key the stored weights, and so must stay.
"""

from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import Attention, Memory, TransformerLayer
from seqstudio.layers.network import (
    LayerFactory,
    LossOutput,
    Network,
    State,
    Tensor,
    floats,
    integers,
    tied_logits,
    token_loss,
)
from seqstudio.layers.positions import sinusoids
from seqstudio.layers.recurrent import RecurrentStack
from seqstudio.models.vocabulary import PAD
from seqstudio.tasks.translate.settings import TranslateSettings

# The planes of a packed batch. A segment numbers the sentences of a row from 1; 0 is padding.
SOURCE, SOURCE_SEGMENT, SOURCE_POSITION, INPUT, TARGET, TARGET_SEGMENT, TARGET_POSITION = range(7)

Memories = tuple[Memory, ...]
Encoding = tuple[Tensor, Tensor, Memory | tuple[()]]
"""For each row: the sentence as one vector, its padding mask and, for attention, its words."""
Cache = tuple[Encoding, State]


class TranslationNetwork(Network):
    """A network that scores each next token of a translation."""

    objective: "Callable[[TranslationNetwork, Batch, bool], LossOutput] | None" = None
    """What it learns by, in place of the cross-entropy alone."""

    def __init__(self, settings: TranslateSettings) -> None:
        super().__init__()
        self.smoothing = settings.label_smoothing

    def logits(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        """The logits at each place of each row, and the right column there, which 0 pads."""
        raise NotImplementedError

    def choose_among(self, tokens: Iterable[int]) -> None:
        """Allow `logits` to leave out all other tokens."""

    def compute_loss(self, batch: Batch, state: State, training: bool) -> LossOutput:
        if self.objective:
            return self.objective(self, batch, training)
        return token_loss(*self.logits(batch, training), self.smoothing)


class TransformerNetwork(TranslationNetwork):
    """A pre-norm encoder-decoder Transformer, which trains on packed rows of sentences."""

    def __init__(self, settings: TranslateSettings, vocabulary_size: int) -> None:
        super().__init__(settings)
        factory, dropout = LayerFactory(settings.random_seed), settings.dropout or 0.0
        shape = (factory, settings.width, settings.heads, settings.feed_forward, dropout)
        self.input_gain = settings.width**0.5
        self.positions = sinusoids(settings.width)
        self.embedding = factory.embedding(vocabulary_size, settings.width)
        self.dropout = factory.dropout(dropout)
        self.encoder = [
            TransformerLayer(*shape, cross=False) for _ in range(settings.encoder_layers)
        ]
        self.encoder_norm = factory.norm(settings.width)
        self.decoder = [
            TransformerLayer(*shape, cross=True) for _ in range(settings.decoder_layers)
        ]
        self.decoder_norm = factory.norm(settings.width)

    def logits(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        planes = ops.unstack(batch[0], axis=1)
        sources, targets = planes[SOURCE_SEGMENT], planes[TARGET_SEGMENT]
        memories = self._encode(
            planes[SOURCE],
            planes[SOURCE_POSITION],
            same_segment(sources, sources),
            training,
        )
        positions = planes[TARGET_POSITION]
        causal = same_segment(targets, targets) & (positions[:, :, None] >= positions[:, None, :])
        hidden = self._embed(planes[INPUT], positions, training)
        for layer, memory in zip(self.decoder, memories, strict=True):
            hidden = layer.run(
                hidden,
                causal,
                source=memory,
                source_visible=same_segment(targets, sources),
                training=training,
            )
        return self._logits(hidden), planes[TARGET]

    def _encode(
        self, tokens: Tensor, positions: Tensor, visible: Tensor, training: bool
    ) -> Memories:
        hidden = self._embed(tokens, positions, training)
        for layer in self.encoder:
            hidden = layer.run(hidden, visible, training=training)
        hidden = self.encoder_norm(hidden)
        return tuple(layer.cross_attention.keys_and_values(hidden) for layer in self.decoder)

    def _embed(self, tokens: Tensor, positions: Tensor, training: bool) -> Tensor:
        summed = self.embedding(tokens) * self.input_gain + ops.take(
            self.positions, positions, axis=0
        )
        return self.dropout(summed, training=training)

    def _logits(self, hidden: Tensor) -> Tensor:
        return tied_logits(self.decoder_norm(hidden), self.embedding)


class RecurrentNetwork(TranslationNetwork):
    """A recurrent encoder-decoder, with or without attention.

    The plain one passes the whole sentence on as one vector. The other reads it both ways, and its
    attention follows the decoder instead of feeding it (Luong et al., 2015), so that it trains on
    all words at once.
    """

    def __init__(self, settings: TranslateSettings, vocabulary_size: int) -> None:
        super().__init__(settings)
        factory, dropout = LayerFactory(settings.random_seed), settings.dropout or 0.0
        kind, cell = settings.architecture.split("-")
        size, width = settings.width, settings.recurrent_width
        self.attends, self.reverses = kind == "attention", settings.reverse_source
        self.input_gain = size**0.5
        self.heads = settings.heads
        # The two directions share the width between them.
        encoder_width = width // 2 * 2 if self.attends else width

        def stack(units: int) -> RecurrentStack:
            depth = settings.recurrent_layers
            return RecurrentStack(factory, cell, size, units, depth, dropout / 2)

        self.embedding = factory.embedding(vocabulary_size, size)
        self.dropout = factory.dropout(dropout)
        self.encoder = stack(width // 2 if self.attends else width)
        if self.attends:
            self.backward_encoder = stack(width // 2)
            self.words = factory.dense(encoder_width, size, gain=2)
            self.words_norm = factory.norm(size)
            self.attention = Attention(factory, size, settings.heads)
        self.decoder = stack(width)
        self.gist = factory.dense(encoder_width, size, gain=2)
        self.bridge = factory.dense(encoder_width, width * self.decoder.state_count)
        self.projection = factory.dense(width, size, gain=2)
        self.expand = factory.dense(size, settings.feed_forward)
        self.contract = factory.dense(settings.feed_forward, size, gain=0.5)
        self.output_norm = factory.norm(size)

    def signatures(self) -> dict[str, tuple[Any, ...]]:
        tokens, size = integers(None, None), self.embedding.output_dim
        by_head = floats(None, self.heads, None, size // self.heads)
        mask = tf.TensorSpec((None, 1, None), tf.bool)
        source = floats(None, 1, size), mask, (by_head, by_head) if self.attends else ()
        state = (floats(None, self.decoder.width),) * self.decoder.state_count
        graphs: dict[str, tuple[Any, ...]] = {
            "begin": (tokens,),
            "step": (integers(None), (source, state)),
        }
        if self.attends:
            graphs["attention_weights"] = integers(1, None), integers(1, None)
        return graphs

    def logits(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        sources, inputs, targets = batch
        source, hidden = self._teacher_force(sources, inputs, training)
        return self._logits(hidden, source, training), targets

    def begin(self, sources: Tensor, training: bool = False) -> Cache:
        mask = ops.not_equal(sources, PAD)
        last = ops.maximum(ops.sum(ops.cast(mask, "int32"), axis=1, keepdims=True) - 1, 0)
        positions = ops.arange(ops.shape(sources)[1])[None]
        # Padding stays at the end in both directions, where it changes nothing that is used.
        mirror = ops.where(positions <= last, last - positions, positions)

        def gather(sequence: Tensor, chosen: Tensor) -> Tensor:
            picks = ops.cast(ops.equal(chosen[:, :, None], positions[:, None]), "float32")
            return ops.matmul(picks, sequence)

        embedded = self._embed(sources, training)
        backwards = gather(embedded, mirror)
        flipped = self.reverses and not self.attends
        forward, _ = self.encoder.run(backwards if flipped else embedded, None, training)
        summary = gather(forward, last)
        memory: Memory | tuple[()] = ()
        if self.attends:
            back, _ = self.backward_encoder.run(backwards, None, training)
            summary = ops.concatenate([summary, gather(back, last)], axis=-1)
            both = ops.concatenate([forward, gather(back, mirror)], axis=-1)
            memory = self._keys_and_values(self.words_norm(self.words(both) + embedded))
        state = ops.split(ops.tanh(self.bridge(summary[:, 0])), self.decoder.state_count, axis=-1)
        return (self.gist(summary), mask[:, None], memory), tuple(state)

    def step(self, tokens: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        source, state = cache
        inputs = self._embed(tokens[:, None], False) + source[0]
        hidden, state = self.decoder.step(inputs[:, 0], state)
        return self._logits(self.projection(hidden[:, None]), source, False)[:, 0], (source, state)

    def attention_weights(self, sources: Tensor, inputs: Tensor) -> Tensor:
        (_, _, memory), hidden = self._teacher_force(sources, inputs, False)
        assert memory
        return self.attention.attention_weights(hidden, memory)

    def _keys_and_values(self, words: Tensor) -> Memory:
        """The attention's own, in a form that tf2onnx converts where two sizes are unknown."""
        shape = (*ops.shape(words)[:2], self.heads, self.attention.head_width)
        keys, values = (
            ops.transpose(ops.reshape(layer(words), shape), (0, 2, 1, 3))
            for layer in (self.attention.key, self.attention.value)
        )
        return keys, values

    def _teacher_force(
        self, sources: Tensor, inputs: Tensor, training: bool
    ) -> tuple[Encoding, Tensor]:
        source, state = self.begin(sources, training)
        hidden, _ = self.decoder.run(self._embed(inputs, training) + source[0], state, training)
        return source, self.projection(hidden)

    def _embed(self, tokens: Tensor, training: bool) -> Tensor:
        return self.dropout(self.embedding(tokens) * self.input_gain, training=training)

    def _logits(self, hidden: Tensor, source: Encoding, training: bool) -> Tensor:
        gist, mask, memory = source
        found = self.attention.attend(hidden, memory, mask) if memory else gist
        hidden += self.dropout(found, training=training)
        hidden += self.dropout(self.contract(ops.relu(self.expand(hidden))), training=training)
        return tied_logits(self.output_norm(hidden), self.embedding)


def same_segment(queries: Tensor, keys: Tensor) -> Tensor:
    """Which keys each query may see: those of its own sentence."""
    return ops.equal(queries[:, :, None], keys[:, None, :])

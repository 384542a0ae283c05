"""Mozilla's network in Keras, for fine-tuning. Its weights keep Marian's names.

It is a post-norm Transformer whose decoder has a recurrent unit, the SSRU, in place of
self-attention (Kim et al., 2019). Tokens are numbered as in the graphs that serve it.
"""

from collections.abc import Iterable
from itertools import groupby
from math import prod

import keras
import numpy as np
from keras import ops

from seqstudio.data.dataset import Batch
from seqstudio.layers.attention import dot_product_attention, split_heads
from seqstudio.layers.network import LayerFactory, LayerSummary, Tensor, by_rows
from seqstudio.models.marian import (
    NORM_EPSILON,
    OUTPUT,
    SHIFT,
    UNKNOWN_PIECE,
    MarianConfig,
    positions,
)
from seqstudio.tasks.translate.network import TranslationNetwork, same_segment
from seqstudio.tasks.translate.settings import TranslateSettings

_KINDS = {"self": "Attention", "context": "Attention", "rnn": "SSRU", "ffn": "FeedForward"}


class MarianNetwork(TranslationNetwork):
    """A Marian network on packed rows. Its embeddings and its output layer never change."""

    def __init__(self, settings: TranslateSettings, config: MarianConfig) -> None:
        super().__init__(settings)
        frozen = {*config.tables, f"{OUTPUT}_b"}
        self._config, self._positions = config, positions(config.width)
        self._by_name = {
            name: self.add_weight(shape, "zeros", trainable=name not in frozen, name=name)
            for name, shape in config.shapes().items()
        }
        self.dropout = LayerFactory(settings.random_seed).dropout(settings.dropout or 0.0)
        self.choose_among(range(SHIFT, SHIFT + config.target_vocabulary))

    def named_weights(self) -> dict[str, keras.Variable]:
        return dict(self._by_name)

    def layer_summaries(self) -> list[LayerSummary]:
        def block(name: str) -> list[str]:
            return name.split("_")[:3]

        summaries = []
        trained = sorted(name for name, weight in self._by_name.items() if weight.trainable)
        for parts, names in groupby(sorted(trained, key=lambda n: n[0] == "d"), block):
            shapes = [self._by_name[name].shape for name in names]
            sizes = ", ".join("×".join(map(str, shape)) for shape in shapes if len(shape) > 1)
            total = sum(map(prod, shapes))
            summaries.append(LayerSummary("_".join(parts), _KINDS[parts[2]], sizes, total))
        return summaries

    def choose_among(self, tokens: Iterable[int]) -> None:
        """Scoring all 32,000 tokens would take half of each step, and most are never written."""
        self.choices = np.array(sorted({*tokens} - {SHIFT + UNKNOWN_PIECE}), np.int32)
        self._columns = np.zeros(SHIFT + self._config.target_vocabulary, np.int32)
        self._columns[self.choices] = np.arange(1, len(self.choices) + 1)

    def logits(self, batch: Batch, training: bool) -> tuple[Tensor, Tensor]:
        """Column 0 is padding, and the others are the `choices`."""
        source, sources, source_places, inputs, targets, segments, places = ops.unstack(
            batch[0], axis=1
        )
        config = self._config
        memory = self._embed(config.tables[0], source, source_places)
        among_sources, to_sources = same_segment(sources, sources), same_segment(segments, sources)
        for level in range(1, config.encoder_layers + 1):
            layer = f"encoder_l{level}"
            memory = self._attend(f"{layer}_self", memory, memory, among_sources, training)
            memory = self._feed_forward(f"{layer}_ffn", memory, training)
        hidden = self._embed(config.tables[1], inputs, places)
        for level in range(1, config.decoder_layers + 1):
            layer = f"decoder_l{level}"
            hidden = self._recur(f"{layer}_rnn", hidden, places, training)
            hidden = self._attend(f"{layer}_context", hidden, memory, to_sources, training)
            hidden = self._feed_forward(f"{layer}_ffn", hidden, training)
        rows = np.concatenate([[0], self.choices - SHIFT])
        table = ops.take(self._by_name[config.tables[1]], rows, axis=0)
        bias = ops.take(self._by_name[f"{OUTPUT}_b"], rows)
        bias = ops.where(np.arange(len(rows)) == 0, -1e4, bias)
        logits = self._product(hidden, ops.transpose(table), OUTPUT) + bias
        return logits, ops.take(self._columns, targets)

    def _product(self, inputs: Tensor, matrix: Tensor, name: str) -> Tensor:
        """The product with the matrix of that name, which is where the engines round to 8 bits."""
        return by_rows(inputs, lambda rows: ops.matmul(rows, matrix))

    def _dense(self, inputs: Tensor, layer: str, part: str) -> Tensor:
        name, bias = f"{layer}_W{part}", self._by_name.get(f"{layer}_b{part}")
        outputs = self._product(inputs, self._by_name[name], name)
        return outputs if bias is None else outputs + bias

    def _embed(self, table: str, tokens: Tensor, places: Tensor) -> Tensor:
        """A translation starts from zeros, as does padding."""
        found = ops.take(self._by_name[table], ops.maximum(tokens - SHIFT, 0), axis=0)
        gain = ops.cast(tokens >= SHIFT, "float32")[..., None] * self._config.width**0.5
        return found * gain + ops.take(self._positions, places, axis=0)

    def _add_and_norm(self, name: str, hidden: Tensor, change: Tensor, training: bool) -> Tensor:
        summed = hidden + self.dropout(change, training=training)
        centred = summed - ops.mean(summed, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(centred), axis=-1, keepdims=True)
        scale, bias = (self._by_name[f"{name}_ln_{part}"] for part in ("scale", "bias"))
        return centred * ops.rsqrt(variance + NORM_EPSILON) * scale + bias

    def _attend(
        self, layer: str, hidden: Tensor, memory: Tensor, visible: Tensor, training: bool
    ) -> Tensor:
        heads = self._config.heads
        queries, keys, values = (
            split_heads(self._dense(inputs, layer, part), heads)
            for inputs, part in ((hidden, "q"), (memory, "k"), (memory, "v"))
        )
        queries *= (self._config.width / heads) ** -0.5
        found = self._dense(dot_product_attention(queries, (keys, values), visible), layer, "o")
        return self._add_and_norm(f"{layer}_Wo", hidden, found, training)

    def _feed_forward(self, layer: str, hidden: Tensor, training: bool) -> Tensor:
        fed = self._dense(ops.relu(self._dense(hidden, layer, "1")), layer, "2")
        return self._add_and_norm(f"{layer}_ffn", hidden, fed, training)

    def _recur(self, layer: str, hidden: Tensor, places: Tensor, training: bool) -> Tensor:
        """The SSRU: cell = gate × the cell before + (1 − gate) × input, from 0 in each sentence."""
        gate = ops.sigmoid(self._dense(hidden, layer, "f"))
        cells = (1 - gate) * self._dense(hidden, layer, "")
        kept = gate * ops.cast(places > 0, "float32")[..., None]
        # It is linear in the cell, so each pass can double the reach, with no loop over time.
        for power in range((hidden.shape[1] - 1).bit_length()):
            cells += kept * _delayed(cells, 2**power)
            kept *= _delayed(kept, 2**power)
        return self._add_and_norm(f"{layer}_ffn", hidden, ops.relu(cells), training)


def _delayed(sequence: Tensor, steps: int) -> Tensor:
    return ops.pad(sequence[:, :-steps], ((0, 0), (steps, 0), (0, 0)))

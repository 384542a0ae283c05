"""A Marian network as two ONNX graphs: its encoder, and one step of its decoder.

Their tokens are the vocabulary's ids plus `SHIFT`, which makes Marian's end mark our `END`.
"""

from collections.abc import Sequence

import numpy as np

from seqstudio.models.marian import (
    NORM_EPSILON,
    OUTPUT,
    SHIFT,
    UNKNOWN_PIECE,
    MarianModel,
    positions,
)
from seqstudio.models.onnx_builder import GraphBuilder
from seqstudio.models.vocabulary import PAD

_NEVER = -1e9
_ZERO_POINT = np.array(128, np.uint8)


class _Layers:
    """The layers of a model, each added to a graph when it is called."""

    def __init__(self, graph: GraphBuilder, model: MarianModel) -> None:
        self.graph, self.config = graph, model.config
        self._weights, self._scales = model.weights, model.activation_scales

    def embed(self, table: str, tokens: str, position: str) -> str:
        """Our own marks have rows of zeros, which is what Marian starts a translation with."""
        op, width = self.graph.op, self.config.width
        rows, gain = np.pad(self._weights[table], ((SHIFT, 0), (0, 0))), np.float32(width**0.5)
        if OUTPUT in self._scales:
            rows, step = _quantised(rows)
            gain *= step
        found = op("Cast", op("Gather", rows, tokens), to=1)
        signal = op("Gather", positions(width), position)
        return op("Add", op("Mul", found, np.array(gain)), signal)

    def dense(self, value: str, layer: str, part: str) -> str:
        matrix = self._weights[f"{layer}_W{part}"]
        bias = self._weights.get(f"{layer}_b{part}", np.zeros(matrix.shape[1], np.float32))
        return self._affine(value, matrix, bias, self._scales.get(f"{layer}_W{part}"))

    def add_and_norm(self, value: str, change: str, name: str) -> str:
        scale, bias = (self._weights[f"{name}_ln_{part}"] for part in ("scale", "bias"))
        kind = "com.microsoft.SkipLayerNormalization"
        return self.graph.op(kind, change, value, scale, bias, epsilon=NORM_EPSILON)

    def feed_forward(self, value: str, layer: str) -> str:
        inner = self.graph.op("Relu", self.dense(value, f"{layer}_ffn", "1"))
        return self.add_and_norm(value, self.dense(inner, f"{layer}_ffn", "2"), f"{layer}_ffn_ffn")

    def by_head(self, value: str, order: Sequence[int]) -> str:
        """(rows, length, width) as (rows, length, heads, head width), transposed to `order`."""
        split = self.graph.reshape(value, 0, 0, self.config.heads, -1)
        return self.graph.op("Transpose", split, perm=order)

    def log_probs(self, value: str) -> str:
        matrix = np.pad(self._weights[self.config.tables[1]], ((SHIFT, 0), (0, 0))).T
        bias = np.pad(self._weights[f"{OUTPUT}_b"], (SHIFT, 0), constant_values=_NEVER)
        bias[SHIFT + UNKNOWN_PIECE] = _NEVER
        flat = self.graph.reshape(value, 0, -1)
        logits = self._affine(flat, matrix, bias, self._scales.get(OUTPUT))
        return self.graph.op("LogSoftmax", logits, axis=-1)

    def _affine(self, value: str, matrix: np.ndarray, bias: np.ndarray, scale: float | None) -> str:
        op = self.graph.op
        if scale is None:
            return op("Add", op("MatMul", value, matrix), bias)
        # With a fixed scale, a sentence's translation does not depend on the others in its batch.
        step = np.array(1 / scale, np.float32)
        rounded, (integers, matrix_step) = (
            op("QuantizeLinear", value, step, _ZERO_POINT),
            _quantised(matrix),
        )
        kind = "com.microsoft.MatMulIntegerToFloat"
        return op(kind, rounded, integers, step, matrix_step, _ZERO_POINT, "", bias)


def build_encoder(graph: GraphBuilder, model: MarianModel) -> list[str]:
    """From tokens, (rows, length), to what attention needs of them: a mask, keys and values."""
    layers, config, op = _Layers(graph, model), model.config, graph.op
    tokens = graph.input(np.int32, "rows", "length")
    length = op("Squeeze", op("Shape", tokens, start=1))
    hidden = layers.embed(config.tables[0], tokens, op("Range", np.array(0), length, np.array(1)))
    padding = op("Equal", tokens, np.array(PAD, np.int32))
    visible = op("Cast", op("Not", padding), to=6)
    for level in range(config.encoder_layers):
        layer = f"encoder_l{level + 1}"
        inputs = [layers.dense(hidden, f"{layer}_self", part) for part in "qkv"]
        found = op("com.microsoft.MultiHeadAttention", *inputs, "", visible, num_heads=config.heads)
        found = layers.dense(found, f"{layer}_self", "o")
        hidden = layers.feed_forward(layers.add_and_norm(hidden, found, f"{layer}_self_Wo"), layer)
    mask = op("Where", padding, np.array(_NEVER, np.float32), np.array(0, np.float32))
    outputs = [graph.reshape(mask, 0, 1, 1, -1)]
    gain = np.array((config.width / config.heads) ** -0.5, np.float32)
    for level in range(config.decoder_layers):
        keys, values = (layers.dense(hidden, f"decoder_l{level + 1}_context", p) for p in "kv")
        outputs.append(layers.by_head(op("Mul", keys, gain), (0, 2, 3, 1)))
        outputs.append(layers.by_head(values, (0, 2, 1, 3)))
    return outputs


def build_step(graph: GraphBuilder, model: MarianModel) -> list[str]:
    """From the last tokens, their position, the encoder's outputs and the recurrent cells.

    It gives the next token's log-probabilities, its alignment with the source, and the new cells.
    """
    layers, config, op = _Layers(graph, model), model.config, graph.op
    heads, levels = config.heads, range(config.decoder_layers)
    size = config.width // heads
    tokens, position = graph.input(np.int32, "rows", 1), graph.input(np.int64, 1)
    mask = graph.input(np.float32, "rows", 1, 1, "length")
    memories = [
        (
            graph.input(np.float32, "rows", heads, size, "length"),
            graph.input(np.float32, "rows", heads, "length", size),
        )
        for _ in levels
    ]
    cells = [graph.input(np.float32, "rows", 1, config.width) for _ in levels]
    hidden = layers.embed(config.tables[1], tokens, position)
    for level, (keys, values) in enumerate(memories):
        layer = f"decoder_l{level + 1}"
        fresh = layers.dense(hidden, f"{layer}_rnn", "")
        kept = op("Sigmoid", layers.dense(hidden, f"{layer}_rnn", "f"))
        cells[level] = op("Add", fresh, op("Mul", kept, op("Sub", cells[level], fresh)))
        hidden = layers.add_and_norm(hidden, op("Relu", cells[level]), f"{layer}_rnn_ffn")
        query = graph.reshape(layers.dense(hidden, f"{layer}_context", "q"), 0, heads, 1, size)
        attention = op("Softmax", op("Add", op("MatMul", query, keys), mask), axis=-1)
        found = graph.reshape(op("MatMul", attention, values), 0, 1, config.width)
        found = layers.dense(found, f"{layer}_context", "o")
        hidden = layers.add_and_norm(hidden, found, f"{layer}_context_Wo")
        hidden = layers.feed_forward(hidden, layer)
    # The last layer's first head was trained to follow the words.
    alignment = graph.reshape(op("Gather", attention, np.array(0), axis=1), 0, -1)
    return [layers.log_probs(hidden), alignment, *cells]


def _quantised(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integers that Marian stored, and the size of their step."""
    step = np.array(np.abs(matrix).max() / 127 or 1, np.float32)
    return np.rint(matrix / step).astype(np.int8), step

"""Chronos-2 (Ansari et al., 2025) as an ONNX graph: patches of related series in, quantiles out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.models.onnx import Session
from seqstudio.models.pinned import CHRONOS
from seqstudio.models.spec import ModelSpec
from seqstudio.models.weights import map_safetensors

# From the model's config.json.
PATCH = 16
MAX_CONTEXT = 8192
MAX_HORIZON = 64 * PATCH
QUANTILES = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
_LAYERS, _HEADS, _HEAD_WIDTH = 12, 12, 64
_ROTARY_BASE, _NORM_EPSILON = 10_000.0, 1e-6
_SEPARATOR_TOKEN = 1
_MIN_SCALE = 1e-5

_GRAPH_FILE = "chronos.onnx"
_GRAPH_VERSION = 2
"""Raise it with any change to the graph, as built ones are cached."""
_MASKED = np.float32(-1e9)
# Smaller probabilities would lead to subnormal numbers, which are very slow to multiply.
_MIN_PROBABILITY = np.array(1e-26, np.float32)
# Weights keep 7 bits: with 8, sums of products overflow on processors that have only AVX2.
_WEIGHT_LEVELS, _INPUT_LEVELS = 63, np.array(127, np.float32)
_ZERO_POINT, _ONE = np.array(128, np.uint8), np.array(1, np.float32)
_MIN_STEP = np.array(1e-12, np.float32)


class Chronos:
    """The network, loaded."""

    def __init__(self, graph: Path) -> None:
        self._session = Session(graph, mapped=True)

    def quantiles(
        self, past: np.ndarray, future: np.ndarray, replaced: Sequence[int] = ()
    ) -> np.ndarray:
        """Forecast the series of each group together, as (groups, series, `QUANTILES`, horizon).

        `past` is (groups, series, steps) and `future` is (groups, series, horizon). Both hold NaN
        for whatever is unknown, so shorter histories are padded with it on the left.

        A group may end with other versions of its series, whose numbers are `replaced`. Each reads
        the group without the series that it replaces, and changes no other forecast.
        """
        (groups, series, horizon), known = future.shape, ~np.isnan(past)
        counts = np.maximum(known.sum(axis=-1, keepdims=True), 1)
        centre = np.nansum(past, axis=-1, keepdims=True) / counts
        deviations = np.where(known, past - centre, 0)
        scale = np.hypot.reduce(deviations, axis=-1, keepdims=True) / np.sqrt(counts)
        scale = np.where(scale > 0, scale, np.where(known.any(-1, keepdims=True), _MIN_SCALE, 1))
        before = _patches(np.arcsinh((past - centre) / scale), ahead=False)
        after = _patches(np.arcsinh((future - centre) / scale), ahead=True)

        # No patch attends to a past one that has no values.
        mask = np.where(before[..., -PATCH:].any(axis=-1), np.float32(0), _MASKED)
        mask = np.pad(mask, ((0, 0), (0, 0), (0, 1 + after.shape[2])))
        length = mask.shape[2]
        # A series with only itself to attend to needs no queries or keys. One stands for them all.
        keyed = np.array([length if series > 1 else 1], np.int64)
        shared = series - len(replaced)
        unread = _MASKED * np.eye(shared, dtype=np.float32)[[*range(shared), *replaced]]
        [scaled] = self._session(before, after, mask, unread, keyed, *_rotations(length))

        by_patch = scaled.astype(np.float64).reshape(groups, series, -1, len(QUANTILES), PATCH)
        by_step = by_patch.swapaxes(2, 3).reshape(groups, series, len(QUANTILES), -1)
        return np.sinh(by_step[..., :horizon]) * scale[..., None] + centre[..., None]


def _load(quantised: bool, monitor: Monitor) -> Chronos:
    """The network, whose graph is built from the downloaded weights at its first use."""
    key = ("chronos", _GRAPH_VERSION, quantised, CHRONOS.sha256)
    folder = cached(key, lambda new: _Builder(new / _GRAPH_FILE, quantised, monitor).build())
    return Chronos(folder / _GRAPH_FILE)


CHRONOS_NETWORK = ModelSpec(
    name="Chronos-2", files=(CHRONOS,), memory=520_000_000, load=partial(_load, False)
)
QUANTISED_CHRONOS = ModelSpec(
    name="Chronos-2 in 8 bits",
    title="Chronos-2",
    files=(CHRONOS,),
    memory=170_000_000,
    load=partial(_load, True),
)
"""Over twice as fast. Its forecasts differ from the exact ones by about 2% of their error."""


def _patches(values: np.ndarray, ahead: bool) -> np.ndarray:
    """Each patch holds its steps' times, their values, and which of those are known."""
    spare = -values.shape[-1] % PATCH
    padding = ((0, 0), (0, 0), (0, spare) if ahead else (spare, 0))
    values = np.pad(values, padding, constant_values=np.nan)
    length = values.shape[-1]
    times = np.broadcast_to((np.arange(length) - (0 if ahead else length)), values.shape)
    parts = (times / MAX_CONTEXT, np.nan_to_num(values), ~np.isnan(values))
    shape = (*values.shape[:2], -1, PATCH)
    return np.concatenate([part.reshape(shape) for part in parts], axis=-1, dtype=np.float32)


def _rotations(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosines and signed sines of the rotary positions, as (length, head width)."""
    half = _HEAD_WIDTH // 2
    angles = np.outer(np.arange(length), _ROTARY_BASE ** (-np.arange(half) / half))
    cos, sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
    return np.hstack([cos, cos]), np.hstack([-sin, sin])


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class _Builder:
    """Writes the graph. Its hidden states are (groups, series, patches, width)."""

    def __init__(self, file: Path, quantised: bool, monitor: Monitor) -> None:
        from seqstudio.models.onnx_builder import GraphBuilder  # Only a first use needs onnx.

        self._weights, self._monitor = map_safetensors(CHRONOS.path), monitor
        self._quantised = quantised
        self._rounded: dict[str, tuple[str, str]] = {}
        graph = self._graph = GraphBuilder(file)
        self._op = graph.op
        self._before = graph.input(np.float32, "groups", "series", "before", 3 * PATCH)
        self._after = graph.input(np.float32, "groups", "series", "after", 3 * PATCH)
        self._mask = graph.input(np.float32, "groups", "series", "patches")
        self._unread = graph.input(np.float32, "series", "shared")
        self._keyed = graph.input(np.int64, 1)
        self._cos, self._sin = (graph.input(np.float32, "patches", _HEAD_WIDTH) for _ in range(2))

    def build(self) -> None:
        op, hidden = self._op, self._embed()
        for level in self._monitor.track(range(_LAYERS), "Preparing Chronos-2 for use"):
            layer = f"encoder.block.{level}.layer"
            hidden = op("Add", hidden, self._attend_in_time(f"{layer}.0", hidden))
            hidden = op("Add", hidden, self._attend_across_series(f"{layer}.1", hidden))
            inner = self._linear(f"{layer}.2.mlp.wi", self._norm(f"{layer}.2.layer_norm", hidden))
            hidden = op("Add", hidden, self._linear(f"{layer}.2.mlp.wo", op("Relu", inner)))
        start = op("Neg", op("Shape", self._after, start=2, end=3))
        ahead = op("Slice", hidden, start, _ints(MAX_CONTEXT), _ints(2))
        normed = self._norm("encoder.final_layer_norm", ahead)
        self._graph.save([self._residual_block("output_patch_embedding", normed)])

    def _embed(self) -> str:
        """The past patches, a separator and the future patches."""
        op = self._op
        patches = op("Concat", self._before, self._after, axis=2)
        sizes = [op("Shape", each, start=2, end=3) for each in (self._before, self._after)]
        embedded = self._residual_block("input_patch_embedding", patches)
        before, after = self._graph.ops(2, "Split", embedded, op("Concat", *sizes, axis=0), axis=2)
        shape = op("Concat", op("Shape", after, end=2), _ints(1, 1), axis=0)
        separator = op("Expand", self._weights["shared.weight"][_SEPARATOR_TOKEN], shape)
        return op("Concat", before, separator, after, axis=2)

    def _attend_in_time(self, name: str, hidden: str) -> str:
        op, normed = self._op, self._norm(f"{name}.layer_norm", hidden)
        queries, keys, values = (self._heads(name, part, normed, (0, 1, 3, 2, 4)) for part in "qkv")
        mask = op("Unsqueeze", self._mask, _ints(2, 3))
        probs = self._softmax(self._scores(self._rotate(queries), self._rotate(keys), mask))
        return self._join_heads(name, op("MatMul", probs, values), (0, 1, 3, 2, 4))

    def _attend_across_series(self, name: str, hidden: str) -> str:
        """Each series attends to the shared ones and, last, to itself."""
        op, normed = self._op, self._norm(f"{name}.layer_norm", hidden)
        keyed, mask = (
            op("Slice", x, _ints(0), self._keyed, _ints(2)) for x in (normed, self._mask)
        )
        queries, keys = (self._heads(name, part, keyed, (0, 2, 3, 1, 4)) for part in "qk")
        values = self._heads(name, "v", normed, (0, 2, 3, 1, 4))
        mask = op("Unsqueeze", op("Transpose", mask, perm=(0, 2, 1)), _ints(2, 3))
        count = op("Shape", self._unread, start=1)
        shared_keys, shared_values, mask = (
            op("Slice", x, _ints(0), count, _ints(axis))
            for x, axis in ((keys, 3), (values, 3), (mask, 4))
        )
        to_shared = self._scores(queries, shared_keys, op("Add", mask, self._unread))
        to_itself = op("ReduceSum", op("Mul", queries, keys), _ints(-1))
        probs = self._softmax(op("Concat", to_shared, to_itself, axis=-1))
        sizes = op("Concat", count, _ints(1), axis=0)
        on_shared, on_itself = self._graph.ops(2, "Split", probs, sizes, axis=-1)
        mixed = op("Add", op("MatMul", on_shared, shared_values), op("Mul", on_itself, values))
        return self._join_heads(name, mixed, (0, 3, 1, 2, 4))

    def _scores(self, queries: str, keys: str, mask: str) -> str:
        """Unscaled, as in T5, along the last axis but one."""
        op = self._op
        return op("Add", op("MatMul", queries, op("Transpose", keys, perm=(0, 1, 2, 4, 3))), mask)

    def _softmax(self, scores: str) -> str:
        return self._op("Clip", self._op("Softmax", scores), _MIN_PROBABILITY)

    def _heads(self, name: str, part: str, inputs: str, order: tuple[int, ...]) -> str:
        projected = self._linear(f"{name}.self_attention.{part}", inputs)
        by_head = self._graph.reshape(projected, 0, 0, 0, _HEADS, _HEAD_WIDTH)
        return self._op("Transpose", by_head, perm=order)

    def _join_heads(self, name: str, heads: str, order: tuple[int, ...]) -> str:
        joined = self._graph.reshape(self._op("Transpose", heads, perm=order), 0, 0, 0, -1)
        return self._linear(f"{name}.self_attention.o", joined)

    def _rotate(self, heads: str) -> str:
        op = self._op
        first, second = self._graph.ops(2, "Split", heads, axis=-1, num_outputs=2)
        swapped = op("Concat", second, first, axis=-1)
        return op("Add", op("Mul", heads, self._cos), op("Mul", swapped, self._sin))

    def _residual_block(self, name: str, inputs: str) -> str:
        def dense(part: str, rows: str) -> str:
            layer = f"{name}.{part}_layer"
            return self._op("Add", self._linear(layer, rows), self._weights[f"{layer}.bias"])

        output = dense("output", self._op("Relu", dense("hidden", inputs)))
        return self._op("Add", output, dense("residual", inputs))

    def _norm(self, name: str, inputs: str) -> str:
        weight = self._weights[f"{name}.weight"]
        return self._op("SimplifiedLayerNormalization", inputs, weight, epsilon=_NORM_EPSILON)

    def _linear(self, name: str, inputs: str) -> str:
        op, matrix = self._op, self._weights[f"{name}.weight"]
        if not (self._quantised and name.startswith("encoder.block")):
            return op("MatMul", inputs, matrix.T)
        steps = np.maximum(np.abs(matrix).max(axis=1) / _WEIGHT_LEVELS, _MIN_STEP)
        integers = np.rint(matrix / steps[:, None]).astype(np.int8).T
        rounded, step = self._round(inputs)
        kind = "com.microsoft.MatMulIntegerToFloat"
        return op("Mul", op(kind, rounded, integers, _ONE, steps, _ZERO_POINT), step)

    def _round(self, inputs: str) -> tuple[str, str]:
        """Integers, and their step. Each patch has its own, so that a batch changes no forecast."""
        if inputs not in self._rounded:
            op = self._op
            largest = op("ReduceMax", op("Abs", inputs), _ints(-1))
            step = op("Max", op("Div", largest, _INPUT_LEVELS), _MIN_STEP)
            rounded = op("QuantizeLinear", op("Div", inputs, step), _ONE, _ZERO_POINT)
            self._rounded[inputs] = rounded, step
        return self._rounded[inputs]

"""Chronos-2 (Ansari et al., 2025) in Keras: patches of related series in, quantiles out."""

from pathlib import Path

import numpy as np
from keras import ops
from safetensors import safe_open

from seqstudio.core.jobs import Monitor
from seqstudio.nn.attention import look_up, rotary, split_heads
from seqstudio.nn.compiled import floats, graph
from seqstudio.nn.network import Block, Tensor
from seqstudio.nn.pretrained import Fixed, Read, layer_graph

# From the model's config.json.
PATCH = 16
LONGEST_CONTEXT = 8192
LONGEST_HORIZON = 64 * PATCH
QUANTILES = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
_LAYERS, _HEADS, _WIDTH = 12, 12, 768
_SEPARATOR = 1
_LEAST_SCALE = 1e-5


class _Residual(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        parts = [f"{name}.{part}_layer" for part in ("hidden", "output", "residual")]
        self.expand, self.contract, self.skip = (Fixed(read(f"{part}.weight")) for part in parts)
        self.inner_bias = Fixed(read(f"{parts[0]}.bias"))
        self.bias = Fixed(read(f"{parts[1]}.bias") + read(f"{parts[2]}.bias"))

    def run(self, inputs: Tensor) -> Tensor:
        inner = ops.relu(self.expand.project(inputs) + self.inner_bias.array)
        return self.contract.project(inner) + self.skip.project(inputs) + self.bias.array


class _SelfAttention(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        self.norm = Fixed(read(f"{name}.layer_norm.weight"))
        self.query, self.key, self.value, self.mix = (
            Fixed(read(f"{name}.self_attention.{part}.weight")) for part in "qkvo"
        )

    def run(self, hidden: Tensor, visible: Tensor, ordered: bool) -> Tensor:
        normed = self.norm.normalise(hidden)
        queries, keys, values = (
            split_heads(part.project(normed), _HEADS) for part in (self.query, self.key, self.value)
        )
        if ordered:
            queries, keys = rotary(queries), rotary(keys)
        return self.mix.project(look_up(queries, (keys, values), visible[:, None]))

    def alone(self, hidden: Tensor) -> Tensor:
        """With nothing but itself to attend to, a position needs no query or key."""
        return self.mix.project(self.value.project(self.norm.normalise(hidden)))


class _Layer(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        self.along_time = _SelfAttention(read, f"{name}.0")
        self.across_series = _SelfAttention(read, f"{name}.1")
        self.norm = Fixed(read(f"{name}.2.layer_norm.weight"))
        self.expand, self.contract = (Fixed(read(f"{name}.2.mlp.w{end}.weight")) for end in "io")

    def run(self, hidden: Tensor, visible: Tensor) -> Tensor:
        """`hidden` is (groups, series, patches, width), and `visible` the same less the width."""
        visible = visible > 0

        def along_last(attention: _SelfAttention, states: Tensor, seen: Tensor) -> Tensor:
            length = ops.shape(states)[2]
            rows = ops.reshape(states, (-1, length, _WIDTH))
            found = attention.run(
                rows, ops.reshape(seen, (-1, length)), attention is self.along_time
            )
            return ops.reshape(found, ops.shape(states))

        hidden += along_last(self.along_time, hidden, visible)
        if hidden.shape[1] == 1:
            hidden += self.across_series.alone(hidden)
        else:
            swapped = ops.swapaxes(hidden, 1, 2), ops.swapaxes(visible, 1, 2)
            hidden += ops.swapaxes(along_last(self.across_series, *swapped), 1, 2)
        inner = ops.relu(self.expand.project(self.norm.normalise(hidden)))
        return hidden + self.contract.project(inner)


class Chronos(Block):
    def __init__(self, weights: Path) -> None:
        super().__init__()
        with safe_open(weights, framework="numpy") as stored:

            def read(name: str) -> np.ndarray:
                # Stored as (outputs, inputs). Turning them on each call doubles a short one's time.
                return stored.get_tensor(name).T

            self.separator = Fixed(read("shared.weight")[:, _SEPARATOR])
            self.embedding = _Residual(read, "input_patch_embedding")
            self.stack = [_Layer(read, f"encoder.block.{level}.layer") for level in range(_LAYERS)]
            self.norm = Fixed(read("encoder.final_layer_norm.weight"))
            self.head = _Residual(read, "output_patch_embedding")
        patches = floats(None, None, None, 3 * PATCH)
        self._begin = graph(self._embed, patches, patches)
        self._single, self._grouped = (
            layer_graph(self.stack[0], floats(*shape, _WIDTH), floats(*shape))
            for shape in ((None, 1, None), (None, None, None))
        )
        self._end = graph(self._read_out, floats(None, None, _WIDTH))

    def quantiles(self, past: np.ndarray, future: np.ndarray, monitor: Monitor) -> np.ndarray:
        """Forecast the first series of each group, as (groups, `QUANTILES`, horizon).

        `past` is (groups, series, steps) and `future` is (groups, series, horizon). Both hold NaN
        for whatever is unknown, so shorter histories are padded with it on the left.
        """
        horizon = future.shape[-1]
        known = ~np.isnan(past)
        counts = np.maximum(known.sum(axis=-1, keepdims=True), 1)
        centre = np.nansum(past, axis=-1, keepdims=True) / counts
        deviations = np.where(known, past - centre, 0)
        scale = np.hypot.reduce(deviations, axis=-1, keepdims=True) / np.sqrt(counts)
        scale = np.where(scale > 0, scale, np.where(known.any(-1, keepdims=True), _LEAST_SCALE, 1))
        hidden, visible = self._begin(
            _patches(np.arcsinh((past - centre) / scale), ahead=False),
            _patches(np.arcsinh((future - centre) / scale), ahead=True),
        )
        run = self._single if past.shape[1] == 1 else self._grouped
        for layer in self.stack:
            monitor.check()
            hidden = run(layer, hidden, visible)
        scaled = self._end(hidden[:, 0, -horizon // PATCH :])
        by_patch = np.asarray(scaled, np.float64).reshape(len(past), -1, len(QUANTILES), PATCH)
        by_step = by_patch.swapaxes(1, 2).reshape(len(past), len(QUANTILES), -1)[..., :horizon]
        return np.sinh(by_step) * scale[:, :1] + centre[:, :1]

    def _embed(self, past: Tensor, future: Tensor) -> tuple[Tensor, Tensor]:
        before, after = self.embedding.run(past), self.embedding.run(future)
        separator = ops.zeros_like(after[:, :, :1]) + self.separator.array
        observed = ops.max(past[..., -PATCH:], axis=-1)
        rest = ((0, 0), (0, 0), (0, 1 + ops.shape(future)[2]))
        hidden = ops.concatenate([before, separator, after], axis=2)
        return hidden, ops.pad(observed, rest, constant_values=1)

    def _read_out(self, hidden: Tensor) -> Tensor:
        return self.head.run(self.norm.normalise(hidden))


def _patches(values: np.ndarray, ahead: bool) -> np.ndarray:
    """Each patch holds its steps' times, their values, and which of those are known."""
    spare = -values.shape[-1] % PATCH
    padding = ((0, 0), (0, 0), (0, spare) if ahead else (spare, 0))
    values = np.pad(values, padding, constant_values=np.nan)
    length = values.shape[-1]
    times = np.broadcast_to((np.arange(length) - (0 if ahead else length)), values.shape)
    parts = (times / LONGEST_CONTEXT, np.nan_to_num(values), ~np.isnan(values))
    shape = (*values.shape[:2], -1, PATCH)
    return np.concatenate([part.reshape(shape) for part in parts], axis=-1, dtype=np.float32)

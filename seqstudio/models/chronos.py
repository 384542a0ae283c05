"""Chronos-2 (Ansari et al., 2025): patches of related series in, quantiles out.

It is never trained here, and nearly all its time goes on matrix products. So it is in NumPy, and a
forecast does not wait for TensorFlow to start.
"""

from pathlib import Path

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.models.weights import map_safetensors

# From the model's config.json.
PATCH = 16
LONGEST_CONTEXT = 8192
LONGEST_HORIZON = 64 * PATCH
QUANTILES = np.array([0.01, *np.arange(1, 20) / 20, 0.99])
_LAYERS, _HEADS, _WIDTH = 12, 12, 768
_ROTARY_BASE, _NORM_EPSILON = 10_000.0, 1e-6
_SEPARATOR = 1
_LEAST_SCALE = 1e-5


class Chronos:
    def __init__(self, weights: Path) -> None:
        self._weights = map_safetensors(weights)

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
        hidden, visible = self._embed(
            _patches(np.arcsinh((past - centre) / scale), ahead=False),
            _patches(np.arcsinh((future - centre) / scale), ahead=True),
        )
        for level in range(_LAYERS):
            monitor.check()
            self._layer(f"encoder.block.{level}.layer", hidden, visible)
        ahead = self._normalised("encoder.final_layer_norm", hidden[:, 0, -horizon // PATCH :])
        scaled = self._residual("output_patch_embedding", ahead)
        by_patch = np.asarray(scaled, np.float64).reshape(len(past), -1, len(QUANTILES), PATCH)
        by_step = by_patch.swapaxes(1, 2).reshape(len(past), len(QUANTILES), -1)[..., :horizon]
        return np.sinh(by_step) * scale[:, :1] + centre[:, :1]

    def _embed(self, past: np.ndarray, future: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(groups, series, patches, width), and which of the patches can be attended to."""
        before, after = (self._residual("input_patch_embedding", each) for each in (past, future))
        separator = np.zeros_like(after[:, :, :1]) + self._weights["shared.weight"][_SEPARATOR]
        observed, rest = past[..., -PATCH:].any(axis=-1), ((0, 0), (0, 0), (0, 1 + future.shape[2]))
        hidden = np.concatenate([before, separator, after], axis=2)
        return hidden, np.pad(observed, rest, constant_values=True)

    def _layer(self, name: str, hidden: np.ndarray, visible: np.ndarray) -> None:
        """Adds to `hidden`: attention along time, attention across series, and a feed-forward."""
        hidden += self._attend(f"{name}.0", hidden, visible, ordered=True)
        across = hidden.swapaxes(1, 2)
        across += self._attend(f"{name}.1", across, visible.swapaxes(1, 2), ordered=False)
        inner = self._project(f"{name}.2.mlp.wi", self._normalised(f"{name}.2.layer_norm", hidden))
        hidden += self._project(f"{name}.2.mlp.wo", np.maximum(inner, 0, out=inner))

    def _attend(
        self, name: str, hidden: np.ndarray, visible: np.ndarray, ordered: bool
    ) -> np.ndarray:
        """Along the last axis but one."""
        normed, own = self._normalised(f"{name}.layer_norm", hidden), f"{name}.self_attention"
        found = self._project(f"{own}.v", normed)
        if hidden.shape[2] > 1:  # With only itself to attend to, a position needs no query or key.
            queries, keys = (_by_head(self._project(f"{own}.{part}", normed)) for part in "qk")
            if ordered:
                queries, keys = _turned(queries), _turned(keys)
            scores = queries @ keys.swapaxes(-1, -2)
            if not visible.all():
                np.copyto(scores, -1e9, where=~visible[:, :, None, None])
            scores -= scores.max(axis=-1, keepdims=True)
            # Smaller shares would be subnormal numbers, which are very slow to multiply.
            shares = np.exp(np.maximum(scores, -60, out=scores), out=scores)
            mixed = shares @ _by_head(found) / shares.sum(axis=-1, keepdims=True)
            found = mixed.swapaxes(2, 3).reshape(hidden.shape)
        return self._project(f"{own}.o", found)

    def _residual(self, name: str, inputs: np.ndarray) -> np.ndarray:
        def affine(part: str, rows: np.ndarray) -> np.ndarray:
            layer = f"{name}.{part}_layer"
            return self._project(layer, rows) + self._weights[f"{layer}.bias"]

        return affine("output", np.maximum(affine("hidden", inputs), 0)) + affine(
            "residual", inputs
        )

    def _project(self, name: str, inputs: np.ndarray) -> np.ndarray:
        rows = inputs.reshape(-1, inputs.shape[-1])
        return (rows @ self._weights[f"{name}.weight"].T).reshape(*inputs.shape[:-1], -1)

    def _normalised(self, name: str, inputs: np.ndarray) -> np.ndarray:
        power = np.einsum("...w,...w->...", inputs, inputs)[..., None] / _WIDTH
        return inputs / np.sqrt(power + _NORM_EPSILON) * self._weights[f"{name}.weight"]


def _by_head(inputs: np.ndarray) -> np.ndarray:
    return inputs.reshape(*inputs.shape[:-1], _HEADS, -1).swapaxes(2, 3)


def _turned(by_head: np.ndarray) -> np.ndarray:
    """Rotary positions."""
    length, half = by_head.shape[-2], by_head.shape[-1] // 2
    angles = np.outer(np.arange(length), _ROTARY_BASE ** (-np.arange(half) / half))
    cos, sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
    first, second = by_head[..., :half], by_head[..., half:]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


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

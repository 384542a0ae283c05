"""SmolVLM (Marafioti et al., 2025) as ONNX graphs: a photo becomes tokens of a Llama's prompt."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import Download
from seqstudio.models.onnx import Session
from seqstudio.models.weights import map_safetensors

if TYPE_CHECKING:
    from seqstudio.models.onnx_builder import GraphBuilder

Weights = Mapping[str, np.ndarray]

# From the model's config.json and chat template. Every other size is in the weights' shapes.
SIDE = 512
_HEAD_WIDTH, _ROTARY_BASE, _VISION_EPSILON, _TEXT_EPSILON = 64, 100_000.0, 1e-6, 1e-5
_BEFORE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER = "<fake_token_around_image>{}<end_of_utterance>\nAssistant:"
_END = "<end_of_utterance>"

_VISION, _TEXT = "model.vision_model", "model.text_model"
_MAX_TOKENS = 512
_GRAPH_VERSION = 2  # Raise it when the graphs change, so that cached ones are built again.
_ROWS_AT_ONCE = 1024
_BLOCK = 32


def to_pixels(photo: Image.Image) -> np.ndarray:
    """The whole photo as the network's one tile."""
    tile = photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS, reducing_gap=3)
    return np.asarray(tile, np.float32) / 127.5 - 1


class SmolVlm:
    """The network, from its weights and tokenizer. Its graphs are built at first use."""

    side = SIDE

    def __init__(self, files: Sequence[Download], monitor: Monitor) -> None:
        weights, tokenizer = files
        key = ("smolvlm", weights.sha256, _GRAPH_VERSION)
        folder = cached(key, partial(_convert, weights, monitor))
        self._tokenizer = Tokenizer.from_file(str(tokenizer.path))
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        self._empty_cache = np.load(folder / "cache.npy")
        self._vision = Session(folder / "vision.onnx")
        monitor.check()
        self._decoder = Session(folder / "decoder.onnx")
        # Stop leaves the encoder running, and an exit in mid-run would crash. It waits for a pool.
        self._pool = ThreadPoolExecutor(1)

    def answers(self, photo: Image.Image, question: str, monitor: Monitor) -> Iterator[str]:
        """The greedy answer to a question about the photo, a token longer each time."""
        [[seen]] = monitor.wait_for(self._pool.submit(self._vision, to_pixels(photo)).result)
        before, after = (
            self._embeddings[self._tokenizer.encode(text).ids]
            for text in (_BEFORE, _AFTER.format(question))
        )
        unread = np.concatenate([before, seen, after])
        cache, length = list(self._empty_cache), len(unread)
        end, tokens = self._tokenizer.token_to_id(_END), []
        while length <= _MAX_TOKENS:
            monitor.check()
            inputs = unread[None].astype(np.float32), np.array([length], np.int32)
            logits, *cache = self._decoder(*inputs, *cache)
            if (token := int(logits.argmax())) == end:
                return
            tokens.append(token)
            yield self._tokenizer.decode(tokens).strip()
            unread, length = self._embeddings[[token]], length + 1


def _convert(file: Download, monitor: Monitor, folder: Path) -> None:
    monitor.phase(f"Preparing {file.title} for its first use")
    from seqstudio.models.onnx_builder import GraphBuilder

    weights = map_safetensors(file.path)
    _build_vision(GraphBuilder(folder / "vision.onnx"), weights, monitor)
    cache = _build_decoder(GraphBuilder(folder / "decoder.onnx"), weights, monitor)
    np.save(folder / "cache.npy", cache)
    table = weights[f"{_TEXT}.embed_tokens.weight"]
    np.save(folder / "embeddings.npy", np.vstack([x.astype(np.float16) for x in _chunks(table)]))


def _build_vision(graph: GraphBuilder, weights: Weights, monitor: Monitor) -> None:
    """SigLIP's encoder and the connector: pixels to embedded tokens."""

    def read(name: str) -> np.ndarray:
        return weights[f"{_VISION}.{name}"].astype(np.float32)

    def norm(inputs: str, name: str) -> str:
        scale, bias = read(f"{name}.weight"), read(f"{name}.bias")
        return graph.op("LayerNormalization", inputs, scale, bias, epsilon=_VISION_EPSILON)

    def dense(inputs: str, name: str) -> str:
        return _linear(graph, inputs, read(f"{name}.weight"), read(f"{name}.bias"))

    kernel = read("embeddings.patch_embedding.weight").transpose(2, 3, 1, 0)
    patch, width = len(kernel), kernel.shape[-1]
    positions = read("embeddings.position_embedding.weight")
    across = math.isqrt(len(positions))
    patches = _squares(graph, graph.input(np.float32, SIDE, SIDE, 3), across, patch)
    hidden = graph.op("MatMul", patches, kernel.reshape(-1, width))
    hidden = graph.op("Add", hidden, positions + read("embeddings.patch_embedding.bias"))
    for number in range(_layer_count(weights, f"{_VISION}.encoder")):
        monitor.check()
        layer = f"encoder.layers.{number}"
        normed = norm(hidden, f"{layer}.layer_norm1")
        qkv = [dense(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"]
        found = graph.op("com.microsoft.MultiHeadAttention", *qkv, num_heads=width // _HEAD_WIDTH)
        hidden = graph.op("Add", hidden, dense(found, f"{layer}.self_attn.out_proj"))
        inner = dense(norm(hidden, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1")
        inner = graph.op("com.microsoft.FastGelu", inner)
        hidden = graph.op("Add", hidden, dense(inner, f"{layer}.mlp.fc2"))
    connector = weights["model.connector.modality_projection.proj.weight"]
    merged = math.isqrt(connector.shape[1] // width)
    tokens = _squares(graph, norm(hidden, "post_layernorm"), across // merged, merged)
    graph.save([_linear(graph, tokens, connector)])


def _squares(graph: GraphBuilder, grid: str, across: int, side: int) -> str:
    """Cut a grid into `across` × `across` squares of that side, each flattened to one row."""
    cut = graph.op("Transpose", graph.reshape(grid, across, side, across, -1), perm=[0, 2, 1, 3])
    return graph.reshape(cut, 1, across**2, -1)


def _build_decoder(graph: GraphBuilder, weights: Weights, monitor: Monitor) -> np.ndarray:
    """A Llama's step, and the empty key-value cache that it starts from.

    It takes new embedded tokens, the number of tokens so far and the cache. It gives the last
    token's logits and the new cache.
    """

    def read(*names: str) -> np.ndarray:
        return np.concatenate([weights[f"{_TEXT}.{n}.weight"] for n in names]).astype(np.float32)

    def norm(inputs: str, scale: np.ndarray) -> str:
        return graph.op("SimplifiedLayerNormalization", inputs, scale, epsilon=_TEXT_EPSILON)

    def project(inputs: str, norm_name: str, *matrices: np.ndarray) -> list[str]:
        """A norm and the layers that follow it. Columns of equal size lose less to rounding."""
        gains = 1 / np.sqrt(np.square(np.vstack(matrices)).mean(axis=0))
        normed = norm(inputs, read(norm_name) / gains)
        return [_linear(graph, normed, matrix * gains) for matrix in matrices]

    kv_width, width = weights[f"{_TEXT}.layers.0.self_attn.k_proj.weight"].shape
    kv_heads = kv_width // _HEAD_WIDTH
    sizes = {"num_heads": width // _HEAD_WIDTH, "kv_num_heads": kv_heads}
    hidden, length = graph.input(np.float32, 1, "new", width), graph.input(np.int32, 1)
    lengths = graph.op("Sub", length, np.ones(1, np.int32)), graph.reshape(length)
    speeds = _ROTARY_BASE ** -np.linspace(0, 1, _HEAD_WIDTH // 2, endpoint=False)
    angles = np.outer(np.arange(_MAX_TOKENS), speeds).astype(np.float32)
    rotary = graph.constant(np.cos(angles)), graph.constant(np.sin(angles))
    cache: list[str] = []
    for number in range(_layer_count(weights, _TEXT)):
        monitor.check()
        layer = f"layers.{number}"
        joined = read(*(f"{layer}.self_attn.{part}_proj" for part in "qkv"))
        [qkv] = project(hidden, f"{layer}.input_layernorm", joined)
        past = [graph.input(np.float32, 1, kv_heads, "past", _HEAD_WIDTH) for _ in "kv"]
        inputs = qkv, "", "", *past, *lengths, *rotary
        found, *present = graph.ops(
            3, "com.microsoft.GroupQueryAttention", *inputs, do_rotary=1, **sizes
        )
        cache += present
        hidden = graph.op("Add", hidden, _linear(graph, found, read(f"{layer}.self_attn.o_proj")))
        gate, up, down = (read(f"{layer}.mlp.{part}_proj") for part in ("gate", "up", "down"))
        gates, passed = project(hidden, f"{layer}.post_attention_layernorm", gate, up)
        gates = graph.op("com.microsoft.QuickGelu", gates, alpha=1.0)  # This is SiLU.
        hidden = graph.op("Add", hidden, _linear(graph, graph.op("Mul", gates, passed), down))
    last = graph.op("Gather", hidden, np.array([-1], np.int64), axis=1)
    graph.save([_linear(graph, norm(last, read("norm")), weights["lm_head.weight"]), *cache])
    return np.zeros((len(cache), 1, kv_heads, 0, _HEAD_WIDTH), np.float32)


def _layer_count(weights: Weights, stack: str) -> int:
    prefix = f"{stack}.layers."
    inside = (name.removeprefix(prefix) for name in weights if name.startswith(prefix))
    return len({name.partition(".")[0] for name in inside})


def _linear(
    graph: GraphBuilder, inputs: str, matrix: np.ndarray, bias: np.ndarray | None = None
) -> str:
    """A dense layer in 8 bits, from a matrix of (outputs, inputs).

    Weights and activations have a scale for each block of inputs, which confines their outliers.
    """
    outputs, width = matrix.shape
    levels, scales = [], []
    for rows in _chunks(matrix):
        blocks = rows.astype(np.float32).reshape(len(rows), -1, _BLOCK)
        scales.append(np.abs(blocks).max(axis=-1).clip(min=1e-12) / 127)
        levels.append((np.rint(blocks / scales[-1][..., None]) + 128).astype(np.uint8))
    stored = np.vstack(levels), np.vstack(scales), "", "", "" if bias is None else bias
    sizes = {"K": width, "N": outputs, "block_size": _BLOCK, "bits": 8}
    return graph.op("com.microsoft.MatMulNBits", inputs, *stored, accuracy_level=4, **sizes)


def _chunks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """A few rows at a time: converting them all at once would hold the interpreter."""
    return (matrix[start : start + _ROWS_AT_ONCE] for start in range(0, len(matrix), _ROWS_AT_ONCE))

"""SmolVLM's encoder and decoder as ONNX graphs in 8 bits, built from a checkpoint's weights."""

from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path

import numpy as np

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.models.onnx_builder import GraphBuilder
from seqstudio.models.smolvlm_config import SmolVlmConfig

Weights = Mapping[str, np.ndarray]

_VISION, _TEXT = "model.vision_model", "model.text_model"
_EMBEDDINGS, _HEAD = f"{_TEXT}.embed_tokens.weight", "lm_head.weight"
_ROWS_AT_ONCE = 1024
_BLOCK = 32
_LEAST_STEP = 1e-12
# Hadamard's matrix of `_BLOCK` rows, scaled to be its own inverse.
_ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32) / 2**0.5] * 5)


def write_graphs(
    weights: Weights, config: SmolVlmConfig, max_tokens: int, folder: Path, monitor: Monitor
) -> None:
    """Write the graphs and embeddings.npy, or raise `ModelFileError`."""
    stacks = {f"{_VISION}.encoder": config.vision.num_hidden_layers}
    for stack, count in (stacks | {_TEXT: config.text.num_hidden_layers}).items():
        extra = f"{stack}.layers.{count}."
        if any(name.startswith(extra) for name in weights):
            raise ModelFileError("its weights have more layers than its config says")
    _build_vision(GraphBuilder(folder / "vision.onnx"), weights, config, monitor)
    _build_decoder(GraphBuilder(folder / "decoder.onnx"), weights, config, max_tokens, monitor)
    _build_overflow_test(GraphBuilder(folder / "overflow.onnx"))
    table = _weight(weights, _EMBEDDINGS, config.text.vocab_size, config.text.hidden_size)
    np.save(folder / "embeddings.npy", np.vstack([x.astype(np.float16) for x in _chunks(table)]))


def _weight(weights: Weights, name: str, *shape: int) -> np.ndarray:
    """An array as it is stored, if it has that shape and holds only numbers."""
    if name not in weights:
        raise ModelFileError(f"its weights lack {name}")
    if (array := weights[name]).shape != shape or array.dtype.kind in "iub":
        raise ModelFileError(f"its {name} does not fit its config")
    if not all(np.isfinite(rows.astype(np.float32)).all() for rows in _chunks(array)):
        raise ModelFileError("some of its weights are not numbers")
    return array


def _build_vision(
    graph: GraphBuilder, weights: Weights, config: SmolVlmConfig, monitor: Monitor
) -> None:
    """SigLIP's encoder and the connector: a tile's pixels to embedded tokens."""
    sizes, across, merged = config.vision, config.patches_across, config.scale_factor
    width, inner, patch = sizes.hidden_size, sizes.intermediate_size, sizes.patch_size

    def read(name: str, *shape: int) -> np.ndarray:
        return _weight(weights, f"{_VISION}.{name}", *shape).astype(np.float32)

    def layer_of(name: str, outputs: int = width, inputs: int = width) -> list[np.ndarray]:
        return [read(f"{name}.weight", outputs, inputs), read(f"{name}.bias", outputs)]

    def norm(inputs: str, name: str) -> str:
        scale, bias = read(f"{name}.weight", width), read(f"{name}.bias", width)
        return graph.op("LayerNormalization", inputs, scale, bias, epsilon=sizes.layer_norm_eps)

    kernel = read("embeddings.patch_embedding.weight", width, 3, patch, patch)
    trained = sizes.image_size // patch
    positions = read("embeddings.position_embedding.weight", trained**2, width)
    nearest = np.arange(across) * trained // across  # For a tile of another size.
    positions = positions[(nearest[:, None] * trained + nearest).ravel()]
    pixels = graph.input(np.float32, across * patch, across * patch, 3)
    patches = _squares(graph, pixels, across, patch)
    hidden = graph.op("MatMul", patches, kernel.transpose(2, 3, 1, 0).reshape(-1, width))
    hidden = graph.op("Add", hidden, positions + read("embeddings.patch_embedding.bias", width))
    for number in range(sizes.num_hidden_layers):
        monitor.check()
        layer = f"encoder.layers.{number}"
        parts = (layer_of(f"{layer}.self_attn.{part}_proj") for part in "qkv")
        qkv = _rotated_linear(graph, norm(hidden, f"{layer}.layer_norm1"), *parts)
        heads = sizes.num_attention_heads
        found = graph.op("com.microsoft.MultiHeadAttention", *qkv, num_heads=heads)
        [found] = _rotated_linear(graph, found, layer_of(f"{layer}.self_attn.out_proj"))
        hidden = graph.op("Add", hidden, found)
        normed = norm(hidden, f"{layer}.layer_norm2")
        [found] = _rotated_linear(graph, normed, layer_of(f"{layer}.mlp.fc1", outputs=inner))
        found = graph.op("com.microsoft.FastGelu", found)
        last = layer_of(f"{layer}.mlp.fc2", inputs=inner)
        hidden = graph.op("Add", hidden, *_rotated_linear(graph, found, last, by_patch=True))
    shape = config.text.hidden_size, merged**2 * width
    connector = _weight(weights, "model.connector.modality_projection.proj.weight", *shape)
    tokens = _squares(graph, norm(hidden, "post_layernorm"), across // merged, merged)
    graph.save([_linear(graph, tokens, connector)])


def _squares(graph: GraphBuilder, grid: str, across: int, side: int) -> str:
    """Cut a grid into `across` × `across` squares of that side, each flattened to one row."""
    cut = graph.op("Transpose", graph.reshape(grid, across, side, across, -1), perm=[0, 2, 1, 3])
    return graph.reshape(cut, 1, across**2, -1)


def _build_decoder(
    graph: GraphBuilder, weights: Weights, config: SmolVlmConfig, max_tokens: int, monitor: Monitor
) -> None:
    """A Llama's step, for rows of one length.

    It takes new embedded tokens, each row's number of tokens so far and the key-value cache. It
    gives the last token's logits and the new cache.
    """
    sizes = config.text
    width, inner, head = sizes.hidden_size, sizes.intermediate_size, sizes.head_width
    heads = {"q": sizes.num_attention_heads, "k": sizes.kv_heads, "v": sizes.kv_heads}

    def read(name: str, *shape: int) -> np.ndarray:
        return _weight(weights, f"{_TEXT}.{name}.weight", *shape).astype(np.float32)

    def norm(inputs: str, scale: np.ndarray) -> str:
        return graph.op("SimplifiedLayerNormalization", inputs, scale, epsilon=sizes.rms_norm_eps)

    def project(inputs: str, norm_name: str, *matrices: np.ndarray) -> list[str]:
        """A norm and the layers that follow it. Columns of equal size lose less to rounding."""
        gains = 1 / np.sqrt(np.square(np.vstack(matrices)).mean(axis=0)).clip(min=_LEAST_STEP)
        normed = norm(inputs, read(norm_name, width) / gains)
        return [_linear(graph, normed, matrix * gains) for matrix in matrices]

    hidden, length = graph.input(np.float32, "rows", "new", width), graph.input(np.int32, "rows")
    longest = graph.op("ReduceMax", length, keepdims=0)
    lengths = graph.op("Sub", length, np.ones(1, np.int32)), longest
    speeds = sizes.rope_theta ** -np.linspace(0, 1, head // 2, endpoint=False)
    angles = np.outer(np.arange(max_tokens), speeds).astype(np.float32)
    rotary = graph.constant(np.cos(angles)), graph.constant(np.sin(angles))
    options = {"num_heads": heads["q"], "kv_num_heads": heads["k"], "do_rotary": 1}
    cache: list[str] = []
    for number in range(sizes.num_hidden_layers):
        monitor.check()
        layer = f"layers.{number}"
        parts = [read(f"{layer}.self_attn.{p}_proj", n * head, width) for p, n in heads.items()]
        [qkv] = project(hidden, f"{layer}.input_layernorm", np.vstack(parts))
        past = [graph.input(np.float32, "rows", heads["k"], "past", head) for _ in "kv"]
        inputs = qkv, "", "", *past, *lengths, *rotary
        found, *present = graph.ops(3, "com.microsoft.GroupQueryAttention", *inputs, **options)
        cache += present
        output = read(f"{layer}.self_attn.o_proj", width, heads["q"] * head)
        hidden = graph.op("Add", hidden, _linear(graph, found, output))
        if number == sizes.num_hidden_layers - 1:  # Only the last token is needed from here on.
            hidden = graph.op("Gather", hidden, np.array([-1], np.int64), axis=1)
        gate, up = (read(f"{layer}.mlp.{part}_proj", inner, width) for part in ("gate", "up"))
        gates, passed = project(hidden, f"{layer}.post_attention_layernorm", gate, up)
        gates = graph.op("com.microsoft.QuickGelu", gates, alpha=1.0)  # This is SiLU.
        down = read(f"{layer}.mlp.down_proj", width, inner)
        hidden = graph.op("Add", hidden, _linear(graph, graph.op("Mul", gates, passed), down))
    is_tied = _HEAD not in weights and (config.tie_word_embeddings or sizes.tie_word_embeddings)
    table = _weight(weights, _EMBEDDINGS if is_tied else _HEAD, sizes.vocab_size, width)
    graph.save([_linear(graph, norm(hidden, read("norm", width)), table), *cache])


def _linear(graph: GraphBuilder, inputs: str, matrix: np.ndarray) -> str:
    """A dense layer in 8 bits, from a matrix of (outputs, inputs).

    Weights and activations have a scale for each block of inputs, which confines their outliers.
    """
    outputs, width = matrix.shape
    levels, scales = [], []
    for rows in _chunks(matrix):
        blocks = _blocks(rows)
        scales.append(np.abs(blocks).max(axis=-1).clip(min=_LEAST_STEP) / 127)
        levels.append((np.rint(blocks / scales[-1][..., None]) + 128).astype(np.uint8))
    stored = np.vstack(levels), np.vstack(scales)
    sizes = {"K": width, "N": outputs, "block_size": _BLOCK, "bits": 8}
    return graph.op("com.microsoft.MatMulNBits", inputs, *stored, accuracy_level=4, **sizes)


def _rotated_linear(
    graph: GraphBuilder, inputs: str, *layers: list[np.ndarray], by_patch: bool = False
) -> list[str]:
    """Dense layers in 8 bits on one input, each from its matrix and bias.

    All of a tile's activations share one scale, which is over twice as fast as `_linear`. Their
    outliers are first spread out by a rotation, as in QuaRot (Ashkboos et al., 2024). `by_patch`
    also brings the patches to one size, for inputs where a few are far larger than the rest.
    """
    width = layers[0][0].shape[1]
    if padding := -width % _BLOCK:
        inputs = graph.op("Pad", inputs, np.array([0, 0, 0, 0, 0, padding], np.int64))
    rotated = graph.op("MatMul", graph.reshape(inputs, -1, _BLOCK), _ROTATION)
    rotated, gains = graph.reshape(rotated, 1, -1, width + padding), ""
    if by_patch:
        ones = np.ones(width + padding, np.float32)
        rotated, gains = graph.ops(
            2, "SimplifiedLayerNormalization", rotated, ones, epsilon=_LEAST_STEP
        )
    outputs = []
    for matrix, bias in layers:
        turned = (_blocks(matrix).reshape(-1, _BLOCK) @ _ROTATION).reshape(len(matrix), -1)
        steps = np.abs(turned).max(axis=1).clip(min=_LEAST_STEP) / 127
        stored = np.rint(turned / steps[:, None]).astype(np.int8).T, steps
        kind = "com.microsoft.DynamicQuantizeMatMul"
        if by_patch:
            product = graph.op("Div", graph.op(kind, rotated, *stored), gains)
            outputs.append(graph.op("Add", product, bias))
        else:
            outputs.append(graph.op(kind, rotated, *stored, "", bias))
    return outputs


def _build_overflow_test(graph: GraphBuilder) -> None:
    """The largest product that `_rotated_linear` can meet. It gives its input back, if exact."""
    rows = graph.op("Expand", graph.input(np.float32, 1), np.array([_BLOCK, _BLOCK], np.int64))
    levels, step = np.full((_BLOCK, _BLOCK), 127, np.int8), np.array(1 / 127 / _BLOCK, np.float32)
    graph.save([graph.op("com.microsoft.DynamicQuantizeMatMul", rows, levels, step)])


def _blocks(rows: np.ndarray) -> np.ndarray:
    """Each row in float32, as blocks. Zeros fill up the last one."""
    padded = np.pad(rows.astype(np.float32), ((0, 0), (0, -rows.shape[1] % _BLOCK)))
    return padded.reshape(len(rows), -1, _BLOCK)


def _chunks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """A few rows at a time: converting them all at once would hold the interpreter."""
    return (matrix[start : start + _ROWS_AT_ONCE] for start in range(0, len(matrix), _ROWS_AT_ONCE))

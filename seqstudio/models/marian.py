"""Marian's binary model files, in which Mozilla publishes its translators.

The network is a post-norm Transformer whose decoder has a recurrent unit, the SSRU, in place of
self-attention (Kim et al., 2019). Its weights keep Marian's names.
"""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seqstudio.core.errors import ModelFileError
from seqstudio.layers.positions import MOST_POSITIONS
from seqstudio.models.vocabulary import END

SHIFT = END
"""Added to a vocabulary's ids, so that Marian's end mark, 0, becomes our `END`."""
UNKNOWN_PIECE = 1
NORM_EPSILON = 1e-6
OUTPUT = "decoder_ff_logit_out"
"""The output layer, whose matrix is the target's embedding table."""

_VERSION = 1
_TEXT, _FLOAT32, _INT8 = 0x101, 0x404, 0x4101
_CONFIG, _SCALE = "special:model.yml", "_QuantMultA"
# The only values that the port implements. A file may leave any of them out.
_REQUIRED = {
    "type": "transformer",
    "transformer-decoder-autoreg": "rnn",
    "dec-cell": "ssru",
    "layer-normalization": False,
    "right-left": False,
    "transformer-ffn-activation": "relu",
    "transformer-ffn-depth": 2,
    "transformer-no-projection": False,
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-postprocess-top": "",
    "transformer-tied-layers": [],
    "transformer-train-position-embeddings": False,
}


class MarianConfig(NamedTuple):
    """The sizes of a network."""

    width: int
    heads: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    source_vocabulary: int
    target_vocabulary: int
    shared_embedding: bool

    @property
    def tables(self) -> tuple[str, str]:
        """The names of the source's and the target's embedding tables."""
        return ("Wemb", "Wemb") if self.shared_embedding else ("encoder_Wemb", "decoder_Wemb")

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of every weight. A matrix is (inputs, outputs), and a bias has one axis."""
        width, inner = self.width, self.feed_forward
        sizes = self.source_vocabulary, self.target_vocabulary
        shapes: dict[str, tuple[int, ...]] = {f"{OUTPUT}_b": (self.target_vocabulary,)}
        shapes |= {table: (size, width) for table, size in zip(self.tables, sizes, strict=True)}
        encoder = [f"encoder_l{level + 1}" for level in range(self.encoder_layers)]
        decoder = [f"decoder_l{level + 1}" for level in range(self.decoder_layers)]
        for layer in encoder + decoder:
            attention = f"{layer}_self" if layer in encoder else f"{layer}_context"
            for part in "qkvo":
                shapes |= {f"{attention}_W{part}": (width, width), f"{attention}_b{part}": (width,)}
            shapes |= {f"{layer}_ffn_W1": (width, inner), f"{layer}_ffn_b1": (inner,)}
            shapes |= {f"{layer}_ffn_W2": (inner, width), f"{layer}_ffn_b2": (width,)}
            norms = [f"{attention}_Wo", f"{layer}_ffn_ffn"]
            if layer in decoder:
                shapes |= {f"{layer}_rnn_W": (width, width), f"{layer}_rnn_Wf": (width, width)}
                shapes[f"{layer}_rnn_bf"] = (width,)
                norms.append(f"{layer}_rnn_ffn")
            shapes |= {f"{n}_ln_{part}": (width,) for n in norms for part in ("scale", "bias")}
        return shapes


@dataclass(frozen=True)
class MarianModel:
    """A network with its weights, which must be those of `config.shapes`."""

    config: MarianConfig
    weights: Mapping[str, np.ndarray]
    activation_scales: Mapping[str, float] = field(default_factory=dict)
    """By matrix, or `OUTPUT`: what its input is multiplied by, to be rounded to 8 bits.

    Without one, a matrix is served in float32. Fine-tuned weights need that, as their changes are
    smaller than a step of 8 bits.
    """

    def __post_init__(self) -> None:
        if {name: array.shape for name, array in self.weights.items()} != self.config.shapes():
            raise ModelFileError("the weights do not fit the network")


def positions(width: int) -> np.ndarray:
    """Marian's position signal, which is added to the embeddings times the root of the width."""
    rates = 10_000.0 ** (-np.arange(width // 2) / (width // 2 - 1))
    angles = np.arange(MOST_POSITIONS)[:, None] * rates
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


def read_marian(file: Path) -> MarianModel:
    """The model in a `model.*.bin` file, in float32."""
    import yaml

    try:
        items = dict(_items(file.read_bytes()))
        config = _config(yaml.safe_load(items.pop(_CONFIG).tobytes().rstrip(b"\0")), items)
        weights = {name: items[name].reshape(shape) for name, shape in config.shapes().items()}
        scales = {
            name.removesuffix(_SCALE): array.item()
            for name, array in items.items()
            if name.endswith(_SCALE) and 0 < array.item() < math.inf
        }
    except ModelFileError:
        raise
    except (struct.error, yaml.YAMLError, ValueError, LookupError, TypeError) as error:
        raise ModelFileError("it is cut short, or is not a Marian model") from error
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ModelFileError("some of its weights are not numbers")
    # Marian names the output layer's scale “none” where it was measured with a shortlist.
    if output := scales.get("none") or scales.get(config.tables[1]):
        scales[OUTPUT] = output
    matrices = {OUTPUT, *weights} - set(config.tables)
    return MarianModel(config, weights, {k: v for k, v in scales.items() if k in matrices})


def _items(content: bytes) -> Iterator[tuple[str, np.ndarray]]:
    """The file's arrays. It lists their headers, then their names, shapes and data."""
    at = 0

    def take(size: int) -> memoryview:
        nonlocal at
        at += size
        if at > len(content):
            raise ValueError
        return memoryview(content)[at - size : at]

    version, count = struct.unpack("<QQ", take(16))
    if version != _VERSION:
        raise ValueError
    headers = list(struct.iter_unpack("<4Q", take(32 * count)))
    names = [bytes(take(size)).rstrip(b"\0").decode() for size, *_ in headers]
    shapes = [np.frombuffer(take(4 * axes), "<u4").tolist() for _, _, axes, _ in headers]
    take(*struct.unpack("<Q", take(8)))
    for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True):
        yield name, _array(name, kind, shape, take(size))


def _array(name: str, kind: int, shape: list[int], data: memoryview) -> np.ndarray:
    size = math.prod(shape)
    if size > len(data):
        raise ValueError
    if kind == _TEXT:
        return np.frombuffer(data, np.uint8, size)
    if kind == _FLOAT32:
        return np.frombuffer(data, "<f4", size).reshape(shape).copy()
    if kind != _INT8:
        raise ModelFileError("its weights are packed for one kind of processor")
    [multiplier] = np.frombuffer(data, "<f4", 1, size)
    with np.errstate(all="ignore"):
        values = np.frombuffer(data, np.int8, size) / multiplier
    # All but the embeddings are stored transposed, under their untransposed shape.
    return values.reshape(shape) if "Wemb" in name else values.reshape(shape[::-1]).T


def _config(stored: Any, items: Mapping[str, np.ndarray]) -> MarianConfig:
    options: dict[str, Any] = _REQUIRED | dict(stored)
    for key, value in _REQUIRED.items():
        if options[key] != value:
            raise ModelFileError(f"it is not of Mozilla’s kind: its {key} is “{options[key]}”")
    if any(name.startswith(f"{OUTPUT}_W") for name in items):
        raise ModelFileError("it is not of Mozilla’s kind: its output layer is not tied")
    shared = "Wemb" in items
    source, target = (items["Wemb" if shared else f"{s}_Wemb"] for s in ("encoder", "decoder"))
    width, heads = source.shape[1], int(options["transformer-heads"])
    if heads < 1 or width % (2 * heads):
        raise ValueError

    def layers(side: str) -> int:
        return sum(name.startswith(side) and name.endswith("_ffn_W1") for name in items)

    inner = items["decoder_l1_ffn_W1"].shape[1]
    sizes = len(source), len(target)
    return MarianConfig(width, heads, inner, layers("encoder"), layers("decoder"), *sizes, shared)

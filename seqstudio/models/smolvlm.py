"""SmolVLM (Marafioti et al., 2025) in Keras: a photo becomes 64 tokens of a Llama's prompt."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
from keras import ops
from PIL import Image
from tokenizers import Tokenizer

from seqstudio.core.jobs import Monitor
from seqstudio.layers.attention import look_up, split_heads
from seqstudio.layers.compiled import floats, graph
from seqstudio.layers.llama import Llama
from seqstudio.layers.network import Block, Tensor
from seqstudio.layers.pretrained import Fixed, Read, layer_graph
from seqstudio.models.weights import map_safetensors

# From the model's config.json and chat template.
SIDE = 512
_PATCH, _SHUFFLE, _LAYERS, _HEADS, _WIDTH = 16, 4, 12, 12, 768
_ACROSS = SIDE // _PATCH
_BEFORE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER = "<fake_token_around_image>{}<end_of_utterance>\nAssistant:"
_END = "<end_of_utterance>"


def to_pixels(photo: Image.Image) -> np.ndarray:
    tile = photo.resize((SIDE, SIDE), Image.Resampling.LANCZOS, reducing_gap=3)
    return np.asarray(tile, np.float32) / 127.5 - 1


class _Affine(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        self.weight, self.bias = Fixed(read(f"{name}.weight")), Fixed(read(f"{name}.bias"))

    def project(self, inputs: Tensor) -> Tensor:
        return self.weight.project(inputs) + self.bias.array

    def normalise(self, inputs: Tensor) -> Tensor:
        centred = inputs - ops.mean(inputs, axis=-1, keepdims=True)
        return self.weight.normalise(centred) + self.bias.array


class _VisionLayer(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        self.attention_norm, self.feed_norm = (_Affine(read, f"{name}.layer_norm{n}") for n in "12")
        self.query, self.key, self.value, self.mix = (
            _Affine(read, f"{name}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")
        )
        self.expand, self.contract = (_Affine(read, f"{name}.mlp.fc{n}") for n in "12")

    def run(self, hidden: Tensor) -> Tensor:
        normed = self.attention_norm.normalise(hidden)
        queries, keys, values = (
            split_heads(part.project(normed), _HEADS) for part in (self.query, self.key, self.value)
        )
        found = look_up(queries * (_WIDTH // _HEADS) ** -0.5, (keys, values), None)
        hidden += self.mix.project(found)
        inner = self.expand.project(self.feed_norm.normalise(hidden))
        return hidden + self.contract.project(ops.gelu(inner, approximate=True))


class SmolVlm(Block):
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        super().__init__()
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        stored = map_safetensors(weights)

        def read(name: str) -> np.ndarray:
            return stored[name].T

        def vision(name: str) -> np.ndarray:
            return read(f"model.vision_model.{name}")

        self.patch = Fixed(vision("embeddings.patch_embedding.weight").reshape(-1, _WIDTH))
        places = vision("embeddings.position_embedding.weight").T.astype(np.float32)
        self.places = Fixed(places + vision("embeddings.patch_embedding.bias"))
        self.stack = [_VisionLayer(vision, f"encoder.layers.{n}") for n in range(_LAYERS)]
        self.norm = _Affine(vision, "post_layernorm")
        self.connector = Fixed(read("model.connector.modality_projection.proj.weight"))
        self.decoder = Llama(read, "model.text_model", "lm_head.weight")
        patches = floats(1, _ACROSS**2, _WIDTH)
        self._begin = graph(self._embed, floats(SIDE, SIDE, 3))
        self._layer = layer_graph(self.stack[0], patches, fused=True)
        self._end = graph(self._as_tokens, patches)

    def look(self, pixels: np.ndarray, monitor: Monitor) -> np.ndarray:
        hidden = self._begin(pixels)
        for layer in self.stack:
            monitor.check()
            hidden = self._layer(layer, hidden)
        return np.asarray(self._end(hidden))

    def answers(self, seen: np.ndarray, question: str, monitor: Monitor) -> Iterator[str]:
        """The greedy answer about what `look` saw, a token longer each time."""
        before, after = (
            self.decoder.embed(self._tokenizer.encode(text).ids)
            for text in (_BEFORE, _AFTER.format(question))
        )
        coming = self.decoder.write(np.concatenate([before, seen, after]), np.argmax, monitor)
        end, tokens = self._tokenizer.token_to_id(_END), []
        for token in takewhile(lambda token: token != end, coming):
            tokens.append(token)
            yield self._tokenizer.decode(tokens).strip()

    def _embed(self, pixels: Tensor) -> Tensor:
        grid = ops.reshape(pixels, (_ACROSS, _PATCH, _ACROSS, _PATCH, 3))
        # The kernel was read backwards: (columns, rows, channels, outputs).
        patches = ops.reshape(ops.transpose(grid, (0, 2, 3, 1, 4)), (1, _ACROSS**2, -1))
        return self.patch.project(patches) + self.places.array

    def _as_tokens(self, hidden: Tensor) -> Tensor:
        """Each square of 4 × 4 patches is one token."""
        across = _ACROSS // _SHUFFLE
        grid = ops.reshape(self.norm.normalise(hidden), (across, _SHUFFLE, across, -1))
        return self.connector.project(ops.reshape(ops.swapaxes(grid, 1, 2), (across**2, -1)))

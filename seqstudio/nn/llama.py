"""The text decoder of SmolLM2 and SmolVLM: a Llama with grouped queries and a key-value cache."""

from collections.abc import Iterator

import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.nn.attention import look_up, rotary, split_heads
from seqstudio.nn.compiled import floats, graph, integers
from seqstudio.nn.network import Block, Tensor
from seqstudio.nn.pretrained import Fixed, Read, layer_graph

# From the model's config.json.
WIDTH = 576
_LAYERS, _HEADS, _SHARED_HEADS, _HEAD_WIDTH = 30, 9, 3, 64
_ROTARY_BASE, _NORM_EPSILON = 100_000.0, 1e-5
# A cache of one size lets one compiled step serve every token.
_MOST_TOKENS = 288
_CACHE = (2, _SHARED_HEADS, _MOST_TOKENS, _HEAD_WIDTH)
_GROUP = _HEADS // _SHARED_HEADS


class _Layer(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()

        def joined(*parts: str) -> Fixed:
            return Fixed(np.concatenate([read(f"{name}.{part}.weight") for part in parts], -1))

        self.attention_norm = joined("input_layernorm")
        self.split = joined(*(f"self_attn.{part}_proj" for part in "qkv"))
        self.mix = joined("self_attn.o_proj")
        self.feed_norm = joined("post_attention_layernorm")
        self.expand = joined("mlp.gate_proj", "mlp.up_proj")
        self.contract = joined("mlp.down_proj")

    def run(self, hidden: Tensor, start: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        """`hidden` follows the `start` tokens whose keys and values are in `cache`."""
        length = ops.shape(hidden)[1]
        normed = self.attention_norm.normalise(hidden, _NORM_EPSILON)
        heads = split_heads(self.split.project(normed), _HEADS + 2 * _SHARED_HEADS)
        turned = rotary(heads[:, :-_SHARED_HEADS], _ROTARY_BASE, start)
        new = ops.concatenate([turned[:, _HEADS:], heads[:, -_SHARED_HEADS:]])
        cache = ops.slice_update(cache, ops.stack([0, 0, start, 0]), new)
        # Heads that share keys are run as one head with more queries, which copies no key.
        queries = ops.reshape(turned[:, :_HEADS], (1, _SHARED_HEADS, _GROUP * length, _HEAD_WIDTH))
        reach = start + ops.arange(_GROUP * length) % length
        visible = ops.arange(_MOST_TOKENS)[None] <= reach[:, None]
        found = look_up(queries * _HEAD_WIDTH**-0.5, (cache[:1], cache[1:]), visible[None])
        found = ops.reshape(found, (_GROUP, length, _SHARED_HEADS, _HEAD_WIDTH))
        found = ops.reshape(ops.transpose(found, (1, 2, 0, 3)), (1, length, WIDTH))
        hidden += self.mix.project(found)
        inner = self.expand.project(self.feed_norm.normalise(hidden, _NORM_EPSILON))
        gates, passed = ops.split(inner, 2, axis=-1)
        return hidden + self.contract.project(ops.silu(gates) * passed), cache


class Llama(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()
        self._embeddings = read(f"{name}.embed_tokens.weight").T
        self.stack = [_Layer(read, f"{name}.layers.{level}") for level in range(_LAYERS)]
        self.norm = Fixed(read(f"{name}.norm.weight"))
        self.head = Fixed(read("lm_head.weight"))
        tokens, cache = floats(1, None, WIDTH), floats(*_CACHE)
        self._layer = layer_graph(self.stack[0], tokens, integers(), cache, fused=True)
        self._step = graph(self._read_on, tokens, integers(), [cache] * _LAYERS)

    def embed(self, tokens: list[int]) -> np.ndarray:
        return self._embeddings[tokens].astype(np.float32)

    def likeliest_tokens(self, prompt: np.ndarray, monitor: Monitor) -> Iterator[int]:
        """Continue embedded tokens, (length, width), until the caller or the cache has enough."""
        caches = [ops.zeros(_CACHE)] * _LAYERS
        start, unread = 0, prompt
        while start + len(unread) <= _MOST_TOKENS:
            monitor.check()
            logits, caches = self._step(unread[None], np.int32(start), caches)
            token = int(np.argmax(logits))
            yield token
            start, unread = start + len(unread), self.embed([token])

    def _read_on(
        self, hidden: Tensor, start: Tensor, caches: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        after = []
        for layer, before in zip(self.stack, caches, strict=True):
            hidden, cache = self._layer(layer, hidden, start, before)
            after.append(cache)
        return self.head.project(self.norm.normalise(hidden[:, -1], _NORM_EPSILON)), after

"""The text decoder of SmolLM2 and SmolVLM: a Llama with grouped queries and a key-value cache."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from keras import ops

from seqstudio.core.jobs import Monitor
from seqstudio.layers.attention import look_up, rotary, split_heads
from seqstudio.layers.compiled import floats, fused, graph, integers
from seqstudio.layers.network import Block, LossOutput, Tensor, by_rows, token_loss
from seqstudio.layers.pretrained import Fixed, Read, layer_graph, with_weights

# From the model's config.json.
WIDTH, LAYERS = 576, 30
_HEADS, _SHARED_HEADS, _HEAD_WIDTH, _INNER = 9, 3, 64, 1536
_ROTARY_BASE, _NORM_EPSILON = 100_000.0, 1e-5
# A cache of one size lets one compiled step serve every token.
_MOST_TOKENS = 288
_CACHE = (2, _SHARED_HEADS, _MOST_TOKENS, _HEAD_WIDTH)
_GROUP = _HEADS // _SHARED_HEADS

MATRICES = (
    (WIDTH, (_HEADS + 2 * _SHARED_HEADS) * _HEAD_WIDTH),
    (WIDTH, WIDTH),
    (WIDTH, 2 * _INNER),
    (_INNER, WIDTH),
)
Adapters = Sequence[Tensor]
"""For each of a layer's `MATRICES` in turn, the two factors of a change to it; or none."""


class _Layer(Block):
    def __init__(self, read: Read, name: str) -> None:
        super().__init__()

        def joined(*parts: str) -> Fixed:
            return Fixed(np.concatenate([read(f"{name}.{part}.weight") for part in parts], -1))

        self.attention_norm = joined("input_layernorm")
        self.feed_norm = joined("post_attention_layernorm")
        self.matrices = [
            joined(*(f"self_attn.{part}_proj" for part in "qkv")),
            joined("self_attn.o_proj"),
            joined("mlp.gate_proj", "mlp.up_proj"),
            joined("mlp.down_proj"),
        ]

    def run(
        self, hidden: Tensor, adapters: Adapters, start: Tensor = 0, past: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """A single row may follow `start` tokens, whose keys and values are in `past`."""

        def project(inputs: Tensor, place: int) -> Tensor:
            outputs = self.matrices[place].project(inputs)
            if adapters:
                down, up = adapters[2 * place : 2 * place + 2]
                outputs += by_rows(inputs, lambda rows: ops.matmul(ops.matmul(rows, down), up))
            return outputs

        rows, length, _ = ops.shape(hidden)
        normed = self.attention_norm.normalise(hidden, _NORM_EPSILON)
        heads = split_heads(project(normed, 0), _HEADS + 2 * _SHARED_HEADS)
        turned = rotary(heads[:, :-_SHARED_HEADS], _ROTARY_BASE, start)
        keys, values = turned[:, _HEADS:], heads[:, -_SHARED_HEADS:]
        if past is not None:
            new = ops.concatenate([keys, values])
            past = ops.slice_update(past, ops.stack([0, 0, start, 0]), new)
            keys, values = past[:1], past[1:]
        # Heads that share keys are run as one head with more queries, which copies no key.
        queries = ops.reshape(
            turned[:, :_HEADS], (rows, _SHARED_HEADS, _GROUP * length, _HEAD_WIDTH)
        )
        reach = start + ops.arange(_GROUP * length) % length
        visible = ops.arange(ops.shape(keys)[2])[None] <= reach[:, None]
        found = look_up(queries * _HEAD_WIDTH**-0.5, (keys, values), visible[None])
        found = ops.reshape(found, (rows, _GROUP, length, _SHARED_HEADS, _HEAD_WIDTH))
        hidden += project(ops.reshape(ops.transpose(found, (0, 2, 3, 1, 4)), (rows, -1, WIDTH)), 1)
        inner = project(self.feed_norm.normalise(hidden, _NORM_EPSILON), 2)
        gates, passed = ops.split(inner, 2, axis=-1)
        return hidden + project(ops.silu(gates) * passed, 3), past


class Llama(Block):
    def __init__(self, read: Read, name: str, head: str) -> None:
        super().__init__()
        self._embeddings = read(f"{name}.embed_tokens.weight").T.copy()
        self.stack = [_Layer(read, f"{name}.layers.{level}") for level in range(LAYERS)]
        self.norm = Fixed(read(f"{name}.norm.weight"))
        self.head = Fixed(read(head))
        self._step_with = cache(self._stepper)
        self._whole_layer = fused(
            lambda weights, *inputs: with_weights(self.stack[0], weights, *inputs)[0]
        )
        self._loss = fused(self._loss_of)

    def embed(self, tokens: list[int]) -> np.ndarray:
        return self._embeddings[tokens].astype(np.float32)

    def write(
        self,
        prompt: np.ndarray,
        choose: Callable[[np.ndarray], Any],
        monitor: Monitor,
        adapters: Sequence[Adapters] = ((),) * LAYERS,
    ) -> Iterator[int]:
        """Continue embedded tokens, (length, width), until the caller or the cache has enough."""
        step = self._step_with(tuple(tuple(each.shape) for each in adapters[0]))
        caches = [ops.zeros(_CACHE)] * LAYERS
        start, unread = 0, prompt
        while start + len(unread) <= _MOST_TOKENS:
            monitor.check()
            logits, caches = step(unread[None], adapters, np.int32(start), caches)
            token = int(choose(np.array(logits)[0]))
            yield token
            start, unread = start + len(unread), self.embed([token])

    def judge(self, inputs: Tensor, targets: Tensor, adapters: Sequence[Adapters]) -> LossOutput:
        """The loss of whole rows of tokens. It needs a head that is the embedding table."""
        hidden = ops.transpose(ops.take(self.head.array, inputs, axis=1), (1, 2, 0))
        for layer, own in zip(self.stack, adapters, strict=True):
            hidden = self._whole_layer([weight.value for weight in layer.weights], hidden, own)
        return self._loss(hidden, targets)

    def _loss_of(self, hidden: Tensor, targets: Tensor) -> LossOutput:
        return token_loss(self._logits(hidden), targets)

    def _logits(self, hidden: Tensor) -> Tensor:
        return self.head.project(self.norm.normalise(hidden, _NORM_EPSILON))

    def _stepper(self, shapes: tuple[tuple[int, ...], ...]) -> Callable[..., Any]:
        tokens, own, past = floats(1, None, WIDTH), [floats(*s) for s in shapes], floats(*_CACHE)
        layer = layer_graph(self.stack[0], tokens, own, integers(), past, fused=True)
        read_on = partial(self._read_on, layer)
        return graph(read_on, tokens, [own] * LAYERS, integers(), [past] * LAYERS)

    def _read_on(
        self,
        run: Callable[..., Any],
        hidden: Tensor,
        adapters: Sequence[Adapters],
        start: Tensor,
        caches: list[Tensor],
    ) -> tuple[Tensor, Tensor]:
        after = []
        for layer, own, before in zip(self.stack, adapters, caches, strict=True):
            hidden, past = run(layer, hidden, own, start, before)
            after.append(past)
        return self._logits(hidden[:, -1]), after

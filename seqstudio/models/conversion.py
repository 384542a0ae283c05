"""Transformer weights in CTranslate2's layout, with neither PyTorch nor TensorFlow."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import (
    Activation,
    TransformerDecoderModelSpec,
    TransformerEncoderModelSpec,
    TransformerEncoderSpec,
    TransformerSpec,
)

from seqstudio.layers.positions import sinusoids
from seqstudio.models.weights import map_safetensors

Weights = Mapping[str, np.ndarray]

# The same in every T5's config.json.
_T5_HEAD_WIDTH, _T5_MOST_DISTANCE = 64, 128


def own_spec(
    weights: Weights, heads: int, tokens: Sequence[str], start: str, end: str, unknown: str
) -> Any:
    """A Transformer trained here, by the names of `nn.transformer`'s layers."""
    depths = _depths(weights, "{}.{}.expand.kernel")
    # The last layer but one is the one whose attention follows the words (Garg et al., 2019).
    spec = TransformerSpec.from_config(
        depths, heads, alignment_layer=max(depths[1] - 2, 0), alignment_heads=0
    )

    def read(name: str) -> np.ndarray:
        return weights[name].astype(np.float32)

    def dense(linear: Any, *names: str) -> None:
        linear.weight = np.concatenate([read(f"{name}.kernel").T for name in names])
        linear.bias = np.concatenate([read(f"{name}.bias") for name in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = read(f"{name}.gamma"), read(f"{name}.beta")

    table = read("embedding.embeddings")
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = table
    for side, stack in _stacks(spec):
        stack.position_encodings.encodings = sinusoids(table.shape[1])
        norm(stack.layer_norm, f"{side}_norm")
        for level, layer in enumerate(stack.layer):
            name = f"{side}.{level}"
            own, cross = f"{name}.attention", f"{name}.cross_attention"
            norm(layer.self_attention.layer_norm, f"{name}.attention_norm")
            dense(layer.self_attention.linear[0], f"{own}.query", f"{own}.key", f"{own}.value")
            dense(layer.self_attention.linear[1], f"{own}.mix")
            if side == "decoder":
                norm(layer.attention.layer_norm, f"{name}.cross_norm")
                dense(layer.attention.linear[0], f"{cross}.query")
                dense(layer.attention.linear[1], f"{cross}.key", f"{cross}.value")
                dense(layer.attention.linear[2], f"{cross}.mix")
            norm(layer.ffn.layer_norm, f"{name}.feed_norm")
            dense(layer.ffn.linear_0, f"{name}.expand")
            dense(layer.ffn.linear_1, f"{name}.contract")
    spec.config.layer_norm_epsilon, spec.config.unk_token = 1e-5, unknown
    return _finished(spec, tokens, start, end, None)


def t5_spec(file: Path, tokens: Sequence[str]) -> Any:
    """In int8. The first T5 has plain feed-forward layers and a tied output; FLAN has neither."""
    weights = map_safetensors(file)
    table = weights["shared.weight"]
    gated = "encoder.block.0.layer.1.DenseReluDense.wi_0.weight" in weights
    spec = TransformerSpec.from_config(
        _depths(weights, "{}.block.{}.layer.0.layer_norm.weight"),
        len(weights["encoder.block.0.layer.0.SelfAttention.q.weight"]) // _T5_HEAD_WIDTH,
        activation=Activation.GELUTanh if gated else Activation.RELU,
        ffn_glu=gated,
        relative_attention_bias=True,
        rms_norm=True,
    )

    def attention(layer: Any, block: str, kind: str, *groups: str) -> None:
        layer.queries_scale = 1.0
        layer.layer_norm.gamma = weights[f"{block}.layer_norm.weight"]
        for linear, group in zip(layer.linear, groups, strict=True):
            linear.weight = np.concatenate(
                [weights.pop(f"{block}.{kind}.{m}.weight") for m in group]
            )

    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = weights["lm_head.weight"] if gated else table
    if not gated:
        spec.decoder.scale_outputs = table.shape[1] ** -0.5
    for side, stack in _stacks(spec):
        stack.scale_embeddings = False
        stack.layer_norm.gamma = weights[f"{side}.final_layer_norm.weight"]
        bias = weights[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        for level, layer in enumerate(stack.layer):
            name = f"{side}.block.{level}.layer"
            attention(layer.self_attention, f"{name}.0", "SelfAttention", "qkv", "o")
            layer.self_attention.relative_attention_bias = bias
            layer.self_attention.relative_attention_max_distance = np.int32(_T5_MOST_DISTANCE)
            if side == "decoder":
                attention(layer.attention, f"{name}.1", "EncDecAttention", "q", "kv", "o")
            feed = f"{name}.{1 + (side == 'decoder')}"
            layer.ffn.layer_norm.gamma = weights[f"{feed}.layer_norm.weight"]
            matrices = {"0": "wi_0", "0_noact": "wi_1"} if gated else {"0": "wi"}
            for ours, theirs in (matrices | {"1": "wo"}).items():
                matrix = weights.pop(f"{feed}.DenseReluDense.{theirs}.weight")
                getattr(layer.ffn, f"linear_{ours}").weight = matrix
    spec.config.layer_norm_epsilon = 1e-6
    spare = (f"<extra_id_{number}>" for number in range(len(table) - len(tokens)))
    return _finished(spec, [*tokens, *spare], "<pad>", "</s>", "int8")


def bert_spec(file: Path, heads: int) -> Any:
    """In int8, for one text at a time, given as token numbers."""
    weights = map_safetensors(file)
    depth, _ = _depths(weights, "{}.layer.{}.output.dense.bias")
    encoder = TransformerEncoderSpec(
        depth, heads, pre_norm=False, activation=Activation.GELU, layernorm_embedding=True
    )

    def both(*names: str) -> Iterator[np.ndarray]:
        return (
            np.concatenate([weights[f"{n}.{part}"] for n in names]) for part in ("weight", "bias")
        )

    table, places, kinds = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight, encoder.position_encodings.encodings = table, places + kinds[0]
    encoder.layernorm_embedding.gamma, encoder.layernorm_embedding.beta = both(
        "embeddings.LayerNorm"
    )
    for level, layer in enumerate(encoder.layer):
        name, attention, feed = f"encoder.layer.{level}", layer.self_attention, layer.ffn
        for linear, parts in (
            (attention.linear[0], [f"attention.self.{part}" for part in ("query", "key", "value")]),
            (attention.linear[1], ["attention.output.dense"]),
            (feed.linear_0, ["intermediate.dense"]),
            (feed.linear_1, ["output.dense"]),
        ):
            linear.weight, linear.bias = both(*(f"{name}.{part}" for part in parts))
        for norm, part in ((attention.layer_norm, "attention.output"), (feed.layer_norm, "output")):
            norm.gamma, norm.beta = both(f"{name}.{part}.LayerNorm")
    spec = TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = 1e-12
    spec.register_vocabulary(list(map(str, range(len(table)))))
    spec.validate()
    spec.optimize("int8")
    return spec


def llama_spec(
    file: Path, tokens: Sequence[str], heads: int, shared_heads: int, base: float, changes: Weights
) -> Any:
    """In int8, with its output tied to its embedding. `base` is that of its rotary positions.

    `changes` are the weights of a `TunedLlama`, if it has been fine-tuned.
    """
    weights = map_safetensors(file)
    depth = sum(name.endswith("mlp.up_proj.weight") for name in weights)
    spec = TransformerDecoderModelSpec.from_config(
        depth,
        heads,
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=base,
        num_heads_kv=shared_heads,
    )

    def read(*names: str) -> np.ndarray:
        return np.concatenate([weights[f"model.{name}.weight"] for name in names]).astype("float32")

    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = decoder.projection.weight = read("embed_tokens")
    decoder.layer_norm.gamma = read("norm")
    for level, layer in enumerate(decoder.layer):
        name, attention, feed = f"layers.{level}", layer.self_attention, layer.ffn
        attention.layer_norm.gamma = read(f"{name}.input_layernorm")
        feed.layer_norm.gamma = read(f"{name}.post_attention_layernorm")
        matrices = [
            read(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
            read(f"{name}.self_attn.o_proj"),
            read(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
            read(f"{name}.mlp.down_proj"),
        ]
        for place, matrix in enumerate(matrices if changes else ()):
            down, up = (changes[f"changes.{place}.{half}"][level] for half in ("down", "up"))
            matrix += up.T.astype("float32") @ down.T.astype("float32")
        attention.linear[0].weight, attention.linear[1].weight = matrices[:2]
        feed.linear_0.weight, feed.linear_0_noact.weight = np.split(matrices[2], 2)
        feed.linear_1.weight = matrices[3]
    spec.config.layer_norm_epsilon = 1e-5
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokens[0]
    spec.register_vocabulary(list(tokens))
    spec.validate()
    spec.optimize("int8")
    return spec


def _depths(weights: Weights, pattern: str) -> tuple[int, int]:
    def depth(side: str) -> int:
        return len(list(takewhile(lambda level: pattern.format(side, level) in weights, count())))

    return depth("encoder"), depth("decoder")


def _stacks(spec: Any) -> list[tuple[str, Any]]:
    return [("encoder", spec.encoder), ("decoder", spec.decoder)]


def _finished(spec: Any, tokens: Sequence[str], start: str, end: str, numbers: str | None) -> Any:
    spec.config.decoder_start_token = spec.config.bos_token = start
    spec.config.eos_token = end
    spec.register_source_vocabulary(list(tokens))
    spec.register_target_vocabulary(list(tokens))
    spec.validate()
    spec.optimize(numbers)
    return spec

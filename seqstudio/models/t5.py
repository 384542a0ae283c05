"""The T5 family as translators, converted for CTranslate2 when they are first used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec

from seqstudio.core.cache import cached
from seqstudio.data.languages import Pair
from seqstudio.models.ctranslate import Runtime, finish_spec
from seqstudio.models.downloads import Download
from seqstudio.models.pretrained_translator import T5Engine, t5_prompt
from seqstudio.models.subwords import SentencePieceTokenizer
from seqstudio.models.translation import Engine
from seqstudio.models.weights import map_safetensors

# The same in every T5's config.json.
_HEAD_WIDTH, _MAX_DISTANCE = 64, 128


def load_t5(files: Sequence[Download], language_pairs: Sequence[Pair]) -> list[Engine]:
    """An engine for each pair, all on one network. `files` are its weights and its vocabulary."""
    weights, tokenizer = files[0], SentencePieceTokenizer(files[1].path.read_bytes())
    folder = cached(
        ("converted", weights.sha256),
        lambda new: _convert(weights.path, tokenizer.pieces).save(str(new)),
    )
    runtime = Runtime(folder)
    return [
        T5Engine(runtime, (tokenizer, tokenizer), pair, t5_prompt(tokenizer, pair))
        for pair in language_pairs
    ]


def _convert(file: Path, tokens: Sequence[str]) -> Any:
    """An int8 spec. FLAN has gated feed-forward layers, and an output table of its own."""
    weights = map_safetensors(file)
    table = weights["shared.weight"]
    gated = "encoder.block.0.layer.1.DenseReluDense.wi_0.weight" in weights
    queries = [name for name in weights if name.endswith("SelfAttention.q.weight")]
    spec = TransformerSpec.from_config(
        tuple(sum(name.startswith(side) for name in queries) for side in ("encoder", "decoder")),
        len(weights[queries[0]]) // _HEAD_WIDTH,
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
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.scale_embeddings = False
        stack.layer_norm.gamma = weights[f"{side}.final_layer_norm.weight"]
        bias = weights[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        for level, layer in enumerate(stack.layer):
            name = f"{side}.block.{level}.layer"
            attention(layer.self_attention, f"{name}.0", "SelfAttention", "qkv", "o")
            layer.self_attention.relative_attention_bias = bias
            layer.self_attention.relative_attention_max_distance = np.int32(_MAX_DISTANCE)
            if side == "decoder":
                attention(layer.attention, f"{name}.1", "EncDecAttention", "q", "kv", "o")
            feed = f"{name}.{2 if side == 'decoder' else 1}"
            layer.ffn.layer_norm.gamma = weights[f"{feed}.layer_norm.weight"]
            matrices = {"0": "wi_0", "0_noact": "wi_1"} if gated else {"0": "wi"}
            for ours, theirs in (matrices | {"1": "wo"}).items():
                matrix = weights.pop(f"{feed}.DenseReluDense.{theirs}.weight")
                getattr(layer.ffn, f"linear_{ours}").weight = matrix
    spec.config.layer_norm_epsilon = 1e-6
    spare = (f"<extra_id_{number}>" for number in range(len(table) - len(tokens)))
    return finish_spec(spec, [*tokens, *spare], "<pad>", "</s>", "int8")

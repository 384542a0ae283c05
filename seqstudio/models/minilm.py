"""Sentence vectors by all-MiniLM-L6-v2, on CTranslate2 in int8."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2.specs import Activation, TransformerEncoderModelSpec, TransformerEncoderSpec
from tokenizers import Tokenizer

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.models.downloads import Download
from seqstudio.models.weights import map_safetensors

# From the model's config.json and sentence_bert_config.json.
_WIDTH, _HEADS, _MAX_TOKENS = 384, 12, 256
_BATCH_TOKENS = 1024
_MAX_CHARACTERS = 12 * _MAX_TOKENS


class MiniLM:
    """The sentence encoder. Its weights are converted once, into the disk cache."""

    def __init__(self, weights: Download, tokenizer: Download, monitor: Monitor) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.path.read_text("utf-8"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        key = ("minilm", weights.sha256, ctranslate2.__version__)
        folder = cached(key, lambda new: _bert_spec(weights.path).save(str(new)))
        monitor.check()
        self._encoder = ctranslate2.Encoder(os.fsencode(folder), intra_threads=thread_count())

    def vectors(self, texts: Sequence[str], monitor: Monitor) -> np.ndarray:
        """A vector of length 1 for each text: the mean over its first tokens."""
        texts = [text[:_MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        batches: list[list[int]] = []
        for index in sorted(range(len(texts)), key=lambda index: len(texts[index])):
            tokens = min(len(texts[index]) // 4 + 2, _MAX_TOKENS)
            if not batches or (len(batches[-1]) + 1) * tokens > _BATCH_TOKENS:
                batches.append([])
            batches[-1].append(index)
        vectors = np.zeros((len(texts), _WIDTH), np.float32)
        # Shuffled, so that the time left is not judged by the shortest texts.
        np.random.default_rng(0).shuffle(batches)
        for batch in monitor.track(batches, "Reading the texts with MiniLM"):
            rows = [self._tokenizer.encode(texts[index]).ids for index in batch]
            hidden = np.array(self._encoder.forward_batch(rows).last_hidden_state)
            for index, row, states in zip(batch, rows, hidden, strict=True):
                vectors[index] = states[: len(row)].mean(axis=0)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _bert_spec(file: Path) -> Any:
    """A BERT checkpoint in CTranslate2's layout, in int8, for single texts given as token ids."""
    weights = map_safetensors(file)
    depth = sum(name.endswith("intermediate.dense.bias") for name in weights)
    encoder = TransformerEncoderSpec(
        depth, _HEADS, pre_norm=False, activation=Activation.GELU, layernorm_embedding=True
    )

    def dense(linear: Any, *names: str) -> None:
        linear.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        linear.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma = weights[f"{name}.LayerNorm.weight"]
        layer.beta = weights[f"{name}.LayerNorm.bias"]

    words, positions, token_types = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = words
    encoder.position_encodings.encodings = positions + token_types[0]
    norm(encoder.layernorm_embedding, "embeddings")
    for level, layer in enumerate(encoder.layer):
        name, attention = f"encoder.layer.{level}", layer.self_attention
        projections = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        dense(attention.linear[0], *projections)
        dense(attention.linear[1], f"{name}.attention.output.dense")
        norm(attention.layer_norm, f"{name}.attention.output")
        dense(layer.ffn.linear_0, f"{name}.intermediate.dense")
        dense(layer.ffn.linear_1, f"{name}.output.dense")
        norm(layer.ffn.layer_norm, f"{name}.output")
    spec = TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = 1e-12
    spec.register_vocabulary(list(map(str, range(len(words)))))
    spec.validate()
    spec.optimize("int8")
    return spec

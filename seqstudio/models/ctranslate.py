"""Translators on CTranslate2: the runtime, and the conversion of Transformers trained here."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import ctranslate2
import numpy as np
from ctranslate2.specs import TransformerSpec

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.layers.positions import sinusoids

Tokens = list[str]

_POLL_SECONDS = 0.002
_MISFIT = "the weights do not fit the network"


class Runtime:
    """A converted translator, loaded."""

    def __init__(self, folder: Path, compute_type: str = "int8") -> None:
        self._translator = ctranslate2.Translator(
            os.fsencode(folder), compute_type=compute_type, intra_threads=thread_count()
        )

    def search(self, sources: Sequence[Tokens], monitor: Monitor, **options: Any) -> list[Any]:
        """A `TranslationResult` for each. Nothing is cut off the end of a source."""
        pending = self._translator.translate_batch(
            sources, asynchronous=True, max_input_length=0, **options
        )
        return _results(pending, monitor)

    def token_log_probs(
        self, sources: Sequence[Tokens], targets: Sequence[Tokens], monitor: Monitor | None = None
    ) -> list[list[float]]:
        """The log-probability of each token of each target, and then of its end."""
        pending = self._translator.score_batch(
            sources, targets, asynchronous=True, max_input_length=0
        )
        return [each.log_probs for each in _results(pending, monitor or Monitor())]

    def log_probs(self, source: Tokens, targets: Sequence[Tokens]) -> list[float]:
        """The log-probability of each as the translation of `source`."""
        return list(map(sum, self.token_log_probs([source] * len(targets), targets)))


def _results(pending: Sequence[Any], monitor: Monitor) -> list[Any]:
    while not all(each.done() for each in pending):
        monitor.check()
        time.sleep(_POLL_SECONDS)
    return [each.result() for each in pending]


def read_vocabulary(folder: Path, side: str) -> Tokens:
    """The tokens of a converted model's source or target. Older converters wrote plain text."""
    names = (f"{own}_vocabulary.{kind}" for own in ("shared", side) for kind in ("json", "txt"))
    file = next((folder / name for name in names if (folder / name).is_file()), None)
    if file is None:
        raise ModelFileError("its shared_vocabulary.json is missing")
    if file.suffix == ".txt":
        return file.read_text("utf-8", "replace").split("\n")
    try:
        return list(map(str, json.loads(file.read_bytes())))
    except (ValueError, TypeError, RecursionError) as error:
        raise ModelFileError(f"its {file.name} cannot be read") from error


class TransformerConfig(NamedTuple):
    """The sizes of a Transformer trained here."""

    width: int
    heads: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int


def transformer_spec(
    weights: Mapping[str, np.ndarray],
    config: TransformerConfig,
    tokens: Sequence[str],
    *,
    start: str,
    end: str,
    unknown: str,
) -> Any:
    """A Transformer trained here in CTranslate2's layout, or a refusal of weights that misfit."""
    width, unused = config.width, set(weights)
    spec = TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers),
        config.heads,
        # The last layer but one is the one whose attention follows the words (Garg et al., 2019).
        alignment_layer=max(config.decoder_layers - 2, 0),
        alignment_heads=0,
    )

    def read(name: str, *shape: int) -> np.ndarray:
        if name not in weights or weights[name].shape != shape:
            raise ModelFileError(_MISFIT)
        unused.remove(name)
        return weights[name].astype(np.float32)

    def dense(linear: Any, *names: str, inputs: int = width, outputs: int = width) -> None:
        linear.weight = np.concatenate([read(f"{n}.kernel", inputs, outputs).T for n in names])
        linear.bias = np.concatenate([read(f"{n}.bias", outputs) for n in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = read(f"{name}.gamma", width), read(f"{name}.beta", width)

    table = read("embedding.embeddings", len(tokens), width)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = table
    spec.decoder.projection.weight = table
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = sinusoids(width)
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
            dense(layer.ffn.linear_0, f"{name}.expand", outputs=config.feed_forward)
            dense(layer.ffn.linear_1, f"{name}.contract", inputs=config.feed_forward)
    if unused:
        raise ModelFileError(_MISFIT)
    spec.config.layer_norm_epsilon, spec.config.unk_token = 1e-5, unknown
    return finish_spec(spec, tokens, start, end, None)


def finish_spec(
    spec: Any,
    tokens: Sequence[str],
    start: str,
    end: str,
    quantization: str | None,
    target_tokens: Sequence[str] = (),
) -> Any:
    """The spec with its vocabulary, or one for each side, checked and ready to save."""
    spec.config.decoder_start_token = spec.config.bos_token = start
    spec.config.eos_token = end
    spec.register_source_vocabulary(list(tokens))
    spec.register_target_vocabulary(list(target_tokens or tokens))
    spec.validate()
    spec.optimize(quantization)
    return spec

"""OPUS-MT's Transformers, converted for CTranslate2 from the hub's weights or from Marian's."""

import io
import re
import tempfile
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from ctranslate2.converters.marian import MarianConverter
from ctranslate2.specs import (
    Activation,
    TransformerDecoderSpec,
    TransformerEncoderSpec,
    TransformerSpec,
)
from pydantic import BaseModel, PositiveInt

from seqstudio.core.errors import ModelFileError
from seqstudio.layers.positions import MOST_POSITIONS
from seqstudio.models.ctranslate import Tokens, finish_spec

_ACTIVATIONS = {
    "swish": Activation.SWISH,
    "silu": Activation.SWISH,
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_new": Activation.GELUTanh,
}
# Added to the score of a token that must never be written.
_NEVER = -1e4
# The converter reads YAML by itself, a line at a time.
_NO_ENTRY = re.compile(rb"^(---|#.*)?[ \t\r]*$", re.MULTILINE)
_ESCAPED_KEY = re.compile(rb'(?:^|(?<=^\? ))"[^\n\\]*\\[^\n]*"', re.MULTILINE)
_MISFIT = "its weights do not fit its config.json"
_OTHER_VOCABULARY = "its vocabulary belongs to another model"


class HubConfig(BaseModel):
    """What matters of a `MarianMTModel`'s config.json, with the defaults of `transformers`."""

    d_model: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: PositiveInt
    encoder_attention_heads: PositiveInt
    decoder_attention_heads: PositiveInt
    encoder_ffn_dim: PositiveInt
    decoder_ffn_dim: PositiveInt
    decoder_start_token_id: int
    activation_function: str = "gelu"
    scale_embedding: bool = False


def hub_spec(
    weights: Mapping[str, np.ndarray], config: HubConfig, vocabularies: Sequence[Mapping[str, int]]
) -> Any:
    """An int8 spec of a `MarianMTModel`. `vocabularies` number the source's and target's tokens."""
    weights = {name.removeprefix("model."): array for name, array in weights.items()}
    width, spec = config.d_model, _empty_spec(config, weights)

    def read(name: str, *shape: int) -> np.ndarray:
        if name not in weights or weights[name].shape[-len(shape) :] != shape:
            raise ModelFileError(_MISFIT)
        if not np.isfinite(array := weights[name].astype(np.float32)).all():
            raise ModelFileError("some of its weights are not numbers")
        return array

    def dense(linear: Any, *names: str, inputs: int = width, outputs: int = width) -> None:
        linear.weight = np.concatenate([read(f"{n}.weight", outputs, inputs) for n in names])
        linear.bias = np.concatenate([read(f"{n}.bias", outputs) for n in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = read(f"{name}.weight", width), read(f"{name}.bias", width)

    def attention(layer: Any, name: str, *groups: Sequence[str]) -> None:
        norm(layer.layer_norm, f"{name}_layer_norm")
        for linear, group in zip(layer.linear, (*groups, ["out"]), strict=True):
            dense(linear, *(f"{name}.{part}_proj" for part in group))

    def table(*names: str) -> np.ndarray:
        """A table that is tied to others is saved under any one of their names."""
        tied = (*names, "shared", "decoder.embed_tokens", "lm_head", "encoder.embed_tokens")
        return read(next((f"{n}.weight" for n in tied if f"{n}.weight" in weights), ""), width)

    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.scale_embeddings = config.scale_embedding
        stack.position_encodings.encodings = _sinusoids(width)
        inner = getattr(config, f"{side}_ffn_dim")
        for level, layer in enumerate(stack.layer):
            name = f"{side}.layers.{level}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            dense(layer.ffn.linear_0, f"{name}.fc1", outputs=inner)
            dense(layer.ffn.linear_1, f"{name}.fc2", inputs=inner)
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    spec.encoder.embeddings[0].weight = inputs = table("encoder.embed_tokens")
    spec.decoder.embeddings.weight = outputs = table("decoder.embed_tokens")
    spec.decoder.projection.weight = table("lm_head", "decoder.embed_tokens")
    source, target = _tokens(vocabularies[0], len(inputs)), _tokens(vocabularies[1], len(outputs))
    if config.decoder_start_token_id not in range(len(target)):
        raise ModelFileError(_MISFIT)
    bias = np.zeros(len(target), np.float32)
    if "final_logits_bias" in weights:
        bias = read("final_logits_bias", len(target)).reshape(-1)
    # Decoding starts from <pad>, whose row fine-tuning moves away from zero. So it stays.
    bias[[token == "<pad>" or token not in vocabularies[1] for token in target]] = _NEVER
    spec.decoder.projection.bias = bias
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, 1e-5
    return finish_spec(spec, source, target[config.decoder_start_token_id], "</s>", "int8", target)


def marian_spec(npz: bytes, vocabularies: Sequence[bytes]) -> Any:
    """An int8 spec of Marian's own file of weights, with its vocabularies as YAML."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        files = [Path(scratch, f"{number}.yml") for number in range(len(vocabularies))]
        try:
            for file, content in zip(files, vocabularies, strict=True):
                entries = _NO_ENTRY.sub(b"", content.removeprefix(BOM_UTF8))
                file.write_bytes(_ESCAPED_KEY.sub(_unescaped, entries))
            spec = _Converter(io.BytesIO(npz), files).spec()
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ModelFileError("its weights are cut short") from error
        except (LookupError, AttributeError, TypeError, ValueError, yaml.YAMLError) as error:
            raise ModelFileError(f"it cannot be read as a Marian Transformer ({error})") from error
    try:
        spec.validate()
    except ValueError as error:
        raise ModelFileError(f"its vocabulary and its weights do not fit ({error})") from error
    spec.optimize("int8")
    return spec


def vocabulary_as_yaml(lines: bytes) -> bytes:
    """A `.vocab` file, which has a token on each line, as CTranslate2's converter reads one."""
    tokens = (line.split(b"\t")[0] for line in lines.removeprefix(BOM_UTF8).splitlines())
    return b"".join(b"%s: %d\n" % (_quoted(token), number) for number, token in enumerate(tokens))


def _quoted(token: bytes) -> bytes:
    return b"'%s'" % token.replace(b"'", b"''")


def _unescaped(key: re.Match[bytes]) -> bytes:
    """A YAML string with its escapes written out. The converter takes \\u200c for “u200c”."""
    token = yaml.safe_load(key[0]).encode()
    return _quoted(token) if len(token.splitlines()) == 1 and token[-1] not in b"\r\n" else key[0]


class _Converter(MarianConverter):
    """The library's converter, without its writing, which could not be stopped."""

    def spec(self) -> Any:
        return self._load()


def _empty_spec(config: HubConfig, weights: Mapping[str, np.ndarray]) -> Any:
    if config.activation_function not in _ACTIVATIONS:
        raise ModelFileError(f"its activation, {config.activation_function}, is not OPUS-MT’s")
    stacks = []
    for side, kind in (("encoder", TransformerEncoderSpec), ("decoder", TransformerDecoderSpec)):
        layers, heads = (getattr(config, f"{side}_{key}") for key in ("layers", "attention_heads"))
        stored = sum(name.startswith(side) and name.endswith("fc1.weight") for name in weights)
        if layers != stored or config.d_model % heads or config.d_model % 2:
            raise ModelFileError(_MISFIT)
        activation = _ACTIVATIONS[config.activation_function]
        stacks.append(kind(layers, heads, pre_norm=False, activation=activation))
    return TransformerSpec(*stacks)


def _tokens(numbers: Mapping[str, int], rows: int) -> Tokens:
    """A token for each row of a table. Some uploads leave a few rows unnamed."""
    tokens = {number: token for token, number in numbers.items()}
    fits = tokens.keys() <= set(range(rows)) and len(tokens) > 0.9 * rows
    if not (fits and {"</s>", "<unk>"} <= numbers.keys()):
        raise ModelFileError(_OTHER_VOCABULARY)
    return [tokens.get(row, f"<unused{row}>") for row in range(rows)]


def _sinusoids(width: int) -> np.ndarray:
    angles = np.arange(MOST_POSITIONS)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)

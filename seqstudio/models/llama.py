"""The Llama family of language models, such as SmolLM2, on CTranslate2 in int8."""

import hashlib
import os
import queue
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from seqstudio.core.cache import cached
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.models import pinned
from seqstudio.models.downloads import Download
from seqstudio.models.spec import ModelSpec
from seqstudio.models.weights import map_safetensors

Weights = Mapping[str, np.ndarray]

_SCORED_TOKENS = 256
# CTranslate2's seed is the process's. Nothing else samples with it.
_sampling = threading.Lock()


@dataclass(frozen=True)
class LlamaCheckpoint:
    """A pretrained Llama with a tied output, and the parts of its config that its weights lack."""

    title: str
    files: Sequence[Download]
    """The weights and the tokenizer."""
    head_width: int
    rotary_base: float
    norm_epsilon: float

    def spec(self, lora: Weights | None = None) -> ModelSpec["Llama"]:
        """Its spec, with the weights of a `LoraLlama` merged in if it has been fine-tuned."""
        changes, digest = lora or {}, hashlib.sha256()
        for name in sorted(changes):
            digest.update(changes[name].astype(np.float32).data)

        def load(_monitor: Monitor) -> Llama:
            key = ("llama", self.files[0].sha256, digest.hexdigest())
            return Llama(cached(key, lambda new: _convert(self, changes, new)), self.tokenizer())

        memory = self.files[0].size  # int8 halves it, but the embedding is held twice.
        return ModelSpec(
            name=self.title, files=self.files, memory=memory, revision=digest.hexdigest(), load=load
        )

    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.files[1].path.read_text("utf-8"))
        tokenizer.encode_special_tokens = True  # A typed "<|im_end|>" is text.
        return tokenizer

    def arrays(self) -> tuple[np.ndarray, np.ndarray, Iterator[list[np.ndarray]]]:
        """Its embedding, its last norm, and each layer's two norms and four matrices, in float32.

        The matrices are (outputs, inputs): query, key and value; output; gate and up; down.
        """
        weights = map_safetensors(self.files[0].path)

        def read(*names: str) -> np.ndarray:
            return np.concatenate([weights[f"model.{n}.weight"] for n in names]).astype(np.float32)

        def layer(name: str) -> list[np.ndarray]:
            return [
                read(f"{name}.input_layernorm"),
                read(f"{name}.post_attention_layernorm"),
                read(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
                read(f"{name}.self_attn.o_proj"),
                read(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
                read(f"{name}.mlp.down_proj"),
            ]

        depth = sum(name.endswith("mlp.up_proj.weight") for name in weights)
        return read("embed_tokens"), read("norm"), (layer(f"layers.{n}") for n in range(depth))


SMOLLM2 = LlamaCheckpoint("SmolLM2", pinned.SMOLLM2, 64, 100_000.0, 1e-5)


class Llama:
    """A converted Llama, loaded. It takes tokens as its tokenizer spells them."""

    def __init__(self, folder: Path, tokenizer: Tokenizer) -> None:
        import ctranslate2

        self.tokenizer = tokenizer
        self._generator = ctranslate2.Generator(os.fsencode(folder), intra_threads=thread_count())

    def next_log_probs(self, tokens: list[str]) -> np.ndarray:
        """The log-probability of every token that could follow."""
        return np.array(self._generator.forward_batch([tokens], return_log_probs=True))[0, -1]

    def log_probs(self, tokens: list[str], monitor: Monitor) -> list[float]:
        """The log-probability of each token but the first."""
        found: list[float] = []
        for start in monitor.track(range(1, len(tokens), _SCORED_TOKENS), "Scoring"):
            context = tokens[max(start - _SCORED_TOKENS, 0) : start]
            targets = tokens[start : start + _SCORED_TOKENS]
            [scored] = self._generator.score_batch([context + targets])
            found += scored.log_probs[-len(targets) :]
        return found

    def generate(self, prompt: list[str], monitor: Monitor, **options: Any) -> Iterator[Any]:
        """Each step that follows `prompt`, as it comes. `options` are `generate_batch`'s."""
        steps, over = queue.SimpleQueue[Any](), threading.Event()

        def take(step: Any) -> bool:
            steps.put(step)
            return over.is_set()

        [pending] = self._generator.generate_batch(
            [prompt], asynchronous=True, include_prompt_in_result=False, callback=take, **options
        )
        try:
            while not (pending.done() and steps.empty()):
                monitor.check()
                with suppress(queue.Empty):
                    yield steps.get(timeout=monitor.REPORT_SECONDS / 10)
        finally:
            over.set()
            pending.result()


@contextmanager
def seeded(seed: int, monitor: Monitor) -> Iterator[None]:
    """A block in which every `Llama` draws its tokens from this seed."""
    import ctranslate2

    with monitor.holding(_sampling):
        ctranslate2.set_random_seed(seed)
        yield


def _convert(checkpoint: LlamaCheckpoint, lora: Weights, folder: Path) -> None:
    from ctranslate2.specs import Activation, TransformerDecoderModelSpec

    embedding, norm, unread = checkpoint.arrays()
    layers = list(unread)
    attention_in, attention_out = layers[0][2:4]
    heads = attention_out.shape[1] // checkpoint.head_width
    spec = TransformerDecoderModelSpec.from_config(
        len(layers),
        heads,
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=checkpoint.rotary_base,
        num_heads_kv=(len(attention_in) // checkpoint.head_width - heads) // 2,
    )
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = decoder.projection.weight = embedding
    decoder.layer_norm.gamma = norm
    for level, layer in enumerate(decoder.layer):
        attention, feed = layer.self_attention, layer.ffn
        attention.layer_norm.gamma, feed.layer_norm.gamma, *matrices = layers[level]
        for index, matrix in enumerate(matrices if lora else ()):
            down, up = (lora[f"changes.{index}.{half}"][level] for half in ("down", "up"))
            matrix += up.T.astype(np.float32) @ down.T.astype(np.float32)
        attention.linear[0].weight, attention.linear[1].weight = matrices[:2]
        feed.linear_0.weight, feed.linear_0_noact.weight = np.split(matrices[2], 2)
        feed.linear_1.weight = matrices[3]
    tokenizer = checkpoint.tokenizer()
    tokens = [tokenizer.id_to_token(number) for number in range(tokenizer.get_vocab_size())]
    spec.config.layer_norm_epsilon = checkpoint.norm_epsilon
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokens[0]
    spec.register_vocabulary(tokens)
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))

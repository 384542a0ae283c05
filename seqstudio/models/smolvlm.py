"""SmolVLM (Marafioti et al., 2025), of any size: a photo becomes tokens of a Llama's prompt."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from seqstudio.core.cache import cached
from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.models.answers import Answer, Prompt
from seqstudio.models.checkpoint import Checkpoint, unusable
from seqstudio.models.onnx import Session
from seqstudio.models.smolvlm_config import MAX_IMAGE_TOKENS, SmolVlmConfig

# The family's chat template, for one tile. A checkpoint's own is a program, and so is not run.
_START, _EDGE, _END = "<|im_start|>", "<fake_token_around_image>", "<end_of_utterance>"
_BEFORE = f"{_START}User:{_EDGE}<global-img>"
_AFTER = f"{_EDGE}{{}}{_END}\nAssistant:"

_MAX_TOKENS = MAX_IMAGE_TOKENS + 512
_GRAPH_VERSION = 4  # Raise it when the graphs change, so that cached ones are built again.
_MAX_BATCH, _CACHE_BYTES, _LONG_ANSWER = 8, 150_000_000, 300


class SmolVlm:
    """The network of a checkpoint. Its graphs are built at first use."""

    def __init__(self, checkpoint: Checkpoint, monitor: Monitor) -> None:
        self._config = config = SmolVlmConfig.of(checkpoint)
        self.side = config.side
        fitting = _CACHE_BYTES // (_LONG_ANSWER * config.cache_bytes_per_token)
        self.batch_size = min(max(fitting, 1), _MAX_BATCH)
        self._tokenizer = checkpoint.tokenizer()
        self._end = self._tokenizer.token_to_id(_END)
        if None in map(self._tokenizer.token_to_id, (_START, _EDGE, _END)) or (
            self._tokenizer.get_vocab_size() > config.text.vocab_size
        ):
            raise unusable(checkpoint.name, "its tokenizer is not that of this SmolVLM")
        key = ("smolvlm", checkpoint.fingerprint, _GRAPH_VERSION)
        folder = cached(key, partial(_convert, checkpoint, config, monitor))
        self._embeddings = np.load(folder / "embeddings.npy", mmap_mode="r")
        self._vision = Session(
            folder / "vision.onnx", unsigned=_overflows(folder / "overflow.onnx")
        )
        monitor.check()
        self._decoder = Session(folder / "decoder.onnx")
        # Stop leaves the encoder running, and an exit in mid-run would crash. Exit joins a pool.
        self._pool = ThreadPoolExecutor(1)

    def pixels(self, photo: Image.Image) -> np.ndarray:
        """The whole photo as the network's one tile."""
        steps = self._config.preprocessor
        tile = photo.resize((self.side, self.side), Image.Resampling.LANCZOS, reducing_gap=3)
        mean, spread = np.array([steps.image_mean, steps.image_std], np.float32)
        return (np.asarray(tile, np.float32) * steps.rescale_factor - mean) / spread

    def encode(self, photos: Sequence[Image.Image], monitor: Monitor) -> list[np.ndarray]:
        """Each photo as embedded tokens."""
        covered = self._config.patches_across * self._config.vision.patch_size

        def encode_one(photo: Image.Image) -> np.ndarray:
            return self._vision(np.ascontiguousarray(self.pixels(photo)[:covered, :covered]))[0][0]

        return [monitor.wait_for(self._pool.submit(encode_one, photo).result) for photo in photos]

    def answer(
        self,
        encoded: Sequence[np.ndarray],
        prompt: Prompt,
        is_enough: Callable[[int, Answer], bool],
        monitor: Monitor,
    ) -> list[Answer]:
        """The greedy answer about each photo. `is_enough` gets each as it grows, with its index."""
        after = _AFTER.format(prompt.question) + f" {prompt.opening}".rstrip()
        around = [self._embeddings[self._tokenizer.encode(text).ids] for text in (_BEFORE, after)]
        starts = [np.concatenate([around[0], seen, around[1]])[None] for seen in encoded]
        length = starts[0].shape[1]
        logits, *cache = self._read_prompts(starts, monitor)
        answers = [Answer(prompt.opening, prompt.opening) for _ in encoded]
        tokens: list[list[int]] = [[] for _ in encoded]
        rows = list(range(len(encoded)))
        while True:
            kept = []
            for place, (row, [scores]) in enumerate(zip(rows, logits, strict=True)):
                if (token := int(scores.argmax())) == self._end:
                    continue
                tokens[row].append(token)
                text = (prompt.opening + self._tokenizer.decode(tokens[row])).strip()
                probability = 1 / float(np.exp(scores - scores[token]).sum())
                answers[row] = answers[row].extended(text, probability)
                if not is_enough(row, answers[row]) and len(tokens[row]) < prompt.max_tokens:
                    kept.append(place)
            length += 1
            if not kept or length > _MAX_TOKENS:
                return answers
            monitor.check()
            if len(kept) < len(rows):
                rows, cache = [rows[place] for place in kept], [part[kept] for part in cache]
            unread = self._embeddings[[tokens[row][-1:] for row in rows]]
            logits, *cache = self._step(unread, length, cache)

    def _read_prompts(self, starts: Sequence[np.ndarray], monitor: Monitor) -> list[np.ndarray]:
        """The logits and the cache after each prompt. One at a time is as fast, and can stop."""
        text, outputs = self._config.text, []
        empty = np.zeros((1, text.kv_heads, 0, text.head_width), np.float32)
        for start in starts:
            monitor.check()
            outputs.append(self._step(start, start.shape[1], [empty] * 2 * text.num_hidden_layers))
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    def _step(self, unread: np.ndarray, length: int, cache: list[np.ndarray]) -> list[np.ndarray]:
        lengths = np.full(len(unread), length, np.int32)
        return self._decoder(unread.astype(np.float32), lengths, *cache)


def _overflows(graph: Path) -> bool:
    """Whether this processor's fast 8-bit products overflow, as on x86 without VNNI."""
    [total] = Session(graph, threads=1)(np.ones(1, np.float32))
    return not np.allclose(total, 1)


def _convert(checkpoint: Checkpoint, config: SmolVlmConfig, monitor: Monitor, folder: Path) -> None:
    monitor.phase(f"Preparing {checkpoint.name} for its first use")
    from seqstudio.models.smolvlm_graphs import write_graphs

    try:
        write_graphs(checkpoint.weights(), config, _MAX_TOKENS, folder, monitor)
    except ModelFileError as error:
        raise unusable(checkpoint.name, str(error), "Download the whole model again.") from error

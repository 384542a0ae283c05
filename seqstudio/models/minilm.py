"""Sentence vectors by all-MiniLM-L6-v2, on CTranslate2 in int8."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.models.conversion import bert_spec

# From the model's config.json and sentence_bert_config.json.
WIDTH, _HEADS, MOST_TOKENS = 384, 12, 256
_TOKENS_AT_ONCE = 1024
_MOST_CHARACTERS = 12 * MOST_TOKENS


class MiniLM:
    def __init__(self, weights: Path, tokenizer: Path) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.read_text("utf-8"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)
        with tempfile.TemporaryDirectory() as folder:
            bert_spec(weights, _HEADS).save(folder)
            self._encoder = ctranslate2.Encoder(os.fsencode(folder), intra_threads=thread_count())

    def vectors(self, texts: Sequence[str], monitor: Monitor) -> np.ndarray:
        """The mean over each text's first tokens, of length 1."""
        openings = [text[:_MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]
        batches: list[list[int]] = []
        for place in sorted(range(len(texts)), key=lambda place: len(openings[place])):
            tokens = min(len(openings[place]) // 4 + 2, MOST_TOKENS)
            if not batches or (len(batches[-1]) + 1) * tokens > _TOKENS_AT_ONCE:
                batches.append([])
            batches[-1].append(place)
        vectors = np.zeros((len(texts), WIDTH), np.float32)
        # Shuffled, so that the time left is not judged by the shortest texts.
        order = np.random.default_rng(0).permutation(len(batches)).tolist()
        for batch in monitor.track([batches[i] for i in order], "Reading the texts with MiniLM"):
            rows = [self._tokenizer.encode(openings[place]).ids for place in batch]
            hidden = np.array(self._encoder.forward_batch(rows).last_hidden_state)
            for place, row, own in zip(batch, rows, hidden, strict=True):
                vectors[place] = own[: len(row)].mean(axis=0)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

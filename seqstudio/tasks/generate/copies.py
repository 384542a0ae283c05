"""Hashes of a text's runs of words: the ids of its examples, and the marks on what is copied."""

import base64
import re
import zlib
from array import array
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import BaseModel, field_validator

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import ExampleIds
from seqstudio.data.text import portion_spans

RUNS_FILE = "runs.json"
# Formulaic text repeats short runs by itself, so only a long one shows that a passage was seen.
_MARKED_WORDS, _ID_WORDS = 8, 24
_MOST_RUNS, _MOST_LINES = 250_000, 1_000_000
_MULTIPLIERS = np.cumprod(np.full(_ID_WORDS, 0x9E3779B97F4A7C15, np.uint64))
_SAMPLE_CHARACTERS = 100_000
# Chinese and Japanese have no spaces to go by, so each character is taken for a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD, _LINE = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"), re.compile(r".+")
_PHASE = "Noting the corpus’s passages"


class Runs(BaseModel):
    """The content of `RUNS_FILE`: hashes of the short runs of words in a model's corpus."""

    stride: int = 1
    by_line: bool = False
    hashes: str
    complete: bool = True
    """False if an export left out those of some text that the model learned from."""

    @field_validator("hashes")
    @classmethod
    def _are_packed(cls, packed: str) -> str:
        _unpack(packed)
        return packed

    @property
    def known(self) -> np.ndarray:
        return _unpack(self.hashes)

    def extended(self, corpus: Corpus, monitor: Monitor) -> Self:
        """These, with a corpus's runs (of a large one, every so many) and any example lines."""
        text, stride, hashes = corpus.text, id_stride(corpus), self.known.tolist()
        for portion in monitor.track(portion_spans(text), _PHASE):
            hashes += _short_hashes(_WORD.findall(text, *portion), stride)
        if by_line := corpus.unit == "line":
            hashes += (_hash(line.split()) for line in text.split("\n", _MOST_LINES)[:_MOST_LINES])
        packed = base64.b64encode(np.unique(np.array(hashes, "<u4")).tobytes()).decode()
        changes = {"stride": max(stride, self.stride), "by_line": by_line, "hashes": packed}
        return self.model_copy(update=changes)

    def copied_spans(self, text: str) -> list[tuple[int, int]]:
        """The spans of `text` that are in the corpus, case and punctuation aside."""
        known, words = self.known, list(_WORD.finditer(text))
        hashes = np.array(_short_hashes([word[0] for word in words], 1), "<u4")
        spans: list[tuple[int, int]] = []
        last = -np.inf
        for first in np.flatnonzero(np.isin(hashes, known)).tolist():
            joins = first - last <= max(self.stride, _MARKED_WORDS)
            start = spans.pop()[0] if joins else words[first].start()
            spans.append((start, words[first + _MARKED_WORDS - 1].end()))
            last = first
        if self.by_line:
            lines = [
                m for m in _LINE.finditer(text) if 0 < len(_WORD.findall(m[0])) < _MARKED_WORDS
            ]
            copied = np.isin(np.array([_hash(line[0].split()) for line in lines], "<u4"), known)
            spans += (lines[index].span() for index in np.flatnonzero(copied))
        return sorted(spans)

    def mostly_copied(self, texts: Sequence[str]) -> list[bool]:
        """For each of these consecutive texts, whether over half of it is in the corpus."""
        edges = np.cumsum([0, *(len(text) + 1 for text in texts)])
        copied = np.zeros(edges[-1], bool)
        for start, end in self.copied_spans("\n".join(texts)):
            copied[start:end] = True
        return [
            2 * copied[start:end].sum() > max(end - start - 1, 1) for start, end in pairwise(edges)
        ]


class _Passages(NamedTuple):
    ids: ExampleIds
    edges: Sequence[int]
    """Where they begin and end in running text."""


# Splitting and leak removal both need the ids of the same, perhaps huge, text.
_hashed: WeakKeyDictionary[Corpus, _Passages] = WeakKeyDictionary()


def corpus_ids(corpus: Corpus, monitor: Monitor) -> ExampleIds:
    """The ids of its lines, blocks or files; or of the short passages of its running text."""
    if corpus not in _hashed:
        _hashed[corpus] = (_hash_text if corpus.unit == "text" else _hash_examples)(corpus, monitor)
    return _hashed[corpus].ids


def select(corpus: Corpus, kept: np.ndarray) -> Corpus:
    """The corpus with only the examples that are true in `kept`, in the order of `corpus_ids`."""
    if corpus.unit == "text":
        corpus_ids(corpus, Monitor())
        edges, indices = _hashed[corpus].edges, np.flatnonzero(kept).tolist()
        chosen = Corpus("".join(corpus.text[edges[index] : edges[index + 1]] for index in indices))
    else:
        examples = corpus.examples(corpus.unit)
        chosen = Corpus.of([examples[index] for index in np.flatnonzero(kept)])
    return replace(chosen, unit=corpus.unit, id_stride=id_stride(corpus))


def id_stride(corpus: Corpus) -> int:
    """One in this many of its runs gets an id, which bounds the ids of a huge corpus."""
    words = len(_WORD.findall(corpus.text, 0, _SAMPLE_CHARACTERS))
    estimate = words * max(1.0, len(corpus.text) / _SAMPLE_CHARACTERS)
    return max(corpus.id_stride, 1 + int(estimate // _MOST_RUNS))


def _hash_text(corpus: Corpus, monitor: Monitor) -> _Passages:
    """Each run belongs to its middle word, and a passage is a stretch with `_ID_WORDS` ids."""
    text, highest = corpus.text, _highest_id(corpus)
    ids, starts, words = array("Q"), array("q"), list[re.Match[str]]()
    for portion in monitor.track(portion_spans(text), _PHASE):
        words = [*words[1 - _ID_WORDS :], *_WORD.finditer(text, *portion)]
        hashes = _long_hashes([word[0] for word in words])
        kept = np.flatnonzero(hashes <= highest)
        ids.extend(hashes[kept].tolist())
        starts.extend(words[index + _ID_WORDS // 2].start() for index in kept.tolist())
    # What is left over joins the last passage.
    cuts = range(_ID_WORDS, len(ids) - _ID_WORDS + 1, _ID_WORDS)
    edges = [0, *(starts[cut] for cut in cuts), len(text)]
    return _Passages(ExampleIds(np.array(ids, np.uint64), np.diff([0, *cuts, len(ids)])), edges)


def _hash_examples(corpus: Corpus, monitor: Monitor) -> _Passages:
    """A line or a short example is hashed whole. A long one keeps at least its lowest id."""
    highest, ids, ends = _highest_id(corpus), array("Q"), array("q", [0])
    for example in monitor.track(corpus.examples(corpus.unit), _PHASE):
        if corpus.unit != "line" and len(hashes := _long_hashes(_WORD.findall(example))):
            ids.extend(hashes[hashes <= max(highest, hashes.min())].tolist())
        else:
            ids.append(_hash(example.split()))
        ends.append(len(ids))
    return _Passages(ExampleIds(np.array(ids, np.uint64), np.diff(ends)), ())


def _highest_id(corpus: Corpus) -> int:
    """Ids are sampled by value, so that every copy of a passage gives the same ones."""
    return (2**64 - 1) // id_stride(corpus)


def _long_hashes(words: Sequence[str]) -> np.ndarray:
    if len(words) < _ID_WORDS:
        return np.zeros(0, np.uint64)
    folded = " ".join(words).casefold().encode().split()
    return np.convolve(np.fromiter(map(zlib.crc32, folded), np.uint64), _MULTIPLIERS, "valid")


def _short_hashes(words: Sequence[str], stride: int) -> list[int]:
    starts = range(0, len(words) - _MARKED_WORDS + 1, stride)
    return [_hash(words[start : start + _MARKED_WORDS]) for start in starts]


def _hash(words: Sequence[str]) -> int:
    return zlib.crc32(" ".join(words).casefold().encode(errors="replace"))


def _unpack(packed: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(packed), "<u4")


NO_RECORD = Runs(hashes="", complete=False)
"""The runs of a model whose corpus is not known, such as an exported one."""

"""Finding passages that a model has copied from its corpus, which is not stored with it."""

import base64
import re
import zlib
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, field_validator

from seqstudio.core.jobs import Monitor
from seqstudio.data.words import portion_spans

RUNS_FILE = "runs.json"
RUN_WORDS = 8
_MOST_RUNS = 250_000
# Chinese and Japanese have no spaces to go by, so each character is taken for a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD, _LINE = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"), re.compile(r".+")
_GLANCE = 100_000


class Runs(BaseModel):
    """The content of `RUNS_FILE`."""

    stride: int = 1
    by_line: bool = False
    hashes: str
    complete: bool = True
    """False if an export left out those of some text that the model learned from."""

    @field_validator("hashes")
    @classmethod
    def _are_packed(cls, packed: str) -> str:
        _unpacked(packed)
        return packed


def hash_runs(corpus: str, monitor: Monitor, by_line: bool = False, earlier: str = "") -> str:
    """A hash for each run of words or, of a large corpus, for every so many. As JSON.

    `by_line` adds whole lines, for examples too short to hold a run. Those of `earlier` stay.
    """
    words = len(_WORD.findall(corpus, 0, _GLANCE)) * max(1.0, len(corpus) / _GLANCE)
    stride, hashes = 1 + int(words // _MOST_RUNS), list[int]()
    for start, end in monitor.track(portion_spans(corpus), "Noting the corpus’s passages"):
        hashes += _hashes(_WORD.findall(corpus, start, end), stride)
    if by_line:
        hashes += (_hash(line.split()) for line in corpus.split("\n", 4 * _MOST_RUNS))
    before = Runs.model_validate_json(earlier) if earlier else Runs(hashes="")
    hashes += _unpacked(before.hashes).tolist()
    packed = base64.b64encode(np.unique(np.array(hashes, "<u4")).tobytes()).decode()
    stride = max(stride, before.stride)
    runs = Runs(stride=stride, by_line=by_line, hashes=packed, complete=before.complete)
    return runs.model_dump_json()


def copied_spans(text: str, runs: Runs) -> list[tuple[int, int]]:
    """Case and punctuation aside."""
    known, words = _unpacked(runs.hashes), list(_WORD.finditer(text))
    found = np.isin(np.array(_hashes([word[0] for word in words], 1), "<u4"), known)
    spans: list[tuple[int, int]] = []
    last = -np.inf
    for first in np.flatnonzero(found).tolist():
        joins = first - last <= max(runs.stride, RUN_WORDS)
        start = spans.pop()[0] if joins else words[first].start()
        spans.append((start, words[first + RUN_WORDS - 1].end()))
        last = first
    if runs.by_line:
        lines = [m for m in _LINE.finditer(text) if 0 < len(_WORD.findall(m[0])) < RUN_WORDS]
        whole = np.isin(np.array([_hash(line[0].split()) for line in lines], "<u4"), known)
        spans += (lines[place].span() for place in np.flatnonzero(whole))
    return sorted(spans)


def copied_shares(texts: Sequence[str], runs: Runs) -> list[float]:
    copied = np.zeros(sum(map(len, texts)) + len(texts), bool)
    for start, end in copied_spans("\n".join(texts), runs):
        copied[start:end] = True
    parts = np.split(copied, np.cumsum([len(text) + 1 for text in texts]))
    return [float(part.sum() / max(len(part) - 1, 1)) for part in parts[:-1]]


def _unpacked(packed: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(packed), "<u4")


def _hashes(words: Sequence[str], stride: int) -> list[int]:
    starts = range(0, len(words) - RUN_WORDS + 1, stride)
    return [_hash(words[at : at + RUN_WORDS]) for at in starts]


def _hash(words: Sequence[str]) -> int:
    return zlib.crc32(" ".join(words).casefold().encode())

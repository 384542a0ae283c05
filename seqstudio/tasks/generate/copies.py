"""Finding passages that a model has copied from its corpus, which is not stored with it."""

import base64
import json
import re
import zlib
from collections.abc import Sequence

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.readers.words import portion_spans

RUNS_FILE = "runs.json"
RUN_WORDS = 8
_MOST_RUNS = 250_000
_WORD = re.compile(r"\w+")


def hash_runs(corpus: str, monitor: Monitor) -> str:
    """A hash for each run of words or, of a large corpus, for every so many. As JSON."""
    stride, hashes = 1 + (corpus.count(" ") + corpus.count("\n")) // _MOST_RUNS, list[int]()
    for start, end in monitor.track(portion_spans(corpus), "Noting the corpus’s passages"):
        hashes += _hashes(_WORD.findall(corpus, start, end), stride)
    packed = np.unique(np.array(hashes, "<u4")).tobytes()
    return json.dumps({"stride": stride, "hashes": base64.b64encode(packed).decode()})


def copied_spans(text: str, runs: str) -> list[tuple[int, int]]:
    """Case and punctuation aside."""
    stored, words = json.loads(runs), list(_WORD.finditer(text))
    known = np.frombuffer(base64.b64decode(stored["hashes"]), "<u4")
    found = np.isin(np.array(_hashes([word[0] for word in words], 1), "<u4"), known)
    spans: list[tuple[int, int]] = []
    last = -np.inf
    for first in np.flatnonzero(found).tolist():
        joins = first - last <= max(stored["stride"], RUN_WORDS)
        start = spans.pop()[0] if joins else words[first].start()
        spans.append((start, words[first + RUN_WORDS - 1].end()))
        last = first
    return spans


def _hashes(words: Sequence[str], stride: int) -> list[int]:
    starts = range(0, len(words) - RUN_WORDS + 1, stride)
    return [zlib.crc32(" ".join(words[at : at + RUN_WORDS]).casefold().encode()) for at in starts]

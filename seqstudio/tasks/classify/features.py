"""Texts and recordings as the rows of numbers that classifiers read."""

import html
import math
import re
import string
import zlib
from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.dataset import Batch
from seqstudio.data.text import WORD
from seqstudio.tasks.classify.settings import ClassifySettings

Weights = Mapping[str, np.ndarray]
Stored = tuple[dict[str, Any], dict[str, np.ndarray]]
"""The state that goes into JSON, and the weights."""

PAD, UNKNOWN, FIRST_WORD = 0, 1, 2
MAX_WORDS = 20_000

_TAG = re.compile(r"</?[A-Za-z][^<>]{0,300}>")
# “Didn't” is “did” and “n't”, so that every negation looks alike.
_CLITIC = re.compile(r"(?<=\w)(n't|'s|'re|'ve|'ll|'d|'m)\b", re.IGNORECASE)
_WORDS = rf"'(?:s|re|ve|ll|d|m)\b|{WORD}"
_NEGATIONS = ("no", "not", "nor", "never", "none", "nothing", "nobody", "cannot", "without", "but")
_EXTRA_FEATURES = 6
# Past this, the rarest terms so far are forgotten, which keeps memory in bounds.
_MAX_COUNTED = 4_000_000
_MIN_LENGTH, _MAX_SENSOR_STEPS = 8, 256
_SEGMENTS, _BANDS = 4, 4


class Tokenizer:
    """Splits a text into words and n-grams, as the preparation settings say."""

    def __init__(self, settings: ClassifySettings) -> None:
        self._settings = settings
        self._pattern = re.compile(rf"{_WORDS}|\S" if settings.punctuation else _WORDS)
        self._stop_words: frozenset[str] = frozenset()
        self._stem: Callable[[str], str] | None = None
        if settings.stop_words:
            from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

            self._stop_words = ENGLISH_STOP_WORDS.difference(_NEGATIONS)
        if settings.stemming != "none":
            from nltk.stem.snowball import SnowballStemmer

            self._stem = lru_cache(200_000)(SnowballStemmer(settings.stemming).stem)

    def words(self, text: str) -> list[str]:
        text = strip_html(text, self._settings).replace("’", "'")
        text = _CLITIC.sub(r" \1", text) if "'" in text else text
        words: list[str] = self._pattern.findall(text.lower() if self._settings.lowercase else text)
        if self._stop_words:
            words = [word for word in words if word.lower() not in self._stop_words]
        return list(map(self._stem, words)) if self._stem else words

    def terms(self, text: str) -> list[str]:
        """The words, and then their n-grams."""
        words = self.words(text)
        terms = list(words)
        for size in range(2, self._settings.ngrams + 1):
            terms += map(" ".join, zip(*(words[start:] for start in range(size)), strict=False))
        return terms


def strip_html(text: str, settings: ClassifySettings) -> str:
    """The text without tags and entities, if the settings ask for that."""
    return html.unescape(_TAG.sub(" ", text)) if settings.strip_html else text


def _vocabulary(
    texts: Sequence[str],
    tokenize: Callable[[str], list[str]],
    settings: ClassifySettings,
    limit: int,
    monitor: Monitor,
) -> list[str]:
    """The tokens that are in the most texts, the commonest first."""
    counts = Counter[str]()
    for text in monitor.track(texts, "Counting words"):
        counts.update(dict.fromkeys(tokenize(text)).keys())
        if len(counts) > _MAX_COUNTED:
            counts = Counter(dict(counts.most_common(_MAX_COUNTED // 4)))
    min_count = settings.min_count or (1 if len(texts) < 1000 else 2)
    return [token for token, count in counts.most_common(limit) if count >= min_count]


class BagOfWords:
    """Texts as sparse rows of term scores.

    It is not scikit-learn's vectoriser, whose import takes longer than labelling a text.
    """

    def __init__(self, settings: ClassifySettings, terms: Sequence[str], idf: np.ndarray) -> None:
        if idf.shape != (settings.hashing or len(terms),):
            raise ModelFileError("the weights do not fit the terms")
        self._settings, self._terms, self._idf = settings, terms, idf.astype(np.float32)
        self._tokenizer = Tokenizer(settings)
        self._columns = {term: column for column, term in enumerate(terms)}
        self.width = len(idf) + (_EXTRA_FEATURES if settings.extra_features else 0)

    @classmethod
    def fit_transform(
        cls, texts: Sequence[str], settings: ClassifySettings, max_terms: int, monitor: Monitor
    ) -> tuple[Self, sparse.csr_array]:
        """The bag of words of these texts, and their rows."""
        terms = []
        if not settings.hashing:
            terms = _vocabulary(texts, Tokenizer(settings).terms, settings, max_terms, monitor)
            if not terms:
                raise UserError("No word is left after preparation. Lower the least count.")
        bag = cls(settings, terms, np.ones(settings.hashing or len(terms)))
        counts = bag._counts(texts, monitor)
        text_counts = np.bincount(counts.indices, minlength=len(bag._idf))
        bag._idf[:] = np.log((1 + len(texts)) / (1 + text_counts)) + 1
        return bag, bag._scored(counts, texts)

    def transform(self, texts: Sequence[str], monitor: Monitor) -> sparse.csr_array:
        return self._scored(self._counts(texts, monitor), texts)

    def stored(self) -> Stored:
        return {"kind": "bag-mlp", "terms": self._terms}, {"idf": self._idf}

    def _counts(self, texts: Sequence[str], monitor: Monitor) -> sparse.csr_array:
        columns, ends, buckets, known = array("i"), [0], self._settings.hashing, self._columns
        for text in monitor.track(texts, "Turning texts into bags of words"):
            terms = self._tokenizer.terms(text)
            if buckets:
                columns.extend(zlib.crc32(t.encode(errors="replace")) % buckets for t in terms)
            else:
                columns.extend([known[term] for term in terms if term in known])
            ends.append(len(columns))
        ones = np.ones(len(columns), np.float32)
        content = ones, np.array(columns, np.int32), np.array(ends, np.int32)
        counts = sparse.csr_array(content, (len(texts), len(self._idf)))
        counts.sum_duplicates()
        return counts

    def _scored(self, rows: sparse.csr_array, texts: Sequence[str]) -> sparse.csr_array:
        scoring, sizes = self._settings.scoring, np.diff(rows.indptr)
        if scoring == "binary":
            rows.data[:] = 1
        elif scoring == "frequency":
            rows.data /= np.repeat(rows.sum(axis=1), sizes)
        elif scoring == "tf-idf":
            rows.data = (1 + np.log(rows.data)) * self._idf[rows.indices]
            rows.data /= np.repeat(np.sqrt(rows.multiply(rows).sum(axis=1)), sizes)
        if not self._settings.extra_features:
            return rows
        extras = np.array(list(map(_extras, texts)), np.float32).reshape(-1, _EXTRA_FEATURES)
        return sparse.hstack([rows, sparse.csr_array(extras)], format="csr")


def _extras(text: str) -> list[float]:
    size = max(len(text), 1)
    kinds = (str.isupper, str.isdigit, string.punctuation.__contains__)
    marks = (min(text.count(mark), 5) / 10 for mark in "!?")
    return [math.log(size) / 10, *(sum(map(kind, text)) / size for kind in kinds), *marks]


class WordSequences:
    """Texts as rows of word ids, padded or cut to one length."""

    def __init__(self, settings: ClassifySettings, words: Sequence[str], length: int) -> None:
        self.words, self.length, self._tokenizer = words, length, Tokenizer(settings)
        self._ids = {word: index for index, word in enumerate(words, start=FIRST_WORD)}

    @classmethod
    def fit(cls, texts: Sequence[str], settings: ClassifySettings, monitor: Monitor) -> Self:
        tokenizer, lengths = Tokenizer(settings), []

        def tokenize(text: str) -> list[str]:
            words = tokenizer.words(text)
            lengths.append(len(words))
            return words

        words = _vocabulary(texts, tokenize, settings, MAX_WORDS, monitor)
        length = max(min(np.quantile(lengths, 0.98), settings.max_length), _MIN_LENGTH)
        return cls(settings, words, int(length))

    def transform(self, texts: Sequence[str], monitor: Monitor) -> np.ndarray:
        rows, half = np.full((len(texts), self.length), PAD, np.int32), self.length // 2
        for row, text in zip(rows, monitor.track(texts, "Turning texts into words"), strict=True):
            words = self._tokenizer.words(text)
            if len(words) > self.length:  # The opening and the close say the most.
                words = words[: self.length - half] + words[-half:]
            row[: len(words)] = [self._ids.get(word, UNKNOWN) for word in words]
        return rows

    def stored(self) -> Stored:
        return {"kind": "words", "words": self.words, "length": self.length}, {}


class SensorWindows:
    """Recordings resampled to one length and standardised, for the network called `name`."""

    def __init__(self, name: str, length: int, scaler: np.ndarray) -> None:
        """`scaler` has each channel's mean, and under it its deviation."""
        self.name, self.length, self.channels, self._scaler = name, length, scaler.shape[1], scaler

    @classmethod
    def fit(cls, name: str, recordings: Sequence[np.ndarray]) -> Self:
        length = np.quantile(list(map(len, recordings)), 0.75)
        readings = np.concatenate(recordings)
        scaler = np.stack([readings.mean(axis=0), np.maximum(readings.std(axis=0), 1e-9)])
        return cls(name, int(np.clip(length, _MIN_LENGTH, _MAX_SENSOR_STEPS)), scaler)

    def transform(self, recordings: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
        rows = np.stack([_resampled(each, self.length) for each in recordings])
        return ((rows - self._scaler[0]) / self._scaler[1]).astype(np.float32)

    def stored(self) -> Stored:
        state = {"name": self.name, "length": self.length, "scaler": self._scaler.tolist()}
        return {"kind": "sensor-network", **state}, {}


Encoder = BagOfWords | WordSequences | SensorWindows


def network_inputs(rows: Any) -> Batch:
    """Rows as a network takes them. Sparse ones are columns, values, rows, and a zero a row."""
    if not sparse.issparse(rows):
        return (rows,)
    # Padded to a power of two, as training compiles each new size anew.
    padding = (0, (1 << max(rows.nnz, 256).bit_length()) - rows.nnz)
    row_ids = np.repeat(np.arange(rows.shape[0], dtype=np.int32), np.diff(rows.indptr))
    entries = rows.indices.astype(np.int32), rows.data, row_ids
    return *(np.pad(each, padding) for each in entries), np.zeros(rows.shape[0], np.int32)


def summary_features(recordings: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
    """A row for each recording: each channel's level, spread, roughness, trend and power bands."""
    return np.array(list(map(_summary, monitor.track(recordings, "Summing up the recordings"))))


def _summary(readings: np.ndarray) -> np.ndarray:
    mean, spread = readings.mean(axis=0), readings.std(axis=0)
    changes = np.abs(np.diff(readings, axis=0, prepend=readings[:1])).mean(axis=0)
    trend = _resampled(readings, 4 * _SEGMENTS).reshape(_SEGMENTS, 4, -1).mean(axis=1)
    rows = [mean, spread, changes, *np.quantile(readings, (0, 0.25, 0.75, 1), axis=0), *trend]
    power = np.abs(np.fft.rfft(readings - mean, axis=0)) ** 2 / len(readings) ** 2
    octaves = np.split(power, [len(power) >> shift for shift in range(_BANDS - 1, 0, -1)])
    return np.concatenate([*rows, *(np.sqrt(band.sum(axis=0)) for band in octaves)])


def _resampled(readings: np.ndarray, length: int) -> np.ndarray:
    if len(readings) == length:
        return readings
    steps = np.linspace(0, len(readings) - 1, length)
    low, past = steps.astype(int), (steps % 1)[:, None]
    return readings[low] * (1 - past) + readings[np.minimum(low + 1, len(readings) - 1)] * past

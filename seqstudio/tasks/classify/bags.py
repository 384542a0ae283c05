"""Bags of words, as sparse rows."""

import math
import string
import zlib
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from seqstudio.core.errors import ModelFileError, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.tasks.classify.preparation import Preparer, least_count
from seqstudio.tasks.classify.settings import ClassifySettings

_EXTRA_FEATURES = 6
# Past this, the terms seen only once so far are forgotten, which keeps memory in bounds.
_MOST_COUNTED = 4_000_000


class Bags:
    def __init__(self, settings: ClassifySettings, terms: Sequence[str], idf: np.ndarray) -> None:
        self._settings, self.terms, self.idf = settings, terms, idf
        self._preparer = Preparer(settings)
        self._places = {term: place for place, term in enumerate(terms)}
        self.width = len(idf) + _EXTRA_FEATURES * settings.extra_features

    @classmethod
    def fit(
        cls, texts: Sequence[str], settings: ClassifySettings, most: int, monitor: Monitor
    ) -> tuple[Self, sparse.csr_array]:
        """With the rows of `texts`."""
        terms: list[str] = []
        if not settings.hashing:
            seen, preparer = Counter[str](), Preparer(settings)
            for text in monitor.track(texts, "Counting words"):
                seen.update(dict.fromkeys(preparer.terms(text)).keys())
                if len(seen) > _MOST_COUNTED:
                    seen = Counter(dict(seen.most_common(_MOST_COUNTED // 4)))
            least = least_count(settings, len(texts))
            terms = [term for term, count in seen.most_common(most) if count >= least]
            if not terms:
                raise UserError("No word is left after preparation. Lower the least count.")
        bags = cls(settings, terms, np.ones(settings.hashing or len(terms), np.float32))
        counts = bags._counts(texts, monitor)
        holding = np.bincount(counts.indices, minlength=len(bags.idf))
        bags.idf = (np.log((1 + len(texts)) / (1 + holding)) + 1).astype(np.float32)
        return bags, bags._scored(counts, texts)

    @classmethod
    def load(
        cls, settings: ClassifySettings, state: Mapping[str, Any], weights: Mapping[str, np.ndarray]
    ) -> Self:
        if weights["idf"].shape != (settings.hashing or len(state["terms"]),):
            raise ModelFileError("the weights do not fit the terms")
        return cls(settings, state["terms"], weights["idf"].astype(np.float32))

    def rows(self, texts: Sequence[str], monitor: Monitor) -> sparse.csr_array:
        return self._scored(self._counts(texts, monitor), texts)

    def _counts(self, texts: Sequence[str], monitor: Monitor) -> sparse.csr_array:
        places, ends, buckets, known = array("i"), [0], self._settings.hashing, self._places
        for text in monitor.track(texts, "Turning texts into bags of words"):
            terms = self._preparer.terms(text)
            if buckets:
                places.extend(zlib.crc32(term.encode(errors="replace")) % buckets for term in terms)
            else:
                places.extend([known[term] for term in terms if term in known])
            ends.append(len(places))
        content = (
            np.ones(len(places), np.float32),
            np.array(places, np.int32),
            np.array(ends, np.int32),
        )
        counts = sparse.csr_array(content, (len(texts), len(self.idf)))
        counts.sum_duplicates()
        return counts

    def _scored(self, rows: sparse.csr_array, texts: Sequence[str]) -> sparse.csr_array:
        scoring, sizes = self._settings.scoring, np.diff(rows.indptr)
        if scoring == "binary":
            rows.data[:] = 1
        elif scoring == "frequency":
            rows.data /= np.repeat(rows.sum(axis=1), sizes)
        elif scoring == "tf-idf":
            rows.data = (1 + np.log(rows.data)) * self.idf[rows.indices]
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

"""A language model's loss in the usual units, and the n-gram baseline that it has to beat."""

import math

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.models.spec import Scores
from seqstudio.tasks.generate.model import target_texts

_ORDER, _DISCOUNT = 6, 0.85
_MOST_COUNTED = 3_000_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def text_scores(loss: float, tokens: float, characters: int) -> Scores:
    """The scores of a text, from its total loss in nats."""
    return {
        "loss_per_character": loss / characters,
        "bits_per_character": loss / characters / math.log(2),
        "perplexity": math.exp(min(loss / tokens, 700)),
        "characters": characters,
        "tokens": int(tokens),
    }


def as_baseline(prefix: str, scores: Scores) -> Scores:
    """A baseline's scores under names that start with `prefix`, without the counts."""
    return {prefix + key: value for key, value in scores.items() if isinstance(value, float)}


def ngram_scores(split: Split[Corpus], unit: str, own: Scores, monitor: Monitor) -> Scores:
    """The n-gram model's test scores. Its perplexity is over the tokens that `own` counts."""
    recent = split.train if unit == "file" else Corpus(split.train.text[-_MOST_COUNTED:])
    train, test = ("".join(target_texts(part, unit)) for part in (recent, split.test))
    loss = ngram_loss(train, test, monitor)
    return as_baseline("ngram_", text_scores(loss, own["tokens"], len(test)))


def ngram_loss(train: str, test: str, monitor: Monitor) -> float:
    """The total loss on `test` of an interpolated Kneser-Ney model of `train`'s characters."""
    seen, scored = (_code_points(text) for text in (train[-_MOST_COUNTED:], test))
    probs = np.full(len(scored), 1 / (len(np.unique(seen)) + 1))
    contexts = np.zeros_like(seen), np.zeros_like(scored)
    for order in range(1, _ORDER + 1):
        monitor.check()
        runs = contexts[0] * _MIXER + seen, contexts[1] * _MIXER + scored
        counted = np.arange(len(seen))
        if order < _ORDER:  # A shorter run counts once for each character that it has followed.
            _, counted = np.unique(runs[0] * _MIXER + _shifted(seen, order), return_index=True)
        ngrams, first, counts = np.unique(runs[0][counted], return_index=True, return_counts=True)
        histories, owner, followers = np.unique(
            contexts[0][counted][first], return_inverse=True, return_counts=True
        )
        totals = _look_up(histories, np.bincount(owner, counts), contexts[1])
        discounted = np.maximum(_look_up(ngrams, counts, runs[1]) - _DISCOUNT, 0)
        backoff = _DISCOUNT * _look_up(histories, followers, contexts[1])
        probs = np.where(totals > 0, (discounted + backoff * probs) / np.maximum(totals, 1), probs)
        contexts = _shifted(runs[0], 1), _shifted(runs[1], 1)
    return float(-np.log(probs).sum())


def _code_points(text: str) -> np.ndarray:
    """Counted from 1, as 0 stands for what comes before the text."""
    return np.frombuffer(text.encode("utf-32-le", "replace"), "<u4").astype(np.uint64) + 1


def _shifted(values: np.ndarray, steps: int) -> np.ndarray:
    return np.concatenate([np.zeros(steps, values.dtype), values])[: len(values)]


def _look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    indices = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[indices] == wanted, values[indices], 0)

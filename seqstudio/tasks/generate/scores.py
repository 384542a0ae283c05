"""A text model's loss, in the usual units."""

import math
from collections.abc import Mapping
from typing import Any

from seqstudio.core.jobs import Monitor
from seqstudio.data.corpus import Corpus
from seqstudio.data.dataset import Split
from seqstudio.models.spec import Scores
from seqstudio.tasks.generate.units import texts_of

_RIVALS = {"untouched_": "untouched SmolLM2", "ngram_": "an n-gram model"}


def text_scores(nats: float, tokens: float, characters: int) -> Scores:
    return {
        "loss_per_character": nats / characters,
        "bits_per_character": nats / characters / math.log(2),
        "perplexity": math.exp(min(nats / tokens, 700)),
        "characters": characters,
        "tokens": int(tokens),
    }


def as_rival(prefix: str, scores: Scores) -> Scores:
    return {prefix + key: value for key, value in scores.items() if isinstance(value, float)}


def ngram_scores(split: Split[Corpus], unit: str, own: Scores, monitor: Monitor) -> Scores:
    """Its perplexity is over the tokens of the model that scored `own`, so the two compare."""
    from seqstudio.tasks.generate.ngram import MOST_CHARACTERS, ngram_nats

    whole = unit == "file" or len(split.train.text) <= MOST_CHARACTERS
    recent = split.train if whole else Corpus(split.train.text[-MOST_CHARACTERS:])
    train, test = ("".join(texts_of(part, unit)) for part in (recent, split.test))
    return as_rival(
        "ngram_", text_scores(ngram_nats(train, test, monitor), own["tokens"], len(test))
    )


def describe(scores: Mapping[str, Any]) -> str:
    if "loss_per_character" not in scores:
        return ""
    rivals = [
        f"{scores[f'{prefix}loss_per_character']:.3f} for {name}"
        for prefix, name in _RIVALS.items()
        if f"{prefix}loss_per_character" in scores
    ]
    against = f", against a loss of {' and '.join(rivals)}" if rivals else ""
    return (
        f"loss {scores['loss_per_character']:.3f} ({scores['bits_per_character']:.2f} bits) a "
        f"character, perplexity {scores['perplexity']:,.1f}{against}"
    )

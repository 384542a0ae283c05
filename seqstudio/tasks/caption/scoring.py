"""Captions against the ones that people wrote: BLEU and CIDEr."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from statistics import fmean

from seqstudio.core.jobs import Monitor, Partial
from seqstudio.data.captions import CaptionedPhoto
from seqstudio.models.spec import Scores
from seqstudio.tasks.caption.results import Judged, Ranking

Words = Sequence[str]

_ORDERS = range(1, 5)
_LENGTH_DEVIATION = 6
_SHUFFLED_CAPTIONS = 200


def score(photos: Sequence[CaptionedPhoto], captions: Sequence[str], monitor: Monitor) -> Scores:
    """Also reports the photos' `Ranking`."""
    monitor.wait_for(lambda: import_module("nltk"))  # It takes seconds.
    from nltk.tokenize import wordpunct_tokenize
    from nltk.translate.bleu_score import corpus_bleu

    def words(caption: str) -> Words:
        return [word for word in wordpunct_tokenize(caption.lower()) if word.isalnum()]

    references = [list(map(words, photo.captions)) for photo in photos]
    written = list(map(words, captions))
    # NLTK warns when an order has no match at all; the score of 0 says the same.
    warnings.filterwarnings("ignore", module="nltk.translate.bleu_score")
    bleus = corpus_bleu(references, written, [(1 / order,) * order for order in _ORDERS])
    ciders = cider(references, written)
    judged = (
        Judged(photo.path, caption, photo.captions, each)
        for photo, caption, each in zip(photos, captions, ciders, strict=True)
    )
    monitor.report(Partial(Ranking(sorted(judged, key=lambda each: -each.cider))))
    scores = {f"bleu{order}": round(float(bleu), 6) for order, bleu in enumerate(bleus, 1)}
    return {
        **scores,
        "cider": round(fmean(ciders), 6),
        "shuffled_cider": round(_shuffled_cider(references, written), 6),
        "photos": len(photos),
    }


def _shuffled_cider(references: Sequence[Sequence[Words]], captions: Sequence[Words]) -> float:
    """The CIDEr of the same captions on the wrong photos: what not looking would score."""
    count = len(captions)
    rounds = max(1, min(count - 1, _SHUFFLED_CAPTIONS // count))
    # Far apart, as neighbouring photos are often alike.
    shifts = (count * turn // (rounds + 1) for turn in range(1, rounds + 1))
    return fmean(fmean(cider(references, [*captions[n:], *captions[:n]])) for n in shifts)


def cider(references: Sequence[Sequence[Words]], captions: Sequence[Words]) -> list[float]:
    """CIDEr-D (Vedantam et al., 2015) for each photo. Rare phrases count for more."""
    photos_with = Counter(
        phrase
        for own in references
        for phrase in {phrase for words in own for n in _ORDERS for phrase in _phrases(words, n)}
    )

    def weighted(words: Words, order: int) -> dict[tuple[str, ...], float]:
        return {
            phrase: count * math.log(len(references) / max(1, photos_with[phrase]))
            for phrase, count in _phrases(words, order).items()
        }

    def likeness(caption: Words, reference: Words, order: int) -> float:
        ours, theirs = weighted(caption, order), weighted(reference, order)
        shared = sum(min(ours[key], theirs[key]) * theirs[key] for key in ours.keys() & theirs)
        sizes = math.hypot(*ours.values()) * math.hypot(*theirs.values())
        apart = (len(caption) - len(reference)) / _LENGTH_DEVIATION
        return shared / sizes * math.exp(-(apart**2) / 2) if sizes else 0.0

    return [
        10 * fmean(likeness(caption, reference, n) for reference in own for n in _ORDERS)
        for own, caption in zip(references, captions, strict=True)
    ]


def _phrases(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))

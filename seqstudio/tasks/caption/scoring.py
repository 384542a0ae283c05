"""Captions against the ones that people wrote: BLEU, CIDEr, and a gallery of the extremes."""

import base64
import io
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib import import_module
from pathlib import Path
from statistics import fmean

from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_text
from seqstudio.core.wording import counted
from seqstudio.data.captions import CaptionedPhoto
from seqstudio.data.images import read_photo
from seqstudio.models.spec import Evaluation

Words = Sequence[str]

_ORDERS = range(1, 5)
_LENGTH_DEVIATION = 6
_SHUFFLED_CAPTIONS = 200
_IN_GALLERY, _IN_TERMINAL, _THUMBNAIL_SIDE = 8, 3, 180


@dataclass(frozen=True)
class ScoredCaption:
    """A model's caption for a photo, with its CIDEr."""

    photo: CaptionedPhoto
    caption: str
    cider: float


@dataclass(frozen=True)
class CaptionEvaluation(Evaluation):
    """A captioner's scores, with its captions from the best to the worst."""

    ranking: list[ScoredCaption]

    def highlights(self) -> list[str]:
        return [
            f"{heading}: {each.photo.path.name}, CIDEr {each.cider:.2f}: {each.caption}"
            for heading, captions in self._extremes(_IN_TERMINAL).items()
            for each in captions
        ]

    def save(self, file: Path, model: str, monitor: Monitor) -> None:
        write_text(file, self.gallery(model, monitor), new=True)

    def gallery(self, model: str, monitor: Monitor) -> str:
        """The best and worst captions, as one HTML page that holds its photos."""
        bleus = ", ".join(f"BLEU-{n} {self.scores[f'bleu{n}']:.3f}" for n in _ORDERS)
        count = counted(len(self.ranking), "photo")
        page = [
            f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{escape(model)}</title>',
            f'<body style="font-family: sans-serif"><h2>{escape(model)}</h2>',
            f"<p>On {count}: {bleus}, CIDEr {self.scores['cider']:.2f}.</p>",
        ]
        for heading, captions in self._extremes(_IN_GALLERY).items():
            rows = "".join(map(_gallery_row, monitor.track(captions, "Making the gallery")))
            page.append(f'<h3>{heading}</h3><table cellpadding="6">{rows}</table>')
        return "\n".join([*page, "</body></html>\n"])

    def _extremes(self, most: int) -> dict[str, list[ScoredCaption]]:
        count = min(most, max(1, len(self.ranking) // 2))
        return {"Best": self.ranking[:count], "Worst": self.ranking[count:][::-1][:count]}


def score(
    photos: Sequence[CaptionedPhoto], captions: Sequence[str], monitor: Monitor
) -> CaptionEvaluation:
    """Score a caption for each photo against the photo's own."""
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
    scores = {f"bleu{order}": round(float(bleu), 6) for order, bleu in enumerate(bleus, 1)} | {
        "cider": round(fmean(ciders), 6),
        "shuffled_cider": round(_shuffled_cider(references, written), 6),
        "photos": len(photos),
    }
    scored = map(ScoredCaption, photos, captions, ciders)
    return CaptionEvaluation(scores, sorted(scored, key=lambda each: -each.cider))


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

    def similarity(caption: Words, reference: Words, order: int) -> float:
        ours, theirs = weighted(caption, order), weighted(reference, order)
        shared = sum(min(ours[key], theirs[key]) * theirs[key] for key in ours.keys() & theirs)
        sizes = math.hypot(*ours.values()) * math.hypot(*theirs.values())
        apart = (len(caption) - len(reference)) / _LENGTH_DEVIATION
        return shared / sizes * math.exp(-(apart**2) / 2) if sizes else 0.0

    return [
        10 * fmean(similarity(caption, reference, n) for reference in own for n in _ORDERS)
        for own, caption in zip(references, captions, strict=True)
    ]


def _phrases(words: Words, order: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))


def _gallery_row(scored: ScoredCaption) -> str:
    photo, file = read_photo(scored.photo.path, _THUMBNAIL_SIDE), io.BytesIO()
    photo.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    photo.save(file, "JPEG", quality=85)
    name = escape(scored.photo.path.name)
    references = "".join(f"<li>{escape(text)}</li>" for text in scored.photo.captions[:5])
    return (
        f'<tr><td><img alt="{name}" src="data:image/jpeg;base64,'
        f'{base64.b64encode(file.getvalue()).decode()}"></td>'
        f"<td><b>{escape(scored.caption)}</b><br>{name} · CIDEr {scored.cider:.2f}. "
        f"The captions given for it:<ul>{references}</ul></td></tr>"
    )

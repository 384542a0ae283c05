"""Training data, captioning and scoring for a captioner."""

import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor, Partial
from seqstudio.core.task import Course, Model, Parts, Scores, Split
from seqstudio.library.downloads import VGG16, fetch
from seqstudio.nn.compiled import floats
from seqstudio.nn.searcher import Searcher
from seqstudio.nn.vgg16 import MAP_SHAPE
from seqstudio.nn.vocabulary import TOKENIZER_FILE, Vocabulary
from seqstudio.readers.captions import Album, CaptionedPhoto
from seqstudio.readers.images import page_count
from seqstudio.tasks.caption.batches import CaptionBatches, Example
from seqstudio.tasks.caption.features import ENCODER
from seqstudio.tasks.caption.network import CaptionNetwork
from seqstudio.tasks.caption.settings import Captioned, CaptionRequest, CaptionSettings

_PHOTOS_AT_ONCE = 32
_LIVE_SCORE_PHOTOS = 64
_VALIDATION_CAPTIONS = 1500
_LEAST_STEPS_PER_EPOCH = 4
_LENGTH_PENALTY = 0.5

Encoded = list[tuple[CaptionedPhoto, Path]]


class Captioner(Model[Album]):
    network: CaptionNetwork

    def __init__(self, settings: CaptionSettings, parts: Parts) -> None:
        self.settings = settings
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.network = CaptionNetwork(settings, len(self.vocabulary))
        self._searcher = Searcher(self.network.begin, self.network.step, floats(None, *MAP_SHAPE))

    def course(self, split: Split[Album], monitor: Monitor) -> Course:
        train = self._examples(_encode(split.train, "training", monitor), monitor)
        held_out = _encode(split.validation, "validation", monitor)
        checked = self._examples(held_out, monitor)
        rows = max(1, min(self.settings.batch_size, len(train) // _LEAST_STEPS_PER_EPOCH))
        batches = CaptionBatches(train, rows)
        validation = CaptionBatches(checked[:: 1 + len(checked) // _VALIDATION_CAPTIONS], rows)

        def show(monitor: Monitor) -> str:
            shown = held_out[:3]
            captions = self._describe([np.load(file) for _, file in shown], 2, monitor)
            return "\n".join(
                f"{photo.path.name} ({photo.captions[0]})\n→ {caption}"
                for (photo, _), caption in zip(shown, captions, strict=True)
            )

        return Course(
            batches.shuffled,
            len(batches),
            lambda: validation.shuffled(np.random.default_rng(0)),
            show,
            partial(self._score, held_out[:_LIVE_SCORE_PHOTOS]),
            "tokens",
        )

    def apply(self, request: CaptionRequest, monitor: Monitor) -> list[Captioned]:
        """Caption every photo that can be read, reporting each result as it comes."""
        ENCODER.load(monitor)
        results = []
        for photo in monitor.track(request.photos, "Captioning"):
            try:
                features = ENCODER.encode(photo, monitor)
            except UserError as error:
                results.append(Captioned(photo, error=str(error)))
            else:
                if (pages := page_count(photo)) > 1:
                    monitor.notice(f"{photo.name} has {pages} pages. The first was captioned.")
                results.append(
                    Captioned(photo, self._describe([features], request.beam, monitor)[0])
                )
            monitor.report(Partial(results[-1]))
        return results

    def evaluate(self, data: Album, monitor: Monitor) -> Scores:
        return self._score(_encode(data, "test", monitor), monitor)

    def _score(self, encoded: Encoded, monitor: Monitor) -> Scores:
        monitor.wait_for(lambda: import_module("nltk"))  # It takes seconds.
        from nltk.tokenize import wordpunct_tokenize
        from nltk.translate.bleu_score import corpus_bleu

        def words(caption: str) -> list[str]:
            return [word for word in wordpunct_tokenize(caption.lower()) if word.isalnum()]

        beam = CaptionRequest.model_fields["beam"].default
        captions: list[str] = []
        for start in monitor.track(range(0, len(encoded), _PHOTOS_AT_ONCE), "Scoring"):
            maps = [np.load(file) for _, file in encoded[start : start + _PHOTOS_AT_ONCE]]
            captions += self._describe(maps, beam, monitor)
        references = [list(map(words, photo.captions)) for photo, _ in encoded]
        weights = [(1 / order,) * order for order in range(1, 5)]
        # NLTK warns when an order has no match at all; the score of 0 says the same.
        warnings.filterwarnings("ignore", module="nltk.translate.bleu_score")
        bleus = corpus_bleu(references, list(map(words, captions)), weights)
        scores = {f"bleu{order}": round(float(bleu), 6) for order, bleu in enumerate(bleus, 1)}
        return {**scores, "photos": len(encoded)}

    def _examples(self, encoded: Encoded, monitor: Monitor) -> list[Example]:
        texts = [(file, f" {text}") for photo, file in encoded for text in photo.captions]
        tokens = self.vocabulary.encode_all([text for _, text in texts], monitor)
        return [
            Example(file, caption[: self.settings.max_length - 1])
            for (file, _), caption in zip(texts, tokens, strict=True)
        ]

    def _describe(self, maps: Sequence[np.ndarray], beam: int, monitor: Monitor) -> list[str]:
        found = self._searcher.search(
            np.array(maps, np.float32),
            np.full(len(maps), self.settings.max_length),
            monitor,
            width=beam,
            length_penalty=_LENGTH_PENALTY,
            no_repeat=3,
        )
        captions = (self.vocabulary.decode(tokens).strip() for tokens in found)
        return [f"{caption}." if caption[-1:].isalnum() else caption for caption in captions]


def _encode(album: Album, part: str, monitor: Monitor) -> Encoded:
    """Each readable photo with the file that caches its features."""
    fetch(VGG16, monitor)
    encoded = []
    for photo in monitor.track(album.photos, f"Looking at the {part} photos"):
        try:
            encoded.append((photo, ENCODER.cached(photo.path, monitor)))
        except UserError as error:
            monitor.notice(f"A photo was left out. {error}")
    if not encoded:
        raise UserError(f"None of the {part} photos could be read. Replace the damaged files.")
    return encoded

"""A captioner that was trained here."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.captions import Album, CaptionedPhoto
from seqstudio.data.dataset import Split
from seqstudio.layers.compiled import floats, graph, integers
from seqstudio.models.downloads import fetch
from seqstudio.models.loader import load
from seqstudio.models.pinned import VGG16
from seqstudio.models.searcher import Searcher
from seqstudio.models.spec import Evaluation, Scores
from seqstudio.models.store import Assets
from seqstudio.models.vgg16 import FEATURES, Vgg16, class_names
from seqstudio.models.vocabulary import START, TOKENIZER_FILE, Vocabulary
from seqstudio.tasks.caption.batches import Example, caption_batches
from seqstudio.tasks.caption.describer import Describer
from seqstudio.tasks.caption.features import cached, encode
from seqstudio.tasks.caption.network import CaptionNetwork
from seqstudio.tasks.caption.ready import VGG16 as ENCODER
from seqstudio.tasks.caption.results import Description
from seqstudio.tasks.caption.scoring import score
from seqstudio.tasks.caption.settings import CaptionRequest, CaptionSettings
from seqstudio.tasks.inheritance import load_base_weights
from seqstudio.training.task import DataLoaders, KerasModel

_PHOTOS_AT_ONCE = 32
_LIVE_SCORE_PHOTOS = 64
_VALIDATION_CAPTIONS = 1500
_LEAST_STEPS_PER_EPOCH = 4
_LENGTH_PENALTY = 0.5
_CAPTIONS_KEPT, _OBJECTS_SHOWN = 3, 5

Encoded = list[tuple[CaptionedPhoto, Path]]


class Captioner(Describer, KerasModel[Album]):
    network: CaptionNetwork

    def __init__(self, settings: CaptionSettings, parts: Assets) -> None:
        self.settings = settings
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.network = CaptionNetwork(settings, len(self.vocabulary))
        self._searcher = Searcher(self.network.begin, self.network.step, floats(None, FEATURES))
        self._gaze = graph(self.network.gaze, floats(1, FEATURES), integers(1, None))

    def warm_start(self, name: str) -> None:
        load_base_weights(name, self.network, self.vocabulary)

    def data_loaders(self, split: Split[Album], monitor: Monitor) -> DataLoaders:
        train = self._examples(_encode(split.train, "training", monitor), monitor)
        held_out = _encode(split.validation, "validation", monitor)
        checked = self._examples(held_out, monitor)
        rows = max(1, min(self.settings.batch_size, len(train) // _LEAST_STEPS_PER_EPOCH))
        batches = caption_batches(train, rows)
        validation = caption_batches(checked[:: 1 + len(checked) // _VALIDATION_CAPTIONS], rows)

        def show(monitor: Monitor) -> str:
            shown = held_out[:3]
            captions = self._captions(shown, monitor)
            return "\n".join(
                f"{photo.path.name} ({photo.captions[0]})\n→ {caption}"
                for (photo, _), caption in zip(shown, captions, strict=True)
            )

        return DataLoaders(
            batches.shuffled,
            len(batches),
            lambda: validation.shuffled(np.random.default_rng(0)),
            show,
            partial(self._score, held_out[:_LIVE_SCORE_PHOTOS]),
            "tokens",
        )

    def load(self, monitor: Monitor) -> Vgg16:
        return load(ENCODER, monitor)

    def describe(self, photo: Path, request: CaptionRequest, monitor: Monitor) -> Description:
        features = encode(photo, monitor).astype(np.float32)
        [found] = self._search([features], request.beam, monitor)
        caption, *others = dict.fromkeys(map(self._sentence, found))
        chances = self.load(monitor).probabilities(features)
        likeliest = np.argsort(-chances)[:_OBJECTS_SHOWN]
        return Description(
            caption=caption,
            alternatives=tuple(others),
            objects=tuple((class_names()[i], round(float(chances[i]), 4)) for i in likeliest),
            gaze=self._gaze_by_word(features, found[0]) if self.network.attends else (),
        )

    def evaluate(self, data: Album, monitor: Monitor) -> Evaluation:
        return Evaluation(self._score(_encode(data, "test", monitor), monitor))

    def _score(self, encoded: Encoded, monitor: Monitor) -> Scores:
        captions: list[str] = []
        for start in monitor.track(range(0, len(encoded), _PHOTOS_AT_ONCE), "Scoring"):
            captions += self._captions(encoded[start : start + _PHOTOS_AT_ONCE], monitor)
        return score([photo for photo, _ in encoded], captions, monitor)

    def _examples(self, encoded: Encoded, monitor: Monitor) -> list[Example]:
        texts = [(file, f" {text}") for photo, file in encoded for text in photo.captions]
        tokens = self.vocabulary.encode_all([text for _, text in texts], monitor)
        return [
            Example(file, caption[: self.settings.max_length - 1])
            for (file, _), caption in zip(texts, tokens, strict=True)
        ]

    def _captions(self, encoded: Encoded, monitor: Monitor) -> list[str]:
        beam = CaptionRequest.model_fields["beam"].default
        found = self._search([np.load(file) for _, file in encoded], beam, monitor)
        return [self._sentence(best) for best, *_ in found]

    def _search(
        self, features: Sequence[np.ndarray], beam: int, monitor: Monitor
    ) -> list[list[list[int]]]:
        return self._searcher.search(
            np.array(features, np.float32),
            np.full(len(features), self.settings.max_length),
            monitor,
            width=beam,
            length_penalty=_LENGTH_PENALTY,
            no_repeat=3,
            keep=min(beam, _CAPTIONS_KEPT),
        )

    def _sentence(self, tokens: list[int]) -> str:
        caption = " ".join(self.vocabulary.decode(tokens).split())
        return f"{caption}." if caption[-1:].isalnum() else caption

    def _gaze_by_word(self, features: np.ndarray, tokens: list[int]) -> tuple[str, ...]:
        """A word is chosen with its first piece."""
        by_token = np.asarray(self._gaze(features[None], np.array([[START, *tokens]], np.int32)))[0]
        text, words = "", list[str]()
        for token, gaze in zip(tokens, by_token, strict=False):
            text += self.vocabulary.pieces[token]
            if len(text.split()) > len(words):
                words.append((255 * gaze / gaze.max()).astype(np.uint8).tobytes().hex())
        return tuple(words)


def _encode(album: Album, part: str, monitor: Monitor) -> Encoded:
    """Each readable photo with the file that caches its features."""
    fetch(VGG16, monitor)
    encoded = []
    for photo in monitor.track(album.photos, f"Looking at the {part} photos"):
        try:
            encoded.append((photo, cached(photo.path, monitor)))
        except UserError as error:
            monitor.notice(f"A photo was left out. {error}")
    if not encoded:
        raise UserError(f"None of the {part} photos could be read. Replace the damaged files.")
    return encoded

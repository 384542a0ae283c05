"""The VGG captioner: VGG16's features, cached on disk, and a decoder that was trained here."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL.Image import Image

from seqstudio.core.cache import cached
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.data.captions import CaptionDataset, CaptionedPhoto
from seqstudio.data.files import require_file
from seqstudio.data.images import read_photo
from seqstudio.models.decoding import search_graphs
from seqstudio.models.downloads import fetch
from seqstudio.models.loader import load
from seqstudio.models.onnx import Graph
from seqstudio.models.spec import ModelSpec
from seqstudio.models.vgg16 import SIDE, Vgg16, class_names, to_pixels
from seqstudio.models.vocabulary import START, Vocabulary
from seqstudio.tasks.caption.captioner import Captioner, Description
from seqstudio.tasks.caption.scoring import CaptionEvaluation, score
from seqstudio.tasks.caption.settings import CaptionRequest

_PHOTOS_AT_ONCE = 32
_LENGTH_PENALTY = 0.5
_CAPTIONS_KEPT, _OBJECTS_SHOWN = 3, 5

Encoded = list[tuple[CaptionedPhoto, Path]]
"""Photos, each with the file that caches its features."""


class VggCaptioner(Captioner):
    """A captioner on the graphs of a `CaptionNetwork`, exported or still in Keras."""

    side = SIDE

    def __init__(
        self,
        encoder: ModelSpec[Vgg16],
        graphs: Mapping[str, Graph],
        vocabulary: Vocabulary,
        max_length: int,
    ) -> None:
        self._encoder, self._graphs, self._max_length = encoder, graphs, max_length
        self.vocabulary = vocabulary

    def describe(
        self, path: Path, photo: Image, request: CaptionRequest, monitor: Monitor
    ) -> Description:
        features, probs = self._encode(photo, monitor)
        [found] = self._search([features], request.beam, monitor)
        caption, *others = dict.fromkeys(map(self._sentence, found))
        likeliest = np.argsort(-probs)[:_OBJECTS_SHOWN]
        return Description(
            caption=caption,
            alternatives=tuple(others),
            objects=tuple((class_names()[i], round(float(probs[i]), 4)) for i in likeliest),
            attention=self._attention_maps(features, found[0]) if "look" in self._graphs else (),
        )

    def evaluate(self, data: CaptionDataset, monitor: Monitor) -> CaptionEvaluation:
        return self.score(self.encode_all(data, "test", monitor), monitor)

    def score(self, encoded: Encoded, monitor: Monitor) -> CaptionEvaluation:
        captions: list[str] = []
        for start in monitor.track(range(0, len(encoded), _PHOTOS_AT_ONCE), "Scoring"):
            captions += self.sentences(encoded[start : start + _PHOTOS_AT_ONCE], monitor)
        return score([photo for photo, _ in encoded], captions, monitor)

    def sentences(self, encoded: Encoded, monitor: Monitor) -> list[str]:
        found = self._search([np.load(file) for _, file in encoded], CaptionRequest().beam, monitor)
        return [self._sentence(best) for best, *_ in found]

    def encode_all(self, data: CaptionDataset, part: str, monitor: Monitor) -> Encoded:
        """The readable photos of a part, with their features cached."""
        for file in self._encoder.files:  # Or a failed download would be blamed on each photo.
            fetch(file, monitor)
        encoded = []
        for photo in monitor.track(data.photos, f"Looking at the {part} photos"):
            try:
                encoded.append((photo, self.features_file(photo.path, monitor)))
            except UserError as error:
                monitor.notice(f"A photo was left out. {error}")
        if not encoded:
            raise UserError(f"None of the {part} photos could be read. Replace the damaged files.")
        return encoded

    def features_file(self, path: Path, monitor: Monitor) -> Path:
        """The file that holds a photo's features, computed now if its content is new."""

        def write(folder: Path) -> None:
            np.save(folder / "features.npy", self._encode(read_photo(path, SIDE), monitor)[0])

        require_file(path)
        return cached(("features", self._encoder.key, content_hash(path)), write) / "features.npy"

    def _encode(self, photo: Image, monitor: Monitor) -> tuple[np.ndarray, np.ndarray]:
        # One at a time: a batch is hardly faster on a CPU, and would make Stop wait.
        features, probs = load(self._encoder, monitor.quiet())(to_pixels(photo))
        return features.astype(np.float16), probs

    def _search(
        self, features: Sequence[np.ndarray], beam: int, monitor: Monitor
    ) -> list[list[list[int]]]:
        found = search_graphs(
            self._graphs["begin"],
            self._graphs["step"],
            np.array(features, np.float32),
            np.full(len(features), self._max_length),
            monitor,
            width=beam,
            length_penalty=_LENGTH_PENALTY,
            no_repeat=3,
            keep=min(beam, _CAPTIONS_KEPT),
        )
        return [[each.tokens for each in own] for own in found]

    def _sentence(self, tokens: list[int]) -> str:
        caption = " ".join(self.vocabulary.decode(tokens).split())
        return f"{caption}." if caption[-1:].isalnum() else caption

    def _attention_maps(self, features: np.ndarray, tokens: list[int]) -> tuple[str, ...]:
        """For each word, where the decoder looked as it chose the word's first piece."""
        cache = self._graphs["begin"](features[None].astype(np.float32))
        text, maps = "", list[str]()
        for before, token in pairwise([START, *tokens]):
            weights, *cache = self._graphs["look"](np.array([before], np.int32), *cache)
            text += self.vocabulary.pieces[token]
            if len(text.split()) > len(maps):
                maps.append((255 * weights / weights.max()).astype(np.uint8).tobytes().hex())
        return tuple(maps)

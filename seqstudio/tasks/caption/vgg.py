"""The VGG captioner: VGG16's features, cached on disk, and a decoder that was trained here."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL.Image import Image

from seqstudio.core.cache import cached, find_cached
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
from seqstudio.models.vgg16 import SIDE, Vgg16, to_pixels
from seqstudio.models.vocabulary import START, Vocabulary
from seqstudio.tasks.caption.captioner import Captioner, Description
from seqstudio.tasks.caption.checking import Kind, checked
from seqstudio.tasks.caption.novelty import MOST_PHOTOS, NoveltyDetector, photo_vectors
from seqstudio.tasks.caption.picture_kinds import picture_kind
from seqstudio.tasks.caption.plain_pictures import plain_colour
from seqstudio.tasks.caption.scoring import CaptionEvaluation, score
from seqstudio.tasks.caption.settings import CaptionRequest

_PHOTOS_AT_ONCE = 16
_LENGTH_PENALTY = 0.5
_CAPTIONS_KEPT = 3
_FEATURES_FILE = "features.npy"

T = TypeVar("T")

Encoded = Sequence[tuple[CaptionedPhoto, Path]]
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
        detector: NoveltyDetector | None = None,
    ) -> None:
        self._encoder, self._graphs, self._max_length = encoder, graphs, max_length
        self.vocabulary, self.detector = vocabulary, detector

    def describe_many(
        self, photos: Iterable[tuple[Path, Image]], request: CaptionRequest, monitor: Monitor
    ) -> Iterator[Description]:
        inputs = ((to_pixels(photo), _kind(photo)) for _, photo in photos)
        size = 1  # The first caption comes at once.
        while batch := list(islice(inputs, size)):
            pixels, kinds = zip(*batch, strict=True)
            yield from self._describe(self._encode(pixels, monitor), kinds, request.beam, monitor)
            size = min(4 * size, _PHOTOS_AT_ONCE)

    def evaluate(self, data: CaptionDataset, monitor: Monitor) -> CaptionEvaluation:
        return self.score(self.encode_all(data, "test", monitor), monitor)

    def score(self, encoded: Encoded, monitor: Monitor) -> CaptionEvaluation:
        """The scores of the captions that a user would get, after checking."""
        described: list[Description] = []
        for batch in monitor.track(_batches(encoded), "Scoring"):
            kinds: list[Kind] = ["photo"] * len(batch)
            described += self._describe(_load(batch), kinds, CaptionRequest().beam, monitor)
        return score([photo for photo, _ in encoded], [d.caption for d in described], monitor)

    def sentences(self, encoded: Encoded, monitor: Monitor) -> list[str]:
        """What the decoder writes, unchecked."""
        found = self._search(_load(encoded), CaptionRequest().beam, monitor)
        return [self._sentence(best) for best, *_ in found]

    def fit_detector(self, encoded: Encoded, monitor: Monitor) -> NoveltyDetector:
        """Learn what the training photos look like."""
        vectors, probs = [], []
        some = encoded[:: math.ceil(len(encoded) / MOST_PHOTOS)]
        for batch in monitor.track(_batches(some), "Noting what the photos show"):
            features = _load(batch)
            probs.append(load(self._encoder, monitor.quiet()).class_probs(features))
            vectors.append(photo_vectors(features, probs[-1]))
        fitted = NoveltyDetector.fit(np.vstack(vectors), np.vstack(probs))
        self.detector = NoveltyDetector.from_json(fitted.to_json())  # Rounded, as it is stored.
        return self.detector

    def encode_all(self, data: CaptionDataset, part: str, monitor: Monitor) -> Encoded:
        """The readable photos of a part, with their features cached."""
        for file in self._encoder.files:  # Or a failed download would be blamed on each photo.
            fetch(file, monitor)
        encoded = []
        for batch in monitor.track(_batches(data.photos), f"Looking at the {part} photos"):
            files = self.feature_files([photo.path for photo in batch], monitor)
            encoded += [(photo, files[photo.path]) for photo in batch if photo.path in files]
        if not encoded:
            raise UserError(f"None of the {part} photos could be read. Replace the damaged files.")
        return encoded

    def feature_files(self, paths: Sequence[Path], monitor: Monitor) -> dict[Path, Path]:
        """The file that holds each readable photo's features, computed now if it is new."""
        files, new = {}, {}
        for path in paths:
            monitor.check()
            try:
                require_file(path)
                key = ("features", self._encoder.key, content_hash(path))
                if folder := find_cached(key):
                    files[path] = folder / _FEATURES_FILE
                else:
                    new[path] = key, to_pixels(read_photo(path, SIDE))
            except UserError as error:
                monitor.notice(f"A photo was left out. {error}")
        features = self._encode([pixels for _, pixels in new.values()], monitor) if new else ()
        for (path, (key, _)), own in zip(new.items(), features, strict=True):
            files[path] = cached(key, partial(_save, own)) / _FEATURES_FILE
        return files

    def _encode(self, pixels: Sequence[np.ndarray], monitor: Monitor) -> np.ndarray:
        encoder = load(self._encoder, monitor.quiet())
        return encoder.features(pixels, monitor).astype(np.float16)

    def _describe(
        self, features: np.ndarray, kinds: Sequence[Kind], beam: int, monitor: Monitor
    ) -> Iterator[Description]:
        probs = load(self._encoder, monitor.quiet()).class_probs(features)
        vectors, searches = photo_vectors(features, probs), self._search(features, beam, monitor)
        for at, found in enumerate(searches):
            caption, *others = dict.fromkeys(map(self._sentence, found))
            maps = self._attention_maps(features[at], found[0]) if "look" in self._graphs else ()
            written = Description(caption=caption, alternatives=tuple(others), attention=maps)
            yield checked(written, kinds[at], probs[at], vectors[at], self.detector)

    def _search(self, features: np.ndarray, beam: int, monitor: Monitor) -> list[list[list[int]]]:
        found = search_graphs(
            self._graphs["begin"],
            self._graphs["step"],
            features.astype(np.float32),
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


def _kind(photo: Image) -> Kind:
    return "blank" if plain_colour(photo) else picture_kind(photo)


def _batches(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[at : at + _PHOTOS_AT_ONCE] for at in range(0, len(items), _PHOTOS_AT_ONCE)]


def _load(encoded: Encoded) -> np.ndarray:
    return np.array([np.load(file) for _, file in encoded])


def _save(features: np.ndarray, folder: Path) -> None:
    np.save(folder / _FEATURES_FILE, features)

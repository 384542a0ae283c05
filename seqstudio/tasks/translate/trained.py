"""A model trained here, as an engine. Transformers run on CTranslate2, and the rest on Keras."""

import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
from pydantic import BaseModel

from seqstudio.core.errors import ModelFileError
from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import is_unspaced
from seqstudio.models.conversion import Weights, own_spec
from seqstudio.models.ctranslate import Runtime
from seqstudio.models.store import Assets
from seqstudio.models.vocabulary import END, PAD, START, TOKENIZER_FILE, UNKNOWN, Vocabulary
from seqstudio.tasks.translate.carrying import MARKERS
from seqstudio.tasks.translate.engine import NO_REPEAT, Engine, longest_output
from seqstudio.tasks.translate.results import Gaze
from seqstudio.tasks.translate.settings import LENGTHS_FILE, TranslateSettings


class _Lengths(BaseModel):
    longest_source: int


class Decoder(Protocol):
    def search(
        self, sources: Sequence[list[int]], beam: int, monitor: Monitor
    ) -> list[list[list[int]]]: ...

    def gaze(self, source: list[int], target: list[int], monitor: Monitor) -> np.ndarray | None:
        """(target tokens, source tokens and the end)."""


class TransformerDecoder:
    def __init__(self, weights: Weights, heads: int) -> None:
        # CTranslate2 knows tokens by name, so each is named by its number.
        names = list(map(str, range(len(weights["embedding.embeddings"]))))
        spec = own_spec(weights, heads, names, str(START), str(END), str(UNKNOWN))
        with tempfile.TemporaryDirectory() as folder:
            spec.save(folder)
            self._runtime = Runtime(Path(folder), "float32")

    def search(
        self, sources: Sequence[list[int]], beam: int, monitor: Monitor
    ) -> list[list[list[int]]]:
        found = self._runtime.search(
            [_names([*source, END]) for source in sources],
            monitor,
            beam_size=beam,
            num_hypotheses=beam,
            no_repeat_ngram_size=NO_REPEAT,
            max_decoding_length=longest_output(max(map(len, sources))),
            suppress_sequences=[_names([token]) for token in (PAD, UNKNOWN, START)],
        )
        return [[list(map(int, tokens)) for tokens in each.hypotheses] for each in found]

    def gaze(self, source: list[int], target: list[int], monitor: Monitor) -> np.ndarray:
        [found] = self._runtime.search(
            [_names([*source, END])],
            monitor,
            target_prefix=[_names(target)],
            beam_size=1,
            max_decoding_length=len(target) + 1,
            return_attention=True,
        )
        return np.array(found.attention[0][: len(target)])


class TrainedEngine(Engine):
    markers = MARKERS
    reads_numbers = False

    def __init__(self, settings: TranslateSettings, parts: Assets, decoder: Decoder) -> None:
        self.source, self.target = settings.source_language, settings.target_language
        familiar = _Lengths.model_validate_json(parts[LENGTHS_FILE]).longest_source
        self.longest = min(familiar, settings.max_length)
        self.vocabulary = Vocabulary.from_json(parts[TOKENIZER_FILE])
        self.attends = settings.architecture != "plain-lstm"
        self._decoder = decoder

    def unseen(self, text: str) -> list[str]:
        return self.vocabulary.unseen(text)

    def length(self, sentence: str) -> int:
        return len(self._tokens(sentence))

    def decode(self, sentences: Sequence[str], beam: int, monitor: Monitor) -> list[list[str]]:
        found = self._decoder.search(list(map(self._tokens, sentences)), beam, monitor)
        return [[self.vocabulary.decode(tokens).strip() for tokens in own] for own in found]

    def gaze(self, sentence: str, translation: str, monitor: Monitor) -> Gaze | None:
        source, target = self._tokens(sentence), self._tokens(translation)
        if (by_token := self._decoder.gaze(source, target, monitor)) is None:
            return None
        across, columns = self._words(source, self.source)
        down, rows = self._words(target, self.target)
        # The end of the source takes whatever attention has nowhere else to go.
        shares = np.add.reduceat(np.add.reduceat(by_token[:, : len(source)], columns, 1), rows, 0)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        return Gaze(across, down, shares.tolist())

    def _tokens(self, sentence: str) -> list[int]:
        return self.vocabulary.encode(f" {sentence}")

    def _words(self, tokens: list[int], language: str) -> tuple[list[str], list[int]]:
        """With the place of each one's first token. In a script without spaces, each is a token."""
        pieces = [self.vocabulary.pieces[token] for token in tokens]
        starts = [
            place
            for place, piece in enumerate(pieces)
            if not place
            or piece.startswith(" ")
            or (is_unspaced(language) and pieces[place - 1] != " ")
        ]
        words = ["".join(pieces[start:end]) for start, end in pairwise([*starts, len(pieces)])]
        return [word.strip() for word in words], starts


def transformer_engine(settings: TranslateSettings, parts: Assets, weights: Weights) -> Engine:
    engine = TrainedEngine(settings, parts, TransformerDecoder(weights, settings.heads))
    if weights["embedding.embeddings"].shape != (len(engine.vocabulary), settings.width):
        raise ModelFileError("the weights do not fit the network")
    return engine


def _names(tokens: list[int]) -> list[str]:
    return list(map(str, tokens))

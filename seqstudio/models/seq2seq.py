"""Translators trained here: Transformers on CTranslate2, and recurrent ones on their graphs."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.models.ctranslate import Runtime, TransformerConfig, transformer_spec
from seqstudio.models.decoding import Scored, search_graphs
from seqstudio.models.translation import (
    NO_REPEAT,
    TAUGHT_PLACEHOLDERS,
    AttentionMap,
    Engine,
    Hypothesis,
    max_output_tokens,
)
from seqstudio.models.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

TokenIds = list[int]


class TransformerDecoder:
    """Beam search and attention over a Transformer. Converting it is too quick to cache."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], config: TransformerConfig, vocabulary_size: int
    ) -> None:
        tokens = _names(range(vocabulary_size))
        spec = transformer_spec(
            weights, config, tokens, start=tokens[START], end=tokens[END], unknown=tokens[UNKNOWN]
        )
        with tempfile.TemporaryDirectory() as folder:
            spec.save(folder)
            self._runtime = Runtime(Path(folder), "float32")

    def search(self, sources: list[TokenIds], beam: int, monitor: Monitor) -> list[list[Scored]]:
        """Up to `beam` translations of each source, the best first."""
        found = self._runtime.search(
            [_names([*source, END]) for source in sources],
            monitor,
            beam_size=beam,
            num_hypotheses=beam,
            return_scores=True,
            no_repeat_ngram_size=NO_REPEAT,
            max_decoding_length=max_output_tokens(max(map(len, sources))),
            suppress_sequences=[_names([token]) for token in (PAD, UNKNOWN, START)],
        )
        return [
            [
                Scored(list(map(int, tokens)), score)
                for tokens, score in zip(each.hypotheses, each.scores, strict=True)
            ]
            for each in found
        ]

    def attention(self, source: TokenIds, target: TokenIds, monitor: Monitor) -> np.ndarray:
        """The attention weights, as (target tokens, source tokens and the end)."""
        [found] = self._runtime.search(
            [_names([*source, END])],
            monitor,
            target_prefix=[_names(target)],
            beam_size=1,
            max_decoding_length=len(target) + 1,
            return_attention=True,
        )
        return np.array(found.attention[0][: len(target)])


class RecurrentDecoder:
    """The same over a recurrent network's graphs, whether exported or still in Keras."""

    def __init__(self, graphs: Mapping[str, Callable[..., list[np.ndarray]]]) -> None:
        self._graphs = graphs

    def search(self, sources: list[TokenIds], beam: int, monitor: Monitor) -> list[list[Scored]]:
        padded = np.full((len(sources), max(map(len, sources)) + 1), PAD, np.int32)
        for row, tokens in zip(padded, sources, strict=True):
            row[: len(tokens) + 1] = [*tokens, END]
        return search_graphs(
            self._graphs["begin"],
            self._graphs["step"],
            padded,
            np.array([max_output_tokens(len(tokens)) for tokens in sources]),
            monitor,
            width=beam,
            length_penalty=1.0,
            no_repeat=NO_REPEAT,
            keep=beam,
        )

    def attention(self, source: TokenIds, target: TokenIds, monitor: Monitor) -> np.ndarray | None:
        if not (graph := self._graphs.get("attention_weights")):
            return None
        sources = np.array([[*source, END]], np.int32)
        [weights] = graph(sources, np.array([[START, *target[:-1]]], np.int32))
        return weights[0]


class TrainedEngine(Engine):
    """A translator trained here, with its one vocabulary for both languages."""

    placeholders = TAUGHT_PLACEHOLDERS
    reads_numbers = False

    def __init__(
        self,
        decoder: TransformerDecoder | RecurrentDecoder,
        vocabulary: Vocabulary,
        languages: Pair,
        max_tokens: int,
    ) -> None:
        self._decoder, self._vocabulary = decoder, vocabulary
        self.source, self.target = languages
        self.max_tokens = max_tokens

    def unseen(self, text: str) -> list[str]:
        return self._vocabulary.unseen(text)

    def count_tokens(self, sentence: str) -> int:
        return len(self._encode(sentence))

    def decode(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> list[list[Hypothesis]]:
        found = self._decoder.search(list(map(self._encode, sentences)), beam, monitor)
        return [
            [Hypothesis(self._vocabulary.decode(tokens).strip(), score) for tokens, score in each]
            for each in found
        ]

    def attention(self, sentence: str, translation: str, monitor: Monitor) -> AttentionMap | None:
        source, target = self._encode(sentence), self._encode(translation)
        if (by_token := self._decoder.attention(source, target, monitor)) is None:
            return None
        source_words, columns = self._words(source, self.source)
        target_words, rows = self._words(target, self.target)
        # The end of the source takes whatever attention has nowhere else to go.
        by_word = np.add.reduceat(np.add.reduceat(by_token[:, : len(source)], columns, 1), rows, 0)
        by_word /= np.maximum(by_word.sum(axis=1, keepdims=True), 1e-9)
        return AttentionMap(source_words, target_words, by_word.tolist())

    def _encode(self, sentence: str) -> TokenIds:
        return self._vocabulary.encode(f" {sentence}")

    def _words(self, tokens: TokenIds, language: str) -> tuple[list[str], list[int]]:
        """The words, and each one's first token. In a script without spaces, a token is a word."""
        pieces = [self._vocabulary.pieces[token] for token in tokens]
        starts = [
            index
            for index, piece in enumerate(pieces)
            if not index
            or piece.startswith(" ")
            or (is_unspaced(language) and pieces[index - 1] != " ")
        ]
        words = ["".join(pieces[start:end]) for start, end in pairwise([*starts, len(pieces)])]
        return [word.strip() for word in words], starts


def _names(tokens: Sequence[int]) -> list[str]:
    """The tokens as CTranslate2 knows them: by name, which here is their number."""
    return list(map(str, tokens))

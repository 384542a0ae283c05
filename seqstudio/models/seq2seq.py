"""Translators trained here: Transformers on CTranslate2, and recurrent ones on their graphs."""

import math
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, is_unspaced
from seqstudio.models.ctranslate import Runtime, TransformerConfig, transformer_spec
from seqstudio.models.decoding import Scored, pad_sequences, search_graphs
from seqstudio.models.translation import (
    NO_REPEAT,
    TAUGHT_PLACEHOLDERS,
    AttentionMap,
    Engine,
    Hypothesis,
    max_output_tokens,
    word_log_probs,
)
from seqstudio.models.vocabulary import END, PAD, START, UNKNOWN, Vocabulary

TokenIds = list[int]

_WORD = re.compile(r"[^\W\d_]{4,}")
_MAX_LOSS = 0.24
_MIN_TELLING_VOCABULARY = 4000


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

    def log_probs(
        self, sources: list[TokenIds], targets: list[TokenIds], monitor: Monitor
    ) -> list[list[float]]:
        """The log-probability of each token of each target, and then of its end."""
        named = [_names([*source, END]) for source in sources]
        return self._runtime.token_log_probs(named, list(map(_names, targets)), monitor)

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
        return search_graphs(
            self._graphs["begin"],
            self._graphs["step"],
            pad_sequences(sources),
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
        label_smoothing: float,
        vocabulary_limit: int,
    ) -> None:
        self._decoder, self._vocabulary = decoder, vocabulary
        self.source, self.target = languages
        self.max_tokens = max_tokens
        # Smoothing keeps even a certain token from a probability of one.
        self.max_loss = _MAX_LOSS - math.log1p(-label_smoothing)
        self._unfamiliar_tokens = _unfamiliar_tokens(len(vocabulary), vocabulary_limit)

    def unseen(self, text: str) -> list[str]:
        return self._vocabulary.unseen(text)

    def unfamiliar(self, sentence: str) -> list[str]:
        if is_unspaced(self.source) or is_unspaced(self.target):
            return []
        return list(filter(self._is_in_pieces, _WORD.findall(sentence)))

    def count_tokens(self, sentence: str) -> int:
        return len(self._encode(sentence))

    def decode(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> list[list[Hypothesis]]:
        sources = list(map(self._encode, sentences))
        found = self._decoder.search(sources, beam, monitor)
        results = [
            [Hypothesis(self._vocabulary.decode(tokens).strip(), score) for tokens, score in each]
            for each in found
        ]
        # Scoring each word takes another pass, which is only worth it for a doubt.
        unsure = [row for row, each in enumerate(found) if each[0].score < -self.max_loss]
        if unsure and isinstance(self._decoder, TransformerDecoder):
            targets = [found[row][0].tokens for row in unsure]
            scored = self._decoder.log_probs([sources[row] for row in unsure], targets, monitor)
            for row, tokens, log_probs in zip(unsure, targets, scored, strict=True):
                words = word_log_probs(self._pieces(tokens), log_probs, self.target)
                results[row][0] = results[row][0]._replace(words=words)
        return results

    def attention(self, sentence: str, translation: str, monitor: Monitor) -> AttentionMap | None:
        source, target = self._encode(sentence), self._encode(translation)
        if (by_token := self._decoder.attention(source, target, monitor)) is None:
            return None
        # The end of the source takes whatever attention has nowhere else to go.
        weights, languages = by_token[:, : len(source)], (self.source, self.target)
        return AttentionMap.of_tokens(
            self._pieces(source), self._pieces(target), weights, languages
        )

    def _encode(self, sentence: str) -> TokenIds:
        return self._vocabulary.encode(f" {sentence}")

    def _is_in_pieces(self, word: str) -> bool:
        """In any case, as a word may only ever have been seen inside a sentence or as a noun."""
        forms = word, word.lower(), word.capitalize()
        return all(self.count_tokens(form) >= self._unfamiliar_tokens for form in forms)

    def _pieces(self, tokens: TokenIds) -> list[str]:
        return [self._vocabulary.pieces[token] for token in tokens]


def _unfamiliar_tokens(size: int, limit: int) -> float:
    """The tokens that a word has to fall into before it counts as unknown."""
    if size < limit:
        return 3  # There was room for every word that the data held twice.
    return 4 if size >= _MIN_TELLING_VOCABULARY else math.inf


def _names(tokens: Sequence[int]) -> list[str]:
    """The tokens as CTranslate2 knows them: by name, which here is their number."""
    return list(map(str, tokens))

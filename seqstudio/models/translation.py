"""The interface of every family of translators: sentences in, ranked translations out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair, is_unspaced

if TYPE_CHECKING:
    import numpy as np

NO_REPEAT = 5
"""No run of this many tokens comes twice in a translation, which is what stops loops."""


class Placeholders(NamedTuple):
    """Stand-ins that a model copies from the source to the right place in its translation."""

    names: Sequence[str]
    numbers: Sequence[str]
    """Apart from names, as “three dogs” and “Tom’s dogs” are not built alike."""


TAUGHT_PLACEHOLDERS = Placeholders("\ue000\ue001\ue002\ue003", "\ue004\ue005\ue006\ue007")
"""Those that models trained here learn to copy."""


@dataclass(frozen=True)
class AttentionMap:
    """For each word of a translation, the share of its attention that each source word had."""

    source: Sequence[str]
    target: Sequence[str]
    weights: Sequence[Sequence[float]]

    @classmethod
    def of_tokens(
        cls, source: Sequence[str], target: Sequence[str], weights: "np.ndarray", languages: Pair
    ) -> Self:
        """The map for the tokens' own texts, and their weights as (target, source)."""
        import numpy as np

        source_words, columns = split_words(source, languages[0])
        target_words, rows = split_words(target, languages[1])
        by_word = np.add.reduceat(np.add.reduceat(weights, columns, 1), rows, 0)
        by_word /= np.maximum(by_word.sum(axis=1, keepdims=True), 1e-9)
        return cls(source_words, target_words, by_word.tolist())


class Hypothesis(NamedTuple):
    """One translation of a sentence, with what shows how sure the model was of it."""

    text: str
    log_prob: float = 0.0
    """The mean over its tokens."""
    coverage: Sequence[tuple[str, float]] = ()
    """Each source word with the attention that it had in all, if the model can tell."""
    words: Sequence[tuple[str, float]] = ()
    """Each of its words with the sum over its tokens, if known. The end is an empty word."""


class Engine(ABC):
    """A loaded translator for one direction."""

    source: str
    target: str
    placeholders: Placeholders
    reads_numbers: bool
    max_tokens: int
    """It drops words from longer sentences."""
    max_loss = 0.3
    """The loss for each token above which a translation is doubted. Some models sound surer."""
    reads_headings = False
    """Whether it learned from fragments too. Given a bare word, any other model rambles on."""
    default_beam = 4
    batch_tokens = 768
    """The most to give `decode` at once, counting padding."""

    @abstractmethod
    def unseen(self, text: str) -> list[str]:
        """The characters that it cannot read."""

    def unfamiliar(self, sentence: str) -> list[str]:
        """The words that it has only ever seen in pieces, if it can tell."""
        return []

    @abstractmethod
    def count_tokens(self, sentence: str) -> int: ...

    @abstractmethod
    def decode(
        self, sentences: Sequence[str], beam: int, monitor: Monitor
    ) -> list[list[Hypothesis]]:
        """Up to `beam` translations of each sentence, the best first."""

    def attention(self, sentence: str, translation: str, monitor: Monitor) -> AttentionMap | None:
        """Where the model looks as it writes `translation`, if it can show that."""
        return None


def max_output_tokens(source_tokens: int) -> int:
    """The length at which a translation is cut off."""
    return 3 * source_tokens + 8


def split_words(pieces: Sequence[str], language: str) -> tuple[list[str], list[int]]:
    """The words, and each one's first token. In a script without spaces, a token is a word."""
    unspaced = is_unspaced(language)
    starts = [
        index
        for index, piece in enumerate(pieces)
        if not index or piece.startswith(" ") or (unspaced and piece and pieces[index - 1] != " ")
    ]
    words = ["".join(pieces[start:end]) for start, end in pairwise([*starts, len(pieces)])]
    return [word.strip() for word in words], starts


def sum_by_word(
    pieces: Sequence[str], values: Sequence[float], language: str
) -> list[tuple[str, float]]:
    """Each word with the sum of its tokens' values."""
    words, starts = split_words(pieces, language)
    sums = (sum(values[start:end]) for start, end in pairwise([*starts, len(pieces)]))
    return list(zip(words, sums, strict=True))


def word_log_probs(
    pieces: Sequence[str], log_probs: Sequence[float], language: str
) -> list[tuple[str, float]]:
    """`Hypothesis.words`, from the log-probability of each token and then of the end."""
    return [*sum_by_word(pieces, log_probs, language), ("", log_probs[-1])]

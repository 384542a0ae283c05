"""The interface of every family of translators: sentences in, ranked translations out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seqstudio.core.jobs import Monitor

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


class Hypothesis(NamedTuple):
    """One translation of a sentence, with what shows how sure the model was of it."""

    text: str
    log_prob: float = 0.0
    """The mean over its tokens."""
    coverage: Sequence[tuple[str, float]] = ()
    """Each source word with the attention that it had in all, if the model can tell."""


class Engine(ABC):
    """A loaded translator for one direction."""

    source: str
    target: str
    placeholders: Placeholders
    reads_numbers: bool
    max_tokens: int
    """It drops words from longer sentences."""
    default_beam = 4

    @abstractmethod
    def unseen(self, text: str) -> list[str]:
        """The characters that it cannot read."""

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

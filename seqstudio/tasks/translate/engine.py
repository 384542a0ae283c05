"""What every kind of translation model offers, for one direction."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.translate.carrying import Markers
from seqstudio.tasks.translate.results import Gaze

NO_REPEAT = 5
"""No run of this many tokens comes twice in a translation, which is what stops loops."""


def longest_output(source_tokens: int) -> int:
    return 3 * source_tokens + 8


class Engine(ABC):
    source: str
    target: str
    markers: Markers
    """Stand-ins that it copies from the source to the translation."""
    reads_numbers: bool
    attends = False
    """Whether it has a `gaze`."""
    longest: int
    """In tokens. It drops words from longer sentences."""

    @abstractmethod
    def unseen(self, text: str) -> list[str]:
        """The characters that it cannot read."""

    @abstractmethod
    def length(self, sentence: str) -> int: ...

    @abstractmethod
    def decode(self, sentences: Sequence[str], beam: int, monitor: Monitor) -> list[list[str]]:
        """Up to `beam` translations of each, the best first."""

    def gaze(self, sentence: str, translation: str, monitor: Monitor) -> Gaze | None:
        """Only models trained here, with attention, have one."""
        return None

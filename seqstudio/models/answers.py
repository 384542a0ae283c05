"""What a vision-language model is asked, what it answers, and the interface of its family."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from PIL.Image import Image

from seqstudio.core.jobs import Monitor


@dataclass(frozen=True)
class Prompt:
    """A question about a photo."""

    question: str
    max_tokens: int
    opening: str = ""
    """Words that begin the answer, for the model to go on from."""


@dataclass(frozen=True)
class Answer:
    """A model's text so far, with its prompt's opening."""

    text: str
    opening: str = ""
    tokens: tuple[tuple[int, float], ...] = ()
    """For each token that the model chose: where it ends in the text, and its probability."""

    def extended(self, text: str, probability: float) -> "Answer":
        """The answer after one more token, which makes it `text`."""
        return Answer(text, self.opening, (*self.tokens, (len(text), probability)))

    def probability(self, start: int, stop: int) -> float:
        """That of the tokens which wrote this span of the text. It is 1 within the opening."""
        starts = [len(self.opening), *(end for end, _ in self.tokens)]
        spans = zip(starts, self.tokens, strict=False)
        return math.prod(chance for begin, (end, chance) in spans if begin < stop and end > start)


class VisionLanguageModel(Protocol):
    """A pretrained family that answers questions about photos."""

    side: int
    """The width in pixels at which it looks at a photo."""
    batch_size: int
    """The most photos that it should be given at once."""

    def encode(self, photos: Sequence[Image], monitor: Monitor) -> Sequence[Any]:
        """Each photo, in the form that `answer` takes."""

    def answer(
        self,
        encoded: Sequence[Any],
        prompt: Prompt,
        is_enough: Callable[[int, Answer], bool],
        monitor: Monitor,
    ) -> list[Answer]:
        """The answer about each photo. `is_enough` gets each as it grows, with its index."""

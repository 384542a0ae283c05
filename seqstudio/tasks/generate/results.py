"""A text as a model sees it."""

from collections.abc import Sequence
from typing import NamedTuple

INSPECTED_CHARACTERS = 3000
"""Probabilities are given for this much of the end of a text."""


class Token(NamedTuple):
    """A token's place in a text, and the probability that the model gave it."""

    start: int
    end: int
    probability: float


class Insight(NamedTuple):
    """How likely a text's tokens are, and what it copies from the model's corpus."""

    tokens: Sequence[Token]
    copied: Sequence[tuple[int, int]]
    """Spans that are in the corpus word for word."""
    knows_corpus: bool = True
    """Whether `copied` covers all the text that the model learned from. An export leaves it out."""


class NextToken(NamedTuple):
    """A token that could come next."""

    text: str
    probability: float

"""A text as a model sees it."""

from collections.abc import Sequence
from typing import NamedTuple

INSPECTED_CHARACTERS = 3000
"""Probabilities are given for this much of the end of a text."""


class Token(NamedTuple):
    start: int
    end: int
    probability: float


class Insight(NamedTuple):
    tokens: Sequence[Token]
    copied: Sequence[tuple[int, int]]
    """Spans that are in the corpus word for word."""
    knows_corpus: bool = True
    """Whether `copied` covers all the text that the model learned from. An export leaves it out."""


class Option(NamedTuple):
    """A token that could come next."""

    text: str
    probability: float

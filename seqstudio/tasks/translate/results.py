"""What translating gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Piece:
    """A part of the source. Joined in order, pieces give it back."""

    text: str
    sentence: str = ""
    """What there is to translate, on one line. Empty for layout, which stays as it is."""
    breaks: tuple[tuple[float, str], ...] = ()
    """The line breaks inside the sentence: how far along each comes, and its text."""


class Segment(NamedTuple):
    piece: Piece
    translation: str
    """Of the piece's sentence, on one line."""
    text: str
    """What takes the piece's place."""
    problem: str = ""
    """Why the sentence, or a part of it, was left untranslated."""


class Candidates(NamedTuple):
    """The translations of a sentence, the best first. Where there is none, the sentence itself."""

    texts: list[str]
    problem: str = ""


@dataclass(frozen=True)
class Gaze:
    source: Sequence[str]
    target: Sequence[str]
    shares: Sequence[Sequence[float]]
    """For each word of the translation, how much of its attention each source word had."""


@dataclass(frozen=True)
class Closeup:
    """One sentence in detail."""

    alternatives: Sequence[str]
    gaze: Gaze | None


class Judged(NamedTuple):
    source: str
    reference: str
    output: str
    chrf: float

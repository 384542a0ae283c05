"""What a captioner answers."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel


class Description(BaseModel, frozen=True):
    caption: str = ""
    alternatives: tuple[str, ...] = ()
    objects: tuple[tuple[str, float], ...] = ()
    """The likeliest ImageNet classes, with their probabilities."""
    gaze: tuple[str, ...] = ()
    """For each word, the attention on the 7 × 7 regions: hex bytes, with ff for the most."""
    note: str = ""


@dataclass(frozen=True)
class Captioned:
    """A photo's description or, if it could not be read, the reason."""

    photo: Path
    description: Description
    error: str = ""

    @property
    def caption(self) -> str:
        return self.description.caption


@dataclass(frozen=True)
class Writing:
    """A caption as far as it has got."""

    photo: Path
    text: str


@dataclass(frozen=True)
class Judged:
    photo: Path
    caption: str
    references: tuple[str, ...]
    cider: float


@dataclass(frozen=True)
class Ranking:
    """The photos of an evaluation, best caption first."""

    photos: list[Judged]

"""How a captioner is trained, what it can be asked, and what it answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from seqstudio.core.settings import (
    BatchSize,
    Dropout,
    LabelSmoothing,
    LearningRate,
    Settings,
    TrainingSettings,
    VocabularySize,
    WarmupSteps,
    Width,
    setting,
)


class CaptionSettings(TrainingSettings):
    width: Width = 256
    embedding: Annotated[
        int,
        setting(
            "Embedding size",
            "Numbers that stand for each token and each region of the photo.",
            ge=8,
            le=2048,
            multiple_of=4,
        ),
    ] = 192
    vocabulary_size: VocabularySize = 3000
    max_length: Annotated[
        int, setting("Longest caption", "Longer captions, in tokens, are cut.", ge=4, le=256)
    ] = 32
    batch_size: BatchSize = 48
    label_smoothing: LabelSmoothing = 0.1
    dropout: Dropout = 0.3
    learning_rate: LearningRate = 0.003
    warmup_steps: WarmupSteps = 100


class CaptionRequest(Settings):
    photos: tuple[Path, ...]
    beam: Annotated[int, setting("Beam", "Candidate captions kept at each word.", ge=1, le=16)] = 3


@dataclass(frozen=True)
class Captioned:
    """A photo's caption or, if it could not be read, the reason."""

    photo: Path
    caption: str = ""
    error: str = ""

"""How a captioner is trained, and what it can be asked."""

from pathlib import Path
from typing import Annotated, Literal

from seqstudio.core.settings import Settings, setting
from seqstudio.training.settings import (
    BatchSize,
    Dropout,
    LabelSmoothing,
    LearningRate,
    NetworkSettings,
    VocabularySize,
    WarmupSteps,
    Width,
)


class CaptionSettings(NetworkSettings):
    """The settings of a caption training."""

    start_from: Annotated[
        str,
        setting(
            "Start from",
            "A caption model to go on from, or “none”. Empty for the shipped one, if the "
            "decoder, width and embedding size are its own.",
            "Automatic",
        ),
    ] = ""
    decoder: Annotated[
        Literal["attention", "inject", "merge"],
        setting(
            "Decoder",
            "Attention looks at the photo’s regions for each word. Inject gives the LSTM the "
            "whole photo; merge adds that after the LSTM.",
        ),
    ] = "attention"
    width: Width = 384
    embedding: Annotated[
        int,
        setting(
            "Embedding size",
            "Numbers that stand for each token and each region of the photo.",
            ge=8,
            le=2048,
            multiple_of=4,
        ),
    ] = 256
    vocabulary_size: VocabularySize = 3000
    max_length: Annotated[
        int, setting("Longest caption", "Longer captions, in tokens, are cut.", ge=4, le=256)
    ] = 32
    batch_size: BatchSize = 48
    label_smoothing: LabelSmoothing = 0.1
    dropout: Dropout = 0.3
    learning_rate: LearningRate = 0.002
    warmup_steps: WarmupSteps = 100


class CaptionRequest(Settings):
    """Photos to caption. A model uses those of the options that are among its capabilities."""

    photos: tuple[Path, ...] = ()
    beam: Annotated[int, setting("Beam", "Candidate captions kept at each word.", ge=1, le=16)] = 3
    style: Annotated[
        Literal["short", "detailed", "alt-text"],
        setting("Style", "Alt text is one sentence of at most 125 characters, for screen readers."),
    ] = "short"


REQUEST_OPTIONS = ("beam", "style")

"""How a text model is trained, and what it can be asked."""

from typing import Annotated, Literal

from seqstudio.core.settings import (
    BatchSize,
    EmbeddingSize,
    Layers,
    LearningRate,
    Minutes,
    Settings,
    TrainingSettings,
    ValidationShare,
    VocabularySize,
    Width,
    setting,
)

MOST_VARIANTS = 3


class GenerateSettings(TrainingSettings):
    tokens: Annotated[
        Literal["character", "word"],
        setting("Tokens", "Write a letter or a word at a time. Words need much more text."),
    ] = "character"
    cell: Annotated[
        Literal["gru", "lstm", "rnn"], setting("Network", "The kind of recurrent layer.")
    ] = "gru"
    width: Width = 320
    layers: Layers = 1
    embedding: EmbeddingSize = 96
    vocabulary_size: VocabularySize = 6000
    context: Annotated[
        int, setting("Context", "Tokens that each step learns from in a row.", ge=2, le=2048)
    ] = 64
    batch_size: BatchSize = 24
    minutes: Minutes = 5
    learning_rate: LearningRate = 0.005
    validation_share: ValidationShare = 0.05


class GenerateRequest(Settings):
    seed: str = ""
    length: Annotated[
        int,
        setting(
            "Length", "How many tokens to add: characters, words or word pieces.", ge=1, le=100_000
        ),
    ] = 500
    temperature: Annotated[
        float, setting("Temperature", "0 takes the likeliest token; high is wild.", ge=0, le=3)
    ] = 0.7
    top_k: Annotated[
        int, setting("Top-k", "Draw from only this many likeliest tokens.", "All", ge=0, le=10_000)
    ] = 50
    top_p: Annotated[
        float, setting("Top-p", "Draw from only this share of the probability.", ge=0.01, le=1)
    ] = 0.98
    repetition: Annotated[
        float, setting("Avoid repeats", "How hard to steer away from loops.", "Off", ge=0, le=5)
    ] = 1.0
    stop: Annotated[
        str,
        setting(
            "Stop at",
            r"End before this text. Write \n for a line break.",
            "Nothing",
            max_length=200,
        ),
    ] = ""
    random_seed: Annotated[
        int | None,
        setting("Random seed", "The same number gives the same text.", "Any", ge=0, lt=2**31),
    ] = None


class PageOptions(GenerateRequest):
    variants: Annotated[
        int, setting("Variants", "Texts to write side by side.", ge=1, le=MOST_VARIANTS)
    ] = 1

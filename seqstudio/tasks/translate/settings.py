"""How a translator is trained, and what it can be asked."""

from typing import Annotated, Self

from pydantic import model_validator

from seqstudio.core.settings import (
    LabelSmoothing,
    LearningRate,
    Minutes,
    Reading,
    Settings,
    TrainingSettings,
    VocabularySize,
    WarmupSteps,
    Width,
    setting,
)


class PairReading(Reading):
    swap: Annotated[
        bool, setting("Swap columns", "Translate from the second column into the first.")
    ] = False


class TranslateSettings(PairReading, TrainingSettings):
    source_language: Annotated[
        str, setting("From", "The source language's code, such as de.", "e.g. de", max_length=20)
    ] = ""
    target_language: Annotated[
        str, setting("Into", "The target language's code, such as en.", "e.g. en", max_length=20)
    ] = ""
    width: Width = 128
    heads: Annotated[int, setting("Heads", "Attention heads in each layer.", ge=1, le=32)] = 4
    encoder_layers: Annotated[
        int, setting("Encoder layers", "Layers that read the source.", ge=1, le=12)
    ] = 2
    decoder_layers: Annotated[
        int, setting("Decoder layers", "Layers that write the translation.", ge=1, le=12)
    ] = 2
    feed_forward: Annotated[
        int, setting("Feed-forward width", "Units inside each layer.", ge=8, le=8192)
    ] = 384
    vocabulary_size: VocabularySize = 4000
    max_length: Annotated[
        int, setting("Longest sentence", "Longer pairs, in tokens, are left out.", ge=8, le=256)
    ] = 64
    batch_tokens: Annotated[
        int, setting("Batch size", "Tokens in each step.", ge=64, le=65_536)
    ] = 1280
    label_smoothing: LabelSmoothing = 0.1
    minutes: Minutes = 15
    learning_rate: LearningRate = 0.003
    warmup_steps: WarmupSteps = 200

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"The width must be a multiple of {2 * self.heads}, twice the heads")
        return self


class TranslateRequest(Settings):
    text: str
    beam: Annotated[
        int, setting("Beam", "Candidate translations kept at each word.", ge=1, le=16)
    ] = 4

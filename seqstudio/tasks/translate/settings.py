"""How a translator is trained, and what it can be asked."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from seqstudio.core.settings import Settings, setting
from seqstudio.data.languages import Pair, language_code
from seqstudio.data.pairs import PairReading
from seqstudio.training.settings import (
    AutomaticDropout,
    LabelSmoothing,
    LearningRate,
    Minutes,
    NetworkSettings,
    StartFrom,
    TestShare,
    ValidationShare,
    VocabularySize,
    WarmupSteps,
    Width,
)

LENGTHS_FILE = "lengths.json"
DEFAULT_BEAM = 0


class TranslateSettings(PairReading, NetworkSettings):
    """How a translator is trained."""

    find_direction: Annotated[
        bool,
        setting("Find the direction", "Swap the sides if the text shows that they are reversed."),
    ] = True
    architecture: Annotated[
        Literal["transformer", "attention-gru", "attention-lstm", "plain-lstm"],
        setting("Network", "The Transformer learns the most. The plain LSTM has no attention."),
    ] = "transformer"
    start_from: StartFrom = ""
    width: Width = 128
    heads: Annotated[int, setting("Heads", "Attention heads in each layer.", ge=1, le=32)] = 4
    encoder_layers: Annotated[
        int, setting("Encoder layers", "Transformer layers that read the source.", ge=1, le=12)
    ] = 2
    decoder_layers: Annotated[
        int,
        setting("Decoder layers", "Transformer layers that write the translation.", ge=1, le=12),
    ] = 2
    feed_forward: Annotated[
        int, setting("Feed-forward width", "Units inside each layer.", ge=8, le=8192)
    ] = 384
    recurrent_width: Annotated[
        int, setting("Recurrent width", "Units in each GRU or LSTM layer.", ge=8, le=4096)
    ] = 256
    recurrent_layers: Annotated[
        int, setting("Recurrent layers", "GRU or LSTM layers on each side.", ge=1, le=8)
    ] = 1
    reverse_source: Annotated[
        bool, setting("Reverse the source", "The plain LSTM reads each sentence backwards.")
    ] = True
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
    dropout: AutomaticDropout = None  # type: ignore[assignment]
    validation_share: ValidationShare = 0.02
    test_share: TestShare = 0.02
    # Resolving turns “auto” into “new”. Settings that were stored without it split as for “any”.
    hold_out: Annotated[
        Literal["auto", "new", "any"],
        setting("Pairs to hold out", "An update holds out only pairs that are new to its model."),
    ] = "auto"

    @property
    def is_recurrent(self) -> bool:
        return self.architecture != "transformer"

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"The width must be a multiple of {2 * self.heads}, twice the heads")
        return self


class Direction(Settings):
    """The codes of a source and a target language. Empty means any."""

    source_language: str = ""
    target_language: str = ""


class ImportedSettings(Direction):
    """An imported model's languages, and the tokens that it needs round a sentence."""

    source_prefix: tuple[str, ...] = ()
    source_suffix: tuple[str, ...] = ()
    target_prefix: tuple[str, ...] = ()


class TranslateRequest(Direction):
    """A text to translate."""

    text: str
    beam: Annotated[
        int,
        setting(
            "Beam", "Candidate translations kept at each word. 0 suits the model.", ge=0, le=16
        ),
    ] = DEFAULT_BEAM


def languages_of(settings: Mapping[str, Any]) -> Pair:
    """The source and target that some settings name, as today's codes; or empty."""
    source, target = (settings.get(f"{side}_language", "") for side in ("source", "target"))
    return language_code(str(source)), language_code(str(target))

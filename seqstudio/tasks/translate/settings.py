"""How a translator is trained, and what it can be asked."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Annotated, Any, Final, Literal, Self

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
from seqstudio.training.task import Preset

LENGTHS_FILE = "lengths.json"
DEFAULT_BEAM = 0
MARIAN: Final = "marian"
"""The architecture of Mozilla's models, which are only ever fine-tuned."""
PRESETS = MappingProxyType(
    {
        "quick": Preset(
            "A first look at whether the data works.",
            {
                "minutes": 3,
                "width": 96,
                "decoder_layers": 1,
                "feed_forward": 256,
                "vocabulary_size": 2000,
                "batch_tokens": 768,
                "learning_rate": 0.005,
                "warmup_steps": 100,
            },
        ),
        "balanced": Preset("Enough for simple sentences."),
        "thorough": Preset(
            "A deeper network, for tens of thousands of pairs or more.",
            {
                "minutes": 45,
                "encoder_layers": 4,
                "decoder_layers": 4,
                "feed_forward": 256,
                "vocabulary_size": 6000,
                "batch_tokens": 1792,
                "learning_rate": 0.004,
                "warmup_steps": 400,
                "patience": 40,
            },
        ),
    }
)


class TranslateSettings(PairReading, NetworkSettings):
    """How a translator is trained."""

    find_direction: Annotated[
        bool,
        setting("Find the direction", "Swap the sides if the text shows that they are reversed."),
    ] = True
    architecture: Annotated[
        Literal["auto", "marian", "transformer", "attention-gru", "attention-lstm", "plain-lstm"],
        setting(
            "Network",
            "Mozilla’s model knows the languages already, and suits a few hundred pairs. Of those "
            "that start from nothing, the Transformer learns the most.",
            titles={MARIAN: "Mozilla’s", "transformer": "Transformer"},
        ),
    ] = "auto"
    start_from: StartFrom = ""
    # Resolving decides “auto”. Settings that were stored without it train as for “off”.
    replay: Annotated[
        Literal["auto", "on", "off"],
        setting(
            "Guard against forgetting",
            "Also practise general sentences, as the model that it starts from translates them.",
        ),
    ] = "auto"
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
        return self.architecture not in ("auto", MARIAN, "transformer")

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
            "Wordings to try",
            "How many it compares at each word (the beam). More is slower, and seldom better.",
            "Automatic",
            ge=0,
            le=16,
        ),
    ] = DEFAULT_BEAM


def languages_of(settings: Mapping[str, Any]) -> Pair:
    """The source and target that some settings name, as today's codes; or empty."""
    source, target = (settings.get(f"{side}_language", "") for side in ("source", "target"))
    return language_code(str(source)), language_code(str(target))

"""How a text model is trained, and what it can be asked."""

from typing import Annotated, Any, Literal

from seqstudio.core.settings import Settings, setting
from seqstudio.training.settings import (
    AutomaticDropout,
    Minutes,
    NetworkSettings,
    StartFrom,
    ValidationShare,
)

MOST_VARIANTS = 3
FINE_TUNED = "smollm2"


def _automatic(title: str, description: str, **limits: Any) -> Any:
    return setting(title, f"{description} Auto suits the text and the time.", "Auto", **limits)


class GenerateSettings(NetworkSettings):
    """What is None or "auto" is decided from the corpus, in `sizing`."""

    architecture: Annotated[
        Literal["lstm", "gru", "rnn", "bidirectional-lstm", "transformer", "smollm2"],
        setting(
            "Network",
            "SmolLM2 knows English already, and is fine-tuned. The others learn from nothing.",
            titles={"bidirectional-lstm": "Bidirectional LSTM", "smollm2": "SmolLM2"},
        ),
    ] = "lstm"
    tokens: Annotated[
        Literal["auto", "character", "subword", "word"],
        setting("Tokens", "Write a letter, a word piece or a word at a time."),
    ] = "auto"
    unit: Annotated[
        Literal["auto", "text", "line", "block", "file"],
        setting(
            "One example is",
            "A line suits names and headlines. A file, or a block between blank lines, suits "
            "poems. The model learns where an example ends.",
            titles={"text": "Running text", "line": "A line", "block": "A block", "file": "A file"},
        ),
    ] = "auto"
    start_from: StartFrom = ""
    width: Annotated[
        int | None, _automatic("Width", "Units in each layer.", ge=8, le=4096, multiple_of=2)
    ] = None
    layers: Annotated[int | None, _automatic("Layers", "Stacked layers.", ge=1, le=8)] = None
    embedding: Annotated[
        int | None, _automatic("Embedding size", "Numbers for each token.", ge=4, le=2048)
    ] = None
    vocabulary_size: Annotated[
        int | None, _automatic("Vocabulary size", "The most words or pieces.", ge=100, le=60_000)
    ] = None
    context: Annotated[
        int | None,
        _automatic("Context", "Tokens that a step learns from in a row.", ge=2, le=2048),
    ] = None
    memory: Annotated[
        int | None,
        _automatic("Memory", "Recent tokens that it can copy, such as names.", ge=0, le=4096),
    ] = None
    batch_size: Annotated[
        int | None, _automatic("Batch size", "Rows of tokens in each step.", ge=1, le=4096)
    ] = None
    rank: Annotated[
        int, setting("LoRA rank", "How much fine-tuning may change SmolLM2.", ge=1, le=64)
    ] = 8
    minutes: Minutes = 5
    epochs: Annotated[
        int | None, _automatic("Epochs", "The most passes; 0 for no limit.", ge=0, le=100_000)
    ] = None  # type: ignore[assignment]
    learning_rate: Annotated[
        float | None, _automatic("Learning rate", "The size of each update.", gt=0, le=100)
    ] = None  # type: ignore[assignment]
    weight_decay: Annotated[
        float | None, _automatic("Weight decay", "How AdamW shrinks weights.", ge=0, le=2)
    ] = None  # type: ignore[assignment]
    dropout: AutomaticDropout = None  # type: ignore[assignment]
    validation_share: ValidationShare = 0.05


class Plan(GenerateSettings):
    """The settings with nothing left automatic."""

    tokens: Literal["character", "subword", "word"]
    width: int
    layers: int
    embedding: int
    vocabulary_size: int
    context: int
    memory: int
    batch_size: int
    dropout: float

    @classmethod
    def of(cls, settings: GenerateSettings) -> "Plan":
        return cls.model_validate(settings.model_dump())


class GenerateRequest(Settings):
    seed: str = ""
    length: Annotated[
        int,
        setting(
            "Length", "How many tokens to add: characters, words or word pieces.", ge=1, le=100_000
        ),
    ] = 500
    examples: Annotated[
        int, setting("Examples", "How many names, lines or poems to write.", ge=1, le=1000)
    ] = 1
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

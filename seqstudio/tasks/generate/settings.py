"""A language model's training settings, their automatic choice, and a request for text."""

from itertools import pairwise
from math import inf
from statistics import median
from typing import Annotated, Any, Literal

from seqstudio.core.settings import Settings, setting
from seqstudio.data.corpus import BLANK_LINES, Corpus
from seqstudio.training.settings import (
    AutomaticDropout,
    Minutes,
    NetworkSettings,
    StartFrom,
    ValidationShare,
)
from seqstudio.training.warm_start import base_settings

MOST_VARIANTS = 3
FINE_TUNED = "smollm2"
LEAST_EXAMPLES = 5

# Sizing assumes two laptop cores, whatever the machine, so that a recipe means one network.
_OPERATIONS_A_MINUTE = 4.5e12
_TOKENS_FOR_EACH_WEIGHT = 10
# Below this, a step costs about the same whatever the size.
_LEAST_WEIGHTS_FOR_TIME = 150_000
_MOST_EPOCHS, _LEAST_STEPS = 24, 1500
_LEAST_FOR_PIECES, _LEAST_FOR_FULL_BATCHES = 30_000, 300_000
_CHARACTERS_A_TOKEN = {"character": 1.0, "subword": 2.6, "word": 4.0}
_SMALL_STEP = 512
_SAMPLE_CHARACTERS = 200_000
_SHAPE = {"architecture", "tokens", "width", "layers", "embedding", "context", "memory", "rank"}
# At the rate that suits random weights, a model would forget what it knew.
_FINE_TUNING_RATE = 0.002
_LEAST_LISTED, _MOST_NAME_WORDS, _MOST_SHORT_FILE = 20, 3, 4000


def _automatic(title: str, description: str, **limits: Any) -> Any:
    return setting(title, f"{description} Auto suits the text and the time.", "Auto", **limits)


class GenerateSettings(NetworkSettings):
    """How a language model is trained. What is None or "auto" is decided by `resolve`."""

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


class ResolvedSettings(GenerateSettings):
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
    def of(cls, settings: GenerateSettings) -> "ResolvedSettings":
        return cls.model_validate(settings.model_dump())


class GenerateRequest(Settings):
    """A seed to continue, and how its tokens are drawn."""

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
    """The Use page's form: a request, and how many texts to write for it."""

    variants: Annotated[
        int, setting("Variants", "Texts to write side by side.", ge=1, le=MOST_VARIANTS)
    ] = 1


class _Choices(dict[str, Any]):
    """Settings by name, of which some are still automatic."""

    def decide(self, **choices: Any) -> None:
        """Set those of `choices` that are still automatic."""
        self.update({key: value for key, value in choices.items() if self[key] in (None, "auto")})


def inherited_settings(settings: GenerateSettings) -> dict[str, Any]:
    """The settings that `start_from` decides."""
    if settings.start_from.casefold() == FINE_TUNED:
        return {"start_from": "", "architecture": FINE_TUNED}
    return base_settings(settings.start_from, "generate", _SHAPE) if settings.start_from else {}


def resolve(corpus: Corpus, settings: GenerateSettings) -> GenerateSettings:
    """The settings with all that was automatic chosen, to suit the corpus and the time."""
    chosen = _Choices(settings.model_dump() | inherited_settings(settings))
    chosen.decide(unit=likely_unit(corpus))
    if settings.steps:
        chosen.decide(epochs=0)
    if chosen["architecture"] == FINE_TUNED:
        chosen.decide(tokens="subword", context=128, batch_size=2, memory=0, epochs=3)
        chosen.decide(learning_rate=0.002, dropout=0.1, weight_decay=0.1)
    elif chosen["start_from"]:
        chosen.decide(learning_rate=_FINE_TUNING_RATE)
    operations = (settings.minutes or 5) * _OPERATIONS_A_MINUTE
    if chosen["architecture"] == "bidirectional-lstm":
        chosen.decide(context=8, batch_size=16)
        operations /= 2 * chosen["context"]
    # Each weight costs six operations a token. More weights than the text can fill only memorise.
    for_time = max((operations / 6 / _TOKENS_FOR_EACH_WEIGHT) ** 0.5, _LEAST_WEIGHTS_FOR_TIME)
    if settings.steps and not settings.minutes:
        for_time = max(
            settings.steps * _SMALL_STEP / _TOKENS_FOR_EACH_WEIGHT, _LEAST_WEIGHTS_FOR_TIME
        )
    weights = min(for_time, 20_000 + 1.5 * len(corpus.text))
    _choose_network(chosen, corpus, weights)
    _choose_schedule(chosen, len(corpus.text), weights, operations / 6 / weights)
    return GenerateSettings.parse(chosen)


def likely_unit(corpus: Corpus) -> str:
    """The unit of an example: running text, unless plainly a list or a set of short files."""
    lengths = [end - start for start, end in pairwise(corpus.edges)]
    if len(lengths) >= LEAST_EXAMPLES and median(lengths) <= _MOST_SHORT_FILE:
        return "file"
    opening = corpus.text[: _SAMPLE_CHARACTERS // 2]
    lines = [line.strip().casefold() for line in opening.splitlines() if line.strip()]
    if len(lines) < _LEAST_LISTED or len(BLANK_LINES.findall(opening)) > len(lengths):
        return "text"
    short = median(len(line.split()) for line in lines) <= _MOST_NAME_WORDS
    in_order = sum(before <= after for before, after in pairwise(lines)) > 0.9 * len(lines)
    # Chinese prose has short lines without spaces too, and they end like sentences.
    prose = 2 * sum(line[-1] in "。！？”」" for line in lines) > len(lines)
    return "line" if in_order or (short and not prose and median(map(len, lines)) <= 30) else "text"


def _choose_network(chosen: _Choices, corpus: Corpus, weights: float) -> None:
    opening, is_large = corpus.text[:_SAMPLE_CHARACTERS], len(corpus.text) >= _LEAST_FOR_PIECES
    is_list = chosen["unit"] == "line"
    single_words = is_list and opening.count(" ") < opening.count("\n")
    chosen.decide(tokens="subword" if is_large and not single_words else "character")
    chosen.decide(memory=512 if is_large and not is_list else 0)
    if chosen["architecture"] == "transformer":
        chosen.decide(layers=2 if weights < 400_000 else 4, context=64, learning_rate=0.004)
        chosen.decide(width=_rounded((weights / 12 / chosen["layers"]) ** 0.5, 32))
        chosen.decide(embedding=chosen["width"])
    chosen.decide(layers=1, context=32)
    chosen.decide(width=_rounded((weights / (8 * chosen["layers"] - 1)) ** 0.5, 32))
    narrowing = 4 if chosen["tokens"] == "character" else 2.4
    chosen.decide(embedding=_rounded(chosen["width"] / narrowing, 16))
    pieces = len(set(opening)) + min(len(corpus.text) / 500, weights / 4 / chosen["embedding"])
    chosen.decide(vocabulary_size=8000 if chosen["tokens"] == "word" else _rounded(pieces, 100))


def _choose_schedule(chosen: _Choices, characters: int, weights: float, tokens_seen: float) -> None:
    is_large = characters >= _LEAST_FOR_FULL_BATCHES and weights > 200_000
    per_step = _SMALL_STEP * (2 if is_large else 1)
    chosen.decide(batch_size=max(1, per_step // chosen["context"]))
    rate = min(0.015, 2 / chosen["width"]) / (3 if chosen["architecture"] == "rnn" else 1)
    chosen.decide(learning_rate=float(f"{rate:.2g}"))
    tokens = characters / _CHARACTERS_A_TOKEN[chosen["tokens"]]
    steps = max(8, tokens / chosen["batch_size"] / chosen["context"])
    chosen.decide(epochs=max(_MOST_EPOCHS, round(_LEAST_STEPS / steps)))
    epochs = min(
        chosen["epochs"] or inf,
        (chosen["steps"] or inf) / steps,
        tokens_seen / tokens if chosen["minutes"] else inf,
    )
    chosen.decide(
        dropout=0.0 if epochs < 3 else 0.05 if epochs < 8 else 0.15 if epochs < 20 else 0.3
    )
    # Weight decay forgets a step within about an epoch, or a third of a shorter run.
    decay = 0.75 / chosen["learning_rate"] / (steps * min(1.0, epochs / 3))
    chosen.decide(weight_decay=float(f"{min(0.5, decay):.2g}"))


def _rounded(value: float, step: int) -> int:
    return step * max(1, round(value / step))

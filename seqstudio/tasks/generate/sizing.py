"""Deciding what was left automatic, from the size of the corpus and the time allowed.

The rules assume two laptop cores, whatever the machine, so that a recipe means one network.
"""

from math import inf
from typing import Any

from seqstudio.data.corpus import Corpus
from seqstudio.tasks.generate.settings import FINE_TUNED, GenerateSettings
from seqstudio.tasks.generate.units import likely_unit
from seqstudio.training.warm_start import base_settings

_OPERATIONS_A_MINUTE = 4.5e12
_TOKENS_FOR_EACH_WEIGHT = 10
# Below this, a step costs about the same whatever the size.
_LEAST_WEIGHTS_FOR_TIME = 150_000
_MOST_EPOCHS, _LEAST_STEPS = 24, 1500
_LEAST_FOR_PIECES, _LEAST_FOR_FULL_BATCHES = 30_000, 300_000
_CHARACTERS_A_TOKEN = {"character": 1.0, "subword": 2.6, "word": 4.0}
_SMALL_STEP = 512
_GLANCE = 200_000
_SHAPE = {"architecture", "tokens", "width", "layers", "embedding", "context", "memory", "rank"}
# At the rate that suits random weights, a model would forget what it knew.
_GENTLE_RATE = 0.002


class _Choices(dict[str, Any]):
    def decide(self, **choices: Any) -> None:
        """Only what is still automatic."""
        self.update({key: value for key, value in choices.items() if self[key] in (None, "auto")})


def inherited(settings: GenerateSettings) -> dict[str, Any]:
    """What `start_from` decides."""
    if settings.start_from.casefold() == FINE_TUNED:
        return {"start_from": "", "architecture": FINE_TUNED}
    return base_settings(settings.start_from, "generate", _SHAPE) if settings.start_from else {}


def settled(corpus: Corpus, settings: GenerateSettings) -> GenerateSettings:
    chosen = _Choices(settings.model_dump() | inherited(settings))
    chosen.decide(unit=likely_unit(corpus))
    if settings.steps:
        chosen.decide(epochs=0)
    if chosen["architecture"] == FINE_TUNED:
        chosen.decide(tokens="subword", context=128, batch_size=2, memory=0, epochs=3)
        chosen.decide(learning_rate=0.002, dropout=0.1, weight_decay=0.1)
    elif chosen["start_from"]:
        chosen.decide(learning_rate=_GENTLE_RATE)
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
    _choose_regime(chosen, len(corpus.text), weights, operations / 6 / weights)
    return GenerateSettings.parse(chosen)


def _choose_network(chosen: _Choices, corpus: Corpus, weights: float) -> None:
    opening, ample = corpus.text[:_GLANCE], len(corpus.text) >= _LEAST_FOR_PIECES
    listed = chosen["unit"] == "line"
    single_words = listed and opening.count(" ") < opening.count("\n")
    chosen.decide(tokens="subword" if ample and not single_words else "character")
    chosen.decide(memory=512 if ample and not listed else 0)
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


def _choose_regime(chosen: _Choices, characters: int, weights: float, tokens_seen: float) -> None:
    ample = characters >= _LEAST_FOR_FULL_BATCHES and weights > 200_000
    per_step = _SMALL_STEP * (2 if ample else 1)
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

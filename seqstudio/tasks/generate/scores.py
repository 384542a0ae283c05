"""A text model's loss, in the usual units."""

import math

from seqstudio.core.task import Scores


def text_scores(nats: float, tokens: float, characters: int) -> Scores:
    return {
        "loss_per_character": nats / characters,
        "bits_per_character": nats / characters / math.log(2),
        "perplexity": math.exp(min(nats / tokens, 700)),
        "characters": characters,
    }

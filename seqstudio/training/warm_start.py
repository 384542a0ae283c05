"""Warm starts: the settings and weights that a new model takes from a stored one."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from seqstudio.core.errors import UserError
from seqstudio.models import store
from seqstudio.training.settings import NetworkSettings

if TYPE_CHECKING:
    from seqstudio.layers.network import Network
    from seqstudio.models.vocabulary import Vocabulary

_EMBEDDINGS = "embedding.embeddings"
# At the rate that suits random weights, a model would forget what it knew.
_GENTLER = 4


def base_settings(name: str, task: str, keys: Collection[str]) -> dict[str, Any]:
    """`start_from`, and the settings that a network must share with that model."""
    base = store.find(name)
    if (card := base.card()).task != task or not card.training:
        kind = f"a {card.task} model" if card.training else "an imported model"
        raise UserError(f"“{base.name}” is {kind}. Start from a {task} model trained here.")
    base.require_whole()
    return {key: card.settings[key] for key in keys} | {"start_from": base.name}


def fine_tuning_rate(settings: NetworkSettings) -> dict[str, Any]:
    """A lower learning rate for a warm start, unless the user has chosen one."""
    usual = type(settings).model_fields["learning_rate"].default
    return {"learning_rate": usual / _GENTLER} if settings.learning_rate == usual else {}


def load_base_weights(name: str, network: "Network", vocabulary: "Vocabulary") -> None:
    """Give a network a stored model's weights, though its vocabulary may be larger.

    A new word starts as a blend of the pieces that the earlier model spelled it with.
    """
    from seqstudio.models.vocabulary import TOKENIZER_FILE

    base = store.find(name)
    weights, earlier = base.weights(), vocabulary.from_json(base.assets()[TOKENIZER_FILE])
    table = network.state_dict()[_EMBEDDINGS]
    table[: len(earlier)] = weights[_EMBEDDINGS]
    for number, word in enumerate(vocabulary.pieces[len(earlier) :], start=len(earlier)):
        if not earlier.unseen(word):
            pieces = table[earlier.encode(word)]
            # Scaled like one of them: the table also scores words, and a mean would always lose.
            table[number] = pieces.sum(axis=0) / len(pieces) ** 0.5
    network.load_state_dict(weights | {_EMBEDDINGS: table})

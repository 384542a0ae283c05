"""Carrying a stored model's weights over to a network with a larger vocabulary."""

from seqstudio.layers.network import Network
from seqstudio.models import store
from seqstudio.models.vocabulary import TOKENIZER_FILE, Vocabulary

_EMBEDDINGS = "embedding.embeddings"


def load_base_weights(name: str, network: Network, vocabulary: Vocabulary) -> None:
    """A new word starts as a blend of the pieces that the earlier model spelled it with."""
    base = store.find(name)
    weights, earlier = base.weights(), Vocabulary.from_json(base.assets()[TOKENIZER_FILE])
    table = network.state_dict()[_EMBEDDINGS]
    table[: len(earlier)] = weights[_EMBEDDINGS]
    for number, word in enumerate(vocabulary.pieces[len(earlier) :], start=len(earlier)):
        if not earlier.unseen(word):
            pieces = table[earlier.encode(word)]
            # Scaled like one of them: the table also scores words, and a mean would always lose.
            table[number] = pieces.sum(axis=0) / len(pieces) ** 0.5
    network.load_state_dict(weights | {_EMBEDDINGS: table})

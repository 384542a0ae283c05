"""The language of each side of some sentence pairs, identified from their text."""

import math
from collections.abc import Sequence
from functools import lru_cache

Pair = tuple[str, str]

SURE = 0.95
_IDENTIFIED_PAIRS, _SAMPLED_CHARACTERS = 200, 200
# A few words are too little to overrule a heading.
_LEAST_CHARACTERS = 200


def sides_of(pairs: Sequence[Pair], size: int) -> tuple[list[str], list[str]]:
    """Each side of up to `size` pairs from all over the file."""
    spread = pairs[:: math.ceil(len(pairs) / size)]
    return (
        [source[:_SAMPLED_CHARACTERS] for source, _ in spread],
        [target[:_SAMPLED_CHARACTERS] for _, target in spread],
    )


def identified(pairs: Sequence[Pair]) -> list[dict[str, float]]:
    """For each side, the probability of each language."""
    texts = ["\n".join(side) for side in sides_of(pairs, _IDENTIFIED_PAIRS)]
    return [_probabilities(frozenset(texts))[text] for text in texts]


def contradicts(pairs: Sequence[Pair], languages: Pair) -> bool:
    """Whether each side is surely in the language that is named for the other."""
    first, second = map(identifier_code, languages)
    if first == second or sum(len(source) for source, _ in pairs[:200]) < _LEAST_CHARACTERS:
        return False
    one, other = identified(pairs)
    return one.get(second, 0) > SURE and other.get(first, 0) > SURE


def identifier_code(language: str) -> str:
    """The identifier's code: with no region, and “no” for Bokmål."""
    code = language.split("-")[0]
    return "no" if code == "nb" else code


@lru_cache(maxsize=4)
def _probabilities(texts: frozenset[str]) -> dict[str, dict[str, float]]:
    """The answer is kept for either order of the sides. The identifier, of 100 MB, is not."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    return {text: dict(identifier.rank(text)) for text in texts}

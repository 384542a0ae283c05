"""The sample data: a tiny Spanish and English phrase book."""

from itertools import product

_SUBJECTS = {
    "Mi madre": "My mother",
    "Tu hermano": "Your brother",
    "La profesora": "The teacher",
    "El médico": "The doctor",
    "Nuestra vecina": "Our neighbour",
    "El niño": "The boy",
}
_VERBS = {
    "compra": "buys",
    "vende": "sells",
    "quiere": "wants",
    "busca": "is looking for",
    "no tiene": "does not have",
    "ha pintado": "has painted",
}
# Each noun has the ending that its adjective takes.
_NOUNS = {
    ("un coche", "o"): "car",
    ("una casa", "a"): "house",
    ("un barco", "o"): "boat",
    ("una mesa", "a"): "table",
    ("un sombrero", "o"): "hat",
    ("una bicicleta", "a"): "bicycle",
}
_ADJECTIVES = {"roj": "red", "blanc": "white", "negr": "black", "nuev": "new", "pequeñ": "small"}


def phrase_book() -> str:
    """Every sentence that the parts make, as a tab-separated table."""
    lines = (
        f"{who} {does} {thing} {kind}{ending}.\t"
        f"{_SUBJECTS[who]} {_VERBS[does]} a {_ADJECTIVES[kind]} {_NOUNS[thing, ending]}.\n"
        for who, does, (thing, ending), kind in product(_SUBJECTS, _VERBS, _NOUNS, _ADJECTIVES)
    )
    return "Spanish\tEnglish\n" + "".join(lines)

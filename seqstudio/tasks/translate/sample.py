"""Example texts, and pairs: a tiny Spanish and English phrase book, put together from parts."""

from itertools import product
from pathlib import Path

from seqstudio.core.paths import write_text

SAMPLE_TEXTS = {
    "de": "Meine Schwester hat zwei Katzen. Wo ist der Bahnhof?\n\n"
    "Ich habe heute keine Zeit, aber ich rufe dich morgen an.",
    "en": "Austria needs more doctors. My sister has a good heart.\n\n"
    "I have no time today, but I will call you tomorrow.",
    "es": "Mi madre compra una casa blanca. El médico busca un sombrero negro.",
    "fr": "Le train part dans dix minutes. Où est la gare ?\n\n"
    "Je n’ai pas le temps aujourd’hui, mais je vous appellerai demain.",
}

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


def write_sample(folder: Path) -> list[Path]:
    lines = (
        f"{who} {does} {thing} {kind}{ending}.\t"
        f"{_SUBJECTS[who]} {_VERBS[does]} a {_ADJECTIVES[kind]} {_NOUNS[thing, ending]}.\n"
        for who, does, (thing, ending), kind in product(_SUBJECTS, _VERBS, _NOUNS, _ADJECTIVES)
    )
    file = folder / "spanish-english.tsv"
    write_text(file, "Spanish\tEnglish\n" + "".join(lines))
    return [file]

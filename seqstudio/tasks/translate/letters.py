"""Letters that a pretrained vocabulary lacks, as T5's lacks Ä, œ and ñ.

In the source each is read as its nearest known spelling, and a word that comes through is given
its letters back. In the output the model leaves a gap, which is filled from the source or else
with the letter whose nearest spelling the model finds likeliest there.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

GAP = "\ufffd"

_WORD = re.compile(rf"(?:[^\W\d_]|{GAP})+")
_WITHOUT_A_BASE = dict(
    zip(
        "œæøłđðþıßħŋ",
        ("oe", "ae", "o", "l", "d", "d", "th", "i", "ss", "h", "ng"),
        strict=True,
    )
)
# Of letters with one nearest spelling, the first wins.
_OWN_LETTERS = {"de": "äöüßñë", "fr": "àçêèéœëïâîôûùñ", "ro": "șțăâî"}
_OTHER_LETTERS = "ñëíúãøłčšžćåïæäö"
_SENTENCE_OPENING = re.compile(r"(^|[.!?:«„“\"] ?)\W*$")
_FRENCH_LIGATURE = re.compile(r"(?<!\b[Gg]r)([Oo])[Ee](?=u|il|d[èé]m|sopha|tus\b|nolog)")
_ROMANIAN_COMMAS = str.maketrans("şţŞŢ", "șțȘȚ")
# Without its accent, a short word is too often another word.
_LEAST_RESTORED_LETTERS = 5
_MOST_GAPS = 12


def nearest(letter: str, known: Callable[[str], bool]) -> str:
    """Empty if the letter has no spelling that is known."""
    lower = letter.lower()
    bare = _WITHOUT_A_BASE.get(lower) or unicodedata.normalize("NFD", lower)[0]
    spellings = (letter, lower, bare.capitalize() if letter.isupper() else bare)
    return next((each for each in spellings if letter.isalpha() and all(map(known, each))), "")


def respelled(text: str, known: Callable[[str], bool]) -> str:
    return "".join(c if known(c) else nearest(c, known) or c for c in text)


def restored(translation: str, source: str, known: Callable[[str], bool]) -> str:
    """Give the source's words their letters back, where they came through or left a gap."""
    for word in dict.fromkeys(_WORD.findall(source)):
        if all(map(known, word)):
            continue
        spellings = (
            re.escape(c) if known(c) else f"(?:{GAP}+|{re.escape(respelled(c, known))})"
            for c in word
        )
        is_long = len(word) >= _LEAST_RESTORED_LETTERS
        ending = r"(?=s?(?!\w))" if is_long else r"(?!\w)"

        def put_back(found: re.Match[str], word: str = word, is_long: bool = is_long) -> str:
            if word[0].isupper():
                return word
            if is_long or GAP in found[0]:
                return word.capitalize() if found[0][0].isupper() else word
            return found[0]

        if len(word) > 1:
            pattern = rf"(?<![\w{GAP}]){''.join(spellings)}{ending}"
            translation = re.sub(pattern, put_back, translation, flags=re.IGNORECASE)
    return translation


def filled(
    translation: str,
    language: str,
    known: Callable[[str], bool],
    likelihoods: Callable[[Sequence[str]], Sequence[float]],
) -> str:
    """`likelihoods` scores texts, which may hold other gaps, as the translation."""
    translation = re.sub(f"{GAP}+", GAP, translation)
    for _ in range(min(translation.count(GAP), _MOST_GAPS)):
        before, _, after = translation.partition(GAP)
        options = _letters_between(before, after, language, known)
        # The next few words settle it, and the rest would only take time.
        near = " ".join(after.split(" ")[:3])
        scores = likelihoods([before + spelling + near for spelling in options])
        translation = before + list(options.values())[scores.index(max(scores))] + after
    return translation


def _letters_between(
    before: str, after: str, language: str, known: Callable[[str], bool]
) -> dict[str, str]:
    """What the gap may stand for, by its nearest spelling."""
    letters = _OWN_LETTERS.get(language, _OTHER_LETTERS)
    capitals = letters.replace("ß", "").upper()
    if language == "fr" and before.endswith(tuple("aou")):
        # A model that never saw Noël has no view on it, and the rule is simple.
        letters = "ë" if re.match(r"l|[ns]?(?!\w)", after) and not before.endswith("ma") else "ï"
    elif re.search(r"[A-Z]{2}$", before) or (before[-1:].isupper() and after[:1].isupper()):
        letters = capitals
    elif not before[-1:].isalpha():
        letters = capitals if _SENTENCE_OPENING.search(before) else letters + capitals
    options: dict[str, str] = {}
    for letter in letters:
        if not known(letter) and (spelling := nearest(letter, known)):
            options.setdefault(spelling, letter)
    if not (before[-1:].isalpha() or after[:1].isalpha()):
        options["'"] = "'"
    return options or {GAP: GAP}


def in_standard_spelling(translation: str, language: str, source: str) -> str:
    """Models also learned the makeshift spellings of keyboards that lack a letter."""
    if language == "ro":
        return translation.translate(_ROMANIAN_COMMAS)

    def ligated(word: re.Match[str]) -> str:
        if word[0] in source:
            return word[0]
        return _FRENCH_LIGATURE.sub(lambda found: "Œ" if found[1] == "O" else "œ", word[0])

    return _WORD.sub(ligated, translation) if language == "fr" else translation

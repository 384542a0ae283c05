"""Repairs to the output of a translator whose vocabulary lacks some letters.

A word that came through respelled is given its letters back. Where the model leaves a gap, that is
filled from the source or, for T5, with the model's likeliest letter.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence

from seqstudio.data.languages import base_code
from seqstudio.models.subwords import GAP, nearest_spelling, respell

_WORD = re.compile(rf"(?:[^\W\d_]|{GAP})+")
# Without the scripts in which a run of letters is a whole clause.
_SPACED_WORD = re.compile(rf"(?:[^\W\d_\u0e00-\u0eff\u3000-\u9fff]|{GAP})+")
_NARROW_MARK = re.compile(r"(?<=[\u3040-\u9fff])([,?!:;]) ?")
_TO_FULL_WIDTH = ord("，") - ord(",")
_SPLIT_VOWELS = {"th": ("\u0e4d\u0e32", "\u0e33"), "lo": ("\u0ecd\u0eb2", "\u0eb3")}
# Of letters with one nearest spelling, the first wins.
_OWN_LETTERS = {"de": "äöüßñë", "fr": "àçêèéœëïâîôûùñ", "ro": "șțăâî"}
_OTHER_LETTERS = "ñëíúãøłčšžćåïæäö"
_SENTENCE_OPENING = re.compile(r"(^|[.!?:«„“\"] ?)\W*$")
_FRENCH_LIGATURE = re.compile(r"(?<!\b[Gg]r)([Oo])[Ee](?=u|il|d[èé]m|sopha|tus\b|nolog)")
_ROMANIAN_COMMAS = str.maketrans("şţŞŢ", "șțȘȚ")
# Without its accent, a short word is too often another word.
_MIN_RESTORED_LETTERS = 5
_MAX_GAPS = 12


def restore_letters(translation: str, source: str, known: Callable[[str], bool]) -> str:
    """Give the source's words their letters back, where they came through or left a gap."""
    for word in dict.fromkeys(_WORD.findall(source)):
        if all(map(known, word)):
            continue
        spellings = (
            re.escape(c) if known(c) else f"(?:{GAP}+|{re.escape(respell(c, known))})" for c in word
        )
        is_long = len(word) >= _MIN_RESTORED_LETTERS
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


def fill_gaps_from_source(translation: str, source: str, can_spell: Callable[[str], bool]) -> str:
    """Put the source's own word in each gap that only one word fits. Other gaps stay.

    Only a word that the model could not read or write can be what it left out.
    """
    if GAP not in translation:
        return translation
    pieces = re.findall(rf"{_WORD.pattern}|\S", source)
    words = [each for each in pieces if unicodedata.category(each[0])[0] in "LNS"]
    missing = [word for word in words if not can_spell(word) and word not in translation]
    # Between scripts that is every word, and none of them was meant to come through.
    is_exception = 2 * len(missing) < len(words)
    broken = [word for word in _SPACED_WORD.findall(translation) if GAP in word]

    def whole(found: re.Match[str]) -> str:
        word = found[0]
        is_alone = not word.strip(GAP)
        if GAP not in word or (is_alone and not (is_exception and len(broken) == 1)):
            return word
        pattern = re.sub(f"{GAP}+", ".+", re.escape(word))
        fitting = {each for each in missing if re.fullmatch(pattern, each)}
        return fitting.pop() if len(fitting) == 1 else word

    return re.sub(f"{GAP}+", GAP, _SPACED_WORD.sub(whole, translation))


def guess_gaps(
    translation: str,
    language: str,
    known: Callable[[str], bool],
    log_probs: Callable[[tuple[str, ...]], Sequence[float]],
) -> str:
    """Put the likeliest letter in each gap. `log_probs` scores texts as the translation."""
    translation = re.sub(f"{GAP}+", GAP, translation)
    for _ in range(min(translation.count(GAP), _MAX_GAPS)):
        before, _, after = translation.partition(GAP)
        options = _letters_between(before, after, language, known)
        # The next few words settle it, and the rest would only take time.
        near = " ".join(after.split(" ")[:3])
        scores = log_probs(tuple(before + spelling + near for spelling in options))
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
        if not known(letter) and (spelling := nearest_spelling(letter, known)):
            options.setdefault(spelling, letter)
    if not (before[-1:].isalpha() or after[:1].isalpha()):
        options["'"] = "'"
    return options or {GAP: GAP}


def standardise_spelling(translation: str, language: str, source: str) -> str:
    """Undo the makeshift spellings, learned from keyboards or from normalised text."""
    if base_code(language) in ("zh", "ja"):
        return _NARROW_MARK.sub(lambda found: chr(ord(found[1]) + _TO_FULL_WIDTH), translation)
    if language in _SPLIT_VOWELS:
        return translation.replace(*_SPLIT_VOWELS[language])
    if language == "ro":
        return translation.translate(_ROMANIAN_COMMAS)

    def ligated(word: re.Match[str]) -> str:
        if word[0] in source:
            return word[0]
        return _FRENCH_LIGATURE.sub(lambda found: "Œ" if found[1] == "O" else "œ", word[0])

    return _WORD.sub(ligated, translation) if language == "fr" else translation

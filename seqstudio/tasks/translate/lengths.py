"""Whether a translation is about as long as its source, in whatever scripts the two are."""

import math

from seqstudio.data.languages import Pair, base_code

# The characters that a language needs for each character of English, where that is far from one.
_DENSITY = {"ar": 0.85, "he": 0.78, "ja": 0.42, "ko": 0.42, "zh": 0.3}
# Of a translation's length to its source's. Short ones vary freely, hence the slack.
_MIN_RATIO, _MAX_RATIO, _SLACK = 0.64, 1.9, 20


def english_length(text: str, language: str) -> float:
    """About the number of characters that English would take."""
    if not (density := _DENSITY.get(base_code(language))):
        return len(text)
    latin = sum(map(str.isascii, text))
    return latin + (len(text) - latin) / density


def length_error(sentence: str, translation: str, languages: Pair) -> float:
    """The log of how far the length is outside the usual range: negative if it is too short."""
    own, other = map(english_length, (sentence, translation), languages)
    ratio = (other + _SLACK) / (own + _SLACK)
    return math.log(ratio / min(max(ratio, _MIN_RATIO), _MAX_RATIO))

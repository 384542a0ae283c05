"""Keywords for a photo: the things, places and activities that its caption names.

There is no tagger. A word is told from a verb by word lists, its ending and its neighbours.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache

from seqstudio.core.paths import resource
from seqstudio.tasks.caption.words import (
    COLOURS,
    FUNCTION_WORDS,
    NUMBERS,
    UNSPACED,
    is_english,
    singular,
    split_words,
    stem,
    word_set,
)

MOST_KEYWORDS = 8

_LONGEST_COMPOUND, _LONGEST_WORD, _MOST_CHARACTERS = 3, 30, 2000
# Words that a sign shows, addresses, hedges and the camera that is looked at are not in the photo.
_NOT_SHOWN = re.compile(
    r"""["“][^"”]*["”]|\S*(?:://|@|www\.)\S*|['’]s\b|n['’]t\b"""
    r"|\b(?:the|at a|at|to|towards?|facing) camera\b(?! lens)|\bclose[ -]up\b"
    r"|\b(?:probably|possibly|perhaps|maybe)\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*|\S")
_PARTICIPLE = re.compile(r".*[aeiouy].*(?:ing|[^e]ed)")
_ONE = word_set("a an one another each")
_ARTICLES = word_set("a an the his her its their another some")
_BEFORE_VERBS = word_set("to who that which he she it they someone and then")


class _Lexicon:
    """The lists of `keyword-words.toml`."""

    def __init__(self) -> None:
        lists = tomllib.loads(resource("keyword-words.toml").read_text("utf-8"))
        self.instead: dict[str, str] = lists.pop("instead")
        words = {name: word_set(text) for name, text in lists.items()}
        self.nouns, self.plurals = words["nouns"], words["plurals"]
        self.actors = words["actors"]
        self.vague, self.modifiers = words["vague"], words["modifiers"]
        self.describing = words["adjectives"] | COLOURS | NUMBERS
        self.things_and_verbs = set(map(stem, words["things_and_verbs"]))
        self.verbs = set(map(stem, words["verbs"])) | self.things_and_verbs
        self.activities = {stem(word): word for word in words["activities"]}
        names = [name.replace("_", " ") for name in words["compounds"]]
        self.compounds = {tuple(map(singular, name.split())): name for name in names}


_lexicon = cache(_Lexicon)


def suggest_keywords(caption: str) -> tuple[str, ...]:
    """A few keywords, singular and in lower case. A caption that is not English gets none."""
    caption = unicodedata.normalize("NFC", caption[:_MOST_CHARACTERS])
    if not is_english(split_words(caption)):
        return ()
    tokens = _TOKEN.findall(_NOT_SHOWN.sub(" ", caption))
    found = (word for word in _keywords(tokens) if len(word) > 1 and not UNSPACED.search(word))
    return tuple(dict.fromkeys(found))[:MOST_KEYWORDS]


def _keywords(tokens: Sequence[str]) -> Iterator[str]:
    words = [token.lower() for token in tokens]
    # In a title, capitals do not mark names.
    has_names = any(token.islower() and token not in FUNCTION_WORDS for token in tokens)
    at = 0
    while at < len(words):
        length, keyword = _compound(words, at)
        if not length and has_names:
            length, keyword = _name(tokens, at)
        yield keyword or _keyword(words, at)
        at += length or 1


def _compound(words: Sequence[str], at: int) -> tuple[int, str]:
    """The length and the keyword of a listed compound that starts here."""
    for length in range(_LONGEST_COMPOUND, 0, -1):
        parts = " ".join(words[at : at + length]).replace("-", " ").split()
        if name := _lexicon().compounds.get(tuple(map(singular, parts))):
            return length, name
    return 0, ""


def _name(tokens: Sequence[str], at: int) -> tuple[int, str]:
    """The length and the keyword of a run of capitalised words: New York, Golden Gate Bridge."""
    end = at
    while end < len(tokens) and tokens[end].istitle() and tokens[end].isalpha():
        if tokens[end].lower() in FUNCTION_WORDS:
            break
        end += 1
    name, opens_sentence = " ".join(tokens[at:end]).lower(), not at or tokens[at - 1] in ".!?:"
    lexicon = _lexicon()
    if end - at == 1 and (opens_sentence or name in lexicon.describing or name in lexicon.vague):
        return 0, ""
    if opens_sentence and tokens[at].lower() in NUMBERS:
        return 0, ""
    return end - at, name


def _keyword(words: Sequence[str], at: int) -> str:
    """The keyword for the word at this place, if it gives one."""
    lexicon, word = _lexicon(), words[at]
    before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
    if "-" in word:
        return _hyphenated(word)
    if not word.isalpha() or word in FUNCTION_WORDS or len(word) > _LONGEST_WORD:
        return ""
    noun = word if word in lexicon.plurals else singular(word)
    if word == "orange" and before in _ONE and not (_is_content(after) or after in ("and", ",")):
        return word
    if noun == "orange" != word or noun in lexicon.nouns:
        return noun
    if word in lexicon.describing or word.endswith("ly"):
        return ""
    if _is_verb(words, at):
        # “A running dog” runs, but “a racing car” and “a fishing boat” need not.
        return "" if before in _ARTICLES and _is_noun(after) else _activity(word, before)
    if noun in lexicon.vague or (noun in lexicon.modifiers and _is_described(after)):
        return ""
    return lexicon.instead.get(noun, noun)


def _hyphenated(word: str) -> str:
    """T-shirt is a thing; snow-covered gives snow; long-haired and black-and-white give nothing."""
    first, *_, last = word.split("-")
    if last in ("covered", "capped", "filled", "lined"):
        return _keyword([first], 0)
    if word in _lexicon().vague or not first.isalpha() or not _keyword([last], 0):
        return ""
    return singular(word)


def _activity(verb: str, before: str) -> str:
    activity = _lexicon().activities.get(stem(verb), "")
    # “Painted” and “smoked” say how a thing is, and not what is being done.
    return "" if verb.endswith("ed") or (verb, before) == ("reading", "sign") else activity


def _is_verb(words: Sequence[str], at: int) -> bool:
    lexicon, word = _lexicon(), words[at]
    before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
    root, is_inflected = stem(word), singular(word) != word
    if _PARTICIPLE.fullmatch(word):
        return word not in lexicon.instead
    is_listed = root in lexicon.verbs or root in lexicon.activities
    if is_listed and root not in lexicon.things_and_verbs:
        is_thing = before in _ARTICLES and root not in lexicon.verbs  # “a drawing”, “a walk”
        return not (is_thing and _is_noun(after))
    if before in _BEFORE_VERBS:
        return after in _ARTICLES if before == "and" else is_listed
    if not _is_noun(before):
        return False
    if _is_plural(before):  # “Two dogs wrestle”
        return not is_inflected and (is_listed or not _is_noun(after))
    if before in lexicon.actors and is_listed:
        return True
    if after in _ARTICLES and (is_listed or is_inflected):
        return True
    return is_inflected and word.endswith("s") and (is_listed or _follows_one(words, at))


def _follows_one(words: Sequence[str], at: int) -> bool:
    """Whether the phrase before this place starts with “a” or the like, and so is singular."""
    start = next((word for word in reversed(words[:at]) if not _is_content(word)), "")
    return start in _ONE


def _is_content(word: str) -> bool:
    return word[:1].isalpha() and word not in FUNCTION_WORDS and word != "one"


def _is_noun(word: str) -> bool:
    """Whether the word may be a noun, as far as it alone tells."""
    lexicon = _lexicon()
    if not _is_content(word) or word in lexicon.describing:
        return False
    if singular(word) in lexicon.nouns:
        return True
    is_verb = stem(word) in lexicon.verbs and stem(word) not in lexicon.things_and_verbs
    is_adjective = word in lexicon.instead and word not in ("kid", "guy", "lady")
    return not (is_verb or is_adjective or word.endswith("ly") or _PARTICIPLE.fullmatch(word))


def _is_described(word: str) -> bool:
    return word in COLOURS or (_is_noun(word) and singular(word) == word)


def _is_plural(word: str) -> bool:
    return singular(word) != word

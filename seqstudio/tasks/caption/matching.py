"""Matching a query's words, by one set of rules for the open gallery and for all folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Generic, NamedTuple, TypeVar

from seqstudio.tasks.caption.words import IRREGULAR, UNSPACED, split_words, stem, word_set

K = TypeVar("K", bound=Hashable)

CAPTION, KEYWORDS, NAME = FIELDS = range(3)
STOP_WORDS = word_set("a an the of in on at to is are and with")
"""Beside other words, these need not be in a caption."""

_FIELD_NAMES = {
    **dict.fromkeys(("keyword", "keywords", "tag"), KEYWORDS),
    **dict.fromkeys(("name", "file", "folder"), NAME),
    "caption": CAPTION,
}
_QUOTES = str.maketrans(dict.fromkeys("“”„«»「」", '"') | {"\uff1a": ":"})
_TERM = re.compile(
    rf'(?:({"|".join(_FIELD_NAMES)}):\s*)?(?:"([^"]*)("?)|([^\s"]+)|$)', re.IGNORECASE | re.ASCII
)
_LIST_MARKS = re.compile("[,;/&+、。・\\uff0c\\uff1b]")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Term(NamedTuple):
    """A word, or words that must follow each other."""

    words: tuple[str, ...]
    fields: Sequence[int] = FIELDS
    quoted: bool = False
    unfinished: bool = False
    """Whether its last word may still be being typed."""

    @property
    def is_plain(self) -> bool:
        """Whether it was typed with no quotes and no field."""
        return self.fields == FIELDS and not self.quoted


def parse_query(query: str) -> list[Term]:
    """The terms that a photo must all have. Any text is a query, though it may have no terms."""
    terms: list[Term] = []
    query = query.translate(_QUOTES)
    for found in _TERM.finditer(query):
        field, phrase, closed, loose = found.groups()
        fields = (_FIELD_NAMES[field.lower()],) if field else FIELDS
        groups = list(filter(None, [split_words(phrase)] if phrase else _loose_groups(loose or "")))
        terms += [Term(tuple(group), fields, bool(phrase)) for group in groups]
        if groups and found.end() == len(query) and not closed and query[-1].isalnum():
            terms[-1] = terms[-1]._replace(unfinished=True)
    telling = [term for term in terms if not (term.is_plain and term.words[0] in STOP_WORDS)]
    return list(dict.fromkeys(telling or terms))


def _loose_groups(text: str) -> Iterator[list[str]]:
    """Each word by itself, but a run of a script without spaces together."""
    for part in _LIST_MARKS.split(text):
        for is_unspaced, run in groupby(split_words(part), lambda w: bool(UNSPACED.match(w))):
            words = list(run)
            yield from [words] if is_unspaced else ([word] for word in words)


class WordIndex(Generic[K]):
    """An inverted index in memory, of photos under any keys."""

    def __init__(self) -> None:
        self._given: dict[K, tuple[str, tuple[str, ...], str]] = {}
        self._texts: dict[K, tuple[str, str, str]] = {}
        self._postings: list[dict[str, set[K]]] = [defaultdict(set) for _ in FIELDS]
        self._forms: dict[str, set[str]] = defaultdict(set)

    def put(self, key: K, caption: str, keywords: Iterable[str] = (), name: str = "") -> None:
        """Add a photo, or change it. It costs next to nothing if nothing has changed."""
        given = caption, tuple(keywords), name
        if self._given.get(key) == given:
            return
        self.remove(key)
        names = dict.fromkeys([name, _CAMEL_CASE.sub(" ", name)])
        texts = _joined([caption]), _joined(given[1]), _joined(names)
        self._given[key], self._texts[key] = given, texts
        for postings, text in zip(self._postings, texts, strict=True):
            for word in text.split():
                # Numbers have no other forms, and file names hold very many.
                if word not in postings and not word.isdigit():
                    self._forms[stem(word)].add(word)
                postings[word].add(key)

    def remove(self, key: K) -> None:
        if self._given.pop(key, None) is None:
            return
        for postings, text in zip(self._postings, self._texts.pop(key), strict=True):
            for word in set(text.split()):
                postings[word].remove(key)
                if not postings[word]:
                    del postings[word]

    def find(self, query: str) -> set[K]:
        """The photos that match. A query without words leaves none out."""
        return self.having(parse_query(query))

    def having(self, terms: Iterable[Term]) -> set[K]:
        """The photos that have every one of these terms."""
        found = set(self._given)
        for term in terms:
            found = self._with_term(term, term.fields, self._spellings(term), found)
        return found

    def closeness(self, terms: Iterable[Term], among: set[K]) -> Counter[K]:
        """Points for each term: two if it is in more than the name, and one if it is as typed."""
        points = Counter[K]()
        for term in terms:
            fields = [field for field in term.fields if field != NAME]
            described = self._with_term(term, fields, self._spellings(term), among)
            as_typed = self._with_term(term, fields, [{word} for word in term.words], described)
            for keys in (described, described, as_typed):
                points.update(keys)
        return points

    def with_any(self, words: Iterable[str], fields: Iterable[int] = (CAPTION,)) -> set[K]:
        """The photos that have one of these words, as it is spelled."""
        own = [self._postings[field] for field in fields]
        return set[K]().union(*(each[word] for word in words for each in own if word in each))

    def caption_words(self) -> Collection[str]:
        return self._postings[CAPTION].keys()

    def forms_of(self, word: str) -> set[str]:
        """The forms of a word that some photo has."""
        forms = {word, *self._forms.get(stem(word), ())}
        return {form for form in forms if any(form in each for each in self._postings)}

    def _spellings(self, term: Term) -> list[set[str]]:
        """For each word of a term, the words of the index that it stands for."""
        spellings, last = list(map(self.forms_of, term.words)), term.words[-1]
        if term.unfinished and not spellings[-1] and last not in IRREGULAR:
            own = (self._postings[field] for field in term.fields)
            spellings[-1] = {word for each in own for word in each if word.startswith(last)}
        return spellings

    def _with_term(
        self, term: Term, fields: Collection[int], spellings: Sequence[set[str]], among: set[K]
    ) -> set[K]:
        for words in spellings:
            among = among and among & self.with_any(words, fields)
        if len(term.words) == 1 or not among:
            return among
        choices = ("|".join(map(re.escape, words)) for words in spellings)
        phrase = re.compile("".join(f" (?:{each})" for each in choices) + " ")
        return {key for field in fields for key in among if phrase.search(self._texts[key][field])}


def _joined(parts: Iterable[str]) -> str:
    """The words with a space on each side. Two spaces keep a phrase from spanning parts."""
    return "".join(f" {' '.join(split_words(part))} " for part in parts)

"""The tokens that tell a model for many languages which ones to translate."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from seqstudio.core.wording import listed
from seqstudio.data.languages import known_code, language_name

_TAG = r"([a-z]{2,3}(?:[_-][A-Za-z0-9]+)*)"
# OPUS-MT's and Argos' own codes for Brazilian Portuguese.
_OWN_TAGS = {"pob": "pt_BR", "pb": "pt_BR"}
_NOT_ONE_LANGUAGE = ("mul", "und", "zxx")


class Family(NamedTuple):
    """How one family of models writes its language tokens."""

    pattern: str
    names_source: bool
    """If so, the source's token opens the sentence and the target's opens the translation.
    Otherwise the target's opens the sentence."""


OPUS_MT = Family(f">>{_TAG}<<", names_source=False)
MADLAD = Family(f"<2{_TAG}>", names_source=False)
M2M_100 = Family(f"__{_TAG}__", names_source=True)
NLLB = Family(r"([a-z]{3}_[A-Z][a-z]{3})", names_source=True)
MBART = Family(r"([a-z]{2}_[A-Z]{2})", names_source=True)
_FAMILIES = (OPUS_MT, MADLAD, M2M_100, NLLB, MBART)


class LanguageTokens(NamedTuple):
    """A vocabulary's language tokens, by the tag in each: srp_Latn for >>srp_Latn<<."""

    family: Family
    by_tag: Mapping[str, str]

    def fitting(self, typed: str) -> list[str]:
        """The tags that a language's name, code or tag can mean."""
        if exact := [tag for tag in self.by_tag if _subtags(tag) == _subtags(typed)]:
            return exact
        code, asked = _code(typed), set(_subtags(typed)[1:])
        variants = {tag: set(_subtags(tag)[1:]) for tag in self.by_tag if _code(tag) == code}
        # Traditional Chinese has a code of its own.
        wanted = asked or ({"hans"} if code == "zh" else set())
        if closest := [tag for tag, own in variants.items() if own & wanted]:
            return closest
        if plain := [tag for tag, own in variants.items() if not own]:
            return plain
        return [tag for tag, own in variants.items() if not (_scripts(own) and _scripts(asked))]

    def question(self, typed: str) -> str:
        """Why `typed` picks no single token, and what would."""
        name = language_name(known_code(typed) or typed)
        if fitting := self.fitting(typed):
            return f"The model has several kinds of {name}: {listed(fitting, most=20)}."
        return f"The model does not have {name}. It has {listed(sorted(self.by_tag), most=40)}."


def language_tokens(vocabulary: Sequence[str]) -> LanguageTokens | None:
    """The vocabulary's language tokens, or None if the model has one pair of languages."""
    lines, found = "\n".join(vocabulary), []
    for family in _FAMILIES:
        matches = re.finditer(f"^{family.pattern}$", lines, re.MULTILINE)
        by_tag = {match[1]: match[0] for match in matches}
        # A lone en_US could be a word from the training text.
        if len(by_tag) > family.names_source:
            found.append(LanguageTokens(family, by_tag))
    return max(found, key=lambda each: len(each.by_tag), default=None)


def bare_tag(typed: str) -> str:
    """A language as typed or as a package names it, without the marks of a token."""
    typed = typed.strip()
    matches = (re.fullmatch(family.pattern, typed) for family in _FAMILIES)
    return next((match[1] for match in matches if match), typed)


def standard_tag(tag: str) -> str:
    """The tag, or the standard one for a code that only a package's makers use."""
    return _OWN_TAGS.get(tag, tag)


def is_one_language(tag: str) -> bool:
    """Whether it names a language, and not a group such as ROMANCE, sla or fr+es."""
    code = _code(tag)
    return bool(known_code(tag)) or (code in _names().values() and code not in _NOT_ONE_LANGUAGE)


def _code(typed: str) -> str:
    """One code for all the names of a language: sw for swh_Latn, swa and Swahili."""
    from babel.core import get_global

    if known := known_code(standard_tag(typed)):
        return known
    language = _names().get(typed.casefold()) or _subtags(typed)[0]
    alias = get_global("language_aliases").get(language, language)
    # An alias with a script or a region, as sr_Latn for Serbo-Croatian, is another language.
    return language if "_" in alias else known_code(alias) or alias


@cache
def _names() -> dict[str, str]:
    from babel import Locale

    return {name.casefold(): code for code, name in Locale("en").languages.items()}


def _subtags(tag: str) -> list[str]:
    return re.split("[_-]", standard_tag(tag).casefold())


def _scripts(subtags: set[str]) -> set[str]:
    return {each for each in subtags if len(each) == len("latn")}

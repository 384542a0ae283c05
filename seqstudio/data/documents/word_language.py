"""The proofing language and the direction of writing, in the XML of a Word document."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from babel.core import get_global
from lxml import etree

from seqstudio.data.languages import base_code, is_right_to_left, language_tag

Element = Any
"""An element of lxml."""

# Word refuses properties that are out of the schema's order. These are the ones that follow each.
_FOLLOWERS = {
    "lang": "eastAsianLayout specVanish oMath rPrChange",
    "rtl": "cs em lang eastAsianLayout specVanish oMath rPrChange",
    "bidi": "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap "
    "jc textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr "
    "pPrChange",
    "bidiVisual": "tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd "
    "tblBorders shd tblLayout tblCellMar tblLook tblCaption tblDescription tblPrChange",
}
_EAST_ASIAN, _OTHER_COMPLEX = ("zh", "ja", "ko"), ("bn", "gu", "hi", "kn", "ml", "ta", "te", "th")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")
_LATIN = re.compile(r"([A-Za-z](?:[ -\u024f]*[A-Za-z\d\u00c0-\u024f])?)")


class WordLanguage:
    """Marks a document's text as being in one language. An empty one changes nothing."""

    def __init__(self, language: str) -> None:
        code, tag = base_code(language), language_tag(language)
        region = get_global("likely_subtags").get(tag.replace("-", "_"), "").rpartition("_")[2]
        self._tag = f"{code}-{region}" if region else tag
        self._is_right_to_left = is_right_to_left(language)
        self._is_complex = self._is_right_to_left or code in _OTHER_COMPLEX
        # Word keeps a language for each of three groups of scripts.
        self._slot = "eastAsia" if code in _EAST_ASIAN else "bidi" if self._is_complex else "val"

    def by_script(self, text: str) -> Iterator[tuple[str, bool]]:
        """A text in parts, each with whether it goes in the language's own direction."""
        parts = _LATIN.split(text) if self._is_right_to_left else [text]
        return ((part, not index % 2) for index, part in enumerate(parts) if part)

    def set_in_run(self, run: Element, in_own_direction: bool) -> None:
        if not self._tag:
            return
        properties = _first_child(run, "rPr")
        _switch(properties, "rtl", self._is_right_to_left and in_own_direction)
        self._set_language(properties)
        self._match_scripts(properties)

    def set_in_part(self, root: Element) -> None:
        """Turn a part's paragraphs and tables, or set the default language of its styles."""
        if not self._tag:
            return
        for properties in root.iterfind("{*}docDefaults/{*}rPrDefault/{*}rPr"):
            self._set_language(properties)
        for properties in root.iterfind("{*}style/{*}rPr"):
            self._match_scripts(properties)
            if properties.find("{*}lang") is not None:
                self._set_language(properties)
        if self._is_right_to_left:
            for paragraph in root.iter(sibling_tag(root, "p")):
                _switch(_first_child(paragraph, "pPr"), "bidi", True)
            for table in root.iter(sibling_tag(root, "tbl")):
                _switch(_first_child(table, "tblPr"), "bidiVisual", True)
        else:
            # A quotation that is still in Hebrew, say, keeps its direction.
            for turn in list(root.iter("{*}bidi", "{*}bidiVisual", "{*}rtl")):
                properties = turn.getparent()
                if not _RIGHT_TO_LEFT.search("".join(properties.getparent().itertext())):
                    properties.remove(turn)

    def _set_language(self, properties: Element) -> None:
        _property(properties, "lang").set(sibling_tag(properties, self._slot), self._tag)

    def _match_scripts(self, properties: Element) -> None:
        """Give Arabic and the like the weight, slant and size, which Word keeps apart for them."""
        for name in ("b", "i", "sz") if self._is_complex else ():
            own, other = (properties.find(f"{{*}}{name}{ending}") for ending in ("", "Cs"))
            if own is not None and other is None:
                own.addnext(other := deepcopy(own))
                other.tag = f"{own.tag}Cs"


def name_of(element: Element) -> str:
    """An element's name without its namespace. A comment has none."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def sibling_tag(element: Element, name: str) -> str:
    """A name in the namespace of an element, which differs in Word's strict format."""
    return f"{element.tag.rpartition('}')[0]}}}{name}"


def _first_child(parent: Element, name: str) -> Element:
    if (child := parent.find(sibling_tag(parent, name))) is None:
        parent.insert(0, child := parent.makeelement(sibling_tag(parent, name)))
    return child


def _property(properties: Element, name: str) -> Element:
    """A property, added in its place if it is missing. Extensions come after Word's own."""
    tag, followers = sibling_tag(properties, name), _FOLLOWERS[name].split()
    if (child := properties.find(tag)) is None:
        later = (
            index
            for index, each in enumerate(properties)
            if name_of(each) in followers or each.tag != sibling_tag(properties, name_of(each))
        )
        properties.insert(next(later, len(properties)), child := properties.makeelement(tag))
    return child


def _switch(properties: Element, name: str, on: bool) -> None:
    etree.strip_elements(properties, sibling_tag(properties, name))
    if on:
        _property(properties, name)

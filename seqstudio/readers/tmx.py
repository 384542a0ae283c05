"""Translation memories in TMX."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.languages import language_code, language_name
from seqstudio.core.wording import listed
from seqstudio.readers.text import read_text

Unit = dict[str, str]
"""One sentence, by language."""

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the original document's formatting codes, and no text.
_CODES = ("bpt", "ept", "it", "ph", "ut")
_BREAK = re.compile(r"<br\b|\\(line|par|tab|n)\b", re.IGNORECASE)
_DECLARATION = re.compile(r"\s*<\?xml.*?\?>")


def is_tmx(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".tmx")


def read_tmx(
    path: Path, encoding: str, wanted: tuple[str, str], monitor: Monitor
) -> tuple[list[Unit], tuple[str, str]]:
    """The units, and the two languages to use: those `wanted`, or else the file's own."""
    units, declared = [], ""
    # Editors change a file's encoding and leave its declaration, so that is not trusted.
    text = _DECLARATION.sub("", read_text(path, encoding).text, count=1)
    try:
        for _, element in iterparse(io.StringIO(text)):
            if _name(element) == "header":
                declared = language_code(element.get("srclang", ""))
            elif _name(element) == "tu":
                monitor.check()
                units.append(dict(_variants(element)))
                element.clear()
    except (ParseError, RecursionError) as error:
        raise UserError(f"{path.name} is not a TMX file, or it is damaged: {error}.") from error
    counts = Counter(language for unit in units for language in unit)
    return units, _direction(path, [code for code, _ in counts.most_common()], declared, wanted)


def _direction(
    path: Path, held: list[str], declared: str, wanted: tuple[str, str]
) -> tuple[str, str]:
    names = listed(map(language_name, held), most=12)
    if len(held) < 2:
        raise UserError(f"{path.name} holds no sentences in two languages.")
    if missing := [code for code in wanted if code and code not in held]:
        raise UserError(f"{path.name} has no {language_name(missing[0])}. It has {names}.")
    source, target = wanted
    source = source or next(code for code in (declared, *held) if code in held and code != target)
    others = [code for code in held if code != source]
    if not target and len(others) > 1:
        raise UserError(
            f"{path.name} holds {names}. Which should {language_name(source)} be translated into?",
            Question("target_language", {code: language_name(code) for code in others[:6]}),
        )
    return source, target or others[0]


def _variants(unit: Element) -> Iterator[tuple[str, str]]:
    for variant in unit:
        language = language_code(variant.get(_LANGUAGE) or variant.get("lang") or "")
        if _name(variant) == "tuv" and language:
            yield language, "".join(_words(part) for part in variant if _name(part) == "seg")


def _words(element: Element) -> str:
    inner = (_inline(each) + (each.tail or "") for each in element)
    return (element.text or "") + "".join(inner)


def _inline(element: Element) -> str:
    if _name(element) not in _CODES:
        return _words(element)
    return " " * (element.get("type") == "lb" or bool(_BREAK.search(element.text or "")))


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]

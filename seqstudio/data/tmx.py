"""Translation memories in TMX."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import permutations
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, XMLPullParser, indent, tostring

from seqstudio import __version__
from seqstudio.core.errors import Question, UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import write_bytes
from seqstudio.core.wording import listed
from seqstudio.data.files import require_memory
from seqstudio.data.languages import (
    Pair,
    base_code,
    language_code,
    language_name,
    language_tag,
    written_form,
)
from seqstudio.data.text import read_text

Unit = dict[str, str]
"""One sentence, by language tag."""

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the original document's formatting codes, and no text.
_CODES = ("bpt", "ept", "it", "ph", "ut")
_BREAK = re.compile(r"<br\b|\\(line|par|tab|n)\b", re.IGNORECASE)
_DECLARATION = re.compile(r"\s*<\?xml.*?\?>")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CHUNK, _BYTES_A_SENTENCE = 1 << 18, 300

_tag = lru_cache(1000)(language_tag)


def is_tmx(path: Path) -> bool:
    """Whether the file is named as a translation memory."""
    return path.name.lower().removesuffix(".gz").endswith(".tmx")


def read_tmx(
    path: Path, encoding: str, wanted: Pair, repairs: list[str], monitor: Monitor
) -> tuple[list[Pair], Pair]:
    """Each unit's two sentences, and their languages: those `wanted`, or else the file's own."""
    units, declared = _read_units(path, encoding, repairs, monitor)
    held = _languages(units)
    if len(held) < 2:
        raise UserError(f"{path.name} holds no sentences in two languages.")
    source, target = _direction(path, held, declared, wanted)
    for tags in (held[source], held[target]):
        if len(tags) > 1:
            repairs.append(f"{listed(tags)} were read as one language.")
    if len(held) > 2:
        repairs.append(f"Only {language_name(source)} and {language_name(target)} were used.")

    def sentence(unit: Unit, language: str) -> str:
        return next((unit[tag] for tag in held[language] if tag in unit), "")

    pairs = [(sentence(unit, source), sentence(unit, target)) for unit in units]
    return pairs, (language_code(source), language_code(target))


def write_tmx(path: Path, pairs: Iterable[Pair], languages: Pair, monitor: Monitor) -> None:
    """Write sentence pairs as TMX 1.4."""
    tags = [language or "und" for language in languages]
    header = {
        "creationtool": "SeqStudio",
        "creationtoolversion": __version__,
        "segtype": "sentence",
        "o-tmf": "SeqStudio",
        "adminlang": "en",
        "srclang": tags[0],
        "datatype": "plaintext",
    }
    root = Element("tmx", version="1.4")
    SubElement(root, "header", header)
    body = SubElement(root, "body")
    for pair in pairs:
        monitor.check()
        unit = SubElement(body, "tu")
        for tag, sentence in zip(tags, pair, strict=True):
            variant = SubElement(unit, "tuv", {_LANGUAGE: tag})
            SubElement(variant, "seg").text = _NOT_IN_XML.sub(" ", sentence)
    indent(root)
    write_bytes(path, tostring(root, "utf-8", xml_declaration=True))


def _read_units(
    path: Path, encoding: str, repairs: list[str], monitor: Monitor
) -> tuple[list[Unit], str]:
    """The units, and the source language that the header declares."""
    read = read_text(path, encoding)
    repairs += read.repairs(path)
    text, units, declared = read.text, [], ""
    require_memory(path.name, sys.getsizeof(text) + _BYTES_A_SENTENCE * text.count("<seg"))
    # Editors change a file's encoding and leave its declaration, so that is not trusted.
    start = found.end() if (found := _DECLARATION.match(text)) else 0
    parser: Any = XMLPullParser()
    try:
        for at in range(start, len(text), _CHUNK):
            monitor.check()
            parser.feed(text[at : at + _CHUNK])
            if at + _CHUNK >= len(text):
                parser.close()
            for _, element in parser.read_events():
                if _name(element) == "header":
                    declared = _tag(element.get("srclang", ""))
                elif _name(element) == "tu":
                    units.append(dict(_variants(element)))
                    element.clear()
    except (ParseError, RecursionError) as error:
        raise UserError(f"{path.name} is not a TMX file, or it is damaged: {error}.") from error
    return units, declared


def _languages(units: list[Unit]) -> dict[str, list[str]]:
    """The tags of each language, commonest first. Two that share a unit are never one language."""
    counts = Counter(tag for unit in units for tag in unit)
    together = {pair for tags in set(map(tuple, units)) for pair in permutations(tags, 2)}
    held: dict[str, list[str]] = {}
    for tag, _ in counts.most_common():
        alike = (
            first
            for first, tags in held.items()
            if written_form(first) == written_form(tag)
            and not any((tag, other) in together for other in tags)
        )
        held.setdefault(next(alike, tag), []).append(tag)
    return held


def _direction(path: Path, held: dict[str, list[str]], declared: str, wanted: Pair) -> Pair:
    names = listed(map(language_name, held), most=12)
    sources, targets = (matching_variants(tag, held) if tag else list(held) for tag in wanted)
    for tag, found in zip(wanted, (sources, targets), strict=True):
        if not found:
            raise UserError(f"{path.name} has no {language_name(tag)}. It has {names}.")
    if len(targets) == 1:
        sources = [each for each in sources if each not in targets]
    if not sources:
        raise UserError(f"{path.name} holds {names}. Choose two different ones.")
    own = [each for each in matching_variants(declared, held) if each in sources]
    source = (own or sources)[0]
    rivals = [each for each in own or sources if base_code(each) == base_code(source)]
    if len(rivals) > 1:
        raise which_language(path.name, rivals, "source_language")
    targets = [each for each in targets if each != source]
    if len(targets) > 1:
        raise which_language(path.name, targets, "target_language")
    return source, targets[0]


def matching_variants(wanted: str, held: Mapping[str, Sequence[str]]) -> list[str]:
    """The languages that have this very tag, or else those that could be meant by it."""
    if exact := [language for language, tags in held.items() if wanted in tags]:
        return exact
    if wanted == base_code(wanted):
        return [language for language in held if base_code(language) == wanted]
    alike = [language for language in held if written_form(language) == written_form(wanted)]
    return alike or [language for language in held if language == base_code(wanted)]


def which_language(name: str, tags: Sequence[str], setting: str) -> UserError:
    """The error that asks which of a file's languages a setting should name."""
    side = "from" if setting == "source_language" else "into"
    return UserError(
        f"{name} holds {listed(map(language_name, tags), most=12)}. "
        f"Which should be translated {side}?",
        Question(setting, {tag: language_name(tag) for tag in tags[:6]}),
    )


def _variants(unit: Element) -> Iterator[tuple[str, str]]:
    for variant in unit:
        language = _tag(variant.get(_LANGUAGE) or variant.get("lang") or "")
        if _name(variant) == "tuv" and language:
            yield language, "".join(_words(part) for part in variant if _name(part) == "seg")


def _words(element: Element) -> str:
    inner = (_inline(each) + (each.tail or "") for each in element)
    return (element.text or "") + "".join(inner)


def _inline(element: Element) -> str:
    if _name(element) not in _CODES:
        return _words(element)
    is_break = element.get("type") == "lb" or _BREAK.search(element.text or "")
    return " " if is_break else ""


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]

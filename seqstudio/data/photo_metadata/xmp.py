"""XMP packets: reading and setting a few properties, with all the others left as they are."""

import re
from collections.abc import Iterator, Mapping, Sequence

from lxml import etree

_PREFIXES = {
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/": "Iptc4xmpCore",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
}
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"

DESCRIPTION = "{http://purl.org/dc/elements/1.1/}description"
SUBJECT = "{http://purl.org/dc/elements/1.1/}subject"
ALT_TEXT = "{http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/}AltTextAccessibility"
SIDECAR_FOR = "{http://ns.adobe.com/photoshop/1.0/}SidecarForExtension"
IMAGE_DESCRIPTION = "{http://ns.adobe.com/tiff/1.0/}ImageDescription"
USER_COMMENT = "{http://ns.adobe.com/exif/1.0/}UserComment"
KEYWORD_COPIES = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
    "{http://ns.microsoft.com/photo/1.0/}LastKeywordXMP": "/",
    "{http://ns.microsoft.com/photo/1.0}LastKeywordXMP": "/",
}
"""Where programs keep keywords a second time, and what stands between a keyword's levels."""
DEFAULT = "x-default"

_EMPTY = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TRAILER = re.compile(rb"<\?xpacket end=[^>]*>")
_DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'


def storable(text: str) -> str:
    """A text without the characters that XML cannot hold, or space around it."""
    return _NOT_XML.sub(" ", text).replace("\r\n", "\n").strip()


class Packet:
    """An XMP packet. Content that is not XMP raises `ValueError`; none gives an empty packet."""

    def __init__(self, content: bytes = b"") -> None:
        if b"\0" not in content[:4]:  # Zeros and spaces are padding, unless this is UTF-16.
            content = content.strip(b"\0 \t\r\n")
        if trailer := _TRAILER.search(content):
            content = content[: trailer.end()]
        # A depth map in one attribute can pass the parser's usual limit of 10 MB.
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._root = etree.fromstring(content if content.strip(b"\0") else _EMPTY, parser)
        except etree.XMLSyntaxError as error:
            raise ValueError(str(error)) from error
        found = list(self._root.iter(f"{_RDF}RDF"))
        if not found or self._root.getroottree().docinfo.doctype:
            raise ValueError("This XML is not XMP.")
        self._rdf = found[0]
        self._has_declaration = content.startswith(b"<?xml")

    def to_bytes(self) -> bytes:
        before = reversed(list(self._root.itersiblings(preceding=True)))
        nodes = [*before, self._root, *self._root.itersiblings()]
        lines = (etree.tostring(node, encoding="unicode").encode() for node in nodes)
        return _DECLARATION * self._has_declaration + b"\n".join(lines)

    def has(self, name: str) -> bool:
        return any(name in each.attrib or each.find(name) is not None for each in self._subjects())

    def items(self, name: str) -> list[str]:
        """The texts of a property, whether it is a list or has one value."""
        return [text for _, text in self._values(name)]

    def alternatives(self, name: str) -> dict[str, str]:
        """The texts of a property by language, with the default first."""
        found: dict[str, str] = {}
        for language, text in self._values(name):
            found.setdefault(language, text)
        return {DEFAULT: next(iter(found.values()))} | found if found else {}

    def set_text(self, name: str, text: str) -> None:
        self._emptied(name).text = text

    def set_items(self, name: str, items: Sequence[str]) -> None:
        if self.items(name) == list(items) and self.has(name):
            return
        is_ordered = any(s.find(f"{name}/{_RDF}Seq") is not None for s in self._subjects())
        array = etree.SubElement(self._emptied(name), _RDF + ("Seq" if is_ordered else "Bag"))
        for text in items:
            etree.SubElement(array, f"{_RDF}li").text = text
        etree.indent(array.getparent(), " ", level=3)

    def set_alternatives(self, name: str, texts: Mapping[str, str]) -> None:
        if self.alternatives(name) == texts:
            return
        array = etree.SubElement(self._emptied(name), f"{_RDF}Alt")
        for language, text in texts.items():
            etree.SubElement(array, f"{_RDF}li", {_LANGUAGE: language}).text = text
        etree.indent(array.getparent(), " ", level=3)

    def remove(self, name: str) -> None:
        for subject in self._subjects():
            subject.attrib.pop(name, None)
            for element in subject.findall(name):
                subject.remove(element)

    def _subjects(self) -> list[etree._Element]:
        """The descriptions of the photo itself, and not those nested in a property."""
        return list(self._rdf.iterchildren(etree.Element))

    def _values(self, name: str) -> Iterator[tuple[str, str]]:
        for subject in self._subjects():
            if text := subject.get(name, "").strip():
                yield DEFAULT, text
            for element in subject.iterchildren(name):
                for item in element.findall(f"*/{_RDF}li") or [element]:
                    # A value with qualifiers is one level down.
                    value = next(item.iter(f"{_RDF}value"), item)
                    if text := "".join(value.itertext()).strip():
                        language = item.get(_LANGUAGE) or DEFAULT
                        yield DEFAULT if language.lower() == DEFAULT else language, text

    def _emptied(self, name: str) -> etree._Element:
        """A new element for a property, in place of any that it had."""
        namespace, subjects = etree.QName(name).namespace, self._subjects()
        for subject in subjects:
            subject.attrib.pop(name, None)
        old = [element for subject in subjects for element in subject.findall(name)]
        if old:
            for element in old[1:]:
                element.getparent().remove(element)
            old[0].clear(keep_tail=True)
            return old[0]
        holder = next((each for each in subjects if namespace in each.nsmap.values()), None)
        if holder is None:
            # All the descriptions in a packet must be about the same thing.
            about = (
                subjects[0].get(f"{_RDF}about", subjects[0].get("about", "")) if subjects else ""
            )
            holder = _append(self._rdf, f"{_RDF}Description", 2, {_PREFIXES[namespace]: namespace})
            holder.set(f"{_RDF}about", about)
        return _append(holder, name, 3)


def _append(
    parent: etree._Element, name: str, depth: int, prefixes: Mapping[str, str] | None = None
) -> etree._Element:
    """A new last child, on a line of its own."""
    if len(parent):
        parent[-1].tail = "\n" + " " * depth
    else:
        parent.text = "\n" + " " * depth
    child = etree.SubElement(parent, name, nsmap=prefixes)
    child.tail = "\n" + " " * (depth - 1)
    return child

"""Merging new metadata with what a photo has: what would be lost, and what each place gets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from seqstudio.data.photo_metadata import iptc, tiff, xmp
from seqstudio.data.photo_metadata.blocks import CannotEmbedError, Changes
from seqstudio.data.photo_metadata.filler import is_exif_filler, is_filler
from seqstudio.data.photo_metadata.history import ExportHistory, is_among
from seqstudio.data.photo_metadata.reader import (
    COMMENT_TAGS,
    Found,
    Sources,
    distinct,
    folded,
    same_text,
    xmp_caption,
)

PROPERTIES = (xmp.DESCRIPTION, xmp.ALT_TEXT, xmp.SUBJECT)


@dataclass(frozen=True)
class NewMetadata:
    """What to write. An empty caption or alt text leaves the photo's own."""

    caption: str = ""
    alt_text: str = ""
    keywords: tuple[str, ...] = ()
    translations: Mapping[str, str] = field(default_factory=dict)
    """Of the caption, by language code."""
    removed_keywords: tuple[str, ...] = ()
    alt_translations: Mapping[str, str] = field(default_factory=dict)
    history: ExportHistory = field(default_factory=ExportHistory)
    """What was written before, which is brought up to date without a conflict."""


class Merger:
    """New metadata, beside all that a photo has."""

    def __init__(self, sources: Sources, new: NewMetadata) -> None:
        self.sources = sources
        self._caption, self._alt_text = xmp.storable(new.caption), xmp.storable(new.alt_text)
        self._new, self._history = new, new.history
        self._texts = {
            xmp.DESCRIPTION: (self._caption, _storable(new.translations)),
            xmp.ALT_TEXT: (self._alt_text, _storable(new.alt_translations)),
        }
        self._ours = set(map(folded, new.history.keywords))
        outdated = self._ours - set(map(folded, new.keywords))
        self._removed = set(map(folded, new.removed_keywords)) | outdated
        self._keywords = [*sources.keywords(), *new.keywords]
        # Read now, as `update` changes the sidecars' packets.
        self._shown = {name: sources.alternatives(name) for name in (xmp.DESCRIPTION, xmp.ALT_TEXT)}
        inside = sources.embedded_captions() or list(Sources(sources.blocks).captions())[:1]
        self.replaced_inside = self._others(inside)
        """The captions in the photo itself that differ from the new one."""

    def conflict(self, embeds: bool) -> str:
        """The first thing that would be replaced, hidden or removed, in words."""
        sources, history = self.sources, self._history
        captions = list(filter(None, [history.existing(list(sources.captions()))]))
        for file, packet in sources.beside.items():
            found = xmp_caption(packet, xmp.DESCRIPTION, file.name)
            captions += [each for each in found if not history.wrote(each.text)]
        inside = [each for each in self.replaced_inside if not history.is_ours(each.text)]
        if others := self._others(captions) + inside * embeds:
            return f"another caption in {others[0].origin}"
        if self._lost(xmp.ALT_TEXT, embeds):
            return "other alt text"
        # The caption itself has passed above, and some programs repeat it under its language.
        lost = self._lost(xmp.DESCRIPTION, embeds)
        if any(not is_filler(text) and not history.wrote(text) for text in lost):
            return "another translation"
        keywords = [*sources.keywords(), *sources.embedded_keywords() * embeds]
        is_lost = not (self._removed - self._ours).isdisjoint(map(folded, keywords))
        return "a keyword that you removed" if is_lost else ""

    def history_after(self, embeds: bool) -> ExportHistory:
        """The history once this is written. Ask before `update` changes the packets."""
        sources, before = self.sources, self._history
        packets = *sources.beside.values(), *sources.embedded
        present = [t for p in packets for name in self._texts for t in p.items(name)]
        texts = [t for _, translations in self._texts.values() for t in translations.values()]
        added = [text for text in texts if not is_among(text, present)]
        if self._alt_text and not is_among(self._alt_text, self._shown[xmp.ALT_TEXT].values()):
            added.append(self._alt_text)
        inside = set(map(folded, sources.embedded_keywords()))
        had = inside | set(map(folded, sources.keywords()))
        keywords = [
            k for k in self._new.keywords if folded(k) in self._ours or folded(k) not in had
        ]
        keywords += [k for k in before.keywords if not embeds and folded(k) in inside]
        return replace(
            before.with_captions([self._caption], (found.text for found in sources.captions())),
            texts=tuple(dict.fromkeys((*before.texts, *added))),
            keywords=distinct(keywords),
        )

    def update(self, packet: xmp.Packet, more_keywords: Iterable[str] = ()) -> bool:
        """Put the new metadata into a packet, and return whether that changed it."""
        before = packet.to_bytes()
        for name, (text, translations) in self._texts.items():
            self._set_texts(packet, name, text, translations)
        if not self._alt_text and all(map(self._history.added, packet.items(xmp.ALT_TEXT))):
            packet.remove(xmp.ALT_TEXT)
        present = packet.items(xmp.SUBJECT)
        known = set(map(folded, present))
        added = [k for k in distinct([*more_keywords, *self._keywords]) if folded(k) not in known]
        # An empty list in a sidecar says that the photo's own keywords were removed.
        if present or added:
            kept = [keyword for keyword in present + added if not self._is_removed(keyword)]
            packet.set_items(xmp.SUBJECT, kept)
        for name, separator in xmp.KEYWORD_COPIES.items():
            paths = packet.items(name)
            kept = [path for path in paths if not self._is_removed(path.split(separator)[-1])]
            if kept != paths:
                packet.set_items(name, kept)
        if self._is_stale(packet.alternatives(xmp.IMAGE_DESCRIPTION).get(xmp.DEFAULT, "")):
            packet.set_alternatives(xmp.IMAGE_DESCRIPTION, {xmp.DEFAULT: self._caption})
        return packet.to_bytes() != before

    def embedded_changes(self) -> Changes | None:
        """The changes to the photo's own blocks, or None if it needs none.

        EXIF, IPTC and PNG text change only where they would contradict the XMP.
        """
        blocks, packet = self.sources.blocks, xmp.Packet(self.sources.blocks.xmp)
        if any(each.has(name) for each in self.sources.embedded[1:] for name in PROPERTIES):
            raise CannotEmbedError("the caption or keywords are in extended XMP")
        is_changed = self.update(packet, self.sources.embedded_keywords())

        replaced = [found.text for found in self.replaced_inside]
        exif = {tag: self._caption for tag in COMMENT_TAGS if blocks.exif.get(tag) in replaced}
        if self._is_stale(blocks.exif.get(tiff.IMAGE_DESCRIPTION, "")):
            exif[tiff.IMAGE_DESCRIPTION] = self._caption
        tags = blocks.exif.get(tiff.XP_KEYWORDS, "").split(";")
        if any(map(self._is_removed, tags)):
            exif[tiff.XP_KEYWORDS] = ";".join(tag for tag in tags if not self._is_removed(tag))

        records = iptc.without_keywords(blocks.iptc, self._is_removed)
        if replaced and not all(map(is_filler, iptc.texts(records, iptc.CAPTION))):
            records = iptc.with_caption(records, self._caption)
        new_iptc = None if records == blocks.iptc else records
        description = self._caption if self._is_stale(blocks.png_description) else None
        if is_changed or exif or new_iptc is not None or description:
            return Changes(packet.to_bytes(), exif, new_iptc, description)
        return None

    def _set_texts(
        self, packet: xmp.Packet, name: str, text: str, translations: Mapping[str, str]
    ) -> None:
        """Set a text in its languages. Translations of another text go with it."""
        if not text:
            return
        texts = {xmp.DEFAULT: text}
        for old in (self._shown[name], packet.alternatives(name)):
            if any(same_text(each, text) for each in old.values()):
                texts |= old
        for code, wanted in {xmp.DEFAULT: text, **translations}.items():
            spelled = next((each for each in texts if each.lower() == code.lower()), code)
            if not same_text(texts.get(spelled, ""), wanted):
                texts[spelled] = wanted
        packet.set_alternatives(name, texts)

    def _lost(self, name: str, embeds: bool) -> list[str]:
        """The texts of a property, in any language, that would go and that no export added."""
        text, translations = self._texts[name]
        wanted = {code.lower(): each for code, each in {xmp.DEFAULT: text, **translations}.items()}
        packets = *self.sources.beside.values(), *self.sources.embedded * embeds
        lost: list[str] = []
        for old in (self._shown[name], *(each.alternatives(name) for each in packets)):
            stays = is_among(text, old.values())
            for code, each in old.items():
                if not same_text(each, wanted.get(code.lower(), each if stays else "")):
                    lost.append(each)
        return [each for each in lost if text and not self._history.added(each)]

    def _others(self, captions: Iterable[Found]) -> list[Found]:
        return [f for f in captions if self._caption and not same_text(f.text, self._caption)]

    def _is_stale(self, text: str) -> bool:
        return not is_exif_filler(text) and bool(self._others([Found(text, "")]))

    def _is_removed(self, keyword: str) -> bool:
        return folded(keyword) in self._removed


def _storable(translations: Mapping[str, str]) -> dict[str, str]:
    return {code: text for code, each in translations.items() if (text := xmp.storable(each))}

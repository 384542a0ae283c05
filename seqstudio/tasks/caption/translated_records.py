"""Records for export with their caption and alt text in another language too."""

from collections.abc import Mapping

from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.store import Photo
from seqstudio.tasks.caption.translations import CaptionTranslation, translation_summary


class RecordTranslation:
    """The texts of an export that need translating, and what their translations add to it."""

    def __init__(self, language: str, originals: Mapping[Photo, Entry | CaptionRecord]) -> None:
        self._language = language
        self._originals = {p: (e.caption.strip(), e.alt_text.strip()) for p, e in originals.items()}
        self.texts: dict[Photo, str] = {}
        """What to give `translate_captions`."""
        for photo, (caption, alt_text) in self._originals.items():
            self.texts[photo] = caption
            if alt_text.rstrip(".").casefold() != caption.rstrip(".").casefold():
                self.texts[_alt_text_key(photo)] = alt_text

    def add_to(
        self, records: dict[Photo, CaptionRecord], found: Mapping[Photo, CaptionTranslation]
    ) -> str:
        """Put the translations into the records, and return what must be said of them."""
        for photo, record in records.items():
            # A caption that has changed since the export began has no translation yet.
            if self._originals.get(photo) != (record.caption, record.alt_text):
                continue
            key = _alt_text_key(photo)
            caption = found.get(photo, CaptionTranslation(""))
            alt_text = found.get(key, CaptionTranslation("")) if key in self.texts else caption
            doubts = (each.doubt for each in (caption, alt_text) if each.exported and each.doubt)
            records[photo] = record._replace(
                translations=self._by_language(caption.exported),
                alt_translations=self._by_language(alt_text.exported),
                translation_doubts=self._by_language("; ".join(dict.fromkeys(doubts))),
            )
        return translation_summary(found.values())

    def _by_language(self, text: str) -> dict[str, str]:
        return {self._language: text} if text else {}


def _alt_text_key(photo: Photo) -> Photo:
    """A key that is no photo's, so that a corrected caption is not taken for the alt text."""
    return Photo(photo.path / "alt text", "")

"""Captions in other languages: the models' translations, and the user's corrections of them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import NamedTuple, Protocol

from seqstudio.core.database import Database
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.tasks.caption.store import Photo

# A correction is kept with the caption that it translates, so a new caption replaces none.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS made (
    language TEXT, caption TEXT, maker TEXT, text TEXT, doubt TEXT,
    PRIMARY KEY (language, caption));
CREATE TABLE IF NOT EXISTS corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB, digest TEXT, language TEXT, caption TEXT, text TEXT);
CREATE INDEX IF NOT EXISTS corrections_by_path ON corrections (path);
CREATE INDEX IF NOT EXISTS corrections_by_digest ON corrections (digest);
"""


class Translator(Protocol):
    """What translates captions. The window and the command give Translate's `TextTranslator`."""

    target: str

    def key(self, text: str, monitor: Monitor) -> str:
        """What changes whenever the text's translation may. Empty if no model translates it."""

    def translate(self, texts: Iterable[str], monitor: Monitor) -> Iterator[tuple[str, str, str]]:
        """Each text with its translation, which may be empty, and the doubt about that."""


class CaptionTranslation(NamedTuple):
    """A photo's caption in another language."""

    text: str
    doubt: str = ""
    """Why it is probably wrong, or why there is none, as a phrase."""
    corrected: bool = False
    stale: bool = False
    """Whether the user wrote it for an earlier caption."""

    @property
    def exported(self) -> str:
        """The text, unless it may no longer say what the caption does."""
        return "" if self.stale else self.text.strip()

    @property
    def problem(self) -> str:
        """Why a person should look at it. Empty if nothing is amiss."""
        if self.stale:
            return "Your translation is of an earlier caption."
        verdict = "The translation may be wrong" if self.text else "It was not translated"
        return f"{verdict}: {self.doubt}." if self.doubt else ""


class TranslationStore(Database):
    """The database of translated captions."""

    file_name, contents, version, schema = "translations.sqlite", "translations", 1, _SCHEMA

    def made(self, language: str, caption: str, maker: str) -> CaptionTranslation | None:
        query = "SELECT text, doubt FROM made WHERE language = ? AND caption = ? AND maker = ?"
        with self._transaction() as database:
            found = database.execute(query, (language, caption, maker)).fetchone()
        return CaptionTranslation(*found) if found else None

    def last_made(self, language: str, caption: str) -> CaptionTranslation | None:
        """The caption's latest translation by any model."""
        query = "SELECT text, doubt FROM made WHERE language = ? AND caption = ?"
        with self._transaction() as database:
            found = database.execute(query, (language, caption)).fetchone()
        return CaptionTranslation(*found) if found else None

    def save_made(self, language: str, caption: str, maker: str, text: str, doubt: str) -> None:
        with self._transaction() as database:
            row = language, caption, maker, text, doubt
            database.execute("REPLACE INTO made VALUES (?, ?, ?, ?, ?)", row)

    def correction(self, photo: Photo, language: str, caption: str) -> CaptionTranslation | None:
        """The user's translation of this caption; or else, as stale, that of an earlier one."""
        history = self._history(photo, language)
        own = [row for row in history if row[0] == caption]
        translated, text = next(iter(own + history), ("", None))
        if text is None:
            return None
        return CaptionTranslation(text, corrected=True, stale=translated != caption)

    def own_translations(self, photo: Photo, language: str) -> list[str]:
        """All that the user has written for this photo in that language, the newest first."""
        texts = (text for _, text in self._history(photo, language) if text and text.strip())
        return list(dict.fromkeys(texts))

    def correct(
        self, photo: Photo, language: str, caption: str, text: str | None, draft: int | None = None
    ) -> int:
        """Store the user's translation, or None for the model's, and return the entry's number.

        Earlier ones are kept, but for the entry `draft`: the text as it was a keystroke ago.
        """
        row = os.fsencode(photo.path.resolve()), photo.digest, language, caption, text
        with self._transaction() as database:
            database.execute("DELETE FROM corrections WHERE id = ?", (draft,))
            query = "INSERT INTO corrections VALUES (NULL, ?, ?, ?, ?, ?)"
            return database.execute(query, row).lastrowid or 0

    def _history(self, photo: Photo, language: str) -> list[tuple[str, str | None]]:
        """The captions and translations at the photo's path, then those from before a move."""
        query = """
            SELECT caption, text FROM corrections
            WHERE (path = :path OR (digest = :digest AND digest != '')) AND language = :language
            ORDER BY path = :path DESC, id DESC
        """
        path = os.fsencode(photo.path.resolve())
        values = {"path": path, "digest": photo.digest, "language": language}
        with self._transaction() as database:
            return database.execute(query, values).fetchall()


def translate_captions(
    captions: Mapping[Photo, str], translator: Translator, monitor: Monitor
) -> dict[Photo, CaptionTranslation]:
    """Each caption's translation: the user's, or else the model's, which is kept as it is made."""
    language = translator.target
    captions = {photo: text.strip() for photo, text in captions.items() if text.strip()}
    with closing(TranslationStore()) as store:
        own, made, makers = {}, {}, {}
        for photo in monitor.track(list(captions), "Looking for earlier translations"):
            caption = captions[photo]
            own[photo] = store.correction(photo, language, caption)
            if not own[photo] and caption not in makers:
                makers[caption] = translator.key(caption, monitor)
                if found := store.made(language, caption, makers[caption]):
                    made[caption] = found
        new = [caption for caption in makers if caption not in made]
        for caption, text, doubt in translator.translate(new, monitor):
            made[caption] = CaptionTranslation(text, doubt)
            if makers[caption]:
                store.save_made(language, caption, makers[caption], text, doubt)
    return {photo: own[photo] or made[text] for photo, text in captions.items()}


def stored_translations(
    captions: Mapping[Photo, str], language: str, monitor: Monitor
) -> dict[Photo, CaptionTranslation]:
    """The translations that there are already, the user's before the model's."""
    found = {}
    with closing(TranslationStore()) as store:
        for photo, text in captions.items():
            monitor.check()
            if caption := text.strip():
                own = store.correction(photo, language, caption)
                if translation := own or store.last_made(language, caption):
                    found[photo] = translation
    return found


def translation_summary(translations: Iterable[CaptionTranslation]) -> str:
    """What an export must say of its translations. Empty if nothing is amiss."""
    every, parts = list(translations), []
    if doubtful := sum(bool(each.text and each.doubt) for each in every):
        parts.append(f"{doubtful:,} of {counted(len(every), 'translation')} may be wrong.")
    if stale := sum(each.stale for each in every):
        parts.append(
            f"Left out {counted(stale, 'translation')} that you wrote for an earlier caption."
        )
    if reasons := [each.doubt for each in every if each.doubt and not each.text]:
        parts.append(f"{counted(len(reasons), 'caption')} could not be translated: {reasons[0]}.")
    return " ".join(parts)

"""The texts that have been on the Translate page, with their translations and edits."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.database import Database
from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Document
from seqstudio.data.documents.reader import open_document, text_document
from seqstudio.data.languages import Pair
from seqstudio.tasks.translate.segments import Translation

PieceKey = tuple[str, int]
"""A sentence, or layout after its sentence, and how often that came earlier in the text."""

_SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS drafts (
    id INTEGER PRIMARY KEY AUTOINCREMENT, revision INTEGER, used INTEGER, origin INTEGER,
    digest TEXT, source TEXT, target TEXT, path BLOB, suffix TEXT, encoding TEXT, title TEXT);
CREATE TABLE IF NOT EXISTS texts (
    draft INTEGER PRIMARY KEY REFERENCES drafts ON DELETE CASCADE, text TEXT, file BLOB);
CREATE TABLE IF NOT EXISTS edits (
    draft INTEGER REFERENCES drafts ON DELETE CASCADE, source TEXT, target TEXT,
    piece TEXT, occurrence INTEGER, text TEXT, shared INTEGER, origin TEXT, doubt TEXT,
    PRIMARY KEY (draft, source, target, piece, occurrence));
CREATE TABLE IF NOT EXISTS translations (
    draft INTEGER REFERENCES drafts ON DELETE CASCADE, sentence TEXT, model TEXT,
    text TEXT, doubt TEXT, PRIMARY KEY (draft, sentence));
"""
_NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM drafts)"
_MAX_MB, _TITLE_CHARACTERS = 5, 48


class Edit(NamedTuple):
    """Exactly what was typed over a piece of one text's translation."""

    text: str
    shared: bool = False
    """Whether it is part of what replaced several sentences at once."""
    origin: str = ""
    """The sentence that it translates, if a new order has made that another than its piece's."""
    doubt: str = ""


@dataclass
class Draft:
    """A text to translate, typed or opened."""

    text: str = ""
    languages: Pair = ("", "")
    """As chosen. The source is empty where it is detected."""
    path: Path | None = None
    suffix: str = ""
    encoding: str = ""
    file: bytes | None = None
    """The whole file, where the text is not all of it. Such a text cannot be edited."""
    origin: int = 0
    """The draft whose translation this began as, by a swap."""
    id: int = 0
    revision: int = 0
    """How often the text has been changed."""
    opened: Document | None = field(default=None, repr=False)

    def document(self) -> Document:
        """The document to translate. It needs nothing of the file that was opened."""
        if self.file is None:
            opened = self.opened
            unchanged = opened and opened.text == self.text
            return opened if opened and unchanged else text_document(self.text, self.suffix)
        if not self.opened:
            assert self.path
            with tempfile.TemporaryDirectory() as folder:
                (copy := Path(folder, self.path.name)).write_bytes(self.file)
                self.opened = open_document(copy, self.encoding, [])
        return self.opened


class DraftStore(Database):
    """The database of drafts."""

    file_name, contents, version, schema = "drafts.sqlite", "texts", 1, _SCHEMA

    def recent(self) -> list[tuple[int, str, Pair]]:
        """Each draft's id, title and languages, the last used first."""
        query = "SELECT id, title, source, target FROM drafts ORDER BY used DESC"
        with self._transaction() as database:
            return [(row[0], row[1], row[2:]) for row in database.execute(query)]

    def load(self, number: int) -> Draft | None:
        query = """
            SELECT text, source, target, path, suffix, encoding, file, origin, id, revision
            FROM drafts JOIN texts ON draft = id WHERE id = ?
        """
        with self._transaction() as database:
            if not (row := database.execute(query, (number,)).fetchone()):
                return None
        return Draft(row[0], row[1:3], Path(os.fsdecode(row[3])) if row[3] else None, *row[4:])

    def add(self, draft: Draft) -> Draft:
        """Store a new draft or, if the same was begun before, give that one with its edits.

        A swapped text comes back even if it has been changed since. A file does not.
        """
        query = """
            SELECT id FROM drafts WHERE digest = ? AND origin = ? AND (origin OR NOT revision)
        """
        with self._transaction() as database:
            found = database.execute(query, (_digest(draft), draft.origin)).fetchone()
        if found and (earlier := self.load(found[0])):
            earlier.opened, earlier.languages = draft.opened, draft.languages
            return earlier
        self._insert(draft)
        return draft

    def save_text(self, draft: Draft) -> None:
        """Store a changed text. If another window has changed it too, both versions are kept."""
        query = f"""
            UPDATE drafts SET revision = revision + 1, used = {_NEXT_USE}, origin = ?, path = ?,
                suffix = ?, title = ? WHERE id = ? AND revision = ?
        """
        values = draft.origin, _path(draft), draft.suffix, _title(draft), draft.id, draft.revision
        with self._transaction() as database:
            if database.execute(query, values).rowcount:
                database.execute(
                    "UPDATE texts SET text = ? WHERE draft = ?", (draft.text, draft.id)
                )
                draft.revision += 1
                return
        shared, draft.revision = draft.id, 1
        self._insert(draft)
        with self._transaction() as database:
            database.execute(
                "INSERT INTO edits SELECT ?, source, target, piece, occurrence, text, shared, "
                "origin, doubt FROM edits WHERE draft = ?",
                (draft.id, shared),
            )

    def mark_used(self, draft: Draft) -> None:
        """Make it the draft that the next launch shows, and store its languages."""
        query = f"""
            UPDATE drafts SET used = {_NEXT_USE}, source = ?, target = ?, origin = ? WHERE id = ?
        """
        with self._transaction() as database:
            database.execute(query, (*draft.languages, draft.origin, draft.id))

    def remove(self, numbers: Iterable[int]) -> None:
        with self._transaction() as database:
            database.executemany("DELETE FROM drafts WHERE id = ?", ((each,) for each in numbers))

    def has_edits(self, number: int) -> bool:
        with self._transaction() as database:
            return any(database.execute("SELECT 1 FROM edits WHERE draft = ? LIMIT 1", (number,)))

    def edits(self, number: int, languages: Pair) -> dict[PieceKey, Edit]:
        """What the user has typed over each piece of a draft's translation."""
        query = """
            SELECT piece, occurrence, text, shared, origin, doubt FROM edits
            WHERE draft = ? AND source = ? AND target = ?
        """
        with self._transaction() as database:
            rows = database.execute(query, (number, *languages))
            return {row[:2]: Edit(row[2], bool(row[3]), *row[4:]) for row in rows}

    def save_edits(
        self, number: int, languages: Pair, changes: Mapping[PieceKey, Edit | None]
    ) -> None:
        """Store edits, and remove those that are given None."""
        place = number, *languages
        with self._transaction() as database:
            if not any(database.execute("SELECT 1 FROM drafts WHERE id = ?", (number,))):
                return  # Another window has forgotten it.
            database.executemany(
                "REPLACE INTO edits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (place + key + edit for key, edit in changes.items() if edit),
            )
            database.executemany(
                "DELETE FROM edits "
                "WHERE (draft, source, target, piece, occurrence) = (?, ?, ?, ?, ?)",
                (place + key for key, edit in changes.items() if not edit),
            )

    def translations(self, number: int, model_key: str) -> dict[str, Translation]:
        """What a model has made of a draft's sentences."""
        query = "SELECT sentence, text, doubt FROM translations WHERE draft = ? AND model = ?"
        with self._transaction() as database:
            rows = database.execute(query, (number, model_key))
            return {sentence: Translation(text, doubt) for sentence, text, doubt in rows}

    def save_translations(
        self, number: int, model_key: str, translations: Mapping[str, Translation]
    ) -> None:
        rows = [(s, model_key, each.text, each.doubt, number) for s, each in translations.items()]
        with self._transaction() as database:
            database.executemany(
                "REPLACE INTO translations SELECT id, ?, ?, ?, ? FROM drafts WHERE id = ?", rows
            )

    def keep_translations(self, number: int, sentences: set[str]) -> None:
        """Forget those of the sentences that the draft no longer holds."""
        with self._transaction() as database:
            stored = database.execute(
                "SELECT sentence FROM translations WHERE draft = ?", (number,)
            )
            gone = [(number, sentence) for (sentence,) in stored if sentence not in sentences]
            database.executemany("DELETE FROM translations WHERE draft = ? AND sentence = ?", gone)

    def _insert(self, draft: Draft) -> None:
        query = f"INSERT INTO drafts VALUES (NULL, ?, {_NEXT_USE}, ?, ?, ?, ?, ?, ?, ?, ?)"
        values = (
            *(draft.revision, draft.origin, _digest(draft), *draft.languages),
            *(_path(draft), draft.suffix, draft.encoding, _title(draft)),
        )
        with self._transaction() as database:
            number = database.execute(query, values).lastrowid or 0
            database.execute("INSERT INTO texts VALUES (?, ?, ?)", (number, draft.text, draft.file))
        draft.id = number


def require_length(text: str, name: str) -> None:
    """Refuse a text that is too long for the window."""
    if len(text) > _MAX_MB * 1e6:
        raise UserError(f"{name} is past the limit of {_MAX_MB} MB of text. Use a part of it.")


def _path(draft: Draft) -> bytes:
    return os.fsencode(draft.path or "")


def _digest(draft: Draft) -> str:
    digest = hashlib.sha256(_path(draft) + b"\0" + draft.text.encode())
    digest.update(draft.file or b"")
    return digest.hexdigest()


def _title(draft: Draft) -> str:
    if draft.path:
        return draft.path.name.encode(errors="replace").decode()
    opening = " ".join(draft.text[: 20 * _TITLE_CHARACTERS].split())
    return opening[:_TITLE_CHARACTERS] + "…" * (len(opening) > _TITLE_CHARACTERS)

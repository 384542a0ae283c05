"""The translation memory: the user's corrections, and those that fit a similar sentence."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from seqstudio.core.database import Database
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.languages import Pair, direction
from seqstudio.data.text import tidy
from seqstudio.data.tmx import read_tmx, write_tmx

_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    source TEXT, target TEXT, text TEXT, translation TEXT, PRIMARY KEY (source, target, text));
"""
_WHERE = "WHERE source = ? AND target = ? AND text = ?"
_MIN_SIMILARITY = 70
_TAG = re.compile(r"</?[a-z]+\d*/?>")
_NUMBER = re.compile(r"\d+(?:[.,:\xa0\u202f]\d+)*")
_TOKEN = re.compile(r"\w+(?:[.,:'’-]\w+)*|\S")


class ImportResult(NamedTuple):
    """What an import did with a file's entries."""

    added: int
    same: int
    conflicts: dict[str, str]
    """The file's translations that were not taken, as the user has another."""

    def describe(self, noun: str) -> str:
        parts = [f"Added {counted(self.added, noun)}."]
        if self.same:
            parts.append(f"You already had {self.same:,}.")
        if self.conflicts:
            parts.append(f"For {len(self.conflicts):,} you have another translation, which stays.")
        return " ".join(parts)


class PairStore(Database):
    """Texts with their translations, for each pair of languages."""

    version, schema = 1, _SCHEMA

    def entries(self, languages: Pair) -> dict[str, str]:
        """The oldest first."""
        query = "SELECT * FROM entries WHERE source = ? AND target = ? ORDER BY rowid"
        with self._transaction() as database:
            return {row[2]: row[3] for row in database.execute(query, languages)}

    def get(self, languages: Pair, text: str) -> str | None:
        query = f"SELECT translation FROM entries {_WHERE}"
        with self._transaction() as database:
            found = database.execute(query, (*languages, text)).fetchone()
        return found[0] if found else None

    def save(self, languages: Pair, changes: Mapping[str, str | None]) -> None:
        """Store translations, and remove the entries that are given None."""
        kept = [(*languages, *each) for each in changes.items() if each[1] is not None]
        gone = [(*languages, text) for text, translation in changes.items() if translation is None]
        with self._transaction() as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?)", kept)
            database.executemany(f"DELETE FROM entries {_WHERE}", gone)

    def merge(self, languages: Pair, incoming: Mapping[str, str]) -> ImportResult:
        """Add entries, and leave those that are there as they are."""
        query = "INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)"
        with self._transaction() as database:
            added = database.executemany(query, ((*languages, *e) for e in incoming.items()))
        stored = self.entries(languages)
        conflicts = {text: new for text, new in incoming.items() if stored.get(text, new) != new}
        count = max(added.rowcount, 0)
        return ImportResult(count, len(incoming) - count - len(conflicts), conflicts)


class CorrectionStore(PairStore):
    """The database of corrected sentences."""

    file_name, contents = "corrections.sqlite", "corrections"


def corrections_for(source: str, target: str) -> Mapping[str, str]:
    """The user's translation of each sentence that they have corrected, in this direction."""
    with closing(CorrectionStore()) as store:
        return store.entries((source, target))


def one_line(text: str) -> str:
    """A typed text with single spaces. No-break spaces, which French needs, stay."""
    return re.sub(r"[^\S\xa0\u202f]+", " ", text).strip()


def read_corrections(
    path: Path, languages: Pair, encoding: str, monitor: Monitor
) -> dict[str, str]:
    """A TMX file's sentences in this direction. Of two translations, the later one is kept."""
    repairs: list[str] = []
    pairs, _ = read_tmx(path, encoding, languages, repairs, monitor)
    # A sentence is looked up as documents give it, with every kind of space made ordinary.
    sides = [(" ".join(source.split()), one_line(target)) for source, target in pairs]
    whole = [
        (unicodedata.normalize("NFC", source), target)
        for source, target in sides
        if tidy(source) and tidy(target)
    ]
    if not (found := dict(whole)):
        raise UserError(f"{path.name} has no sentences from {direction(*languages)}.")
    if halves := len(pairs) - len(whole):
        repairs.append(f"Left out {counted(halves, 'unit')} without both languages.")
    if rivals := len(set(whole)) - len(found):
        repairs.append(f"Left out {counted(rivals, 'translation')} that a later one replaces.")
    monitor.notice(*repairs)
    return found


def export_corrections(path: Path, languages: Pair, monitor: Monitor) -> None:
    """Write this direction's corrections as TMX."""
    write_tmx(path, corrections_for(*languages).items(), languages, monitor)


def training_pairs(languages: Pair) -> list[Pair]:
    """This direction's corrections as a model meets sentences: without a subtitle's tags."""
    pairs = corrections_for(*languages).items()
    return [(_TAG.sub("", sentence), _TAG.sub("", own)) for sentence, own in pairs]


def most_similar(sentence: str, corrected: Sequence[str]) -> str:
    """The corrected sentence that is most like this one, or empty if none is close."""
    from rapidfuzz import fuzz, process

    found = process.extractOne(sentence, corrected, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY)
    return found[0] if found else ""


def differences(old: str, new: str) -> list[tuple[str, str]]:
    """Each run of words that differs between two sentences, as it was and as it is."""
    from rapidfuzz.distance import Levenshtein

    before, after = (list(_TOKEN.finditer(_TAG.sub("", text))) for text in (old, new))
    runs: list[list[int]] = []
    for step in Levenshtein.opcodes(*([token[0] for token in side] for side in (before, after))):
        if step.tag == "equal":
            continue
        if runs and (runs[-1][1], runs[-1][3]) == (step.src_start, step.dest_start):
            runs[-1][1], runs[-1][3] = step.src_end, step.dest_end
        else:
            runs.append([step.src_start, step.src_end, step.dest_start, step.dest_end])

    def words(tokens: Sequence[re.Match[str]]) -> str:
        return tokens[0].string[tokens[0].start() : tokens[-1].end()] if tokens else ""

    return [(words(before[a:b]), words(after[c:d])) for a, b, c, d in runs]


def adapted(translation: str, old: str, new: str) -> tuple[str, list[tuple[str, str]]]:
    """The translation of `old`, with the numbers and names of `new` where their place is clear.

    With it come the `differences` that could not be carried over.
    """
    changes, left = dict[str, str](), list[tuple[str, str]]()
    tokens = _TOKEN.findall(translation)
    for was, now in differences(old, new):
        change = _carried_over(was, now, translation)
        if change and tokens.count(change[0]) == 1 and change[0] not in changes:
            changes[change[0]] = change[1]
        else:
            left.append((was, now))
    return _TOKEN.sub(lambda token: changes.get(token[0], token[0]), translation), left


def _carried_over(was: str, now: str, translation: str) -> tuple[str, str] | None:
    """A changed number or name, as the translation has it and as it should."""
    if not (_NUMBER.fullmatch(was) and _NUMBER.fullmatch(now)):
        return (was, now) if was.istitle() and now.istitle() else None
    found = [n for n in _NUMBER.findall(translation) if _parts(n)[::2] == _parts(was)[::2]]
    if len(found) != 1:
        return None
    # The separators are written as the user wrote the old number's.
    marks = dict(zip(_parts(was)[1::2], _parts(found[0])[1::2], strict=True))
    if not marks.keys() >= set(_parts(now)[1::2]):
        return None
    return found[0], "".join(marks.get(part, part) for part in _parts(now))


def _parts(number: str) -> list[str]:
    """A number's digits and separators, by turns."""
    return re.split(r"(\D)", number)

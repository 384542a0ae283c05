"""Tests of word vectors: analogy questions, or pairs of words with a similarity."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.files import WORKBOOK_SUFFIXES
from seqstudio.data.grid import read_grid
from seqstudio.data.text import plain, read_text

Row = tuple[int, Sequence[str]]
"""Its line and its cells."""

_MOST_MB = 50
_RATING = re.compile(r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d{1,2})?")
_HEADING = re.compile(r"(word|term|w)[ _]?(1|a)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]\S*")


@dataclass(frozen=True)
class WordTest:
    """A dataset of analogy questions, or of word pairs that are rated for similarity."""

    analogies: Sequence[tuple[str, ...]]
    """A section, then a is to b as c is to d."""
    ratings: Sequence[tuple[str, str, float]]
    repairs: Sequence[str]

    def size(self) -> str:
        return counted(len(self.analogies) + len(self.ratings), "question")

    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.analogies, self.ratings)).encode()).hexdigest()

    def preview(self) -> Preview:
        rows = [[" ".join(map(str, each))] for each in (*self.analogies[:50], *self.ratings[:50])]
        return Preview(self.size(), ["Question"], rows)


def read_word_test(paths: Sequence[Path], encoding: str, monitor: Monitor) -> WordTest:
    """The analogies or the rated pairs in one file."""
    if len(paths) != 1:
        raise UserError("Give one file of analogies, or one of word pairs with their similarity.")
    repairs: list[str] = []
    analogies, ratings, section = {}, {}, ""
    rows = _with_ratings_last(_rows(paths[0], encoding, repairs, monitor))
    # SimLex and others have more columns. The rating is the first that holds numbers.
    numbers = Counter(
        next((i for i in range(2, len(row)) if _RATING.fullmatch(row[i])), 0) for _, row in rows
    )
    rated = numbers.most_common(1)[0][0] if rows else 0
    others = []
    for line, row in rows:
        is_numbered = row[0].isdigit()
        first = 1 if is_numbered and rated > 2 else 0
        words = row[1:] if is_numbered and not rated else row
        if line == rows[0][0] and _HEADING.fullmatch(words[0] if words else ""):
            continue
        if row[0].startswith(":"):
            section = " ".join(row).lstrip(": ")
        elif rated and len(row) > rated and _RATING.fullmatch(row[rated]):
            ratings[line] = row[first], row[first + 1], float(row[rated].replace(",", "."))
        elif not rated and len(words) == 4 and all(map(_WORD.fullmatch, words)):
            analogies[line] = (section, *words)
        elif analogies or ratings or line != rows[0][0]:
            others.append(line)
    if len(analogies) + len(ratings) <= max(len(others), len(rows) / 2 - 2):
        raise UserError(
            f"{paths[0].name} is not a test of word vectors. Each line needs four words, as in "
            "“man king woman queen”, or two words and a number for how alike they are."
        )
    if others:
        left_out = counted(len(others), "line")
        repairs.append(f"Left out {left_out} that did not fit (line {listed(others)}).")
    return WordTest(list(analogies.values()), list(ratings.values()), repairs)


def _with_ratings_last(rows: list[Row]) -> list[Row]:
    """Move the ratings to the last of three columns. Whole numbers only count the rows."""
    if any(_RATING.fullmatch(row[-1]) for _, row in rows):
        return rows
    for at in (0, 1):
        ratings = [row[at] for _, row in rows if len(row) == 3 and _RATING.fullmatch(row[at])]
        if 2 * len(ratings) > len(rows) and not all(map(str.isdigit, ratings)):
            return [(n, [r[1 - at], r[2], r[at]] if len(r) == 3 else r) for n, r in rows]
    return rows


def _rows(path: Path, encoding: str, repairs: list[str], monitor: Monitor) -> list[Row]:
    rows: list[Row] = []
    if path.suffix.lower() not in (".csv", ".tsv", *WORKBOOK_SUFFIXES):
        read = read_text(path, encoding, _MOST_MB)
        lines, repairs[:] = read.text.split("\n"), read.repairs(path)
        rows = [(number, _cells(line)) for number, line in enumerate(lines, start=1)]
    if sum(len(row) > 2 for _, row in rows) <= sum(bool(row) for _, row in rows) / 2:
        grid = read_grid(path, monitor, encoding)
        repairs[:] = grid.repairs
        cells = ([c for c in row if c] if len(row) > 1 else row[0].split() for row in grid.rows)
        rows = list(zip(grid.lines, cells, strict=True))
    return [(n, list(map(_cleaned, row))) for n, row in rows if row and not row[0].startswith("#")]


def _cleaned(cell: str) -> str:
    narrow = unicodedata.normalize("NFKC", cell)
    return narrow if _RATING.fullmatch(narrow) else plain(cell)


def _cells(line: str) -> list[str]:
    """A line's cells. Where there are tabs, a word may hold spaces."""
    between_tabs = [cell.strip() for cell in line.split("\t") if cell.strip()]
    return [
        cell.strip('"') or cell
        for cell in (between_tabs if len(between_tabs) > 2 else line.split())
    ]

"""A table's columns by name, and which of them hold the labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from seqstudio.core.errors import Question, UserError
from seqstudio.core.wording import counted, listed
from seqstudio.data.grid import Grid, numbers_its_columns
from seqstudio.data.labelled.examples import ModelReading
from seqstudio.data.text import plain

_LABEL_NAME = re.compile(
    r"(label|class|category|sentiment|polarity|target|topic|intent|activity|tag|y)"
    r"(e?s|[ _-]?(id|name))?",
    re.IGNORECASE,
)
_TEXT_NAME = re.compile(
    r"(\w+[ _-])?(text|review|comment|sentence|message|tweet|content|body|headline)s?",
    re.IGNORECASE,
)
_OTHER_NAME = re.compile(r"(feedback|answer|response|description|note|title|subject|post)s?", re.I)
_KEY_NAME = re.compile(r"(?i:(.*[ _-])?(u?uid|id|key))|\w*[a-z]I[dD]")
_UNHEADED = re.compile(r"column \d+|Unnamed: \d+")
_CODE = re.compile(r"[!-~]*[\d@][!-~]*|[\W\d_]+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff]{5}")
_LABEL_ENDING = re.compile(r"(?<=\d)(\.0+|(\.0+)?e\+0+)$|(?<=\w)\.$")
YES, NO = ("1", "true", "yes"), ("0", "false", "no")
NO_LABEL = ("", "n/a", "na", "nan", "null", "#n/a", "?")
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Table:
    """Rows of text under a header, each with its line number."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def sample(self, index: int) -> list[str]:
        spread = self.rows[:: max(1, len(self.rows) // _SAMPLE_ROWS)]
        return [row[index] for row in spread if row[index].lower() not in NO_LABEL]

    def chosen(self, typed: str, known: Sequence[str]) -> list[int]:
        """The columns named in a setting, or else those that a model knows, if all are there."""
        indices = {name.casefold(): index for index, name in enumerate(self.header)}
        names = [name.strip() for name in typed.split(",")] if typed else known
        if typed and typed.casefold() in indices:
            names = [typed]  # A name may itself hold a comma.
        missing = [name for name in names if name.casefold() not in indices]
        if missing and typed:
            raise UserError(
                f"{self.name} has no column “{missing[0]}”. It has {listed(self.header, most=12)}."
            )
        return [] if missing else [indices[name.casefold()] for name in names]

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, name in enumerate(self.header) if pattern.fullmatch(name)]

    def is_remarks(self, index: int) -> bool:
        """Whether a column is nearly empty, and its few cells are remarks rather than classes."""
        cells = self.sample(index)
        sparse = 5 * len(cells) <= min(len(self.rows), _SAMPLE_ROWS)
        if not sparse or _LABEL_NAME.fullmatch(self.header[index]):
            return False
        remarks = set(map(label_key, cells)) - {*YES, *NO}
        return 2 * len(remarks) > len(cells) or bool(_UNHEADED.fullmatch(self.header[index]))

    def text_column(self, certain: bool) -> int | None:
        """The wordiest column. It must look like prose, unless it is `certain` to be there."""

        def wordiness(index: int) -> float:
            cells = self.sample(index)
            joined, distinct = "".join(cell[:200] for cell in cells), len(set(cells))
            named = bool(_TEXT_NAME.fullmatch(self.header[index]))
            if _KEY_NAME.fullmatch(self.header[index]) and " " not in joined:
                return 0
            prose = 4 * len(cells) > min(len(self.rows), _SAMPLE_ROWS) and (
                named or 2 * distinct > len(cells) or (distinct > 200 and " " in joined)
            )
            has_words = named or 2 * sum(map(str.isalpha, joined)) > len(joined)
            if not (has_words and (prose or certain)):
                return 0
            score = (len(joined) + 5 * joined.count(" ")) * (100 if prose else 1)
            return score + 1e12 if named else score

        scores = list(map(wordiness, range(len(self.header))))
        return scores.index(max(scores)) if max(scores) or certain else None

    def require_texts(self, index: int, known: str) -> None:
        """Ask, rather than let a model label ids, names or numbers in place of its texts."""
        cells, heading = self.sample(index), self.header[index]
        # Chinese and Japanese have no spaces to show that a cell is more than a word.
        phrases = sum(cell.count(" ") > 1 or _UNSPACED.search(cell) is not None for cell in cells)
        if _names_texts(heading) or 2 * phrases > len(cells):
            return
        codes = sum(bool(_CODE.fullmatch(cell[:200])) for cell in cells)
        keys = 2 * codes > len(cells) or _KEY_NAME.fullmatch(heading)
        other_kind = _LABEL_NAME.fullmatch(heading) or (known and len(self.header) > 1)
        if keys or other_kind:
            lacks = f"no column “{known}”, and none other" if known else "no column"
            raise UserError(
                f"{self.name} has {lacks} that seems to hold texts. Add one, or say which does.",
                Question("text_column", {name: name[:40] for name in self.header[:6]}),
            )

    def label_columns(
        self, reading: ModelReading, taken: Collection[int], flags: bool
    ) -> list[int]:
        """The columns of labels. With `flags`, several columns of 0 and 1 are a label each."""
        if chosen := self.chosen(reading.label_columns, reading.known_labels):
            return chosen
        values = {
            index: set(map(label_key, self.sample(index)))
            for index in range(len(self.header))
            if index not in taken and not self.is_remarks(index)
        }
        named = [index for index in self.matching(_LABEL_NAME) if index in values]
        # In sensor data, y is a channel.
        named = [index for index in named if flags or self.header[index].lower() != "y"]
        yes_or_no = [index for index, own in values.items() if own and own <= {*YES, *NO}]
        rows = min(len(self.rows), _SAMPLE_ROWS)
        few = [index for index, own in values.items() if 0 < len(own) <= max(2, rows / 2)]
        several = flags and len(yes_or_no) > 1 and not named
        if several and all(index in yes_or_no or len(values[index]) == 1 for index in few):
            return yes_or_no
        wordy = [index for index in few if any(cell[:1].isalpha() for cell in values[index])]
        candidates = (
            named or [i for i in (few if flags else wordy or few) if len(values[i]) > 1] or few
        )
        if not candidates:
            raise UserError(
                f"{self.name} has no column of labels. Add one that gives each row’s class."
            )
        if len(candidates) > 1:
            names = [self.header[index] for index in candidates]
            all_flags = ", ".join(self.header[index] for index in yes_or_no)
            answers = [all_flags, *names] if several else names
            raise UserError(
                f"In {self.name}, {listed(names)} could each hold the labels. Which does?",
                Question("label_columns", {name: name[:40] for name in answers[:6]}),
            )
        return candidates


def table_of(path: Path, grid: Grid, repairs: list[str]) -> Table:
    """The table in a grid, without the titles above it. Columns with no heading are numbered."""
    repairs += grid.repairs
    if len(grid.rows) > 1 and "".join(grid.rows[-1]) == "```":  # As copied from a chat.
        grid = replace(grid, rows=grid.rows[:-1], lines=grid.lines[:-1])
    opening, second = grid.rows[0], grid.rows[1] if len(grid.rows) > 1 else ()
    if len(opening) == 1 and _names_texts(opening[0]) and not any(map(is_heading, second)):
        # One column, whose commas are its texts' own.
        texts: list[tuple[str, ...]] = [(f"{grid.delimiter} ".join(row),) for row in grid.rows]
        grid = replace(grid, rows=texts)
    usual = Counter(map(_width, grid.rows)).most_common(1)[0][0]
    filled = Counter(sum(map(bool, row)) for row in grid.rows).most_common(1)[0][0]
    titles = (i for i, row in enumerate(grid.rows[:20]) if sum(map(bool, row)) >= min(filled, 2))
    top = next(titles, 0)
    if top:
        repairs.append(f"Left out {counted(top, 'line')} above the table.")
    first, lines = grid.rows[top], grid.lines[top:]
    width = max(usual, len(first))
    for line, row in zip(lines, grid.rows[top:], strict=True):
        if any(row[width:]) or (len(first) < usual and grid.delimiter == ","):
            raise UserError(
                f"Line {line} of {path.name} has {counted(len(row), 'cell')} where others have "
                "more or fewer, so its columns are unclear. Put quotes round each text."
            )
    rows = [row if len(row) == width else (*row, *[""] * width)[:width] for row in grid.rows[top:]]
    numbered = [f"column {index + 1}" for index in range(width)]
    if not numbers_its_columns(rows[0]) and not _is_header(rows[0], rows[1:]):
        return Table(path.name, numbered, rows, lines)
    header = [name or number for name, number in zip(rows[0], numbered, strict=True)]
    if len(rows) < 2:
        raise UserError(f"{path.name} has a header and no rows under it.")
    return Table(path.name, header, rows[1:], lines[1:])


def left_out_notes(lines: Sequence[int], lacking: str) -> list[str]:
    """The repair that names the rows left out for lacking something, if there are any."""
    note = f"Left out {counted(len(lines), 'row')} with no {lacking} (line {listed(lines)})."
    return [note] if lines else []


@lru_cache(10_000)
def label_key(label: str) -> str:
    """A key that the spellings of one label share: Good, good. and ｇｏｏｄ, or 1 and 1.0."""
    return _LABEL_ENDING.sub("", unicodedata.normalize("NFKC", plain(label)).casefold())


def is_heading(cell: str) -> bool:
    """Whether a cell is a usual heading for texts or for labels."""
    return _names_texts(cell) or bool(_LABEL_NAME.fullmatch(cell))


def _names_texts(cell: str) -> bool:
    return bool(_TEXT_NAME.fullmatch(cell) or _OTHER_NAME.fullmatch(cell))


def _width(row: Sequence[str]) -> int:
    """A row's length without the empty cells at its end."""
    return len(row) if row[-1] else max(index for index, cell in enumerate(row) if cell) + 1


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a row has a usual name, or a word over numbers, a few values or prose."""
    columns = [{row[index] for row in body} for index in range(len(first))]
    own = list(zip(first, columns, strict=True))
    names = len(first) > 1 and all(
        re.fullmatch(r"\D[\w -]{0,24}", c) and c.count(" ") < 2 and c not in below
        for c, below in own
    )
    for cell, below in own:
        some = list(islice(below, 99))
        numeric = some and all(re.fullmatch(r"[-+\d.,:eE ]*", each) for each in some)
        prose = names and 2 * sum(each.count(" ") > 1 for each in some) > len(some)
        unlike = is_heading(cell) or numeric or prose or 0 < 4 * len(below) <= len(body)
        if unlike and cell not in below and re.search(r"[^\W\d]", cell):
            return not re.fullmatch(r"[-+\d.,]+[eE][-+]?\d+", cell)
    return False

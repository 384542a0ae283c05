"""A table's columns by name, and which of them hold the labels."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from seqstudio.core.errors import Question, UserError
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import Grid

_LABEL_NAME = re.compile(
    r"(label|class|category|sentiment|polarity|target|topic|intent|activity|tag|y)"
    r"(e?s|[ _-]?(id|name))?",
    re.IGNORECASE,
)
_TEXT_NAME = re.compile(
    r"(\w+[ _-])?(text|review|comment|sentence|message|tweet|content|body|headline)s?",
    re.IGNORECASE,
)
YES, NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
NO_LABEL = ("", "n/a", "na", "nan", "null", "#n/a", "?")
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows]

    def sample(self, index: int) -> list[str]:
        spread = self.rows[:: max(1, len(self.rows) // _SAMPLE_ROWS)]
        return [row[index] for row in spread if row[index].lower() not in NO_LABEL]

    def named(self, typed: str) -> list[int]:
        """The columns in a setting: one name, or several with commas between."""
        places = {name.casefold(): index for index, name in enumerate(self.header)}
        names = [typed] if typed.casefold() in places else [n.strip() for n in typed.split(",")]
        if missing := [name for name in names if name.casefold() not in places]:
            raise UserError(
                f"{self.name} has no column “{missing[0]}”. It has {listed(self.header, most=12)}."
            )
        return [places[name.casefold()] for name in names]

    def matching(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, name in enumerate(self.header) if pattern.fullmatch(name)]

    def text_column(self) -> int | None:
        """The wordiest whose cells mostly differ, if there is one."""

        def wordiness(index: int) -> float:
            cells = self.sample(index)
            joined = "".join(cell[:200] for cell in cells)
            if index in self.matching(_TEXT_NAME):
                return 1e9 + len(joined)
            varied = len(set(cells)) > min(len(cells) / 2, 200)
            return (
                len(joined) + 5 * joined.count(" ")
                if varied and 2 * sum(map(str.isalpha, joined)) > len(joined)
                else 0
            )

        scores = list(map(wordiness, range(len(self.header))))
        return scores.index(max(scores)) if max(scores) else None

    def label_columns(self, typed: str, taken: Collection[int], flags: bool) -> list[int]:
        """With `flags`, several columns of 0 and 1 are a label each."""
        if typed:
            return self.named(typed)
        values = {
            index: {cell.lower() for cell in self.sample(index)}
            for index in range(len(self.header))
            if index not in taken
        }
        named = [index for index in self.matching(_LABEL_NAME) if index in values]
        # In sensor data, y is a channel.
        named = [index for index in named if flags or self.header[index].lower() != "y"]
        yes_or_no = [index for index, own in values.items() if own and own <= {*YES, *NO}]
        if flags and len(yes_or_no) > 1 and not named:
            return yes_or_no
        rows = min(len(self.rows), _SAMPLE_ROWS)
        few = [index for index, own in values.items() if 0 < len(own) <= max(2, rows / 2)]
        wordy = [index for index in few if any(cell[0].isalpha() for cell in values[index])]
        candidates = (
            named or [i for i in (few if flags else wordy or few) if len(values[i]) > 1] or few
        )
        if not candidates:
            raise UserError(
                f"{self.name} has no column of labels. Add one that gives each row’s class."
            )
        if len(candidates) > 1:
            names = [self.header[index] for index in candidates]
            raise UserError(
                f"In {self.name}, {listed(names)} could each hold the labels. Which does?",
                Question("label_columns", {name: name for name in names[:6]}),
            )
        return candidates


def table_of(path: Path, grid: Grid, repairs: list[str]) -> Table:
    repairs += grid.repairs
    usual = Counter(map(len, grid.rows)).most_common(1)[0][0]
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
    if not _is_header(rows[0], rows[1:]):
        return Table(path.name, numbered, rows, lines)
    header = [name or number for name, number in zip(rows[0], numbered, strict=True)]
    if len(rows) < 2:
        raise UserError(f"{path.name} has a header and no rows under it.")
    return Table(path.name, header, rows[1:], lines[1:])


def _is_header(first: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """It has a usual name, or a word where the rows below have numbers or a few other values."""
    for index, cell in enumerate(first):
        below = {row[index] for row in body}
        numeric = below and all(re.fullmatch(r"[-+\d.,:eE ]*", each) for each in list(below)[:99])
        unlike = _LABEL_NAME.fullmatch(cell) or _TEXT_NAME.fullmatch(cell) or numeric
        if (
            cell not in below
            and re.search(r"[^\W\d]", cell)
            and (unlike or 4 * len(below) <= len(body))
        ):
            return not re.fullmatch(r"[-+\d.,]+[eE][-+]?\d+", cell)
    return False

"""Sentence pairs, from two columns of one file or from two aligned files."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.task import Preview
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import Grid, read_grid
from seqstudio.readers.text import has_letter, read_text, tidy

Pair = tuple[str, str]

_HEADING = re.compile(
    r"(source|target|src|tgt|trg|input|output|original|translation|text|sentence|from|to"
    r"|english|german|deutsch|englisch|french|français|spanish|español|italian|italiano|dutch"
    r"|portuguese|russian|polish|swedish|turkish|chinese|japanese|korean|arabic|hindi"
    r"|en|de|fr|es|it|nl|pt|ru|pl|sv|tr|zh|ja|ko|ar|hi|eng|deu|ger|fra|spa|ita)"
    r"([ _-](text|sentences?|words?|language))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Pairs:
    pairs: Sequence[Pair]
    repairs: Sequence[str] = ()

    def size(self) -> str:
        return counted(len(self.pairs), "sentence pair")

    def fingerprint(self) -> str:
        return hashlib.sha256("\n".join(map("\t".join, self.pairs)).encode()).hexdigest()

    def preview(self) -> Preview:
        spread = self.pairs[:: max(1, len(self.pairs) // 50)]
        return Preview(self.size(), ["Source", "Target"], spread[:50])


def read_pairs(paths: Sequence[Path], encoding: str, swap: bool, monitor: Monitor) -> Pairs:
    repairs: list[str] = []
    if len(paths) == 1:
        rows = _from_columns(paths[0], read_grid(paths[0], monitor, encoding), repairs)
    elif len(paths) == 2:
        rows = _from_aligned_files(paths, encoding, repairs)
    else:
        raise UserError("Give one file with two columns, or two files with a sentence a line.")
    pairs, halves = [], []
    for line, source, target in monitor.track(rows, "Reading the sentence pairs"):
        pair = (tidy(target), tidy(source)) if swap else (tidy(source), tidy(target))
        if all(pair):
            pairs.append(pair)
        elif any(pair):
            halves.append(line)
    if len(pairs) <= len(halves):
        raise _no_pairs(paths[0])
    if halves:
        repairs.append(
            f"Left out {counted(len(halves), 'line')} with only one side (line {listed(halves)})."
        )
    distinct = list(dict.fromkeys(pairs))
    if len(distinct) < len(pairs):
        repairs.append(f"Left out {counted(len(pairs) - len(distinct), 'repeated pair')}.")
    return Pairs(distinct, repairs)


def _from_columns(path: Path, grid: Grid, repairs: list[str]) -> list[tuple[int, str, str]]:
    repairs += grid.repairs
    sample = grid.rows[:1000]
    wordy = Counter(i for row in sample for i, cell in enumerate(row) if has_letter(cell))
    columns = sorted(index for index, filled in wordy.items() if filled > len(sample) / 2)
    if len(columns) < 2:
        raise _no_pairs(path)
    if grid.delimiter == ",":
        _require_even_rows(path, grid)
    if len(columns) > 2:
        repairs.append("Only the first two columns of text were used.")
    first, second = columns[:2]
    padding = ("",) * (second + 1)
    rows = [
        (line, (cells := row + padding)[first], cells[second])
        for line, row in zip(grid.lines, grid.rows, strict=True)
    ]
    top = next(index for index, row in enumerate(rows) if row[1] and row[2])
    _, source, target = rows[top]
    if _HEADING.fullmatch(source) and _HEADING.fullmatch(target):
        repairs.append(f"“{source}” and “{target}” were taken for headings.")
        return rows[top + 1 :]
    return rows


def _require_even_rows(path: Path, grid: Grid) -> None:
    """Commas in unquoted sentences would pair one half of a sentence with the other."""
    widths = Counter(map(len, grid.rows))
    usual = widths.most_common(1)[0][0]
    for line, row in zip(grid.lines, grid.rows, strict=True):
        if any(row[usual:]):
            raise UserError(
                f"Line {line} of {path.name} has {len(row)} comma-separated parts where most "
                f"have {usual}, so it is unclear where its translation starts. Put a tab "
                "between the two languages, or quotes round each sentence."
            )


def _from_aligned_files(
    paths: Sequence[Path], encoding: str, repairs: list[str]
) -> list[tuple[int, str, str]]:
    sides = []
    for path in paths:
        read = read_text(path, encoding)
        repairs += read.repairs(path)
        lines = read.text.rstrip().split("\n")
        if sum("\t" in line.strip() for line in lines) > len(lines) / 2:
            raise UserError(
                f"{path.name} already holds pairs. Give it alone, or join the files into one."
            )
        sides.append(lines)
    sources, targets = sides
    if len(sources) != len(targets):
        raise UserError(
            f"{paths[0].name} has {counted(len(sources), 'line')} and {paths[1].name} has "
            f"{len(targets):,}. Each line of one must translate the same line of the other."
        )
    return list(zip(range(1, len(sources) + 1), sources, targets, strict=True))


def _no_pairs(path: Path) -> UserError:
    return UserError(
        f"{path.name} does not hold sentence pairs. Each line needs a sentence, a tab and its "
        "translation; a CSV file or workbook with two columns works too."
    )

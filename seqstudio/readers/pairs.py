"""Sentence pairs, from two columns of one file, two aligned files or a translation memory."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.languages import direction, known_code, language_code, language_name
from seqstudio.core.settings import Reading, setting
from seqstudio.core.task import Preview
from seqstudio.core.wording import counted, listed
from seqstudio.readers.grid import Grid, Row, read_grid
from seqstudio.readers.text import has_letter, read_text, tidy
from seqstudio.readers.tmx import is_tmx, read_tmx

Pair = tuple[str, str]
Line = tuple[int, str, str]
"""Its number in the file, and its two sides."""

_HEADING = re.compile(
    r"(source|target|src|tgt|trg|input|output|original|translation|text|sentence|from|to)",
    re.IGNORECASE,
)
_TARGET_HEADING = re.compile(r"target|tgt|trg|output|translation|to", re.IGNORECASE)
_HEADING_FILLER = re.compile(
    r"[ _-](text|sentences?|words?|language)$|^(text|sentence|word)[ _-](?=\D)", re.IGNORECASE
)
_KEY = re.compile(r"[\w./:#-]*(\d|[^\W_][._/:][^\W_])[\w./:#-]*", re.ASCII)
_Language = Annotated[str, AfterValidator(language_code)]


class PairReading(Reading):
    source_language: Annotated[
        _Language,
        setting("From", "The source language: a name or a code.", "e.g. de", max_length=20),
    ] = ""
    target_language: Annotated[
        _Language,
        setting("Into", "The target language: a name or a code.", "e.g. en", max_length=20),
    ] = ""
    swap: Annotated[
        bool, setting("Swap columns", "Translate from the second column into the first.")
    ] = False


@dataclass(frozen=True)
class Pairs:
    pairs: Sequence[Pair]
    """Those fit to train on."""
    repairs: Sequence[str] = ()
    languages: Pair = ("", "")
    unfiltered: Sequence[Pair] = ()
    """With the repeats and misfits. A test set is scored whole, as others score it."""
    named: bool = False
    """Whether the files themselves name both languages."""

    def size(self) -> str:
        return counted(len(self.pairs), "sentence pair")

    def fingerprint(self) -> str:
        whole = self.unfiltered or self.pairs
        return hashlib.sha256("\n".join(map("\t".join, dict.fromkeys(whole))).encode()).hexdigest()

    def preview(self) -> Preview:
        spread = self.pairs[:: max(1, len(self.pairs) // 50)]
        source, target = map(language_name, self.languages)
        return Preview(self.size(), [source or "Source", target or "Target"], spread[:50])


def read_pairs(paths: Sequence[Path], reading: PairReading, monitor: Monitor) -> Pairs:
    from seqstudio.readers.misalignment import misaligned

    repairs: list[str] = []
    wanted = reading.source_language, reading.target_language
    rows, found = _lines(paths, reading, repairs, monitor)
    # Languages that the file names settle the order, where the user has named one too.
    reversed_ = any(code and code == other for code, other in zip(wanted, found[::-1], strict=True))
    swap = reversed_ or (reading.swap and not (any(wanted) and all(found)))
    found = found[::-1] if swap else found
    if any(one and other and one != other for one, other in zip(wanted, found, strict=True)):
        repairs.append(f"The data seems to be {direction(*found)}, not {direction(*wanted)}.")
    elif swap and not reading.swap:
        repairs.append(f"The two sides were swapped, to give {direction(*found)}.")
    pairs, lines, halves = [], [], []
    for line, source, target in monitor.track(rows, "Reading the sentence pairs"):
        pair = (tidy(target), tidy(source)) if swap else (tidy(source), tidy(target))
        if all(pair):
            pairs.append(pair)
            lines.append(line)
        elif any(pair):
            halves.append(line)
    unit = "unit" if is_tmx(paths[0]) else "line"
    if not pairs or (unit == "line" and len(pairs) <= len(halves)):
        raise _no_pairs(paths[0])
    if halves:
        repairs.append(
            f"Left out {counted(len(halves), unit)} with only one side ({unit} {listed(halves)})."
        )
    if misfits := misaligned(pairs):
        repairs.append(
            f"Training leaves out {counted(len(misfits), 'misaligned pair')}, whose sides do not "
            f"seem to translate each other ({unit} {listed(lines[place] for place in misfits)})."
        )
    left_out = set(misfits)
    distinct = list(dict.fromkeys(p for place, p in enumerate(pairs) if place not in left_out))
    if repeats := len(pairs) - len(misfits) - len(distinct):
        repairs.append(f"Training leaves out {counted(repeats, 'repeated pair')}.")
    languages = wanted[0] or found[0], wanted[1] or found[1]
    return Pairs(distinct, repairs, languages, pairs, named=all(found))


def _lines(
    paths: Sequence[Path], reading: PairReading, repairs: list[str], monitor: Monitor
) -> tuple[list[Line], Pair]:
    """With the languages of the two sides, where the files name them."""
    if len(paths) == 2 and not any(map(is_tmx, paths)):
        return _from_aligned_files(paths, reading.encoding, repairs), languages_in_names(paths)
    if len(paths) != 1:
        raise UserError(
            "Give one file with two columns, one TMX file, or two files with a sentence a line."
        )
    wanted = reading.source_language, reading.target_language
    if not is_tmx(paths[0]):
        grid = read_grid(paths[0], monitor, reading.encoding)
        return _from_columns(paths[0], grid, wanted, repairs)
    units, (source, target) = read_tmx(paths[0], reading.encoding, wanted, monitor)
    rows = [(i, unit.get(source, ""), unit.get(target, "")) for i, unit in enumerate(units, 1)]
    return rows, (source, target)


def languages_in_names(paths: Sequence[Path]) -> Pair:
    """Of two files, by the last word of train.de, corpus_de.txt.gz or German.txt."""
    names = (re.sub(r"(\.txt)?(\.gz)?$", "", path.name.lower(), count=1) for path in paths[:3])
    codes = [known_code(re.split(r"[._ -]", name)[-1]) for name in names]
    return (codes[0], codes[1]) if len(codes) == len(set(codes) - {""}) == 2 else ("", "")


def _from_columns(
    path: Path, grid: Grid, wanted: Pair, repairs: list[str]
) -> tuple[list[Line], Pair]:
    repairs += grid.repairs
    sample = grid.rows[:1000]
    wordy = Counter(i for row in sample for i, cell in enumerate(row) if has_letter(cell))
    columns = sorted(index for index, filled in wordy.items() if filled > len(sample) / 2)
    if len(columns) < 2:
        raise _no_pairs(path)
    if grid.delimiter == ",":
        _require_even_rows(path, grid)
    top = next((i for i, row in enumerate(grid.rows) if sum(map(bool, row)) > 1), 0)
    names = {i: _HEADING_FILLER.sub("", cell) for i, cell in enumerate(grid.rows[top])}
    # Beside two languages, a column headed “id” is not Indonesian.
    codes = {i: known_code(names.get(i, "")) for i in columns}
    below = sample[top + 1 :]
    if len(columns) > 3 and all(_is_label(below, i) for i in columns if codes[i]):
        codes = dict.fromkeys(columns, "")  # Each row names its languages.
    by_code = {
        code: i
        for i, code in codes.items()
        if code and (names[i].lower() != "id" or len(columns) == 2 or "id" in wanted)
    }
    roles = [i for i in columns if _HEADING.fullmatch(names.get(i, ""))]
    # “Deutsch” and “German” name one language, and so are a translation.
    headed = list(by_code.values()) if len(by_code) > 1 else roles if len(roles) > 1 else []
    if len(by_code) > 2 and (missing := [code for code in wanted if code and code not in by_code]):
        raise UserError(f"{path.name} has no column for {language_name(missing[0])}.")
    asked = [by_code[code] for code in wanted if code in by_code]
    likely = headed or sorted(columns, key=lambda index: _is_label(below, index))
    first, second = sorted([*asked, *(i for i in likely if i not in asked)][:2])
    if first in roles and _TARGET_HEADING.fullmatch(names[first]):
        first, second = second, first
    if len(columns) > 2:
        repairs.append(f"Only columns {first + 1} and {second + 1} were used.")
    padding, start = ("",) * (columns[-1] + 1), top + 1 if headed else 0
    rows = [
        (line, (cells := row + padding)[first], cells[second])
        for line, row in zip(grid.lines[start:], grid.rows[start:], strict=True)
    ]
    if not headed:
        return rows, ("", "")
    repairs.append(f"“{names[first]}” and “{names[second]}” were taken for headings.")
    return rows, (codes[first], codes[second])


def _is_label(rows: Sequence[Row], index: int) -> bool:
    """A column of keys, of language names or of one remark, and not of sentences."""
    cells = {row[index] for row in rows if index < len(row)}
    constant = len(cells) == 1 < len(rows)
    return constant or all(_KEY.fullmatch(cell[:80]) or known_code(cell) for cell in cells)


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


def _from_aligned_files(paths: Sequence[Path], encoding: str, repairs: list[str]) -> list[Line]:
    sides, whole = [], []
    for path in paths:
        read = read_text(path, encoding)
        repairs += read.repairs(path)
        whole.append(read.text.removesuffix("\n").split("\n"))
        lines = read.text.rstrip().split("\n")
        if sum("\t" in line.strip() for line in lines) > len(lines) / 2:
            raise UserError(
                f"{path.name} already holds pairs. Give it alone, or join the files into one."
            )
        sides.append(lines)
    # Blank lines at the end may be an editor's, or sentences with no translation.
    sources, targets = whole if len(whole[0]) == len(whole[1]) else sides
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

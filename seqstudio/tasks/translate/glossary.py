"""The glossary: terms with the translation that they must get. A name maps to itself."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.export import write_rows
from seqstudio.data.files import require_file
from seqstudio.data.grid import Grid, Row, parse_cells
from seqstudio.data.languages import Pair, direction, known_code, language_name
from seqstudio.data.text import has_letter, tidy
from seqstudio.tasks.translate.memory import PairStore

_MAX_MB, _ROWS_ABOVE_HEADINGS = 20, 8
_FILLER = re.compile(r"\s*\(.*\)$|[ _-](terms?|texts?|words?|language)$", re.IGNORECASE)
_SOURCE_HEADING = re.compile(r"source|src|from|original|terms?|words?|names?|phrase", re.I)
_TARGET_HEADING = re.compile(r"target|tgt|trg|to|into|translations?|translated", re.I)
_ARROW = re.compile(r"\s*(?:→|[-=]>)\s*|\s+=\s+")
# Exports put an apostrophe before a cell that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?=[=+@-])")


class GlossaryStore(PairStore):
    """The database of terms."""

    file_name, contents = "glossary.sqlite", "terms"


def glossary_for(source: str, target: str) -> dict[str, str]:
    """The saved glossary of this direction."""
    with closing(GlossaryStore()) as store:
        return store.entries((source, target))


def read_glossary(
    path: Path, source: str, target: str, monitor: Monitor, encoding: str = ""
) -> dict[str, str]:
    """The terms in a table of one or two columns. One with no translation is kept as it is."""
    require_file(path, _MAX_MB)
    grid: Grid = parse_cells(
        path, list, monitor, encoding, find_splitter=lambda *seen: _splitter(path, *seen)
    )
    rows = [tuple(_GUARD.sub("", tidy(cell)) for cell in row) for row in grid.rows]
    notes = list(grid.repairs)
    start, columns = _layout(path, rows, (source, target), notes)
    terms: dict[str, str] = {}
    termless, repeated = [], []
    for line, row in zip(grid.lines[start:], rows[start:], strict=True):
        term, translation = (row[index] if index < len(row) else "" for index in columns)
        if term.startswith(("# ", "```")):
            continue
        if not term:
            termless.append(line)
        elif terms.setdefault(term, translation or term) != (translation or term):
            repeated.append(f"“{term}”")
    if not terms:
        raise UserError(
            f"{path.name} holds no terms. Each row needs a term and, beside it, its translation."
        )
    if termless:
        notes.append(
            f"Left out {counted(len(termless), 'row')} with no term (line {listed(termless)})."
        )
    if repeated:
        notes.append(f"{path.name} translates {listed(repeated)} twice. The first was used.")
    monitor.notice(*notes)
    return terms


def export_glossary(path: Path, languages: Pair, monitor: Monitor) -> None:
    """Write this direction's glossary as CSV or a workbook."""
    named = all(map(known_code, languages)) and languages[0] != languages[1]
    headings = list(map(language_name, languages)) if named else ["Term", "Translation"]
    terms = glossary_for(*languages).items()
    write_rows(path, [headings, *((t, "" if t == own else own) for t, own in terms)], monitor)


def _splitter(path: Path, opening: str, delimiter: str) -> Callable[[str], Row] | None:
    """How to split lines where most are names alone, so that the delimiter is rare."""
    is_csv = path.suffix.lower() == ".csv"
    if "\t" in opening:
        is_missed = delimiter != "\t" and not is_csv
        return (lambda line: tuple(line.strip("\n").split("\t"))) if is_missed else None
    if not is_csv and _ARROW.search(opening):
        return lambda line: tuple(_ARROW.split(line.strip(), maxsplit=1))
    if is_csv and delimiter == "\t" and (marks := [mark for mark in ";," if mark in opening]):
        return lambda line: tuple(next(csv.reader([line], delimiter=marks[0]), ()))
    return None


def _layout(
    path: Path, rows: Sequence[Row], languages: Pair, notes: list[str]
) -> tuple[int, tuple[int, int]]:
    """The first row of terms, and the columns of the terms and of their translations."""
    width = max(map(len, rows))
    # Row numbers and empty columns hold no terms.
    used = [i for i in range(width) if any(has_letter(row[i]) for row in rows if i < len(row))]
    for index, row in enumerate(rows[:_ROWS_ABOVE_HEADINGS]):
        if columns := _headed_columns(path, row, languages):
            above = f", and {counted(index, 'row')} above them left out" if index else ""
            notes.append(
                f"“{row[columns[0]]}” and “{row[columns[1]]}” were taken for headings{above}."
            )
            return index + 1, columns
        if sum(map(bool, row)) > 1 and any(sum(map(bool, r)) > 1 for r in rows[:index]):
            break
    if len(used) > 2:
        notes.append(f"Only columns {used[0] + 1} and {used[1] + 1} of {path.name} were used.")
    first, second, *_ = *used, width, width
    top = _FILLER.sub("", "".join(rows[0]))
    headed = len(used) == 1 and (
        _SOURCE_HEADING.fullmatch(top) or top in map(language_name, languages)
    )
    if headed:
        notes.append(f"“{top}” was taken for a heading.")
    return int(bool(headed)), (first, second)


def _headed_columns(path: Path, row: Row, languages: Pair) -> tuple[int, int] | None:
    """The two columns, if the row is one of headings."""
    names = [_FILLER.sub("", cell) for cell in row]
    codes = [known_code(name) for name in names]
    if languages[0] != languages[1] and all(code and code in codes for code in languages):
        return codes.index(languages[0]), codes.index(languages[1])
    sources, targets = (
        [i for i, name in enumerate(names) if role.fullmatch(name) or codes[i] == (code or None)]
        for role, code in zip((_SOURCE_HEADING, _TARGET_HEADING), languages, strict=True)
    )
    if sources and targets and sources[0] != targets[-1]:
        return sources[0], next(index for index in targets if index != sources[0])
    # “Deutsch” and “German” name one language, and so are a term with its translation.
    named = list(dict.fromkeys(filter(None, codes)))
    if len(named) < 2:
        return None
    if all(languages):
        raise UserError(
            f"{path.name} has columns for {listed(map(language_name, named))}, and the text is "
            f"translated from {direction(*languages)}. Choose another glossary."
        )
    return codes.index(named[0]), codes.index(named[1])

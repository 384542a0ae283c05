"""Labelled texts: a table, lines that start with their label, or a folder for each class."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.corpus import read_document
from seqstudio.data.files import TEXT_SUFFIXES, files_below
from seqstudio.data.labelled.examples import Example, Examples, ModelReading
from seqstudio.data.labelled.table import NO, NO_LABEL, YES, Table, label_key
from seqstudio.data.records import items_in
from seqstudio.data.text import plain

# A comma, semicolon or bar ends a label, unless it is part of a name such as Arts,_Crafts.
_FASTTEXT_LABEL = re.compile(
    r"""(?<![^\s,;|"])"?__label__((?:[^\s,;|"]|,_(?!_label__))+)"?(?:[,;|]| , )?"""
)
_BETWEEN_LABELS = re.compile(r"[;|]|(?<!\d),|,(?!\d)")  # Not a decimal comma.
_LEADING_LABEL = re.compile(r"\s*([-+]?[\w/-]+)(?:[:,;]\s*|\s+)(\S.*)")
# Prose starts its lines with many different words, most of them once.
_MOST_RARE_OPENINGS, _MOST_LEADING_LABELS = 0.1, 200


def from_table(table: Table, text: int, reading: ModelReading, labelled: bool) -> Examples:
    read = Examples((), columns=table.header, text_column=table.header[text])
    if not labelled:
        examples = [Example(plain(row[text]), cells=row) for row in table.rows]
        chosen = f"The texts were taken from “{read.text_column}”."
        guessed = len(table.header) > 1 and not reading.text_column
        return replace(read, examples=examples, header=table.header, repairs=[chosen] * guessed)
    columns = table.label_columns(reading, [text], flags=True)
    names = [table.header[index] for index in columns]
    values = {row[index] for row in table.rows for index in columns}
    blanks = set(NO_LABEL)
    if len(columns) > 1 and not any(label_key(value) in NO for value in values):
        blanks.remove("")  # Only the labels that apply are marked.
    elif "NA" in values and all(value.isupper() and len(value) < 5 for value in values if value):
        blanks.remove("na")  # One code among others, such as EU.
    given = {value for value in values if label_key(value) not in blanks}
    lists = _lists_in(given)
    examples, gaps = [], []
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = [label_key(row[index]) for index in columns]
        if not row[text] or any(cell in blanks for cell in cells):
            gaps.append(line)
        elif len(columns) == 1:
            items = lists.get(row[columns[0]], [row[columns[0]]])
            examples.append(Example(plain(row[text]), tuple(dict.fromkeys(filter(None, items)))))
        elif odd := [i for i, cell in enumerate(cells) if cell not in ("", *YES, *NO)]:
            raise UserError(
                f"Line {line} of {table.name} has “{cells[odd[0]][:30]}” under “{names[odd[0]]}”. "
                "With several label columns, each cell must be 0 or 1."
            )
        else:
            own = (name for name, cell in zip(names, cells, strict=True) if cell in YES)
            examples.append(Example(plain(row[text]), tuple(own)))
    several = len(columns) > 1
    repairs = [*left_out(gaps, "text or label"), *_stray_cells(table, [text, *columns])]
    if joined := sorted(cell for cell, items in lists.items() if items[1:] and cell[0] != "["):
        repairs.append(f"A cell such as “{joined[0]}” was read as several labels.")
    multi_label = several or any(len(each.labels) != 1 for each in examples)
    read = replace(read, classes=names * several, multi_label=multi_label, label_columns=names)
    return replace(read, examples=examples, repairs=repairs)


def _lists_in(cells: set[str]) -> dict[str, list[str]]:
    """The labels in each, if the cells are lists: ['a', 'b'], or a, b. Otherwise empty."""
    bracketed = {cell: items for cell in cells if (items := items_in(cell)) is not None}
    if len(bracketed) == len(cells):
        return bracketed
    split = {cell: [part.strip() for part in _BETWEEN_LABELS.split(cell)] for cell in cells}
    uses = Counter(part for parts in split.values() for part in set(parts))
    joined = [parts for parts in split.values() if len(parts) > 1]
    # The parts of a name such as “Salem, Oregon” do not all come in other cells too.
    recurring = sum(all(uses[part] > 1 for part in parts) for parts in joined)
    return split if 2 * recurring > len(joined) else {}


def _stray_cells(table: Table, used: Sequence[int]) -> list[str]:
    stray = [i for i in range(len(table.header)) if i not in used and table.is_stray(i)]
    rows = zip(table.lines, table.rows, strict=True)
    lines = [line for line, row in rows if any(row[i] for i in stray)] if stray else []
    note = f"Left out the cells of columns that are nearly empty (line {listed(lines)})."
    return [note] * bool(lines)


def from_lines(path: Path, lines: Sequence[str]) -> Examples:
    numbered = [(number, line) for number, line in enumerate(lines, start=1) if line.strip()]
    if 2 * sum("__label__" in line for _, line in numbered) > len(numbered):
        found = {
            n: (_FASTTEXT_LABEL.sub("", s).strip(), _FASTTEXT_LABEL.findall(s)) for n, s in numbered
        }
    else:
        matches = {number: _LEADING_LABEL.fullmatch(line) for number, line in numbered}
        found = {n: (m[2].rstrip(), [m[1]]) if m else ("", []) for n, m in matches.items()}
        openings = Counter(labels[0] for _, labels in found.values() if labels)
        rare = sum(count == 1 for count in openings.values()) + len(found) - openings.total()
        if rare > max(1, _MOST_RARE_OPENINGS * len(found)) or len(openings) > _MOST_LEADING_LABELS:
            raise UserError(
                f"{path.name} has no labels. Start each line with its label and a space, or use "
                "a table with a column of labels, or a folder for each class."
            )
    examples = [
        Example(text, tuple(dict.fromkeys(own))) for text, own in found.values() if text and own
    ]
    gaps = [number for number, (text, own) in found.items() if not (text and own)]
    several = any(len(example.labels) > 1 for example in examples)
    return Examples(examples, multi_label=several, repairs=left_out(gaps, "text or label"))


def from_folder(folder: Path, encoding: str, labelled: bool, monitor: Monitor) -> Examples:
    """A file's class is the name of the folder that it lies in."""
    files = files_below(folder, TEXT_SUFFIXES)
    if not files:
        raise UserError(
            f"The folder {folder} holds no text files. Give it a folder for each class."
        )
    nested = labelled and any(file.parent != folder for file in files)
    parted = any(part_in(each.name, whole=True) == "train" for each in folder.iterdir())
    examples, repairs, stray = [], list[str](), []
    for file in monitor.track(files, "Reading the texts"):
        place = file.relative_to(folder)
        if nested and (
            len(place.parts) == 1 or (parted and part_in(place.parent.name, whole=True))
        ):
            stray.append(place)
            continue
        try:
            text = read_document(file, encoding, repairs).strip()
        except UserError as error:
            repairs.append(f"A file was left out. {error}")
            continue
        part = part_in(place.parts[0], whole=True) if len(place.parts) > 2 else ""
        examples.append(
            Example(plain(text), (file.resolve().parent.name,), "", part, (place.as_posix(),))
        )
    if stray:
        repairs.append(
            f"Left out {counted(len(stray), 'file')} in no class’s folder: {listed(stray)}."
        )
    return Examples(examples, header=["file"], repairs=repairs)


def part_in(name: str, whole: bool = False) -> str:
    """Train, validation or test, if a file's name says so."""
    words = [name.lower()] if whole else re.findall("[a-z]+", name.lower())
    parts = {"train": "train", "training": "train", "test": "test", "testing": "test"}
    parts |= dict.fromkeys(("dev", "val", "valid", "validation"), "validation")
    return next((parts[word] for word in reversed(words) if word in parts), "")


def left_out(lines: Sequence[int], lacking: str) -> list[str]:
    note = f"Left out {counted(len(lines), 'row')} with no {lacking} (line {listed(lines)})."
    return [note] * bool(lines)

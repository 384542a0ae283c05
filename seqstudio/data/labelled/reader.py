"""Reading labelled data: a table, lines that start with their label, or a folder for each class."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.corpus import read_document
from seqstudio.data.files import TABLE_SUFFIXES, TEXT_SUFFIXES, files_below
from seqstudio.data.grid import items_in, read_grid
from seqstudio.data.labelled.examples import Example, Examples, LabelledReading, ModelReading
from seqstudio.data.labelled.table import (
    NO,
    NO_LABEL,
    YES,
    Table,
    is_heading,
    label_key,
    left_out_notes,
    table_of,
)
from seqstudio.data.text import plain, split_lines

MOST_CLASSES = 500
# A comma, semicolon or bar ends a label, unless it is part of a name such as Arts,_Crafts.
_FASTTEXT_LABEL = re.compile(
    r"""(?<![^\s,;|"])"?__label__((?:[^\s,;|"]|,_(?!_label__))+)"?(?:[,;|]| , )?"""
)
_BETWEEN_LABELS = re.compile(r"[;|]|(?<!\d),|,(?!\d)")  # Not a decimal comma.
_LEADING_LABEL = re.compile(r"\s*([-+]?[\w/-]+)(?:[:,;]\s*|\s+)(\S.*)")
# Prose starts its lines with many different words, most of them once.
_MOST_RARE_OPENINGS, _MOST_LEADING_LABELS = 0.1, 200


def read_examples(
    paths: Sequence[Path], options: LabelledReading, monitor: Monitor, labelled: bool = True
) -> Examples:
    """The examples in files or folders. Without `labelled`, no labels are looked for."""
    reading = ModelReading(**options.model_dump(include=set(ModelReading.model_fields)))
    parts = [_part_named(path.stem, whole=path.is_dir()) for path in paths]
    fixed = "train" in parts and len(set(parts)) > 1
    found: list[Examples] = []
    examples: list[Example] = []
    for path, part in zip(paths, parts, strict=True):
        own = _read_one(path, reading, labelled, monitor)
        first = found[0] if found else own
        if _columns(own, labelled) != _columns(first, labelled):
            raise UserError(f"{path.name} does not have the same columns as {paths[0].name}.")
        if own.window:  # The first file's window serves them all.
            reading = reading.model_copy(update={"window": own.window})
        found.append(own)
        if fixed:
            examples += (each._replace(part=part or "train") for each in own.examples)
        else:
            examples += own.examples
    if not examples:
        raise UserError(f"{paths[0].name} has no example with a label.")
    repairs = [repair for each in found for repair in each.repairs]
    several = any(each.multi_label for each in found)
    data = replace(found[0], examples=examples, multi_label=several, repairs=repairs)
    return _with_classes(data, reading.class_names) if labelled else data


def unlabelled_lines(lines: Sequence[str]) -> Examples:
    """Lines of text as examples with no labels."""
    return Examples([Example(plain(line), cells=(line,)) for line in lines], header=["text"])


def _columns(data: Examples, labelled: bool) -> list[str]:
    return [*data.channels, *(data.classes if labelled else data.header)]


def _read_one(path: Path, reading: ModelReading, labelled: bool, monitor: Monitor) -> Examples:
    if path.is_dir():
        return _read_folder(path, reading.encoding, labelled, monitor)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".ts":
        from seqstudio.data.labelled.sensors import read_ts

        return read_ts(path, reading.encoding, labelled, monitor)
    repairs: list[str] = []
    for_sensors = bool(reading.channels or reading.known_channels)
    if suffix not in (*TABLE_SUFFIXES, ".jsonl") and not for_sensors:
        lines = split_lines(read_document(path, reading.encoding, repairs).rstrip("\n"), path.name)
        if not _is_table(lines):
            own = (
                _read_lines(path, list(map(plain, lines))) if labelled else unlabelled_lines(lines)
            )
            return replace(own, repairs=[*repairs, *own.repairs])
        repairs.clear()
    grid = read_grid(path, monitor, reading.encoding, reading.sheet)
    table = table_of(path, grid, repairs)
    named = table.chosen(reading.text_column, [reading.known_text])
    for_model = bool(reading.known_text) or not labelled
    text = named[0] if named else table.text_column(certain=for_model)
    if text is not None and not for_sensors:
        if for_model and not named:
            table.require_texts(text, reading.known_text)
        own = _read_text_table(table, text, reading, labelled)
    else:
        from seqstudio.data.labelled import sensors

        own = sensors.read_sensor_table(table, reading, labelled, grid.delimiter == ";", monitor)
    return replace(own, repairs=[*repairs, *own.repairs], sheets=grid.sheets)


def _is_table(lines: Sequence[str]) -> bool:
    """Whether most lines of a text file hold tabs, or the first is a header."""
    tabs = sum("\t" in line.strip() and "__label__" not in line for line in lines)
    cells = [cell.strip(' "') for cell in re.split("[,;]", lines[0])]
    are_names = len(cells) > 1 and all(cell.count(" ") < 2 for cell in cells)
    return 2 * tabs > len(lines) or (are_names and any(map(is_heading, cells)))


def _with_classes(data: Examples, class_names: str) -> Examples:
    """Add the classes. Labels that are only typed differently get their commonest spelling."""
    renames = [pair.partition("=") for pair in class_names.split(",") if pair.strip()]
    if not all(old.strip() and new.strip() for old, _, new in renames):
        raise UserError("Write the class names as in: 0=negative, 1=positive.")
    by_key = {label_key(old.strip()): new.strip() for old, _, new in renames}
    renamed = set(by_key)
    counts = Counter(label for example in data.examples for label in example.labels)
    spellings = [*data.classes, *(label for label, _ in counts.most_common())]
    names = {label: by_key.setdefault(label_key(label), label) for label in spellings}
    repairs = list(data.repairs)
    if merged := [
        old for old, new in names.items() if old != new and label_key(old) not in renamed
    ]:
        repairs.append(f"Took {listed(f'“{old}” for “{names[old]}”' for old in merged)}.")
    classes = list(dict.fromkeys(names.values()))
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"The labels have {counted(len(classes), 'different value')}, and the limit is "
            f"{MOST_CLASSES} classes. Check that the right column holds the labels."
        )
    if not data.classes:
        classes.sort(key=lambda name: (len(name) if name.isdigit() else 0, name.casefold()))
    examples = data.examples
    if any(old != new for old, new in names.items()):
        examples = [
            e._replace(labels=tuple(dict.fromkeys(map(names.__getitem__, e.labels))))
            for e in examples
        ]
    return replace(data, examples=examples, classes=classes, repairs=repairs)


def _read_text_table(table: Table, text: int, reading: ModelReading, labelled: bool) -> Examples:
    read = Examples((), columns=table.header, text_column=table.header[text])
    if not labelled:
        examples = [Example(plain(row[text]), cells=row) for row in table.rows]
        guessed = len(table.header) > 1 and not reading.text_column
        notes = [f"The texts were taken from “{read.text_column}”."] if guessed else []
        return replace(read, examples=examples, header=table.header, repairs=notes)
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
    repairs = [
        *left_out_notes(gaps, "text or label"),
        *_sparse_column_notes(table, [text, *columns]),
    ]
    if joined := sorted(cell for cell, items in lists.items() if items[1:] and cell[0] != "["):
        repairs.append(f"A cell such as “{joined[0]}” was read as several labels.")
    multi_label = several or any(len(each.labels) != 1 for each in examples)
    classes = names if several else []
    read = replace(read, classes=classes, multi_label=multi_label, label_columns=names)
    return replace(read, examples=examples, repairs=repairs)


def _lists_in(cells: set[str]) -> dict[str, list[str]]:
    """The labels in each cell, if the cells are lists: ['a', 'b'], or a, b. Otherwise empty."""
    bracketed = {cell: items for cell in cells if (items := items_in(cell)) is not None}
    if len(bracketed) == len(cells):
        return bracketed
    split = {cell: [part.strip() for part in _BETWEEN_LABELS.split(cell)] for cell in cells}
    uses = Counter(part for parts in split.values() for part in set(parts))
    joined = [parts for parts in split.values() if len(parts) > 1]
    # The parts of a name such as “Salem, Oregon” do not all come in other cells too.
    recurring = sum(all(uses[part] > 1 for part in parts) for parts in joined)
    return split if 2 * recurring > len(joined) else {}


def _sparse_column_notes(table: Table, used: Sequence[int]) -> list[str]:
    unused = [i for i in range(len(table.header)) if i not in used and table.is_remarks(i)]
    rows = zip(table.lines, table.rows, strict=True)
    lines = [line for line, row in rows if any(row[i] for i in unused)] if unused else []
    note = f"Left out the cells of columns that are nearly empty (line {listed(lines)})."
    return [note] if lines else []


def _read_lines(path: Path, lines: Sequence[str]) -> Examples:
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
    return Examples(examples, multi_label=several, repairs=left_out_notes(gaps, "text or label"))


def _read_folder(folder: Path, encoding: str, labelled: bool, monitor: Monitor) -> Examples:
    """The files below a folder, each with the name of its own folder as its class."""
    files = files_below(folder, TEXT_SUFFIXES)
    if not files:
        raise UserError(
            f"The folder {folder} holds no text files. Give it a folder for each class."
        )
    nested = labelled and any(file.parent != folder for file in files)
    is_split = any(_part_named(each.name, whole=True) == "train" for each in folder.iterdir())
    examples, repairs, unused = [], list[str](), []
    for file in monitor.track(files, "Reading the texts"):
        relative = file.relative_to(folder)
        in_a_part = is_split and _part_named(relative.parent.name, whole=True)
        if nested and (len(relative.parts) == 1 or in_a_part):
            unused.append(relative)
            continue
        try:
            text = read_document(file, encoding, repairs).strip()
        except UserError as error:
            repairs.append(f"A file was left out. {error}")
            continue
        part = _part_named(relative.parts[0], whole=True) if len(relative.parts) > 2 else ""
        examples.append(
            Example(plain(text), (file.resolve().parent.name,), "", part, (relative.as_posix(),))
        )
    if unused:
        repairs.append(
            f"Left out {counted(len(unused), 'file')} in no class’s folder: {listed(unused)}."
        )
    return Examples(examples, header=["file"], repairs=repairs)


def _part_named(name: str, whole: bool = False) -> str:
    """“train”, “validation” or “test”, if a file's name says so."""
    words = [name.lower()] if whole else re.findall("[a-z]+", name.lower())
    parts = {"train": "train", "training": "train", "test": "test", "testing": "test"}
    parts |= dict.fromkeys(("dev", "val", "valid", "validation"), "validation")
    return next((parts[word] for word in reversed(words) if word in parts), "")

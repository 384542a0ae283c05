"""Any of the forms of labelled data, from one file or several."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted, listed
from seqstudio.data.corpus import read_document
from seqstudio.data.files import TABLE_SUFFIXES
from seqstudio.data.grid import read_grid
from seqstudio.data.labelled import texts
from seqstudio.data.labelled.examples import Example, Examples, LabelledReading, ModelReading
from seqstudio.data.labelled.table import is_heading, label_key, table_of
from seqstudio.data.text import plain, split_lines

MOST_CLASSES = 500


def read_examples(
    paths: Sequence[Path], options: LabelledReading, monitor: Monitor, labelled: bool = True
) -> Examples:
    """Without `labelled`, every row is kept and no labels are looked for."""
    reading = ModelReading(**options.model_dump(include=set(ModelReading.model_fields)))
    parts = [texts.part_in(path.stem, whole=path.is_dir()) for path in paths]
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
        examples += (
            (each._replace(part=part or "train") for each in own.examples)
            if fixed
            else own.examples
        )
    if not examples:
        raise UserError(f"{paths[0].name} has no example with a label.")
    repairs = [repair for each in found for repair in each.repairs]
    several = any(each.multi_label for each in found)
    data = replace(found[0], examples=examples, multi_label=several, repairs=repairs)
    return _with_classes(data, reading.class_names) if labelled else data


def unlabelled_lines(lines: Sequence[str]) -> Examples:
    return Examples([Example(plain(line), cells=(line,)) for line in lines], header=["text"])


def _columns(data: Examples, labelled: bool) -> list[str]:
    return [*data.channels, *(data.classes if labelled else data.header)]


def _read_one(path: Path, reading: ModelReading, labelled: bool, monitor: Monitor) -> Examples:
    if path.is_dir():
        return texts.from_folder(path, reading.encoding, labelled, monitor)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".ts":
        from seqstudio.data.labelled.ts_files import read_ts

        return read_ts(path, reading.encoding, labelled, monitor)
    repairs: list[str] = []
    for_sensors = bool(reading.channels or reading.known_channels)
    if suffix not in (*TABLE_SUFFIXES, ".jsonl") and not for_sensors:
        lines = split_lines(read_document(path, reading.encoding, repairs).rstrip("\n"), path.name)
        tabs = sum("\t" in line.strip() and "__label__" not in line for line in lines)
        headings = [cell.strip(' "') for cell in re.split("[,;]", lines[0])]
        if 2 * tabs <= len(lines) and not (
            len(headings) > 1
            and any(map(is_heading, headings))
            and all(h.count(" ") < 2 for h in headings)
        ):
            own = (
                texts.from_lines(path, list(map(plain, lines)))
                if labelled
                else unlabelled_lines(lines)
            )
            return replace(own, repairs=[*repairs, *own.repairs])
        repairs.clear()
    grid = read_grid(path, monitor, reading.encoding, reading.sheet)
    table = table_of(path, grid, repairs)
    named = (
        table.named(reading.text_column)
        if reading.text_column
        else table.holding([reading.known_text])
    )
    for_model = bool(reading.known_text) or not labelled
    text = named[0] if named else table.text_column(certain=for_model)
    if text is not None and not for_sensors:
        if for_model and not named:
            table.require_texts(text, reading.known_text)
        own = texts.from_table(table, text, reading, labelled)
    else:
        from seqstudio.data.labelled import sensors

        own = sensors.from_table(table, reading, labelled, grid.delimiter == ";", monitor)
    return replace(own, repairs=[*repairs, *own.repairs], sheets=grid.sheets)


def _with_classes(data: Examples, class_names: str) -> Examples:
    """Labels that are only typed differently are one class, under its commonest spelling."""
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
        classes.sort(key=lambda name: (name.isdigit() and len(name), name.casefold()))
    examples = data.examples
    if any(old != new for old, new in names.items()):
        examples = [
            e._replace(labels=tuple(dict.fromkeys(map(names.__getitem__, e.labels))))
            for e in examples
        ]
    return replace(data, examples=examples, classes=classes, repairs=repairs)

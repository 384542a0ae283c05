"""Sentence pairs, from two columns of one file, two aligned files or a translation memory."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, model_validator

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.settings import ReadOptions, setting
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.grid import Grid, Row, read_grid
from seqstudio.data.languages import (
    Pair,
    base_code,
    contradicts,
    direction,
    known_code,
    language_code,
    language_name,
    language_tag,
)
from seqstudio.data.text import has_letter, read_text, split_lines, tidy
from seqstudio.data.tmx import is_tmx, matching_variants, read_tmx, which_language

Line = tuple[int, str, str]
"""A pair's number in the file, and its two sides."""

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

# Short sentences vary freely in length, so a ratio counts these bytes on both sides.
_SLACK_BYTES = 12
_MAX_RATIO = 2.5
_MIN_COPIED_WORDS = 4
_WINDOW, _MAX_SHIFT = 25, 4
# A stretch has slipped if its lengths agree this much better with lines further on.
_SLIPPED_SHARE, _MIN_DISAGREEMENT = 0.55, 0.15


class PairReading(ReadOptions):
    """How to read a file of sentence pairs."""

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
    variants: Annotated[
        str,
        setting(
            "Language variants",
            "Which to read, where a file has several: for example zh-TW, pt-BR.",
            "Automatic",
        ),
    ] = ""
    headings: Annotated[
        Literal["auto", "right", "reversed"],
        setting(
            "Language headings",
            "Whether the file names its two languages in the right order. Auto goes by the text.",
        ),
    ] = "auto"
    sheet: Annotated[str, setting("Sheet", "Of a workbook.", "The largest")] = ""

    @model_validator(mode="before")
    @classmethod
    def _keep_variants(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Move the rest of a tag such as zh-TW to `variants`: a model's language is a bare code."""
        typed = (language_tag(str(values.get(f"{s}_language", ""))) for s in ("source", "target"))
        tags = [tag for tag in typed if tag != language_code(tag)]
        earlier = filter(None, map(str.strip, str(values.get("variants", "")).split(",")))
        return values | {"variants": ", ".join(dict.fromkeys([*tags, *earlier]))}

    def wanted_tags(self) -> Pair:
        """The source and the target, each with its variant if one is named."""
        left = list(map(language_tag, self.variants.split(",")))
        sides = [self.source_language, self.target_language]
        same = base_code(sides[0]) == base_code(sides[1])
        # The target first: a TMX file declares its source.
        for side in (1, 0):
            if own := [tag for tag in left if tag and base_code(tag) == base_code(sides[side])]:
                sides[side] = own[-1 if side and same and own[1:] else 0]
                left.remove(sides[side])
        return sides[0], sides[1]


@dataclass(frozen=True)
class Pairs:
    """A dataset of sentences with their translations."""

    pairs: Sequence[Pair]
    """Those fit to train on."""
    repairs: Sequence[str] = ()
    languages: Pair = ("", "")
    unfiltered: Sequence[Pair] = ()
    """With the repeats and misfits. A test set is scored whole, as others score it."""
    named: bool = False
    """Whether the files themselves name both languages."""
    headings_reversed: bool = False
    """Whether each side was taken for the language that the files name for the other."""
    sheets: Sequence[str] = ()

    @property
    def all_pairs(self) -> Sequence[Pair]:
        """The pairs that are scored: all that were read."""
        return self.unfiltered or self.pairs

    def swapped(self) -> "Pairs":
        """The same pairs, with each source and target exchanged."""
        pairs, unfiltered = ([(b, a) for a, b in each] for each in (self.pairs, self.unfiltered))
        return replace(self, pairs=pairs, unfiltered=unfiltered, languages=self.languages[::-1])

    def size(self) -> str:
        return counted(len(self.pairs), "sentence pair")

    def fingerprint(self) -> str:
        lines = map("\t".join, dict.fromkeys(self.all_pairs))
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def preview(self) -> Preview:
        spread = self.pairs[:: max(1, len(self.pairs) // 50)]
        source, target = map(language_name, self.languages)
        columns = [source or "Source", target or "Target"]
        return Preview(self.size(), columns, spread[:50], choices={"sheet": self.sheets})


def read_pairs(paths: Sequence[Path], reading: PairReading, monitor: Monitor) -> Pairs:
    """Read the pairs, turned to the direction that `reading` names."""
    repairs: list[str] = []
    wanted = reading.source_language, reading.target_language
    rows, found, sheets = _read_lines(paths, reading, repairs, monitor)
    misnamed = all(found) and reading.headings == "reversed"
    if all(found) and reading.headings == "auto" and contradicts(_sides(rows), found):
        misnamed = True
        named, other = map(language_name, found)
        repairs.append(
            f"The side that is named {named} holds {other}, and the other holds {named}. "
            "They were read by their text, and not by their names."
        )
    found = found[::-1] if misnamed else found
    # Languages that the file names settle the order, where the user has named one too.
    reversed_ = any(code and code == other for code, other in zip(wanted, found[::-1], strict=True))
    reversed_ &= found[0] != found[1]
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
    if misfits := _misaligned(pairs):
        repairs.append(
            f"Training leaves out {counted(len(misfits), 'misaligned pair')}, whose sides do not "
            f"seem to translate each other ({unit} {listed(lines[index] for index in misfits)})."
        )
    left_out = set(misfits)
    distinct = list(dict.fromkeys(p for index, p in enumerate(pairs) if index not in left_out))
    if repeats := len(pairs) - len(misfits) - len(distinct):
        repairs.append(f"Training leaves out {counted(repeats, 'repeated pair')}.")
    languages = wanted[0] or found[0], wanted[1] or found[1]
    return Pairs(distinct, repairs, languages, pairs, all(found), misnamed, sheets)


def _misaligned(pairs: Sequence[Pair]) -> list[int]:
    """The indices of pairs far apart in length, left untranslated, or in a slipped stretch."""
    import numpy as np

    def running_mean(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, _WINDOW // 2, mode="reflect")
        return np.convolve(padded, np.full(_WINDOW, 1 / _WINDOW), mode="valid")

    sizes = np.array([(len(source.encode()), len(target.encode())) for source, target in pairs])
    sources, targets = np.log(sizes + _SLACK_BYTES).T
    targets = targets - np.median(targets - sources)
    apart = np.abs(targets - sources)
    copied = np.array([s == t and s.count(" ") + 1 >= _MIN_COPIED_WORDS for s, t in pairs])
    # A corrector is trained on pairs that are often the same.
    wrong = (apart > np.log(_MAX_RATIO)) | (copied & (copied.mean() < 0.2))
    if len(pairs) >= 2 * _WINDOW:
        here = running_mean(apart)
        shifts = [shift for shift in range(-_MAX_SHIFT, _MAX_SHIFT + 1) if shift]
        best = np.min([running_mean(np.abs(np.roll(targets, s) - sources)) for s in shifts], 0)
        wrong |= (best < _SLIPPED_SHARE * here) & (here > _MIN_DISAGREEMENT)
    return np.flatnonzero(wrong).tolist()


def _sides(rows: Sequence[Line]) -> list[Pair]:
    return [(source, target) for _, source, target in rows if source and target]


def _read_lines(
    paths: Sequence[Path], reading: PairReading, repairs: list[str], monitor: Monitor
) -> tuple[list[Line], Pair, Sequence[str]]:
    """The lines, the languages that the files name for their sides, and a workbook's sheets."""
    if len(paths) == 2 and not any(map(is_tmx, paths)):
        return _from_aligned_files(paths, reading.encoding, repairs), languages_in_names(paths), ()
    if len(paths) != 1:
        raise UserError(
            "Give one file with two columns, one TMX file, or two files with a sentence a line."
        )
    wanted = reading.wanted_tags()
    if not is_tmx(paths[0]):
        grid = read_grid(paths[0], monitor, reading.encoding, reading.sheet)
        return *_from_columns(paths[0], grid, wanted, repairs), grid.sheets
    pairs, languages = read_tmx(paths[0], reading.encoding, wanted, repairs, monitor)
    return [(number, *pair) for number, pair in enumerate(pairs, start=1)], languages, ()


def languages_in_names(paths: Sequence[Path]) -> Pair:
    """The languages of two files, by the last word of train.de, corpus_de.txt.gz or German.txt."""
    names = (re.sub(r"(\.txt)?(\.gz)?$", "", path.name.lower(), count=1) for path in paths[:3])
    endings = (re.split(r"[._ -]", name)[-3:] for name in names)
    # The last word alone, or with those before it, as in train.pt-BR.
    codes = [
        next(filter(None, (known_code("-".join(words[-n:])) for n in (1, 2, 3))), "")
        for words in endings
    ]
    return (codes[0], codes[1]) if len(codes) == len(set(codes) - {""}) == 2 else ("", "")


def _from_columns(
    path: Path, grid: Grid, wanted: Pair, repairs: list[str]
) -> tuple[list[Line], Pair]:
    repairs += grid.repairs
    sample = grid.rows[:1000]
    text_cells = Counter(i for row in sample for i, cell in enumerate(row) if has_letter(cell))
    columns = sorted(index for index, filled in text_cells.items() if filled > len(sample) / 2)
    if len(columns) < 2:
        raise _no_pairs(path)
    if grid.delimiter == ",":
        _require_even_rows(path, grid)
    top = next((i for i, row in enumerate(grid.rows) if sum(map(bool, row)) > 1), 0)
    names = {i: _HEADING_FILLER.sub("", cell) for i, cell in enumerate(grid.rows[top])}
    # Beside two languages, a column headed “id” is not Indonesian, nor “no” Norwegian.
    codes = {i: known_code(names.get(i, "")) for i in columns}
    below = sample[top + 1 :]
    if len(columns) > 3 and all(_is_label(below, i) for i in columns if codes[i]):
        codes = dict.fromkeys(columns, "")  # Each row names its languages.
    by_tag = {
        language_tag(names[i]): i
        for i, code in codes.items()
        if code and (names[i].lower() not in ("id", "no") or len(columns) == 2 or code in wanted)
    }
    roles = [i for i in columns if _HEADING.fullmatch(names.get(i, ""))]
    # “Deutsch” and “German” name one language, and so are a translation.
    headed = list(by_tag.values()) if len(by_tag) > 1 else roles if len(roles) > 1 else []
    asked = _columns_for(path, wanted, by_tag)
    likely = headed or sorted(columns, key=lambda index: _is_label(below, index))
    first, second = sorted([*asked, *(i for i in likely if i not in asked)][:2])
    if len(by_tag) > 2:  # A column that nobody asked for may be one of two variants.
        unasked = (codes[i] for i in (first, second) if i not in asked)
        _columns_for(path, (wanted[0] or next(unasked), wanted[1] or next(unasked)), by_tag)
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


def _columns_for(path: Path, wanted: Pair, by_tag: dict[str, int]) -> list[int]:
    """The columns that are headed with the languages that the user has named."""
    left, asked = {tag: [tag] for tag in by_tag}, []
    for tag, key in zip(wanted[::-1], ("target_language", "source_language"), strict=True):
        found = matching_variants(tag, left)
        if tag and len(by_tag) > 2 and not found:
            raise UserError(f"{path.name} has no column for {language_name(tag)}.")
        if len(by_tag) > 2 and len(found) > 1:
            raise which_language(path.name, found, key)
        if found:
            asked.append(by_tag[left.pop(found[0])[0]])
    return asked


def _is_label(rows: Sequence[Row], index: int) -> bool:
    """Whether a column holds keys, language names or one remark, and not sentences."""
    cells = {row[index] for row in rows if index < len(row)}
    constant = len(cells) == 1 < len(rows)
    return constant or all(_KEY.fullmatch(cell[:80]) or known_code(cell) for cell in cells)


def _require_even_rows(path: Path, grid: Grid) -> None:
    """Refuse commas in unquoted sentences, which would pair one half with the other."""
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
        whole.append(split_lines(read.text, path.name))
        lines = list(whole[-1])
        while lines and not lines[-1].strip():
            lines.pop()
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

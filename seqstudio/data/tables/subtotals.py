"""The groups that a grid's subtotal rows make of the rows above or below them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from seqstudio.data.tables.cells import Column
from seqstudio.data.tables.keywords import TOTAL_WORDS
from seqstudio.data.tables.numbers import parse_numbers

_ROUNDING = 0.01
_STEPS_TO_COMPARE = 12


def subtotal_groups(
    cells: Column,
    labels: Sequence[tuple[str, ...]],
    parts: Sequence[int],
    totals: Mapping[int, int],
) -> dict[int, tuple[str, ...]]:
    """For each row of `parts`, the names of the subtotals that it is in, the widest first.

    `cells` has one step after another, and `labels` each row's. `totals` gives the line of each
    row that may be a subtotal. All rows get as many names, with empty ones for no subtotal.
    """
    if not totals or len(parts) < 3:
        return {}
    readings = [
        np.nan_to_num(parse_numbers("", cells, mark, mark)).reshape(-1, len(labels)).T
        for mark in ".,"
    ]
    runs = {total: _rows_added(total, np.array(parts), readings) for total in totals}
    groups: dict[int, list[str]] = {row: [] for row in parts}
    made: dict[str, set[int]] = {}
    for total, run in sorted(runs.items(), key=lambda each: -len(each[1])):
        is_nested = len({tuple(groups[row]) for row in run}) == 1
        is_new = len(run) < len(parts) and run not in made.values()
        if not is_nested or not is_new or _share_a_label(run, parts, labels):
            continue
        name = _name(labels[total])
        if not name and (above := min(run) - 1) >= 0 and above not in (*parts, *totals):
            name = _name(labels[above])  # A heading, with no numbers.
        if not name or name in made:
            name = f"{name or 'Subtotal'} (line {totals[total]})"
        made[name] = run
        for row in run:
            groups[row].append(name)
    depth = max(map(len, groups.values()))
    return {row: (*own, *[""] * (depth - len(own))) for row, own in groups.items() if depth}


def _rows_added(total: int, parts: np.ndarray, readings: Sequence[np.ndarray]) -> set[int]:
    """The run of rows next to a total that adds up to it, if there is one."""
    least, best = _ROUNDING, set[int]()
    for reading in readings:
        numbers = reading[:, np.argsort(-np.abs(reading[total]))[:_STEPS_TO_COMPARE]]
        for side in (parts[parts < total][::-1], parts[parts > total]):
            if not len(side) or not (size := np.abs(numbers[total]).sum()):
                continue
            errors = np.abs(numbers[side].cumsum(axis=0) - numbers[total]).sum(axis=1) / size
            last = int(errors.argmin())
            # Rows of zeros belong too, as far as the next subtotal or heading.
            while (
                last + 1 < len(side)
                and abs(side[last + 1] - side[last]) == 1
                and not reading[side[last + 1]].any()
            ):
                last += 1
            if errors[last] < least - 1e-9:
                least, best = errors[last], set(side[: last + 1].tolist())
    return best


def _share_a_label(run: set[int], parts: Sequence[int], labels: Sequence[tuple[str, ...]]) -> bool:
    """Whether the rows' own outer labels already make a group of just these."""
    first = labels[min(run)]
    outer = [at for at in range(len(first) - 1) if all(labels[r][at] == first[at] for r in run)]
    sharing = (row for row in parts if all(labels[row][at] == first[at] for at in outer))
    return bool(outer) and run == set(sharing)


def _name(labels: Sequence[str]) -> str:
    """“Sales” of “Subtotal Sales” or “Sales total”."""
    label = next(filter(None, reversed(labels)), "")
    return re.sub(r"^[\s:–-]+|[\s:–-]+$", "", TOTAL_WORDS.sub("", label))

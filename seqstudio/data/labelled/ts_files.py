"""The .ts format of aeon and sktime: a recording a line, with colons between its channels."""

import re
from pathlib import Path

import numpy as np

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.wording import counted
from seqstudio.data.labelled.examples import Example, Examples
from seqstudio.data.labelled.sensors import HEADER, filled
from seqstudio.data.text import read_text, split_lines

_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")


def read_ts(path: Path, encoding: str, labelled: bool, monitor: Monitor) -> Examples:
    read = read_text(path, encoding)
    lines = [(n, s.strip()) for n, s in enumerate(split_lines(read.text, path.name), 1)]
    tags = dict([*line.lower().split(), ""][:2] for _, line in lines if line.startswith("@"))
    if "@data" not in tags:
        raise UserError(f"{path.name} is not a .ts file of recordings: it has no @data line.")
    has_label = tags.get("@classlabel") == "true"
    if labelled and not has_label:
        raise UserError(f"{path.name} has no class labels: its header lacks “@classLabel true”.")
    has_label = has_label or tags.get("@targetlabel") == "true"
    data = [(number, line) for number, line in lines if line and line[0] not in "@#%"]
    examples: list[Example] = []
    gaps = 0
    for number, line in monitor.track(data, "Reading the recordings"):
        parts = _STAMPED.sub(r"\1", line).split(":")
        label = parts.pop().strip() if has_label else ""
        values = _readings(parts, f"Line {number} of {path.name}")
        if (examples and values.shape[1] != examples[0].item.shape[1]) or (has_label and not label):
            raise UserError(
                f"Line {number} of {path.name} has {counted(values.shape[1], 'channel')} or lacks "
                "its label, unlike the first recording."
            )
        gaps += len(list(filled(values, [np.arange(len(values))])))
        name = f"{path.stem} {len(examples) + 1}"
        examples.append(Example(values, (label,), cells=(name, 1, len(values))))
    if not examples:
        raise UserError(f"{path.name} has no recordings under its @data line.")
    channels = [f"channel {index + 1}" for index in range(examples[0].item.shape[1])]
    repair = f"Filled missing readings in {counted(gaps, 'recording')} from those around them."
    repairs = read.repairs(path) + [repair] * bool(gaps)
    return Examples(examples, channels=channels, header=HEADER, repairs=repairs)


def _readings(parts: list[str], where: str) -> np.ndarray:
    try:
        values = np.array([part.replace("?", "nan").split(",") for part in parts], float).T
    except ValueError as error:
        raise UserError(
            f"{where} has something other than a number, or channels of unequal length."
        ) from error
    # Some files pad their shorter recordings with missing values.
    known = np.flatnonzero(np.isfinite(values).any(axis=1)) if values.ndim == 2 else values
    if not len(known):
        raise UserError(f"{where} has no readings.")
    return values[: known[-1] + 1].copy()

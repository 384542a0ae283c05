"""Labelled examples, and how to read them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from seqstudio.core.settings import ReadOptions, setting
from seqstudio.core.wording import counted, listed
from seqstudio.data.dataset import Preview
from seqstudio.data.text import bare_letters


class LabelledReading(ReadOptions):
    """The settings of the reader of labelled texts and recordings."""

    text_column: Annotated[str, setting("Text column", "The texts.", "Automatic")] = ""
    label_columns: Annotated[
        str,
        setting(
            "Label columns", "One of labels, or a 0/1 column for each label.", "Automatic", True
        ),
    ] = ""
    class_names: Annotated[
        str, setting("Class names", "For example: 0=negative, 1=positive.", "As they are")
    ] = ""
    channels: Annotated[
        str, setting("Channels", "For sensors: the columns of readings.", "Automatic", True)
    ] = ""
    window: Annotated[
        int, setting("Window", "For sensors: readings in each example.", "Auto", ge=0, le=4096)
    ] = 0
    sheet: Annotated[str, setting("Sheet", "Of a workbook.", "The largest")] = ""
    decimal: Annotated[
        Literal["auto", "point", "comma"], setting("Decimal mark", "For sensor readings.")
    ] = "auto"


class ModelReading(LabelledReading):
    """The reader's settings for a trained model, whose own columns are preferred."""

    known_text: str = ""
    known_labels: tuple[str, ...] = ()
    known_channels: tuple[str, ...] = ()


class Example(NamedTuple):
    """A text or a recording, with its labels."""

    item: Any
    """A text, or readings as (steps, channels)."""
    labels: tuple[str, ...] = ()
    group: str = ""
    """For readings: those of one group must not straddle the split."""
    part: str = ""
    """Train, validation or test, where the files' names fix the split."""
    cells: Sequence[str | int] = ()
    """Its row in the file or, for readings, its recording and its first and last step."""

    @property
    def identity(self) -> str:
        """A key that copies of an example share, a text's case and punctuation aside."""
        if isinstance(self.item, str):
            return bare_letters(self.item) or self.item
        return hashlib.sha256(self.item.tobytes()).hexdigest()

    @property
    def title(self) -> str:
        return self.item if isinstance(self.item, str) else "{}, steps {} to {}".format(*self.cells)


@dataclass(frozen=True)
class Examples:
    """A dataset of labelled texts or recordings."""

    examples: Sequence[Example]
    classes: Sequence[str] = ()
    multi_label: bool = False
    channels: Sequence[str] = ()
    """Empty for texts."""
    window: int = 0
    """0 if each recording is one example."""
    header: Sequence[str] = ()
    """Of the examples' cells."""
    columns: Sequence[str] = ()
    repairs: Sequence[str] = ()
    text_column: str = ""
    label_columns: Sequence[str] = ()
    sheets: Sequence[str] = ()

    @property
    def items(self) -> list[Any]:
        return [example.item for example in self.examples]

    def only(self, examples: Sequence[Example]) -> Self:
        return replace(self, examples=examples, repairs=())

    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys(self.classes, 0)
        for example in self.examples:
            for label in example.labels:
                counts[label] += 1
        return counts

    def size(self) -> str:
        kind = "window" if self.window else "recording" if self.channels else "text"
        return counted(len(self.examples), kind)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for example in self.examples:
            digest.update(ascii((example.identity, example.labels)).encode())
        return digest.hexdigest()

    def spread(self) -> Sequence[Example]:
        """Up to 50 examples from all along the dataset."""
        return self.examples[:: max(1, len(self.examples) // 50)][:50]

    def preview(self) -> Preview:
        total, counts = len(self.examples), self.counts()
        balance = (
            f"{name} {counts[name] / total:.1%}"
            for name in sorted(counts, key=lambda n: -counts[n])
        )
        lengths = sorted(len(i) if self.channels else i.count(" ") + 1 for i in self.items)
        unit = f"steps of {counted(len(self.channels), 'channel')}" if self.channels else "words"
        span = f"{lengths[0]:,} to {lengths[-1]:,} {unit}, typically {lengths[total // 2]:,}"
        copies = total - len({example.identity for example in self.examples})
        kinds = counted(len(counts), *(("label",) if self.multi_label else ("class", "classes")))
        summary = (
            f"{self.size()} with {kinds}: {listed(balance, most=8)}.\n"
            f"{span if lengths[0] < lengths[-1] else f'{lengths[0]:,} {unit} each'}. "
            f"{counted(copies, 'duplicate') if copies else 'No duplicates'}."
        )
        rows = [
            [", ".join(each.labels) or "–", " ".join(each.title[:300].split())]
            for each in self.spread()
        ]
        choices = dict.fromkeys(("text_column", "label_columns", "channels"), self.columns)
        choices["sheet"] = self.sheets
        return Preview(summary, ["Label", "Example"], rows, choices=choices, wide=(1,))

"""How good a classifier is, and what it made of each example."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from seqstudio.core.errors import ModelFileError
from seqstudio.models.cards import intact
from seqstudio.models.spec import Scores
from seqstudio.models.store import StoredModel

CLASSIFIER_FILE, REPORT_FILE = "classifier.json", "report.json"
EXAMPLES_FILE = "examples.jsonl"
"""It holds the user's own texts, so it is not exported with the model."""
OUTCOMES = ("Found", "Missed", "False alarm", "Rightly left")
"""The columns of a multi-label confusion table."""


class Outline(BaseModel):
    """What every kind of classifier stores. Its own state comes beside these."""

    title: str
    classes: list[str]
    multi_label: bool
    shares: list[float]
    """Of each class in the training data."""
    thresholds: list[float] = []
    channels: list[str] = []
    window: int = 0
    text_column: str = ""
    label_columns: list[str] = []
    needs_minilm: bool = False


class ClassScores(BaseModel):
    name: str
    precision: float
    recall: float
    f1: float
    auc: float | None
    examples: int
    roc: list[tuple[float, float]]


class Standing(BaseModel):
    title: str
    accuracy: float
    log_loss: float
    chosen: bool


class Report(BaseModel):
    scores: Scores
    classes: list[ClassScores]
    confusion: list[list[int]]
    """A row for each true class."""
    leaderboard: list[Standing] = []
    """On the validation data."""


class Verdict(NamedTuple):
    title: str
    truth: Sequence[str]
    predicted: Sequence[str]
    confidence: float

    def lies_in(self, row: int, column: int, outline: Outline) -> bool:
        """Whether this cell of the confusion table counts it."""
        name = outline.classes[row]
        if outline.multi_label:
            return column == 2 * (name not in self.truth) + (name not in self.predicted)
        return name in self.truth and outline.classes[column] in self.predicted


class Record(NamedTuple):
    outline: Outline
    report: Report | None
    """None if training was stopped."""
    verdicts: Sequence[Verdict]


def read_record(model: StoredModel) -> Record:
    """What the window shows of a model, which takes none of its weights."""
    with intact(model.name):
        parts, examples = model.assets(), model.folder / EXAMPLES_FILE
        lines = examples.read_bytes().splitlines() if examples.is_file() else []
        rows = [json.loads(line) for line in lines]
        if not all(isinstance(row, list) and len(row) == len(Verdict._fields) for row in rows):
            raise ModelFileError("a test example is malformed")
        return Record(
            Outline.model_validate_json(parts[CLASSIFIER_FILE]),
            Report.model_validate_json(parts[REPORT_FILE]) if REPORT_FILE in parts else None,
            [Verdict(*row) for row in rows],
        )


class Influence(NamedTuple):
    start: int
    end: int
    weight: float
    """From -1, against the label, to 1, for it."""


class Explained(NamedTuple):
    probabilities: Sequence[float]
    labels: Sequence[str]
    influences: Sequence[Influence]
    """On the likeliest class."""

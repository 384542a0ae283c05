"""What is stored of a classifier beside its weights: its description, scores and test examples."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from seqstudio.core.errors import ModelFileError
from seqstudio.models.spec import Scores
from seqstudio.models.store import StoredModel, intact

CLASSIFIER_FILE, REPORT_FILE = "classifier.json", "report.json"
EXAMPLES_FILE = "examples.jsonl"
"""It holds the user's own texts, so it is not exported with the model."""
OUTCOMES = ("Found", "Missed", "False alarm", "Rightly left")
"""The columns of a multi-label confusion table."""


class ClassifierInfo(BaseModel, populate_by_name=True):
    """A classifier's classes and inputs. Its predictor's state is stored beside these."""

    title: str
    classes: list[str]
    multi_label: bool
    priors: list[float] = Field(validation_alias="shares", serialization_alias="shares")
    """How common each class is in the training data."""
    thresholds: list[float] = []
    channels: list[str] = []
    window: int = 0
    text_column: str = ""
    label_columns: list[str] = []
    needs_minilm: bool = False


class ClassScores(BaseModel):
    """The scores of one class against the rest."""

    name: str
    precision: float
    recall: float
    f1: float
    auc: float | None
    examples: int
    roc: list[tuple[float, float]]


class LeaderboardRow(BaseModel):
    """A candidate's scores on the validation data."""

    title: str
    accuracy: float
    log_loss: float
    chosen: bool


class Report(BaseModel):
    """All of a classifier's scores on one dataset."""

    scores: Scores
    classes: list[ClassScores]
    confusion: list[list[int]]
    """A row for each true class."""
    leaderboard: list[LeaderboardRow] = []


class Prediction(NamedTuple):
    """The true and the predicted labels of one scored example."""

    title: str
    truth: Sequence[str]
    predicted: Sequence[str]
    confidence: float

    def lies_in(self, row: int, column: int, info: ClassifierInfo) -> bool:
        """Whether this cell of the confusion table counts it."""
        name = info.classes[row]
        if info.multi_label:
            return column == 2 * (name not in self.truth) + (name not in self.predicted)
        return name in self.truth and info.classes[column] in self.predicted


class StoredResults(NamedTuple):
    """What the window shows of a model, which takes none of its weights."""

    info: ClassifierInfo
    report: Report | None
    """None if training was stopped."""
    predictions: Sequence[Prediction]


def read_info(model: StoredModel) -> ClassifierInfo:
    """A stored classifier's description."""
    return ClassifierInfo.model_validate_json(model.assets()[CLASSIFIER_FILE])


def read_results(model: StoredModel) -> StoredResults:
    """A stored classifier's description, with its test scores and examples."""
    with intact(model.name):
        report, examples = model.assets().get(REPORT_FILE), model.folder / EXAMPLES_FILE
        lines = examples.read_bytes().splitlines() if examples.is_file() else []
        rows = [json.loads(line) for line in lines]
        if not all(isinstance(row, list) and len(row) == len(Prediction._fields) for row in rows):
            raise ModelFileError("a test example is malformed")
        return StoredResults(
            read_info(model),
            None if report is None else Report.model_validate_json(report),
            [Prediction(*row) for row in rows],
        )

"""All that the page shows of one run, read on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Point
from seqstudio.training.diagnosis import Diagnosis
from seqstudio.training.resume import diagnosis_of
from seqstudio.training.runs import Damaged, Run
from seqstudio.training.studies import Study
from seqstudio.training.trainer import model_of


@dataclass(frozen=True)
class Details:
    title: str
    run: Run | None = None
    """None if it is damaged, and then `problem` says how."""
    problem: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    points: Sequence[Point] = ()
    study: Study | None = None
    diagnosis: Diagnosis | None = None
    model: str = ""
    last_model: str = ""
    checkpoint_bytes: int = 0


def read_details(entry: Run | Damaged, title: str, alone: bool) -> Details:
    if isinstance(entry, Damaged):
        return Details(title, problem=entry.message)
    try:
        run = Run.open(entry.folder)
        study = None if run.record.kind == "training" else Study.of(run)
        settled = alone and run.record.status != "running"
        models = (model_of(run, last) if settled else None for last in (False, True))
        diagnosis = diagnosis_of(run) if settled else None
        best, last = (model.name if model else "" for model in models)
        settings, size = run.recipe().settings, run.checkpoint_bytes if settled else 0
        return Details(title, run, "", settings, run.points(), study, diagnosis, best, last, size)
    except UserError as error:
        return Details(title, problem=str(error))

"""The card beside the curves: whether the model is any use, how it trained, and what to try."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import counted, file_size
from seqstudio.models.registry import get_task
from seqstudio.training.verdicts import verdict_on
from seqstudio.ui.panels.runs.curves import MOST_RUNS
from seqstudio.ui.panels.runs.details import Details
from seqstudio.ui.widgets.basics import STRETCH, button, column, label

_STATES = {
    "running": "It is running. The verdict comes when it ends.",
    "interrupted": "It was interrupted. Resume goes on from its last checkpoint.",
    "stopped": "It was stopped.",
}


class Verdict(QWidget):
    def __init__(self, apply: Callable[[], object], compare: Callable[[], object]) -> None:
        super().__init__()
        self.heading, self.reason = label(role="lead", wrap=True), label(wrap=True)
        self.diagnosis, self.advice = label(role="heading", wrap=True), label(wrap=True)
        self.facts = label(role="muted", wrap=True)
        self.apply_button = button("Apply the change", apply)
        self.apply_button.setToolTip("Start a new run with this change")
        self.compare_button = button("Try best and last weights…", compare)
        words = self.heading, self.reason, self.diagnosis, self.advice
        buttons = self.apply_button, self.compare_button
        self.setLayout(column(*words, *buttons, self.facts, STRETCH, gap=8))

    def show_runs(self, runs: Sequence[Details], selected: int) -> None:
        one = runs[0] if len(runs) == 1 else Details("")
        heading, reason, facts = _of_one(one) if one.title else _of_several(runs, selected)
        found = one.diagnosis
        for widget, text in (
            (self.heading, heading),
            (self.reason, reason),
            (self.diagnosis, found.verdict.capitalize() if found else ""),
            (self.advice, found.change.reason if found else ""),
            (self.facts, facts),
        ):
            widget.setText(text)
            widget.setVisible(bool(text))
        self.apply_button.setVisible(bool(one.diagnosis))
        if one.diagnosis:
            self.apply_button.setText(one.diagnosis.change.action)
            self.apply_button.setAccessibleName(one.diagnosis.change.action)
        writes = bool(one.run and one.run.record.task == "generate")
        self.compare_button.setVisible(bool(writes and one.model and one.last_model))


def _of_one(one: Details) -> tuple[str, str, str]:
    if not one.run:
        return "Cannot be read", one.problem, "The other runs are not affected."
    record = one.run.record
    score = get_task(record.task).describe_scores(record.scores)
    middle = "The median on" if record.kind == "repeats" else "On"
    facts = [
        one.study.verdict() if one.study else "",
        _STATES.get(record.status, ""),
        record.message,
        f"{middle} test data: {score}." if score else "",
        f"Data: {record.data_size}.",
        f"Its checkpoint takes {file_size(one.checkpoint_bytes)}." * bool(one.checkpoint_bytes),
    ]
    told = "\n\n".join(filter(None, facts))
    if record.status in ("running", "interrupted", "failed"):
        return record.status.capitalize(), "", told
    verdict = verdict_on(record.task, record.scores)
    return verdict.heading, verdict.reason, told


def _of_several(runs: Sequence[Details], selected: int) -> tuple[str, str, str]:
    if not runs:
        return "No run is chosen", "Click one. Hold Ctrl or Shift to compare several.", ""
    records = [each.run.record for each in runs if each.run]
    notes = [
        f"The first {MOST_RUNS} are shown." * (selected > MOST_RUNS),
        "They trained on different data." * (len({r.data_fingerprint for r in records}) > 1),
        "Losses compare only on the same data, split and tokens.",
    ]
    scores = (
        f"{r.name}: {get_task(r.task).brief_scores(r.scores) or 'not scored'}" for r in records
    )
    return counted(selected, "run"), "\n".join(scores), " ".join(filter(None, notes))

"""The card beside the curves: how a run went, in words, and the change to try."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import counted
from seqstudio.tasks.registry import get_task
from seqstudio.ui.panels.runs.curves import MOST_RUNS
from seqstudio.ui.panels.runs.details import Details
from seqstudio.ui.widgets.basics import STRETCH, button, column, label

_STATES = {
    "running": "It is running. The diagnosis comes when it ends.",
    "interrupted": "It was interrupted. Resume goes on from its last checkpoint.",
    "stopped": "It was stopped.",
}


class Verdict(QWidget):
    def __init__(self, apply: Callable[[], object], compare: Callable[[], object]) -> None:
        super().__init__()
        self.heading, self.reason = label(role="lead", wrap=True), label(wrap=True)
        self.facts = label(role="muted", wrap=True)
        self.apply_button = button("Apply the change", apply)
        self.apply_button.setToolTip("Start a new run with this change")
        self.compare_button = button("Try best and last weights…", compare)
        parts = self.heading, self.reason, self.apply_button, self.compare_button, self.facts
        self.setLayout(column(*parts, STRETCH, gap=8))

    def show_runs(self, runs: Sequence[Details], selected: int) -> None:
        one = runs[0] if len(runs) == 1 else Details("")
        heading, reason, facts = _of_one(one) if one.title else _of_several(runs, selected)
        for widget, text in ((self.heading, heading), (self.reason, reason), (self.facts, facts)):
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
    score = get_task(record.task).headline(record.scores)
    middle = "The median on" if record.kind == "repeats" else "On"
    facts = [
        _STATES.get(record.status, ""),
        record.message,
        f"{middle} test data: {score}." if score else "",
        f"Data: {record.data_size}.",
    ]
    told = "\n\n".join(filter(None, facts))
    if one.diagnosis:
        told = f"{one.study.verdict()}\n\n{told}" if one.study else told
        return one.diagnosis.verdict.capitalize(), one.diagnosis.change.reason, told
    if one.study:
        return counted(len(one.study.trials), "trial"), one.study.verdict(), told
    if record.status in ("finished", "converged"):
        reason = "A diagnosis needs one network, checked a few times on data that was held out."
        return "No diagnosis", reason, told
    return record.status.capitalize(), "", told


def _of_several(runs: Sequence[Details], selected: int) -> tuple[str, str, str]:
    if not runs:
        return "No run is chosen", "Click one. Hold Ctrl or Shift to compare several.", ""
    records = [each.run.record for each in runs if each.run]
    notes = [
        f"The first {MOST_RUNS} are shown." * (selected > MOST_RUNS),
        "They trained on different data." * (len({r.data_fingerprint for r in records}) > 1),
        "Losses compare only on the same data, split and tokens.",
    ]
    scores = (f"{r.name}: {get_task(r.task).brief(r.scores) or 'not scored'}" for r in records)
    return counted(selected, "run"), "\n".join(scores), " ".join(filter(None, notes))

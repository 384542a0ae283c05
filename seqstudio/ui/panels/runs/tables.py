"""The settings of the chosen runs, and the trials of one."""

from collections.abc import Sequence
from typing import Any

from pydantic.fields import FieldInfo

from seqstudio.core.settings import blank_of
from seqstudio.core.wording import duration, figure
from seqstudio.training.studies import Study
from seqstudio.training.task import get_trainable
from seqstudio.ui.panels.runs.details import Details
from seqstudio.ui.widgets.table import TextTable


def show_settings(table: TextTable, runs: Sequence[Details]) -> None:
    """All of one run's. Of several, those that differ."""
    fields = {
        key: field
        for each in runs
        if each.run
        for key, field in get_trainable(each.run.record.task).settings_type.model_fields.items()
        if key not in ("folds", "fold") or each.settings.get("folds")
    }
    rows = [
        [field.title or key, *(_as_set(field, each.settings.get(key)) for each in runs)]
        for key, field in fields.items()
    ]
    rows.insert(0, ["Data", *(each.run.record.data_size if each.run else "" for each in runs)])
    if len(runs) > 1:
        rows = [row for row in rows if len(set(row[1:])) > 1] or [["None"]]
    heading = "Setting that differs" if len(runs) > 1 else "Setting"
    table.fill(
        [heading, *(each.title for each in runs)],
        [row for row in rows if len(row) == 1 or any(row[1:])],
    )


def show_trials(table: TextTable, study: Study) -> None:
    keys = list(dict.fromkeys(key for trial in study.trials for key in trial.values))
    best = study.best if study.ranges else None
    rows = [
        [
            str(number),
            "Best" if trial is best else trial.state.capitalize(),
            *(_in_words(trial.values.get(key)) for key in keys),
            _in_words(trial.loss),
            duration(trial.seconds) if trial.seconds else "",
        ]
        for number, trial in enumerate(study.trials, start=1)
    ]
    names = (key.replace("_", " ").capitalize() for key in keys)
    numeric, place = range(2, len(keys) + 4), table.verticalScrollBar().value()
    table.fill(["Trial", "State", *names, "Validation loss", "Time"], rows, (1,), numeric)
    table.verticalScrollBar().setValue(place)


def _as_set(field: FieldInfo, value: Any) -> str:
    """A zero that stands for "No limit" or the like is shown as its form shows it."""
    stands_in = value == 0 and field.default is not None
    return (stands_in and blank_of(field)) or _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return figure(value) if isinstance(value, float) else "" if value is None else str(value)

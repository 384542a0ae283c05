"""The dialogs that set up a search or a set of repeats."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.preferences import preferences
from seqstudio.training import search
from seqstudio.training.recipes import Recipe
from seqstudio.training.studies import RepeatPlan, SearchPlan, parse_ranges, usual_keys, usual_range
from seqstudio.training.task import get_trainable
from seqstudio.ui.training.queue import QueuedRun, TrainingQueue
from seqstudio.ui.widgets.basics import check_box, frame, label
from seqstudio.ui.widgets.form import FormDialog, SettingsForm


def ask_search(
    parent: QWidget,
    queue: TrainingQueue,
    name: str,
    paths: Sequence[Path],
    recipe: Recipe,
    resolved: Mapping[str, Any] | None = None,
) -> QueuedRun | None:
    """Ask what to search over. `resolved` is what any automatic settings come to."""
    task, settings = get_trainable(recipe.task), resolved or recipe.settings
    form, grid, rows = SettingsForm(SearchPlan, SearchPlan.model_fields), QGridLayout(), {}
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(4)
    for line, key in enumerate(task.tunable(settings)):
        title = task.settings_type.model_fields[key].title or key
        chosen = check_box(title)
        span = QLineEdit(str(usual_range(task, key, settings[key])))
        span.setAccessibleName(f"{title} range")
        chosen.toggled.connect(span.setEnabled)
        span.setEnabled(False)
        chosen.setChecked(key in usual_keys(task, settings))
        grid.addWidget(chosen, line, 0)
        grid.addWidget(span, line, 1)
        rows[key] = chosen, span

    def queued_run() -> QueuedRun:
        plan, run_name = SearchPlan.parse(form.values()), queue.free_name(f"{name}-tuned")
        # A range left as it was is worked out again, as a short trial may get a smaller network.
        vary = {
            key: span.text() if span.isModified() else ""
            for key, (chosen, span) in rows.items()
            if chosen.isChecked()
        }
        if not vary:
            raise UserError("Tick at least one setting to vary.")
        parse_ranges(task, settings, vary)
        work = partial(
            search.tune, task, paths, run_name, recipe, plan, vary, cluster=preferences().cluster
        )
        return QueuedRun(run_name, task.name, work)

    about = "Trials are compared on validation data. The best is trained again, and tested once."
    hint = label("What to vary: LOW:HIGH, or choices with commas", "heading")
    return FormDialog(parent, "Tune", about, [form, hint, frame(grid)], "Start tuning").ask(
        queued_run
    )


def ask_repeats(
    parent: QWidget, queue: TrainingQueue, name: str, paths: Sequence[Path], recipe: Recipe
) -> QueuedRun | None:
    """Ask how to repeat a recipe."""
    form, task = SettingsForm(RepeatPlan, RepeatPlan.model_fields), get_trainable(recipe.task)

    def queued_run() -> QueuedRun:
        plan = RepeatPlan.parse(form.values())
        run_name = queue.free_name(f"{name}-{plan.method}")
        work = partial(
            search.repeat, task, paths, run_name, recipe, plan, cluster=preferences().cluster
        )
        return QueuedRun(run_name, task.name, work)

    about = "Trains this recipe several times, to show the luck in its score. No model is saved."
    return FormDialog(parent, "Repeat", about, [form], "Start repeats").ask(queued_run)

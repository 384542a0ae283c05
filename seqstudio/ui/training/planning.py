"""Asking how to search, or how to repeat."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.preferences import preferences
from seqstudio.training import ranges, search
from seqstudio.training.recipes import Recipe
from seqstudio.training.studies import RepeatPlan, SearchPlan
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
    settled: Mapping[str, Any] | None = None,
) -> QueuedRun | None:
    """`settled` is what the recipe's settings come to, if any are automatic."""
    task, settings = get_trainable(recipe.task), settled or recipe.settings
    form, grid, rows = SettingsForm(SearchPlan, SearchPlan.model_fields), QGridLayout(), {}
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(4)
    for place, key in enumerate(task.tunable(settings)):
        title = task.settings_type.model_fields[key].title or key
        chosen = check_box(title)
        span = QLineEdit(str(ranges.usual_range(task, key, settings[key])))
        span.setAccessibleName(f"{title} range")
        chosen.toggled.connect(span.setEnabled)
        span.setEnabled(False)
        chosen.setChecked(key in ranges.usual_keys(task, settings))
        grid.addWidget(chosen, place, 0)
        grid.addWidget(span, place, 1)
        rows[key] = chosen, span

    def order() -> QueuedRun:
        plan, own = SearchPlan.parse(form.values()), queue.free_name(f"{name}-tuned")
        # A range left as it was is worked out again, as a short trial may get a smaller network.
        vary = {
            k: span.text() * span.isModified() for k, (on, span) in rows.items() if on.isChecked()
        }
        if not vary:
            raise UserError("Tick at least one setting to vary.")
        ranges.parse_ranges(task, settings, vary)
        work = partial(
            search.tune, task, paths, own, recipe, plan, vary, cluster=preferences().cluster
        )
        return QueuedRun(own, task.name, work)

    about = "Trials are compared on validation data. The best is trained again, and tested once."
    hint = label("What to vary: LOW:HIGH, or choices with commas", "heading")
    return FormDialog(parent, "Tune", about, [form, hint, frame(grid)], "Start tuning").ask(order)


def ask_repeats(
    parent: QWidget, queue: TrainingQueue, name: str, paths: Sequence[Path], recipe: Recipe
) -> QueuedRun | None:
    form, task = SettingsForm(RepeatPlan, RepeatPlan.model_fields), get_trainable(recipe.task)

    def order() -> QueuedRun:
        plan = RepeatPlan.parse(form.values())
        own = queue.free_name(f"{name}-{plan.method}")
        work = partial(search.repeat, task, paths, own, recipe, plan, cluster=preferences().cluster)
        return QueuedRun(own, task.name, work)

    about = "Trains this recipe several times, to show the luck in its score. No model is saved."
    return FormDialog(parent, "Repeat", about, [form], "Start repeats").ask(order)

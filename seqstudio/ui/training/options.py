"""The choices for a training: presets and settings, and the dialogs for searches and repeats."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QLineEdit, QWidget

from seqstudio.core.errors import UserError
from seqstudio.core.preferences import preferences
from seqstudio.core.wording import duration, listed
from seqstudio.training import search
from seqstudio.training.preview import rate_and_steps
from seqstudio.training.recipes import Recipe
from seqstudio.training.settings import NetworkSettings
from seqstudio.training.studies import RepeatPlan, SearchPlan, parse_ranges, usual_keys, usual_range
from seqstudio.training.task import AnyTrainable, get_trainable
from seqstudio.ui.state import recall, remember
from seqstudio.ui.training.queue import QueuedRun, TrainingQueue
from seqstudio.ui.widgets.basics import Fold, button, check_box, column, frame, label, one_of, row
from seqstudio.ui.widgets.form import FormDialog, SettingsForm

_EDITOR_WIDTH = 136
_OF_REPEATS = ("folds", "fold")


class TrainingOptions(QWidget):
    """The presets and the settings of a task, remembered between launches."""

    changed = Signal()

    def __init__(self, task: AnyTrainable) -> None:
        super().__init__()
        self._task, self._planned = task, ""
        fields = task.settings_type.model_fields
        # These describe the user's data or wishes, so a preset leaves them alone.
        self._personal = {*task.main_settings, *task.read_options_type.model_fields}
        own = [key for key in fields if key not in NetworkSettings.model_fields]
        keys = dict.fromkeys(["minutes", *own, *fields])
        self.main = SettingsForm(task.settings_type, task.main_settings, _EDITOR_WIDTH)
        self.advanced = SettingsForm(
            task.settings_type,
            [k for k in keys if k not in (*task.main_settings, *_OF_REPEATS)],
            _EDITOR_WIDTH,
        )
        self.fold = Fold("Advanced", self.advanced)
        self.description = label(role="muted", wrap=True)
        self.presets = {}
        for name in task.presets:
            limit = duration(self._values_of(name)["minutes"] * 60)
            choice = button(f"{name.capitalize()}\n{limit}", partial(self._choose, name), "choice")
            self.presets[name] = choice
        one_of(self, self.presets.values())
        presets = row(*((choice, 1) for choice in self.presets.values()), gap=6)
        self.setLayout(
            column(
                label("Effort", "heading"), presets, self.description, self.main, self.fold, gap=8
            )
        )
        self.main.setVisible(bool(task.main_settings))
        self.changed.connect(self._describe)
        self._restore()
        for form in (self.main, self.advanced):
            form.changed.connect(self.changed)

    def values(self) -> dict[str, Any]:
        return self.main.values() | self.advanced.values()

    def set_values(self, values: Mapping[str, Any]) -> None:
        for form in (self.main, self.advanced):
            form.set_values(values)
        self._describe()

    def show_resolved(self, resolved: Mapping[str, Any]) -> None:
        """Show beside each "Auto" what it came to."""
        fields = self._task.settings_type.model_fields
        found = {
            key: f"{value:g}" if isinstance(value, int | float) else f"Auto: {value}"
            for key, value in resolved.items()
            if fields[key].default in (None, "auto") and value not in (None, "auto")
        }
        found |= self._task.describe_resolved(resolved)
        unused = self._task.unused_settings(resolved)
        for form in (self.main, self.advanced):
            form.show_detected(found)
            for key in form.editors:
                form.show_setting(key, key not in unused)
        self._planned = self._task.describe_training(resolved)
        self.description.setToolTip(rate_and_steps(resolved) if self._planned else "")
        self._describe()

    def offer(self, choices: Mapping[str, Sequence[str]]) -> None:
        for form in (self.main, self.advanced):
            form.offer(choices)

    def reset_read_options(self) -> None:
        """Clear the answers that were given for another file."""
        self.set_values(self._task.read_options_type().model_dump())

    def remember(self) -> None:
        # Next time, a run must not lose its test score unasked.
        remember(f"{self._task.name}/training", self.values() | {"use_all_data": False})
        remember(f"{self._task.name}/preset", self._preset)

    def _values_of(self, preset: str) -> dict[str, Any]:
        return self._task.settings_type(**self._task.presets[preset].values).model_dump()

    def _describe(self) -> None:
        """Describe the preset, or else name the changes to it that the folded form hides."""
        fields, usual = self._task.settings_type.model_fields, self._values_of(self._preset)
        changed = [
            fields[key].title
            for key, value in self.advanced.values().items()
            if key not in self._personal and value != usual[key]
        ]
        self.description.setText(
            f"Changed in Advanced: {listed(changed, 3)}. Press {self._preset.title()} to undo that."
            if changed
            else self._planned or self._task.presets[self._preset].description
        )

    def _choose(self, preset: str) -> None:
        self._preset = preset
        self.presets[preset].setChecked(True)
        self.set_values(
            {k: v for k, v in self._values_of(preset).items() if k not in self._personal}
        )
        self.changed.emit()

    def _restore(self) -> None:
        preset = recall(f"{self._task.name}/preset", "")
        self._choose(preset if preset in self.presets else "balanced")
        try:
            last = self._task.settings_type.parse(recall(f"{self._task.name}/training", {}))
        except UserError:
            return
        self.set_values(last.model_dump(exclude_unset=True))
        self.reset_read_options()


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

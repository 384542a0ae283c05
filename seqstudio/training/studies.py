"""A search or a set of repeats as it is stored: its plan, its ranges and its trials so far."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import gcd
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel

from seqstudio.core.errors import UserError
from seqstudio.core.paths import write_text
from seqstudio.core.settings import Settings, limits_of, setting
from seqstudio.core.wording import counted, figure
from seqstudio.models.store import StoredScores
from seqstudio.training.runs import Run
from seqstudio.training.task import AnyTrainable

STUDY_FILE = "study.json"
STAGES, MOST_REPEATS = 10, 50
_TRIALS_BEFORE_PRUNING, _FIRST_PRUNED_STAGE, _LAST_PRUNED_STAGE = 4, 3, 8
_RANDOM_TRIALS = 6
_USUAL_SETTINGS = 4
_FLOAT_FACTOR, _INT_FACTOR, _MAX_DROPOUT, _SIZE_STEP = 5, 2, 0.5, 8
_MAX_GROUPS, _BANDS = 5, 3


class SearchPlan(Settings):
    """How to search for better settings."""

    method: Annotated[
        Literal["bayesian", "random", "grid"],
        setting("Method", "Bayesian tries more of what has worked so far."),
    ] = "bayesian"
    trials: Annotated[int, setting("Trials", "The most to make.", ge=2, le=1000)] = 20
    minutes: Annotated[
        float,
        setting("Minutes", "For the whole search; 0 for no limit.", "No limit", ge=0, le=10_080),
    ] = 15
    pruning: Annotated[
        bool, setting("Pruning", "Give up on a trial that is doing worse than most.")
    ] = True


class RepeatPlan(Settings):
    """How to repeat a recipe."""

    method: Annotated[
        Literal["seeds", "folds"],
        setting("Vary the", "A seed changes the first weights, the order and any random split."),
    ] = "seeds"
    trials: Annotated[int, setting("Repeats", "Seeds or folds.", ge=2, le=MOST_REPEATS)] = 5


class Range(Settings):
    """What a search may try for a setting: `choices`, or the numbers from `low` to `high`."""

    choices: tuple[Any, ...] = ()
    low: float = 0
    high: float = 0
    step: int = 0
    """0 for any number, not only whole ones."""

    def __str__(self) -> str:
        return ",".join(map(str, self.choices)) or f"{self.low:g}:{self.high:g}"

    def __contains__(self, value: Any) -> bool:
        return value in self.choices if self.choices else self.low <= value <= self.high

    def distribution(self) -> Any:
        """Optuna's distribution. Sizes are drawn as floats, as its log scale takes no step."""
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        if self.choices:
            return CategoricalDistribution(self.choices)
        return FloatDistribution(self.low, self.high, log=self.low > 0)

    def rounded(self, value: Any) -> Any:
        if self.choices:
            return value
        if self.step:
            return max(round(self.low), self.step * round(value / self.step))
        return float(f"{value:.3g}")

    def grid(self, points: int) -> list[Any]:
        fractions = [index / (points - 1) for index in range(points)]
        low, high = self.low, self.high
        spaced = (low * (high / low) ** f if low else high * f for f in fractions)
        return list(self.choices or dict.fromkeys(map(self.rounded, spaced)))


class Trial(BaseModel):
    """One training in a study, and how it ended."""

    values: dict[str, Any]
    """The settings in which it differs from the recipe."""
    state: Literal["running", "done", "pruned", "failed"] = "running"
    loss: float | None = None
    """The best on validation data."""
    stages: list[float] = []
    """The best so far, after each tenth of its schedule."""
    seconds: float = 0
    scores: StoredScores = {}
    message: str = ""


class Study(BaseModel):
    """A run's study.json. Optuna is told it afresh each time, so a resumed search draws alike."""

    plan: SearchPlan | RepeatPlan
    settings: dict[str, Any]
    ranges: dict[str, Range] = {}
    trials: list[Trial] = []
    seconds: float = 0

    @classmethod
    def of(cls, run: Run) -> Self:
        try:
            return cls.model_validate_json((run.folder / STUDY_FILE).read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(f"This run is damaged: its {STUDY_FILE} cannot be read.") from error

    def save(self, run: Run) -> None:
        write_text(run.folder / STUDY_FILE, self.model_dump_json(indent=1))

    @property
    def done(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "done"]

    @property
    def best(self) -> Trial | None:
        return min(self.done, key=lambda trial: trial.loss or 0, default=None)

    @property
    def varied(self) -> list[str]:
        """The settings in which its trials differ."""
        return list(dict.fromkeys(key for trial in self.trials for key in trial.values))

    def verdict(self) -> str:
        """What the trials so far have shown, in a sentence."""
        if not (best := self.best):
            return ""
        losses = [figure(loss) for loss in sorted(trial.loss or 0 for trial in self.done)]
        if not self.ranges:
            span = f"from {losses[0]} to {losses[-1]}"
            return f"Over {len(losses)} {self.plan.method}, validation loss ran {span}."
        trials, first = counted(len(self.trials), "trial"), self.trials[0]
        if best is first:
            return f"In {trials}, nothing beat the recipe itself on validation data."
        found = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in best.values.items())
        against = "" if first.loss is None else f", against {figure(first.loss)} for the recipe"
        return f"The best of {trials} has {found}: validation loss {losses[0]}{against}."

    def losses_by(self, key: str) -> dict[str, list[float]]:
        """The losses for each value of a setting or, where there are many, for each third."""
        pairs = sorted((t.values[key], t.loss) for t in self.trials if t.loss is not None)
        values = list(dict.fromkeys(value for value, _ in pairs))
        titles = {value: str(value) for value in values}
        if len(values) > _MAX_GROUPS and not isinstance(values[0], str):
            for index in range(_BANDS):
                band = values[index * len(values) // _BANDS : (index + 1) * len(values) // _BANDS]
                titles |= dict.fromkeys(band, f"{band[0]:g} to {band[-1]:g}")
        groups: dict[str, list[float]] = {}
        for value, loss in pairs:
            groups.setdefault(titles[value], []).append(loss)
        return groups

    def pruner(self) -> Callable[[Sequence[float]], bool]:
        """A test of whether to give up on a trial, given its `stages` so far."""
        if not (isinstance(self.plan, SearchPlan) and self.plan.pruning):
            return lambda _stages: False
        optuna = _optuna()

        def as_trial(stages: Sequence[float]) -> Any:
            values = dict(enumerate(stages, start=1))
            return optuna.trial.create_trial(value=stages[-1], intermediate_values=values)

        history = optuna.create_study()
        history.add_trials(as_trial(trial.stages) for trial in self.done)
        median = optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING, _FIRST_PRUNED_STAGE)
        return lambda stages: (
            len(stages) <= _LAST_PRUNED_STAGE and median.prune(history, as_trial(stages))
        )

    def next_values(self) -> dict[str, Any] | None:
        """The next trial's values, or None at the end. A search first tries the recipe itself."""
        number, plan = len(self.trials), self.plan
        if number >= plan.trials:
            return None
        if plan.method == "seeds":
            return {"random_seed": (self.settings["random_seed"] + number) % 2**31}
        if plan.method == "folds":
            return {"folds": plan.trials, "fold": number}
        first = {key: self.settings[key] for key in self.ranges}
        if not number:
            return first
        if plan.method == "grid":
            cells = [cell for cell in self._grid() if cell != first]
            return cells[number - 1] if number <= len(cells) else None
        return self._sample()

    def _grid(self) -> list[dict[str, Any]]:
        """The finest grid that the trials allow, shuffled, as they may not cover it."""
        # Optuna's GridSampler has another order, so a stored search would repeat some cells.
        points = max(2, int((self.plan.trials - 1) ** (1 / len(self.ranges)) + 1e-9))
        cells = list(product(*(each.grid(points) for each in self.ranges.values())))
        random.Random(0).shuffle(cells)
        return [dict(zip(self.ranges, cell, strict=True)) for cell in cells]

    def _sample(self) -> dict[str, Any]:
        optuna, ranges = _optuna(), self.ranges
        seed = (self.settings["random_seed"] * 1009 + len(self.trials)) % 2**32
        history = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
            if self.plan.method == "bayesian"
            else optuna.samplers.RandomSampler(seed)
        )
        space = {key: each.distribution() for key, each in ranges.items()}
        worst = max((trial.loss or 0 for trial in self.trials), default=0)
        for trial in self.trials:
            if trial.state != "running" and all(v in ranges[k] for k, v in trial.values.items()):
                loss = worst if trial.loss is None else trial.loss
                history.add_trial(
                    optuna.trial.create_trial(params=trial.values, distributions=space, value=loss)
                )
        return {key: ranges[key].rounded(value) for key, value in history.ask(space).params.items()}


def _optuna() -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def usual_keys(task: AnyTrainable, settings: Mapping[str, Any]) -> list[str]:
    """The settings that a search varies unless it is told which."""
    return list(task.tunable(settings)[:_USUAL_SETTINGS])


def usual_range(task: AnyTrainable, key: str, value: Any) -> Range:
    """A range round a setting's present value, inside its own limits."""
    field = task.settings_type.model_fields[key]
    if isinstance(value, str | bool):
        return Range(
            choices=(False, True) if isinstance(value, bool) else get_args(field.annotation)
        )
    limits = limits_of(field)
    if isinstance(value, int):
        step = _SIZE_STEP if value >= _SIZE_STEP and key != "epochs" else 1
        low = max(limits["ge"], step * round(value / _INT_FACTOR / step), 1)
        return Range(low=low, high=min(limits["le"], _INT_FACTOR * max(value, 1)), step=step)
    if key == "l2" and not value:
        return Range(low=1e-6, high=1e-3)
    if "dropout" in key or not value:
        return Range(low=0, high=min(limits["le"], _MAX_DROPOUT))
    return Range(
        low=float(f"{value / _FLOAT_FACTOR:.2g}"), high=min(limits["le"], value * _FLOAT_FACTOR)
    )


def parse_ranges(
    task: AnyTrainable, settings: Mapping[str, Any], typed: Mapping[str, str]
) -> dict[str, Range]:
    """The ranges typed as "LOW:HIGH", "A,B,C" or nothing. With none, the usual few."""
    allowed = task.tunable(settings)
    ranges = {}
    for key, text in (typed or dict.fromkeys(usual_keys(task, settings), "")).items():
        if key not in allowed:
            raise UserError(
                f"A search cannot vary “{key}” here. It can vary: {', '.join(allowed)}."
            )
        words = [word.strip() for word in text.split(":" if ":" in text else ",") if word.strip()]
        values = [getattr(task.settings_type.parse({**settings, key: w}), key) for w in words]
        ranges[key] = usual = usual_range(task, key, settings[key])
        if ":" not in text:
            ranges[key] = Range(choices=tuple(dict.fromkeys(values))) if values else usual
        elif usual.choices or len(values) != 2 or values[0] >= values[1]:
            raise UserError(f"Give “{key}” as LOW:HIGH, or as choices with commas between them.")
        else:
            step = gcd(usual.step, *values) if usual.step else 0
            ranges[key] = Range(low=values[0], high=values[1], step=step)
    return ranges

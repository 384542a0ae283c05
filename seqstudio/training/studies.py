"""A search or a set of repeats, as it is stored: its plan, and its trials so far."""

import random
from itertools import product
from statistics import median
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel

from seqstudio.core.errors import UserError
from seqstudio.core.paths import write_text
from seqstudio.core.settings import Settings, setting
from seqstudio.core.wording import counted, figure
from seqstudio.models.cards import StoredScores
from seqstudio.training.ranges import Range
from seqstudio.training.runs import Run

STUDY_FILE = "study.json"
STAGES, MOST_REPEATS = 10, 50
_LEAST_FOR_PRUNING, _FIRST_PRUNED_STAGE, _RANDOM_FIRST = 4, 3, 6


class SearchPlan(Settings):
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
    method: Annotated[
        Literal["seeds", "folds"],
        setting("Vary the", "A seed changes the first weights, the order and any random split."),
    ] = "seeds"
    trials: Annotated[int, setting("Repeats", "Seeds or folds.", ge=2, le=MOST_REPEATS)] = 5


class Trial(BaseModel):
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

    def verdict(self) -> str:
        """What the trials so far have shown, in a sentence."""
        if not (best := self.best):
            return ""
        losses, own = (
            [figure(each) for each in sorted(t.loss or 0 for t in self.done)],
            self.trials[0],
        )
        if not self.ranges:
            span = f"from {losses[0]} to {losses[-1]}"
            return f"Over {len(losses)} {self.plan.method}, validation loss ran {span}."
        trials = counted(len(self.trials), "trial")
        if best is own:
            return f"In {trials}, nothing beat the recipe itself on validation data."
        found = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in best.values.items())
        against = "" if own.loss is None else f", against {figure(own.loss)} for the recipe"
        return f"The best of {trials} has {found}: validation loss {losses[0]}{against}."

    def bars(self) -> list[float]:
        """What a trial must be under at each stage, or be pruned: the median of those done."""
        pruning = isinstance(self.plan, SearchPlan) and self.plan.pruning
        if not pruning or len(self.done) < _LEAST_FOR_PRUNING:
            return []
        medians = [
            median(trial.stages[stage] for trial in self.done) for stage in range(STAGES - 2)
        ]
        return [*[float("inf")] * (_FIRST_PRUNED_STAGE - 1), *medians[_FIRST_PRUNED_STAGE - 1 :]]

    def next_values(self) -> dict[str, Any] | None:
        """The first trial of a search is the recipe itself, so that tuning has to beat it."""
        number, plan = len(self.trials), self.plan
        if number >= plan.trials:
            return None
        if plan.method == "seeds":
            return {"random_seed": (self.settings["random_seed"] + number) % 2**31}
        if plan.method == "folds":
            return {"folds": plan.trials, "fold": number}
        own = {key: self.settings[key] for key in self.ranges}
        if not number:
            return own
        if plan.method == "grid":
            return next(iter([each for each in self._grid() if each != own][number - 1 :]), None)
        return self._drawn()

    def _grid(self) -> list[dict[str, Any]]:
        """As fine as the trials allow, and shuffled, as they may not cover it."""
        points = max(2, int((self.plan.trials - 1) ** (1 / len(self.ranges)) + 1e-9))
        cells = list(product(*(each.grid(points) for each in self.ranges.values())))
        random.Random(0).shuffle(cells)
        return [dict(zip(self.ranges, cell, strict=True)) for cell in cells]

    def _drawn(self) -> dict[str, Any]:
        """Optuna is told all that is known afresh each time, so a resumed search draws alike."""
        import optuna
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = (self.settings["random_seed"] * 1009 + len(self.trials)) % 2**32
        search = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=_RANDOM_FIRST, seed=seed)
            if self.plan.method == "bayesian"
            else optuna.samplers.RandomSampler(seed)
        )
        space: dict[str, Any] = {
            key: CategoricalDistribution(each.choices)
            if each.choices
            else FloatDistribution(each.low, each.high, log=each.low > 0)
            for key, each in self.ranges.items()
        }
        worst = max((trial.loss or 0 for trial in self.trials), default=0)
        for trial in self.trials:
            if trial.state != "running" and all(
                map(self._holds, *zip(*trial.values.items(), strict=True))
            ):
                loss = worst if trial.loss is None else trial.loss
                told = optuna.trial.create_trial(
                    params=trial.values, distributions=space, value=loss
                )
                search.add_trial(told)
        drawn = search.ask(space).params
        return {k: drawn[k] if r.choices else r.rounded(drawn[k]) for k, r in self.ranges.items()}

    def _holds(self, key: str, value: Any) -> bool:
        span = self.ranges[key]
        return value in span.choices if span.choices else span.low <= value <= span.high

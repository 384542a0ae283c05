"""When training ends, when it is checked, and the learning rate on the way."""

import math
from dataclasses import dataclass

from seqstudio.core.training_settings import TrainingSettings

_FINAL_RATE = 0.02
_FIRST_CHECKS = (10, 30, 80)
_MOST_STEPS_BETWEEN_CHECKS = 200


@dataclass(frozen=True)
class Schedule:
    settings: TrainingSettings
    steps_per_epoch: int

    @property
    def _most_seconds(self) -> float:
        return self.settings.minutes * 60 or math.inf

    @property
    def _most_steps(self) -> float:
        by_epochs = self.settings.epochs * self.steps_per_epoch
        return min(self.settings.steps or math.inf, by_epochs or math.inf)

    def progress(self, step: int, seconds: float) -> float:
        """From 0 to 1, by whichever limit is nearest."""
        return min(1.0, max(seconds / self._most_seconds, step / self._most_steps))

    def seconds_left(self, step: int, seconds: float, seconds_per_step: float) -> float:
        by_steps = (self._most_steps - step) * max(seconds_per_step, 1e-9)
        return max(0.0, min(self._most_seconds - seconds, by_steps))

    def rate(self, step: int, progress: float) -> float:
        fall = {
            "constant": 1.0,
            "linear": 1 - progress,
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
        }[self.settings.schedule]
        # A short run must not spend all its time warming up.
        warmth = min(1.0, max((step + 1) / (self.settings.warmup_steps + 1), progress * 5))
        return self.settings.learning_rate * warmth * (_FINAL_RATE + (1 - _FINAL_RATE) * fall)

    def checks_at(self, step: int) -> bool:
        """Four times an epoch or more. Counted in steps, so that a run can be repeated."""
        interval = min(max(self.steps_per_epoch // 4, 2), _MOST_STEPS_BETWEEN_CHECKS)
        return step % interval == 0 or (step < interval and step in _FIRST_CHECKS)

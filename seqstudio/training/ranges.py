"""What a search may try for each setting."""

from collections.abc import Mapping
from math import gcd
from typing import Any, get_args

from seqstudio.core.errors import UserError
from seqstudio.core.settings import Settings, limits_of
from seqstudio.training.task import AnyTrainable

_USUAL_SETTINGS = 4
_SPREAD, _WHOLE_SPREAD, _MOST_DROPOUT = 5, 2, 0.5
_SIZE_STEP = 8


class Range(Settings):
    """Either `choices`, or the numbers from `low` to `high`."""

    choices: tuple[Any, ...] = ()
    low: float = 0
    high: float = 0
    step: int = 0
    """0 for any number, not only whole ones."""

    @property
    def log(self) -> bool:
        return self.low > 0 and not self.step

    def rounded(self, value: float) -> Any:
        if self.step:
            return max(round(self.low), self.step * round(value / self.step))
        return float(f"{value:.3g}")

    def grid(self, points: int) -> list[Any]:
        shares = [place / (points - 1) for place in range(points)]
        low, high = self.low, self.high
        spaced = (low * (high / low) ** s if low else high * s for s in shares)
        return list(self.choices or dict.fromkeys(map(self.rounded, spaced)))

    def __str__(self) -> str:
        return ",".join(map(str, self.choices)) or f"{self.low:g}:{self.high:g}"


def usual_keys(task: AnyTrainable, settings: Mapping[str, Any]) -> list[str]:
    return list(task.tunable(settings)[:_USUAL_SETTINGS])


def usual_range(task: AnyTrainable, key: str, value: Any) -> Range:
    """Round the present value, and inside the setting's own limits."""
    field = task.settings_type.model_fields[key]
    if isinstance(value, str | bool):
        return Range(
            choices=(False, True) if isinstance(value, bool) else get_args(field.annotation)
        )
    limits = limits_of(field)
    if isinstance(value, int):
        step = _SIZE_STEP if value >= _SIZE_STEP and key != "epochs" else 1
        low = max(limits["ge"], step * round(value / _WHOLE_SPREAD / step), 1)
        return Range(low=low, high=min(limits["le"], _WHOLE_SPREAD * max(value, 1)), step=step)
    if key == "l2" and not value:
        return Range(low=1e-6, high=1e-3)
    if "dropout" in key or not value:
        return Range(low=0, high=min(limits["le"], _MOST_DROPOUT))
    return Range(low=float(f"{value / _SPREAD:.2g}"), high=min(limits["le"], value * _SPREAD))


def parse_ranges(
    task: AnyTrainable, settings: Mapping[str, Any], typed: Mapping[str, str]
) -> dict[str, Range]:
    """`typed` gives "LOW:HIGH", "A,B,C" or nothing for each. With none, the usual few."""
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

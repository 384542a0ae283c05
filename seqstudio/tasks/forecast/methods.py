"""The methods that need no training, by name."""

from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.forecaster import NAIVE, SEASONAL_NAIVE, Forecaster, Rule

_RULES = {
    "naive": NAIVE,
    "seasonal-naive": SEASONAL_NAIVE,
    "drift": Rule(rules.drift),
    "moving-average": Rule(rules.moving_average),
}


def untrained_method(name: str) -> Forecaster | None:
    # Importing statsmodels takes a second, which the rules and Chronos-2 need not wait for.
    if name in _RULES:
        return _RULES[name]
    if name == "chronos-2":
        from seqstudio.tasks.forecast.chronos import Pretrained

        return Pretrained()
    from seqstudio.tasks.forecast.auto import Auto
    from seqstudio.tasks.forecast.classical import CLASSICAL

    return {"auto": Auto(), "classical": Auto(with_chronos=False), **CLASSICAL}.get(name)

"""The methods that need no training, by name."""

from seqstudio.core.jobs import Monitor
from seqstudio.tasks.forecast import rules
from seqstudio.tasks.forecast.forecaster import NAIVE, SEASONAL_NAIVE, Forecaster, Rule
from seqstudio.training.task import get_trainable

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


def load_ready(name: str, monitor: Monitor) -> Forecaster:
    from seqstudio.tasks.forecast.networks.on_the_spot import TrainedOnTheSpot

    return untrained_method(name) or TrainedOnTheSpot.named(get_trainable("forecast"), name)

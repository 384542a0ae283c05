"""The ready models of the forecast task."""

from typing import Any

from seqstudio.models import pinned
from seqstudio.models.downloads import Download
from seqstudio.models.spec import ModelSpec, deferred


def _forecasts(name: str, title: str, about: str, *files: Download) -> ModelSpec[Any]:
    load = deferred("seqstudio.tasks.forecast.methods:load_ready", name)
    return ModelSpec(name=name, task="forecast", title=title, about=about, files=files, load=load)


def _network(name: str, title: str) -> ModelSpec[Any]:
    about = "Trains on this table first. To tune it and keep it, use the Train page."
    return _forecasts(name, title, about)


MODELS = (
    _forecasts(
        "auto",
        "Auto",
        "Combines Chronos-2 and classical methods, weighted by how each did on this series.",
        pinned.CHRONOS,
    ),
    _forecasts(
        "chronos-2", "Chronos-2", "A network that Amazon trained on many series.", pinned.CHRONOS
    ),
    _forecasts("classical", "Auto, classical only", "Auto without Chronos-2."),
    _forecasts("ets", "ETS", "Exponential smoothing of level, trend and season."),
    _forecasts("theta", "Theta", "Smoothing with a cautious trend."),
    _forecasts("ces", "CES", "Complex exponential smoothing."),
    _forecasts("sarima", "SARIMA", "Searches for the best seasonal ARIMA model, which is slow."),
    _forecasts("mstl", "MSTL", "Splits off each season, and smooths the rest."),
    _forecasts("seasonal-naive", "Seasonal naive", "Repeats the last season."),
    _forecasts("naive", "Naive", "Repeats the last value."),
    _forecasts("drift", "Drift", "Extends the line from the first value to the last."),
    _forecasts("moving-average", "Moving average", "Repeats the mean of the last season."),
    _network("lstm", "LSTM"),
    _network("stacked-lstm", "Stacked LSTM"),
    _network("bidirectional-lstm", "Bidirectional LSTM"),
    _network("encoder-decoder", "Encoder-decoder LSTM"),
    _network("cnn-lstm", "CNN-LSTM"),
    _network("conv-lstm", "ConvLSTM"),
    _network("gru", "GRU"),
    _network("rnn", "Simple RNN"),
    _network("cnn", "CNN"),
    _network("multi-cnn", "Multi-headed CNN"),
    _network("mlp", "MLP"),
    _network("linear", "Linear network"),
)

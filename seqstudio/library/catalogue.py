"""What is ready to use beside the model folders: methods, and the downloads that tasks need."""

from dataclasses import dataclass

from seqstudio.library.downloads import Download
from seqstudio.library.networks import (
    CHRONOS,
    FLAN_T5_BASE,
    MINILM,
    SMOLLM2,
    SMOLVLM,
    T5_SMALL,
    VGG16,
)


@dataclass(frozen=True)
class ReadyMethod:
    name: str
    task: str
    title: str
    about: str
    downloads: tuple[Download, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    """For a translator: the languages that it takes from and into."""


def _forecasts(name: str, title: str, about: str, *downloads: Download) -> ReadyMethod:
    return ReadyMethod(name, "forecast", title, about, downloads)


def _network(name: str, title: str) -> ReadyMethod:
    about = "Trains on this table first. To tune it and keep it, use the Train page."
    return _forecasts(name, title, about)


METHODS = (
    ReadyMethod(
        "smollm2",
        "generate",
        "smollm2",
        "A small general model by Hugging Face. It continues any English text fluently, and "
        "makes its facts up.",
        SMOLLM2,
    ),
    ReadyMethod("smolvlm", "caption", "SmolVLM", "A general captioner by Hugging Face.", SMOLVLM),
    ReadyMethod(
        "flan-t5-base",
        "translate",
        "flan-t5-base",
        "A general model by Google. It knows the words of the news, and is slow. It can "
        "change the meaning, and leave a single word untranslated.",
        FLAN_T5_BASE,
        tuple((source, "en") for source in ("de", "fr", "es", "pt", "it", "ro")),
    ),
    ReadyMethod(
        "t5-small",
        "translate",
        "t5-small",
        "A small model by Google, trained on news and parliamentary speech. It can be too "
        "literal with idioms and chat.",
        T5_SMALL,
        (("en", "de"), ("en", "fr"), ("en", "ro")),
    ),
    _forecasts(
        "auto",
        "Auto",
        "Combines Chronos-2 and classical methods, weighted by how each did on this series.",
        CHRONOS,
    ),
    _forecasts("chronos-2", "Chronos-2", "A network that Amazon trained on many series.", CHRONOS),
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

BEST_TRANSLATORS = {("de", "en"): "flan-t5-base"}
"""Where several ready models serve a pair: the winner in benchmarks/translate_defaults.py."""

NETWORKS = (SMOLLM2, SMOLVLM, (VGG16,), T5_SMALL, FLAN_T5_BASE, (CHRONOS,), MINILM)


def ready_method(name: str) -> ReadyMethod | None:
    return next((method for method in METHODS if method.name == name.casefold()), None)


def title_of(name: str) -> str:
    method = ready_method(name)
    return method.title if method else name

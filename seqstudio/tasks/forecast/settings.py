"""How a forecasting network is trained."""

from typing import Annotated, Literal

from seqstudio.core.settings import setting
from seqstudio.data.tables.options import MAX_HORIZON, TableReading
from seqstudio.training.settings import (
    BatchSize,
    Layers,
    LearningRate,
    Minutes,
    NetworkSettings,
    StartFrom,
    TestShare,
    ValidationShare,
    Width,
)

MAX_WINDOW = 336


class ForecastReadOptions(TableReading):
    """How a table is read, and how far ahead to look."""

    horizon: Annotated[
        int,
        setting(
            "Horizon", "Steps to forecast; 0 to suit the data.", "Automatic", ge=0, le=MAX_HORIZON
        ),
    ] = 0


class ForecastSettings(ForecastReadOptions, NetworkSettings):
    """The settings of a forecasting network and its training."""

    network: Annotated[
        Literal[
            "lstm",
            "gru",
            "rnn",
            "linear",
            "mlp",
            "cnn",
            "multi-cnn",
            "cnn-lstm",
            "conv-lstm",
            "encoder-decoder",
        ],
        setting("Network", "How it reads the past."),
    ] = "lstm"
    window: Annotated[
        int,
        setting(
            "Window", "Past steps that it reads; 0 to suit the data.", "Automatic", ge=0, le=2000
        ),
    ] = 0
    start_from: StartFrom = ""
    width: Width = 32
    layers: Layers = 1
    bidirectional: Annotated[
        bool, setting("Bidirectional", "LSTM, GRU and RNN layers also read the window backwards.")
    ] = False
    recurrent_dropout: Annotated[
        float,
        setting("Recurrent dropout", "The share of a layer’s memory silenced.", ge=0, le=0.9),
    ] = 0.0
    scaling: Annotated[
        Literal["window", "standard", "min-max", "none"],
        setting(
            "Scaling",
            "Each window by its own level and spread, or each series by its training values.",
        ),
    ] = "window"
    differencing: Annotated[
        Literal["learned", "none", "ordinary", "seasonal", "both"],
        setting(
            "Differencing",
            "Forecast changes from the step or season before. Learned lets the network mix them.",
        ),
    ] = "learned"
    batch_size: BatchSize = 32
    minutes: Minutes = 2
    learning_rate: LearningRate = 0.005
    validation_share: ValidationShare = 0.15
    test_share: TestShare = 0.15

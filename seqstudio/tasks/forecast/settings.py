"""How a forecasting network is trained."""

from typing import Annotated, Literal

from seqstudio.core.settings import (
    BatchSize,
    Layers,
    LearningRate,
    Minutes,
    TestShare,
    TrainingSettings,
    ValidationShare,
    Width,
    setting,
)
from seqstudio.readers.tables.options import TableReading

MAX_HORIZON = 5000


class ForecastReading(TableReading):
    horizon: Annotated[
        int,
        setting(
            "Horizon", "Steps to forecast; 0 to suit the data.", "Automatic", ge=0, le=MAX_HORIZON
        ),
    ] = 0


class ForecastSettings(ForecastReading, TrainingSettings):
    cell: Annotated[
        Literal["lstm", "gru", "rnn"], setting("Network", "The kind of recurrent layer.")
    ] = "lstm"
    window: Annotated[
        int,
        setting(
            "Window", "Past steps that it reads; 0 to suit the data.", "Automatic", ge=0, le=2000
        ),
    ] = 0
    width: Width = 32
    layers: Layers = 1
    batch_size: BatchSize = 32
    minutes: Minutes = 2
    learning_rate: LearningRate = 0.005
    validation_share: ValidationShare = 0.15
    test_share: TestShare = 0.15

"""How a forecasting network is trained."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import model_validator

from seqstudio.core.settings import setting
from seqstudio.data.tables.options import MAX_HORIZON, NATIONWIDE_UK, TableReading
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
            "Horizon",
            "How far ahead to forecast; 0 to suit the data.",
            "Automatic",
            ge=0,
            le=MAX_HORIZON,
        ),
    ] = 0
    horizon_unit: Annotated[
        Literal["step", "hour", "day", "week", "month", "quarter", "year"],
        setting("Horizon in", "What the horizon counts. A horizon such as “2 years” sets this."),
    ] = "step"

    @model_validator(mode="before")
    @classmethod
    def _split_horizon(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = re.fullmatch(r"\s*(\d+)\s*([a-z]+)\s*", str(values.get("horizon")).lower())
        if not given:
            return values
        units = get_args(cls.model_fields["horizon_unit"].annotation)
        if not (named := [unit for unit in units if f"{unit}s".startswith(given[2])]):
            raise ValueError(
                f"A horizon counts {', '.join(f'{u}s' for u in units)}; not {given[2]}"
            )
        return values | {"horizon": int(given[1]), "horizon_unit": named[0]}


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

    @model_validator(mode="before")
    @classmethod
    def _keep_stored_reading(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A run or model that was stored before a setting existed must find its data unchanged."""
        if not values.keys() >= {"date_order", "decimal", "test_share"}:
            return values
        cancelled = "keep" if values.get("id") else "drop"
        values = {"cancelled": cancelled, "opening_hours": "none"} | values
        if "prices" in values:
            return values
        holidays = values.get("holidays") or "none"
        is_uk = str(holidays).casefold() in ("united kingdom", "gb", "gbr", "uk")
        return values | {"prices": "values", "holidays": NATIONWIDE_UK if is_uk else holidays}

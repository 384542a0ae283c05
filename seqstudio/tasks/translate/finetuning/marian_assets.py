"""What a fine-tuned Mozilla model keeps beside its weights, so that it needs no base."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from seqstudio.core.jobs import Monitor
from seqstudio.data.languages import Pair
from seqstudio.models.downloads import fetch
from seqstudio.models.marian import MarianConfig, MarianModel, read_marian
from seqstudio.models.marian_engine import marian_engine
from seqstudio.models.mozilla import marian_files
from seqstudio.models.registry import find_model
from seqstudio.models.store import Assets, find, intact
from seqstudio.models.translation import Engine

MARIAN_FILE = "marian.json"


class MarianAssets(BaseModel):
    """A Marian network's sizes, and its SentencePiece files: one, or one for each side."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    config: MarianConfig
    source_vocabulary: bytes
    target_vocabulary: bytes = b""

    @classmethod
    def of(cls, assets: Assets) -> Self:
        return cls.model_validate_json(assets[MARIAN_FILE])

    @property
    def vocabularies(self) -> tuple[bytes, bytes]:
        return self.source_vocabulary, self.target_vocabulary or self.source_vocabulary

    def engine(self, weights: Mapping[str, np.ndarray], languages: Pair) -> Engine:
        """It runs in float32, as what fine-tuning changes is smaller than a step of 8 bits."""
        floats = {name: array.astype(np.float32, copy=False) for name, array in weights.items()}
        return marian_engine(MarianModel(self.config, floats), self.vocabularies, languages)


def read_base(name: str, monitor: Monitor) -> tuple[MarianAssets, Mapping[str, np.ndarray]]:
    """The assets and weights of one of Mozilla's models, or of one that was fine-tuned here."""
    spec = find_model(name)
    for file in spec.files:
        fetch(file, monitor)
    with intact(spec.name):
        if not (files := marian_files(spec)):
            return MarianAssets.of(find(name).assets()), find(name).weights()
        model = read_marian(files[0])
    source, target = (file.read_bytes() for file in files[1])
    assets = MarianAssets(
        config=model.config,
        source_vocabulary=source,
        target_vocabulary=b"" if target == source else target,
    )
    return assets, model.weights

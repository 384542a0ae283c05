"""The specs of the pretrained networks that several tasks use."""

from typing import Any

from seqstudio.models import pinned
from seqstudio.models.spec import ModelSpec, deferred

MINILM = ModelSpec[Any](
    name="minilm",
    title="MiniLM",
    about="It reads English sentences, to search captions by meaning and for the classifiers "
    "that were trained with it.",
    files=pinned.MINILM,
    memory=60_000_000,
    load=deferred("seqstudio.models.minilm:MiniLM", *pinned.MINILM),
)

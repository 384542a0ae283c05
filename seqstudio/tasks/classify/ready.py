"""The ready models of the classify task."""

from typing import Any

from seqstudio.models import pinned
from seqstudio.models.spec import ModelSpec, deferred

MINILM = ModelSpec[Any](
    name="minilm",
    title="MiniLM",
    files=pinned.MINILM,
    memory=60_000_000,
    load=deferred("seqstudio.tasks.classify.linear_models:load_minilm"),
)
MODELS = (MINILM,)

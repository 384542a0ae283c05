"""The ready models of the generate task."""

from seqstudio.models import pinned
from seqstudio.models.spec import ModelSpec, deferred

MODELS = (
    ModelSpec(
        name="smollm2",
        task="generate",
        about="A small general model by Hugging Face. It continues any English text fluently, and "
        "makes its facts up.",
        files=pinned.SMOLLM2,
        load=deferred("seqstudio.tasks.generate.smollm2:load_ready"),
    ),
)

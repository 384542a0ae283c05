"""The ready models of the caption task."""

from typing import Any

from seqstudio.models import pinned
from seqstudio.models.spec import ModelSpec, deferred

VGG16 = ModelSpec[Any](
    name="vgg16",
    title="VGG16",
    files=(pinned.VGG16,),
    memory=550_000_000,
    load=deferred("seqstudio.tasks.caption.features:load_vgg16"),
)
MODELS = (
    ModelSpec(
        name="smolvlm",
        task="caption",
        title="SmolVLM",
        about="A general captioner by Hugging Face.",
        files=pinned.SMOLVLM,
        load=deferred("seqstudio.tasks.caption.general:load_ready"),
    ),
    VGG16,
)

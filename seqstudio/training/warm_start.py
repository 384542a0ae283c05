"""The stored model that a new one goes on from."""

from collections.abc import Collection
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.models import store
from seqstudio.training.settings import NetworkSettings

# At the rate that suits random weights, a model would forget what it knew.
_GENTLER = 4


def base_settings(name: str, task: str, keys: Collection[str]) -> dict[str, Any]:
    """`start_from`, and the settings that a network must share with that model."""
    base = store.find(name)
    if (card := base.card()).task != task or not card.training:
        kind = f"a {card.task} model" if card.training else "an imported model"
        raise UserError(f"“{base.name}” is {kind}. Start from a {task} model trained here.")
    base.require_whole()
    return {key: card.settings[key] for key in keys} | {"start_from": base.name}


def fine_tuning_rate(settings: NetworkSettings) -> dict[str, Any]:
    """Unless the user has chosen a rate."""
    usual = type(settings).model_fields["learning_rate"].default
    return {"learning_rate": usual / _GENTLER} if settings.learning_rate == usual else {}

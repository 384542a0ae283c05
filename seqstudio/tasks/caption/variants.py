"""Which model made a stored caption, and with what options."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, get_args

from seqstudio.core.jobs import Monitor
from seqstudio.models.downloads import never_replaced
from seqstudio.models.registry import models_for
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.caption.settings import REQUEST_OPTIONS, CaptionRequest
from seqstudio.tasks.caption.task import SMOLVLM, TASK

_STYLES = get_args(CaptionRequest.model_fields["style"].annotation)
# The key under which earlier versions stored SmolVLM's captions.
_RELEASED_SMOLVLM = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"


@dataclass(frozen=True)
class Variant:
    """A captioner with the options that decide what it writes."""

    key: str
    """Under which its captions are stored: the model's key, then its options."""
    model: str = ""
    """The model's name. Empty if that has changed or is gone."""
    title: str = ""
    general: bool = False
    style: str = ""

    @classmethod
    def of(cls, spec: ModelSpec[Any], request: CaptionRequest) -> Self:
        taken = (name for name in REQUEST_OPTIONS if name in spec.capabilities)
        return cls.with_options(spec, " ".join(str(getattr(request, name)) for name in taken))

    @classmethod
    def with_options(cls, spec: ModelSpec[Any], options: str) -> Self:
        key = f"{spec.key} {options}"
        return cls(key, spec.name, spec.label, is_general(spec), _style_in(options))


def is_general(spec: ModelSpec[Any]) -> bool:
    """Whether a captioner is a general one: it has styles, or it is a ready model."""
    return "style" in spec.capabilities or not spec.folder


class VariantLookup:
    """The variants of the keys in the store. Those of models that are gone are told apart too."""

    def __init__(self, monitor: Monitor, *known: Variant | None) -> None:
        self._monitor = monitor
        self._found = {variant.key: variant for variant in known if variant}

    def variant(self, stored_key: str) -> Variant:
        if stored_key not in self._found:
            self._found[stored_key] = self._find(stored_key)
        return self._found[stored_key]

    @cached_property
    def _specs(self) -> dict[str, ModelSpec[Any]]:
        specs = {spec.key: spec for spec in models_for(TASK.name)}
        return specs | {_RELEASED_SMOLVLM: SMOLVLM}

    def _find(self, stored_key: str) -> Variant:
        key, _, options = stored_key.removesuffix(" checked").partition(" ")
        # Version 0.1 did not mark its keys as checked, and could caption with a damaged download.
        unchecked = key == _RELEASED_SMOLVLM and not stored_key.endswith(" checked")
        if unchecked and not never_replaced(SMOLVLM.files, self._monitor):
            return Variant(stored_key)
        if spec := self._specs.get(key):
            return Variant.with_options(spec, options)
        style = _style_in(options)
        return Variant(stored_key, general=bool(style), style=style)


def _style_in(options: str) -> str:
    return next((word for word in options.split() if word in _STYLES), "")

"""The model that a training starts from, and the settings that suit fine-tuning it."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from seqstudio.core.errors import UserError
from seqstudio.data.languages import SURE, Pair, direction, identify_sides
from seqstudio.data.pairs import Pairs
from seqstudio.models import store
from seqstudio.models.mozilla import MozillaDownload, marian_files
from seqstudio.models.registry import find_model
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.translate.catalogue import mozilla_for
from seqstudio.tasks.translate.settings import MARIAN, PRESETS, TranslateSettings
from seqstudio.training.warm_start import base_settings

MAX_FINE_TUNING_PAIRS = 20_000
"""With more, a network that starts from nothing can be of use, and an update forgets less."""
CHARACTERS_A_TOKEN = 4
SIZE_SETTINGS = (
    *("width", "heads", "encoder_layers", "decoder_layers", "feed_forward"),
    *("recurrent_width", "recurrent_layers", "reverse_source"),
)

# Chosen with benchmarks/translate_fine_tuning.py, on its validation terms and lines.
_FOR_ANY = {
    "batch_tokens": 768,
    "warmup_steps": 20,
    "dropout": 0.0,
    "weight_decay": 0.0,
    "label_smoothing": 0.0,
}
_FOR_OURS = _FOR_ANY | {"learning_rate": 0.0005}
_FOR_MOZILLAS = _FOR_ANY | {"learning_rate": 0.00012, "max_length": 96}
_MIN_STEPS, _PASSES, _OWN_TOKENS_A_STEP = 80, 12, 250


def is_marian(spec: ModelSpec[Any]) -> bool:
    """Whether it is one of Mozilla's models, or was fine-tuned from one."""
    if marian_files(spec) or any(isinstance(file, MozillaDownload) for file in spec.files):
        return True
    card = store.read_card(spec.folder, spec.name) if spec.folder else None
    return bool(card and card.settings.get("architecture") == MARIAN)


def can_start_from(spec: ModelSpec[Any]) -> bool:
    """Whether `start_from` may name it."""
    return is_marian(spec) or bool(spec.folder and store.read_card(spec.folder, spec.name).training)


def mozilla_base(data: Pairs, settings: TranslateSettings) -> ModelSpec[Any] | None:
    """Mozilla's model for these pairs, on disk or not, if their languages are known."""
    named = data.languages
    if all(named):
        return mozilla_for(*named)
    found = [
        next((code for code, chance in side.items() if chance > SURE), "")
        for side in identify_sides(data.pairs)
    ]
    if settings.find_direction and (named[0] == found[1] != "" or named[1] == found[0] != ""):
        found.reverse()
    return mozilla_for(named[0] or found[0], named[1] or found[1])


def wanted_base(data: Pairs, settings: TranslateSettings) -> ModelSpec[Any] | None:
    """The model that the settings name or, for a few pairs and no chosen network, Mozilla's."""
    if settings.start_from:
        return find_model(settings.start_from)
    if settings.architecture == MARIAN:
        if spec := mozilla_base(data, settings):
            return spec
        raise UserError(
            f"Mozilla has no model for {direction(*data.languages)}. Its models go to or from "
            "English. Choose another network."
            if all(data.languages)
            else "Name the two languages, so that Mozilla’s model for them can be found."
        )
    is_open = all(_is_usual(settings, key) for key in (*SIZE_SETTINGS, "vocabulary_size"))
    if settings.architecture == "auto" and is_open and len(data.pairs) <= MAX_FINE_TUNING_PAIRS:
        return mozilla_base(data, settings)
    return None


def with_base(data: Pairs, settings: TranslateSettings) -> TranslateSettings:
    """The settings with their base, if any, and its network. Nothing is downloaded unasked."""
    spec = wanted_base(data, settings)
    is_asked = settings.start_from or settings.architecture == MARIAN
    changes: dict[str, Any] = {}
    if spec is None or not (is_asked or marian_files(spec)):
        changes = {"architecture": "transformer"} if settings.architecture == "auto" else {}
    elif is_marian(spec):
        changes = {"architecture": MARIAN, "start_from": spec.name}
    elif not spec.folder:
        raise UserError(
            f"“{spec.name}” cannot be fine-tuned. Start from one of Mozilla’s models, or from a "
            "translator that was trained here."
        )
    else:
        changes = base_settings(spec.name, "translate", ("architecture", *SIZE_SETTINGS))
    return settings.model_copy(update=changes)


def base_languages(name: str) -> Pair:
    """The direction of a model that can be fine-tuned. A language that it lacks is empty."""
    return find_model(name).language_pairs[0]


def reverse_model(source: str) -> ModelSpec[Any] | None:
    """The model that turns our English sentences into a source language, on disk or not."""
    return mozilla_for("en", source) if source not in ("", "en") else None


def fits_base(name: str, languages: Iterable[str]) -> bool:
    """Whether those languages are the model's, as far as both are known."""
    sides = zip(base_languages(name), languages, strict=True)
    return all(own == other for own, other in sides if own and other)


def fine_tuning_settings(data: Pairs, settings: TranslateSettings) -> dict[str, Any]:
    """What suits fine-tuning, for each setting that the user has not chosen."""
    is_mozillas = settings.architecture == MARIAN
    suited: dict[str, Any] = dict(_FOR_MOZILLAS if is_mozillas else _FOR_OURS)
    if not settings.epochs:
        tokens = sum(len(max(pair, key=len)) for pair in data.pairs) / CHARACTERS_A_TOKEN
        suited["steps"] = _MIN_STEPS + 10 * math.ceil(_PASSES * tokens / _OWN_TOKENS_A_STEP / 10)
    if is_mozillas:
        suited["half_precision"] = True
    handed_on = _handed_on(settings)
    return {key: value for key, value in suited.items() if _is_usual(settings, key, handed_on)}


def _handed_on(settings: TranslateSettings) -> Mapping[str, Any]:
    """The settings of a base that was trained from scratch, which Update hands on unasked."""
    name = settings.start_from
    card = store.find(name).card() if store.exists(name) else None
    keys = ("batch_tokens", "warmup_steps", "label_smoothing")
    return {key: card.settings.get(key) for key in keys} if card else {}


def _is_usual(settings: TranslateSettings, key: str, *others: Mapping[str, Any]) -> bool:
    """Whether a setting is as a preset has it. A form gives every setting, touched or not."""
    default = TranslateSettings.model_fields[key].default
    usual = (*(preset.values for preset in PRESETS.values()), *others)
    return getattr(settings, key) in [values.get(key, default) for values in usual]

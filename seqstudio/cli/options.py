"""Parsed options as settings."""

from argparse import Namespace
from typing import Any

from seqstudio.core.preferences import preferences

_SHORTHANDS = (
    *("source_language", "target_language", "encoding"),
    *("horizon", "column", "time", "id", "covariates", "holidays", "start"),
)


def given(options: Namespace, *keys: str) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(options, key, None)) is not None}


def settings_of(options: Namespace) -> dict[str, Any]:
    return dict(options.set) | given(options, *_SHORTHANDS)


def cluster_of(options: Namespace) -> str:
    chosen = preferences().cluster if options.cluster is None else options.cluster
    return "" if chosen == "none" else chosen

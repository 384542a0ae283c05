"""One-minute runs that show underfitting, a good fit and overfitting, with no network."""

from pathlib import Path
from typing import Any

from seqstudio.core.paths import library_folder, write_text
from seqstudio.data.corpus import write_sample_text
from seqstudio.models.store import About
from seqstudio.training.recipes import Recipe

_SHARED = {"minutes": 1, "early_stopping": False, "keep_last": True, "unit": "text", "memory": 0}
_LESSONS: dict[str, tuple[str, int | None, dict[str, Any]]] = {
    "underfit": (
        "A network far too small for its text.",
        None,
        {"tokens": "character", "width": 8, "embedding": 4, "dropout": 0, "steps": 4000},
    ),
    "good-fit": (
        "A network that suits its text.",
        None,
        # It needs all its steps to beat the baseline, however slow the machine.
        {"minutes": 0, "width": 96, "embedding": 48, "dropout": 0.15, "memory": 256, "steps": 1800},
    ),
    "overfit": (
        "A large network on a few pages, with nothing to hold it back.",
        6000,
        {"tokens": "character", "width": 192, "dropout": 0, "weight_decay": 0, "steps": 900},
    ),
}
LESSONS = tuple(_LESSONS)


def lesson(name: str) -> tuple[Recipe, list[Path]]:
    """The recipe of the lesson of that name, and its data."""
    description, characters, settings = _LESSONS[name]
    [file] = write_sample_text(library_folder("samples"))
    if characters:
        text = file.read_text("utf-8")[:characters]
        file = file.with_stem("python-reference-opening")
        write_text(file, text)
    return Recipe("generate", _SHARED | settings, About(description=description)), [file]

"""The probability of each language for a text, by py3langid's naive Bayes model.

py3langid unpacks its model into 100 MB of memory at each launch, which takes most of a second.
Here it is unpacked once, into the cache, and mapped: a text touches only a few of its pages.
"""

from functools import cache
from pathlib import Path
from typing import Any

from seqstudio.core.cache import cached, stamp

_ARRAYS = ("nb_ptc", "nb_pc", "nb_classes", "tk_nextmove", "tk_row", "tk_output")


def probabilities(text: str) -> dict[str, float]:
    """By the identifier's codes, the likeliest first."""
    return dict(_identifier().rank(text))


@cache
def _identifier() -> Any:
    import numpy as np
    from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

    def unpacked() -> Any:
        return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

    def write(folder: Path) -> None:
        model = unpacked()
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(model, name))

    try:
        folder = cached(("languages", *(stamp(MODEL_DIR / MODEL_FILE) or ())[:2]), write)
    except OSError:  # A full disk costs only time and memory.
        return unpacked()
    weights, priors, classes, moves, rows, outputs = (
        np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS
    )
    # These tables are read an item at a time, which is far quicker through a memoryview.
    return LanguageIdentifier(
        weights, priors, classes.tolist(), moves.data, outputs.data, True, tk_row=rows.data
    )

"""Opening a downloaded safetensors file."""

import json
from pathlib import Path

import numpy as np


def map_safetensors(file: Path) -> dict[str, np.ndarray]:
    """The arrays of a safetensors file, mapped into memory. Writing to one leaves the file alone.

    The library's own loader copies each while it holds the interpreter, which freezes the window.
    """
    return safetensors_in(np.asarray(np.memmap(file, mode="c")))


def safetensors_in(content: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays in a safetensors file's bytes, as views of them."""
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: content[start:][slice(*entry["data_offsets"])]
        .view(number_type(entry["dtype"]))
        .reshape(entry["shape"])
        for name, entry in header.items()
    }


def number_type(name: str) -> np.dtype:
    """The type that safetensors calls F32, I64 or the like."""
    if name == "BF16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(f"<{name[0].lower()}{int(name[1:]) // 8}")

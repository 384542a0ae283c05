"""Reading the weights in a `pytorch_model.bin`, with no PyTorch and none of its pickle's code.

A pickle names the functions that rebuild it. Here each name that weights need has a stand-in that
only records its arguments, and any other name is refused.
"""

import io
import math
import pickle
import zipfile
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from seqstudio.core.errors import ModelFileError
from seqstudio.models.weights import number_type

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "FloatStorage": "F32",
    "HalfStorage": "F16",
    "BFloat16Storage": "BF16",
    "DoubleStorage": "F64",
    "LongStorage": "I64",
}
_MALFORMED = (
    *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError),
    *(LookupError, AttributeError, OverflowError, MemoryError, RuntimeError),
)


class _Tensor(NamedTuple):
    """A view of a storage. Its offset and strides count numbers, not bytes."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Reads one pickle into plain values and `_Tensor`s, and notes each storage's type."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.types: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: _Tensor(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGE_TYPES:
                return _STORAGE_TYPES[name]
        raise ModelFileError(f"it holds more than weights, and would run “{module}.{name}”")

    def persistent_load(self, saved: Any) -> str:
        _, kind, key, *_ = saved
        self.types[key] = number_type(kind)
        return str(key)


def torch_weights_in(content: bytes) -> dict[str, np.ndarray]:
    """The arrays in the bytes of a saved state dict, in either of PyTorch's formats."""
    try:
        read = _read_zip if content.startswith(b"PK") else _read_legacy
        state, storages = read(content)
        tensors = {name: each for name, each in state.items() if isinstance(each, _Tensor)}
        return {name: _view(each, storages[each.storage]) for name, each in tensors.items()}
    except ModelFileError:
        raise
    except _MALFORMED as error:
        raise ModelFileError("it is cut short, or is not a file of PyTorch weights") from error


def _read_zip(content: bytes) -> tuple[Mapping[str, Any], dict[str, np.ndarray]]:
    """The format since PyTorch 1.6: a pickle, and a file for each storage."""
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        if sum(entry.file_size for entry in zipped.infolist()) > 2 * len(content):
            raise ValueError("PyTorch does not compress")
        folder = zipped.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(io.BytesIO(zipped.read(f"{folder}/data.pkl")))
        state = unpickler.load()
        return state, {
            key: np.frombuffer(zipped.read(f"{folder}/data/{key}"), kind)
            for key, kind in unpickler.types.items()
        }


def _read_legacy(content: bytes) -> tuple[Mapping[str, Any], dict[str, np.ndarray]]:
    """The format of 2020's uploads: five pickles, and then each storage after its length."""
    file = io.BytesIO(content)
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("not PyTorch's")
    unpickler = _Unpickler(file)
    state, storages = unpickler.load(), {}
    for key in _Unpickler(file).load():
        length = int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(content, unpickler.types[key], length, file.tell())
        file.seek(storages[key].nbytes, io.SEEK_CUR)
    return state, storages


def _view(tensor: _Tensor, storage: np.ndarray) -> np.ndarray:
    """NumPy refuses a view that reaches outside the storage."""
    if math.prod(tensor.shape) > len(storage) or min((tensor.offset, *tensor.strides)) < 0:
        raise ValueError("larger than its storage")
    strides = [storage.itemsize * each for each in tensor.strides]
    offset = storage.itemsize * tensor.offset
    return np.ndarray(tensor.shape, storage.dtype, storage.view(np.uint8), offset, strides)

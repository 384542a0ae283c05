import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from seqstudio.models.weights import map_safetensors


def test_a_mapped_file_holds_what_the_library_wrote(tmp_path):
    kinds = (np.float32, np.float16, ml_dtypes.bfloat16, np.int64, np.uint8)
    arrays = {str(n): np.arange(6).reshape(2, 3).astype(kind) for n, kind in enumerate(kinds)}
    save_file(arrays, tmp_path / "w.safetensors", {"format": "pt"})
    found = map_safetensors(tmp_path / "w.safetensors")
    assert {k: (v.dtype, v.tolist()) for k, v in found.items()} == {
        k: (v.dtype, v.tolist()) for k, v in arrays.items()
    }

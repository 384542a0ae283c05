"""Building a pretrained network as an ONNX graph, straight from its weights."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Value = str | np.ndarray
"""The name of a node's output, or a constant."""

_OPSET, _IR_VERSION = 21, 10
_LEAST_EXTERNAL_BYTES = 4096
_ALIGNMENT = 65_536  # What Windows needs to map a file into memory.


class GraphBuilder:
    """A graph in the making. Large constants go straight to a data file, which sessions map.

    With no `file`, they stay in the graph.
    """

    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._graph = onnx.GraphProto(name=file.stem if file else "graph")
        self._names = (f"v{number}" for number in count())

    def input(self, kind: type, *shape: int | str) -> str:
        """Add an input. An axis that has a name may be of any size."""
        name, number = next(self._names), helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._graph.input.append(helper.make_tensor_value_info(name, number, shape))
        return name

    def constant(self, array: np.ndarray) -> str:
        """Add a constant, for several nodes to share."""
        name = next(self._names)
        if self._file is None or array.nbytes < _LEAST_EXTERNAL_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        file = self._file.with_suffix(".data")
        with file.open("ab") as data:
            data.write(bytes(-data.tell() % _ALIGNMENT))
            place = {"location": file.name, "offset": data.tell(), "length": array.nbytes}
            data.write(np.ascontiguousarray(array).data)
        tensor = self._graph.initializer.add(name=name, dims=array.shape)
        tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        return name

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add a node with one output."""
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, outputs: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        """Add a node with several outputs. `kind` may have a domain: com.microsoft.FastGelu."""
        domain, _, kind = kind.rpartition(".")
        given = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        names = [next(self._names) for _ in range(outputs)]
        self._graph.node.append(helper.make_node(kind, given, names, domain=domain, **attributes))
        return names

    def reshape(self, value: str, *shape: int) -> str:
        """Reshape it. A size of 0 keeps that axis as it is."""
        return self.op("Reshape", value, np.array(shape, np.int64))

    def save(self, outputs: Sequence[str]) -> None:
        """Write the graph, with these float32 outputs."""
        assert self._file
        self._file.write_bytes(self.to_bytes(outputs))

    def to_bytes(self, outputs: Sequence[str]) -> bytes:
        """The graph's file, with these float32 outputs."""
        self._graph.output.extend(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
        )
        sets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self._graph, opset_imports=sets, ir_version=_IR_VERSION)
        return model.SerializeToString()

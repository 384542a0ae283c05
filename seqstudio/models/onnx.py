"""Serving on ONNX Runtime: sessions, and the graphs of the networks that were trained here."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from seqstudio import __version__
from seqstudio.core.cache import cached
from seqstudio.core.executor import run_in_worker
from seqstudio.core.jobs import Monitor
from seqstudio.core.preferences import thread_count
from seqstudio.models.store import StoredModel, intact

Graph = Callable[..., list[np.ndarray]]
"""A network's function from arrays to a flat list of arrays, in Keras or in ONNX Runtime."""

onnxruntime.disable_telemetry_events()


class Session:
    """An ONNX graph, loaded. `weights` are those that its file only names.

    A `mapped` one leaves its matrices in their file: it loads at once, and runs a little slower.
    With `unsigned`, 8-bit weights take slower kernels, which overflow on no processor.
    """

    def __init__(
        self,
        file: Path | bytes,
        weights: Mapping[str, np.ndarray] | None = None,
        threads: int = 0,
        *,
        mapped: bool = False,
        unsigned: bool = False,
    ) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or thread_count()
        options.log_severity_level = 4  # Its errors are raised too.
        # Idle threads would spin, on the cores that a training or another graph needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if mapped:
            options.add_session_config_entry("session.disable_prepacking", "1")
        if unsigned:
            options.add_session_config_entry("session.x64quantprecision", "1")
        self._weights = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.ascontiguousarray(array, np.float32))
            for name, array in (weights or {}).items()
        }
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        self._session = onnxruntime.InferenceSession(
            os.fspath(file), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))


def open_graphs(
    model: StoredModel,
    build: Callable[[StoredModel], Any],
    monitor: Monitor,
    weights: Mapping[str, np.ndarray] | None = None,
    threads: int = 0,
) -> dict[str, Graph]:
    """The functions that a stored model's `Network.signatures` names, with its weights.

    A shipped model has its graphs in its folder. Those of any other are exported once, by a worker
    that calls `build` for the Keras network, so that no stranger's graph is ever run.
    """
    weights = model.weights() if weights is None else weights
    folder = model.folder
    if not model.shipped:
        shapes = sorted((name, array.shape) for name, array in weights.items())
        key = ("graphs", __version__, model.card().settings, sorted(model.assets().items()), shapes)
        export = partial(export_stored, model, build, list(weights))
        folder = cached(key, lambda new: run_in_worker(partial(export, new), monitor))
    return {
        file.stem: Session(file, {name: weights[name] for name in _weight_names(file)}, threads)
        for file in folder.glob("*.onnx")
    }


def export_stored(
    model: StoredModel,
    build: Callable[[StoredModel], Any],
    names: list[str],
    folder: Path,
    monitor: Monitor,
) -> None:
    """Write a stored model's graphs, if the weights of these `names` fit its network."""
    monitor.phase(f"Preparing {model.name} for use")
    from seqstudio.layers.export import export_graphs

    with intact(model.name):
        network, weights = build(model), model.weights()
        network.load_state_dict({name: weights[name] for name in names})
    export_graphs(network, folder)


def _weight_names(file: Path) -> list[str]:
    return file.with_suffix(".txt").read_text("utf-8").split()

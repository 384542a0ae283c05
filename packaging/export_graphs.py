"""Write the ONNX graphs that a shipped model carries, after its network has changed.

python packaging/export_graphs.py NAME
"""

import sys

from seqstudio.core.jobs import Monitor
from seqstudio.models import store
from seqstudio.models.onnx import export_stored
from seqstudio.training.task import NetworkTask, get_trainable

if __name__ == "__main__":
    model = store.find(sys.argv[1])
    task = get_trainable(model.card().task)
    assert isinstance(task, NetworkTask)
    export_stored(model, task.network_of, list(model.weights()), model.folder, Monitor())

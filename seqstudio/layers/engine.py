"""Starting TensorFlow, which takes seconds: once, and only when a network is needed."""

import threading

from seqstudio.core.jobs import Monitor

_lock = threading.Lock()
_device = ""


def import_tensorflow(monitor: Monitor) -> str:
    """Import TensorFlow and Keras, and return the name of the device that they use."""
    global _device
    if not _device:
        monitor.phase("Starting TensorFlow")
        # Two threads inside so tangled an import can each see the other's half-made modules.
        while not _lock.acquire(timeout=monitor.REPORT_SECONDS):
            monitor.check()
        try:
            from seqstudio.layers import compiled, network  # noqa: F401

            _device = compiled.device_name()
        finally:
            _lock.release()
    monitor.check()
    return _device

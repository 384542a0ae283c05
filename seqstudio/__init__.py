"""SeqStudio: a desktop studio for text and sequence models."""

import os

__version__ = "0.1.0"

# TensorFlow and Keras read these when they are imported, which may be from any module.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN slows compiled steps down, and prints a banner that no log level hides.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# Reuses each step's buffers. Asking the system for fresh pages made steps half again as slow.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
# CTranslate2's threads wait by spinning. Beside a training job, long spins stall it for seconds.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
os.environ.setdefault("KMP_BLOCKTIME", "0")

"""TensorFlow and Keras, configured before they load. Other modules import them from here."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow enables oneDNN only on some processors. It trains 1.5 to 4 times as fast on AVX2 too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"

# TensorFlow's libraries write to standard error as they load, whatever the log level.
_stderr = os.dup(2)
with Path(os.devnull).open("wb") as _null:
    os.dup2(_null.fileno(), 2)
try:
    import keras
    import tensorflow as tf
    from keras import KerasTensor, layers

    GPUS = tf.config.list_physical_devices("GPU")
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

tf.config.experimental.enable_op_determinism()
for _gpu in GPUS:  # by default the first process takes all its memory, and parallel fits fail
    with suppress(RuntimeError):  # raised if the caller has initialised the GPU already
        tf.config.experimental.set_memory_growth(_gpu, True)

__all__ = ["GPUS", "KerasTensor", "get_device_description", "keras", "layers", "tf"]


def get_device_description() -> str:
    """Return "GPU: <name>" or "CPU", with the remedy if TensorFlow cannot use an NVIDIA GPU."""
    if GPUS:
        details = tf.config.experimental.get_device_details(GPUS[0])
        return f"GPU: {details.get('device_name', GPUS[0].name)}"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not _has_nvidia_gpu():
        return "CPU"
    return (
        "CPU (TensorFlow cannot use this machine's NVIDIA GPU. "
        "On Linux or WSL, install the `gpu` extra, `motordiag[gpu]`, for the CUDA libraries.)"
    )


def _has_nvidia_gpu() -> bool:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=10)
    except OSError, subprocess.TimeoutExpired:
        return False
    return b"GPU 0" in listing.stdout

"""Makes Keras choose as it does on a machine with a GPU."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.eager.context import LogicalDevice, PhysicalDevice

from .._compile_watch import given_jit_compile
from .keras_objects import all_layers, is_compiled, is_keras_3, keras_of

HAS_GPU = bool(tf.config.list_physical_devices("GPU"))
CUDNN_SETTINGS = ("activation", "recurrent_activation", "unroll", "use_bias", "use_cudnn")


def _forget_devices() -> None:
    for name in ("keras.src.backend.tensorflow.nn", "keras.src.backend.tensorflow.ops.nn"):
        cached = getattr(sys.modules.get(name), "_cpu_only", None)
        if cached is not None:
            cached.cache_clear()


@contextlib.contextmanager
def pretended_gpu() -> Iterator[None]:
    """Only the public lists change, so TensorFlow itself still knows that there is none."""

    def with_gpu(list_devices: Any, gpu: Any) -> Any:
        def listed(device_type: str | None = None) -> list[Any]:
            return [*list_devices(device_type), *([gpu] if device_type in (None, "GPU") else [])]

        return listed

    lists = {
        "list_physical_devices": PhysicalDevice("/physical_device:GPU:0", "GPU"),
        "list_logical_devices": LogicalDevice("/device:GPU:0", "GPU"),
    }
    with contextlib.ExitStack() as stack:
        for config in () if HAS_GPU else {tf.config, tf.compat.v2.config}:
            for name, gpu in lists.items():
                stack.enter_context(
                    mock.patch.object(config, name, with_gpu(getattr(config, name), gpu))
                )
        _forget_devices()
        stack.callback(_forget_devices)
        yield


def asked_jit_compile(model: Any) -> bool | str | None:
    """What `compile` was given: True, False or "auto". None if it was one of the last two."""
    if not is_keras_3(keras_of(model)):
        return bool(model.jit_compile)
    if not is_compiled(model):
        return model.jit_compile if HAS_GPU else model._jit_compile or "auto"
    if HAS_GPU or model.jit_compile or model.run_eagerly:
        return bool(model.jit_compile)
    given = given_jit_compile(model)
    # It is False now, so True was refused or has been taken back.
    return False if given is True else given


def choose_kernels(model: Any, jit_compile: bool | str) -> bool:
    """Takes again the decisions that were made without a GPU. Returns whether XLA compiles."""
    keras = keras_of(model)
    if not is_keras_3(keras):
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        if not HAS_GPU and hasattr(optimizer, "_update_step_xla"):
            optimizer.jit_compile = True
        return jit_compile is True
    for layer in all_layers(model):
        for kind, more in ((keras.layers.LSTM, ()), (keras.layers.GRU, ("reset_after",))):
            if isinstance(layer, kind):
                names = [name for name in CUDNN_SETTINGS + more if hasattr(layer, name)]
                twin = kind(1, **{name: getattr(layer, name) for name in names})
                layer.supports_jit = layer.supports_jit and twin.supports_jit
    model.jit_compile = model._resolve_auto_jit_compile() if jit_compile == "auto" else jit_compile
    return bool(model.jit_compile)

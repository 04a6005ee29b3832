"""What Keras 3 and Keras 2 (`tf.keras` before TensorFlow 2.16, and `tf_keras`) have in common."""

from __future__ import annotations

import collections
import contextlib
import importlib
from collections.abc import Iterable, Iterator
from typing import Any

from . import POLICIES

PACKAGES = ("keras", "tf_keras")


def package_of(value: object) -> str | None:
    """The Keras that defines the value's class, or a base of it."""
    roots = (str(base.__module__).partition(".")[0] for base in type(value).__mro__)
    return next((root for root in roots if root in PACKAGES), None)


def keras_of(value: object) -> Any:
    return importlib.import_module(package_of(value) or "keras")


def is_keras_3(keras: Any) -> bool:
    return hasattr(keras, "ops")


def is_layer(value: object) -> bool:
    return package_of(value) is not None and isinstance(value, keras_of(value).layers.Layer)


def is_model(value: object) -> bool:
    return is_layer(value) and isinstance(value, keras_of(value).Model)


def is_compiled(model: Any) -> bool:
    return bool(getattr(model, "compiled", False) or getattr(model, "_is_compiled", False))


def all_layers(model: Any) -> list[Any]:
    return list(model._flatten_layers())


def inner_layers(layer: Any) -> list[Any]:
    """Those directly in it, with the bare operations of a functional model."""
    keras = keras_of(layer)
    layers = layer._flatten_layers(include_self=False, recursive=False)
    found = {id(each): each for each in (*getattr(layer, "operations", ()), *layers)}
    # A Sequential keeps its layers a second time, in a functional model.
    found.pop(id(getattr(layer, "_functional", None)), None)
    return [each for each in found.values() if not isinstance(each, keras.metrics.Metric)]


def commonest_policy(names: Iterable[str]) -> str:
    counts = collections.Counter(name for name in names if name in POLICIES)
    # Preprocessing and the last layers are often kept in float32, but nothing is mixed by chance.
    return max(counts, key=lambda name: ("mixed" in name, counts[name]), default="float32")


def policy_of(model: Any) -> str:
    """The global policy that the model was built under."""
    return commonest_policy(layer.dtype_policy.name for layer in all_layers(model))


@contextlib.contextmanager
def global_policy(keras: Any, name: str) -> Iterator[None]:
    before = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy(name)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(before)

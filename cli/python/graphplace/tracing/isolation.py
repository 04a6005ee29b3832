"""Lets a trace build, compile and wrap the user's objects, and then puts them back as they were."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import operator
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.eager.def_function import Function
from tensorflow.python.ops.resource_variable_ops import UninitializedVariable

from .keras_objects import PACKAGES

# A list or a dictionary of Keras or TensorFlow refuses or records a change, but its base does not.
CONTAINERS = (collections.OrderedDict, dict, list, set)
# Keras reads the values of small variables, such as the learning rate.
MOST_READ_ELEMENTS = 4096


@functools.lru_cache
def _is_stateful(kind: Any) -> bool:
    is_tracked = issubclass(kind, tf.Module) or ".trackable." in str(kind.__module__)
    is_keras = any(str(base.__module__).partition(".")[0] in PACKAGES for base in kind.__mro__)
    return (is_tracked or is_keras) and not issubclass(kind, (tf.Variable, tf.Tensor))


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def reachable(roots: Iterable[object]) -> list[Any]:
    """The Keras objects that the roots hold, and every container between them."""
    found: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        value = pending.pop()
        kind: Any = type(value)
        if id(value) in found:
            continue
        is_container = issubclass(kind, (*CONTAINERS, tuple))
        if not is_container and not _is_stateful(kind):
            continue
        if not is_container and isinstance(value, (*CONTAINERS, tuple)):
            pending.append(value.__wrapped__)  # type: ignore[union-attr]
        elif is_container or hasattr(value, "__dict__"):
            found[id(value)] = value
            pending += _contents(value) if is_container else []
            pending += [vars(value)] if hasattr(value, "__dict__") else []
    return list(found.values())


def _snapshot(container: Any) -> Callable[[], None]:
    base: Any = next(kind for kind in CONTAINERS if isinstance(container, kind))
    saved = list(base.items(container) if isinstance(container, dict) else base.__iter__(container))
    before = _contents(container)

    def restore() -> None:
        now = _contents(container)
        if len(now) == len(before) and all(map(operator.is_, now, before)):
            return
        base.clear(container)
        (base.extend if base is list else base.update)(container, saved)

    return restore


def _traces_of_its_own() -> contextlib.AbstractContextManager[object]:
    """Has a copy stand in for each tf.function that is called.

    The user's may hold a trace for a CPU, and would later run ours, on variables that are gone.
    """
    call, copies = Function.__call__, {}

    def call_copy(function: Any, *args: Any, **kwargs: Any) -> Any:
        # One from a SavedModel cannot be traced anew.
        if type(function) is Function and function not in copies:
            copies[function] = function._clone(function.python_function)
        return call(copies.get(function, function), *args, **kwargs)

    return mock.patch.object(Function, "__call__", call_copy)


def _sources_of_seeds() -> list[Any]:
    """Python's, and the one that Keras 2 has after set_random_seed."""
    backends = (sys.modules.get(f"{package}.src.backend") for package in PACKAGES)
    own = (getattr(getattr(each, "_SEED_GENERATOR", None), "generator", None) for each in backends)
    return [random, *filter(None, own)]


@contextlib.contextmanager
def unchanged(*roots: object) -> Iterator[None]:
    # New layers and metrics count up their names, and draw their seeds.
    state = sys.modules.get("keras.src.backend.common.global_state")
    names = state and state.get_global_attribute(
        "object_name_uids", collections.defaultdict(int), set_to_default=True
    )
    objects = reachable([*roots, names])
    with contextlib.ExitStack() as stack:
        for source in _sources_of_seeds():
            stack.callback(source.setstate, source.getstate())
        for each in objects:
            if isinstance(each, CONTAINERS):
                stack.callback(_snapshot(each))
        stack.enter_context(_traces_of_its_own())
        yield


def variables_without_values(
    only_trainable: bool = False,
) -> contextlib.AbstractContextManager[None]:
    """Keeps new variables from taking the memory whose size is in question."""

    def create(create_as_usual: Callable[..., Any], **settings: Any) -> Any:
        shape, dtype = settings.get("shape"), settings.get("dtype")
        is_large = dtype and shape and None not in shape and math.prod(shape) > MOST_READ_ELEMENTS
        if not is_large or (only_trainable and not settings.get("trainable")):
            return create_as_usual(**settings)
        return UninitializedVariable(**{**settings, "dtype": tf.as_dtype(dtype)})

    # The lowest priority comes after a strategy has made one variable of each replica.
    return tf.compat.v1.get_default_graph()._variable_creator_scope(create, priority=0)

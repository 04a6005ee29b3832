"""Names each op and variable after its layer, as "encoder/dense/MatMul" and "encoder/dense/kernel".

Keras numbers its scopes as they come, so one new layer would rename many others.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from .examples import node_name
from .isolation import reachable
from .keras_objects import inner_layers, is_layer, is_model, keras_of, package_of


class UniqueNames:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.counts = collections.Counter(taken)

    def take(self, wanted: str) -> str:
        name = wanted
        while self.counts[name]:
            name = f"{wanted}_{self.counts[wanted]}"
            self.counts[wanted] += 1
        self.counts[name] += 1
        return name


def layer_paths(roots: list[Any]) -> dict[str, Any]:
    """Every layer by its path, outer before inner. A lone model's own path is empty."""
    paths: dict[str, Any] = {}
    names, seen = UniqueNames(), set()
    pending = [("", root) for root in reversed(roots)]
    while pending:
        outer, layer = pending.pop()
        if id(layer) in seen:
            continue
        seen.add(id(layer))
        is_whole = len(roots) == 1 and layer is roots[0]
        path = "" if is_whole else names.take(outer + node_name(layer.name))
        paths[path] = layer
        inner = inner_layers(layer) if is_layer(layer) else []
        pending += [(path and path + "/", each) for each in reversed(inner)]
    return paths


def _shown_as(path: str, paths: dict[str, Any]) -> str:
    """As in `summary`, one of Keras's own layers stands for those inside it, such as its cell."""
    for outer in itertools.accumulate(path.split("/"), lambda start, part: f"{start}/{part}"):
        layer = paths.get(outer)
        if type(layer).__module__.startswith(("keras.", "tf_keras.")) and not is_model(layer):
            return outer
    return path


def describe(paths: dict[str, Any]) -> list[dict[str, str]]:
    return [
        {"name": path, "type": type(layer).__name__}
        for path, layer in paths.items()
        if path and _shown_as(path, paths) == path
    ]


def _run_in_scope(owner: Any, method: str, path: str) -> None:
    original = getattr(owner, method)
    autograph = tf.__internal__.autograph

    @functools.wraps(original)
    def scoped(*args: Any, **kwargs: Any) -> Any:
        graph = tf.compat.v1.get_default_graph()
        replica = re.match(r"replica_\d+/", graph.get_name_scope() + "/")
        converted = autograph.tf_convert(original, autograph.control_status_ctx(), False)
        # With a slash at its end, a scope is taken as it is.
        with graph.name_scope((replica[0] if replica else "") + (path and path + "/")):
            return converted(*args, **kwargs)

    vars(scoped)["autograph_info__"] = None  # AutoGraph is to leave the wrapper alone.
    vars(owner)[method] = scoped


def optimizers_in(roots: Iterable[object]) -> list[Any]:
    return [
        each
        for each in reachable(roots)
        if package_of(each) and hasattr(type(each), "apply_gradients")
    ]


def scope_ops(roots: list[Any], paths: dict[str, Any]) -> None:
    """It changes the objects, so call it within isolation.unchanged()."""
    for path, layer in paths.items():
        _run_in_scope(layer, "call", path)
        if is_model(layer):
            _run_in_scope(layer, "compute_loss", "loss")
            _run_in_scope(layer, "compute_metrics", "metrics")
    for optimizer in optimizers_in(roots):
        for method in ("apply", "apply_gradients"):
            if hasattr(optimizer, method):
                _run_in_scope(optimizer, method, "optimizer")


@dataclasses.dataclass(frozen=True)
class NamedVariable:
    name: str
    variable: Any  # A tf.Variable on one device.
    is_trainable: bool
    layer: str | None = None  # Only for a parameter, and only for its first replica.


def _components(variable: Any) -> list[tuple[str, Any]]:
    """Its replicas or shards, each with a pattern for its name."""
    value = variable if isinstance(variable, tf.Variable) else getattr(variable, "_value", variable)
    value = getattr(value, "_variable", value)  # Keras 2 wraps it for mixed precision.
    if isinstance(value, tf.distribute.DistributedValues):
        return [(f"replica_{i}/{{}}" if i else "{}", each) for i, each in enumerate(value.values)]
    if hasattr(type(value), "variables"):
        return [(f"{{}}/part_{i}", each) for i, each in enumerate(value.variables)]
    return [("{}", value)] if hasattr(value, "handle") else []


def name_variables(roots: list[Any], paths: dict[str, Any], trains: bool) -> list[NamedVariable]:
    """The weights, and for training the optimizers' and the metrics' state."""
    found: dict[int, NamedVariable] = {}

    def add(
        variable: Any, scope: str, layer: str | None = None, is_trainable: bool = False
    ) -> None:
        # Keras 2 lists a lookup's vocabulary among the weights.
        if not hasattr(variable, "name"):
            return
        own = node_name(variable.name.removesuffix(":0").removesuffix("/part_0"))
        own = own.rpartition("/")[2] if layer is not None else own
        for pattern, part in _components(variable):
            name = pattern.format(f"{scope}/{own}".lstrip("/"))
            owner = None if pattern.startswith("replica_") else layer
            found.setdefault(id(part.handle), NamedVariable(name, part, is_trainable, owner))

    layers = [(path, layer) for path, layer in paths.items() if is_layer(layer)]
    metrics = [
        each
        for each in reachable(roots)
        if package_of(each) and isinstance(each, keras_of(each).metrics.Metric)
    ]
    for metric in metrics if trains else ():
        for variable in vars(metric).get("_variables") or getattr(metric, "weights", ()):
            add(variable, f"metrics/{node_name(metric.name)}")
    for path, layer in layers:
        trainable = {id(weight) for weight in layer.trainable_weights}
        inner = [each for each in inner_layers(layer) if is_layer(each)]
        held = {id(variable) for each in inner for variable in (*each.weights, *each.variables)}
        for weight in layer.weights:
            if id(weight) not in held:
                add(weight, path, _shown_as(path, paths), id(weight) in trainable)
        for variable in layer.variables:
            if id(variable) not in held:
                add(variable, path)
    for optimizer in optimizers_in(roots) if trains else ():
        variables = optimizer.variables
        for variable in variables() if callable(variables) else variables:
            add(variable, "optimizer")
    return list(found.values())

"""The step that a tf.function runs."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..errors import Error
from . import Request, examples, gpu, graph_file, isolation, names
from .failures import explained
from .keras_objects import all_layers, is_layer
from .strategies import Layout
from .used_objects import objects_used


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", "function"))


def is_function(value: object) -> bool:
    return isinstance(value, tf.types.experimental.Callable)


def _outermost_layers(used: list[Any]) -> list[Any]:
    layers = [each for each in isolation.reachable(used) if is_layer(each)]
    inner = {id(each) for layer in layers for each in all_layers(layer)[1:]}
    inner |= {id(getattr(layer, "_functional", None)) for layer in layers}
    return sorted((each for each in layers if id(each) not in inner), key=lambda each: each.name)


def _arguments(function: Any, request: Request) -> tuple[Any, dict[str, Any]]:
    if request.example is not None:
        specs = examples.specs_of_example(request.example, as_fit_casts=False)
        return (specs if isinstance(specs, tuple) else (specs,)), {}
    if function.input_signature is not None:
        return function.input_signature, {}
    seen = [
        tf.nest.map_structure(examples.opened, trace.structured_input_signature)
        for trace in function._list_all_concrete_functions()
    ]
    if not seen or any(each != seen[0] for each in seen):
        raise Error(
            f"the arguments of '{_name(function)}' are not known",
            "give it an input_signature, or pass example=(a, b): its arguments, or their specs",
        )
    return seen[0]


def trace_function(function: Any, request: Request) -> bytes:
    for setting in ("precision", "optimizer", "loss"):
        if getattr(request, setting) is not None:
            raise Error(f"a tf.function has its own {setting}", f"drop {setting}=, or pass a model")
    is_concrete = isinstance(function, tf.types.experimental.ConcreteFunction)
    used = [] if is_concrete else objects_used(function)
    roots = _outermost_layers(used)
    strategies = [each for each in used if isinstance(each, tf.distribute.Strategy)]
    layout = Layout(strategies[0] if strategies else tf.distribute.get_strategy())
    if is_concrete:
        name = function.graph.name
        xla = function.function_def.attr["_XlaMustCompile"].b
    else:
        name, xla = _name(function), bool(function._jit_compile)
    xla = xla if request.xla is None else request.xla

    with (
        isolation.unchanged(used),
        gpu.pretended_gpu(),
        layout.scope(),
        explained(f"'{name}' cannot be traced", "see whether it runs on these arguments"),
    ):
        paths = names.layer_paths(roots)
        if not is_concrete:
            args, kwargs = _arguments(function, request)
            names.scope_ops(used, paths)
            # A new one, so that the user's does not keep a trace for a GPU.
            fresh = tf.function(
                function.python_function, jit_compile=xla, autograph=function._autograph
            )
            function = fresh.get_concrete_function(*args, **kwargs)
        paths = names.layer_paths(roots)
        facts = {"name": name, "step": "call", "xla": xla, "warnings": []}
        facts.update(layout.facts(), layers=names.describe(paths))
        variables = names.name_variables(used, paths, trains=True)
        return graph_file.serialize(function, variables, layout.on_gpu, facts)

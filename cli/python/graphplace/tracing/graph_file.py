"""Writes a traced function as a GraphDef without weights, which is the same from run to run.

docs/reference/python.md describes the attribute that holds what the graph itself does not say.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from .examples import node_name
from .names import NamedVariable, UniqueNames

TRACE_ATTR = "_graphplace"
# They hold numbers that count all the functions and tensors of the process, or its devices.
UNSTABLE_ATTRS = ("_gradient_op_type", "_user_specified_name", "config_proto", "_XlaScope")
# They hold a random or a counted name, which only has to be the same where it recurs.
LINKING_ATTRS = ("api_implements", "shared_name", "group_key", "instance_key")
# Larger constants may be weights. Smaller ones may be shapes, masks or all zeros.
MOST_CONSTANT_BYTES = 1024


def _source(reference: str) -> str:
    return reference.lstrip("^").partition(":")[0]


def _leaders(node: Any) -> list[str]:
    """The nodes that it is colocated with."""
    entries = node.attr["_class"].list.s if "_class" in node.attr else []
    return [entry.decode().removeprefix("loc:@") for entry in entries]


def _rename(nodes: Any, names: dict[str, str]) -> None:
    def renamed(reference: str) -> str:
        old = _source(reference)
        return reference.replace(old, names[old], 1) if old in names else reference

    existing = {*names, *(node.name for node in nodes)}
    for node in nodes:
        node.name = names.get(node.name, node.name)
        node.input[:] = map(renamed, node.input)
        # In a function, some are names that the arguments have lost. TensorFlow ignores those.
        leaders = [f"loc:@{renamed(each)}".encode() for each in _leaders(node) if each in existing]
        if leaders:
            node.attr["_class"].list.s[:] = leaders
        elif "_class" in node.attr:
            del node.attr["_class"]


def _without_dead_nodes(function: Any) -> Any:
    """TensorFlow runs only what the results and the side effects need."""
    graph = function.graph
    graph_def = graph.as_graph_def(add_shapes=True)
    nodes = {node.name: node for node in graph_def.node}
    pending = [tensor.op.name for tensor in (*graph.outputs, *graph.inputs)]
    pending += [op.name for op in graph.control_outputs]
    live = set()
    while pending:
        name = pending.pop()
        if name not in live and name in nodes:
            live.add(name)
            pending += [*map(_source, nodes[name].input), *_leaders(nodes[name])]
    kept = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    kept.node.extend(node for node in graph_def.node if node.name in live)
    return kept


def _declare_variables(
    graph_def: Any, function: Any, variables: list[NamedVariable]
) -> list[dict[str, Any]]:
    """Names and sizes each captured handle. A variable that the step never reads takes room too."""
    nodes = {node.name: node for node in graph_def.node}
    captured = {id(outer): inner.op.name for outer, inner in function.graph.captures}
    known = {id(each.variable.handle) for each in variables}
    others = [
        NamedVariable(node_name(variable.name.removesuffix(":0")), variable, variable.trainable)
        for variable in sorted(function.variables, key=lambda variable: variable.name)
        if type(variable).__name__ == "ResourceVariable" and id(variable.handle) not in known
    ]
    unique, renamed, entries = UniqueNames(nodes), {}, []
    for each in variables + others:
        handle, name = each.variable.handle, unique.take(each.name)
        node = nodes.get(captured.get(id(handle), ""))
        if node is None:
            node = graph_def.node.add(name=name, op="Placeholder")
            node.attr["dtype"].type = tf.resource.as_datatype_enum
        renamed[node.name] = name
        node.device = handle.device
        node.attr["_handle_dtypes"].list.type[:] = [each.variable.dtype.as_datatype_enum]
        node.attr["_handle_shapes"].Clear()
        node.attr["_handle_shapes"].list.shape.append(each.variable.shape.as_proto())
        entries.append({"node": name, "trainable": each.is_trainable, "layer": each.layer})
    _rename(graph_def.node, renamed)
    return entries


def _function_references(attrs: Any) -> Iterator[Any]:
    for value in attrs.values():
        kind = value.WhichOneof("value")
        yield from [value.func] if kind == "func" else value.list.func if kind == "list" else []


def _number_functions(graph_def: Any) -> None:
    """TensorFlow ends their names, and their arguments', in numbers that count up in a process."""

    def age(function: Any) -> tuple[int, str]:
        numbers = re.findall(r"_(\d+)", function.signature.name)
        return max(map(int, numbers), default=0), re.sub(r"\d+", "", function.signature.name)

    functions = sorted(graph_def.library.function, key=age)
    unique = UniqueNames()
    names = {
        f.signature.name: unique.take(re.sub(r"_\d+(?=_|$)", "", f.signature.name) + "_fn")
        for f in functions
    }
    for function in functions:
        function.signature.name = names[function.signature.name]
        taken = UniqueNames(node.name for node in function.node_def)
        arguments = {each.name: taken.take("argument") for each in function.signature.input_arg}
        for each in function.signature.input_arg:
            each.name = arguments[each.name]
        results = {each.name: taken.take("result") for each in function.signature.output_arg}
        for each in function.signature.output_arg:
            each.name = results[each.name]
        returned = {results[key]: arguments.get(to, to) for key, to in function.ret.items()}
        function.ret.clear()
        function.ret.update(returned)
        _rename(function.node_def, arguments)
    for holder in _attr_holders(graph_def):
        for reference in _function_references(holder.attr):
            reference.name = names.get(reference.name, reference.name)
        for key in ("forward_function_name", "backward_function_name"):
            if key in holder.attr:
                old = holder.attr[key].s.decode()
                holder.attr[key].s = names.get(old, "").encode()
    for node in _all_nodes(graph_def):
        node.op = names.get(node.op, node.op)
    library = type(graph_def.library)(function=functions)
    graph_def.library.CopyFrom(library)


def _all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]


def _attr_holders(graph_def: Any) -> list[Any]:
    functions = graph_def.library.function
    arguments = [each for function in functions for each in function.arg_attr.values()]
    return [*_all_nodes(graph_def), *functions, *arguments]


def _steady_attrs(graph_def: Any) -> None:
    links: dict[bytes, bytes] = {}
    for holder in _attr_holders(graph_def):
        attrs = holder.attr
        for key in list(attrs):
            if key in UNSTABLE_ATTRS:
                del attrs[key]
            elif key in LINKING_ATTRS and attrs[key].s:
                attrs[key].s = links.setdefault(attrs[key].s, b"link_%d" % len(links))


def _drop_weights(graph_def: Any) -> None:
    """Each gets one value throughout: the same for equal constants, which Grappler merges."""
    fillers: dict[bytes, int] = {}
    for node in _all_nodes(graph_def):
        if node.op != "Const":
            continue
        tensor = node.attr["value"].tensor
        dtype = tf.as_dtype(tensor.dtype)
        if (dtype.is_floating or dtype == tf.int8) and tensor.ByteSize() > MOST_CONSTANT_BYTES:
            filler = fillers.setdefault(tensor.SerializeToString(), 2 + len(fillers) % 120)
            shape = tf.TensorShape(tensor.tensor_shape)
            tensor.CopyFrom(tf.make_tensor_proto(filler, dtype, shape))


def serialize(
    function: Any,
    variables: list[NamedVariable],
    on_gpu: Callable[[str], str],
    facts: dict[str, Any],
) -> bytes:
    graph_def = _without_dead_nodes(function)
    entries = _declare_variables(graph_def, function, variables)
    _number_functions(graph_def)
    _steady_attrs(graph_def)
    _drop_weights(graph_def)
    devices: dict[str, str] = {}
    for node in _all_nodes(graph_def):
        if node.device not in devices:
            devices[node.device] = on_gpu(node.device)
        node.device = devices[node.device]
    trace = {"version": 1, "tensorflow": tf.__version__, **facts, "variables": entries}
    graph_def.node[0].attr[TRACE_ATTR].s = json.dumps(trace).encode()
    return graph_def.SerializeToString(deterministic=True)

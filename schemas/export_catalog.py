"""Writes the installed TensorFlow's op signatures and CPU, GPU and XLA kernels as a catalog.

The catalog is JSON with one op a line, sorted by name: graphplace bisects the lines and parses
only the ops that a graph uses.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from link_tensorflow import compile_program
from tensorflow.core.framework import attr_value_pb2, full_type_pb2, kernel_def_pb2, op_def_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import kernels

Json = dict[str, Any]
DEVICE_TYPES = ("CPU", "GPU", "DEFAULT")
XLA_DEVICE_TYPES = {"XLA_CPU_JIT": "CPU", "XLA_GPU_JIT": "GPU"}


def registered_ops() -> list[op_def_pb2.OpDef]:
    buffer = pywrap_tf_session.TF_GetAllOpList()
    return list(op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(buffer)).op)


def ask_registry(source: str, question: str = "") -> str:
    """Asks a C++ registry, which Python cannot reach, through a small program."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        compile_program(Path(__file__).with_name(source), program)
        return subprocess.check_output([program], input=question, text=True)


def plain(kind: str, value: Any) -> Any:
    """One element of an attribute, given the name of its field in AttrValue."""
    if kind == "s":
        return value.decode()
    if kind == "type":
        return tf.as_dtype(value).name
    if kind == "shape":
        return tf.TensorShape(value).as_list() if not value.unknown_rank else None
    if kind == "f":
        return float(f"{value:.9g}") if math.isfinite(value) else str(value)
    return value if kind in ("i", "b") else None


def plain_value(value: attr_value_pb2.AttrValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "list":
        return [
            plain(field.name, item) for field, items in value.list.ListFields() for item in items
        ]
    return plain(kind, getattr(value, kind)) if kind else None


def argument(arg: op_def_pb2.OpDef.ArgDef) -> Json:
    fields = {
        "name": arg.name,
        "type": arg.type and tf.as_dtype(arg.type).name,
        "type_attr": arg.type_attr,
        "count_attr": arg.number_attr,
        "type_list_attr": arg.type_list_attr,
        "ref": arg.is_ref,
    }
    return {key: value for key, value in fields.items() if value}


def attribute(attr: op_def_pb2.OpDef.AttrDef) -> Json:
    result = {"name": attr.name, "type": attr.type}
    if attr.HasField("default_value"):
        result["default"] = plain_value(attr.default_value)
    if attr.allowed_values.list.s:
        result["words"] = plain_value(attr.allowed_values)
    if attr.allowed_values.list.type:
        result["types"] = " ".join(sorted(set(plain_value(attr.allowed_values))))
    if attr.has_minimum:
        result["minimum"] = attr.minimum
    return result


def host_data(full_type: full_type_pb2.FullTypeDef) -> Iterator[str]:
    """Yields "always" if a type lives on the host, and each attribute that could put it there."""
    kind = full_type_pb2.FullTypeId.Name(full_type.type_id)
    if kind in ("TFT_DATASET", "TFT_MUTEX_LOCK", "TFT_STRING"):
        yield "always"
    elif kind == "TFT_VAR":
        yield full_type.s
    elif kind != "TFT_SHAPE_TENSOR":
        for part in full_type.args:
            yield from host_data(part)


def kernel(definition: kernel_def_pb2.KernelDef) -> Json:
    where: dict[str, list[Any]] = {}
    for constraint in definition.constraint:
        # Two constraints on one attribute must both hold.
        allowed = plain_value(constraint.allowed_values)
        where[constraint.name] = [v for v in where.get(constraint.name, allowed) if v in allowed]
    fields = {
        "device": definition.device_type,
        "label": definition.label,
        "priority": definition.priority,
        "host": sorted(set(definition.host_memory_arg)),
        "where": {name: sorted(set(where[name])) for name in sorted(where)},
    }
    return {key: value for key, value in fields.items() if value}


def folded(entries: list[Json]) -> list[Json]:
    """Joins kernels that differ only in what they allow for one attribute."""
    for name in sorted({name for entry in entries for name in entry.get("where", {})}):
        joined: dict[str, Json] = {}
        for entry in entries:
            where = entry.get("where", {})
            rest = {**entry, "where": {**where, name: None}} if name in where else entry
            first = joined.setdefault(json.dumps(rest, sort_keys=True), entry)
            if name in where:
                first["where"][name] = sorted({*first["where"][name], *where[name]})
        entries = list(joined.values())
    return sorted(entries, key=json.dumps)


def xla_kernels() -> dict[str, list[Json]]:
    """XLA's kernels of each op. One that the CPU and the GPU share names no device."""
    try:
        # The first compilation registers them, for both devices, even without a GPU.
        with tf.device("CPU"):
            tf.function(lambda x: x + 1, jit_compile=True)(tf.ones(2))
    except tf.errors.OpError:
        return {}  # A build without XLA.
    devices: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for definition in kernels.get_all_registered_kernels().kernel:
        if definition.device_type in XLA_DEVICE_TYPES and not definition.label:
            where = kernel(definition).get("where", {})
            entry = {"where": {name: " ".join(where[name]) for name in where}} if where else {}
            devices[definition.op][json.dumps(entry)].add(XLA_DEVICE_TYPES[definition.device_type])
    return {
        op: [
            {**({"device": min(types)} if len(types) == 1 else {}), **json.loads(entry)}
            for entry, types in sorted(entries.items())
        ]
        for op, entries in devices.items()
    }


def xla_constants(ops: Iterable[str]) -> dict[str, list[str]]:
    """The inputs of each op whose values XLA must know when it compiles."""
    inputs: dict[str, list[str]] = defaultdict(list)
    for line in sorted(ask_registry("list_xla_constants.cpp", " ".join(ops)).splitlines()):
        op, name = line.split()
        inputs[op].append(name)
    return inputs


def export_catalog(path: Path, credit: str, cpu_only: bool) -> None:
    kernels_by_op: dict[str, list[Json]] = defaultdict(list)
    for definition in kernels.get_all_registered_kernels().kernel:
        if definition.device_type in DEVICE_TYPES:
            kernels_by_op[definition.op].append(kernel(definition))
    if not cpu_only and not any(entry["device"] == "GPU" for entry in kernels_by_op["MatMul"]):
        sys.exit(
            "This TensorFlow has no GPU kernels. Install a CUDA build, which needs no GPU, "
            "or pass --cpu-only."
        )
    exempt = set(ask_registry("list_exemptions.cpp").split())
    compiled = xla_kernels()
    constants = xla_constants(compiled) if compiled else {}

    lines = []
    for op in sorted(registered_ops(), key=lambda op: op.name):
        fields = {
            "inputs": [argument(arg) for arg in op.input_arg],
            "outputs": [argument(arg) for arg in op.output_arg],
            "attrs": [attribute(attr) for attr in op.attr],
            "removed_in": op.deprecation.version,
            "stateful": op.is_stateful,
            "colocation_exempt": op.name in exempt,
            "host_data": sorted(
                {name for arg in op.output_arg for name in host_data(arg.experimental_full_type)}
            ),
            "kernels": folded(kernels_by_op[op.name]),
            "xla_kernels": compiled.get(op.name),
            "xla_constants": constants.get(op.name),
        }
        entry = {key: value for key, value in fields.items() if value}
        lines.append(f'"{op.name}":{json.dumps(entry, separators=(",", ":"))}')
    release = {"tensorflow": tf.__version__, "graph_version": tf.version.GRAPH_DEF_VERSION}
    head = json.dumps({"version": 1, **release, "lists_xla": bool(compiled), "source": credit})
    path.write_text(head[:-1] + ', "ops": {\n' + ",\n".join(lines) + "\n}}\n")

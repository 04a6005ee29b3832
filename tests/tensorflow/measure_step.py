"""Runs one step of each model on the CPU, and prints what TensorFlow allocated as JSON.

usage: measure_step.py BATCH FILE...

Graph optimizers and oneDNN are off, and kernels run one at a time in first-in-first-out order.
The peak is above what was allocated before the step, so without variables, constants and feeds.

A MetaGraph runs its nodes `init` and `train`, and a SavedModel its signature `serving_default`.
"""

import collections
import json
import os
import sys
from pathlib import Path
from typing import Any

# TensorFlow reads these as it loads.
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402
from tensorflow.core.protobuf import saved_model_pb2  # noqa: E402


def read_meta_graph(path: Path) -> Any:
    if path.suffix == ".meta":
        return tf.MetaGraphDef.FromString(path.read_bytes())
    return saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0]


def random_feed(tensor: Any, batch: int, random: Any) -> Any:
    shape = [batch if size is None else size for size in tensor.shape.as_list()]
    values = random.integers(0, 10, shape) if tensor.dtype.is_integer else random.random(shape)
    return values.astype(tensor.dtype.as_numpy_dtype)


def prepare(meta_graph: Any, graph: Any) -> tuple[Any, list[str], list[Any]]:
    """The initializer, the fetches and the tensors to feed."""
    ops = graph.get_operations()
    if "serving_default" not in meta_graph.signature_def:
        return "init", ["train"], [op.outputs[0] for op in ops if op.type == "Placeholder"]
    init = []
    for op in ops:
        if op.type == "VarHandleOp":
            zeros = tf.zeros(tf.TensorShape(op.get_attr("shape")), op.get_attr("dtype"))
            init.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=zeros))
    signature = meta_graph.signature_def["serving_default"]
    feeds = [graph.get_tensor_by_name(each.name) for each in signature.inputs.values()]
    return init, [each.name for each in signature.outputs.values()], feeds


def variable_bytes(graph: Any) -> int:
    return sum(
        tf.TensorShape(op.get_attr("shape")).num_elements() * op.get_attr("dtype").size
        for op in graph.get_operations()
        if op.type in ("VariableV2", "VarHandleOp")
    )


def steady_tensors(nodes: list[Any]) -> dict[str, Any]:
    """The dtype and shape of each tensor that has the same in every iteration."""
    seen = collections.defaultdict(set)
    for node in nodes:
        for output in node.output:
            tensor = output.tensor_description
            shape = tuple(dim.size for dim in tensor.shape.dim)
            seen[f"{node.node_name}:{output.slot}"].add((tf.as_dtype(tensor.dtype).name, shape))
    return {name: kinds.pop() for name, kinds in seen.items() if len(kinds) == 1}


def peak_bytes(nodes: list[Any]) -> int:
    records = [each for node in nodes for used in node.memory for each in used.allocation_records]
    records.sort(key=lambda record: record.alloc_micros)
    return int(numpy.cumsum([record.alloc_bytes for record in records]).max(initial=0))


def measure(path: Path, batch: int) -> dict[str, Any]:
    meta_graph = read_meta_graph(path)
    config = tf.ConfigProto(allow_soft_placement=True, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.optimizer_options.do_function_inlining = True
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.import_graph_def(meta_graph.graph_def, name="")
        init, fetches, inputs = prepare(meta_graph, graph)
        random = numpy.random.default_rng(0)
        feeds = {tensor: random_feed(tensor, batch, random) for tensor in inputs}
        session.run(init)
        session.run(fetches, feeds)
        options = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
        # The first traced run is a warm-up too.
        for _ in range(2):
            trace = tf.RunMetadata()
            session.run(fetches, feeds, options, trace)
    nodes = [node for device in trace.step_stats.dev_stats for node in device.node_stats]
    return {
        "variable_bytes": variable_bytes(graph),
        "activation_peak_bytes": peak_bytes(nodes),
        "tensors": steady_tensors(nodes),
    }


if __name__ == "__main__":
    json.dump([measure(Path(name), int(sys.argv[1])) for name in sys.argv[2:]], sys.stdout)

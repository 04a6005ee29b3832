"""Prints the op and the median seconds of each node in a real step on the CPU, as JSON.

usage: tensorflow_step.py GRAPH BATCH ENTRY default|none

ENTRY is a signature, or else a node to fetch. Ops run one at a time, each on all cores.
"""

import gzip
import json
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

RUNS = 5
random = np.random.default_rng(0)


def read(path: Path) -> Any:
    content = gzip.decompress(path.read_bytes())
    if "saved_model" not in path.name:
        return tf.MetaGraphDef.FromString(content)
    meta = SavedModel.FromString(content).meta_graphs[0]
    functions = meta.graph_def.library.function
    # A later TensorFlow writes attributes that this one would refuse.
    for node in (node for function in functions for node in function.node_def):
        if definition := op_def_registry.get(node.op):
            for name in set(node.attr) - {attr.name for attr in definition.attr}:
                if not name.startswith("_"):
                    del node.attr[name]
    return meta


def sample(shape: list[int], dtype: Any) -> Any:
    if dtype == tf.string:
        return np.full(shape, b"word")
    values = random.integers(0, 2, shape) if dtype.is_integer else random.random(shape)
    return np.asarray(values, dtype.as_numpy_dtype)


def fill_variables(session: Any) -> None:
    """The checkpoint is not at hand. Small values keep the sums finite."""
    assignments = []
    for op in session.graph.get_operations():
        if op.type == "VarHandleOp":
            shape, dtype = tf.TensorShape(op.get_attr("shape")), op.get_attr("dtype")
            value = tf.cast(tf.random_uniform(shape, 1e-3, 1e-2), dtype)
            assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value))
    session.run(assignments)


def measure(meta: Any, batch: int, entry: str, is_optimized: bool) -> dict[str, Any]:
    config = tf.ConfigProto(allow_soft_placement=True, inter_op_parallelism_threads=-1)
    if not is_optimized:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        config.graph_options.optimizer_options.do_function_inlining = True
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.import_graph_def(meta.graph_def, name="")
        if entry in meta.signature_def:
            signature = meta.signature_def[entry]
            inputs = [graph.get_tensor_by_name(each.name) for each in signature.inputs.values()]
            fetches = [each.name for each in signature.outputs.values()]
            fill_variables(session)
        else:
            inputs = [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]
            fetches = [entry]
            session.run("init")
        feeds = {
            each: sample([size or batch for size in each.shape.as_list()], each.dtype)
            for each in inputs
        }
        session.run(fetches, feeds)
        steps, runs, ops = [], [], {}
        for _ in range(RUNS):
            start = time.perf_counter()
            session.run(fetches, feeds)
            steps.append(time.perf_counter() - start)
            trace = tf.RunMetadata()
            session.run(fetches, feeds, tf.RunOptions(trace_level="SOFTWARE_TRACE"), trace)
            spent: Counter[str] = Counter()
            for node in (each for stats in trace.step_stats.dev_stats for each in stats.node_stats):
                spent[node.node_name] += node.op_end_rel_nanos
                ops[node.node_name] = node.timeline_label.partition(" = ")[2].partition("(")[0]
            runs.append(spent)
    seconds = {name: median(run[name] for run in runs) / 1e9 for name in ops}
    return {"step_seconds": median(steps), "seconds": seconds, "ops": ops}


if __name__ == "__main__":
    tf.disable_v2_behavior()
    path, size, name, optimizations = sys.argv[1:]
    json.dump(measure(read(Path(path)), int(size), name, optimizations == "default"), sys.stdout)

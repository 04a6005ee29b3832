"""Turns a model into a step that can be run again and again, and measures it."""

from __future__ import annotations

import argparse
import collections
import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import Any

import allocations
import numpy as np
import tensorflow as tf
from graphs import read_meta_graph
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.python.eager import context

v1 = tf.compat.v1


@dataclasses.dataclass
class Step:
    run: Callable[[], Any]
    # Runs it for the first time, and returns what each device ran.
    partitions: Callable[[], Iterable[GraphDef]]


def zeros(name: str, spec: tf.TensorSpec | tf.Tensor, args: argparse.Namespace) -> np.ndarray:
    given = dict(pair.split("=") for pair in args.shape).get(name)
    shape = [int(size) for size in given.split("x")] if given else spec.shape.as_list()
    shape = [args.batch if size is None else size for size in shape]
    return (
        np.full(shape, b"word")
        if spec.dtype == tf.string
        else np.zeros(shape, spec.dtype.as_numpy_dtype)
    )


def fill_variables(session: tf.compat.v1.Session) -> None:
    """Stands in for a checkpoint. The values are fed, as equal constants would share a buffer."""
    assignments, feeds = [], {}
    for op in session.graph.get_operations():
        if op.type == "VarHandleOp":
            value = v1.placeholder(op.get_attr("dtype"), tf.TensorShape(op.get_attr("shape")))
            assignments.append(tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value))
            feeds[value] = np.zeros(value.shape, value.dtype.as_numpy_dtype)
    session.run(assignments, feeds)


def session_step(args: argparse.Namespace) -> Step:
    config = context.context().config
    config.inter_op_parallelism_threads = args.threads
    rewrites = config.graph_options.rewrite_options
    for name in args.off:
        if name == "all":
            rewrites.disable_meta_optimizer = True
            config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
            config.graph_options.optimizer_options.do_function_inlining = True
        else:
            setattr(
                rewrites,
                name,
                rewrites.NO_MEM_OPT if name == "memory_optimization" else rewrites.OFF,
            )
    with tf.Graph().as_default() as graph:
        session = v1.Session(config=config)
        if os.path.isdir(args.model):
            meta = v1.saved_model.load(session, ["serve"], args.model)
        else:
            meta = read_meta_graph(args.model)
            tf.import_graph_def(meta.graph_def, name="")
            if any(node.name == "init" for node in meta.graph_def.node):
                session.run("init")
            else:
                fill_variables(session)
    if args.signature in meta.signature_def and not args.fetch:
        signature = meta.signature_def[args.signature]
        fetches = [output.name for output in signature.outputs.values()]
        inputs = {
            name: graph.get_tensor_by_name(tensor.name) for name, tensor in signature.inputs.items()
        }
    else:
        fetches = args.fetch or ["train"]
        inputs = {
            node.name: graph.get_tensor_by_name(f"{node.name}:0")
            for node in meta.graph_def.node
            if node.op == "Placeholder"
        }
    feeds = {tensor: zeros(name, tensor, args) for name, tensor in inputs.items()}

    def partitions() -> Iterable[GraphDef]:
        metadata = v1.RunMetadata()
        session.run(fetches, feeds, v1.RunOptions(output_partition_graphs=True), metadata)
        return metadata.partition_graphs

    return Step(lambda: session.run(fetches, feeds), partitions)


def eager_step(run: Callable[[], Any]) -> Step:
    def partitions() -> Iterable[GraphDef]:
        context.enable_run_metadata()
        run()
        functions = context.export_run_metadata().function_graphs
        context.disable_run_metadata()
        return [graph for function in functions for graph in function.partition_graphs]

    return Step(run, partitions)


def loaded_step(args: argparse.Namespace) -> Step:
    model = tf.saved_model.load(args.model)
    specs = model.signatures[args.signature].structured_input_signature[1]
    with tf.device("/CPU:0"):
        feeds = {name: tf.constant(zeros(name, spec, args)) for name, spec in specs.items()}
    return eager_step(lambda: model.signatures[args.signature](**feeds))


def count_ops(partitions: Iterable[GraphDef]) -> dict[str, dict[str, int]]:
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for graph in partitions:
        for node in graph.node:
            counts[node.device.split("device:")[-1]][node.op] += 1
    return {device: dict(ops.most_common()) for device, ops in counts.items()}


def prepare(args: argparse.Namespace) -> Step:
    return (
        loaded_step(args)
        if os.path.isdir(args.model) and args.loader == "python"
        else session_step(args)
    )


def is_out_of_memory(error: tf.errors.OpError) -> bool:
    """A copy to the GPU and the autotuning of a convolution give other errors for it."""
    signs = ("Dst tensor is not initialized", "RESOURCE_EXHAUSTED")
    return isinstance(error, tf.errors.ResourceExhaustedError) or any(
        sign in str(error) for sign in signs
    )


def measure(args: argparse.Namespace, limit_mib: int | None) -> dict[str, Any]:
    """Sets up the GPUs, which a process can do once, and measures the step."""
    gpus = tf.config.list_physical_devices("GPU")
    if len(gpus) != args.gpus:
        raise RuntimeError("TensorFlow refused the mock GPUs; TF_CPP_MIN_LOG_LEVEL=0 says why")
    if limit_mib:
        # TensorFlow does not keep to a limit that is no multiple of the driver's 2 MiB.
        even = limit_mib // 2 * 2
        for gpu in gpus:
            tf.config.set_logical_device_configuration(
                gpu, [tf.config.LogicalDeviceConfiguration(even)]
            )
    tf.config.threading.set_inter_op_parallelism_threads(max(args.threads, 0))
    tf.config.optimizer.set_experimental_options(
        {name: False for name in args.off if name != "all"}
    )
    if args.no_wait:
        # The first session of a process makes the allocators that all later work uses.
        config = context.context().config
        config.gpu_options.experimental.disallow_retry_on_allocation_failure = True
        v1.Session(config=config).close()
    ledgers = {f"GPU:{number}": allocations.Ledger() for number in range(args.gpus)}

    def observe(call: Callable[[], Any], listed: int = 0) -> dict[str, dict[str, Any]]:
        events = allocations.record(call)
        return {gpu: ledger.play(events.get(gpu, []), listed) for gpu, ledger in ledgers.items()}

    prepared: list[Step] = []
    ops: dict[str, dict[str, int]] = {}
    try:
        load = observe(lambda: prepared.append(prepare(args)))
        first = observe(
            lambda: ops.update(count_ops(prepared[0].partitions()))
            if args.ops
            else prepared[0].run()
        )
        later = [observe(prepared[0].run, args.live) for _ in range(args.steps)]
    except tf.errors.OpError as error:
        if not is_out_of_memory(error):
            raise
        return {"tensorflow": tf.__version__, "out_of_memory": True}
    result = {
        "tensorflow": tf.__version__,
        "out_of_memory": False,
        "gpus": {
            gpu: max((step[gpu] for step in later), key=lambda figures: figures["peak_bytes"])
            | {
                "step_peak_bytes": [step[gpu]["peak_bytes"] for step in later],
                "first_step_peak_bytes": first[gpu]["peak_bytes"],
                "load_peak_bytes": load[gpu]["peak_bytes"],
                "memory_info_peak_bytes": tf.config.experimental.get_memory_info(gpu)["peak"],
                "unrecorded_bytes": tf.config.experimental.get_memory_info(gpu)["current"]
                - ledgers[gpu].granted(),
            }
            for gpu in ledgers
        },
    }
    return result | {"ops": ops} if args.ops else result

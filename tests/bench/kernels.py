"""One large kernel of each kind: its share of its limit, and that op alone in TensorFlow."""

import gzip
from pathlib import Path
from typing import Any

import tensorflow.compat.v1 as tf
from support import ROOT, ROUNDS, median_seconds, replay, run_json

GRAPH = ROOT / "testdata" / "large_kernels.pb.gz"
ONNX = ROOT / "testdata" / "large_kernels.onnx.json"


def median_rounds(program: str, graph: Path, *flags: str) -> list[Any]:
    """Of each kernel, the round with the median share."""
    command = (program, "replay", graph, *flags, "--backend=cpu", "--format=json", "--gpus=0")
    rounds = zip(*(run_json(*command)[0]["kernels"] for _ in range(ROUNDS)), strict=True)
    return [
        sorted(each, key=lambda kernel: kernel["roofline_share"])[ROUNDS // 2] for each in rounds
    ]


def replay_alone(program: str, name: str) -> Any:
    """Alone, a kernel is timed right beside its roofline."""
    return median_rounds(program, GRAPH, "--fetch", name, "--soft")[0]


def row(kernel: Any) -> str:
    name = kernel["op"].removeprefix("com.microsoft.")
    figures = f"{kernel['median_seconds'] * 1e3:7.2f} ms{kernel['roofline_share']:6.0%}"
    return f"  {name:37}{kernel['size']:36}{figures} {kernel['limit']:11}"


def bench_kernels(program: str) -> None:
    graph_def = tf.GraphDef.FromString(gzip.decompress(GRAPH.read_bytes()))
    names = {node.name: node.input for node in graph_def.node}
    (cpu,) = replay(program, GRAPH, "--fetch", "in_float32/Relu", "--soft")[0]["backends"]
    rates = [f"{cpu[f'{way}_bytes_per_second'] / 1e9:.0f}" for way in ("read", "write", "copy")]
    print(f"\nKernels on {cpu['hardware']}; GB/s read, written, copied: {', '.join(rates)}")
    print(f"  {'Op':37}{'Size':36}{'Ours':>10}{'Roof':>6} {'Limit':11}{'Of TF':>6}", end="")
    print("  Roof in float16, bfloat16")
    # With its optimizers on, TensorFlow would drop an op whose result nobody reads.
    config = tf.ConfigProto(inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    config.graph_options.place_pruned_graph = True  # It lacks some 16-bit kernels.
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        session.run("init_float32")
        for name in names["float32"]:
            kernel = replay_alone(program, name)
            theirs = median_seconds(session.make_callable(graph.get_operation_by_name(name)), 5)
            others = [name.replace("float32", dtype) for dtype in ("float16", "bfloat16")]
            shares = [
                f"{replay_alone(program, other)['roofline_share']:6.0%}"
                for other in others
                if other in names
            ]
            print(f"{row(kernel)}{kernel['median_seconds'] / theirs:6.2f}", *shares, flush=True)
    for kernel in median_rounds(program, ONNX):
        print(row(kernel), flush=True)

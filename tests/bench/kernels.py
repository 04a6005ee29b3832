"""One large kernel of each kind, beside that op alone in a TensorFlow session."""

import gzip
from collections import defaultdict
from statistics import median

import tensorflow.compat.v1 as tf
from support import ROOT, ROUNDS, median_seconds, replay

GRAPH = ROOT / "testdata" / "large_kernels.pb.gz"


def bench_kernels(program: str) -> None:
    # With its optimizers on, TensorFlow would drop an op whose result nobody reads.
    config = tf.ConfigProto(inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    figures: dict[tuple[str, str, str], list[tuple[float, ...]]] = defaultdict(list)
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        tf.import_graph_def(tf.GraphDef.FromString(gzip.decompress(GRAPH.read_bytes())), name="")
        session.run("init_float32")
        for _ in range(ROUNDS):
            report, _ = replay(program, GRAPH, "--fetch", "float32", "--all")
            for kernel in report["kernels"]:
                node = kernel["nodes"][0]
                theirs = median_seconds(session.make_callable(graph.get_operation_by_name(node)), 3)
                figures[kernel["op"], kernel["size"], node].append(
                    (kernel["median_seconds"], theirs, kernel["roofline_share"])
                )
    (cpu,) = report["backends"]
    copy, peak = cpu["copy_bytes_per_second"] / 1e9, cpu["flops_per_second"]["float32"] / 1e9
    print(f"\nKernels on {cpu['hardware']}: {peak:.0f} GFLOP/s, {copy:.1f} GB/s copying")
    print(f"  {'Op':37}{'Size':32}{'Ours':>11}{'TensorFlow':>11}{'Ratio':>7}{'Roof':>6}")
    for (op, size, _), rounds in sorted(figures.items()):
        ours, theirs, roof = (median(column) for column in zip(*rounds, strict=True))
        times = f"{ours * 1e3:8.2f} ms{theirs * 1e3:8.2f} ms"
        print(f"  {op:37}{size:32}{times}{ours / theirs:7.2f}{roof:6.0%}", flush=True)

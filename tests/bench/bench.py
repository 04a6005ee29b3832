"""Times graphplace beside TensorFlow, on this machine and in one run. `./run bench` starts it.

usage: bench.py PROGRAM [META_GRAPH...]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="1", CUDA_VISIBLE_DEVICES="")

import tensorflow.compat.v1 as tf  # noqa: E402  (it reads the variables above as it loads)

TOWERS = Path(__file__).resolve().parents[2] / "testdata" / "towers.meta.gz"
LOAD = """
import gzip, sys, tensorflow.compat.v1 as tf
data = open(sys.argv[1], "rb").read()
data = gzip.decompress(data) if data[:2] == b"\\x1f\\x8b" else data
with tf.Graph().as_default():
    tf.import_graph_def(tf.MetaGraphDef.FromString(data).graph_def)
"""


def median_seconds(action: Callable[[], Any], runs: int) -> float:
    """After one run to warm up."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure_process(command: list[str], runs: int) -> tuple[float, float]:
    """Returns its milliseconds and its peak resident MiB."""
    seconds = median_seconds(lambda: subprocess.run(command, capture_output=True, check=True), runs)
    # A child of this process would start with our own peak.
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
    return seconds * 1e3, int(timed.stderr.split()[-1]) / 1024


def bench_commands(program: str, graph: str) -> None:
    theirs = measure_process([sys.executable, "-c", LOAD, graph], 5)
    print(f"\n{Path(graph).name}: a command, and Python importing TensorFlow and loading the graph")
    for words in ("place", "memory --batch 32", "memory --budget GPU=16GiB --max-batch"):
        command, *flags = words.split()
        ours = measure_process(
            [program, command, graph, "--gpus", "1", "--soft", "--tensorflow", "2.14", *flags], 20
        )
        print(f"  {words:38}", end="")
        for unit, a, b in zip(("ms", "MiB"), ours, theirs, strict=True):
            print(f"{a:9.1f}{b:8.1f} {unit:3}{b / a:4.0f} times less", end="")
        print()


def data(*shape: int) -> Any:
    return tf.Variable(tf.random_uniform(shape))


def kernel_cases() -> list[Callable[[], Any]]:
    image, weights, same = (32, 56, 56, 64), (3, 3, 64, 64), ([1, 1, 1, 1], "SAME")

    def some_rows() -> Any:
        return tf.Variable(tf.random_uniform([200_000], 0, 1_000_000, tf.int32))

    return [
        lambda: tf.matmul(data(1024, 1024), data(1024, 1024)),
        lambda: tf.nn.conv2d(data(*image), data(*weights), *same),
        lambda: tf.nn.conv2d_backprop_input(image, data(*weights), data(*image), *same),
        lambda: tf.nn.conv2d_backprop_filter(data(*image), weights, data(*image), *same),
        lambda: tf.nn.fused_batch_norm(data(*image), data(64), data(64))[0],
        lambda: tf.nn.max_pool(data(*image), 3, 2, "SAME"),
        lambda: tf.gather(data(1_000_000, 128), some_rows()),
        lambda: tf.nn.top_k(data(256, 50_000), 10).values,
        lambda: tf.add_n([data(1 << 24) for _ in range(4)]),
        lambda: tf.tanh(data(1 << 25)),
        lambda: tf.raw_ops.ApplyMomentum(
            var=data(1 << 24), accum=data(1 << 24), lr=0.01, grad=data(1 << 24), momentum=0.9
        ),
    ]


def bench_kernel(program: str, build: Callable[[], Any], folder: str) -> None:
    # With its optimizers on, TensorFlow would drop an op whose result nobody reads.
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        op = build().op
        session.run(tf.global_variables_initializer())
        theirs = median_seconds(session.make_callable(op), 15)
    path = tf.io.write_graph(graph, folder, "kernel.pb", as_text=False)
    command = [program, "replay", path, "--fetch", op.name, "--backend", "cpu", "--format", "json"]
    (kernel,) = json.loads(subprocess.check_output(command))["kernels"]
    ours = kernel["median_seconds"]
    times = f"{ours * 1e3:8.2f} ms{theirs * 1e3:8.2f} ms"
    print(f"  {op.type:22}{kernel['size']:32}{times}{theirs / ours:7.2f}")


def main() -> None:
    tf.logging.set_verbosity(tf.logging.ERROR)
    tf.disable_v2_behavior()
    program, *graphs = sys.argv[1:]
    print(f"TensorFlow {tf.__version__}, {os.cpu_count()} cores. Ours first; medians.")
    for graph in graphs or [str(TOWERS)]:
        bench_commands(program, graph)
    print("\nKernels on the CPU: replay, one op in a TensorFlow session, and theirs over ours")
    with tempfile.TemporaryDirectory() as folder:
        for build in kernel_cases():
            bench_kernel(program, build, folder)


if __name__ == "__main__":
    main()

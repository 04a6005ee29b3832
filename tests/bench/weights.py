"""A frozen graph with 1.5 GB of weights: the heap of each command, and writing beside `cp`."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from support import medians

LAYERS = 90
WIDTH = 2048
RUNS = 5


def write_frozen_graph(path: Path) -> None:
    """Node by node, since GraphDefs that follow each other in a file are one."""
    with tf.Graph().as_default() as graph:
        value = tf.placeholder(tf.float32, [8, WIDTH], name="x")
        for layer in range(LAYERS):
            weights = tf.placeholder(tf.float32, [WIDTH, WIDTH], name=f"weights_{layer}")
            value = tf.nn.relu(tf.matmul(value, weights))
    tensor = tf.make_tensor_proto(np.random.default_rng(0).random((WIDTH, WIDTH), np.float32))
    with path.open("wb") as file:
        for node in graph.as_graph_def().node:
            frozen = tf.GraphDef(node=[node])
            if node.name.startswith("weights_"):
                (constant,) = frozen.node
                constant.op = "Const"
                del constant.attr["shape"]
                constant.attr["value"].tensor.CopyFrom(tensor)
            file.write(frozen.SerializeToString())


def peak_heap(command: list[str], folder: str) -> str:
    if shutil.which("heaptrack") is None:
        return "unknown; install heaptrack"
    record = Path(folder, "heap")
    subprocess.run(["heaptrack", "-o", record, *command], capture_output=True, check=True)
    (written,) = Path(folder).glob("heap.*")
    summary = subprocess.check_output(["heaptrack_print", written], text=True)
    written.unlink()
    return str(re.findall(r"peak heap memory consumption: (\S+)", summary)[0])


def seconds_to_write(command: list[str], output: Path) -> float:
    start = time.perf_counter()
    subprocess.run([*command, output], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    output.unlink()
    return seconds


def bench_weights(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        graph, output = Path(folder, "frozen.pb"), Path(folder, "out.pb")
        write_frozen_graph(graph)
        print(f"\nA frozen graph of {graph.stat().st_size / 1e9:.2f} GB: peak heap, by heaptrack")
        for name, *flags in (
            ["inspect"],
            ["place", "-o", str(output)],
            ["memory"],
            ["audit", "--no-replay", "-o", f"{folder}/audit"],
        ):
            heap = peak_heap([program, name, str(graph), "--gpus", "1", *flags], folder)
            print(f"  {name:10}{heap}", flush=True)
        shutil.rmtree(f"{folder}/audit", ignore_errors=True)
        output.unlink(missing_ok=True)

        print("Writing it, and copying it with cp")
        copy = ["cp", "--reflink=never", str(graph)]
        for name, *flags in (["place", "--gpus", "1", "-o"], ["convert"]):
            command = [program, name, str(graph), *flags]
            pairs = [
                (seconds_to_write(command, output), seconds_to_write(copy, output))
                for _ in range(RUNS)
            ]
            ours, theirs = medians(pairs)
            print(f"  {name:10}{ours:6.2f}{theirs:6.2f} s{ours / theirs:6.2f} times as long")

"""Whole commands, beside a Python process that imports TensorFlow and loads the graph."""

import subprocess
import sys
import tempfile
from pathlib import Path

from support import median_seconds, run_measured

LOAD = """
import gzip, sys, tensorflow.compat.v1 as tf
data = open(sys.argv[1], "rb").read()
data = gzip.decompress(data) if data[:2] == b"\\x1f\\x8b" else data
with tf.Graph().as_default():
    tf.import_graph_def(tf.MetaGraphDef.FromString(data).graph_def)
"""


def measure_process(command: list[str], runs: int) -> tuple[float, float]:
    """Returns its milliseconds and its peak resident MiB."""
    seconds = median_seconds(lambda: subprocess.run(command, capture_output=True, check=True), runs)
    return seconds * 1e3, run_measured(command)[1]


def print_row(label: str, command: list[str], theirs: tuple[float, float]) -> None:
    ours = measure_process([*command, "--soft", "--tensorflow", "2.14"], 20)
    print(f"  {label:46}", end="")
    for unit, a, b in zip(("ms", "MiB"), ours, theirs, strict=True):
        print(f"{a:9.1f}{b:8.1f} {unit:3}{b / a:4.0f} times less", end="")
    print()


def bench_commands(program: str, graph: str) -> None:
    theirs = measure_process([sys.executable, "-c", LOAD, graph], 5)
    print(f"\n{Path(graph).name}: a command, and Python importing TensorFlow and loading the graph")
    for words in (
        "place",
        "memory --batch 32",
        "memory --budget GPU=16GiB --max-batch",
        "check --batch 32",
        "diff --batch 32 --new-gpus 0 --fail-on never",
    ):
        command, *flags = words.split()
        print_row(words, [program, command, graph, "--gpus", "1", *flags], theirs)
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.json")
        plan.write_text('{"deployment": {"num_clones": 8}}')
        place = [program, "place", graph, "--plan", str(plan), "--gpus", "8"]
        print_row("place 8 clones, and write them", [*place, "-o", f"{folder}/out.meta"], theirs)

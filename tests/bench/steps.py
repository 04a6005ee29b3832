"""Whole steps: `replay --all` beside the time of each node in a real TensorFlow step.

The graphs lie beside the project, not in it.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from support import ROUNDS, SHARED, replay, run_json

# The graph, its batch size, and a node or signature.
Step = tuple[str, int, str]
STEPS: list[Step] = [
    ("resnet50", 16, "train"),
    ("transformer", 16, "train"),
    ("cifar_towers", 128, "train"),
    ("mlp", 1024, "train"),
    ("word2vec", 256, "predict"),
]
KERAS = {"embedding": 256, "lstm": 32, "mobilenet_v2": 16, "resnet50": 16, "transformer": 32}
FOR_COVERAGE: list[Step] = [
    ("word2vec", 256, "train"),
    ("convnet", 128, "train"),
    ("lstm", 64, "train"),
    ("mobilenet_v2", 16, "serving_default"),
    ("keras_text", 256, "serving_default"),
    *((f"keras_{name}_serve", batch, "serving_default") for name, batch in KERAS.items()),
    *((f"keras_{name}_train", batch, "train") for name, batch in KERAS.items()),
]


@dataclass
class Round:
    """One real step, and one replay of it. Times are seconds."""

    report: Any
    replay_seconds: float
    theirs: dict[str, float]
    ops: dict[str, str]
    step_seconds: float

    def share_of(self, entries: list[Any]) -> float:
        """Of TensorFlow's time, in the nodes of these kernels or skipped ops."""
        # TensorFlow names the nodes of a function that it does not inline without their caller.
        ends = {
            "/".join(parts[start:])
            for entry in entries
            for parts in (unnumbered(node).split("/") for node in entry["nodes"])
            for start in range(len(parts))
            if start == 0 or "PartitionedCall" in parts[start - 1]
        }
        found = sum(time for node, time in self.theirs.items() if unnumbered(node) in ends)
        return found / sum(self.theirs.values())

    def coverage(self) -> tuple[float, float]:
        """Of the nodes that do work on tensors, and of all, such as Const and Switch."""
        covered = self.share_of(self.report["kernels"])
        return covered / (covered + self.share_of(self.report["skipped"])), covered

    def sums(self, wanted: Callable[[str], bool]) -> tuple[float, float]:
        """Our time and TensorFlow's, for the nodes of an op that both ran."""
        pairs = [
            (kernel["seconds"] / len(kernel["nodes"]), self.theirs[node])
            for kernel in self.report["kernels"]
            for node in kernel["nodes"]
            if node in self.theirs and wanted(kernel["op"])
        ]
        return sum(ours for ours, _ in pairs), sum(theirs for _, theirs in pairs)

    def totals(self) -> tuple[float, float]:
        """Optimizers rename nodes, so all count but those that replay skipped."""
        kept = 1 - self.share_of(self.report["skipped"])
        return self.report["seconds"], kept * sum(self.theirs.values())


def unnumbered(node: str) -> str:
    return re.sub(r"/_\d+/", "/", node)


def graph_of(name: str) -> Path:
    return next(SHARED.glob(f"**/cases/graphs/{name}.*"))


def run_round(program: str, step: Step, optimizations: str) -> Round:
    name, batch, entry = step
    graph, script = graph_of(name), Path(__file__).with_name("tensorflow_step.py")
    real, _ = run_json(sys.executable, "-B", script, graph, batch, entry, optimizations)
    flags = ("--signature" if "saved_model" in graph.name else "--fetch", entry, "--batch", batch)
    on_cpu = ("--gpus", 0, "--soft", "--optimizations", optimizations)
    report, seconds = replay(program, graph, *flags, *on_cpu, "--all")
    # A call's time is that of its nodes, which are listed too.
    ops = {node: op for node, op in real["ops"].items() if "PartitionedCall" not in op}
    theirs = {node: real["seconds"][node] for node in ops}
    return Round(report, seconds, theirs, ops, real["step_seconds"])


def is_dense(op: str) -> bool:
    return "MatMul" in op or "Conv2" in op


def compare_as_written(name: str, rounds: list[Round]) -> float:
    """Prints the step's row, and returns our time over TensorFlow's."""

    def sums(wanted: Callable[[str], bool]) -> tuple[float, float]:
        ours, theirs = zip(*(each.sums(wanted) for each in rounds), strict=True)
        return median(ours), median(theirs)

    def ratio(wanted: Callable[[str], bool]) -> float:
        ours, theirs = sums(wanted)
        return ours / theirs

    ours, theirs = sums(lambda _: True)
    ops = {kernel["op"] for kernel in rounds[0].report["kernels"]}
    by_op = [(ratio(op.__eq__), op) for op in ops if sums(op.__eq__)[1] > 0.02 * theirs]
    print(
        f"  {name:14}{median(each.coverage()[1] for each in rounds):8.1%}{ours * 1e3:8.0f} ms"
        f"{theirs * 1e3:8.0f} ms{ours / theirs:7.2f}{ratio(is_dense):7.2f}"
        f"{ratio(lambda op: not is_dense(op)):7.2f}"
        f"{median(each.replay_seconds / each.step_seconds for each in rounds):7.1f}"
    )
    print("      " + ", ".join(f"{op} {value:.2f}" for value, op in sorted(by_op, reverse=True)))
    return ours / theirs


def compare_optimized(name: str, rounds: list[Round]) -> float:
    ours, theirs = (median(side) for side in zip(*(each.totals() for each in rounds), strict=True))
    print(f"  {name:22}{ours * 1e3:8.0f} ms{theirs * 1e3:8.0f} ms{ours / theirs:7.2f}")
    return ours / theirs


def compare_all(
    program: str, optimizations: str, compare: Callable[[str, list[Round]], float]
) -> None:
    # A graph's rounds lie minutes apart, so that no slow spell of the machine takes them all.
    rounds = [[run_round(program, step, optimizations) for step in STEPS] for _ in range(ROUNDS)]
    ratios = [compare(step[0], [each[i] for each in rounds]) for i, step in enumerate(STEPS)]
    print(f"  Geometric mean of the ratios: {geometric_mean(ratios):.2f}", flush=True)


def bench_steps(program: str) -> None:
    if not SHARED.is_dir():
        print("\nWhole steps are left out: their graphs are not beside the project.")
        return
    print("\nSteps with optimizations off: our time over TensorFlow's; the length of a replay in")
    print("TensorFlow's steps; below each, the ratio of every op that is over 2% of the step")
    times = f"{'Ours':>11}{'TensorFlow':>11}{'Ratio':>7}"
    print(f"  {'Graph':14}{'Covered':>8}{times}{'Dense':>7}{'Other':>7}{'--all':>7}")
    compare_all(program, "none", compare_as_written)
    print(f"\nSteps with each side's defaults\n  {'Graph':22}{times}")
    compare_all(program, "default", compare_optimized)


def bench_coverage(program: str) -> None:
    if not SHARED.is_dir():
        print("\nCoverage is left out: its graphs are not beside the project.")
        return
    print("\nTensorFlow's time that replay covers: of nodes that work on tensors, and of all nodes")
    for step in FOR_COVERAGE:
        working, every = run_round(program, step, "none").coverage()
        print(f"  {step[0]:26}{step[2]:16}{working:8.1%}{every:8.1%}", flush=True)

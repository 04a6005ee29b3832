"""Prints what single GPU kernels ask of TensorFlow's allocator, as a line of JSON for each.

"requests" are the sizes that a run asks for, in order: outputs and scratch space, and a negative
size for what it frees before its last request. "tuning" are those that only the first run has.
"peak_bytes" also counts the inputs, which the kernel may write over. With --graphplace, that is
set beside the program's own figure.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import mock_gpu
from kernel_cases import all_cases
from kernel_cases.operands import Case, Int64, Operand

if TYPE_CHECKING:
    from allocations import Event

CARDS = {7.0: "v100-16gb", 7.5: "t4", 8.0: "a100-40gb", 9.0: "h100"}
# Starting a session and the profiler takes longer than many kernels do.
CASES_IN_A_SESSION = 25


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mock", help="the folder that build_mock.sh made")
    parser.add_argument("--capability", type=float, default=8.0)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the cases' names")
    parser.add_argument("--graphplace", metavar="PROGRAM")
    arguments = parser.parse_args()
    if arguments.graphplace and arguments.capability not in CARDS:
        parser.error(f"--graphplace needs the capability of a card: one of {list(CARDS)}")
    return arguments


def graph_of(case: Case) -> Any:
    """The GraphDef of a node "op" with its operands, and of "init" for its variables."""
    import tensorflow as tf

    assignments: list[Any] = []

    def made(value: Any) -> Any:
        if isinstance(value, list):
            return [made(each) for each in value]
        if isinstance(value, Int64):
            return tf.constant(value.values, tf.int64)
        if not isinstance(value, Operand):
            return value
        if value.dtype == "bool":
            return tf.fill(value.shape, False)
        tensor = tf.raw_ops.Empty(shape=value.shape, dtype=value.dtype)
        if not value.is_variable:
            return tensor
        name = f"variable_{len(assignments)}"
        handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=name)
        assignments.append(tf.raw_ops.AssignVariableOp(resource=handle, value=tensor))
        return handle

    _, op, arguments = case
    with tf.Graph().as_default() as graph, tf.device("/GPU:0"):
        getattr(tf.raw_ops, op)(name="op", **{key: made(value) for key, value in arguments.items()})
        tf.group(assignments, name="init")
    return graph.as_graph_def()


def two_runs_of_each(graphs: list[Any]) -> Iterator[tuple[list[Event], list[Event]]]:
    import allocations
    import tensorflow as tf

    v1 = tf.compat.v1
    config = v1.ConfigProto(inter_op_parallelism_threads=1, allow_soft_placement=True)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        for number, graph in enumerate(graphs):
            tf.import_graph_def(graph, name=f"case_{number}")
        with tf.device("/GPU:0"):
            mark = tf.raw_ops.Empty(shape=[1], dtype=tf.float32, name="mark").op

        def run() -> None:
            for number in range(len(graphs)):
                for target in ("init", "op", "op"):
                    session.run(mark)
                    session.run(f"case_{number}/{target}")

        events = allocations.record(run)["GPU:0"]
    runs: list[list[Event]] = []
    for event in events:
        if event.allocates and event.node == "mark":
            runs.append([])
        elif runs:
            runs[-1].append(event)
    return zip(runs[1::3], runs[2::3], strict=True)


def requests_and_peak(events: list[Event]) -> tuple[list[int], int]:
    live: dict[int, Event] = {}
    requests, peak = [], 0
    for event in events:
        if event.allocates:
            live[event.address] = event
            peak = max(peak, sum(each.requested for each in live.values()))
        buffer = live.get(event.address)
        if buffer and buffer.node.endswith("/op"):
            requests.append(buffer.requested if event.allocates else -buffer.requested)
        if buffer and not event.allocates:
            del live[event.address]
    while requests and requests[-1] < 0:
        requests.pop()
    return requests, peak


def predicted_bytes(program: str, graph: Any, card: str) -> int | None:
    """The upper bound of what the step allocates. None if there is none."""
    flags = f"--fetch op --gpus 1 --soft --gpu {card} --optimizations none --format json"
    with tempfile.NamedTemporaryFile(suffix=".pb") as file:
        file.write(graph.SerializeToString())
        file.flush()
        command = [program, "memory", file.name, *flags.split()]
        report = subprocess.run(command, capture_output=True, check=False).stdout
    gpu = json.loads(report)["steps"][0]["devices"][-1]
    resident: int = gpu["peak_bytes"] - gpu["activation_peak_bytes"]
    bound: int | None = gpu["upper_bound_bytes"]
    return None if bound is None else bound - resident


def main() -> None:
    arguments = parse_arguments()
    mock_gpu.install(arguments.mock, capability=arguments.capability, card_bytes=4 << 30)
    named = {f"{case[1]} {case[0]}".strip(): case for case in all_cases()}
    names = [name for name in named if re.search(arguments.only, name)]
    for start in range(0, len(names), CASES_IN_A_SESSION):
        some = names[start : start + CASES_IN_A_SESSION]
        graphs = [graph_of(named[name]) for name in some]
        for name, graph, (first, later) in zip(some, graphs, two_runs_of_each(graphs), strict=True):
            requests, peak = requests_and_peak(later)
            extra = collections.Counter(requests_and_peak(first)[0]) - collections.Counter(requests)
            tuning = [size for size in extra.elements() if size > 0]
            line: dict[str, Any] = {
                "case": name,
                "requests": requests,
                "tuning": tuning,
                "peak_bytes": peak,
            }
            if arguments.graphplace:
                card = CARDS[arguments.capability]
                line["graphplace_bytes"] = predicted_bytes(arguments.graphplace, graph, card)
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()

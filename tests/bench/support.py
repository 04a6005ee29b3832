"""What the benchmarks share."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
# Timings on a shared machine vary twofold, so the two sides take turns.
ROUNDS = 3


def medians(rounds: Iterable[Iterable[float]]) -> list[float]:
    """Of each figure that a round gives."""
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


def median_seconds(action: Callable[[], Any], runs: int) -> float:
    """After one run to warm up."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def run_measured(command: list[str]) -> tuple[float, float]:
    """Returns its seconds and its peak resident MiB."""
    start = time.perf_counter()
    # A child of this process would start with our own peak.
    timed = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, check=True)
    return time.perf_counter() - start, int(timed.stderr.split()[-1]) / 1024


def run_json(*command: object) -> tuple[Any, float]:
    """Returns what the command prints, and how long it took."""
    start = time.perf_counter()
    output = subprocess.check_output([str(word) for word in command])
    return json.loads(output), time.perf_counter() - start


def replay(program: str, graph: Path, *flags: object) -> tuple[Any, float]:
    """A wrong result is exit status 1, which ends the benchmark."""
    common = ("--tensorflow", "2.14", "--backend", "cpu", "--format", "json")
    return run_json(program, "replay", graph, *common, *flags)

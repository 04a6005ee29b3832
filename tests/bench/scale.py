"""A million nodes beside TensorFlow's placer, and how time and memory grow on the way there."""

import subprocess
import sys
import tempfile
from pathlib import Path

from large_graphs import KINDS, tiled
from support import ROOT, ROUNDS, medians, run_measured

SMALL, LARGE = 100_000, 1_000_000
RULES = ["--soft", "--tensorflow", "2.14"]
UNITS = ("CPU:0", "GPU:0", "GPU:1")


def tensorflow_places(program: Path, graph: Path) -> tuple[float, float]:
    """Returns the seconds that it takes to parse, build and place, and its peak resident MiB."""
    devices = [f"/job:localhost/replica:0/task:0/device:{unit}" for unit in UNITS]
    job = " ".join([str(graph), "timed", *devices])
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", program],
        input=job,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout), int(done.stderr.split()[-1]) / 1024


def bench_million(program: str) -> None:
    sys.path.append(str(ROOT / "tests" / "tensorflow"))
    from oracle import compiled_oracle

    placer = compiled_oracle(Path(program).parent)
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "large.pb")
        tiled(graph, LARGE)
        place = [program, "place", str(graph), "--gpus", "2", *RULES]
        rounds = [(run_measured(place), tensorflow_places(placer, graph)) for _ in range(ROUNDS)]
    ours, theirs = medians([each[0] for each in rounds]), medians([each[1] for each in rounds])
    print("\nA million nodes: `place` as a process, and TensorFlow parsing, building and placing")
    for unit, a, b in zip(("s", "MiB"), ours, theirs, strict=True):
        print(f"  {a:8.2f}{b:9.2f} {unit:3}{b / a:6.1f} times less")


def commands(program: str, arguments: list[str]) -> dict[str, list[str]]:
    graph, *flags = [*arguments, *RULES]
    if "--rules" in flags:
        return {"check": [program, "check", graph, *flags]}
    # The other side of the diff moves every node off the GPUs.
    other = graph + ".plan.json"
    Path(other).write_text('{"scopes": [{"override": "/cpu:0"}]}')
    return {
        "place": [program, "place", graph, *flags],
        "memory": [program, "memory", graph, *flags],
        "diff": [program, "diff", graph, graph, *flags, "--new-plan", other, "--fail-on", "never"],
        "check": [program, "check", graph, *flags, "--fail-on", "never"],
    }


def bench_growth(program: str) -> None:
    print("\nA million nodes, and the growth from a tenth of the nodes, inputs, scopes and so on")
    for kind, make in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            small = commands(program, make(Path(folder, "small.pb"), SMALL))
            large = commands(program, make(Path(folder, "large.pb"), LARGE))
            for name in small:
                tenths, wholes = [], []
                for _ in range(ROUNDS):
                    tenths += [run_measured(small[name]) for _ in range(3)]
                    wholes.append(run_measured(large[name]))
                print(f"  {kind:22}{name:7}", end="")
                for unit, a, b in zip(("s", "MiB"), medians(tenths), medians(wholes), strict=True):
                    print(f"{b:9.2f} {unit} {b / a:4.1f}-fold", end="")
                print(flush=True)

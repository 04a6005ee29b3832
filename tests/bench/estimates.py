"""The kernel time that this machine's profile gives, beside what `replay --all` measures."""

import subprocess
import tempfile
from pathlib import Path
from statistics import median

from steps import STEPS
from support import ROUNDS, SHARED, replay, run_json


def run_round(program: str, name: str, batch: int, fetch: str) -> tuple[float, float]:
    graph = SHARED / "cases" / "graphs" / f"{name}.meta.gz"
    flags = ("--batch", batch, "--fetch", fetch)
    with tempfile.TemporaryDirectory() as folder:
        cluster = Path(folder, "here.json")
        subprocess.run(
            [program, "calibrate", "--backend", "cpu", "-o", cluster],
            check=True,
            capture_output=True,
        )
        common = ("--cluster", cluster, "--soft", "--tensorflow", "2.14", "--format", "json")
        estimate, _ = run_json(program, "simulate", graph, *flags, *common)
    return estimate["kernel_seconds"], replay(program, graph, *flags, "--all")[0]["seconds"]


def bench_estimates(program: str) -> None:
    if not SHARED.is_dir():
        print("\nEstimates are left out: their graphs are not beside the project.")
        return
    print("\nKernel time from `calibrate` and `simulate`, over that of `replay --all`")
    print(f"  {'Graph':14}{'Estimated':>12}{'Measured':>12}{'Ratio':>7}  Each round")
    rounds = [[run_round(program, *step) for step in STEPS] for _ in range(ROUNDS)]
    for step, pairs in zip(STEPS, zip(*rounds, strict=True), strict=True):
        estimated, measured = (median(side) for side in zip(*pairs, strict=True))
        ratios = [ours / theirs for ours, theirs in pairs]
        print(
            f"  {step[0]:14}{estimated * 1e3:9.0f} ms{measured * 1e3:9.0f} ms{median(ratios):7.2f}",
            "",
            *(f"{ratio:.2f}" for ratio in ratios),
        )

"""`place` on ten nodes, beside a C++ program that does nothing."""

import json
import subprocess
import tempfile
from pathlib import Path

from support import ROOT, ROUNDS, medians

RUNS = 300


def milliseconds(commands: list[str], folder: str) -> list[float]:
    """By hyperfine, since a process that holds TensorFlow is slow to start a child."""
    results = Path(folder, "results.json")
    flags = ["--shell=none", "--warmup=20", f"--runs={RUNS}", f"--export-json={results}"]
    subprocess.run(["hyperfine", *flags, *commands], cwd=folder, capture_output=True, check=True)
    return [each["median"] * 1e3 for each in json.loads(results.read_text())["results"]]


def bench_start(program: str) -> None:
    print("\nTen nodes: `place` as a process, and an empty C++ program")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graphplace").symlink_to(program)
        Path(folder, "ten.json").symlink_to(ROOT / "testdata" / "ten_nodes.json")
        Path(folder, "empty.cc").write_text("int main() {}")
        subprocess.run(["g++", "-O2", "empty.cc", "-o", "empty"], cwd=folder, check=True)
        files = ["ten.pb", "ten.pbtxt", "ten.json"]
        for file in files[:2]:
            convert = [program, "convert", "ten.json", file]
            subprocess.run(convert, cwd=folder, capture_output=True, check=True)
        commands = ["./empty", *(f"./graphplace place {file} --gpus 2 --soft" for file in files)]
        rounds = [milliseconds(commands, folder) for _ in range(ROUNDS)]
    empty, *ours = medians(rounds)
    for file, time in zip(files, ours, strict=True):
        print(f"  {file:10}{time:6.2f}{empty:6.2f} ms{time / empty:5.1f} times as long")

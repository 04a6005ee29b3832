"""ONNX models: `place` and `memory` beside a Python that makes a session, and replay's coverage."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import ROOT, SHARED, medians, run_json

PYTHON = ROOT / "build/onnxruntime/bin/python"
ROUNDS = 5
# The models are kept without their weights. A sparse file of zeros stands in for those.
ADD_WEIGHTS = """
import onnx
from onnx.external_data_helper import ExternalDataInfo, _get_all_tensors, uses_external_data
tensors = _get_all_tensors(onnx.load("model.onnx", load_external_data=False))
places = [ExternalDataInfo(each) for each in tensors if uses_external_data(each)]
with open("weights.bin", "wb") as file:
    file.truncate(max((each.offset + each.length for each in places), default=0))
"""
SESSION = """
import os
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime
try:
    onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
finally:
    os._exit(0)
"""


def size_flags(program: str, model: Path) -> list[str]:
    """The smaller of its recorded sizes, or else one example of 128 tokens."""
    recorded = model.with_suffix(".dims.json")
    if recorded.exists():
        smaller = json.loads(recorded.read_text())[0]
        return [f"--dim={name}={size}" for name, size in smaller.items()]
    inputs = run_json(program, "inspect", model, "--format", "json")[0]["inputs"]
    names = {name for each in inputs for name in each.get("dimensions", []) if name}
    sizes = {"batch_size": 1, "past_sequence_length": 0}
    return [f"--dim={name}={sizes.get(name, 128)}" for name in names if "+" not in name]


def seconds(folder: str, *command: str | Path) -> float:
    start = time.perf_counter()
    # Exit status 1 is for a model that ONNX Runtime refuses.
    done = subprocess.run(command, cwd=folder, capture_output=True)
    if done.returncode > 1:
        raise RuntimeError(done.stderr.decode())
    return time.perf_counter() - start


def coverage(program: str, model: Path, flags: list[str]) -> str:
    """A wrong result ends the benchmark."""
    if any(word in model.stem for word in ("kokoro", "bert-fp16", "tagger")):
        return "-"
    report = run_json(program, "replay", model, *flags, "--all", "--backend=cpu", "--format=json")
    return f"{report[0]['replayed_share']:.1%}"


def times_row(name: str, place: float, memory: float, theirs: float) -> str:
    times = f"{place * 1e3:6.1f}{memory * 1e3:6.1f}{theirs * 1e3:7.0f} ms"
    return f"  {name:18}{times}{theirs / place:6.1f}{theirs / memory:6.1f}"


def bench_onnx(program: str) -> None:
    print("\nONNX: `place`, `memory` and a Python with a CPU session; times as fast; work replayed")
    models = sorted(SHARED.glob("onnx/cases/models/*.onnx"))
    totals = [0.0, 0.0, 0.0]
    for model in models or sorted(ROOT.glob("testdata/onnx_models/*.onnx")):
        flags = size_flags(program, model)
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(model, Path(folder, "model.onnx"))
            subprocess.run([PYTHON, "-c", ADD_WEIGHTS], cwd=folder, check=True)
            commands: list[list[str | Path]] = [
                [program, "place", "model.onnx", *flags],
                [program, "memory", "model.onnx", *flags],
                [PYTHON, "-c", SESSION],
            ]
            place, memory, theirs = medians(
                [seconds(folder, *command) for command in commands] for _ in range(ROUNDS)
            )
        totals = [totals[0] + place, totals[1] + memory, totals[2] + theirs]
        row = times_row(model.stem, place, memory, theirs)
        print(f"{row}{coverage(program, model, flags):>8}", flush=True)
    print(times_row("together", *totals))

"""ONNX models: `replay --all` beside the kernel time of ONNX Runtime's CPU provider."""

import json
import shutil
import tempfile
from pathlib import Path
from statistics import geometric_mean

from onnx_models import PYTHON
from support import ROUNDS, SHARED, medians, run_json

MODELS = ["bert", "gpt2", "llama", "vit", "resnet50"]
SCRIPT = Path(__file__).with_name("onnxruntime_step.py")


def run_round(program: str, model: Path, sizes: dict[str, int]) -> tuple[float, float, float]:
    """Our seconds, theirs, and the share of the estimated cost that was replayed."""
    pairs = [f"{name}={size}" for name, size in sizes.items()]
    by_op, _ = run_json(PYTHON, "-B", SCRIPT, model, *pairs)
    flags = ("--gpus=0", "--all", "--backend=cpu", "--format=json")
    report, _ = run_json(program, "replay", model, *flags, *(f"--dim={pair}" for pair in pairs))
    return report["seconds"], sum(by_op.values()), report["replayed_share"]


def bench_onnx_steps(program: str) -> None:
    if not SHARED.is_dir():
        print("\nONNX steps are left out: their models are not beside the project.")
        return
    print("\nONNX steps, with each side's default optimizations, at both recorded sizes")
    print(f"  {'Model':56}{'Covered':>8}{'Ours':>11}{'Theirs':>11}{'Ratio':>7}")
    ratios = []
    for name in MODELS:
        source = SHARED / "onnx" / "cases" / "models" / f"{name}-dynamo.onnx"
        with tempfile.TemporaryDirectory() as folder:
            model = Path(shutil.copy(source, folder))
            for sizes in json.loads(source.with_suffix(".dims.json").read_text()):
                ours, theirs, share = medians(
                    run_round(program, model, sizes) for _ in range(ROUNDS)
                )
                ratios.append(ours / theirs)
                label = " ".join([name, *(f"{key}={size}" for key, size in sizes.items())])
                times = f"{ours * 1e3:8.1f} ms{theirs * 1e3:8.1f} ms"
                print(f"  {label:56}{share:8.1%}{times}{ratios[-1]:7.2f}", flush=True)
    print(f"  Geometric mean of the ratios: {geometric_mean(ratios):.2f}")

"""`optimize` beside its baselines, on GPUs that each hold 60% of what one would need.

Most of the graphs, and the programs that place a plan in TensorFlow, lie beside the project.
"""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from support import ROOT, SHARED

SHARE = 0.6
WORDS = "--batch 128 --input Input/Input=Bx80 --input Labels/Labels=Bx80"


@dataclass
class Model:
    name: str
    graph: Path
    flags: str
    is_known_to_tensorflow: bool = True


def models() -> list[Model]:
    own = Model("branches", ROOT / "testdata" / "branches.meta.gz", "--batch 32")
    if not SHARED.is_dir():
        return [own]
    cases = SHARED / "cases" / "graphs"
    bert, words = (
        next((SHARED / "public" / name).glob("*.meta"))
        for name in ("bert-base-train", "word-lm-lstm-train")
    )
    return [
        Model("resnet50", cases / "resnet50.meta.gz", "--batch 16"),
        Model("transformer", cases / "transformer.meta.gz", "--batch 16"),
        Model("lstm", cases / "lstm.meta.gz", "--batch 32"),
        Model("bert-base", bert, "", is_known_to_tensorflow=False),
        Model("word-lm", words, WORDS),
        own,
    ]


class Case:
    def __init__(self, program: str, model: Model, card: str, folder: Path) -> None:
        self.program, self.model, self.card, self.folder = program, model, card, folder
        self.plan = folder / "plan.json"
        steps = self.run("memory", "--gpus", 1, "--soft")["steps"]
        peaks = [
            each["needed_bytes"]
            for step in steps
            for each in step["devices"]
            if "GPU" in each["device"]
        ]
        self.budget = ("--budget", f"GPU={int(SHARE * max(peaks))}", "--reserve", 0)

    def run(self, command: str, *flags: object) -> Any:
        words = [self.program, command, self.model.graph, *self.model.flags.split(), *flags]
        words += ["--tensorflow", "2.14", "--format", "json"]
        return json.loads(subprocess.run([str(word) for word in words], capture_output=True).stdout)

    def tensorflow_agrees(self, gpus: int) -> str:
        """TensorFlow applies the plan itself, and places the result with soft placement off."""
        if not SHARED.is_dir() or not self.model.is_known_to_tensorflow:
            return "-"
        reference = SHARED / "reference"
        programs = (
            Path(subprocess.check_output(["bash", reference / "setup.sh"], text=True).strip())
            / "bin"
        )
        ours = self.run("place", "--gpus", gpus, "--plan", self.plan)
        graph, devices = self.folder / "graph.pb", self.folder / "devices.txt"
        devices.write_text("\n".join(ours["cluster"]) + "\n")
        apply: list[Path | str] = [
            programs / "python",
            "-B",
            reference / "apply_plan.py",
            self.model.graph,
            self.plan,
            graph,
        ]
        subprocess.run(apply, check=True, capture_output=True)
        lines = subprocess.run(
            [programs / "tf_place", graph, devices], check=True, capture_output=True, text=True
        ).stdout.splitlines()
        theirs = dict(line.split("\t") for line in lines)
        assert all(theirs[node["name"]] == node["device"] for node in ours["nodes"])
        return "same"

    def report(self, gpus: int) -> float | None:
        """Prints the row, and returns our time over the layer-wise split's if that fits."""
        start = time.perf_counter()
        found = self.run(
            "optimize", "--gpus", gpus, "--gpu", self.card, *self.budget, "-o", self.plan
        )
        seconds = time.perf_counter() - start
        baselines = {each["name"]: each for each in found["baselines"]}
        fitting = [each["step_seconds"] for each in baselines.values() if each["fits"]]
        assert found["fits"] or not fitting
        if found["fits"]:
            again = ("--gpus", gpus, "--plan", self.plan)
            assert self.run("memory", *again, *self.budget)["verdict"] == "fits"
            assert (
                self.run("simulate", *again, "--gpu", self.card)["step_seconds"]
                == found["step_seconds"]
            )
            assert all(found["step_seconds"] <= other for other in fitting)
        layers = baselines["layers"]
        ratio: float | None = (
            found["step_seconds"] / layers["step_seconds"] if layers["fits"] else None
        )
        cells = "".join(
            f"{each['step_seconds'] * 1e3:9.2f}{' ' if each['fits'] else '*'}"
            for each in (*baselines.values(), found)
        )
        pace = seconds * 1e4 / found["graph"]["node_count"]
        print(
            f"  {self.model.name:20}{gpus:4}{cells}{found['lower_bound_seconds'] * 1e3:9.2f}"
            f"{f'{ratio:.2f}' if ratio else '-':>7}{pace:9.1f}{found['search']['names_in_plan']:7}",
            f" {self.tensorflow_agrees(gpus) if found['fits'] else '-'}",
            flush=True,
        )
        return ratio


def bench_placements(program: str) -> None:
    for card in ("a100-40gb", "t4"):
        print(
            f"\nPlacements on {card}: simulated steps in ms, with * if it does not fit; ours over"
        )
        print("the layer-wise split; seconds of the whole process for each 10,000 nodes")
        print(
            f"  {'Graph':20}{'GPUs':>4}{'One':>9} {'Layers':>9} {'ETF':>9} {'Ours':>9} {'Bound':>9}"
            f"{'Ratio':>7}{'Seconds':>9}{'Names':>7}  TensorFlow"
        )
        ratios: list[float] = []
        with tempfile.TemporaryDirectory() as folder:
            for model in models():
                case = Case(program, model, card, Path(folder))
                found = [ratio for gpus in (2, 4) if (ratio := case.report(gpus))]
                ratios += found
        print(f"  Geometric mean of {len(ratios)} ratios: {geometric_mean(ratios):.2f}")

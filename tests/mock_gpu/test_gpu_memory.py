"""`graphplace memory` against TensorFlow's allocator, on the mock GPU in the folder MOCK_GPU."""

import functools
import json
import math
import os
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras_fit
import measure_gpu
import mock_gpu
from measure_gpu import MIB

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAM = os.environ.get("GRAPHPLACE", str(BUILD / "graphplace"))
os.environ["GRAPHPLACE"] = PROGRAM
MOCK = os.environ.get("MOCK_GPU", str(BUILD / "mock-gpu"))
mock_gpu.install(MOCK, card_bytes=6 << 30)

import small_steps  # noqa: E402
import tensorflow as tf  # noqa: E402


class Case(NamedTuple):
    name: str
    save: Callable[[Path], None]
    flags: tuple[str, ...]  # graphplace and measure_gpu.py take the same.
    ratios: tuple[float, float] = (0.95, 1.10)


TRAIN = ("--signature", "train", "--batch")
CASES = [
    Case("convnet.meta", small_steps.session_convnet, ("--fetch", "train", "--batch", "256")),
    Case("attention", small_steps.keras_attention, (*TRAIN, "128")),
    Case("compiled_mlp", small_steps.compiled_mlp, (*TRAIN, "16384"), ratios=(0.85, 1.15)),
]


@functools.cache
def saved(case: Case) -> str:
    folder = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(folder.cleanup)
    path = Path(folder.name, case.name)

    def save() -> None:
        tf.config.set_visible_devices([], "GPU")
        case.save(path)

    measure_gpu.in_child(save)
    return str(path)


def run(case: Case, *flags: str) -> dict[str, Any]:
    args = measure_gpu.parse_arguments([saved(case), "--mock", MOCK, *case.flags, *flags])
    return measure_gpu.measure(args, args.limit_mib)


@functools.cache
def measured(case: Case) -> dict[str, Any]:
    return run(case)["gpus"]["GPU:0"]


@functools.cache
def predicted(case: Case) -> dict[str, Any]:
    command = [PROGRAM, "memory", saved(case), "--gpus", "1", "--soft", *case.flags]
    report = json.loads(subprocess.check_output([*command, "--format", "json"], timeout=120))
    return next(device for device in report["devices"] if device["device"].endswith("GPU:0"))


class Predictions(unittest.TestCase):
    def test_the_peak_is_what_tensorflow_asks_for(self) -> None:
        for case in CASES:
            with self.subTest(case.name):
                ratio = predicted(case)["peak_bytes"] / measured(case)["requested_peak_bytes"]
                self.assertGreaterEqual(ratio, case.ratios[0])
                self.assertLessEqual(ratio, case.ratios[1])

    def test_a_keras_model_takes_what_fit_takes(self) -> None:
        for case in (("convnet", "float32", False), ("recommender", "mixed_float16", True)):
            with self.subTest(case):
                ratios = keras_fit.compare(*case)
                self.assertTrue(ratios.are_in_range(xla=case[2]), ratios)

    def test_steps_run_in_the_needed_bytes(self) -> None:
        for case in CASES:
            with self.subTest(case.name):
                limit = 2 * math.ceil(predicted(case)["needed_bytes"] / (2 * MIB))
                result = run(case, "--limit-mib", str(limit), "--steps", "5")
                self.assertFalse(result["out_of_memory"], f"under {limit} MiB")


class Mock(unittest.TestCase):
    def test_steps_fail_in_half_of_their_peak(self) -> None:
        for case in CASES:
            with self.subTest(case.name):
                limit = measured(case)["requested_peak_bytes"] // 2 // MIB
                result = run(case, "--limit-mib", str(limit), "--no-wait")
                self.assertTrue(result["out_of_memory"], f"under {limit} MiB")

    def test_every_allocation_is_recorded(self) -> None:
        for case in CASES:
            with self.subTest(case.name):
                self.assertEqual(measured(case)["unrecorded_bytes"], 0)

    def test_xla_may_have_large_constants(self) -> None:
        case = Case("mask", small_steps.compiled_causal_mask, ("--batch", "8"))
        self.assertEqual(measured(case)["largest_allocation_bytes"], 8 * 512 * 512 * 4)

    def test_a_counted_loop_ends_at_its_count(self) -> None:
        case = Case("loop", small_steps.counted_loop, ("--batch", "8"))
        self.assertEqual(measured(case)["largest_allocation_bytes"], 7 * 8 * 1024 * 4)

    def test_a_compiled_loop_ends(self) -> None:
        case = Case("loop", small_steps.compiled_endless_loop, ("--batch", "8"))
        self.assertEqual(measured(case)["largest_allocation_bytes"], 8 * 1024 * 4)

import ctypes.util
import json
import os
import pty
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import ON_TWO_BY_TWO, PROGRAM, TESTDATA, TOWERS, CommandTest

HAS_DRIVER = ctypes.util.find_library("cuda") is not None
SCHEDULER = Path("/proc/self/schedstat")
COUNTS_WAITING = SCHEDULER.exists() and int(SCHEDULER.read_text().split()[0]) > 0
SMALL = ["replay", TOWERS, "--batch", "2", "--backend", "cpu"]


class Replay(CommandTest):
    def test_kernels_are_verified_and_timed(self):
        report = self.report("replay", TOWERS, "--batch", "2", "--backend", "cpu", "--top", "3")
        self.assertEqual(report["backend"], "cpu")
        self.assertEqual([kernel["verified"] for kernel in report["kernels"]], [True] * 3)
        self.assertEqual(report["kernels"][0]["op"], "ApplyMomentum")
        self.assertGreater(report["kernels"][0]["median_seconds"], 0)
        self.assertIn("SparseSoftmaxCrossEntropyWithLogits", [s["op"] for s in report["skipped"]])

    def test_unknown_shapes_are_skipped_not_guessed(self):
        report = self.report("replay", TOWERS, "--fetch", "tower_0/conv1")
        self.assertEqual(report["kernels"], [])
        self.assertEqual(report["skipped"][0]["reason"], "its shapes are not all known")
        self.assertIsNone(report["replayed_share"])

    @unittest.skipIf(HAS_DRIVER, "this machine has an NVIDIA driver")
    def test_without_a_gpu(self):
        arguments = [TESTDATA / "linear", "--batch", "2", "--backend"]
        self.assert_refused("replay", *arguments, "cuda", saying="cuda")
        self.assert_refused("audit", *arguments, "cuda", "-o", "out", saying="cuda")
        self.assertIn(
            "Fell back to the CPU: ", self.run_program("replay", *arguments, "auto").stdout
        )

    @unittest.skipUnless(COUNTS_WAITING, "the kernel keeps no such count")
    def test_threads_that_wait_for_a_core_are_reported(self):
        done = self.run_program(
            *("replay", TOWERS, "--batch", "64", "--backend", "cpu", "--top", "3"),
            *("--threads", "8"),
            preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
        )
        self.assertIn("waited for a core", done.stderr)

    def test_a_program_copied_without_its_modules_says_so(self):
        alone = shutil.copy(PROGRAM, self.folder)
        command = [alone, "replay", TESTDATA / "linear", "--batch", "2"]
        done = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("graphplace-cpu.so is missing", done.stderr)

    def test_progress_is_shown_only_on_a_terminal(self):
        arguments = ["replay", TESTDATA / "linear", "--batch", "2"]
        self.assertNotIn("Replaying", self.run_program(*arguments).stderr)
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.run_program(*arguments, stderr=terminal)
        os.close(terminal)
        self.assertRegex(os.read(screen, 999), rb"Replaying \[\.+\] 0/1 MatMul")


class WholeStep(CommandTest):
    def test_every_kernel_of_a_training_step_is_replayed_and_adds_up(self):
        report = self.report(*SMALL, *ON_TWO_BY_TWO, "--all", "--threads", "1")
        self.assertIn(" 1 thread,", report["hardware"])
        self.assertGreater(report["replayed_share"], 0.999)
        for part in ("kernels", "by_op", "by_device"):
            self.assertAlmostEqual(
                sum(row["seconds"] for row in report[part]), report["seconds"], places=4
            )
            self.assertAlmostEqual(sum(row["share"] for row in report[part]), 1, places=2)
        devices = [row["device"] for row in report["by_device"]]
        self.assertIn("/job:ps/replica:0/task:1/device:CPU:0", devices)
        self.assertIn("/job:worker/replica:0/task:1/device:GPU:0", devices)
        (cpu,) = report["backends"]
        relu = next(kernel for kernel in report["kernels"] if kernel["op"] == "ReluGrad")
        self.assertEqual(relu["calls"], 2)
        self.assertIn(relu["stopped"], ("steady", "time", "samples"))
        # It reads two tensors, and its small result stays in the cache.
        self.assertEqual(relu["limit"], "reading")
        self.assertAlmostEqual(
            relu["roofline_share"],
            2 / 3 * relu["bytes_per_second"] / cpu["read_bytes_per_second"],
            places=4,
        )

    def test_each_op_that_has_a_kernel_verifies(self):
        graph = TESTDATA / "op_sampler.pb.gz"
        tensors = json.loads((TESTDATA / "op_sampler.shapes.json").read_text())
        fetches = [f"--fetch={name}" for name in tensors]
        report = self.report("replay", graph, "--batch", "6", "--all", "--threads", "1", *fetches)
        self.assertGreater(len({kernel["op"] for kernel in report["kernels"]}), 70)
        # Any other reason means that a node was described wrongly.
        for entry in report["skipped"]:
            self.assertRegex(entry["reason"], "^(replay has no|its|it |a |only some|oneDNN has no)")

    def test_a_graph_that_cannot_be_placed_is_still_replayed(self):
        plan = self.write(
            "plan.json", {"scopes": [{"match": {"name": "tower_0/*"}, "device": "/gpu:3"}]}
        )
        report = self.report(*SMALL, "--gpus", "1", "--plan", plan)
        self.assertIn("not_placed", [warning["code"] for warning in report["warnings"]])
        self.assertIn(None, [row["device"] for row in report["by_device"]])

    def test_a_kernel_too_large_for_memory_is_skipped_with_its_size(self):
        report = self.report("replay", TOWERS, "--batch", 10**9, "--fetch", "tower_0/Relu")
        self.assertEqual(report["kernels"], [])
        reasons = {entry["op"]: entry["reason"] for entry in report["skipped"]}
        self.assertRegex(reasons["Relu"], r"needs \d+ MiB of memory")

    def test_a_time_limit_leaves_kernels_out(self):
        report = self.report(*SMALL, "--all", "--time-limit", "0.000001s")
        self.assertEqual(report["kernels"], [])
        self.assertIn("time limit", report["skipped"][-1]["reason"])

    def test_bad_flags(self):
        for value in ("0", "-1", "soon", "5x", "nan", "1e999"):
            self.assert_refused(*SMALL, f"--time-limit={value}", saying="not a length of time")
        self.assert_refused(*SMALL, "--threads", "0", saying="--threads")
        self.assert_refused(*SMALL, "--tolerance", "5", saying="add --baseline")
        self.assert_refused(*SMALL, "--baseline", "absent.json", saying="absent.json")
        self.assert_refused(*SMALL, "--baseline", self.write("b.json", {}), saying="no replay")


class Baseline(CommandTest):
    def compare(self, report, factor, status):
        for kernel in report["kernels"]:
            kernel["median_seconds"] *= factor
        baseline = self.write("old.json", report)
        return self.report(*SMALL, "--top", "2", "--baseline", baseline, status=status)

    def test_only_a_slowdown_fails(self):
        report = self.report(*SMALL, "--top", "2")
        self.assertGreater(self.compare(report, 1e4, 0)["kernels"][0]["baseline_seconds"], 0)
        errors = self.compare(report, 1e-8, 1)["errors"]
        self.assertEqual([error["code"] for error in errors], ["slower_than_baseline"] * 2)

    def test_a_report_with_warm_caches_still_serves(self):
        old = json.loads((TESTDATA / "towers.warm_replay.json").read_text())
        for kernel in old["kernels"]:
            kernel["median_seconds"] *= 1e4
        kernels = self.report(*SMALL, "--baseline", self.write("old.json", old))["kernels"]
        compared = [kernel for kernel in kernels if kernel["baseline_seconds"]]
        self.assertTrue(compared)
        self.assertEqual([kernel["op"] for kernel in compared if not kernel["flops"]], [])

    def test_an_audit_is_a_baseline_that_is_not_overwritten(self):
        audit = ["audit", TOWERS, "--gpus", "0", "--batch", "2", "--top", "1", "-o", "out"]
        self.run_program(*audit)
        self.assert_refused(*audit, "--baseline", "out/report.json", saying="input")
        report = json.loads((self.folder / "out/report.json").read_text())
        report["replay"]["kernels"][0]["median_seconds"] = 1e-12
        self.run_program(*audit, "--baseline", self.write("old.json", report), status=1)

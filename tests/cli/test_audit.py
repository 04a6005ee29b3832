import ctypes.util
import json
import os
import pty
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import ON_TWO_BY_TWO, PROGRAM, TESTDATA, TOWERS, CommandTest

HAS_DRIVER = ctypes.util.find_library("cuda") is not None
SCHEDULER = Path("/proc/self/schedstat")
COUNTS_WAITING = SCHEDULER.exists() and int(SCHEDULER.read_text().split()[0]) > 0
WEIGHTS = 5 * 5 * 3 * 32 + 5 * 5 * 32 * 64 + 8 * 8 * 64 * 512 + 512 * 10


class Memory(CommandTest):
    def test_one_step(self):
        report = self.report("memory", TOWERS, "--gpus", "0", "--batch", "4", "--fetch", "train")
        (device,) = report["devices"]
        self.assertEqual(device["variable_bytes"], 2 * 4 * WEIGHTS)
        self.assertEqual(device["input_bytes"], 2 * 4 * (32 * 32 * 3 * 4 + 8))
        self.assertEqual(device["unknown_tensors"], 0)
        self.assertNotIn("verdict", report)

    def test_each_entry_point(self):
        report = self.report("memory", TOWERS, *ON_TWO_BY_TWO, "--batch", "4")
        names = [step["name"] for step in report["steps"]]
        self.assertEqual(names, ["train", "init", "save", "restore"])
        self.assertEqual(report["steps"][0]["verdict"], "fits")

    def test_verdicts(self):
        arguments = ["memory", TOWERS, *ON_TWO_BY_TWO, "--fetch", "train"]
        self.assertEqual(self.report(*arguments, status=1)["verdict"], "unknown")
        report = self.report(*arguments, "--batch", "100000", status=1)
        self.assertEqual(report["verdict"], "does_not_fit")
        self.assertIn("on worker/0 GPU:0, which has 15.00 GiB", report["errors"][0]["message"])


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
            env={**os.environ, "OMP_NUM_THREADS": "8"},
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


class Audit(CommandTest):
    def test_three_files_and_one_screen(self):
        done = self.run_program("audit", TOWERS, *ON_TWO_BY_TWO, "--batch", "2", "-o", "out")
        self.assertEqual(
            self.files(), ["out", "out/placed.meta", "out/report.html", "out/report.json"]
        )
        self.assertEqual(done.stdout.count("verified"), 10)
        self.assertLessEqual(len(done.stdout.splitlines()), 32)
        self.assertLessEqual(max(map(len, done.stdout.splitlines())), 110)
        report = json.loads((self.folder / "out/report.json").read_text())
        self.assertEqual(len(report["replay"]["kernels"]), 10)
        self.assertEqual(report["memory"]["steps"][0]["name"], "train")
        self.assertIn("<td>tower_1/conv1</td>", (self.folder / "out/report.html").read_text())

    def test_weights_are_copied_only_on_request(self):
        arguments = ["audit", TESTDATA / "linear", "--no-replay", "-o", "out"]
        self.assertIsNone(self.report(*arguments)["replay"])
        self.assertNotIn("out/variables", self.files())
        self.run_program(*arguments, "--with-weights")
        self.assertIn("out/saved_model.pb", self.files())
        index = "variables/variables.index"
        self.assertEqual(
            (self.folder / "out" / index).read_bytes(), (TESTDATA / "linear" / index).read_bytes()
        )

    def test_a_graph_left_by_an_earlier_run_is_pointed_out(self):
        arguments = ["audit", TESTDATA / "linear", "--no-replay", "-o", "out"]
        self.run_program(*arguments)
        self.assertNotIn("not from this run", self.run_program(*arguments).stderr)
        done = self.run_program(*arguments, "--encoding", "text")
        self.assertIn("out/saved_model.pb is not from this run", done.stderr)

    def test_a_checkpoint_follows_the_placed_meta_graph(self):
        graph = self.write("model-9.meta", TOWERS.read_bytes())
        for name in ("model-9.index", "model-9.data-00000-of-00001", "model-8.index"):
            self.write(name, name)
        self.run_program("audit", graph, "--no-replay", "--with-weights", "-o", "out")
        self.assertEqual((self.folder / "out/placed.index").read_text(), "model-9.index")
        self.assertIn("out/placed.data-00000-of-00001", self.files())

    def test_a_graph_that_cannot_be_placed_gets_reports_and_its_names_stay_text(self):
        graph = self.write("g", r"node { name: '<script>\033[2J' op: 'NoOp' device: '/gpu:3' }")
        done = self.run_program("audit", graph, "--gpus", "1", "-o", "out", status=1)
        self.assertEqual(self.files(), ["g", "out", "out/report.html", "out/report.json"])
        self.assertNotIn("\x1b", done.stdout + done.stderr)
        self.assertNotIn("<script>", (self.folder / "out/report.html").read_text())

    def test_the_examples_in_each_help_use_real_flags(self):
        for command in ("audit", "place", "shapes", "memory", "replay"):
            self.assertIn(command, self.run_program("--help").stdout)
            options, examples = self.run_program(command, "--help").stdout.split("Examples:")
            self.assertIn(f"graphplace {command} ", examples)
            for flag in re.findall(r" (--?[a-z-]+)", examples):
                self.assertIn(flag, options)

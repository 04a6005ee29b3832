import json
import re

from harness import ON_TWO_BY_TWO, TESTDATA, TOWER_STEPS, TOWERS, CommandTest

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
        self.assertEqual(names, TOWER_STEPS)
        self.assertEqual(report["steps"][0]["verdict"], "fits")

    def test_verdicts(self):
        arguments = ["memory", TOWERS, *ON_TWO_BY_TWO, "--fetch", "train"]
        self.assertEqual(self.report(*arguments, status=1)["verdict"], "unknown")
        report = self.report(*arguments, "--batch", "100000", status=1)
        self.assertEqual(report["verdict"], "does_not_fit")
        self.assertIn("on worker/0 GPU:0, which has 12.88 GiB", report["errors"][0]["message"])


class Audit(CommandTest):
    def test_three_files_and_one_screen(self):
        done = self.run_program("audit", TOWERS, *ON_TWO_BY_TWO, "--batch", "2", "-o", "out")
        self.assertEqual(
            self.files(), ["out", "out/placed.meta", "out/report.html", "out/report.json"]
        )
        self.assertIn("10 kernels verified", done.stdout)
        self.assertLessEqual(len(done.stdout.splitlines()), 32)
        self.assertLessEqual(max(map(len, done.stdout.splitlines())), 110)
        report = json.loads((self.folder / "out/report.json").read_text())
        self.assertEqual(len(report["replay"]["kernels"]), 10)
        self.assertEqual(report["memory"]["steps"][0]["name"], "train")
        self.assertIn("<td>worker/1 GPU:0</td>", (self.folder / "out/report.html").read_text())

    def test_a_saved_models_variables_are_on_the_gpu_and_stay_there_once_written(self):
        flags = "--gpus", 1, "--soft"
        self.run_program("place", TESTDATA / "control_flow", *flags, "-o", "placed")
        for model in (TESTDATA / "control_flow", "placed"):
            variables = self.report("variables", model, *flags)["variables"]
            self.assertEqual({each["device"][-5:] for each in variables}, {"GPU:0"})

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

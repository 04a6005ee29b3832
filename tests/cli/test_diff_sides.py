"""Saved reports, logs and git revisions as the sides of a diff."""

import json
import os
import re
import shutil
import subprocess

from harness import ON_TWO_BY_TWO, PROGRAM, ROOT, TESTDATA, TOWERS, CommandTest
from nodes import HOST, feed, graph, layers, node

ON_GPU_1 = {"scopes": [{"match": {"scope": "a"}, "device": "/gpu:1"}]}


class SavedReports(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("g", graph(layers("a", "b")))

    def save(self, command, *flags):
        return self.write("saved", self.report(command, "g", "--gpus", 2, *flags))

    def test_a_saved_placement_against_a_plan(self):
        self.report("diff", self.save("place"), "g", "--gpus", 2)
        flags = ["--gpus", 2, "--plan", self.write("p.json", ON_GPU_1)]
        report = self.report("diff", "saved", "g", *flags, status=1)
        self.assertEqual([cause["place"] for cause in report["causes"]], ["p.json:1: scopes[0]"])
        self.assertEqual({each["before"] for each in report["memory"]}, {None})
        self.write("other", self.report("place", "g", *flags))
        both_saved = self.report("diff", "saved", "other", status=1)
        self.assertEqual(len(both_saved["causes"]), 1)
        self.assertEqual(*([each["name"] for each in r["moved"]] for r in (report, both_saved)))

    def test_it_knows_the_checkpoint_and_renumbered_nodes(self):
        self.save("place")
        self.write("h", graph(layers("a_1", "b_1", width=9)))
        report = self.report("diff", "saved", "h", "--gpus", 2, status=1)
        self.assertEqual((report["added"], report["removed"]), ([], []))
        self.assertEqual(
            [v["changes"] for v in report["variables_changed"]], [["key", "shape"]] * 2
        )

    def test_one_more_variable_does_not_move_the_savers_nodes(self):
        two = ["/gpu:0", "/gpu:1"]
        self.write("g", graph(layers("b", "c", devices=two)))
        self.write("h", graph(layers("b", "c", "a", devices=two)))
        report = self.report("diff", self.save("place"), "h", "--gpus", 2, "--fail-on", "move")
        self.assertEqual(report["removed"], [])

    def test_an_error_that_place_could_not_see_is_not_new(self):
        self.write("g", graph(feed("x", [4]), node("m", "MatMul", "x", "x")))
        report = self.report("diff", self.save("place"), "g", "--gpus", 2)
        self.assertEqual([each["code"] for each in report["warnings"]], ["not_placed"])

    def test_an_audit_brings_its_memory(self):
        self.run_program("audit", "g", "--gpus", 2, "--batch", 4, "--no-replay", "-o", "out")
        sides = ["diff", "out/report.json", "g", "--gpus", 2]
        self.assertEqual({e["change"] for e in self.report(*sides, "--batch", 4)["memory"]}, {0})
        self.report(*sides, "--batch", 8, "--fail-on", "memory", status=1)
        self.assertIn("pass --batch 4", self.run_program(*sides).stderr)

    def test_an_audit_has_the_figures_of_its_graph_whatever_its_init_and_save_steps(self):
        for path in (TOWERS, TESTDATA / "linear", TESTDATA / "control_flow"):
            self.run_program("audit", path, "--batch", 1, "--no-replay", "-o", "out")
            report = self.report("diff", "out/report.json", path, "--batch", 1)
            self.assertEqual({each["change"] for each in report["memory"]}, {0})

    def test_the_report_of_an_earlier_release(self):
        saved = TESTDATA / "ten_nodes.first_audit.json"
        flags = ["--gpus", 2, "--soft", "--batch", 64, "--fail-on", "move,checkpoint"]
        report = self.report("diff", saved, TESTDATA / "ten_nodes.json", *flags)
        self.assertTrue(report["memory"])
        self.assertNotIn(None, [each["change"] for each in report["memory"]])
        self.assertEqual(report["warnings"], [])

    def test_what_holds_no_placement_is_refused(self):
        self.assert_refused("diff", self.save("shapes"), "g", saying="`shapes` holds no placement")
        self.assert_refused("diff", self.save("place", "--requested"), "g", saying="--requested")
        flags = ["--old-plan", self.write("p", {})]
        self.assert_refused("diff", self.save("place"), "g", *flags, saying="placed already")
        text = (self.folder / "saved").read_text()
        self.assert_refused("diff", self.write("cut", text[:900]), "g", saying="ends early")
        later = {**json.loads(text), "version": 2}
        self.assert_refused("diff", self.write("later", later), "g", saying="a later graphplace")


class Logs(CommandTest):
    def log(self, style, moved=None):
        lines = ["Epoch 1", "using device: " + HOST + "CPU:0"]
        for each in self.report("place", TOWERS, *ON_TWO_BY_TWO)["nodes"]:
            if each["name"] == moved:
                each["device"] = each["device"].replace("GPU", "CPU")
            lines += [style.format(**each)] * 2
        return self.write("run.log", "\r\n".join(lines))

    def test_the_spellings_of_each_release(self):
        for style in (
            "{name}: ({op}): {device}",
            "2024-01-01 10:00:00.1: I tensorflow/core/placer.cc:114] {name}: ({op}): {device}",
            "2018-01-01 10:00:00.1: I tensorflow/core/placer.cc:874] {name}: ({op}){device}",
            "I tensorflow/core/simple_placer.cc:818] {name}: {device}",
        ):
            with self.subTest(style):
                report = self.report("diff", self.log(style), TOWERS, *ON_TWO_BY_TWO)
                self.assertEqual(report["old"]["node_count"], report["new"]["node_count"])

    def test_a_node_that_ran_elsewhere(self):
        log = self.log("{name}: ({op}): {device}", moved="tower_1/conv1")
        report = self.report("diff", TOWERS, log, *ON_TWO_BY_TWO, status=1)
        self.assertEqual([each["name"] for each in report["moved"]], ["tower_1/conv1"])
        self.assertEqual(report["causes"][0]["code"], "observed")

    def test_a_function_among_eager_ops(self):
        eager = ["features: (_Arg)", "Relu: (Relu)", "activations_RetVal: (_Retval)"]
        traced = [
            "in_x: (_Arg)",
            "Relu: (Relu)",
            "Identity: (Identity)",
            "identity_RetVal: (_Retval)",
        ]
        lines = [f"{line}: {HOST}CPU:1" for line in eager] + [
            f"{line}: {HOST}CPU:0" for line in traced
        ]
        nodes = [
            feed("In/x", [4]),
            node("Relu", "Relu", "In/x"),
            node("Identity", "Identity", "Relu"),
        ]
        report = self.report(
            "diff", self.write("g", graph(nodes)), self.write("log", "\n".join(lines))
        )
        self.assertEqual(report["new"]["node_count"], 2)

    def test_the_log_of_another_graph_differs(self):
        log = self.log("{name}: ({op}): {device}")
        report = self.report("diff", TESTDATA / "ten_nodes.json", log, "--soft", status=1)
        self.assertGreater(len(report["added"]), 100)


class Git(CommandTest):
    def git(self, *arguments):
        environment = {
            **os.environ,
            "GIT_CONFIG_GLOBAL": os.devnull,
            "PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}",
        }
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *arguments]
        options = {"cwd": self.folder, "env": environment, "text": True, "check": True}
        return subprocess.run(command, capture_output=True, **options).stdout

    def setUp(self):
        super().setUp()
        (self.folder / "sub dir").mkdir()
        self.write("sub dir/model.pb", graph(layers("a")))
        self.write("plan.json", {})
        shutil.copytree(TESTDATA / "linear", self.folder / "export")
        (self.folder / "link").symlink_to("plan.json")
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-q", "-m", "first")
        self.write("sub dir/model.pb", graph(layers("a", devices=["/gpu:1"])))

    def test_graphs_folders_and_plans_at_a_revision(self):
        report = self.report("diff", "HEAD:sub dir/model.pb", "sub dir/model.pb", status=1)
        self.assertEqual(report["causes"][0]["code"], "request")
        self.report("diff", "HEAD:export/", "export")
        self.write("plan.json", ON_GPU_1)
        plans = ["--old-plan", "HEAD:plan.json", "--new-plan", "plan.json"]
        report = self.report("diff", "HEAD:sub dir/model.pb", *plans, status=1)
        self.assertEqual(report["causes"][0]["code"], "scope")
        plans[1] = os.devnull
        self.report("diff", "HEAD:sub dir/model.pb", *plans, status=1)

    def test_a_new_model_needs_no_plan_at_the_revision(self):
        plans = ["--old-plan", "HEAD:absent.json", "--new-plan", "plan.json"]
        self.assert_refused("diff", TOWERS, *plans, saying="'HEAD' has no file")
        self.report("diff", os.devnull, "sub dir/model.pb", *plans, "--fail-on", "never")

    def test_a_flag_that_is_off_makes_no_second_side(self):
        self.assert_refused("diff", TOWERS, "--new-soft=false", saying="only one side")

    def test_a_path_from_the_working_folder(self):
        self.folder /= "sub dir"
        for name in ("HEAD:model.pb", "HEAD:./model.pb", "HEAD:sub dir/model.pb"):
            self.assertTrue(self.report("diff", name, "model.pb", status=1)["moved"])

    def test_what_git_lacks(self):
        self.assert_refused("diff", "nope:plan.json", TOWERS, saying="no revision 'nope'")
        self.assert_refused("diff", "HEAD:nope", TOWERS, saying="'HEAD' has no file")
        self.assert_refused("diff", "HEAD:link", TOWERS, saying="a link to 'plan.json'")
        self.assert_refused("diff", "HEAD:sub dir", TOWERS, saying="no SavedModel")
        shutil.rmtree(self.folder / ".git")
        self.assert_refused("diff", "HEAD:nope", TOWERS, saying="no repository")

    def test_a_new_model_has_no_old_side(self):
        new = self.write("new.pb", graph(layers("b")))
        for gate in ("any", "checkpoint,nodes,memory=5%"):
            report = self.report("diff", "HEAD:new.pb", new, "--batch", 4, "--fail-on", gate)
            self.assertEqual((report["old"]["kind"], report["new"]["parameters"]), ("nothing", 64))
        self.report("diff", "HEAD:new.pb", new, "--batch", 2**30, "--gpu", "t4", status=1)
        # A slip in the path or the revision must not pass for one.
        self.assert_refused("diff", "HEAD:nwe.pb", new, saying="has no file")
        self.assert_refused("diff", "HAED:new.pb", new, saying="no revision")

    def test_the_documented_recipe_for_git_diff(self):
        page = (ROOT / "docs/guides/diffs-and-ci.md").read_text()
        recipe = re.search(r"```sh\n(git config .*?)```", page, re.DOTALL).group(1)
        subprocess.run(["sh", "-e", "-c", recipe], cwd=self.folder, check=True)
        self.write("export/fingerprint.pb", b"\x08\x01")
        self.git("add", "-N", "export")
        self.assertIn("from none to /device:GPU:1", self.git("diff"))
        self.write("new.pb", graph(layers("b")))
        self.git("add", "new.pb")
        self.assertIn("b (64 parameters)", self.git("diff", "--cached"))

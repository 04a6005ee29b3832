"""graphplace.toml: which value wins, and what it may not say."""

import re

from harness import ROOT, TOWERS, CommandTest
from nodes import graph, layers

CONFIG = "graphplace.toml"


class ConfigTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("g.json", graph(layers("a")))

    def taken(self, text, command, *flags, status=0):
        """The flags that the command says it took from the file."""
        self.write(CONFIG, text)
        done = self.run_program(command, "g.json", *flags, status=status)
        (taken,) = re.findall(r"^note: read \S+: (.*)", done.stderr, re.MULTILINE)
        return taken

    def refuses(self, text, saying, command="inspect"):
        with self.subTest(text=text):
            self.write(CONFIG, text)
            self.assert_refused(command, "g.json", saying=saying)


class Reading(ConfigTest):
    def test_the_file_gives_what_its_flags_give(self):
        flags = ["--gpus", 2, "--soft", "--batch", 8, "--gpu", "t4,l4", "--max-batch"]
        plain = self.report("memory", TOWERS, *flags)
        self.assertNotIn("config", plain)
        self.write(CONFIG, 'gpus = 2\nsoft = true\nbatch = 8\ngpu = ["t4", "l4"]\nmax_batch = true')
        self.assertEqual(self.report("memory", TOWERS), {**plain, "config": CONFIG})
        self.assertEqual(self.report("memory", TOWERS, *flags, "--config", "/dev/null"), plain)

    def test_one_file_serves_every_command(self):
        self.write("plan.json", {})
        self.write(
            CONFIG,
            'gpus = 1\ngpu = "t4"\nsoft = true\nbatch = 2\nplan = "plan.json"\ntolerance = 5\n'
            'max-batch = true\ntop = 1\nbackend = "cpu"\n[audit]\nno-replay = true',
        )
        runs = [[name] for name in "inspect place variables shapes memory replay check".split()]
        runs += [["simulate"], ["optimize"], ["explain", "out"], ["diff", "g.json"]]
        for command, *more in [*runs, ["convert", "g.pb"], ["audit", "-o", "out"]]:
            with self.subTest(command):
                self.assertEqual(self.report(command, "g.json", *more)["config"], CONFIG)
        self.assertIn(CONFIG, (self.folder / "out/report.json").read_text())
        self.report("diff", "out/report.json", "g.json")
        self.report("check", "g.json", "--baseline", "out/report.json")

    def test_the_examples_of_the_manual_are_accepted(self):
        pages = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
        examples = re.findall(r"^```toml\n(.*?)^```", pages, re.DOTALL | re.MULTILINE)
        self.assertGreater(len(examples), 1)
        for example in examples:
            self.assertIn("--soft", self.taken(example, "memory", "--batch", 1))

    def test_paths_start_at_its_folder(self):
        (self.folder / "ci").mkdir()
        self.write("ci/plan.json", {"scopes": [{"match": {"scope": "a"}, "device": "/cpu:0"}]})
        self.write("plan.json", "the wrong one")
        self.write("ci/flags.toml", 'plan = "plan.json"\ngpus = 1')
        report = self.report("place", "g.json", "--config", "ci/flags.toml")
        self.assertIn("CPU", next(n for n in report["nodes"] if n["name"] == "a/Relu")["device"])
        self.refuses('\nplan = "gone.json"', "graphplace.toml:2: there is no file gone.json")

    def test_a_file_that_cannot_be_read_is_not_skipped(self):
        self.assert_refused("place", "g.json", "--config", "gone.toml", saying="gone.toml")
        (self.folder / CONFIG).symlink_to("gone.toml")
        self.assert_refused("place", "g.json", saying=CONFIG)

    def test_help_needs_no_sound_file(self):
        self.write(CONFIG, "broken")
        for arguments in (["--help"], ["check", "--help"], ["--version"]):
            self.assertEqual(self.run_program(*arguments).stderr, "")


class Precedence(ConfigTest):
    def test_flag_then_table_then_top(self):
        text = "batch = 1\n[memory]\nbatch = 2"
        self.assertEqual(self.taken(text, "shapes"), "--batch 1")
        self.assertEqual(self.taken(text, "memory"), "--batch 2")
        self.assertEqual(self.taken(text, "memory", "--batch", 3), "nothing applies")

    def test_a_flag_replaces_a_list(self):
        text = 'gpus = 1\nbatch = 1\nbudget = ["CPU=1", "GPU=16GiB"]'
        self.assertIn("--budget CPU=1 --budget GPU=16GiB", self.taken(text, "memory", status=1))
        self.assertNotIn("budget", self.taken(text, "memory", "--budget", "GPU=8GiB"))
        self.assertNotIn("budget", self.taken(text + "\n[memory]\nbudget = []", "memory"))

    def test_a_switch_can_be_turned_off(self):
        self.write(CONFIG, "soft = true\n[shapes]\nsoft = false")
        self.assertTrue(self.report("place", "g.json")["soft"])
        self.assertFalse(self.report("place", "g.json", "--soft=false")["soft"])
        self.write(CONFIG, "soft = true\n[place]\nsoft = false")
        self.assertFalse(self.report("place", "g.json")["soft"])

    def test_a_switch_can_be_turned_off_for_one_side(self):
        self.write(CONFIG, "soft = true\ngpus = 1")
        self.write("far.json", graph(layers("a", devices=["/gpu:3"])))
        self.run_program("diff", "far.json", "far.json")
        done = self.run_program("diff", "far.json", "--new-soft=false", status=1)
        self.assertIn("unplaced", done.stdout)

    def test_a_flag_does_not_conflict_with_the_file(self):
        self.write("c.json", {"jobs": {"localhost": {"gpus": 1}}})
        self.write("p.json", {})
        self.write("old.json", self.report("replay", "g.json", "--batch", 1, "--backend", "cpu"))
        for text, command, *flags in [
            ("top = 1", "replay", "--all", "--batch", 1),
            ("[replay]\nall = true", "replay", "--top", 1, "--batch", 1),
            ('[audit]\nbaseline = "old.json"', "audit", "--no-replay", "-o", "out"),
            ('[check]\nbaseline = "new.json"', "check", "--write-baseline", "new.json"),
            ("gpus = 2", "place", "--cluster", "c.json"),
            ('cluster = "c.json"', "place", "--gpus", 2),
            ('gpu = "t4"', "memory", "--gpus", 0),
            ('[diff]\nnew-plan = "p.json"', "diff", "g.json", "--plan", "p.json"),
        ]:
            with self.subTest(text):
                self.assertEqual(self.taken(text, command, *flags), "nothing applies")

    def test_gpus_still_go_with_a_tf_config(self):
        self.write("tf.json", {"cluster": {"worker": ["a:1"]}})
        self.assertEqual(self.taken("gpus = 2", "place", "--cluster", "tf.json"), "--gpus 2")
        self.assertEqual(self.taken('cluster="tf.json"', "place", "--gpus", 2), "--cluster tf.json")

    def test_fail_on_goes_to_the_command_that_knows_its_value(self):
        self.write("more.json", graph(layers("a", "b")))
        self.taken('fail-on = "note"', "check", status=1)
        self.assertEqual(
            self.taken('fail-on = "note"', "diff", "more.json", status=1), "nothing applies"
        )
        self.taken('fail-on = ["move", "rename"]', "diff", "g.json")
        self.taken('[diff]\nfail-on = "gpu-to-cpu"', "diff", "more.json")
        self.assertEqual(self.taken('fail-on = "move"', "check"), "nothing applies")


class Refusals(ConfigTest):
    def test_ambiguous_keys(self):
        self.refuses('fail-on = "never"', "put it under [diff] or [check]")
        self.refuses('fail-on = "warnings"', "none takes this value")
        for text in ('baseline = "g.json"', "all = true", "time_limit = 5"):
            self.refuses(text, "does not say which is meant")

    def test_outputs_modules_and_arguments(self):
        for key in ("output", "o", "write-baseline", "write_baseline", "trace", "OUT"):
            self.refuses(f'{key} = "x"', f"graphplace.toml:1: '{key}' names an output")
        self.refuses('[place]\noutput = "x"', "names an output", command="place")
        self.refuses('import = ["evil"]', "names a module")
        self.refuses('[check]\n"import" = "evil"', "names a module")
        self.refuses('config = "other.toml"', "another file")
        self.refuses('graph = "g.json"', "an argument")

    def test_unknown_names_anywhere(self):
        self.refuses("\ngpsu = 1", "toml:2: unknown key 'gpsu'\n  fix: did you mean 'gpu")
        self.refuses("--soft = true", "did you mean 'soft'?")
        self.refuses('[check]\nfail-no = "note"', "toml:2: unknown key 'fail-no'")
        self.refuses("[chekc]", "toml:1: the table 'chekc' is not a command\n  fix: did you mean")
        self.refuses("[default]\ngpus = 1", "'default' is not a command")
        self.refuses("check.a.gpus = 1", "'check.a' is not a command")
        self.refuses("[check]\nmax-batch = true", "check has no flag 'max-batch'")

    def test_bad_values_anywhere(self):
        self.refuses("\n\ngpus = -1", "graphplace.toml:3: --gpus: '-1' is out of range")
        self.refuses('[diff]\nfail-on = "warning"', "toml:2: --fail-on: 'warning' is no kind")
        self.refuses("[diff]\nfail-on = []", "is empty")
        self.refuses("[diff]\nnew-batch = 0", "toml:2: --new-batch")
        self.refuses('soft = "false"', "write true or false")
        self.refuses("batch = true", "takes a value")
        self.refuses("batch = [1, 2]", "not a list")
        self.refuses('signature = ""', "empty value")
        self.refuses('gpu = ["t4", "l4"]', "put the list under [memory]", command="check")

    def test_later_errors_name_the_line(self):
        for text, command, saying in [
            ('gpus = 1\ngpu = "t5"', "memory", "error: graphplace.toml:2: --gpu: "),
            ("[replay]\nall = true\ntop = 2", "replay", "error: graphplace.toml:3: --top: "),
        ]:
            self.write(CONFIG, text)
            self.assertIn(saying, self.run_program(command, "g.json", status=2).stderr)

    def test_no_output_replaces_it(self):
        (self.folder / "out").mkdir()
        for name in (CONFIG, "out/report.json"):
            self.write(name, "gpus = 1")
        for arguments in [
            ["place", "g.json", "-o", CONFIG],
            ["convert", "g.json", f"./{CONFIG}"],
            ["check", "g.json", "--write-baseline", CONFIG],
            ["calibrate", "-o", CONFIG],
            ["diff", "g.json", "g.json", "-o", "out", "--config", "out/report.json"],
        ]:
            self.assert_refused(*arguments, saying="is the input")
        self.assertEqual((self.folder / CONFIG).read_text(), "gpus = 1")

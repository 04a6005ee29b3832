"""Each kind of file, saved as people and Windows save it, gives what the clean one gives."""

import codecs
import gzip
import json
import re

from harness import TOWERS, CommandTest
from nodes import HOST, feed, graph, node


def windows(text):
    return text.replace("\n", "\r\n")


SAVINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "two marks": lambda text: codecs.BOM_UTF8 + text.encode("utf-8-sig"),
    "CRLF": lambda text: windows(text).encode(),
    "PowerShell": lambda text: codecs.BOM_UTF16_LE + windows(text).encode("utf-16-le"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "gzipped UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
}
JSON_SAVINGS = {
    "comments": lambda text: '// "é" {\n/* [\n*/' + text.replace("\n", " // note\n") + " # end",
    "trailing commas": lambda text: re.sub(r"(?<=[^\s,\[{])\n(\s*[}\]])", r",\n\1", text),
}
GRAPH = graph(
    feed("x", [4, 4]),
    node("a", "MatMul", "x", "x", device="/gpu:1"),
    node("b", "ZeroOut", "a"),
)
NAME = "mes modèles/l'été 1"
LOG = "".join(
    f"{name}: ({op}): {HOST}CPU:0\n" for name, op in [("x", "Placeholder"), ("a", "MatMul")]
)


def pretty(value):
    return json.dumps(value, indent=1)


class OrdinaryFiles(CommandTest):
    def setUp(self):
        super().setUp()
        (self.folder / NAME).parent.mkdir()
        self.write("g", GRAPH)

    def output(self, *arguments, status=0):
        return self.run_program(*arguments, "--format", "json", status=status).stdout

    def assert_any_saving(self, text, *arguments, status=0, name=NAME):
        """Gives the report, which must be the same for each."""
        self.write(name, text)
        expected = self.output(*arguments, status=status)
        for saving, save in (SAVINGS | (JSON_SAVINGS if text[0] == "{" else {})).items():
            with self.subTest(saving=saving):
                self.assertNotIn(save(text), (text, text.encode()))
                self.write(name, save(text))
                # A rule or scope is quoted with its line, which comments move.
                unlined = lambda output: re.sub(r":\d+: ", ": ", output)  # noqa: E731
                self.assertEqual(unlined(self.output(*arguments, status=status)), unlined(expected))
        return json.loads(expected)

    def devices(self, report):
        return [item["device"].removeprefix(HOST) for item in report["nodes"]]

    def test_graphs(self):
        texts = {
            encoding: self.run_program("convert", "g", "-", "--encoding", encoding).stdout
            for encoding in ("text", "json")
        }
        texts["plain"] = pretty(GRAPH)
        texts["tfjs"] = pretty(
            {"format": "graph-model", "modelTopology": json.loads(texts["json"])}
        )
        for kind, text in texts.items():
            with self.subTest(kind=kind):
                report = self.assert_any_saving(text, "place", NAME, "--gpus", 2)
                self.assertEqual(self.devices(report)[1], "GPU:1")

    def test_plans(self):
        plan = pretty({"scopes": [{"match": {"name": ["x", "é"]}, "device": "/cpu:0"}]})
        report = self.assert_any_saving(plan, "place", "g", "--gpus", 2, "--plan", NAME)
        self.assertEqual(self.devices(report)[0], "CPU:0")

    def test_clusters(self):
        for cluster, flags in [
            ({"jobs": {"w": {"gpus": 2}}}, []),
            ({"cluster": {"w": ["a:1"]}, "task": {"type": "w", "index": 0}}, ["--gpus", 2]),
        ]:
            report = self.assert_any_saving(
                pretty(cluster), "place", "g", "--cluster", NAME, *flags
            )
            self.assertEqual(self.devices(report)[1], "/job:w/replica:0/task:0/device:GPU:1")

    def test_rules_and_their_baseline(self):
        rules = pretty({"require": [{"id": "mine", "match": {"name": "a"}, "on": "cpu:0"}]})
        check = ["check", "g", "--gpus", 2, "--rules"]
        report = self.assert_any_saving(rules, *check, NAME, status=1)
        self.assertIn("mine", [finding["rule"] for finding in report["findings"]])
        self.run_program(*check, self.write("rules", rules), "--write-baseline", "accepted")
        accepted = pretty(json.loads((self.folder / "accepted").read_text()))
        self.assert_any_saving(accepted, *check, "rules", "--baseline", NAME)

    def test_catalogs(self):
        catalog = pretty({"ops": {"ZeroOut": {"kernels": [{"device": "CPU"}]}}})
        report = self.assert_any_saving(catalog, "place", "g", "--gpus", 2, "--catalog", NAME)
        self.assertEqual(self.devices(report)[2], "CPU:0")

    def test_saved_reports_and_logs(self):
        saved = pretty(self.report("place", "g", "--gpus", 2))
        self.assert_any_saving(saved, "diff", NAME, "g", "--gpus", 2)
        report = self.assert_any_saving(LOG, "diff", NAME, "g", "--gpus", 2, status=1)
        self.assertIn("a", [move["name"] for move in report["moved"]])

    def test_profiles(self):
        kernels = [{"op": "MatMul", "nodes": ["a"], "median_seconds": 2}]
        text = f"step_stats {{ dev_stats {{\ndevice: '{HOST}CPU:0' node_stats {{ node_name: 'a'\n"
        text += "all_end_rel_micros: 2000000 } } }"
        stats = {"device": f"{HOST}CPU:0", "nodeStats": [{"nodeName": "a", "allEndRelMicros": 2e6}]}
        self.write("g", graph(feed("x", [4, 4]), node("a", "MatMul", "x", "x")))
        for profile in [
            pretty({"command": "replay", "backend": "cpu", "kernels": kernels}),
            pretty({"stepStats": {"devStats": [stats]}}),
            text,
        ]:
            report = self.assert_any_saving(
                profile, "simulate", "g", "--gpus", 0, "--profile", NAME
            )
            self.assertAlmostEqual(report["step_seconds"], 2, delta=0.1)

    def test_the_state_of_a_checkpoint(self):
        (self.folder / "run").mkdir()
        self.write("run/modèle 1-5.meta", GRAPH)
        self.write("run/modèle 1-9.meta", TOWERS.read_bytes())
        # TensorFlow escapes what is not ASCII, and an editor does not.
        for path in ["C:\\\\runs\\\\modèle 1-5", "/runs/mod\\303\\250le 1-5"]:
            state = f'model_checkpoint_path: "{path}"\nall_model_checkpoint_paths: "modèle 1-9"\n'
            report = self.assert_any_saving(
                state, "place", "run", "--gpus", 2, name="run/checkpoint"
            )
            self.assertEqual(len(report["nodes"]), 3)

    def test_each_spelling_of_a_device(self):
        for device in ("/GPU:1", "/gpu:1", "gpu:1", "GPU:1", "/device:gpu:1", "device:GPU:1"):
            with self.subTest(device=device):
                self.write("own", graph(feed("x", [1], device=device)))
                self.assertEqual(self.devices(self.report("place", "own", "--gpus", 2)), ["GPU:1"])
                self.write("plan", {"scopes": [{"match": {"name": "x"}, "device": device}]})
                place = ["g", "--gpus", 2, "--plan", "plan"]
                self.assertEqual(self.devices(self.report("place", *place))[0], "GPU:1")
                self.write(
                    "rules", {"require": [{"id": "r", "match": {"name": "x"}, "on": device}]}
                )
                self.run_program("check", *place, "--rules", "rules")
                self.run_program("memory", *place, "--budget", f"{device}=1", status=1)

    def test_a_device_that_tensorflow_refuses_in_its_own_files_is_a_finding(self):
        self.write("text", "node { name: 'a' op: 'NoOp' device: 'gpu:0' }")
        (error,) = self.report("place", "text", "--gpus", 1, status=1)["errors"]
        self.assertIn("did you mean '/device:GPU:0'?", error["message"])

    def test_keys_and_numbers_as_protobuf_spells_them(self):
        self.write("cluster", {"jobs": {"myJob": {"gpus": "2", "gpuMemory": "1GiB"}}})
        self.write("plan", {"clearDevices": True, "scopes": [{"roundRobin": ["gpu:1"]}]})
        report = self.report("place", "g", "--cluster", "cluster", "--plan", "plan")
        self.assertEqual(set(self.devices(report)), {"/job:myJob/replica:0/task:0/device:GPU:1"})

    def test_what_is_ambiguous_or_damaged_is_named(self):
        plans = {
            "plan:2: version: this key is given twice": '{"version": 1,\n"version": 1}',
            "are the same key": '{"clear_devices": true, "clearDevices": false}',
            "save the file as UTF-8": '{"clear_devices": {"name": "é"}}'.encode("latin-1"),
            "with a byte-order mark": "{}".encode("utf-16-le"),
            "marked as UTF-16LE, but is damaged": codecs.BOM_UTF16_LE + b"{\0}",
            "plain double quotes": "{'version': 1}",
            "write true, false or null": '{"clear_devices": True}',
            "delete that invisible character": '{"version":\u00a01}',
            "resolve the merge conflict": '{\n<<<<<<< HEAD\n"version": 1}',
            "close the comment with */": "{} /*",
            "check the commas": '{"version": 1,,}',
        }
        for message, plan in plans.items():
            with self.subTest(message=message):
                self.assert_refused(
                    "place", "g", "--plan", self.write("plan", plan), saying=message
                )
        self.write("wide", pretty(GRAPH).encode("utf-16-be"))
        self.assert_refused("place", "wide", saying="UTF-16 text without a byte-order mark")

    def test_what_spoilt_a_graph_is_named(self):
        binary = gzip.decompress(TOWERS.read_bytes())
        graphs = {
            "gzipped twice": gzip.compress(TOWERS.read_bytes()),
            "merge conflict": "<<<<<<< HEAD\n" + pretty(GRAPH),
            "start its comments with #": "// mine\nnode { name: 'a' op: 'NoOp' }",
            "line ends were changed": binary.replace(b"\n", b"\r\n"),
            "PowerShell's >": codecs.BOM_UTF16_LE + binary.decode("latin-1").encode("utf-16-le"),
        }
        for message, content in graphs.items():
            with self.subTest(message=message):
                self.assert_refused("place", self.write("spoilt", content), saying=message)

    def test_a_log_may_have_colours_and_progress_bars(self):
        nodes = self.report("place", "g", "--gpus", 2)["nodes"]
        lines = [f"{each['name']}: ({each['op']}): {each['device']}" for each in nodes]
        forms = ["\x1b[1;31m{}\x1b[0m\n", "\r 10%|# |\r{}\n", "3/9 [=>.]\b\b{}\n", "{}\r"]
        for form in forms:
            with self.subTest(form=form):
                self.write("log", "".join(map(form.format, lines)))
                self.assertEqual(self.report("diff", "g", "log", "--gpus", 2)["findings"], [])

    def test_both_sides_of_a_diff_get_a_piped_plan(self):
        plan = json.dumps({"scopes": [{"override": "/cpu:0"}]})
        flags = ["--old-gpus", 1, "--new-gpus", 2, "--plan", "-", "--format", "json"]
        done = self.run_program("diff", "g", *flags, input=plan)
        self.assertEqual(json.loads(done.stdout)["moved"], [])

    def test_a_cluster_may_have_a_brace_in_its_name_and_a_quoted_size(self):
        self.write("{c}.json", {"jobs": {"localhost": {"gpus": 2, "gpu_memory": "1.6e10"}}})
        report = self.report(
            "memory", self.write("x", graph(feed("x", [2]))), "--cluster", "{c}.json"
        )
        self.assertIn(16_000_000_000, [each["capacity_bytes"] for each in report["devices"]])

    def test_a_dash_never_becomes_a_file(self):
        for words in ("audit g -o", "diff g g -o", "check g --write-baseline", "place g -o"):
            with self.subTest(words):
                self.assert_refused(*words.split(), "-", saying="standard output takes the report")

import gzip
import json

import jsonschema
from harness import ON_TWO_BY_TWO, ROOT, TESTDATA, TOWERS, CommandTest


def column(report, key):
    return {node["name"]: node[key] for node in report["nodes"]}


class Place(CommandTest):
    def test_a_plan_over_a_cluster(self):
        report = self.report("place", TOWERS, *ON_TWO_BY_TWO)
        devices = column(report, "device")
        self.assertEqual(devices["hidden"], "/job:ps/replica:0/task:0/device:CPU:0")
        self.assertEqual(devices["hidden/Momentum"], devices["hidden"])
        self.assertEqual(devices["tower_1/conv1"], "/job:worker/replica:0/task:1/device:GPU:0")
        self.assertEqual((report["errors"], report["warnings"]), ([], []))

    def test_requested_stops_after_the_plan(self):
        report = self.report("place", TOWERS, *ON_TWO_BY_TWO, "--requested", "-o", "asked.pb")
        self.assertEqual(column(report, "requested")["conv2"], "/job:ps/task:1")
        self.assertNotIn("device", report["nodes"][0])
        again = self.report("place", "asked.pb", "--requested")
        self.assertEqual(column(again, "requested"), column(report, "requested"))

    def test_each_encoding_reads_back_as_placed(self):
        for name, start in {
            "a.meta": b"\n",
            "a.pbtxt": b"meta",
            "a.json": b"{",
            "a.json.gz": b"\x1f",
        }.items():
            with self.subTest(name):
                placed = self.report("place", TOWERS, *ON_TWO_BY_TWO, "-o", name)
                self.assertTrue((self.folder / name).read_bytes().startswith(start))
                (self.folder / name).rename(self.folder / "nameless")
                again = self.report("place", "nameless", "--requested")
                self.assertEqual(again["graph"]["container"], "MetaGraph")
                self.assertEqual(column(again, "requested"), column(placed, "device"))
        self.run_program("place", TOWERS, "-o", "b.pb", "--encoding", "json")
        self.assertIn("graphDef", json.loads((self.folder / "b.pb").read_text()))

    def test_a_finding_prints_a_whole_document_and_writes_no_graph(self):
        plan = self.write("plan.json", {"scopes": [{"device": "/gpu:0"}]})
        arguments = ["place", TOWERS, "--plan", plan, "--gpus", "1", "-o", "placed.pb"]
        report = self.report(*arguments, status=1)
        self.assertIsNone(column(report, "device")["tower_0/loss_summary"])
        self.assertEqual({error["code"] for error in report["errors"]}, {"no_kernel_on_device"})
        self.assertIn("fix: pass --soft", self.run_program(*arguments, status=1).stdout)
        self.assertEqual(self.files(), [plan])
        self.assertEqual(self.report(*arguments, "--soft")["placed_graph"], "placed.pb")

    def test_an_assumed_cluster_is_announced(self):
        done = self.run_program("place", TOWERS)
        self.assertIn("assuming the smallest cluster", done.stderr)
        self.assertNotIn("assuming", done.stdout)

    def test_tf_config_is_taken_as_it_is(self):
        config = {"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 1}}
        report = self.report("place", TOWERS, "--cluster", json.dumps(config), "--gpus", "2")
        self.assertEqual(
            column(report, "device")["train"], "/job:worker/replica:0/task:1/device:GPU:0"
        )

    def test_the_schemas_and_the_program_agree(self):
        scope = {"match": {"op": ["A", "B"], "not": {"min_bytes": "1KiB"}}, "device": "gpu:0"}
        cases = [
            ("plan", json.loads((TESTDATA / "towers.plan.json").read_text()), True),
            ("plan", {"clear_devices": True, "scopes": [scope, {"device": None}]}, True),
            ("plan", {"colocate": [{"match": {"upstream_of": {}}, "with": "conv1"}]}, True),
            ("plan", {"scopes": [{"least_loaded": {"devices": ["/device:GPU:*"]}}]}, True),
            ("plan", {"scopes": [{**scope, "override": "/cpu:0"}]}, False),
            ("plan", {"scopes": [{"device": "/gpu"}]}, False),
            ("plan", {"scopes": [{"variable_chooser": {"ps_tasks": -1}}]}, False),
            ("plan", {"scope": []}, False),
            ("plan", {"clear_devices": [{"op": "Const"}, {"name": "x"}]}, True),
            ("cluster", {"jobs": {"worker": {"replicas": 2}}}, True),
            ("cluster", json.loads((TESTDATA / "two_by_two.cluster.json").read_text()), True),
            ("cluster", {"cluster": {"chief": ["a:1"]}, "environment": "cloud"}, True),
            ("cluster", {"jobs": {"ps": {"cpus": 0}}}, False),
            ("cluster", {"jobs": {"p s": {}}}, False),
        ]
        for kind, content, valid in cases:
            with self.subTest(content):
                schema = json.loads((ROOT / "schemas" / "json" / f"{kind}.schema.json").read_text())
                self.assertEqual(jsonschema.Draft202012Validator(schema).is_valid(content), valid)
                flags = {"--cluster": ON_TWO_BY_TWO[3], f"--{kind}": self.write("file", content)}
                arguments = [word for flag in flags.items() for word in flag]
                self.run_program(
                    "place", TOWERS, "--requested", *arguments, status=0 if valid else 2
                )

    def test_lowered_control_flow_lands_where_tensorflow_put_it(self):
        for release in ("2.14", "2.22"):
            recorded = gzip.decompress((TESTDATA / f"control_flow.{release}.json.gz").read_bytes())
            for answer in json.loads(recorded):
                with self.subTest(release=release, gpus=answer["gpus"], soft=answer["soft"]):
                    flags = ["--tensorflow", release, "--gpus", answer["gpus"]]
                    flags += ["--soft"] if answer["soft"] else []
                    status = 0 if answer["devices"] else 1
                    report = self.report("place", TESTDATA / "control_flow", *flags, status=status)
                    if answer["devices"]:
                        self.assertEqual(column(report, "device"), answer["devices"])

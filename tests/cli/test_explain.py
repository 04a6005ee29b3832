import json

from harness import ON_TWO_BY_TWO, TESTDATA, TOWER_STEPS, TOWERS, CommandTest
from nodes import feed, graph, node

TEN_NODES = TESTDATA / "ten_nodes.json"


class Explain(CommandTest):
    def test_each_field_names_the_scope_that_set_it(self):
        report = self.report("explain", TOWERS, "tower_1/conv1:0", *ON_TWO_BY_TWO)
        self.assertEqual(report["device"], "/job:worker/replica:0/task:1/device:GPU:0")
        scopes = json.loads((TESTDATA / "towers.plan.json").read_text())["scopes"]
        for entry in report["request_fields"]:
            scope = scopes[int(entry["set_by"].rpartition("[")[2][:-1])]
            self.assertTrue(
                "replica_setter" in scope or entry["value"].lower() in json.dumps(scope).lower()
            )
        others = [device for entry in report["ruled_out"] for device in entry["devices"]]
        self.assertCountEqual([*others, report["device"]], report["cluster"])

    def test_an_override_of_only_the_type_is_named_as_the_source(self):
        self.write("g.json", graph(feed("x", [4]), node("y", "Relu", "x", device="/device:GPU:0")))
        self.write("plan.json", {"scopes": [{"match": {"name": "y"}, "override": "/device:CPU:0"}]})
        command = ["explain", "g.json", "y", "--gpus", 1]
        self.assertIn("GPU:0: requested by the file", self.run_program(*command).stdout)
        text = self.run_program(*command, "--plan", "plan.json").stdout
        self.assertIn("CPU:0: requested by plan.json:", text)

    def test_the_chain_leads_to_the_member_that_decided(self):
        report = self.report("explain", TOWERS, "train/update_hidden/ApplyMomentum", *ON_TWO_BY_TWO)
        self.assertEqual(report["decided_by"], "hidden")
        self.assertEqual(
            [(link["to"], link["kind"]) for link in report["chain"]], [("hidden", "reference")]
        )
        self.assertIn("hidden/Momentum", report["group"])

    def test_the_snippet_moves_the_node(self):
        plan = json.loads((TESTDATA / "towers.plan.json").read_text())
        for name in ("hidden", "hidden/Momentum", "tower_0/conv1", "save/SaveV2", "train"):
            for to in ([], ["--to", "/job:worker/task:1/cpu:0"]):
                with self.subTest(name=name, to=to):
                    report = self.report("explain", TOWERS, name, *ON_TWO_BY_TWO, *to)
                    move = report["move"]
                    merged = {**move["plan"], "scopes": move["plan"]["scopes"] + plan["scopes"]}
                    flags = ["--plan", self.write("plan.json", merged), *ON_TWO_BY_TWO[2:]]
                    self.assertNotEqual(move["to"], report["device"])
                    self.assertEqual(
                        self.report("explain", TOWERS, name, *flags)["device"], move["to"]
                    )

    def test_a_node_that_cannot_be_placed_or_moved(self):
        report = self.report("explain", TEN_NODES, "summary", "--gpus", "2", status=1)
        self.assertIsNone(report["device"])
        self.assertIn("HistogramSummary has no GPU kernel", [e["why"] for e in report["ruled_out"]])
        self.assertTrue(report["move"]["to"].endswith("CPU:0"))
        done = self.run_program("explain", TEN_NODES, "summary", "--gpus", "2", "--soft")
        self.assertIn("No plan moves it to GPU:0: HistogramSummary has no GPU kernel.", done.stdout)

    def test_a_node_of_a_function_has_its_request_through_the_call(self):
        flags = [TESTDATA / "control_flow", "--gpus", "2", "--soft"]
        plan = {
            "scopes": [{"match": {"name": "StatefulPartitionedCall"}, "device": "/job:localhost"}]
        }
        flags += ["--plan", self.write("plan.json", plan)]
        name = next(n["name"] for n in self.report("place", *flags)["nodes"] if n["op"] == "Tanh")
        job = self.report("explain", flags[0], name, *flags[1:])["request_fields"][0]
        self.assertEqual(
            (job["set_by"], job["through"]), ("plan.json:1: scopes[0]", name.rpartition("/")[0])
        )

    def test_bad_arguments(self):
        self.assert_refused(
            "explain", TOWERS, "tower_0/cnov1", saying="did you mean 'tower_0/conv1'?"
        )
        self.assert_refused("explain", TOWERS, saying="NODE is required")
        self.assert_refused(
            "explain", TOWERS, "hidden", "--to", "/gpu:4", saying="the cluster has no"
        )


class Inspect(CommandTest):
    def test_a_saved_model(self):
        report = self.report("inspect", TESTDATA / "control_flow")
        self.assertEqual((report["tags"], report["written_by"]), (["serve"], "2.14.0"))
        signature = report["signatures"][1]
        self.assertEqual(signature["method"], "tensorflow/serving/predict")
        self.assertEqual(
            signature["inputs"][1],
            {"key": "x", "name": "serving_default_x:0", "dtype": "float32", "shape": [4]},
        )
        self.assertEqual(
            report["concrete_functions"],
            [{"name": "run", "traces": ["x: float32 [4], turns: int32 []"]}],
        )
        self.assertEqual(
            [(v["name"], v["op"], v["bytes"]) for v in report["variables"]],
            [("scale", "VarHandleOp", 16)],
        )
        self.assertIn({"op": "Tanh", "count": 1, "in_functions": 1}, report["ops"])
        self.assertEqual(report["needed_cluster"], {"jobs": {"localhost": {"tasks": 1, "gpus": 2}}})

    def test_a_meta_graph(self):
        report = self.report("inspect", TOWERS)
        sizes = {entry["name"]: entry["size"] for entry in report["collections"]}
        self.assertEqual(
            sizes, {"summaries": 2, "train_op": 1, "trainable_variables": 4, "variables": 8}
        )
        self.assertEqual(
            report["variable_total"]["elements"], 2 * (2400 + 51200 + 4096 * 512 + 5120)
        )
        self.assertEqual(report["inputs"][0]["shape"], [None, 32, 32, 3])
        self.assertEqual([step["name"] for step in report["entry_points"]], TOWER_STEPS)
        self.assertIn("tower_0/loss_summary", [output["name"] for output in report["outputs"]])
        self.assertIn("and 3 more", self.run_program("inspect", TOWERS).stdout)
        self.assertNotIn("more", self.run_program("inspect", TOWERS, "--all").stdout)

    def test_collections_of_numbers_are_counted(self):
        lists = {"f": "float_list { value: [1, 2, 3] }", "i": "int64_list { value: [300, 1] }"}
        text = "graph_def { node { name: 'a' op: 'NoOp' } }" + "".join(
            f"collection_def {{ key: '{key}' value {{ {value} }} }}" for key, value in lists.items()
        )
        collections = self.report("inspect", self.write("a.meta", text))["collections"]
        self.assertEqual([entry["size"] for entry in collections], [3, 2])

"""No gate passes by accident."""

import json

from harness import TOWERS, CommandTest
from nodes import feed, graph, layers, node, variable

ONE_GPU = ["--gpus", 1, "--soft"]


def chain(*middle, shape=(None, 8)):
    """Two GPU kernels, with the given ops between them."""
    nodes = [feed("x", list(shape)), node("first", "Relu", "x")]
    for name, op, attrs in middle:
        nodes.append(node(name, op, nodes[-1]["name"], **attrs))
    return [*nodes, node("last", "Tanh", nodes[-1]["name"])]


def batched(size):
    shapes = {"output_types": ["float32"], "output_shapes": [[None, 8]]}
    rows = {"Toutput_types": ["float32"], "output_shapes": [[8]]}
    return [
        feed("rows", [100, 8]),
        node("slices", "TensorSliceDataset", "rows", **rows),
        node("size", "Const", dtype="int64", value=size),
        node("drops", "Const", value=False),
        node("batches", "BatchDatasetV2", "slices", "size", "drops", **shapes),
        node("iterator", "IteratorV2", shared_name="", container="", **shapes),
        node("start", "MakeIterator", "batches", "iterator"),
        node("next", "IteratorGetNext", "iterator", **shapes),
        node("out", "Relu", "next"),
    ]


def saved_table(key):
    types = {"key_dtype": "int64", "value_dtype": "float32"}
    return [
        node("table", "MutableHashTableV2", **types),
        node("export", "LookupTableExportV2", "table", Tkeys="int64", Tvalues="float32"),
        node("file", "Const", value="model"),
        node("keys", "Const", value=[f"{key}-keys", f"{key}-values"]),
        node("slices", "Const", value=["", ""]),
        node("save", "SaveV2", "file", "keys", "slices", "export:0", "export:1"),
    ]


class Diffs(CommandTest):
    def failures(self, old, new, *flags):
        sides = self.write("old", graph(old)), self.write("new", graph(new))
        self.report("diff", sides[0], sides[0], *ONE_GPU, "--fail-on", "move")
        report = self.report("diff", *sides, *ONE_GPU, *flags, status=1)
        return {each["rule"] for each in report["findings"] if each["severity"] == "error"}

    def test_the_batch_of_a_dataset(self):
        for gate in ("any", "memory=5%"):
            found = self.failures(batched(4), batched(64), "--batch", 4, "--fail-on", gate)
            self.assertIn("dataset_batch_changed", found)
        self.report("diff", "new", "old", *ONE_GPU, "--batch", 4, "--fail-on", "memory=5%")

    def test_a_batch_that_is_computed_or_made_by_another_stage(self):
        def doubled(size):
            nodes = batched(size)
            nodes[2:3] = [{**nodes[2], "name": "half"}, node("size", "AddV2", "half", "half")]
            return nodes

        again = batched(4)
        again[6]["input"][0] = "larger"
        again += [
            node("more", "Const", dtype="int64", value=4096),
            node("larger", "BatchDataset", "batches", "more", **again[7]["attr"]),
        ]
        for old, new in ((doubled(4), doubled(64)), (batched(4), again)):
            found = self.failures(old, new, "--batch", 4, "--fail-on", "memory=5%")
            self.assertIn("dataset_batch_changed", found)

    def test_a_bound(self):
        def places(shape):
            return [feed("mask", shape, "bool"), node("out", "Where", "mask")]

        # The same elements in more axes, so only the bound grows.
        self.assertEqual(self.failures(places([64]), places([4, 4, 4])), {"bound_changed"})

    def test_the_bytes_for_each_example(self):
        narrow, wide = chain(), chain(shape=(None, 8000))
        self.assertIn("open_size_changed", self.failures(narrow, wide))
        self.assertIn("open_size_changed", self.failures(narrow, wide, "--fail-on", "memory=5%"))

    def test_the_checkpoint_key_of_a_table(self):
        found = self.failures(saved_table("users"), saved_table("ids"), "--fail-on", "checkpoint")
        self.assertEqual(found, {"variable_changed"})

    def test_how_far_over_budget_a_step_is(self):
        flags = [TOWERS, *ONE_GPU, "--gpu", "t4", "--fail-on", "checkpoint"]
        report = self.report("diff", *flags, "--old-batch", 40000, "--new-batch", 80000, status=1)
        self.assertEqual(report["findings"][0]["rule"], "further_over_budget")
        self.report("diff", *flags, "--old-batch", 80000, "--new-batch", 40000)

    def test_a_new_cpu_kernel_between_two_on_a_gpu(self):
        flags = "--batch", 4, "--fail-on", "gpu-to-cpu"
        on_cpu = chain(("python", "PyFunc", {"token": "f", "Tout": ["float32"]}))
        self.assertEqual(self.failures(chain(), on_cpu, *flags), {"new_round_trip"})
        saved = self.write("saved", self.report("place", "new", *ONE_GPU))
        report = self.report("diff", "old", saved, *ONE_GPU, *flags, status=1)
        self.assertEqual(report["findings"][0]["rule"], "round_trip_unknown")
        printed = self.run_program("diff", "old", saved, *ONE_GPU, *flags, status=1).stdout
        self.assertIn("[round_trip_unknown]", printed)
        pinned = chain(("view", "Identity", {"device": "/cpu:0"}))
        self.assertEqual(self.failures(chain(), pinned, *flags), {"new_round_trip"})
        on_gpu = self.write("new", graph(chain(("negated", "Neg", {}))))
        self.report("diff", "old", on_gpu, *ONE_GPU, *flags)

    def test_sides_with_nothing_in_common(self):
        found = self.failures(chain(), [node("other", "NoOp")], "--fail-on", "move")
        self.assertEqual(found, {"not_compared"})


class Checks(CommandTest):
    def rules(self, name, *flags, status=1):
        report = self.report("check", name, *flags, status=status)
        return [each["rule"] for each in report["findings"]]

    def test_a_doubt_about_the_question_is_a_finding(self):
        plan = self.write("p", {"scopes": [{"match": {"scope": "typo"}, "device": "/gpu:0"}]})
        doubts = {
            "matches_nothing": [*ONE_GPU, "--batch", 4, "--plan", plan],
            "assumed_cluster": ["--batch", 4],
            "tags_unused": [*ONE_GPU, "--batch", 4, "--tags", "serve"],
        }
        name = self.write("g", graph(layers("a")))
        for rule, flags in doubts.items():
            with self.subTest(rule):
                self.assertEqual(self.rules(name, *flags, "--fail-on", "warning"), [rule])
                self.run_program("check", name, *flags, "--write-baseline", "b")
                accepted = *flags, "--fail-on", "warning", "--baseline", "b"
                self.assertEqual(self.rules(name, *accepted, status=0), [])

    def test_what_tensorflow_will_not_import_fails_check_and_not_place(self):
        x = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } } "

        def unary(name, op, attrs=""):
            typed = "attr { key: 'T' value { type: DT_FLOAT } }"
            return x + f"node {{ name: '{name}' op: '{op}' input: 'x' {typed} {attrs} }} "

        near = "attr { key: '_class' value { list { s: 'loc:@gone' } } }"
        refused = {
            "a name": unary("a b", "Neg"),
            "a reserved name": unary("_a", "Neg"),
            "a type": unary("a", "LeakyRelu", "attr { key: 'alpha' value { s: 'low' } }"),
            "a minimum": unary("a", "SpaceToDepth", "attr { key: 'block_size' value { i: 1 } }"),
            "a colocation": unary("a", "Neg", near),
            "a removed op": unary("a", "BatchMatrixInverse") + "versions { producer: 27 }",
            "a stale shape": unary(
                "a",
                "Size",
                "attr { key: '_output_shapes' value { list { shape { dim { size: 3 } } } } }",
            ),
            "an op's name": x + "library { function { signature { name: 'Relu' } } }",
            "a later version": unary("a", "Neg") + "versions { min_consumer: 99999 }",
        }
        self.rules(self.write("g", unary("a", "Neg")), "--gpus", 0, status=0)
        for what, text in refused.items():
            with self.subTest(what):
                found = self.rules(self.write("g", text), "--gpus", 0)
                self.assertIn(found[0], ("invalid_node", "dangling_colocation"))
                self.run_program("place", "g", "--gpus", 0)

    def test_a_rule_or_a_task_must_name_a_device(self):
        name = self.write("g", graph(variable("v", [4])))
        for key in ("on", "not_on"):
            rules = {"require": [{"id": "r", "match": {"op": "*"}, key: "/job:wroker"}]}
            flags = "--gpus", 1, "--rules", self.write("r", rules)
            self.assert_refused("check", name, *flags, saying="wroker")
        misspelt = {"id": "r", "match": {"op": ["Conv2d", "Conv3D", "Variable*"]}, "on": "/gpu:0"}
        flags = "--gpus", 1, "--rules", self.write("r", {"require": [misspelt]})
        self.assertEqual(self.rules(name, *flags, status=0).count("r"), 1)
        config = {"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}
        self.assert_refused("place", name, "--cluster", json.dumps(config), saying="worker")


class OneVerdict(CommandTest):
    def test_a_gpu_of_unknown_size_is_no_place_to_hide(self):
        flags = TOWERS, "--soft", "--batch", 400000
        budget = "--budget", "GPU:0=16GiB"
        self.assert_refused("optimize", *flags, "--gpus", 2, *budget, saying="GPU:1 has none")
        cluster = self.write("c", {"jobs": {"localhost": {"gpus": 1, "gpu": "p100"}}})
        given = "--cluster", cluster, "--budget", "CPU=64GiB"
        self.assertEqual(self.report("memory", *flags, *given, status=1)["verdict"], "unknown")

    def test_every_command_and_every_way_to_name_a_card_agree(self):
        def cluster(name, **keys):
            return "--cluster", self.write(name, {"jobs": {"localhost": {"gpus": 1, **keys}}})

        ways = [
            ("--gpus", 1, "--gpu", "t4"),
            ("--gpus", 1, "--budget", "GPU=13627MiB", "--reserve", 0),
            cluster("card", gpu="t4"),
            cluster("both", gpu="t4", gpu_memory="15GiB"),
        ]
        name = self.write("g", graph(chain(shape=(None, 1 << 18))))
        commands = [["memory"], ["check"], ["simulate"], ["audit", "--no-replay"]]
        found = set()
        for way in ways:
            largest = self.report("memory", name, *way, "--max-batch")["max_batch"]
            # The input and one activation, of 1 MiB each for an example, and a little overhead.
            self.assertAlmostEqual(largest / (13627 // 2), 0.975, delta=0.02)
            found.add(largest)
            self.assertEqual(len(found), 1)
            for command in commands:
                with self.subTest(way=way, command=command):
                    given = *command, name, *way, *(["-o", "out"] * (command[0] == "audit"))
                    self.run_program(*given, "--batch", largest)
                    self.run_program(*given, "--batch", largest + 1, status=1)
                    # Without a batch, `memory --gpu` takes the largest.
                    if (command[0], way) != ("memory", ways[0]):
                        self.run_program(*given, status=1)

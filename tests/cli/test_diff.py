"""What a diff finds, and how it explains it."""

import json

from harness import MODELS, TESTDATA, TOWERS, CommandTest
from nodes import HOST, feed, graph, layers, node, saver, summary, variable

GPUS = ["--gpus", 2, "--batch", 4]
TWO = ("/gpu:0", "/gpu:1")


class DiffTest(CommandTest):
    def diff(self, old, new, *flags, status=1):
        sides = self.write("old.json", graph(old)), self.write("new.json", graph(new))
        return self.report("diff", *sides, *GPUS, *flags, status=status)

    def plans(self, nodes, old, new, *flags):
        plans = ["--old-plan", self.write("a.json", old), "--new-plan", self.write("b.json", new)]
        return self.report("diff", self.write("g", graph(nodes)), *plans, *GPUS, *flags, status=1)

    def assert_one_cause(self, report, code, saying):
        self.assertEqual([cause["code"] for cause in report["causes"]], [code])
        self.assertIn(saying, report["causes"][0]["message"])
        self.assertEqual(report["causes"][0]["node_count"], len(report["moved"]))


class Causes(DiffTest):
    def test_a_graph_does_not_differ_from_itself(self):
        for path in (TOWERS, TESTDATA / "control_flow", TESTDATA / "ten_nodes.json"):
            with self.subTest(path.name):
                report = self.report("diff", path, path, "--gpus", 2)
                for key in ("moved", "added", "removed", "renamed", "variables_changed"):
                    self.assertEqual(report[key], [])

    def test_a_scope_that_drags_many_nodes_is_one_entry(self):
        names = [f"block/dense_{index}" for index in range(100)]
        scope = {"match": {"scope": "block"}, "device": "/gpu:1"}
        report = self.plans(layers(*names), {}, {"scopes": [scope]})
        self.assert_one_cause(report, "scope", "b.json:1: scopes[0] is new")
        self.assertEqual(report["causes"][0]["rule"], scope)
        # The restore ops follow their variables, and the input its consumer.
        folds = {each["scope"]: each["node_count"] for each in report["causes"][0]["scopes"]}
        self.assertEqual(folds, {"block/*": 500, "save/*": 100, "x": 1})
        moved = report["moved"][0]
        self.assertEqual((moved["from"], moved["to"]), (HOST + "GPU:0", HOST + "GPU:1"))

    def test_a_rule_that_is_gone_is_named_in_the_old_plan(self):
        outer, inner = {"device": "/gpu:0"}, {"match": {"scope": "b"}, "device": "/gpu:1"}
        report = self.plans(
            layers("a", "b"), {"scopes": [outer, inner]}, {"scopes": [outer]}, "--soft"
        )
        self.assert_one_cause(report, "scope", "a.json:1: scopes[1] is gone")

    def test_clearing_rules(self):
        report = self.plans(layers("a", "b", devices=TWO), {}, {"clear_devices": True})
        self.assert_one_cause(report, "clearing_rule", "clear_devices is new")
        tied = [feed("x", [4], device="/gpu:1"), node("y", "Relu", "x", near="x")]
        report = self.plans(tied, {}, {"clear_colocation": True})
        self.assert_one_cause(report, "clearing_rule", "clear_colocation is new")

    def test_causes_are_sorted_by_bytes(self):
        nodes = [variable("small", [10]), variable("large", [1000]), variable("middle", [100])]
        scopes = [{"match": {"name": each["name"]}, "device": "/gpu:1"} for each in nodes]
        report = self.plans(nodes, {}, {"scopes": scopes})
        self.assertEqual([cause["bytes"] for cause in report["causes"]], [4000, 400, 40])

    def test_a_colocation_rule_and_what_then_holds_its_group(self):
        nodes = [feed("x", [4], device="/gpu:1"), node("y", "Relu", "x"), *summary("s", "y")]
        rule = {"match": {"name": "y"}, "with": "s"}
        report = self.plans(nodes, {}, {"colocate": [rule]})
        self.assert_one_cause(report, "colocation_rule", "colocate[0] is new")
        self.assertIn("HistogramSummary has no GPU kernel", report["causes"][0]["note"])

    def test_a_colocation_in_the_file(self):
        start = feed("x", [4], device="/gpu:1")
        free, tied = node("y", "Relu", "x"), node("y", "Relu", "x", near="x")
        self.assert_one_cause(self.diff([start, free], [start, tied]), "colocation", "now")
        self.assert_one_cause(self.diff([start, tied], [start, free]), "colocation", "no longer")

    def test_many_new_colocations_are_one_entry(self):
        def gradients(is_tied):
            ops = [feed(f"x{i}", [4], device="/gpu:1") for i in range(9)]
            near = [each["name"] if is_tied else None for each in ops]
            return ops + [node(f"g{i}", "Neg", f"x{i}", near=near[i]) for i in range(9)]

        report = self.diff(gradients(False), gradients(True))
        self.assert_one_cause(report, "colocation", "8 other nodes")

    def test_a_setter_that_is_as_it_was_is_not_blamed(self):
        nodes = [variable(name, [4]) for name in "abcd"]
        setter, hidden = {"replica_setter": {}}, {"match": {"name": "a"}, "device": None}
        clusters = [
            self.write(f"c{n}", {"jobs": {"ps": {"tasks": n}, "worker": {"gpus": 1}}})
            for n in (2, 3)
        ]
        start = [
            "diff",
            self.write("g", graph(nodes)),
            "--plan",
            self.write("p", {"scopes": [setter]}),
        ]
        start += ["--cluster", clusters[0]]
        plan = self.write("q", {"scopes": [setter, hidden]})
        self.assert_one_cause(
            self.report(*start, "--new-plan", plan, status=1), "scope", "scopes[1] is new"
        )
        self.assert_one_cause(
            self.report(*start, "--new-cluster", clusters[1], status=1), "cluster", ""
        )

    def test_a_reference_edge(self):
        both = [variable("a", [4], device="/gpu:0"), variable("b", [4], device="/gpu:1")]
        old, new = ([*both, feed("x", [4]), node("set", "Assign", v, "x")] for v in "ab")
        self.assert_one_cause(self.diff(old, new), "reference", "now ties them to 'b'")

    def test_a_request_in_the_file(self):
        report = self.diff(layers("a", "b"), layers("a", "b", devices=["/gpu:1"]))
        self.assert_one_cause(report, "request", "from none to /device:GPU:1")

    def test_a_lost_kernel_takes_its_input_along(self):
        old, new = ([feed("x", [4], t), node("y", "Square", "x")] for t in ("float32", "uint8"))
        new[1]["op"] = old[1]["op"] = "Cumsum"
        for nodes in (old, new):
            nodes[1]["input"].append("axis")
            nodes.append(node("axis", "Const", value=0))
        self.assert_one_cause(self.diff(old, new), "lost_kernel", "Cumsum (T=uint8")
        self.assert_one_cause(self.diff(new, old), "gained_kernel", "Cumsum (T=uint8")

    def test_a_new_node_that_holds_a_variable_on_the_cpu(self):
        old = [variable("v", [], "int64"), node("read", "Identity", "v", near="v")]
        new = [*old, node("count", "CountUpTo", "v", limit=3)]
        report = self.diff(old, new)
        self.assert_one_cause(report, "added_node", "CountUpTo 'count', which has no GPU kernel")
        self.assertEqual(report["added"], ["count"])
        self.assert_one_cause(self.diff(new, old), "removed_node", "no longer")

    def test_another_cluster_or_release(self):
        name = self.write("g", graph(layers("a", "b", devices=TWO)))
        report = self.report("diff", name, "--old-gpus", 2, "--new-gpus", 1, "--soft", status=1)
        self.assert_one_cause(report, "cluster", "other devices")
        nodes = [*summary("s", "x"), feed("x", [4]), node("text", "Identity", "s")]
        nodes += [node("n", "StringLength", "text"), node("same", "Identity", "n")]
        name = self.write("g", graph(nodes, node("out", "Neg", "same")))
        report = self.report("diff", name, "--gpus", 1, "--old-tensorflow", "2.14", status=1)
        self.assert_one_cause(report, "release", "2.22")

    def test_what_can_no_longer_be_placed_fails_every_gate(self):
        old, new = layers("a"), layers("a", devices=["/gpu:7"])
        report = self.diff(old, new, "--fail-on", "checkpoint")
        self.assert_one_cause(report, "unplaced", "/device:GPU:7")
        self.assertIsNone(report["moved"][0]["to"])
        self.assertEqual({each["after"] for each in report["memory"]}, {None})
        self.diff(old, new, "--fail-on", "never", status=0)
        report = self.diff(old, old + summary("s", "out", device="/gpu:0"), "--fail-on", "move")
        self.assertEqual(report["findings"][0]["rule"], "new_error")
        report = self.diff(new, [*new, feed("more", [4], device="/gpu:7")], "--fail-on", "move")
        self.assertEqual(report["findings"][0]["nodes"], ["more"])

    def test_passing_a_budget_is_a_new_error(self):
        small, large, larger = ([feed("x", [size])] for size in (100, 1000, 2000))
        both = [*large, feed("y", [1000], device="/gpu:1")]
        gate = ["--budget", "2KiB", "--reserve", 0, "--fail-on", "move"]
        for old, new, failures in (
            (small, large, ["new_error"]),
            (large, larger, ["further_over_budget"]),
            (larger, large, []),
            (large, both, ["new_error"]),
            (small, [feed("x", [4, None])], ["new_error"]),
        ):
            findings = self.diff(old, new, *gate, status=len(failures))["findings"]
            self.assertEqual([f["rule"] for f in findings if f["severity"] == "error"], failures)
        saved = self.write("saved", self.report("place", "old.json", *GPUS))
        self.report("diff", saved, "old.json", *GPUS, "--budget", "100", status=1)
        self.assert_refused("diff", "old.json", saved, "--budget", "100", saying="is no graph")

    def test_a_tower_that_moves_reads_in_under_25_lines(self):
        match = {"scope": "model/tower_1", "not": {"name": "*/loss*"}}
        plan = {"colocate": [{"match": match, "with": "model/tower_0/convolution"}]}
        flags = [*GPUS, "--soft", "--tensorflow", "2.14", "--new-plan", self.write("p.json", plan)]
        towers = MODELS / "pinned_towers.meta.gz"
        done = self.run_program("diff", towers, *flags, status=1)
        self.assertLess(len((done.stdout + done.stderr).splitlines()), 25)
        self.assertEqual(done.stdout.count("the colocation rule at p.json:1: colocate[0]"), 1)
        self.run_program("convert", towers, "towers.json")
        nodes = json.loads((self.folder / "towers.json").read_text())["graphDef"]["node"]
        tower = [each["name"] for each in nodes if each["name"].startswith("model/tower_1/")]
        moved = sum("/loss" not in name for name in tower)
        self.assertGreater(moved, 100)
        self.assertRegex(done.stdout, rf"GPU:1 +GPU:0 +{moved} .* model/tower_1/\*")


class Matching(DiffTest):
    def assert_only_renamed(self, report):
        self.assertEqual([report[key] for key in ("moved", "added", "removed")], [[], [], []])
        return {each["from"]: each["to"] for each in report["renamed"]}

    def test_layers_that_take_each_others_numbers(self):
        old = layers("dense_8", "dense_9", "dense_10", devices=TWO)
        new = layers("dense_9", "dense_10", "dense_11", devices=TWO)
        renamed = self.assert_only_renamed(self.diff(old, new))
        self.assertEqual(renamed["dense_9/MatMul"], "dense_10/MatMul")
        self.assertEqual(renamed["dense_9/kernel/start"], "dense_10/kernel/start")

    def test_another_scope_beside_a_real_change(self):
        old = layers("a", "b", "c", devices=TWO)
        new = layers("z/a", "y/b", "x1/c", devices=TWO) + [node("extra", "Tanh", "out")]
        report = self.diff(old, new)
        self.assertEqual((report["moved"], report["added"], report["removed"]), ([], ["extra"], []))

    def test_one_more_variable_does_not_move_the_savers_nodes(self):
        old, new = layers("b", "c", devices=TWO), layers("b", "c", "a", devices=TWO)
        report = self.diff(old, new)
        self.assertEqual((report["moved"], report["removed"]), ([], []))
        self.assertIn("save/Assign_0", report["added"])
        self.assertEqual([each["name"] for each in report["variables_changed"]], ["a/kernel"])

    def test_a_renamed_node_that_moves_is_a_move(self):
        report = self.diff(layers("dense_1"), layers("dense_7", devices=["/gpu:1"]))
        self.assertIn("dense_7/MatMul", [each["name"] for each in report["moved"]])
        self.assertEqual(report["added"], [])

    def test_renaming_alone_is_no_difference(self):
        old, new = ([feed("x", [4]), node(name, "Relu", "x")] for name in ("Relu_1", "s/Relu_7"))
        self.assertEqual(
            self.assert_only_renamed(self.diff(old, new, status=0)), {"Relu_1": "s/Relu_7"}
        )
        self.diff(old, new, "--fail-on", "rename")

    def test_other_nodes_are_not_taken_for_renamed_ones(self):
        old = [feed("x", [4]), node("a", "Relu", "x"), node("wait", "NoOp"), node("k", "Abs", "x")]
        new = [feed("x", [4]), node("b", "Tanh", "x"), node("stop", "NoOp"), node("k", "Neg", "x")]
        report = self.diff(old, new)
        self.assertEqual((report["added"], report["removed"]), (["b", "stop"], ["a", "wait"]))
        self.assertEqual(report["op_changed"], [{"name": "k", "from": "Abs", "to": "Neg"}])


class Checkpoints(DiffTest):
    def changes(self, old, new, status=1):
        report = self.diff(old, new, "--fail-on", "checkpoint", status=status)
        return {each["name"]: each["changes"] for each in report["variables_changed"]}

    def test_each_kind_of_change(self):
        old = [
            variable("gone", [2]),
            variable("wide", [3]),
            variable("half", [4]),
            variable("n_1", [5]),
        ]
        new = [variable("new", [6]), variable("wide", [7]), variable("half", [4], "float16")]
        self.assertEqual(
            self.changes(old, [*new, variable("n_2", [5])]),
            {
                "gone": ["removed"],
                "new": ["added"],
                "wide": ["shape"],
                "half": ["dtype"],
                "n_2": ["key"],
            },
        )

    def test_the_savers_key_counts_and_not_the_name(self):
        def saved(name, key):
            return [variable(name, [2]), *saver({name: key})]

        self.assertEqual(self.changes(saved("w_1", "k"), saved("w_2", "k"), status=0), {})
        self.assertEqual(self.changes(saved("w", "k"), saved("w", "other")), {"w": ["key"]})

    def test_other_partitions_are_listed_but_restore(self):
        def table(rows, parts):
            names = [f"t/part_{index}" for index in range(parts)]
            slices = [f"{rows} {index * rows // parts},{rows // parts}" for index in range(parts)]
            return [variable(name, [rows // parts]) for name in names] + saver(
                dict.fromkeys(names, "t"), slices
            )

        self.assertEqual(len(self.changes(table(8, 2), table(8, 4), status=0)), 4)
        self.changes([variable("t", [8])], table(8, 2), status=0)
        self.changes(table(8, 2), table(16, 4))

    def test_a_warm_start_does_not_change_the_keys(self):
        def saving(name, keys):
            nodes = [node(f"{name}/keys", "Const", value=list(keys.values()))]
            return [*nodes, node(name, "Save", "file", f"{name}/keys", *keys)]

        start = [variable("a", [2]), variable("b", [2]), node("file", "Const", value="model")]
        whole = saving("whole", {"a": "a", "b": "b"})
        self.assertEqual(
            self.changes(start + whole, start + saving("warm", {"a": "old/a"}) + whole, status=0),
            {},
        )

    def test_a_saved_model_has_the_keys_of_its_objects(self):
        entries = self.report("place", TESTDATA / "control_flow")["checkpoint"]
        self.assertTrue(entries)
        for entry in entries:
            self.assertTrue(entry["key"].endswith("/.ATTRIBUTES/VARIABLE_VALUE"), entry)


class Gates(DiffTest):
    def test_kinds_of_move(self):
        old = layers("a")
        for device, to_cpu in (("/gpu:1", 0), ("/cpu:0", 1)):
            new = layers("a", devices=[device])
            self.diff(old, new, "--fail-on", "move")
            self.diff(old, new, "--fail-on", "gpu-to-cpu", status=to_cpu)
            self.diff(old, new, "--fail-on", "checkpoint,nodes", status=0)
        self.diff(new, old, "--fail-on", "gpu-to-cpu", status=0)

    def test_memory_and_traffic(self):
        def sent(size):
            return [
                feed("x", [size], device="/cpu:0"),
                node("y", "Shape", "r"),
                node("r", "Relu", "x"),
            ]

        old, new = sent(1000), sent(1100)
        report = self.diff(old, new)
        host = next(each for each in report["memory"] if each["device"] == HOST + "CPU:0")
        self.assertEqual(host["change"], 400)
        self.assertEqual([(t["before"], t["after"]) for t in report["transfers"]], [(4000, 4400)])
        for gate, status in (
            ("memory", 1),
            ("memory=9%", 1),
            ("memory=10%", 0),
            ("memory=399", 1),
            ("memory=1KiB", 0),
            ("memory=1%,memory=1KiB", 0),
            ("traffic=5%", 1),
            ("traffic=400B", 0),
        ):
            with self.subTest(gate):
                self.diff(old, new, "--fail-on", gate, status=status)
        self.diff(new, old, "--fail-on", "memory", status=0)

    def test_unknown_memory_passes_only_if_it_is_the_same(self):
        old, new = (self.write(f"g{n}", graph(feed("x", [None, n]))) for n in (4, 8))
        gate = ["--gpus", 1, "--fail-on", "memory=5%"]
        self.report("diff", old, old, *gate)
        findings = self.report("diff", old, new, *gate, status=1)["findings"]
        self.assertIn(
            ("memory_unknown", "add --batch N"), [(f["rule"], f["fix"]) for f in findings]
        )

        def joined(times):
            parts = [feed("x", [None, 4]), node("axis", "Const", value=0)]
            return self.write(
                f"j{times}", graph(parts, node("c", "ConcatV2", *["x"] * times, "axis"))
            )

        self.report("diff", joined(2), joined(9), *gate, status=1)
        self.run_program("audit", old, "--gpus", 1, "--no-replay", "-o", "out")
        self.report("diff", "out/report.json", new, *gate, status=1)

    def test_every_signature_counts(self):
        def served(size):
            nodes = [
                feed("a", [4]),
                node("small", "Neg", "a"),
                feed("b", [size]),
                node("large", "Neg", "b"),
            ]
            outputs = {"serving_default": "small:0", "save": "large:0"}
            signatures = {key: {"outputs": {"y": {"name": name}}} for key, name in outputs.items()}
            return self.write(f"s{size}", {"graphDef": graph(nodes), "signatureDef": signatures})

        gate = ["--gpus", 1, "--fail-on", "memory"]
        self.report("diff", served(100), served(200), *gate, status=1)
        self.run_program("audit", "s100", "--gpus", 1, "--no-replay", "-o", "all")
        self.report("diff", "all/report.json", "s100", *gate)
        self.report("diff", "all/report.json", "s200", *gate, status=1)
        self.run_program(
            "audit", "s200", "--gpus", 1, "--no-replay", "--signature", "save", "-o", "one"
        )
        (finding,) = self.report("diff", "one/report.json", "s200", *gate, status=1)["findings"]
        self.assertEqual(finding["rule"], "memory_unknown")

    def test_bad_usage(self):
        self.assert_refused("diff", TOWERS, saying="only one side")
        self.assert_refused("diff", TOWERS, TOWERS, TOWERS, saying="two sides")
        self.assert_refused("diff", TOWERS, TOWERS, "--fail-on", "moves", saying="'move'")
        self.assert_refused("diff", TOWERS, TOWERS, "--fail-on", "move=3", saying="move=3")
        self.assert_refused("diff", TOWERS, TOWERS, "--fail-on", "memory=x%", saying="percentage")
        self.assert_refused("diff", TOWERS, "missing.pb", saying="missing.pb: no such file")
        self.assert_refused(
            "diff", TOWERS, self.write("t", "some text"), saying="or a log with lines"
        )

"""Each rule fires on one graph, and stays quiet on its near twin."""

import json
import re

from harness import MODELS, ROOT, TESTDATA, TOWERS, CommandTest, own_graphs, published_graphs
from nodes import feed, graph, initializer, layers, node, saver, summary, variable

BIG = [1024, 1024]


def matmul(name, dtype="float32", shape=BIG, **more):
    start = feed(f"{name}/x", shape, dtype)
    return [start, node(name, "MatMul", start["name"], start["name"], **more)]


class CheckTest(CommandTest):
    def check(self, content, *flags, rules=None):
        content = content if isinstance(content, dict) else graph(content)
        flags = flags if {"--gpus", "--cluster"} & set(flags) else ("--gpus", 1, *flags)
        if rules is not None:
            flags += ("--rules", self.write("rules.json", rules))
        name = self.write("g", content)
        return self.report("check", name, "--tensorflow", "2.14", "--fail-on", "never", *flags)

    def findings(self, rule, *arguments, **options):
        return [
            each for each in self.check(*arguments, **options)["findings"] if each["rule"] == rule
        ]

    def fires(self, rule, severity, *arguments, on=None, saying="", **options):
        (finding,) = self.findings(rule, *arguments, **options)
        self.assertEqual(finding["severity"], severity)
        self.assertIn(saying, finding["message"])
        self.assertTrue(finding["fix"])
        if on is not None:
            self.assertEqual(finding["nodes"][: len(on)], on)
        return finding

    def quiet(self, rule, *arguments, **options):
        self.assertEqual(self.findings(rule, *arguments, **options), [])


class BuiltInRules(CheckTest):
    def test_a_sound_graph_has_no_findings_and_every_rule_is_documented(self):
        report = self.check(layers("a", "b"), "--batch", 8)
        self.assertEqual(report["findings"], [])
        page = (ROOT / "docs/reference/rules.md").read_text()
        documented = re.findall(r"^\| `(\w+)` \| (error|warning|note)", page, re.MULTILINE)
        self.assertEqual(documented, [(each["rule"], each["severity"]) for each in report["rules"]])

    def test_cannot_be_placed(self):
        nodes = [feed("x", [4], device="/gpu:1")]
        self.fires("cannot_be_placed", "error", nodes, on=["x"])
        self.quiet("cannot_be_placed", nodes, "--gpus", 2)

    def test_invalid_node(self):
        def added(dtype, shape):
            return [feed("a", [4]), feed("b", shape, dtype), node("c", "AddV2", "a", "b")]

        self.fires("invalid_node", "error", added("int64", [4]), on=["c"])
        self.fires("invalid_node", "error", added("float32", [5]), on=["c"])
        self.quiet("invalid_node", added("float32", [4]))
        # As in the graph of a tf.function, where a variable's handle is fed.
        read = [
            feed("handle", [], "resource"),
            node("w", "ReadVariableOp", "handle", dtype="float32"),
        ]
        self.quiet("invalid_node", [*read, node("m", "MatMul", "w", "w")])

    def test_needs_soft_placement(self):
        nodes = [feed("x", [4], device="/gpu:1")]
        self.fires("needs_soft_placement", "warning", nodes, "--soft", on=["x"])
        self.fires("needs_soft_placement", "warning", nodes, on=["x"])
        self.quiet("needs_soft_placement", nodes, "--gpus", 2, "--soft")
        self.quiet("needs_soft_placement", [feed("x", [4], device="/job:other")])

    def test_over_budget(self):
        self.fires("over_budget", "error", matmul("m"), "--budget", "GPU=5MiB", saying="too much")
        self.quiet("over_budget", matmul("m"), "--budget", "GPU=16GiB")
        self.fires("over_budget", "error", layers("a"), "--budget", "1GiB", saying="cannot tell")

    def test_what_was_not_judged_is_said(self):
        def checked(nodes):
            return {each["rule"]: each["checked"] for each in self.check(nodes)["rules"]}

        self.assertEqual(checked(matmul("m"))["over_budget"], "not")
        self.assertEqual(checked(matmul("m"))["heavy_work_on_cpu"], "fully")
        self.assertEqual(checked(layers("a"))["heavy_work_on_cpu"], "partly")
        self.assertEqual(checked(matmul("m", device="/gpu:5"))["ps_imbalance"], "not")

    def test_heavy_work_on_cpu(self):
        rule = "heavy_work_on_cpu"
        self.fires(rule, "warning", matmul("m", "int64"), on=["m"], saying="MatMul (T=int64)")
        self.fires(rule, "warning", matmul("m", "int64", [None, None]), saying="1 of the step's 1")
        self.quiet(rule, matmul("m"))
        self.quiet(rule, matmul("m", "int64", device="/cpu:0"))
        self.quiet(rule, matmul("m", "int64"), "--gpus", 0)
        self.quiet(rule, matmul("m", "int64", [8, 8]))
        mostly_gpu = matmul("m", "int64", [256, 256]) + matmul("n", shape=[4096, 4096])
        self.quiet(rule, mostly_gpu)
        self.fires(rule, "warning", mostly_gpu, rules={"rules": {rule: {"min_share": 0}}})

    def test_one_gpu_by_default(self):
        rule = "one_gpu_by_default"
        self.fires(rule, "warning", matmul("m"), "--gpus", 2, on=["m"], saying="GPU:1 has none")
        self.quiet(rule, matmul("m"), "--gpus", 1)
        self.quiet(rule, matmul("m", device="/gpu:0"), "--gpus", 2)
        self.quiet(rule, matmul("m") + matmul("n", device="/gpu:1"), "--gpus", 2)
        # Each worker builds its own graph, and uses its own GPU.
        cluster = {"jobs": {"worker": {"tasks": 2, "gpus": 1}}}
        self.fires(rule, "warning", matmul("m"), "--cluster", self.write("c", cluster))
        cluster["local"] = "/job:worker/task:1"
        self.quiet(rule, matmul("m"), "--cluster", self.write("c", cluster))

    def test_request_overridden(self):
        def assigned(device):
            start = [variable("v", [4], device="/cpu:0"), feed("x", [4])]
            return [*start, node("set", "Assign", "v", "x", device=device)]

        self.fires("request_overridden", "warning", assigned("/gpu:0"), on=["set"], saying="'v'")
        self.quiet("request_overridden", assigned("/cpu:0"))
        self.quiet("request_overridden", assigned(""))

    def test_summary_or_saver_on_gpu(self):
        rule, start = "summary_or_saver_on_gpu", [feed("x", [4])]
        self.fires(rule, "warning", start + summary("s", "x", device="/gpu:0"), "--soft", on=["s"])
        self.quiet(rule, start + summary("s", "x"))
        plan = self.write("p", {"scopes": [{"device": "/gpu:0"}]})
        self.fires(rule, "warning", layers("a"), "--soft", "--plan", plan, on=["save/RestoreV2"])

    def test_ps_imbalance(self):
        def served(size):
            first = variable("a", [1000], device="/job:ps/task:0")
            return [first, variable("b", [size], device="/job:ps/task:1")]

        cluster = "--cluster", self.write("c", {"jobs": {"ps": {"tasks": 2}}})
        self.fires("ps_imbalance", "warning", served(9000), *cluster, on=["b"])
        self.quiet("ps_imbalance", served(1100), *cluster)

    def test_round_trip(self):
        def detour(shape=BIG, last="/gpu:0"):
            return [
                feed("x", shape),
                node("a", "Relu", "x"),
                node("away", "Tanh", "a", device="/cpu:0"),
                node("still", "Neg", "away", device="/cpu:0"),
                node("back", "Relu", "still", device=last),
            ]

        self.fires("round_trip", "warning", detour(), on=["away"], saying="4.0 MiB from 'a'")
        self.quiet("round_trip", detour(last="/cpu:0"))
        self.quiet("round_trip", detour([16]))
        in_python = detour()
        in_python[2] = node("away", "PyFunc", "a", token="f", Tout=["float32"])
        self.fires("round_trip", "warning", in_python, on=["away"], saying="unknown size")
        self.fires(
            "round_trip",
            "warning",
            detour([16]),
            rules={"rules": {"round_trip": {"min_bytes": 64}}},
        )
        weights = [variable("w", BIG, device="/cpu:0"), node("new", "Neg", "w")]
        self.quiet("round_trip", [*weights, node("set", "Assign", "w", "new")])

    def test_kernel_refuses(self):
        def convolved(layout):
            attrs = {"strides": [1, 1, 1, 1], "padding": "SAME", "data_format": layout}
            start = [feed("x", [1, 3, 3, 3]), feed("w", [1, 1, 3, 3])]
            return [*start, node("conv", "Conv2D", "x", "w", **attrs)]

        self.fires("kernel_refuses", "error", convolved("NCHW"), "--gpus", 0, on=["conv"])
        self.fires("kernel_refuses", "warning", convolved("NCHW"), "--gpus", 0, "--fetch", "x")
        branched = [*convolved("NCHW"), feed("on", [], "bool"), node("if", "Switch", "x", "on")]
        branched[2]["input"][0] = "if:1"
        self.fires("kernel_refuses", "warning", branched, "--gpus", 0, saying="branch")
        self.quiet("kernel_refuses", convolved("NCHW"), "--gpus", 1)
        self.quiet("kernel_refuses", convolved("NHWC"), "--gpus", 0)
        for cluster, findings in (("cluster_0", 0), ("", 1)):
            marked = convolved("NCHW")
            marked[2]["attr"] |= node("n", "NoOp", _xla_compile_id=cluster)["attr"]
            self.assertEqual(len(self.findings("kernel_refuses", marked, "--gpus", 0)), findings)

    def test_unknown_op(self):
        self.fires("unknown_op", "error", [node("n", "GlobalIterId")], saying="TensorFlow 2.22")
        self.quiet("unknown_op", [node("n", "GlobalIterId")], "--tensorflow", "2.22")
        self.fires("unknown_op", "warning", [node("n", "HorovodSize")], on=["n"], saying="Horovod")

    def test_unknown_attribute(self):
        rule = "unknown_attribute"
        self.fires(rule, "note", matmul("m", grad_a=False), on=["m"], saying="only its default")
        self.fires(rule, "warning", matmul("m", grad_a=True), saying="not the default")
        misspelt = self.fires(
            rule, "warning", matmul("m", transpose_aa={"b": True}), saying="not known"
        )
        self.assertIn("transpose_a", misspelt["fix"])
        self.quiet(rule, matmul("m", grad_a=True), "--tensorflow", "2.22")
        self.quiet(rule, matmul("m", _hint=1))
        padded = [
            feed("x", [4]),
            feed("p", [1, 2], "int32"),
            node("y", "MirrorPad", "x", "p", mode={"s": "RURHRQ=="}),
        ]
        self.fires(rule, "error", padded, saying="cannot be 'EDGE'")

    def test_what_lies_in_functions(self):
        def mapped(name, op="NoOp"):
            body = {"signature": {"name": "f"}, "nodeDef": [{"name": "inner", "op": op}]}
            attrs = {"output_types": ["int64"], "output_shapes": [[]]}
            once = node(
                "data", "OneShotIterator", dataset_factory={"func": {"name": name}}, **attrs
            )
            return graph(once, library={"function": [body]})

        self.fires("missing_function", "error", mapped("g"), on=["data"], saying="'g'")
        self.fires("missing_function", "error", mapped("f", "__inference_h_1"), on=["data"])
        self.quiet("missing_function", mapped("f"))
        self.fires("unknown_op", "error", mapped("f", "GlobalIterId"), saying="the function 'f'")
        self.quiet("unknown_op", mapped("g", "GlobalIterId"))
        call = node("call", "PartitionedCall", f={"func": {"name": "g"}}, Tin=[], Tout=[])
        self.fires("missing_function", "error", [call], on=["call"])
        self.fires("missing_function", "error", [node("n", "Swish_MJzXhAuQ5gk")], on=["n"])
        self.quiet("missing_function", [node("n", "My_Convolution")])

    def test_dangling_colocation(self):
        self.fires("dangling_colocation", "error", [feed("x", [4], near="y")], on=["x"])
        self.quiet("dangling_colocation", [feed("x", [4], near="y"), feed("y", [4])])

    def test_uninitialized_variable(self):
        self.fires("uninitialized_variable", "warning", [variable("v", [4])], on=["v"])
        self.quiet("uninitialized_variable", [variable("v", [4]), *initializer("v", [4])])

    def test_a_variable_that_the_init_op_leaves_out(self):
        rule = "uninitialized_variable"
        a, b = ([variable(name, [4]), *initializer(name, [4])] for name in "ab")
        partial = [node("init", "NoOp", "^a/Assign")]
        self.fires(rule, "warning", a + partial + b, on=["b"], saying="'init'")
        self.fires(rule, "warning", a + b + partial, on=["b"])
        self.fires(rule, "warning", a + partial + b + saver({"a": None, "b": None}), on=["b"])
        self.quiet(rule, a + b + partial + saver({"b": None}))
        self.quiet(rule, [*a, *b, node("init", "NoOp", "^a/Assign", "^b/Assign")])
        listed = {"variables": {"nodeList": {"value": ["a:0"]}}}
        self.quiet(rule, {"graphDef": graph(a + b + partial), "collectionDef": listed})

    def test_large_file(self):
        def header(number, size):
            out = [number << 3 | 2]
            for shift in range(0, 35, 7):
                out.append(size >> shift & 127 | (128 if shift < 28 else 0))
            return bytes(out)

        self.run_program("convert", self.write("g", graph(feed("x", [4]))), "g.pb")
        small = (self.folder / "g.pb").read_bytes()
        for size, severities in ((1 << 30, []), (1700 << 20, ["warning"]), (1 << 31, ["error"])):
            # A field that nobody reads, as a hole in the file.
            with open(self.folder / "big.pb", "wb") as big:
                big.write(small + header(15, size))
                big.truncate(big.tell() + size)
            findings = self.report("check", "big.pb", "--gpus", 0, "--fail-on", "never")["findings"]
            self.assertEqual(
                [(e["rule"], e["severity"]) for e in findings],
                [("large_file", s) for s in severities],
            )

    def test_the_errors_in_real_graphs_are_those_that_are_true(self):
        self.run_program("convert", MODELS / "mlp.meta.gz", "mlp.pbtxt")
        text = (self.folder / "mlp.pbtxt").read_text()
        # An op of tf.contrib, which TensorFlow 2 cannot load.
        contrib = self.write(
            "contrib.pbtxt", text.replace('op: "Relu"', 'op: "ImageProjectiveTransform"')
        )
        graphs = own_graphs() | published_graphs()
        graphs |= {"contrib": contrib, "op_sampler": TESTDATA / "op_sampler.pb.gz"}
        expected = {
            "contrib": {"unknown_op"},
            # It pools across channels, which only the CPU kernel does.
            "op_sampler": {"kernel_refuses"},
            "bert-base-train": {"unknown_op"},
            "tensorboard-handwritten": {"cannot_be_placed", "invalid_node"},
            "tensorboard-xla-placed": {"invalid_node"},
        }
        for name, path in graphs.items():
            with self.subTest(name):
                flags = ["--soft", "--tensorflow", "2.14", "--fail-on", "never"]
                findings = self.report("check", path, *flags)["findings"]
                errors = {each["rule"] for each in findings if each["severity"] == "error"}
                self.assertEqual(errors, expected.get(name, set()))


class RulesFiles(CheckTest):
    UNSET = [variable("a", [4]), variable("b", [4])]

    def test_severities_decide_the_exit_status(self):
        start = ["check", self.write("g", graph(self.UNSET)), "--gpus", 1]
        self.run_program(*start)
        self.run_program(*start, "--fail-on", "warning", status=1)
        for level, status in (("error", 1), ("note", 0), ("off", 0)):
            rules = self.write("r", {"rules": {"uninitialized_variable": level}})
            self.run_program(*start, "--rules", rules, status=status)
        self.run_program(*start, "--rules", rules, "--fail-on", "note")

    def test_ignored_nodes(self):
        def ignoring(name):
            return {"rules": {"uninitialized_variable": {"ignore": {"name": name}}}}

        self.fires("uninitialized_variable", "warning", self.UNSET, rules=ignoring("a"), on=["b"])
        self.quiet("uninitialized_variable", self.UNSET, rules=ignoring("*"))

    def test_rules_of_ones_own(self):
        def requiring(**keys):
            return {"require": [{"id": "mine", "match": {"op": "VariableV2"}, **keys}]}

        nodes = [variable("a", [4], device="/cpu:0"), variable("b", [4])]
        rules = requiring(on="/cpu:0", why="they are shared")
        finding = self.fires("mine", "error", nodes, rules=rules, saying="they are shared")
        self.assertEqual((finding["nodes"], finding["place"]), (["b"], "rules.json:1: require[0]"))
        self.quiet("mine", nodes, rules=requiring(on=["/cpu:0", "/device:GPU:*"]))
        self.fires(
            "mine", "note", nodes, rules=requiring(not_on="/cpu:*", severity="note"), on=["a"]
        )
        self.fires("mine", "warning", matmul("m"), rules=requiring(on="/cpu:0"), saying="no node")

    def test_mistakes_are_refused(self):
        own = {"id": "a", "match": {}, "on": "/cpu:0"}
        for content, saying in (
            ({"rules": {"round_trips": "off"}}, "did you mean 'round_trip'"),
            ({"rules": {"round_trip": "fatal"}}, "not a severity"),
            ({"rules": {"round_trip": {"min_share": 1}}}, "unknown key 'min_share'"),
            ({"rules": {"heavy_work_on_cpu": {"min_share": 5}}}, "not a share"),
            ({"rules": [own]}, '"require"'),
            ({"require": [own, own]}, "another rule has the id"),
            ({"require": [{**own, "id": "a b"}]}, "cannot be an id"),
            ({"require": [{**own, "on": "cpu0"}]}, "not a device"),
            ({"require": [{"id": "a", "match": {}}]}, "names no device"),
            ({"scopes": []}, "--plan"),
        ):
            with self.subTest(saying):
                self.assert_refused(
                    "check", TOWERS, "--rules", self.write("r", content), saying=saying
                )
        self.assert_refused("check", TOWERS, "--fail-on", "warn", saying="not a severity")


class Baselines(CheckTest):
    def gate(self, nodes, *flags, status=0):
        name = self.write("g", graph(nodes))
        return self.report(
            "check", name, "--gpus", 1, "--fail-on", "warning", *flags, status=status
        )

    def test_only_new_findings_fail(self):
        old = [variable("a", [4]), feed("x", [4], near="gone")]
        self.write("report", self.gate(old, status=1))
        self.gate(old, "--write-baseline", "written")
        for name in ("report", "written"):
            report = self.gate(old, "--baseline", name)
            self.assertEqual((len(report["findings"]), len(report["accepted"])), (0, 2))
            report = self.gate([*old, variable("b", [4])], "--baseline", name, status=1)
            self.assertEqual([each["nodes"] for each in report["findings"]], [["b"]])
            self.assertEqual(self.gate(old[:1], "--baseline", name)["gone_from_baseline"], 1)

    def test_a_budget_is_accepted_for_its_step_device_and_excess(self):
        budget = ["--budget", "1MiB", "--reserve", 0, "--fetch", "m"]
        self.gate(matmul("m"), *budget, "--write-baseline", "b")
        self.gate(matmul("m", shape=[1000, 1000]), *budget, "--baseline", "b")
        self.gate(matmul("m", shape=[2048, 2048]), *budget, "--baseline", "b", status=1)
        self.gate(matmul("m", device="/cpu:0"), *budget, "--baseline", "b", status=1)

    def test_what_is_no_baseline(self):
        self.assert_refused("check", TOWERS, "--baseline", "nope", saying="no such file")
        self.assert_refused(
            "check", TOWERS, "--baseline", self.write("b", {}), saying="--write-baseline"
        )
        self.assert_refused("check", "b", "--write-baseline", "b", saying="b")


class SameFindings(CommandTest):
    def test_audit_finds_what_check_does(self):
        # No step of the first trains.
        nodes = [feed("x", [4], "float32"), node("y", "Neg", "x")]
        for index, path in enumerate([self.write("g", graph(nodes)), *own_graphs().values()]):
            flags = [path, "--gpus", 1, "--soft", "--format", "json"]
            checked = self.run_program("check", *flags, "--fail-on", "never").stdout
            folder = ["--no-replay", "-o", f"out{index}"]
            audited = self.run_program("audit", *flags, *folder).stdout
            self.assertEqual(json.loads(audited)["findings"], json.loads(checked)["findings"], path)

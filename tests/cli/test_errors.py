"""Each cause of failure has its code, and each remedy works when applied."""

import json

from harness import TESTDATA, CommandTest

NO_GPU = {"jobs": {"localhost": {}}}
ONE_GPU = {"jobs": {"localhost": {"gpus": 1}}}
TWO_GPUS = {"jobs": {"localhost": {"gpus": 2}}}
SERVERS = {"jobs": {"ps": {"tasks": 2}, "worker": {"gpus": 1}}}


def node(name, op, inputs=(), device="", **attrs):
    return {"name": name, "op": op, "input": list(inputs), "device": device, "attr": attrs}


def number(name, device="", value=1.0, **attrs):
    return node(name, "Const", device=device, value=value, **attrs)


def variable(name, device="", dtype="float32"):
    return node(name, "VariableV2", device=device, dtype=dtype, shape=[])


TEXT = number("text", value="a")
MOMENTUM = node("m", "ApplyMomentum", ["a", "b", "x", "x", "x"])

# (code, cause): nodes, cluster, the kinds of remedy, words of the message.
TRACED = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "call" op: "PartitionedCall" input: "x"
  attr { key: "f" value { func { name: "f" } } }
  attr { key: "Tin" value { list { type: DT_FLOAT } } }
  attr { key: "Tout" value { list { type: DT_FLOAT } } } }
library { function {
  signature {
    name: "f" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
  node_def { name: "a" op: "Neg" input: "x" device: "/device:GPU:1"
    attr { key: "T" value { type: DT_FLOAT } } }
  ret { key: "y" value: "a:y:0" } } }
"""
FAILURES = {
    ("no_kernel", "op_without_kernel"): (
        [node("n", "TPUOrdinalSelector")],
        ONE_GPU,
        [],
        "no CPU or GPU kernel",
    ),
    ("no_kernel", "dtype_without_kernel"): (
        [TEXT, node("n", "Sqrt", ["text"])],
        ONE_GPU,
        [],
        "float32|float64",
    ),
    ("no_kernel", "gpu_only_op"): (
        [number("x"), node("n", "CudnnRNN", ["x"] * 4)],
        NO_GPU,
        ["cluster"],
        "needs a GPU",
    ),
    ("no_kernel_on_device", "op_without_kernel"): (
        [number("x"), node("n", "AsString", ["x"], "/gpu:0")],
        ONE_GPU,
        ["flags", "plan"],
        "AsString has no GPU kernel",
    ),
    ("no_kernel_on_device", "dtype_without_kernel"): (
        [variable("v", "/gpu:0", "int32")],
        ONE_GPU,
        ["flags", "plan"],
        "float64|int64",
    ),
    ("no_kernel_on_device", "held_by_member"): (
        [number("x", "/gpu:0"), node("n", "AsString", ["x"], _class=["loc:@x"])],
        ONE_GPU,
        ["flags", "plan"],
        "shares a device with 'n'",
    ),
    ("no_such_device", "missing_device"): (
        [number("x", "/gpu:3"), number("y", "/gpu:7")],
        ONE_GPU,
        ["flags", "cluster", "plan"],
        "other nodes request /device:GPU:7",
    ),
    ("no_such_device", "missing_task"): (
        [number("x", "/job:ps/task:4")],
        SERVERS,
        ["cluster", "plan"],
        "--soft does not help",
    ),
    ("no_such_device", "missing_job"): (
        [number("x", "/job:wroker/replica:1")],
        SERVERS,
        ["cluster", "plan"],
        "did you mean 'worker'?",
    ),
    ("colocation_conflict", "different_requests"): (
        [number("x", "/gpu:0"), number("y", "/gpu:1", _class=["loc:@x"])],
        TWO_GPUS,
        ["flags", "plan"],
        "a colocation ties them",
    ),
    ("reference_conflict", "different_requests"): (
        [variable("a", "/job:ps/task:0"), variable("b", "/job:ps/task:1"), number("x"), MOMENTUM],
        SERVERS,
        ["plan"],
        "--soft does not help",
    ),
    ("malformed_device", None): (
        [number("x", "gpu0")],
        ONE_GPU,
        ["plan"],
        "did you mean '/device:GPU:0'?",
    ),
}

HANDLES = [node(name, "VarHandleOp", dtype="float32", shape=[9, 4]) for name in ("v", "slot")]
SERVER = "/job:ps/task:0/cpu:0"
FROM_A_CLUSTER = [variable("v", SERVER), number("x", SERVER, _class=["loc:@v"])]
# Mistakes that TensorFlow 2.14 refuses to place: nodes, cluster, flags, the error's code.
MISTAKES = {
    "a saver's op on a GPU": (
        [TEXT, number("n", value=1), node("f", "ShardedFilename", ["text", "n", "n"], "/gpu:0")],
        ONE_GPU,
        [],
        "no_kernel_on_device",
    ),
    "an int32 variable and its initializer on a GPU": (
        [
            variable("v", "/gpu:0", "int32"),
            number("n", value=1),
            node("set", "Assign", ["v", "n"], "/gpu:0", _class=["loc:@v"]),
        ],
        ONE_GPU,
        [],
        "no_kernel_on_device",
    ),
    "a GPU's op without a GPU, with soft placement": (
        [number("x"), node("n", "CudnnRNN", ["x"] * 4)],
        NO_GPU,
        ["--soft"],
        "no_kernel",
    ),
    "a lookup on a GPU, and an update with only a CPU kernel": (
        [
            *HANDLES,
            number("x"),
            number("ids", value=[1, 2]),
            node("rows", "ResourceGather", ["v", "ids"], "/gpu:0", dtype="float32"),
            node("update", "ResourceSparseApplyMomentum", ["v", "slot", "x", "rows", "ids", "x"]),
        ],
        ONE_GPU,
        [],
        "no_kernel_on_device",
    ),
    "a colocation across jobs": (
        [variable("v", "/job:ps/task:1"), number("x", "/job:worker/task:0", _class=["loc:@v"])],
        SERVERS,
        [],
        "colocation_conflict",
    ),
    "a colocation with nodes on two GPUs": (
        [
            *(number(name, f"/gpu:{index}") for index, name in enumerate("ab")),
            number("c", "/gpu:0", _class=["loc:@a", "loc:@b"]),
        ],
        TWO_GPUS,
        [],
        "colocation_conflict",
    ),
    "a graph for eight GPUs on one": (
        [number("x", "/gpu:0"), node("y", "Neg", ["x"], "/gpu:7"), node("z", "Neg", ["y"])],
        ONE_GPU,
        [],
        "no_such_device",
    ),
    "a cluster's graph on one machine": (FROM_A_CLUSTER, NO_GPU, [], "no_such_device"),
    "the same with soft placement": (FROM_A_CLUSTER, NO_GPU, ["--soft"], "no_such_device"),
}


class Errors(CommandTest):
    def place(self, graph, cluster, *flags, plan=None, status=0):
        arguments = ["--cluster", self.write("cluster.json", cluster), *flags]
        if plan:
            arguments += ["--plan", self.write("plan.json", plan)]
        return self.report("place", graph, *arguments, status=status)

    def assert_remedies_work(self, graph, cluster, flags, errors):
        """Applies the first remedy of every error at once, then the second, and so on."""
        for choice in range(max(len(error["remedies"]) for error in errors)):
            plan, more_flags, devices = {}, set(flags), cluster
            for error in errors:
                remedy = error["remedies"][min(choice, len(error["remedies"]) - 1)]
                more_flags.update(remedy.get("flags", []))
                devices = remedy.get("cluster", devices)
                for key, value in remedy.get("plan", {}).items():
                    plan.setdefault(key, []).extend(value if key == "scopes" else [value])
            self.place(graph, devices, *more_flags, plan=plan)

    def test_each_cause(self):
        for (code, cause), (nodes, cluster, kinds, words) in FAILURES.items():
            with self.subTest(code=code, cause=cause):
                graph = self.write("graph.json", {"node": nodes})
                (error,) = self.place(graph, cluster, status=1)["errors"]
                self.assertEqual((error["code"], error.get("cause")), (code, cause))
                self.assertIn(words, error["message"])
                self.assertEqual(
                    [key for remedy in error.get("remedies", []) for key in remedy], kinds
                )
                self.assertEqual("--soft" in error["fix"], "flags" in kinds)
                if kinds:
                    self.assert_remedies_work(graph, cluster, [], [error])

    def test_the_remedies_of_common_mistakes(self):
        for name, (nodes, cluster, flags, code) in MISTAKES.items():
            with self.subTest(name):
                graph = self.write("graph.json", {"node": nodes})
                flags = [*flags, "--tensorflow=2.14"]
                (error,) = self.place(graph, cluster, *flags, status=1)["errors"]
                self.assertEqual(error["code"], code)
                self.assertTrue(error["remedies"])
                self.assert_remedies_work(graph, cluster, flags, [error])

    def test_a_missing_kernel_is_not_hidden_behind_a_missing_device(self):
        nodes = [
            number("x"),
            node("n", "AsString", ["x"], "/gpu:7"),
            number("y", "gpu"),
            number("z", "/job:ps"),
        ]
        graph = self.write("graph.json", {"node": nodes})
        errors = self.place(graph, NO_GPU, status=1)["errors"]
        self.assertEqual(
            sorted(error.get("cause", "") for error in errors),
            ["", "missing_device", "missing_job", "op_without_kernel"],
        )
        self.assert_remedies_work(graph, NO_GPU, [], errors)

    def test_remedies_reach_into_functions_and_past_the_plan(self):
        traced = self.write("traced.pbtxt", TRACED)
        errors = self.place(traced, ONE_GPU, status=1)["errors"]
        self.assertEqual(errors[0]["nodes"][0], "call/a")
        self.assert_remedies_work(traced, ONE_GPU, [], errors)

        graph = self.write("graph.json", {"node": [number("x"), node("n", "AsString", ["x"])]})
        scopes = [{"device": "/gpu:0"}]
        (error,) = self.place(graph, ONE_GPU, plan={"scopes": scopes}, status=1)["errors"]
        self.assertIn("from plan.json:1: scopes[0]", error["message"])
        self.place(graph, ONE_GPU, plan={"scopes": error["remedies"][1]["plan"]["scopes"] + scopes})

    def test_a_scope_that_names_a_missing_device_is_named_in_the_fix(self):
        graph = self.write("graph.json", {"node": [number("x")]})
        plan = {"scopes": [{"device": "/job:workr"}]}
        (error,) = self.place(graph, SERVERS, plan=plan, status=1)["errors"]
        self.assertIn("name a device that exists in plan.json:1: scopes[0]", error["fix"])

    def test_the_smallest_cluster(self):
        graph = self.write("graph.json", {"node": [number("x", "/gpu:3")]})
        (error,) = self.report("place", graph, "--gpus", "1", status=1)["errors"]
        self.assertEqual(error["remedies"][1], {"flags": ["--gpus", "4"]})
        nodes = [number("x", "/job:ps/task:2"), number("y", "/job:worker/gpu:1")]
        (error,) = self.report(
            "place", self.write("graph.json", {"node": nodes}), "--gpus", "1", status=1
        )["errors"]
        jobs = {"ps": {"tasks": 3}, "worker": {"tasks": 1, "gpus": 2}}
        self.assertEqual(error["remedies"][0], {"cluster": {"jobs": jobs}})

    def test_a_conflict_shows_the_chain_between_its_requests(self):
        nodes = [
            variable("v", "/gpu:0"),
            number("x"),
            node("set", "Assign", ["v", "x"]),
            number("mid", _class=["loc:@set"]),
            number("far", "/gpu:1", _class=["loc:@mid"]),
        ]
        done = self.run_program(
            "place", self.write("graph.json", {"node": nodes}), "--gpus", "2", status=1
        )
        self.assertIn("chain: far -loc:@-> mid -loc:@-> set <-reference- v\n", done.stdout)

    def test_soft_placement_warns_of_what_it_drops_and_only_that(self):
        nodes = [
            variable("v", "/cpu:0"),
            number("x", "/gpu:5"),
            node("set", "Assign", ["v", "x"], "/gpu:0"),  # The reference edge overrides this one.
            node("n", "AsString", ["x"], "/gpu:0"),
            number("y", "/gpu:1", _class=["loc:@v"]),
            number("z", _class=["loc:@gone"]),
        ]
        warnings = self.place(self.write("graph.json", {"node": nodes}), TWO_GPUS, "--soft")[
            "warnings"
        ]
        found = {(w["code"], w.get("cause")): w["nodes"] for w in warnings}
        self.assertEqual(found.pop(("dangling_colocation", None)), ["z"])
        self.assertEqual(
            {cause: nodes for (_, cause), nodes in found.items()},
            {"missing_device": ["x"], "op_without_kernel": ["n"], "different_requests": ["y"]},
        )


class UnknownOps(CommandTest):
    def test_each_package_is_guessed_and_the_node_is_marked(self):
        packages = {
            "HorovodAllreduce": "Horovod",
            "SentencepieceTokenizeOp": "TF Text",
            "Addons>Gelu": "TF Addons",
            "TRTEngineOp": "TensorRT",
            "GatherTree": "tf.contrib",
            "ZeroOut": None,
        }
        graph = self.write(
            "graph.json",
            {"node": [number("x"), *(node(f"n{i}", op) for i, op in enumerate(packages))]},
        )
        guessed = {
            entry["op"]: entry["package"] for entry in self.report("inspect", graph)["unknown_ops"]
        }
        self.assertEqual(guessed, packages)
        report = self.report("place", graph, "--gpus", "1")
        self.assertEqual([n.get("assumed", False) for n in report["nodes"]], [False] + [True] * 6)
        self.assertEqual([w["code"] for w in report["warnings"]], ["unknown_op"] * 6)

    def test_a_catalog_adds_an_op_or_stands_alone(self):
        graph = self.write("graph.json", {"node": [number("x"), node("n", "ZeroOut", ["x"])]})
        op = {
            "inputs": [{"name": "x", "type_attr": "T"}],
            "attrs": [{"name": "T", "type": "type"}],
            "kernels": [{"device": "CPU", "where": {"T": ["float32"]}}],
        }
        whole = json.loads((TESTDATA.parent / "schemas/catalogs/tensorflow-2.14.json").read_text())
        whole["ops"]["ZeroOut"] = op
        for catalog, release in (({"ops": {"ZeroOut": op}}, "2.22"), (whole, "2.14")):
            report = self.report(
                "place", graph, "--gpus", "1", "--catalog", self.write("ops.json", catalog)
            )
            self.assertEqual((report["tensorflow"], report["warnings"]), (release, []))
            self.assertEqual(report["nodes"][1]["reason"], "no_gpu_kernel")
        wrong = self.write("wrong.json", {"ops": {"ZeroOut": {"kernels": [{"device": "gpu"}]}}})
        self.assert_refused("place", graph, "--catalog", wrong, saying="wrong.json:1: ops.ZeroOut")

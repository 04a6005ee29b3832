"""What Grappler's passes do to memory, transfers and time."""

import json

from harness import CommandTest
from nodes import feed, graph, node, variable

MIB = 1 << 20
# At a batch of 256, each of `x` and `a` has 1 MiB.
START = [feed("x", [None, 1024]), feed("w", [1024, 1024]), node("a", "MatMul", "x", "w")]
FLAGS = ("--gpus", 2, "--soft", "--batch", 256, "--fetch", "out")


def const(name, value, dtype="float32", **more):
    return node(name, "Const", value=value, dtype=dtype, **more)


def fill(name, shape, value, **more):
    return [
        const(f"{name}/shape", shape, "int32", **more),
        const(f"{name}/value", value, **more),
        node(name, "Fill", f"{name}/shape", f"{name}/value", **more),
    ]


class Optimizations(CommandTest):
    def both(self, command, *nodes, flags=FLAGS):
        """The report as the graph is written, and by default."""
        path = self.write("g.json", graph(*nodes))
        return [
            self.report(command, path, *flags, *more) for more in (("--optimizations", "none"), ())
        ]

    def mib(self, key, *nodes, flags=FLAGS):
        gpus = [
            next(each for each in report["steps"][0]["devices"] if "GPU:0" in each["device"])
            for report in self.both("memory", *nodes, flags=flags)
        ]
        return [round(gpu[key] / MIB, 2) for gpu in gpus]

    def peaks(self, *nodes):
        return self.mib("activation_peak_bytes", *START, *nodes)

    def kernels(self, *nodes, flags=FLAGS):
        reports = self.both("simulate", *nodes, flags=flags)
        return [sum(device["kernels"] for device in report["devices"]) for report in reports]

    def test_equal_nodes_run_once_also_across_stop_gradient(self):
        nodes = [
            node("stopped", "StopGradient", "a"),
            node("b", "Sub", "x", "a"),
            node("c", "Sub", "x", "stopped"),
            node("out", "MatMul", "b", "c", transpose_b=True),
        ]
        self.assertEqual(self.peaks(*nodes), [2.25, 1.25])

    def test_nodes_that_differ_or_draw_numbers_are_not_merged(self):
        size = const("size", [256, 1024], "int32")
        for b, c in [
            (node("b", "RandomUniform", "size", dtype="float32"), {}),
            (node("b", "LeakyRelu", "x", alpha=0.1), {"attr": {"alpha": 0.2}}),
            (node("b", "Relu", "x"), {"device": "/gpu:1"}),
        ]:
            with self.subTest(op=b["op"]):
                out = node("out", "MatMul", "b", "c", transpose_b=True, device="/gpu:0")
                self.assertEqual(self.peaks(size, b, {**b, "name": "c", **c}, out), [2.25, 2.25])

    def test_a_node_that_is_only_waited_for_does_not_run(self):
        unread = node("unread", "MatMul", "a", "w")
        self.assertEqual(self.peaks(unread, node("out", "Relu", "a", "^unread")), [2, 1])
        check = node("unread", "RandomShuffle", "a")
        self.assertEqual(self.kernels(*START, check, node("out", "Relu", "a", "^unread"))[1], 3)

    def test_the_gradient_of_a_sum_of_equal_shapes_holds_no_operand(self):
        def nodes(other):
            return [
                feed("y", [None, 1024]),
                node("b", "Relu", other),
                node("sum", "Add", "a", "b"),
                node("late", "MatMul", "sum", "w"),
                node("shape_a", "Shape", "a", "^late"),
                node("shape_b", "Shape", "b", "^late"),
                node("axes", "BroadcastGradientArgs", "shape_a", "shape_b"),
                node("summed", "Sum", "late", "axes"),
                node("gradient", "Reshape", "summed", "shape_a"),
                node("out", "Relu", "gradient"),
            ]

        self.assertEqual(self.peaks(*nodes("x")), [4, 2])
        # Grappler cannot tell that two inputs have one batch.
        self.assertEqual(self.peaks(*nodes("y")), [4, 4])

    def test_what_depends_on_no_input_becomes_a_constant(self):
        nodes = [*START, *fill("twos", [1024, 1024], 2.0), node("out", "MatMul", "a", "twos")]
        self.assertEqual(self.mib("constant_bytes", *nodes), [0, 4])
        self.assertEqual(self.mib("activation_peak_bytes", *nodes), [6, 2])

    def test_what_depends_on_the_batch_does_not(self):
        nodes = [*START, node("zeros", "ZerosLike", "x"), node("out", "Maximum", "a", "zeros")]
        self.assertEqual(self.mib("constant_bytes", *nodes), [0, 0])

    def test_arithmetic_that_changes_nothing_is_dropped(self):
        for op, value, kernels in [("Mul", 1.0, 2), ("Mul", 2.0, 3), ("Add", 0.0, 2)]:
            nodes = [const("c", value), node("b", op, "a", "c"), node("out", "Relu", "b")]
            self.assertEqual(self.kernels(*START, *nodes), [3, kernels])

    def test_a_matmul_reads_a_transposed_operand_in_place(self):
        nodes = [
            const("axes", [1, 0], "int32"),
            node("turned", "Transpose", "w", "axes"),
            node("b", "MatMul", "a", "turned"),
            node("out", "Relu", "b"),
        ]
        self.assertEqual(self.peaks(*nodes), [6, 2])

    def test_a_scale_is_applied_to_the_earlier_operand(self):
        nodes = [
            const("scale", 0.5),
            node("b", "MatMul", "a", "w"),
            node("c", "MatMul", "b", "w"),
            node("product", "Mul", "c", "a"),
            node("scaled", "Mul", "product", "scale"),
            node("out", "AddN", "scaled", "a", N=2),
        ]
        self.assertEqual(self.peaks(*nodes), [3, 4])

    def test_a_product_is_timed_with_a_factor_that_comes_later_in_the_file(self):
        nodes = [
            node("b", "Relu", "a"),
            node("product", "Mul", "a", "b"),
            feed("scale", []),
            node("root", "Sqrt", "scale"),
            node("scaled", "Mul", "product", "root"),
            node("out", "MatMul", "scaled", "w"),
        ]
        self.assertEqual(self.kernels(*START, *nodes, flags=(*FLAGS, "--input", "scale=")), [6, 6])

    def test_fusions_follow_the_device(self):
        def layer(window):
            return [
                feed("x", [None, 8, 8, 16]),
                feed("w", [window, window, 16, 16]),
                feed("bias", [16]),
                node("conv", "Conv2D", "x", "w", strides=[1, 1, 1, 1], padding="SAME"),
                node("biased", "BiasAdd", "conv", "bias"),
                node("out", "Relu", "biased"),
            ]

        self.assertEqual(self.kernels(*layer(3)), [3, 1])
        self.assertEqual(self.kernels(*layer(1)), [3, 3])
        self.assertEqual(self.kernels(*layer(1), flags=("--gpus", 0, *FLAGS[2:])), [3, 1])

    def test_an_image_that_a_reshape_also_reads_is_kept_in_both_layouts(self):
        def peak(card):
            nodes = [
                feed("x", [None, 32, 32, 1]),
                feed("w", [3, 3, 1, 16]),
                node("conv", "Conv2D", "x", "w", strides=[1, 1, 1, 1], padding="SAME"),
                node("flat", "Reshape", "conv", "sizes"),
                const("sizes", [-1, 16], "int32"),
                node(
                    "pool",
                    "AvgPool",
                    "conv",
                    ksize=[1, 32, 32, 1],
                    strides=[1] * 4,
                    padding="VALID",
                ),
                node("sum", "Sum", "flat", "axis"),
                const("axis", [0], "int32"),
                node("out", "Add", "pool", "sum"),
            ]
            return self.mib("activation_peak_bytes", *nodes, flags=(*FLAGS, "--gpu", card))[1]

        # From capability 8 on, float32 convolutions are fast with the channels last.
        self.assertEqual([round(peak(card)) for card in ("t4", "a100-40gb")], [32, 16])

    def test_a_merged_node_is_sent_once(self):
        on_cpu = [node(name, "Relu", "a", device="/cpu:0") for name in "bc"]
        reports = self.both("memory", *START, *on_cpu, node("out", "Mul", "b", "c"))
        sent = [
            sum(each["bytes"] for each in report["transfers"] if "CPU" in each["from"])
            for report in reports
        ]
        self.assertEqual(sent, [2 * MIB, MIB])

    def test_init_leaves_a_constant_for_each_variable_and_value(self):
        def model(*values):
            nodes = [variable("v", [512, 512]), variable("u", [512, 512])]
            for owner in "vu":
                for index, value in enumerate(values):
                    slot = f"{owner}/slot_{index}"
                    nodes += [
                        variable(slot, [512, 512], near=owner),
                        *fill(f"{slot}/start", [512, 512], value, near=owner),
                        node(f"{slot}/Assign", "Assign", slot, f"{slot}/start"),
                    ]
            assigns = [f"^{each['name']}" for each in nodes if each["op"] == "Assign"]
            return [*START, *nodes, node("init", "NoOp", *assigns), node("out", "Relu", "a")]

        self.assertEqual(self.mib("constant_bytes", *model(0.0, 0.0)), [0, 2])
        self.assertEqual(self.mib("constant_bytes", *model(0.0, 1.0)), [0, 4])

    def test_a_server_holds_what_init_leaves_once(self):
        on_server, on_worker = {"device": "/job:ps"}, {"device": "/job:worker/task:0"}
        nodes = [
            variable("v", [512, 512], **on_server),
            *fill("zeros", [512, 512], 0.0, **on_server),
            node("v/Assign", "Assign", "v", "zeros"),
            node("init", "NoOp", "^v/Assign"),
            node("out", "Relu", "v", **on_worker),
        ]
        cluster = self.write("c.json", {"jobs": {"ps": {}, "worker": {"tasks": 16}}})
        flags = ("--cluster", cluster, "--fetch", "out", "--replicate", "worker")
        server = self.both("memory", *nodes, flags=flags)[1]["devices"][0]
        self.assertEqual(server["constant_bytes"], MIB)

    def test_placement_does_not_change(self):
        nodes = [
            *START,
            node("b", "Relu", "a"),
            node("c", "Relu", "a"),
            node("out", "Mul", "b", "c"),
        ]
        written, optimized = self.both("place", *nodes)
        self.assertEqual(written["nodes"], optimized["nodes"])

    def test_an_older_report_is_compared_as_written(self):
        nodes = [node("unread", "MatMul", "a", "w"), node("out", "Relu", "a", "^unread")]
        path = self.write("g.json", graph(*START, *nodes))
        self.report("audit", path, *FLAGS, "--optimizations=none", "--no-replay", "-o", "o")
        report = json.loads((self.folder / "o" / "report.json").read_text())

        def codes():
            old = self.write("old.json", report)
            found = self.report("diff", old, path, *FLAGS, "--fail-on", "never")
            return [each["code"] for each in found["warnings"]], found["memory"]

        warnings, against_none = codes()
        self.assertNotIn("report_without_optimizations", warnings)
        del report["memory"]["optimizations"]
        warnings, against_older = codes()
        self.assertIn("report_without_optimizations", warnings)
        self.assertNotEqual(against_none, against_older)

"""The kernels of a step as it runs. TensorFlow 2.14 with oneDNN fuses the same nodes."""

import json

from harness import TESTDATA, CommandTest
from nodes import feed, graph, node

WINDOW = {"strides": [1, 1, 1, 1], "padding": "SAME"}
DENSE = [
    feed("x", [None, 16]),
    feed("w", [16, 16]),
    feed("b", [16]),
    node("product", "MatMul", "x", "w"),
    node("biased", "BiasAdd", "product", "b"),
]
LAYER = [
    [feed("x", [None, 8, 8, 4]), feed("filter", [3, 3, 4, 4]), feed("b", [4])],
    node("conv", "Conv2D", "x", "filter", **WINDOW),
    node("biased", "BiasAdd", "conv", "b"),
    node("relu", "Relu", "biased"),
    node("norm", "FusedBatchNormV3", "relu", *["b"] * 4, is_training=True),
    node("out", "Relu", "norm"),
]


def constant(name, value, dtype="float32"):
    return node(name, "Const", value=value, dtype=dtype)


GELU = [
    [constant("half", 0.5), constant("root", 1.4142135), constant("one", 1.0)],
    node("halved", "Mul", "half", "biased"),
    node("scaled", "RealDiv", "biased", "root"),
    node("erf", "Erf", "scaled"),
    node("shifted", "AddV2", "one", "erf"),
    node("out", "Mul", "halved", "shifted"),
]


class Fusions(CommandTest):
    def model(self, *nodes):
        path = self.write("model.json", graph(*nodes, node("loss", "L2Loss", "out")))
        return [path, "--batch", 2, "--gpus", 0]

    def replay(self, model, *flags):
        return self.report("replay", *model, "--backend", "cpu", "--all", *flags)

    def ops(self, *nodes, flags=()):
        report = self.replay(self.model(*nodes), *flags)
        self.assertEqual(report["skipped"], [])
        return sorted(kernel["op"] for kernel in report["kernels"] if kernel["op"] != "L2Loss")

    def test_a_bias_and_an_activation_unless_optimizations_are_off(self):
        self.assertEqual(self.ops(*LAYER), ["Conv2D+BiasAdd+Relu", "FusedBatchNormV3+Relu"])
        written = ["BiasAdd", "Conv2D", "FusedBatchNormV3", "Relu"]
        self.assertEqual(self.ops(*LAYER, flags=["--optimizations=none"]), written)

    def test_a_side_input(self):
        self.assertEqual(
            self.ops(*DENSE, node("out", "AddV2", "biased", "x")), ["MatMul+BiasAdd+AddV2"]
        )
        self.assertEqual(
            self.ops(*DENSE, node("out", "AddV2", "biased", "b")), ["AddV2", "MatMul+BiasAdd"]
        )

    def test_gelu_unless_another_node_needs_a_part_of_it(self):
        self.assertEqual(self.ops(*DENSE, *GELU), ["MatMul+BiasAdd+GeluExact"])
        for part in ("biased", "erf"):
            ops = self.ops(*DENSE, *GELU, node("other", "L2Loss", part))
            self.assertIn("MatMul+BiasAdd", ops)
            self.assertIn("Erf", ops)

    def test_swish(self):
        gate = [feed("x", [None, 16]), feed("y", [None, 16]), node("gate", "Sigmoid", "x")]
        self.assertEqual(self.ops(gate, node("out", "Mul", "x", "gate")), ["Sigmoid+Mul"])
        self.assertEqual(self.ops(gate, node("out", "Mul", "y", "gate")), ["Mul", "Sigmoid"])

    def test_a_layer_norm_of_keras_2(self):
        model = self.model(
            [feed("x", [None, 16]), feed("scale", [16]), feed("offset", [16])],
            [constant("one", 1.0), constant("zero", 0.0), constant("none", [])],
            [constant(f"at_{i}", [i], "int32") for i in range(2)],
            constant("as_image", [1, -1, 16, 1], "int32"),
            node("shape", "Shape", "x"),
            node("rows", "StridedSlice", "shape", "at_0", "at_1", "at_1", T="int32"),
            node("image", "Reshape", "x", "as_image"),
            [node("ones", "Fill", "rows", "one"), node("zeros", "Fill", "rows", "zero")],
            node(
                *("norm", "FusedBatchNormV3", "image", "ones", "zeros", "none", "none"),
                is_training=True,
                data_format="NCHW",
            ),
            node("matrix", "Reshape", "norm", "shape"),
            node("scaled", "Mul", "matrix", "scale"),
            node("out", "AddV2", "scaled", "offset"),
        )
        sizes = {kernel["op"]: kernel["size"] for kernel in self.replay(model)["kernels"]}
        self.assertEqual(sizes, {"FusedBatchNormV3+Mul+AddV2": "2x16", "L2Loss": "32 to 1"})

    def test_xla_passes_over_memory_once(self):
        model = self.model(
            [feed("x", [None, 1000]), feed("y", [None, 1000])],
            node("gate", "Sigmoid", "x"),
            node("gated", "Mul", "gate", "y"),
            node("out", "AddV2", "gated", "x"),
        )
        kernels = self.replay(model, "--xla", "--fetch", "out", "--gpus", 1)["kernels"]
        found = [(kernel["op"], kernel["nodes"], kernel["bytes"]) for kernel in kernels]
        self.assertEqual(found, [("Fusion", ["gate", "gated", "out"], 3 * 2 * 1000 * 4)])

    def test_a_profile_counts_each_fused_kernel_once(self):
        model = self.model(*DENSE, *GELU)
        replayed = self.replay(model)
        profile = self.write("times.json", replayed)
        simulated = self.report("simulate", *model, "--profile", profile)
        self.assertEqual(simulated["measured_nodes"], simulated["kernel_nodes"])
        self.assertAlmostEqual(simulated["kernel_seconds"] / replayed["seconds"], 1, places=3)
        # Its nodes are not free at another size.
        resized = self.run_program("simulate", *model, "--batch", 3, "--profile", profile, status=2)
        self.assertIn("times.json", resized.stderr)

    def test_a_baseline_of_the_graph_as_written_compares_the_kernels_that_remain(self):
        model = self.model(*LAYER)
        old = self.replay(model, "--optimizations=none")
        del old["optimizations"]
        for kernel in old["kernels"]:
            kernel["median_seconds"] = 1
        report = self.replay(model, "--baseline", self.write("old.json", old))
        compared = [kernel["op"] for kernel in report["kernels"] if kernel["baseline_seconds"]]
        self.assertEqual(compared, ["L2Loss"])
        self.assertIn("--optimizations none", json.dumps(report["warnings"]))

    def test_a_node_whose_fusion_changes_is_held_to_its_baseline(self):
        wide = [feed("x", [None, 2048]), feed("w", [2048, 2048]), feed("b", [2048]), *DENSE[3:]]
        old = self.replay(self.model(*DENSE, node("out", "Relu", "biased")))
        model = self.model(*wide, node("out", "Tanh", "biased"))
        flags = ["--backend", "cpu", "--baseline", self.write("old.json", old)]
        errors = self.report("replay", *model, *flags, status=1)["errors"]
        self.assertIn("as MatMul+BiasAdd+Relu m2 k16 n16", errors[0]["message"])

    def test_the_fused_kernels_of_onnx_runtime(self):
        report = self.report("replay", TESTDATA / "large_kernels.onnx.json", "--backend", "cpu")
        self.assertEqual([kernel["verified"] for kernel in report["kernels"]], [True] * 6)

"""Layers in memory reports and diffs, and graphs that the Python package has traced."""

import os

from harness import MODELS, TESTDATA, CommandTest
from nodes import HOST, feed, graph, layers, node, variable

RESNET = TESTDATA / "resnet50_fit.pb.gz"


def by_name(report):
    return {layer["name"]: layer for layer in report["layers"]}


class LayersOfAnyGraph(CommandTest):
    def test_parameters_activations_work_and_device(self):
        path = self.write("model", graph(layers("a", "b", devices=["/gpu:0", "/gpu:1"])))
        report = self.report("memory", path, "--gpus", 2, "--soft", "--batch", 4)
        self.assertEqual(report["parameters"], 2 * 64)
        for name, gpu in (("a", "GPU:0"), ("b", "GPU:1")):
            layer = by_name(report)[name]
            self.assertEqual((layer["parameters"], layer["weight_bytes"]), (64, 256))
            self.assertEqual((layer["flops"], layer["device"]), (2 * 4 * 8 * 8, HOST + gpu))
        held = sum(device["activation_peak_bytes"] for device in report["steps"][0]["devices"])
        self.assertEqual(sum(layer["activation_bytes"] for layer in report["layers"]), held)

    def test_without_a_batch_they_are_unknown(self):
        layer = by_name(self.report("memory", self.write("model", graph(layers("a", "b")))))["a"]
        self.assertEqual((layer["flops"], layer["activation_bytes"]), (None, None))

    def test_calls_loops_and_gradients_are_folded_away(self):
        flags = ("--soft", "--batch", 8)
        for path in sorted(MODELS.iterdir()):
            with self.subTest(path.name):
                names = "\n".join(by_name(self.report("memory", path, *flags)))
                self.assertNotRegex(names, r"PartitionedCall|gradients|gradient_tape|_grad\b|/_\d")
        found = by_name(self.report("memory", MODELS / "keras_lstm.saved_model.pb.gz", *flags))
        self.assertEqual(found["sequential/lstm"]["parameters"], 4 * 16 * (12 + 16 + 1))

    def test_a_gradient_counts_for_its_layer(self):
        nodes = [feed("x", [4, 8]), variable("dense/kernel", [8, 8])]
        for name in ("dense", "gradients/dense/MatMul_grad", "gradient_tape/dense/MatMul"):
            nodes.append(node(f"{name}/MatMul", "MatMul", "x", "dense/kernel"))
        fetches = [word for each in nodes[2:] for word in ("--fetch", each["name"])]
        found = by_name(self.report("memory", self.write("model", graph(nodes)), *fetches))
        self.assertEqual((list(found), found["dense"]["flops"]), (["dense"], 3 * 2 * 4 * 8 * 8))

    def test_a_diff_opens_with_the_verdict_the_headroom_and_the_layers(self):
        old = self.write("old", graph(layers("dense", "dense_1", "gone")))
        new = self.write("new", graph(layers("first", "dense_2", "dense_3", "head")))
        flags = ("--gpus", 1, "--soft", "--gpu", "t4", "--batch", 4)
        report = self.report("diff", old, new, *flags, status=1)
        self.assertEqual([each["name"] for each in report["layers_added"]], ["first", "head"])
        self.assertEqual([each["name"] for each in report["layers_removed"]], ["gone"])
        self.assertEqual((report["old"]["parameters"], report["new"]["parameters"]), (192, 256))
        steps = self.report("memory", new, *flags)["steps"]
        gpus = [each for step in steps for each in step["devices"] if each["usable_bytes"]]
        left = min(gpu["usable_bytes"] - gpu["needed_bytes"] for gpu in gpus)
        self.assertEqual(report["new"]["headroom_bytes"], left)
        text = self.run_program("diff", old, new, *flags, status=1).stdout
        self.assertRegex(
            text, r"\AOld.*\nNew.*\n\n.*\n  Verdict +fits +fits\n  Headroom.*\n  Param"
        )

        self.run_program("audit", old, *flags, "--no-replay", "-o", "out")
        saved = self.report("diff", "out/report.json", new, *flags, status=1)
        for key in ("verdict", "headroom_bytes", "parameters"):
            self.assertEqual(saved["old"][key], report["old"][key])
        self.assertEqual(saved["layers_added"], report["layers_added"])


class TracedModels(CommandTest):
    def test_the_file_is_all_that_is_needed(self):
        report = self.report("memory", RESNET, "--gpu", "t4", "--batch", 64)
        self.assertEqual((report["verdict"], report["xla"], report["warnings"]), ("fits", True, []))
        self.assertEqual(report["devices"][0]["device"], HOST + "GPU:0")
        self.assertEqual(report["parameters"], 25_636_712)
        self.assertEqual(by_name(report)["conv1_conv"]["type"], "Conv2D")
        self.assertFalse(self.report("memory", RESNET, "--batch", 64, "--no-xla")["xla"])
        self.report("check", RESNET, "--gpu", "t4", "--batch", 64, "--fail-on", "warning")

    def test_flags_that_the_graph_cannot_follow_are_refused(self):
        self.assert_refused(
            "memory", RESNET, "--precision", "float32", saying="under mixed_float16"
        )
        plain = self.write("model", graph(layers("a")))
        self.assert_refused("memory", plain, "--precision", "float32", saying="is a graph already")
        self.assert_refused("memory", plain, "--train", saying="holds no training step")

    def test_without_tensorflow_a_keras_file_says_what_to_install(self):
        self.write("model.h5", b"\x89HDF\r\n\x1a\n" + bytes(30))
        for python in ("/usr/bin/python3", "no-such-python"):
            environment = {**os.environ, "GRAPHPLACE_PYTHON": python}
            done = self.run_program("memory", "model.h5", status=2, env=environment)
            self.assertIn(f"`{python} -m pip install tensorflow`", done.stderr)


class EveryCard(CommandTest):
    FLAGS = (MODELS / "convnet.meta.gz", "--gpus", 1, "--soft")

    def test_each_row_is_what_that_card_alone_gives(self):
        cards = self.report("memory", *self.FLAGS, "--gpu", "all")["cards"]
        sizes = [card["capacity_bytes"] for card in cards]
        self.assertEqual((cards[0]["gpu"], sizes), ("t4", sorted(sizes)))
        for card in cards[::4]:
            self.assertEqual(
                self.report("memory", *self.FLAGS, "--gpu", card["gpu"])["cards"], [card]
            )

    def test_other_commands_take_one(self):
        self.assert_refused("check", *self.FLAGS, "--gpu", "all", saying="only `graphplace memory`")

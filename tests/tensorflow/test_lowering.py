"""Random models, placed by graphplace and by TensorFlow's own lowering and placer."""

import json
import os
import subprocess
import unittest

import tensorflow as tf
from oracle import RELEASE, Oracle
from random_models import RandomModel
from support import PROGRAM, TESTDATA, CommandTest, read_graph_def
from tensorflow.python.framework import kernels

MODELS = int(os.environ.get("RANDOM_MODELS", "24"))
IS_SHIPPED = (TESTDATA.parent / "schemas" / "catalogs" / f"tensorflow-{RELEASE}.json").exists()
HAS_GPU_KERNELS = any(
    kernel.device_type == "GPU" for kernel in kernels.get_registered_kernels_for_op("MatMul").kernel
)


@unittest.skipUnless(IS_SHIPPED and HAS_GPU_KERNELS, "no shipped catalog is of this build")
class Lowering(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.oracle = Oracle(PROGRAM.parent)
        cls.addClassCleanup(cls.oracle.close)

    def compare(self, model, *flags):
        """Returns how many nodes were compared."""
        out = self.folder / "placed.pb"
        command = [PROGRAM, "place", model, "--tensorflow", RELEASE, "--format", "json", "-o", out]
        done = subprocess.run([*command, *flags], capture_output=True, text=True)
        report = json.loads(done.stdout)
        expected = self.oracle.place(read_graph_def(model), report["cluster"], report["soft"])
        self.assertEqual(done.returncode, 1 if expected is None else 0)
        if expected is None:
            return 0
        self.assertEqual({node["name"]: node["device"] for node in report["nodes"]}, expected)

        # What we wrote must need no soft placement, and put each node where we said.
        again = self.oracle.place(read_graph_def(out), report["cluster"], soft=False)
        self.assertIsNotNone(again)
        loose = {n for w in report["warnings"] if w["code"] == "partly_pinned" for n in w["nodes"]}
        for node in report["nodes"]:
            if node["origin"] != "helper" and node["name"] not in loose:
                self.assertEqual(again[node["name"]], node["device"], node["name"])
        return len(expected)

    def test_every_node_gets_tensorflows_name_and_device(self):
        compared = 0
        # In these two, a call's device conflicts with a request that is colocated with its body.
        for seed in sorted({*range(MODELS), 84, 96}):
            RandomModel(seed, depth=1 + seed % 3).save(self.folder / str(seed))
            for flags in ("--gpus 2", "--gpus 2 --soft", "--gpus 1 --soft", "--gpus 0 --soft"):
                with self.subTest(seed=seed, flags=flags):
                    model = self.folder / str(seed) / "saved_model.pb"
                    compared += self.compare(model, *flags.split())
        print(f"{MODELS} models, {compared} nodes compared")
        self.assertGreater(compared, 100 * MODELS)

    def test_the_graph_of_a_tf_function_is_inlined_before_it_is_placed(self):
        for seed in range(MODELS // 4):
            graph = RandomModel(seed, depth=2).run.get_concrete_function().graph.as_graph_def()
            (self.folder / "traced.pb").write_bytes(graph.SerializeToString())
            flags = ["--gpus", "2", "--soft", "--tensorflow", RELEASE]
            report = self.report("place", "traced.pb", *flags)
            self.assertEqual(
                {node["name"]: node["device"] for node in report["nodes"]},
                self.oracle.place(graph, report["cluster"], soft=True, as_function=True),
            )

    def test_the_sum_that_has_no_kernel(self):
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [4])
            with tf.device("/gpu:1"):
                total = tf.raw_ops.AccumulateNV2(inputs=[x, x * 2], shape=[4])
            body = lambda y: tf.raw_ops.AccumulateNV2(inputs=[y, y], shape=[4])  # noqa: E731
            tf.compat.v1.disable_control_flow_v2()
            self.addCleanup(tf.compat.v1.enable_control_flow_v2)
            tf.compat.v1.while_loop(lambda y: y[0] < 9, body, [total])
            builder = tf.compat.v1.saved_model.Builder(str(self.folder / "sum"))
            builder.add_meta_graph_and_variables(tf.compat.v1.Session(graph=graph), ["serve"])
            builder.save()
        self.assertGreater(self.compare(self.folder / "sum/saved_model.pb", "--gpus", "2"), 20)

    def test_written_requests_give_the_placement_that_the_plan_did(self):
        model = TESTDATA / "control_flow" / "saved_model.pb"
        scopes = [
            {"device": "/gpu:1"},
            {"match": {"op": ["Tanh", "*String*"]}, "override": "/cpu:0"},
        ]
        flags = ["--plan", self.write("plan.json", {"scopes": scopes}), "--tensorflow", RELEASE]
        self.run_program("place", model, *flags, "--requested", "-o", "requested.pb")
        report = self.report("place", model, *flags, "--gpus", "2", "--soft")
        written = read_graph_def(self.folder / "requested.pb")
        self.assertEqual(
            self.oracle.place(written, report["cluster"], soft=True),
            {node["name"]: node["device"] for node in report["nodes"]},
        )

"""Plans that `optimize` writes before TensorFlow's placer, and real traces as --profile."""

import gzip

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import json_format
from oracle import RELEASE, Oracle
from support import PROGRAM, TESTDATA, TOWERS, CommandTest

SERVED = {"jobs": {"ps": {"tasks": 2}, "worker": {"gpus": 2}}}


class Plans(CommandTest):
    def test_tensorflow_places_them_as_we_do_with_soft_placement_off(self):
        oracle = Oracle(PROGRAM.parent)
        self.addCleanup(oracle.close)
        for graph, *devices in (
            (TESTDATA / "branches.meta.gz", "--gpus", 4),
            (TOWERS, "--gpus", 2),
            (TOWERS, "--cluster", self.write("cluster", SERVED)),
        ):
            flags = [graph, *devices, "--batch", 32, "--tensorflow", RELEASE]
            self.run_program("optimize", *flags, "-o", "plan.json")
            flags += ["--plan", "plan.json"]
            self.run_program("place", *flags, "--requested", "-o", "requested.meta.gz")
            content = gzip.decompress((self.folder / "requested.meta.gz").read_bytes())
            ours = self.report("place", *flags)
            theirs = oracle.place(
                tf.MetaGraphDef.FromString(content).graph_def, ours["cluster"], False
            )
            self.assertEqual(theirs, {node["name"]: node["device"] for node in ours["nodes"]})


class Profiles(CommandTest):
    def test_a_run_metadata_gives_each_nodes_time_in_every_encoding(self):
        with tf.Graph().as_default() as graph, tf.Session() as session:
            x = tf.placeholder(tf.float32, [None, 256], name="x")
            out = tf.tanh(tf.matmul(x, x, transpose_a=True, name="matmul"), name="out")
            run = tf.RunMetadata()
            options = tf.RunOptions(
                trace_level=tf.RunOptions.FULL_TRACE, output_partition_graphs=True
            )
            session.run([out, tf.exp(x, name="other")], {x: np.ones([64, 256])}, options, run)
            with tf.summary.FileWriter(str(self.folder / "logs"), graph) as writer:
                writer.add_run_metadata(run, "step")
        self.write("graph", graph.as_graph_def().SerializeToString())
        (executor,) = (each for each in run.step_stats.dev_stats if each.device.startswith("/job"))
        nanos = sum(
            each.op_end_rel_nanos - each.op_start_rel_nanos
            for each in executor.node_stats
            if each.node_name in ("matmul", "out", "other")
        )
        flags = ["simulate", "graph", "--gpus", 0, "--profile"]
        for profile in (
            self.write("binary", run.SerializeToString()),
            self.write("text", str(run)),
            self.write("json", json_format.MessageToJson(run)),
            self.write("stats", run.step_stats.SerializeToString()),
            "logs",
        ):
            report = self.report(*flags, profile, "--batch", 64)
            self.assertEqual(report["measured_nodes"], 3)
            self.assertAlmostEqual(report["step_seconds"] * 1e9 / nanos, 1, places=4)
        (warning,) = self.report(*flags, "binary", "--batch", 128)["warnings"]
        self.assertEqual((warning["code"], warning["nodes"]), ("stale_profile", ["other"]))

"""Keras 3 training steps, against Keras's own count of their variables."""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import CommandTest  # noqa: E402

WAYS = ("function", "summary", "trace")
CLUSTERS = {
    "none": {"localhost": {"gpus": 1}},
    "mirrored": {"localhost": {"cpus": 2}},
    "servers": {"ps": {"tasks": 2}, "worker": {"gpus": 1}},
}


def held(devices, part):
    return sum(device["variables"][part] for device in devices)


class Traces(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.traces = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

        def trace(kind):
            (cls.traces / kind).mkdir()
            script = [sys.executable, "-B", Path(__file__).with_name("traces.py")]
            return json.loads(subprocess.check_output([*script, kind, cls.traces / kind]))

        with ThreadPoolExecutor(2) as pool:
            cls.counts = dict(zip(CLUSTERS, pool.map(trace, CLUSTERS), strict=True))

    def flags(self, kind, name, way):
        cluster = self.write("cluster.json", {"jobs": CLUSTERS[kind]})
        return [self.traces / kind / name / way, "--cluster", cluster, "--soft", "--batch", 8]

    def step(self, *flags):
        report = self.report("memory", *flags, "--budget", "8GiB")
        # `fit` traces its step again for a last batch that is smaller.
        step, *others = report["steps"]
        self.assertEqual(len(others), "fit" in flags[0].parts)
        self.assertTrue(step["trains"])
        return step

    def test_weights_and_slots_equal_the_count_of_keras(self):
        for kind, counts in self.counts.items():
            for name, count in counts.items():
                for way in WAYS if "fit" not in name else ["trace"] * (name == "fit"):
                    with self.subTest(kind=kind, optimizer=name, way=way):
                        self.compare(
                            kind, count, self.step(*self.flags(kind, name, way))["devices"]
                        )

    def compare(self, kind, count, devices):
        copies = 2 if kind == "mirrored" else 1
        self.assertEqual(held(devices, "slots"), copies * count["slots"])
        # Adafactor makes scalars that it never uses, and a step need not take each replica's.
        rest = held(devices, "weights") - copies * count["weights"]
        self.assertIn(rest, range(12, copies * count["scalars"] + 1))
        if kind == "mirrored":
            self.assertEqual([each["variables"]["slots"] for each in devices], [count["slots"]] * 2)
            for each in devices:
                self.assertGreaterEqual(each["variables"]["weights"], count["weights"])
        if kind == "servers":
            servers = [each for each in devices if "/job:ps/" in each["device"]]
            self.assertEqual(held(servers, "slots"), count["slots"])

    def test_each_shard_counts_once(self):
        report = self.report("variables", *self.flags("servers", "", "shards"))
        self.assertEqual([each["bytes"] for each in report["variables"]], [32000, 32000])

    def test_the_trainable_variables_are_those_of_keras(self):
        report = self.report("variables", *self.flags("none", "adamw", "function"))
        trainable = sum(each["bytes"] for each in report["variables"] if each["trainable"])
        self.assertEqual(trainable, self.counts["none"]["adamw"]["trainable"])
        self.assertEqual(report["warnings"], [])

    def test_without_shapes_only_the_last_layer_needs_flags(self):
        flags = self.flags("none", "adam", "without_shapes")
        report = self.report("memory", *flags, "--budget", "8GiB", status=1)
        self.assertIn("add_shapes=True", report["errors"][0]["fix"])
        kernel, bias = (each["flag"].replace("N", "10").split() for each in report["unknowns"])
        devices = self.step(*flags, *kernel, *bias)["devices"]
        self.compare("none", self.counts["none"]["adam"], devices)

    def test_a_trace_that_xla_has_emptied_is_refused(self):
        flags = self.flags("none", "compiled_fit", "trace")
        self.assert_refused("memory", *flags, saying="jit_compile=False")

    def test_every_command_takes_a_traced_step(self):
        for way in WAYS:
            with self.subTest(way):
                flags = [self.traces / "none" / "adam" / way, "--soft", "--batch", 8, "--gpu", "t4"]
                self.assertEqual(self.report("check", *flags, "--gpus", 1)["findings"], [])
                self.assertGreater(self.report("simulate", *flags, "--gpus", 1)["step_seconds"], 0)
                self.assertTrue(self.report("optimize", *flags, "--gpus", 2)["fits"])
                self.assertEqual(len(self.report("inspect", flags[0])["inputs"]), 2)


class SeveralFunctions(CommandTest):
    def trace(self, run):
        with tf.summary.create_file_writer(str(self.folder / "trace")).as_default():
            tf.summary.trace_on(graph=True)
            run()
            tf.summary.trace_export("run", step=0)
        steps = self.report("memory", "trace", "--gpus", 1, "--soft")["steps"]
        return {step["name"]: step["devices"][-1] for step in steps}

    def model(self):
        model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(256, use_bias=False)])
        model.compile("adam", "mse", jit_compile=False)
        model.optimizer.build(model.trainable_variables)
        return model

    def test_validation_is_a_step_with_the_same_weights(self):
        model, few, many = self.model(), *[(np.ones((n, 64)), np.ones((n, 256))) for n in (8, 4096)]
        steps = self.trace(
            lambda: model.fit(*few, validation_data=many, validation_batch_size=4096, verbose=0)
        )
        self.assertEqual(list(steps), ["train", "function_2"])
        self.assertEqual(steps["train"]["variable_bytes"] >> 16, 3)
        self.assertGreater(steps["function_2"]["peak_bytes"], 8 << 20)

    def test_two_models_alike_keep_their_own_slots(self):
        data = tf.ones((8, 64)), tf.ones((8, 256))
        functions = [tf.function(self.model().train_step) for _ in "ab"]
        steps = self.trace(lambda: [function(data) for function in functions])
        self.assertEqual([each["variable_bytes"] >> 16 for each in steps.values()], [6, 6])


class Mirrors(CommandTest):
    def deploy(self, clones):
        plan = self.write(
            "plan.json", {"deployment": {"num_clones": clones, "variables": "mirrored"}}
        )
        flags = ["step.pb", "--plan", plan, "--gpus", clones, "--soft"]
        self.run_program("place", *flags, "-o", f"{clones}.pb")
        return flags

    def train(self, clones):
        """Gives every variable of the deployed graph after three steps."""
        graph_def = tf.compat.v1.GraphDef.FromString((self.folder / f"{clones}.pb").read_bytes())
        for node in graph_def.node:
            node.device = ""
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            tf.import_graph_def(graph_def, name="")
            reads = {}
            for op in [op for op in graph.get_operations() if op.type == "VarHandleOp"]:
                handle, dtype = op.outputs[0], op.get_attr("dtype")
                seed = list(op.name.removeprefix("clone_1/").encode())
                shape = tf.TensorShape(op.get_attr("shape"))
                start = np.random.default_rng(seed).uniform(0.01, 0.1, shape)
                value = tf.constant(np.asarray(start, dtype.as_numpy_dtype))
                session.run(tf.raw_ops.AssignVariableOp(resource=handle, value=value))
                reads[op.name] = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
            data = np.random.default_rng(0)
            for _ in range(3):
                session.run("Identity:0", {f"{name}:0": data.normal(size=(8, 6)) for name in "xy"})
            return session.run(reads)

    def test_two_mirrored_clones_train_as_one_does(self):
        for optimizer in (keras.optimizers.AdamW(), keras.optimizers.Nadam()):
            with self.subTest(optimizer.name):
                self.compare(optimizer, keras.layers.Dense(16, "tanh"))

    def test_a_recurrent_layer(self):
        self.compare(keras.optimizers.Adam(), keras.layers.Reshape((3, 2)), keras.layers.GRU(4))

    def compare(self, optimizer, *hidden):
        layers = [*hidden, keras.layers.Dense(6)]
        model = keras.Sequential([keras.Input((6,)), *layers])
        model.compile(optimizer, "mse", jit_compile=False)
        optimizer.build(model.trainable_variables)
        step = tf.function(lambda x, y: model.train_step((x, y)))
        graph = step.get_concrete_function(*[tf.TensorSpec((None, 6))] * 2).graph
        self.write("step.pb", graph.as_graph_def(add_shapes=True).SerializeToString())
        self.deploy(1)
        flags = self.deploy(2)
        one, two = self.train(1), self.train(2)
        mirrors = [name for name in two if name.startswith("clone_1/")]
        self.assertEqual(sum(two[name].ndim > 0 for name in mirrors), 3 * len(model.weights))
        for name, value in two.items():
            np.testing.assert_allclose(value, one[name.removeprefix("clone_1/")], 1e-4, 1e-6)
        nodes = self.report("place", *flags)["nodes"]
        roots = [each["device"][-5:] for each in nodes if each["op"] == "Sqrt"]
        self.assertEqual(roots.count("GPU:0"), roots.count("GPU:1"))
        self.assertGreaterEqual(roots.count("GPU:1"), len(model.weights))

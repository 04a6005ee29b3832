"""What graphplace writes, run in TensorFlow."""

import socket

import numpy
import tensorflow as tf
from support import TESTDATA, TOWERS, CommandTest

v1 = tf.compat.v1


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def exact_config():
    """Soft placement off, and no optimizer that would move or merge nodes."""
    config = v1.ConfigProto(allow_soft_placement=False, device_count={"CPU": 2, "GPU": 0})
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


class Running(CommandTest):
    def test_a_cluster_trains_the_placed_graph_on_the_devices_named(self):
        scopes = [
            {"replica_setter": {}},
            {"match": {"scope": ["tower_1", "gradients_1"]}, "device": "/cpu:1"},
        ]
        cluster = {"jobs": {"ps": {"tasks": 2, "cpus": 2}, "worker": {"cpus": 2}}}
        flags = ["--plan", self.write("plan.json", {"scopes": scopes})]
        flags += ["--cluster", self.write("cluster.json", cluster)]
        report = self.report("place", TOWERS, *flags, "-o", "placed.meta")
        named = {node["name"]: node["device"] for node in report["nodes"]}

        jobs = {"ps": [free_address(), free_address()], "worker": [free_address()]}
        servers = [
            tf.distribute.Server(jobs, job, task, config=exact_config())
            for job, task in (("ps", 0), ("ps", 1), ("worker", 0))
        ]
        feeds = {f"tower_{i}/images:0": numpy.ones([2, 32, 32, 3]) for i in (0, 1)}
        feeds |= {f"tower_{i}/labels:0": [1, 1] for i in (0, 1)}
        ran = {}
        with tf.Graph().as_default(), v1.Session(servers[2].target, config=exact_config()) as run:
            v1.train.import_meta_graph(str(self.folder / "placed.meta"))

            def traced(fetch):
                trace, options = v1.RunMetadata(), v1.RunOptions(trace_level="FULL_TRACE")
                result = run.run(fetch, feeds, options, trace)
                for device in trace.step_stats.dev_stats:
                    ran.update({n.node_name: device.device for n in device.node_stats})
                return result

            traced("init")
            before = traced("tower_0/loss:0")
            traced("train")
            self.assertLess(traced("tower_0/loss:0"), before)

        # The rest are the nodes that TensorFlow adds to send and receive.
        ours = {name: device for name, device in ran.items() if name in named}
        self.assertEqual(ours, {name: named[name] for name in ours})
        self.assertGreater(len(ours), 0.7 * len(named))
        self.assertEqual(len(set(ours.values())), 4)
        print(f"{len(ours)} of {len(named)} nodes ran, each on the device named")

    def test_a_saved_model_that_was_placed_again_gives_the_same_outputs(self):
        model = TESTDATA / "control_flow"
        self.run_program("place", model, "--gpus", "0", "--soft", "-o", "on_cpu")
        # Its calls differ here, so functions are copied; TensorFlow's soft placement runs it.
        self.run_program("place", model, "--gpus", "2", "--soft", "-o", "on_gpus")
        original = tf.saved_model.load(str(model))
        for name in ("on_cpu", "on_gpus"):
            placed = tf.saved_model.load(str(self.folder / name))
            for count in (0, 1, 7):
                inputs = {"x": tf.constant([3.0, -1.0, 0.5, 2.0]), "turns": tf.constant(count)}
                expected = original.run(**inputs)
                numpy.testing.assert_array_equal(placed.run(**inputs), expected)
                served = placed.signatures["serving_default"](**inputs)["output_0"]
                numpy.testing.assert_array_equal(served, expected)

    def test_hand_written_json_runs_once_converted(self):
        self.run_program("convert", TESTDATA / "ten_nodes.json", "ten.pb")
        with (
            tf.Graph().as_default(),
            v1.Session(config=v1.ConfigProto(allow_soft_placement=True)) as run,
        ):
            graph = v1.GraphDef.FromString((self.folder / "ten.pb").read_bytes())
            tf.import_graph_def(graph, name="")
            feeds = {"images:0": numpy.ones([3, 28, 28, 1]), "read:0": numpy.ones([5, 5, 1, 8])}
            numpy.testing.assert_allclose(run.run("scores:0", feeds), numpy.full([3, 8], 1 / 8))

    def test_plain_constants_have_the_values_written(self):
        values = {
            "float16": [0.1, -65504.0, 1e-7, 1e9],
            "bfloat16": [0.1, -3.0, 0.0],
            "float64": [[1e-300], [2.0]],
            "uint8": [0, 255],
            "uint32": [4000000000],
            "int64": [-(2**62)],
            "bool": [True, False],
            "string": ["SAME", "é"],
        }
        nodes = [
            {"name": dtype, "op": "Const", "attr": {"dtype": dtype, "value": value}}
            for dtype, value in values.items()
        ]
        self.run_program("convert", self.write("values.json", {"node": nodes}), "values.pb")
        for node in v1.GraphDef.FromString((self.folder / "values.pb").read_bytes()).node:
            with self.subTest(node.name), numpy.errstate(over="ignore"):
                written = tf.make_ndarray(node.attr["value"].tensor)
                self.assertEqual(
                    written.tolist(), tf.constant(values[node.name], node.name).numpy().tolist()
                )

    def test_graphs_that_tensorflow_2_logs(self):
        double = tf.function(lambda x: tf.multiply(x, 2.0, name="twice"))
        with tf.summary.create_file_writer(str(self.folder / "traced")).as_default():
            tf.summary.trace_on(graph=True)
            double(tf.ones([2]))
            tf.summary.trace_export("double", step=0)
            tf.summary.flush()
        report = self.report("place", "traced", "--gpus", "1")
        self.assertEqual(report["graph"]["wrapper"], "event file")
        self.assertIn("twice", [node["name"] for node in report["nodes"]])

"""Trains a graph before and after a plan rewrites it."""

import gzip
from pathlib import Path

import numpy
import tensorflow as tf
from support import CommandTest

v1 = tf.compat.v1


def read_meta_graph(path):
    data = Path(path).read_bytes()
    return v1.MetaGraphDef.FromString(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)


def seed_initializers(meta_graph):
    for number, node in enumerate(meta_graph.graph_def.node):
        if "/Initializer/" in node.name and node.op in ("RandomUniform", "TruncatedNormal"):
            node.attr["seed"].i = node.attr["seed"].i or number + 1
    return meta_graph


class Loaded:
    """A MetaGraph in a session. Without a target, the CPU stands in for every device."""

    def __init__(self, path, target="", config=None):
        self.graph = tf.Graph()
        with self.graph.as_default():
            meta_graph = seed_initializers(read_meta_graph(path))
            self.saver = v1.train.import_meta_graph(meta_graph, clear_devices=not target)
            self.variables = {each.op.name: each for each in v1.global_variables()}
            self.local_variables = {each.op.name: each for each in v1.local_variables()}
        self.session = v1.Session(target, self.graph, config)
        self.run = self.session.run
        self.run([each.initializer for each in self.variables.values()])

    def has(self, name):
        return any(op.name == name for op in self.graph.get_operations())

    def values(self):
        return self.run(self.variables)

    def load(self, values):
        for name, value in values.items():
            initializer = self.variables[name].initializer
            self.run(initializer, {initializer.inputs[1]: value})


def random_feeds(graph, batch, seed, length=6, classes=10):
    random = numpy.random.RandomState(seed)
    feeds = {}
    for op in graph.get_operations():
        if op.type != "Placeholder" or not op.outputs[0].shape.rank:
            continue
        first, *rest = op.outputs[0].shape.as_list()
        shape = [first or batch] + [size or length for size in rest]
        is_float = op.outputs[0].dtype.is_floating
        feeds[op.name + ":0"] = (
            random.randn(*shape) if is_float else random.randint(0, classes, shape)
        )
    return feeds


class DeploymentTest(CommandTest):
    def deploy(self, graph, *flags, plan=None, **deployment):
        """Places it on GPUs with soft placement off, which fails if any request cannot be met."""
        plan = self.write("plan.json", {"deployment": deployment, **(plan or {})})
        self.report("place", graph, "--plan", plan, *flags, "-o", "deployed.meta")
        return self.folder / "deployed.meta"

    def open(self, path, *arguments):
        loaded = Loaded(path, *arguments)
        self.addCleanup(loaded.session.close)
        return loaded

    def assert_close(self, found, expected):
        """Within 1e-4 of each tensor's largest value. Returns the largest such error."""
        self.assertEqual(sorted(found), sorted(expected))
        errors = {}
        for name, value in expected.items():
            self.assertEqual(numpy.shape(found[name]), numpy.shape(value), name)
            errors[name] = numpy.abs(found[name] - value).max() / (numpy.abs(value).max() or 1)
            self.assertLessEqual(errors[name], 1e-4, name)
        return max(errors.values())

    def assert_same_steps(self, graph, batch, fetches=(), plan=None, **deployment):
        original = self.open(graph)
        deployed = self.open(self.deploy(graph, plan=plan, **deployment))
        start = original.values()
        deployed.load(start)
        if deployed.has("sync_mirrors"):
            deployed.run("sync_mirrors")
        wanted = {name: name for name in fetches}
        for step in range(3):
            feeds = random_feeds(original.graph, batch, step)
            if wanted:
                self.assert_close(deployed.run(wanted, feeds), original.run(wanted, feeds))
            original.run("train", feeds)
            deployed.run("train", feeds)
        if deployed.has("average_mirrors"):
            deployed.run("average_mirrors")
        end = original.values()
        self.assertTrue(any((end[name] != start[name]).any() for name in end if end[name].ndim))
        return deployed, self.assert_close(deployed.values(), end)

"""Builds and exports the small models that the tests of cloning train."""

import numpy
import tensorflow as tf
from deployed import DeploymentTest

v1 = tf.compat.v1
train = v1.train


def weights(name, *shape, resource=False):
    start = numpy.random.RandomState(len(name)).randn(*shape).astype("float32") / 2
    return v1.get_variable(name, initializer=start, use_resource=resource)


def dense(batch=None, resource=False):
    x = v1.placeholder(tf.float32, [batch, 4], "x")
    kernel = weights("kernel", 4, 3, resource=resource)
    return tf.tanh(x @ kernel + weights("b", 3, resource=resource), "out"), kernel


def flag(default=True):
    return v1.placeholder_with_default(default, [], "flag")


class SmallModelTest(DeploymentTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(v1.enable_control_flow_v2)
        v1.disable_control_flow_v2()

    def export(self, build, optimizer=None, clips=True):
        path = self.folder / "model.meta"
        with tf.Graph().as_default():
            result = build()
            if optimizer:
                loss = tf.identity(result, "loss")
                gradients, variables = zip(*optimizer.compute_gradients(loss), strict=True)
                clipped = tf.clip_by_global_norm(gradients, 0.5)[0] if clips else gradients
                step = train.get_or_create_global_step()
                optimizer.apply_gradients(zip(clipped, variables, strict=True), step, "train")
            train.export_meta_graph(str(path), saver_def=train.Saver().as_saver_def())
        return path

    def assert_not_cloned(self, build, op):
        graph = self.export(build, train.GradientDescentOptimizer(0.1))
        plan = self.write("plan.json", {"deployment": {"num_clones": 2}})
        self.assert_refused("place", graph, "--plan", plan, saying=f"' ({op}) ")

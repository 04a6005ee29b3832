"""Graphs that are built for a batch of 7, in which many other sizes are 7 too."""

import tensorflow as tf
from small_models import SmallModelTest, flag, weights

v1 = tf.compat.v1


def feed(*shape):
    return v1.placeholder(tf.float32, [7, *shape])


def shared(name, *shape):
    return weights(name, *shape, resource=v1.control_flow_v2_enabled())


def hidden(*shape):
    return tf.tanh(feed(*shape, 7) @ shared("kernel", 7, 7))


def loss(tensor):
    return tf.reduce_mean(tf.sin(tensor) * tf.linspace(0.5, 1.5, tensor.shape[-1]))


def images():
    return feed(7, 7, 7) * shared("gain", 7)


def pooled_convolution():
    convolved = tf.nn.conv2d(images(), shared("filter", 7, 7, 7, 7), 1, "SAME")
    return tf.reduce_sum(tf.nn.avg_pool2d(convolved, 2, 1, "SAME"))


def attention():
    heads = tf.transpose(tf.reshape(hidden(14), [7, 7, 2, 7]), [0, 2, 1, 3])
    attended = tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)) @ heads
    return loss(tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [49, 14]))


def choice():
    out = hidden()
    return loss(v1.where(out > 0.1, out * out, tf.ones_like(out)))


def scanned():
    step = shared("step", 7, 7)
    by_time = tf.transpose(hidden(5), [1, 0, 2])
    return loss(tf.scan(lambda state, x: tf.tanh(x + state @ step), by_time, tf.zeros([7, 7])))


def sum_in_a_branch():
    out = hidden()
    return tf.cond(flag(), lambda: tf.reduce_sum(out), lambda: tf.nn.l2_loss(out))


def constant_branch():
    out = hidden()
    chosen = tf.cond(flag(False), lambda: out, lambda: tf.ones([7, 7]))
    return loss(chosen @ shared("other", 7, 2)) + loss(out)


def loss_in_a_branch():
    out = hidden()
    return tf.cond(flag(), lambda: loss(out * out), lambda: loss(out))


def initial_state():
    out, step = hidden(), shared("step", 7, 7)
    body = lambda i, state: (i + 1, tf.tanh(state @ step + out))  # noqa: E731
    return loss(tf.while_loop(lambda i, _: i < 3, body, (0, tf.ones([7, 7])))[1])


def two_in_an_array():
    return loss(tf.TensorArray(tf.float32, 2).write(0, hidden()).write(1, feed(7)).stack())


def open_length():
    return loss(hidden()[:, : v1.placeholder_with_default(1, [])] * shared("gain", 7))


class FixedBatch(SmallModelTest):
    def assert_cloned(self, models):
        for name, build in models.items():
            with self.subTest(name):
                graph = self.export(build, v1.train.GradientDescentOptimizer(0.1))
                self.assert_same_steps(graph, 7, ["loss:0"], num_clones=3)

    def test_constant_sizes_follow_the_clones_rows(self):
        self.assert_cloned(
            {
                "pooling": pooled_convolution,
                "transposed": lambda: loss(
                    tf.nn.conv2d_transpose(images(), shared("f", 3, 3, 2, 7), [7, 14, 14, 2], 2)
                ),
                "depthwise": lambda: loss(
                    tf.nn.depthwise_conv2d(images(), shared("f", 3, 3, 7, 1), [1] * 4, "SAME")
                ),
                "concat": lambda: loss(tf.concat([hidden(), tf.ones([7, 1])], 1)),
                "last step": lambda: loss(tf.transpose(hidden(7), [1, 0, 2])[-1]),
                "flatten": lambda: loss(tf.reshape(hidden(7), [7, -1])),
                "attention": attention,
                "where": choice,
                "scan": scanned,
                "open length": open_length,
                "segments": lambda: loss(
                    tf.math.unsorted_segment_sum(hidden(), [0, 0, 1, 1, 1, 2, 0], 3)
                ),
            }
        )

    def test_branches_and_loops_in_both_forms(self):
        models = (sum_in_a_branch, constant_branch, loss_in_a_branch, initial_state)
        for choose in (v1.disable_control_flow_v2, v1.enable_control_flow_v2):
            choose()
            self.assert_cloned({f"{each.__name__}, {choose.__name__}": each for each in models})

    def test_a_list_takes_the_zeros_of_its_gradient(self):
        v1.enable_control_flow_v2()
        self.assert_cloned({"list": two_in_an_array})

    def test_a_batch_of_a_size_that_is_probed(self):
        def build():
            return loss(tf.tanh(v1.placeholder(tf.float32, [1009, 7]) @ shared("kernel", 7, 7)))

        graph = self.export(build, v1.train.GradientDescentOptimizer(0.1))
        self.assert_same_steps(graph, 1009, num_clones=2)

    def test_an_update_waits_for_a_gradient_that_is_computed_once(self):
        def build():
            return loss(tf.einsum("bij,jk->k", hidden(7), weights("last", 7, 7, resource=True)))

        graph = self.export(build, v1.train.GradientDescentOptimizer(0.1), clips=False)
        deployed = self.open(self.deploy(graph, num_clones=2)).graph.as_graph_def()
        before = v1.graph_util.extract_sub_graph(
            deployed, ["train/update_last/ResourceApplyGradientDescent"]
        )
        self.assertIn("einsum/Einsum/ReadVariableOp", [node.name for node in before.node])

    def test_what_the_constants_leave_in_doubt_is_refused(self):
        def by_time():
            flat = tf.reshape(tf.transpose(hidden(14), [1, 0, 2]), [-1, 7])
            return loss(tf.reduce_sum(tf.reshape(flat, [14, 7, 7]), 0))

        def picked():
            out = hidden()
            return loss(tf.gather_nd(out, tf.where(out[:, 0] > 0)))

        def weighted():
            return loss(tf.linspace([0.0], [1.0], 14, axis=1) @ tf.concat([hidden(), feed(7)], 0))

        def constant_in_an_array():
            array = tf.TensorArray(tf.float32, 2).write(0, hidden())
            return loss(array.write(1, tf.ones([7, 7])).stack())

        self.assert_not_cloned(weighted, "MatMul")
        self.assert_not_cloned(constant_in_an_array, "TensorArrayWriteV3")
        self.assert_not_cloned(by_time, "Reshape")
        self.assert_not_cloned(picked, "UnsortedSegmentSum")

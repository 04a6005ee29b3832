"""Steps that flatten, stack and slice the batch, and so keep its rows in other orders."""

import tensorflow as tf
from small_models import SmallModelTest, weights

v1 = tf.compat.v1


def feed(*shape):
    return v1.placeholder(tf.float32, [None, *shape])


def hidden(*shape):
    return tf.tanh(feed(*shape) * weights(f"gain{len(v1.global_variables())}", shape[-1]))


def flat(tensor):
    return tf.reshape(tensor, [-1, tensor.shape[-1]])


def by_time(tensor):
    return flat(tf.transpose(tensor, [1, 0, 2]))


def stacked():
    return tf.concat([hidden(3), hidden(3)], 0)


def size():
    return tf.shape(feed(1))[0]


def loss_of(build):
    return lambda: tf.reduce_mean(tf.sin(build() + 0.3))


class RowOrders(SmallModelTest):
    def test_rows_of_one_order_go_together(self):
        models = [
            lambda: stacked() * by_time(feed(2, 3)),
            lambda: stacked()[size() :] * feed(3),
            lambda: tf.reshape(by_time(hidden(2, 3)), [2, -1, 3])[0] * feed(3),
            lambda: by_time(hidden(4, 3)) * tf.reshape(tf.ones([size(), 4]), [-1, 1]),
            lambda: tf.matmul(stacked(), by_time(feed(2, 3)), transpose_a=True),
            lambda: tf.boolean_mask(by_time(hidden(4, 3)), by_time(feed(4, 1))[:, 0] > 0),
            lambda: tf.concat([hidden(3), flat(hidden(2, 3))], 0)
            * tf.concat([feed(3), flat(feed(2, 3))], 0),
        ]
        for number, build in enumerate(models):
            with self.subTest(number):
                graph = self.export(loss_of(build), v1.train.GradientDescentOptimizer(0.1))
                self.assert_same_steps(graph, 7, ["loss:0"], num_clones=3)

    def test_rows_of_different_examples_are_refused(self):
        def step_weights():
            return flat(tf.tile([[[1.0], [2.0]]], [size(), 1, 1]))

        def flattened(order):
            return tf.reshape(tf.transpose(hidden(2, 3), order), [-1])

        models = [
            ("MatMul", lambda: tf.matmul(stacked(), flat(feed(2, 3)), transpose_a=True)),
            ("Reshape", lambda: tf.reshape(stacked(), [-1, 6])),
            ("Reshape", lambda: tf.reshape(by_time(hidden(2, 3)), [-1, 2, 3])),
            ("Mul", lambda: by_time(hidden(2, 3)) * step_weights()),
            ("Mul", lambda: flattened([1, 0, 2]) * flattened([1, 2, 0])),
            (
                "Mul",
                lambda: tf.concat([hidden(3), flat(hidden(2, 3))], 0)
                * tf.concat([flat(feed(2, 3)), feed(3)], 0),
            ),
            ("GatherV2", lambda: tf.boolean_mask(stacked(), flat(feed(2, 1))[:, 0] > 0)),
            ("StridedSlice", lambda: hidden(3)[None, ::-1]),
            ("StridedSlice", lambda: tf.transpose(hidden(2, 3))[..., ::-1]),
            ("StridedSlice", lambda: hidden(3)[:5000]),
            ("StridedSlice", lambda: flat(hidden(2, 3))[: size()]),
            ("StridedSlice", lambda: stacked()[1 : size() + 1]),
            ("Slice", lambda: tf.slice(flat(hidden(2, 3)), [0, 0], [size(), 3])),
        ]
        for number, (op, build) in enumerate(models):
            with self.subTest(number, op=op):
                self.assert_not_cloned(loss_of(build), op)

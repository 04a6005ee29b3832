"""`check` fails a compiled call just when TensorFlow does."""

import tensorflow as tf
from support import CommandTest

v1 = tf.compat.v1
RELEASE = tf.__version__.rpartition(".")[0]
total = tf.reduce_sum


def bessel(x):
    return tf.math.special.bessel_j0(x)


def draw():
    return tf.random.uniform([], 1, 3, tf.int32)


def loop(body, start, **options):
    shapes = (tf.TensorShape([]), tf.TensorShape(None))
    step = lambda i, value: (i + 1, body(i, value))  # noqa: E731
    return tf.while_loop(lambda i, _: i < 3, step, (1, start), shapes, **options)[1]


def gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def squares(**options):
    return lambda x: tf.while_loop(lambda y: total(y) < 9, lambda y: y * y + 1, [x], **options)[0]


def nested(function):
    return tf.function(function, autograph=False, jit_compile=True)


OP, TYPE = "xla_unsupported_op", "xla_argument_type"
CONSTANT, FLOW = "xla_not_constant", "xla_control_flow"
# Each takes a matrix and an integer, and breaks that rule or none.
CASES = {
    "needed": (OP, lambda x, n: bessel(x)),
    "unused": (None, lambda x, n: (bessel(x), x)[1]),
    "unused result of a call": (None, lambda x, n: nested(lambda: (bessel(x), x))()[1]),
    "folded": (None, lambda x, n: x + bessel(tf.ones(4))),
    "print": (OP, lambda x, n: (tf.print("a"), x)[1]),
    "assert": (None, lambda x, n: (tf.debugging.assert_positive(x, message="a"), x)[1]),
    "branch not taken": (
        OP,
        lambda x, n: tf.cond(tf.constant(False), lambda: bessel(x), lambda: x),
    ),
    "case not taken": (
        None,
        lambda x, n: tf.switch_case(tf.constant(0), [lambda: x, lambda: bessel(x)]),
    ),
    "string result": (TYPE, lambda x, n: tf.constant("a")),
    "shape from an argument": (None, lambda x, n: loop(lambda i, y: y + total(tf.ones([n])), x)),
    "random shape": (CONSTANT, lambda x, n: tf.ones([draw()])),
    "random slice": (None, lambda x, n: x[:, : draw()]),
    "random k": (None, lambda x, n: tf.math.top_k(x, draw())[0]),
    "counter as a limit": (CONSTANT, lambda x, n: loop(lambda i, y: y + total(tf.range(i)), n)),
    "shape from a loop": (CONSTANT, lambda x, n: tf.ones([loop(lambda i, y: y + 1, n)])),
    "where": (None, lambda x, n: tf.ones(tf.shape(tf.where(x > 0)))),
    "growing": (FLOW, lambda x, n: loop(lambda i, y: tf.concat([y, y], 0), x)),
    "ranks": (FLOW, lambda x, n: tf.cond(n > 1, lambda: x, lambda: total(x))),
    "sizes": (None, lambda x, n: tf.cond(n > 1, lambda: x, lambda: x[:1])),
    "gradient": (FLOW, lambda x, n: gradient(squares(), x)),
    "bounded gradient": (None, lambda x, n: gradient(squares(maximum_iterations=4), x)),
    "gradient of a map": (None, lambda x, n: gradient(lambda y: tf.map_fn(tf.square, y), x)),
}


def runs(result, feeds):
    with v1.Session(config=v1.ConfigProto(device_count={"GPU": 0})) as session:
        try:
            session.run(result, feeds)
        except tf.errors.InvalidArgumentError:
            return False
    return True


class XlaRules(CommandTest):
    def test_each_call_fails_as_in_tensorflow(self):
        for name, (rule, body) in CASES.items():
            with self.subTest(name), tf.Graph().as_default() as graph:
                x, n = v1.placeholder(tf.float32, [None, 4]), v1.placeholder(tf.int32, [])
                result = nested(body)(x, n)
                self.write("g.pb", graph.as_graph_def().SerializeToString())
                self.assertEqual(runs(result, {x: [[1, 2, 3, 4]] * 2, n: 2}), rule is None)
                report = self.report(
                    "check", "g.pb", "--gpus", 0, "--tensorflow", RELEASE, status=1 if rule else 0
                )
                errors = {
                    each["rule"] for each in report["findings"] if each["severity"] == "error"
                }
                self.assertEqual(errors, {rule} - {None})

"""A SavedModel whose work lies in nested calls, conds, loops and cases, some of them pinned."""

from pathlib import Path
from typing import Any

import tensorflow as tf


def save_control_flow(folder: Path) -> None:
    module = tf.Module()
    module.scale = tf.Variable([0.5, 0.25, 2.0, 1.0], name="scale")

    def pinned(device: str, work: Any) -> Any:
        with tf.device(device):
            return work()

    layer = tf.function(lambda x: tf.tanh(x * module.scale))

    def digits(x: Any) -> Any:
        return tf.cast(tf.strings.length(tf.strings.as_string(x)), tf.float32)

    def turn(i: Any, x: Any) -> Any:
        cases = [
            lambda: pinned("/gpu:1", lambda: layer(x)),
            lambda: x + digits(x),
            lambda: tf.cond(x[0] > 0, lambda: pinned("/cpu:0", lambda: x - 1), lambda: layer(x)),
        ]
        return i + 1, tf.switch_case(i % 3, cases)

    def loop(x: Any, turns: Any) -> Any:
        return tf.while_loop(lambda i, _: i < turns, turn, (0, x))[1]

    def run(x: Any, turns: Any) -> Any:
        y = tf.cond(turns > 0, lambda: loop(x, turns), lambda: pinned("/gpu:1", lambda: -x))
        # Newer placers keep this Identity between its neighbours.
        y = pinned("/gpu:1", lambda: y * 2)
        y = tf.identity(y)
        y = pinned("/gpu:1", lambda: y + 1)
        halve = lambda z: (z / 2,)  # noqa: E731
        return pinned("/gpu:1", lambda: tf.while_loop(lambda z: z[0] > 1, halve, (y,))[0])

    inputs = [tf.TensorSpec([4], name="x"), tf.TensorSpec([], tf.int32, name="turns")]
    module.run = tf.function(run, inputs, autograph=False)
    tf.saved_model.save(module, str(folder), signatures=module.run)

"""Seeded tf.functions that nest calls, conds, loops and cases, with parts pinned to devices."""

import contextlib
import random

import tensorflow as tf

DEVICES = ["/cpu:0", "/gpu:0", "/gpu:1", "/gpu:1", "/device:GPU:*", "/job:localhost"]


class RandomModel(tf.Module):
    def __init__(self, seed, depth=3):
        self.seed = seed
        self.weights = [tf.Variable(tf.ones([4]) * scale) for scale in (0.5, 0.25)]
        self.count = tf.Variable(0, dtype=tf.int64)
        self.shared = tf.function(lambda x: tf.tanh(x) * self.weights[0])
        self.run = tf.function(
            lambda x, n: self.block(x, n, seed, depth),
            [tf.TensorSpec([4], name="x"), tf.TensorSpec([], tf.int32, name="n")],
            autograph=False,
        )

    def block(self, x, n, seed, depth):
        """A function may be traced more than once, so all its choices follow from `seed`."""
        choice = random.Random(seed)
        for _ in range(choice.randint(1, 3)):
            pinned = choice.random() < 0.35
            with tf.device(choice.choice(DEVICES)) if pinned else contextlib.nullcontext():
                nests = depth > 0 and choice.random() < 0.7
                x = self.nest(x, n, choice, depth - 1) if nests else self.leaf(x, choice)
        return x

    def nest(self, x, n, choice, depth):
        seeds = [choice.getrandbits(32) for _ in range(3)]
        branches = [lambda seed=seed: self.block(x, n, seed, depth) for seed in seeds]
        kind = choice.choice(["call", "cond", "while", "case", "list", "colocated", "whole"])
        if kind == "cond":
            return tf.cond(n > 1, *branches[:2])
        if kind == "colocated":
            with tf.compat.v1.colocate_with(x * 1):
                return tf.cond(n > 1, *branches[:2])
        if kind == "case":
            return tf.switch_case(n, branches)
        if kind == "while":
            body = lambda i, y: (i + 1, self.block(y, i, seeds[0], depth))  # noqa: E731
            return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]
        if kind == "list":
            dtype = choice.choice([tf.float32, tf.string])
            item = tf.strings.as_string(x) if dtype == tf.string else x
            body = lambda i, rows: (i + 1, rows.write(i, item))  # noqa: E731
            rows = tf.while_loop(lambda i, _: i < 2, body, (0, tf.TensorArray(dtype, 2)))[1]
            return x + tf.cast(tf.size(rows.stack()), tf.float32)
        attributes = {"_noinline": True} if kind == "whole" else None
        body = lambda y: self.block(y, n, seeds[0], depth)  # noqa: E731
        return tf.function(body, autograph=False, experimental_attributes=attributes)(x)

    def leaf(self, x, choice):
        kind = choice.randrange(11)
        if kind == 0:
            return x * choice.choice(self.weights)
        if kind == 1:
            return x + tf.cast(tf.strings.length(tf.strings.as_string(x)), tf.float32)
        if kind == 2:
            self.count.assign_add(1)
            return tf.identity(x)
        if kind == 3:
            return x / tf.cast(
                tf.size(x, out_type=tf.int64) + tf.raw_ops.Size(input=x, out_type=tf.int64), x.dtype
            )
        if kind == 4:
            with tf.compat.v1.colocate_with(x):
                return tf.identity(x) + 1
        if kind == 5:
            return self.shared(x)
        if kind == 6:
            return tf.function(lambda y: y * 2, jit_compile=True)(x)
        if kind == 7:
            return x + tf.function(lambda: tf.constant([1.0, 2.0, 3.0, 4.0]))()
        if kind == 8:
            rows = tf.data.Dataset.from_tensors(x).map(self.shared)
            return x + tf.function(lambda data: data.get_single_element())(rows)
        if kind == 9:
            return tf.reduce_sum(
                tf.raw_ops.ParallelConcat(values=[x[None], x[None]], shape=[2, 4]), 0
            )
        return tf.identity(tf.identity(tf.nn.relu(x)))

    def save(self, folder):
        tf.saved_model.save(self, str(folder), signatures=self.run)

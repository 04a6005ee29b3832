"""A model with branches: pictures, text and numbers each have an encoder, and meet in one head."""

from typing import Any

import tensorflow.compat.v1 as tf


def convolve(layer: Any, name: str, window: list[int], channels: int, stride: int = 1) -> Any:
    with tf.variable_scope(name):
        kernel = tf.get_variable("kernel", [*window, layer.shape[-1], channels])
        return tf.nn.relu(tf.nn.conv2d(layer, kernel, stride, "SAME"))


def dense(layer: Any, name: str, width: int) -> Any:
    with tf.variable_scope(name):
        matmul = tf.matmul(layer, tf.get_variable("kernel", [layer.shape[-1], width]))
        return tf.nn.bias_add(matmul, tf.get_variable("bias", [width]))


def encode_pictures() -> Any:
    layer = convolve(
        tf.placeholder(tf.float32, [None, 112, 112, 3], "pixels"), "stem", [7, 7], 96, 2
    )
    for block, width in enumerate((64, 128, 192)):
        with tf.variable_scope(f"block_{block}"):
            ways = [convolve(layer, "direct", [1, 1], width)]
            for side in (3, 5):
                narrowed = convolve(layer, f"narrow_{side}", [1, 1], width)
                ways.append(convolve(narrowed, f"wide_{side}", [side, side], width))
            layer = tf.nn.max_pool(tf.concat(ways, 3), 2, 2, "VALID")
    return tf.reduce_mean(layer, [1, 2])


def encode_text() -> Any:
    ids = tf.placeholder(tf.int64, [None, 256], "ids")
    words = tf.expand_dims(tf.gather(tf.get_variable("embedding", [30000, 256]), ids), 1)
    ways = []
    for length in (3, 5, 7):
        with tf.variable_scope(f"grams_{length}"):
            layer = convolve(convolve(words, "first", [1, length], 512), "second", [1, 3], 512)
            ways.append(tf.reduce_mean(layer, [1, 2]))
    return tf.concat(ways, 1)


def encode_numbers() -> Any:
    layer = tf.placeholder(tf.float32, [None, 1024], "values")
    for depth in range(3):
        layer = tf.nn.relu(dense(layer, f"dense_{depth}", 2048))
    return layer


def build_branches() -> bytes:
    codes = []
    for name, encode in (
        ("pictures", encode_pictures),
        ("text", encode_text),
        ("numbers", encode_numbers),
    ):
        with tf.variable_scope(name):
            codes.append(encode())
    with tf.variable_scope("head"):
        logits = dense(tf.nn.relu(dense(tf.concat(codes, 1), "hidden", 1024)), "logits", 100)
        labels = tf.placeholder(tf.int64, [None], "labels")
        loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        )
    tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss, name="train")
    tf.global_variables_initializer()
    return bytes(tf.train.Saver().export_meta_graph().SerializeToString())

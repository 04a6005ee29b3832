"""Writes the steps that the tests run. Each builder saves one model at the path it is given."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

v1 = tf.compat.v1


def session_convnet(path: Path) -> None:
    """Has uneven padding, and slots whose first values `init` leaves on the GPU."""
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, [None, 64, 64, 3], "images")
        labels = v1.placeholder(tf.int32, [None], "labels")
        for number, (channels, stride) in enumerate([(32, 1), (64, 2), (128, 2)]):
            filters = v1.get_variable(f"filters{number}", [3, 3, x.shape[-1], channels])
            x = tf.nn.relu(tf.nn.conv2d(x, filters, stride, "SAME"))
        logits = tf.matmul(tf.reshape(x, [-1, 32768]), v1.get_variable("head", [32768, 500]))
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        v1.train.RMSPropOptimizer(0.01).minimize(loss, name="train")
        v1.variables_initializer(v1.global_variables(), "init")
        v1.train.export_meta_graph(str(path))


def save_training(model: keras.Model, path: Path, jit_compile: bool) -> None:
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.optimizer.build(model.trainable_variables)
    step = tf.function(lambda x, y: model.train_step((x, y)), jit_compile=jit_compile)
    train = step.get_concrete_function(
        tf.TensorSpec(model.input_shape, model.inputs[0].dtype, "x"),
        tf.TensorSpec(model.output_shape[:-1], tf.int32, "y"),
    )
    module = tf.Module()
    module.state = list(train.variables)
    tf.saved_model.save(module, str(path), {"train": train})


def save_serving(
    step: Callable[[tf.Tensor], tf.Tensor], shape: list[int | None], path: Path, jit_compile: bool
) -> None:
    function = tf.function(step, jit_compile=jit_compile, autograph=False)
    serve = function.get_concrete_function(tf.TensorSpec(shape))
    tf.saved_model.save(tf.Module(), str(path), serve)


def keras_attention(path: Path) -> None:
    """Has a softmax with scratch space, and a layer norm with equal nodes."""
    tokens = keras.Input((256,), dtype="int32")
    x = layers.Embedding(4000, 128)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 32)(x, x))
    save_training(keras.Model(tokens, layers.Dense(50)(x)), path, jit_compile=False)


def compiled_mlp(path: Path) -> None:
    """Op by op, each gelu keeps several tensors that XLA fuses away."""
    hidden = [layers.Dense(2048, activation="gelu") for _ in range(2)]
    model = keras.Sequential([keras.Input((256,)), *hidden, layers.Dense(10)])
    save_training(model, path, jit_compile=True)


def counted_loop(path: Path) -> None:
    """Fails if it turns more than 7 times. The GPU computes its condition, as in a Keras RNN."""

    def step(x: tf.Tensor) -> tf.Tensor:
        _, rows = tf.while_loop(
            lambda turn, _: turn < 9,
            lambda turn, rows: (turn + 1, rows.write(turn, x * tf.cast(turn, x.dtype))),
            (0, tf.TensorArray(x.dtype, size=7)),
            maximum_iterations=7,
        )
        return rows.stack()

    save_serving(step, [None, 1024], path, jit_compile=False)


def compiled_endless_loop(path: Path) -> None:
    """Only the GPU's values could end it."""

    def step(x: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda x: tf.reduce_sum(x) < 1, lambda x: [x + 1], [x])[0]

    save_serving(step, [None, 1024], path, jit_compile=True)


def compiled_causal_mask(path: Path) -> None:
    """The mask is a constant of 256 KiB."""
    mask = np.tri(512, dtype=bool)
    save_serving(lambda x: tf.where(mask, x, -1e9), [None, 512, 512], path, jit_compile=True)

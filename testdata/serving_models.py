"""Small models as they are exported for serving, without their checkpoints."""

import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def sparse_linear() -> bytes:
    """As an Estimator exports it: parsed Examples, and a sparse feature on sharded weights."""
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None], "examples")
        spec = {
            "tags": tf.io.VarLenFeature(tf.string),
            "age": tf.io.FixedLenFeature([1], tf.float32),
        }
        features = tf.io.parse_example(examples, spec)
        tags = features["tags"]
        ids = tags.with_values(tf.strings.to_hash_bucket_fast(tags.values, 1000))
        weights = v1.get_variable("weights", [1000, 1], partitioner=v1.fixed_size_partitioner(2))
        logits = v1.nn.safe_embedding_lookup_sparse(weights, ids, combiner="sum")
        score = tf.sigmoid(logits + features["age"] @ v1.get_variable("slope", [1, 1]))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, folder, {"examples": examples}, {"score": score})
        return Path(folder, "saved_model.pb").read_bytes()


def keras_lstm() -> bytes:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input([20], dtype="int32"),
            layers.Embedding(100, 8),
            layers.Conv1D(12, 3, activation="relu"),
            layers.LSTM(16),
            layers.Dense(2, "softmax"),
        ]
    )
    # Saving the model itself would add several traces of each layer.
    module = tf.Module()
    module.weights = model.weights
    serve = tf.function(
        lambda ids: model(ids), [tf.TensorSpec([None, 20], tf.int32, "ids")], autograph=False
    )
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures=serve)
        return Path(folder, "saved_model.pb").read_bytes()


def frozen_separable() -> bytes:
    """A depthwise-separable convnet whose variables have become constants, all of them ones."""
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input([24, 24, 3]),
            layers.ZeroPadding2D(((0, 1), (0, 1))),
            layers.Conv2D(4, 3, 2),
            layers.BatchNormalization(),
            layers.ReLU(6.0),
            layers.DepthwiseConv2D(3, padding="same"),
            layers.Conv2D(8, 1),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.AveragePooling2D(4),
            layers.Flatten(),
            layers.Dense(3, "softmax"),
        ]
    )
    for variable in model.weights:
        variable.assign(tf.ones_like(variable))

    def serve(images: Any) -> Any:
        return model(images)

    traced = tf.function(serve, [tf.TensorSpec([None, 24, 24, 3], name="images")], autograph=False)
    frozen = convert_variables_to_constants_v2(traced.get_concrete_function())
    return bytes(frozen.graph.as_graph_def(add_shapes=True).SerializeToString())


def build_serving_models() -> dict[str, bytes]:
    """The files by name. Call it before TensorFlow 2's behavior is disabled."""
    return {
        "sparse_linear.saved_model.pb": sparse_linear(),
        "keras_lstm.saved_model.pb": keras_lstm(),
        "frozen_separable.pb": frozen_separable(),
    }

"""Builds the graphs in this folder. It needs TensorFlow 2.14.

usage: python testdata/build.py [models]

With `models`, it builds only the folder of that name.
"""

import gzip
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from branches import build_branches
from control_flow import save_control_flow
from large_kernels import build_large_kernels
from op_sampler import sample_ops, sample_retired_ops
from samples.common import Sampler
from serving_models import build_serving_models
from training_models import build_training_models

HERE = Path(__file__).resolve().parent


def write_gzip(name: str, content: bytes) -> None:
    (HERE / name).write_bytes(gzip.compress(content, mtime=0))


def tower_loss(weights: dict[str, Any]) -> Any:
    layer = tf.placeholder(tf.float32, [None, 32, 32, 3], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    for name in ("conv1", "conv2"):
        layer = tf.nn.relu(tf.nn.conv2d(layer, weights[name], 1, "SAME", name=name))
        layer = tf.nn.max_pool(layer, 2, 2, "VALID")
    hidden = tf.nn.relu(tf.matmul(tf.reshape(layer, [-1, 8 * 8 * 64]), weights["hidden"]))
    logits = tf.matmul(hidden, weights["logits"])
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return tf.reduce_mean(losses, name="loss")


def build_towers() -> None:
    """An image classifier with two towers over one set of variables, and no devices."""
    shapes = {
        "conv1": [5, 5, 3, 32],
        "conv2": [5, 5, 32, 64],
        "hidden": [8 * 8 * 64, 512],
        "logits": [512, 10],
    }
    weights = {name: tf.get_variable(name, shape) for name, shape in shapes.items()}
    gradients = []
    for tower in range(2):
        with tf.name_scope(f"tower_{tower}"):
            loss = tower_loss(weights)
            tf.summary.scalar("loss_summary", loss)
            gradients.append(tf.gradients(loss, list(weights.values())))
    with tf.name_scope("average"):
        averages = [tf.add_n(list(pair)) / 2 for pair in zip(*gradients, strict=True)]
    updates = zip(averages, weights.values(), strict=True)
    tf.train.MomentumOptimizer(0.01, 0.9).apply_gradients(updates, name="train")
    tf.global_variables_initializer()
    write_gzip("towers.meta.gz", tf.train.Saver().export_meta_graph().SerializeToString())


def build_saved_model() -> None:
    """y = x W, with its checkpoint."""
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    weights = tf.get_variable("w", initializer=[[1.0], [2.0], [3.0]], use_resource=True)
    y = tf.matmul(x, weights, name="y")
    shutil.rmtree(HERE / "linear", ignore_errors=True)
    with tf.Session() as session:
        session.run(weights.initializer)
        tf.saved_model.simple_save(session, str(HERE / "linear"), {"features": x}, {"score": y})


def record(name: str, sampler: Sampler) -> None:
    """Writes the graph, and the shapes that its results had in a real run at a batch of 6.

    A size that depends on data is null.
    """
    feeds, results = (sampler.images, sampler.rows, sampler.ids), list(dict.fromkeys(sampler.results))
    values = {feed: np.ones([6, *feed.shape[1:]], feed.dtype.as_numpy_dtype) for feed in feeds}
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        arrays = session.run(results, values)
    lines = []
    for tensor, array in zip(results, arrays, strict=True):
        open_axes = sampler.open_axes.get(tensor.name, ())
        shape = [None if axis in open_axes else size for axis, size in enumerate(np.shape(array))]
        lines.append(f"{json.dumps(tensor.name)}: {json.dumps([tensor.dtype.base_dtype.name, shape])}")
    write_gzip(f"{name}.pb.gz", tf.get_default_graph().as_graph_def().SerializeToString())
    (HERE / f"{name}.shapes.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def build_op_sampler() -> None:
    record("op_sampler", sample_ops())


def build_retired_ops() -> None:
    record("retired_ops", sample_retired_ops())


def main() -> None:
    only_models = sys.argv[1:] == ["models"]
    if not only_models:
        shutil.rmtree(HERE / "control_flow", ignore_errors=True)
        save_control_flow(HERE / "control_flow")
    models = build_serving_models()
    tf.disable_v2_behavior()
    for name, content in (models | build_training_models()).items():
        write_gzip(f"models/{name}.gz", content)
    if only_models:
        return
    for build in (build_towers, build_saved_model, build_op_sampler, build_retired_ops):
        with tf.Graph().as_default():
            build()
    with tf.Graph().as_default():
        write_gzip("branches.meta.gz", build_branches())
    write_gzip("large_kernels.pb.gz", build_large_kernels())


if __name__ == "__main__":
    main()

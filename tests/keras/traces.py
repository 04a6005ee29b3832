"""Traces Keras 3 training steps under a strategy, and prints Keras's own count of their bytes.

usage: traces.py none|mirrored|servers FOLDER
"""

import json
import os
import socket
import sys
from pathlib import Path

import keras
import tensorflow as tf

OPTIMIZERS = {
    "sgd": lambda: keras.optimizers.SGD(momentum=0.9),
    "adam": keras.optimizers.Adam,
    "adamw": keras.optimizers.AdamW,
}
# These are traced only without a strategy.
OTHER_OPTIMIZERS = {
    "plain_sgd": keras.optimizers.SGD,
    "clipped_amsgrad": lambda: keras.optimizers.Adam(amsgrad=True, global_clipnorm=1.0),
    "averaged_nadam": lambda: keras.optimizers.Nadam(use_ema=True),
    "accumulating": lambda: keras.optimizers.RMSprop(centered=True, gradient_accumulation_steps=4),
    "adadelta": keras.optimizers.Adadelta,
    "adafactor": keras.optimizers.Adafactor,
    "lamb": keras.optimizers.Lamb,
}
SPECS = (tf.TensorSpec((None, 5), "int32"), tf.TensorSpec((None,), "int32"))


def free_address():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{listener.getsockname()[1]}"


def make_strategy(kind):
    if kind == "none":
        return tf.distribute.get_strategy(), []
    if kind == "mirrored":
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]), []
    cluster = tf.train.ClusterSpec(
        {"worker": [free_address()], "ps": [free_address() for _ in "ab"]}
    )
    servers = [
        tf.distribute.Server(cluster, job, task, "grpc")
        for job in cluster.jobs
        for task in range(cluster.num_tasks(job))
    ]
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
    return tf.distribute.ParameterServerStrategy(resolver), (resolver, servers)


def make_model(optimizer, jit_compile=False):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((5,), dtype="int32"),
            layers.Embedding(1000, 16),
            layers.Conv1D(8, 3),
            layers.Flatten(),
            layers.Dense(32, trainable=False),
            layers.BatchNormalization(),
            layers.Dropout(0.1),
            layers.Dense(10),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, jit_compile=jit_compile)
    model.optimizer.build(model.trainable_variables)
    return model


def count(model):
    def size(variables):
        return sum(v.shape.num_elements() * tf.as_dtype(v.dtype).size for v in variables)

    scalars = [v for v in model.optimizer.variables if v.shape.rank == 0]
    return {
        "weights": size([*model.variables, *model.metrics_variables]),
        "scalars": size(scalars),
        "slots": size(model.optimizer.variables) - size(scalars),
        "trainable": size(model.trainable_variables),
    }


def write(graph, path, **options):
    path.write_bytes(graph.as_graph_def(**options).SerializeToString())


def trace(strategy, make_optimizer, folder):
    with strategy.scope():
        model = make_model(make_optimizer())
        step = tf.function(lambda x, y: strategy.run(model.train_step, ((x, y),)))
        graph = step.get_concrete_function(*SPECS).graph
    folder.mkdir()
    write(graph, folder / "function", add_shapes=True)
    write(graph, folder / "without_shapes")
    with tf.summary.create_file_writer(str(folder / "summary")).as_default():
        tf.summary.graph(graph)
    with tf.summary.create_file_writer(str(folder / "trace")).as_default():
        tf.summary.trace_on(graph=True)
        step(tf.zeros((8, 5), "int32"), tf.zeros((8,), "int32"))
        tf.summary.trace_export("step", step=0)
    return count(model)


def trace_fit(folder, jit_compile):
    """The function that `fit` itself runs, which takes an iterator."""
    model = make_model(keras.optimizers.Adam(), jit_compile)
    data = tf.data.Dataset.from_tensor_slices((tf.zeros((20, 5), "int32"), tf.zeros(20, "int32")))
    folder.mkdir()
    with tf.summary.create_file_writer(str(folder / "trace")).as_default():
        tf.summary.trace_on(graph=True)
        model.fit(data.batch(8), verbose=0)
        tf.summary.trace_export("fit", step=0)
    return count(model)


def trace_shards(resolver, path):
    """A table of 1000 by 16 floats, in two shards. Keras 3 takes no partitioner."""
    partitioner = tf.distribute.experimental.partitioners.FixedShardsPartitioner(2)
    sharding = tf.distribute.ParameterServerStrategy(resolver, partitioner)
    with sharding.scope():
        table = tf.Variable(tf.ones([1000, 16]))

    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.nn.embedding_lookup(table, ids) ** 2)
        for shard, rows in zip(table.variables, tape.gradient(loss, table.variables), strict=True):
            shard.assign_sub(tf.convert_to_tensor(rows))

    write(tf.function(step).get_concrete_function(SPECS[1]).graph, path, add_shapes=True)


def main():
    kind, folder = sys.argv[1], Path(sys.argv[2])
    strategy, cluster = make_strategy(kind)
    optimizers = OPTIMIZERS | (OTHER_OPTIMIZERS if kind == "none" else {})
    counts = {name: trace(strategy, make, folder / name) for name, make in optimizers.items()}
    if kind == "none":
        counts["fit"] = trace_fit(folder / "fit", False)
        counts["compiled_fit"] = trace_fit(folder / "compiled_fit", True)
    if kind == "servers":
        trace_shards(cluster[0], folder / "shards")
    print(json.dumps(counts), flush=True)
    # Servers cannot be stopped.
    os._exit(0)


if __name__ == "__main__":
    main()

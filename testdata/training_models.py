"""Small training graphs of the common architectures. Each has a node `train`."""

from typing import Any

import tensorflow.compat.v1 as tf
from branches import dense

CLASSES = 10


def convolve(layer: Any, name: str, side: int, channels: int, stride: int = 1) -> Any:
    kernel = tf.get_variable(f"{name}/kernel", [side, side, layer.shape[-1], channels])
    return tf.nn.conv2d(layer, kernel, stride, "SAME", name=name)


def batch_norm(layer: Any, name: str, op: Any = tf.raw_ops.FusedBatchNormV3) -> Any:
    with tf.variable_scope(name):
        channels = [layer.shape[-1]]
        scale = tf.get_variable("gamma", initializer=tf.ones(channels))
        offset = tf.get_variable("beta", initializer=tf.zeros(channels))
        result, *moments = op(x=layer, scale=scale, offset=offset, mean=[], variance=[])
        for key, moment in zip(("moving_mean", "moving_variance"), moments, strict=False):
            moving = tf.get_variable(key, initializer=tf.ones(channels), trainable=False)
            update = tf.assign_sub(moving, 0.1 * (moving - moment))
            tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
        return result


def layer_norm(layer: Any) -> Any:
    mean, variance = tf.nn.moments(layer, [1], keep_dims=True)
    return (layer - mean) * tf.rsqrt(variance + 1e-6)


def classify(features: Any, labels: Any) -> Any:
    logits = dense(features, "logits", CLASSES)
    return tf.losses.sparse_softmax_cross_entropy(tf.reshape(labels, [-1]), logits)


def pictures() -> tuple[Any, Any]:
    images = tf.placeholder(tf.float32, [None, 16, 16, 3], "images")
    return images, tf.placeholder(tf.int64, [None], "labels")


def sentences(length: int) -> tuple[Any, Any]:
    tokens = tf.placeholder(tf.int32, [None, length], "tokens")
    return tokens, tf.placeholder(tf.int32, [None, length], "targets")


def weight_decay() -> Any:
    return 1e-3 * tf.add_n([tf.nn.l2_loss(kernel) for kernel in tf.trainable_variables(".*kernel")])


def train(loss: Any, optimizer: Any, clip: float | None = None) -> None:
    """As tf.slim arranges it: the moving averages first, and `train` gives the loss."""
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        loss = tf.identity(loss, "total_loss")
    tf.summary.scalar("loss_summary", loss)
    gradients, variables = zip(*optimizer.compute_gradients(loss), strict=True)
    if clip:
        gradients = tf.clip_by_global_norm(gradients, clip)[0]
    step = tf.train.get_or_create_global_step()
    update = optimizer.apply_gradients(zip(gradients, variables, strict=True), step)
    with tf.control_dependencies([update]):
        tf.identity(loss, "train")


def convnet() -> None:
    layer, labels = pictures()
    for name, channels in (("conv1", 8), ("conv2", 16)):
        layer = tf.nn.max_pool(tf.nn.relu(convolve(layer, name, 3, channels)), 2, 2, "VALID")
    flat = tf.reshape(layer, [tf.shape(layer)[0], 4 * 4 * 16])
    loss = classify(tf.nn.relu(dense(flat, "hidden", 32)), labels)
    train(loss + weight_decay(), tf.train.MomentumOptimizer(0.05, 0.9))


def resnet() -> None:
    layer, labels = pictures()
    layer = tf.nn.relu(batch_norm(convolve(layer, "stem", 3, 8), "stem_norm"))
    for block, stride in enumerate((1, 2)):
        with tf.variable_scope(f"block_{block}"):
            inner = tf.nn.relu(batch_norm(convolve(layer, "narrow", 1, 4), "narrow_norm"))
            inner = tf.pad(inner, [[0, 0], [1, 1], [1, 1], [0, 0]])
            kernel = tf.get_variable("kernel", [3, 3, 4, 8])
            inner = batch_norm(tf.nn.conv2d(inner, kernel, stride, "VALID"), "wide_norm")
            layer = tf.nn.relu(inner + tf.nn.max_pool(layer, 1, stride, "SAME"))
    loss = classify(tf.reduce_mean(layer, [1, 2]), labels)
    train(loss + weight_decay(), tf.train.MomentumOptimizer(0.05, 0.9))


def mlp() -> None:
    """The first FusedBatchNorm, as in old files, and a metric in local variables."""
    features = tf.placeholder(tf.float32, [None, 12], "features")
    labels = tf.placeholder(tf.float32, [None, 1], "labels")
    layer = tf.reshape(dense(features, "hidden", 32), [-1, 1, 1, 32])
    layer = tf.reshape(batch_norm(layer, "norm", tf.raw_ops.FusedBatchNorm), [-1, 32])
    scores = tf.sigmoid(dense(tf.nn.relu(layer), "logits", 1))
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.metrics.mean(scores)[1])
    loss = tf.losses.log_loss(labels, scores)
    train(loss + weight_decay(), tf.train.GradientDescentOptimizer(0.05))


def lstm() -> None:
    tokens, targets = sentences(7)
    with tf.device("/cpu:0"):
        words = tf.nn.embedding_lookup(tf.get_variable("embedding", [CLASSES, 8]), tokens)
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(12) for _ in range(2)])
    outputs, _ = tf.nn.dynamic_rnn(cell, words, dtype=tf.float32)
    loss = classify(tf.reshape(outputs, [-1, 12]), targets)
    train(loss, tf.train.GradientDescentOptimizer(1.0), clip=0.05)


def transformer() -> None:
    """One layer with two heads and dropout, on resource variables."""
    length, width = 6, 16
    tf.get_variable_scope().set_use_resource(True)
    tokens, targets = sentences(length)
    words = tf.gather(tf.get_variable("embedding", [CLASSES, width]), tokens)
    layer = tf.reshape(words + tf.get_variable("position", [length, width]), [-1, width])

    def heads(name: str) -> Any:
        rows = tf.reshape(dense(layer, name, width), [-1, length, 2, width // 2])
        return tf.transpose(rows, [0, 2, 1, 3])

    scores = tf.matmul(heads("query"), heads("key"), transpose_b=True) / (width // 2) ** 0.5
    attended = tf.matmul(tf.nn.dropout(tf.nn.softmax(scores), rate=0.1, seed=1), heads("value"))
    layer = layer_norm(layer + tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, width]))
    hidden = dense(layer, "expand", 2 * width)
    gelu = hidden * (1 + tf.erf(hidden / 2**0.5)) / 2
    layer = layer_norm(layer + dense(gelu, "contract", width))
    train(classify(layer, targets), tf.train.AdamOptimizer(0.01), clip=1.0)


def word2vec() -> None:
    """Three tables that only lookups read in training, and `predict`, which reads a whole one."""
    rows, width = 8000, 32
    words = tf.placeholder(tf.int32, [None], "words")
    context = tf.placeholder(tf.int64, [None, 1], "context")
    with tf.device("/cpu:0"):
        embedding = tf.get_variable("embedding", [rows, width])
        weights = tf.get_variable("nce_weights", [rows, width])
        biases = tf.get_variable("nce_biases", [rows])
        vectors = tf.nn.embedding_lookup(embedding, words)
    loss = tf.reduce_mean(tf.nn.nce_loss(weights, biases, context, vectors, 256, rows))
    train(loss, tf.train.GradientDescentOptimizer(1.0))
    similarity = tf.matmul(vectors, tf.nn.l2_normalize(embedding, 1), transpose_b=True)
    tf.nn.top_k(similarity, 5, name="predict")


def input_pipeline() -> None:
    """Lines of text pass through tf.data, a vocabulary and a queue, in batches of 8."""
    lines = tf.data.TextLineDataset(["reviews.txt"])
    split = tf.function(lambda line: tf.string_split([line]).values, autograph=False)
    batches = lines.map(split).shuffle(100).padded_batch(8, [None]).prefetch(2)
    words = tf.data.make_initializable_iterator(batches).get_next()
    known = tf.lookup.KeyValueTensorInitializer(["good", "bad"], tf.constant([1, 2], tf.int64))
    ids = tf.lookup.StaticVocabularyTable(known, num_oov_buckets=4).lookup(words)
    queue = tf.FIFOQueue(4, [tf.int64], name="staging")
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(ids)]))
    staged = queue.dequeue()
    staged.set_shape([8, None])

    boosts = tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.int64, value_dtype=tf.float32, name="boosts"
    )
    boost = tf.raw_ops.LookupTableFindV2(table_handle=boosts, keys=staged, default_value=1.0)
    tf.get_variable("last_file", initializer="", trainable=False)
    rows = tf.gather(tf.get_variable("embedding", [7, 16], use_resource=True), staged)
    loss = tf.nn.l2_loss(tf.reduce_mean(rows * boost[..., None], 1))
    train(loss, tf.train.AdagradOptimizer(0.1))


def pinned_towers() -> None:
    """A tower on each of two GPUs, and on the CPU the variables and their moving averages."""
    with tf.device("/cpu:0"):
        shares = zip(*(tf.split(each, 2) for each in pictures()), strict=True)
        kernels = [tf.get_variable(f"conv_{depth}", [3, 3, 3, 3]) for depth in range(3)]
        head = tf.get_variable("head", [3, CLASSES])
    variables, gradients = [*kernels, head], []
    for tower, (layer, labels) in enumerate(shares):
        with tf.device(f"/gpu:{tower}"), tf.name_scope(f"model/tower_{tower}"):
            for kernel in kernels:
                layer = tf.nn.convolution(layer, kernel, "SAME", dilation_rate=[2, 2])
                layer = tf.nn.max_pool(tf.nn.relu(layer), 2, 2, "VALID")
            logits = tf.matmul(tf.reduce_mean(layer, [1, 2]), head)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
            loss = tf.reduce_mean(losses, name="loss")
            tf.summary.scalar("loss_summary", loss)
            gradients.append(tf.gradients(loss, variables))
    with tf.device("/cpu:0"):
        averages = [tf.add_n(list(pair)) / 2 for pair in zip(*gradients, strict=True)]
        optimizer = tf.train.GradientDescentOptimizer(0.1)
        update = optimizer.apply_gradients(zip(averages, variables, strict=True))
        tf.group(update, tf.train.ExponentialMovingAverage(0.99).apply(variables), name="train")


def build_training_models() -> dict[str, bytes]:
    """The MetaGraphs by file name. They have no saver, like many that scripts export."""
    files = {}
    networks = (convnet, resnet, mlp, lstm, transformer, word2vec)
    for build in (*networks, input_pipeline, pinned_towers):
        with tf.Graph().as_default():
            build()
            tf.global_variables_initializer()
            tf.summary.merge_all()
            files[f"{build.__name__}.meta"] = tf.train.export_meta_graph().SerializeToString()
    return files

"""Models of different kinds, to hold `graphplace memory` against TensorFlow's allocator.

usage: memory_models.py FOLDER [NAME...]

Each graph-mode model becomes NAME.meta, with the nodes `init` and `train`. Each of the others
becomes a SavedModel, NAME/.
"""

import sys
from pathlib import Path

import tensorflow as tf2
import tensorflow.compat.v1 as tf

keras = tf2.keras


def weight(*shape):
    return tf.Variable(tf.random_normal(shape, stddev=0.02))


def dense(x, units):
    return tf.matmul(x, weight(x.shape[-1], units)) + weight(units)


def conv(x, channels, stride=1, size=3):
    return tf.nn.conv2d(x, weight(size, size, x.shape[-1], channels), stride, "SAME")


def upsample(x, channels):
    shape = [tf.shape(x)[0], x.shape[1] * 2, x.shape[2] * 2, channels]
    return tf.nn.conv2d_transpose(x, weight(4, 4, channels, x.shape[-1]), shape, 2)


def classify(features, classes):
    labels = tf.placeholder(tf.int32, [None])
    return tf.losses.sparse_softmax_cross_entropy(labels, dense(features, classes))


def unet():
    x = tf.placeholder(tf.float32, [None, 64, 64, 3])
    masks = tf.placeholder(tf.float32, [None, 64, 64, 1])
    skips = []
    for channels in (16, 32, 64):
        skips.append(tf.nn.relu(conv(tf.nn.relu(conv(x, channels)), channels)))
        x = tf.nn.max_pool(skips[-1], 2, 2, "SAME")
    for skip in reversed(skips):
        x = tf.concat([upsample(x, skip.shape[-1]), skip], 3)
        x = tf.nn.relu(conv(x, skip.shape[-1]))
    loss = tf.losses.sigmoid_cross_entropy(masks, conv(x, 1, size=1))
    return tf.train.RMSPropOptimizer(0.01).minimize(loss)


def gan():
    noise = tf.placeholder(tf.float32, [None, 64])
    real = tf.placeholder(tf.float32, [None, 32, 32, 3])
    x = tf.reshape(dense(noise, 4 * 4 * 128), [-1, 4, 4, 128])
    for channels in (64, 32):
        mean, variance = tf.nn.moments(x, [0, 1, 2])
        x = upsample(tf.nn.relu((x - mean) * tf.rsqrt(variance + 1e-3)), channels)
    fake = tf.tanh(upsample(x, 3))
    generator = tf.trainable_variables()
    x = tf.concat([real, fake], 0)
    for channels in (32, 64, 128):
        x = tf.nn.leaky_relu(conv(x, channels, 2, 4))
    on_real, on_fake = tf.split(dense(tf.reshape(x, [-1, 4 * 4 * 128]), 1), 2)
    critic = tf.trainable_variables()[len(generator) :]
    fooled = tf.reduce_mean(tf.nn.softplus(-on_fake))
    caught = tf.reduce_mean(tf.nn.softplus(on_fake) + tf.nn.softplus(-on_real))
    return tf.group(
        tf.train.AdamOptimizer().minimize(fooled, var_list=generator),
        tf.train.AdamOptimizer().minimize(caught, var_list=critic),
    )


def recommender():
    """Sparse Adam on resource variables."""
    users, items = (tf.placeholder(tf.int32, [None, 8]) for _ in range(2))
    tables = [tf.get_variable(name, [20000, 64], use_resource=True) for name in "ab"]
    rows = [tf.nn.embedding_lookup(t, ids) for t, ids in zip(tables, (users, items), strict=True)]
    pairs = tf.reshape(tf.matmul(*rows, transpose_b=True), [-1, 64])
    features = tf.concat([pairs, *(tf.reduce_mean(row, 1) for row in rows)], 1)
    return tf.train.AdamOptimizer().minimize(classify(tf.nn.relu(dense(features, 512)), 10))


def switched_convnet():
    """Batch norm and dropout behind a fed flag."""
    x = tf.placeholder(tf.float32, [None, 32, 32, 3])
    training = tf.placeholder(tf.bool, [])
    for channels in (32, 64):
        x = tf.layers.batch_normalization(conv(x, channels), training=training)
        x = tf.layers.dropout(tf.nn.avg_pool(tf.nn.relu(x), 2, 2, "SAME"), 0.3, training=training)
    loss = classify(tf.reduce_mean(x, [1, 2]), 10)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)


def text_cnn():
    ids = tf.placeholder(tf.int32, [None, 200])
    words = tf.nn.embedding_lookup(weight(10000, 128), ids)
    maps = [tf.nn.relu(tf.nn.conv1d(words, weight(k, 128, 100), 1, "VALID")) for k in (3, 4, 5)]
    pooled = tf.concat([tf.reduce_max(each, 1) for each in maps], 1)
    return tf.train.AdagradOptimizer(0.1).minimize(classify(tf.nn.dropout(pooled, rate=0.5), 10))


def sampled_softmax():
    ids = tf.placeholder(tf.int64, [None, 1])
    hidden = dense(tf.placeholder(tf.float32, [None, 256]), 256)
    loss = tf.nn.sampled_softmax_loss(weight(50000, 256), weight(50000), ids, hidden, 4096, 50000)
    return tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def masked():
    frames = tf.placeholder(tf.float32, [None, 64, 128])
    hidden = dense(tf.reshape(frames, [-1, 128]), 512)
    kept = tf.boolean_mask(hidden, tf.reshape(frames[:, :, 0] > 0.1, [-1]))
    return tf.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(dense(kept, 512))))


def sharded_embedding():
    table = tf.get_variable("table", [10000, 128], partitioner=tf.fixed_size_partitioner(4))
    rows = tf.nn.embedding_lookup(table, tf.placeholder(tf.int64, [None, 50]))
    return tf.train.AdagradOptimizer(0.1).minimize(classify(tf.reduce_mean(rows, 1), 10))


def long_rnn():
    frames = tf.placeholder(tf.float32, [None, 1300, 8])
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(64), frames, dtype=tf.float32)
    return tf.train.AdamOptimizer().minimize(classify(tf.reduce_sum(outputs, 1), 10))


def bidirectional_gru():
    frames = tf.placeholder(tf.float32, [None, 60, 40])
    cells = [tf.nn.rnn_cell.GRUCell(128) for _ in range(2)]
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, frames, dtype=tf.float32)
    return tf.train.AdamOptimizer().minimize(classify(tf.reduce_mean(tf.concat(outputs, 2), 1), 10))


def nested_loops():
    """A scan whose every step runs a loop of its own."""
    steps = tf.placeholder(tf.float32, [None, 12, 256])
    kernel = weight(256, 256)

    def ponder(state, x):
        def think(i, h):
            return i + 1, tf.tanh(tf.matmul(h, kernel) + x)

        return tf.while_loop(lambda i, _: i < 5, think, (0, state))[1]

    states = tf.scan(ponder, tf.transpose(steps, [1, 0, 2]), steps[:, 0])
    return tf.train.GradientDescentOptimizer(0.1).minimize(classify(states[-1], 10))


def functional_rnn():
    """TensorFlow 2's While, whose gradient keeps tensor lists."""
    tf.enable_control_flow_v2()
    try:
        frames = tf.placeholder(tf.float32, [None, 50, 64])
        outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(192), frames, dtype=tf.float32)
        return tf.train.AdamOptimizer().minimize(classify(tf.reduce_sum(outputs, 1), 10))
    finally:
        tf.disable_control_flow_v2()


def decoder():
    """Inference, with keys that grow on every iteration."""
    start = tf.placeholder(tf.float32, [None, 1, 256])
    kernel = weight(256, 256)

    def attend(i, keys):
        query = tf.tanh(tf.tensordot(keys[:, -1:], kernel, 1))
        mixed = tf.matmul(tf.nn.softmax(tf.matmul(query, keys, transpose_b=True)), keys)
        return i + 1, tf.concat([keys, mixed], 1)

    shapes = (tf.TensorShape([]), tf.TensorShape([None, None, 256]))
    return tf.while_loop(lambda i, _: i < 100, attend, (0, start), shapes)[1]


def vision_transformer():
    images = keras.Input([64, 64, 3])
    x = keras.layers.Reshape([64, 96])(keras.layers.Conv2D(96, 8, 8)(images))
    for _ in range(2):
        normal = keras.layers.LayerNormalization()(x)
        x += keras.layers.MultiHeadAttention(4, 24)(normal, normal)
        hidden = keras.layers.Dense(384, "gelu")(keras.layers.LayerNormalization()(x))
        x += keras.layers.Dense(96)(hidden)
    return keras.Model(images, keras.layers.Dense(10)(keras.layers.GlobalAveragePooling1D()(x)))


def keras_gru():
    """Its layers are calls that TensorFlow does not inline."""
    return keras.Sequential(
        [
            keras.Input([80], dtype="int32"),
            keras.layers.Embedding(1000, 64),
            keras.layers.GRU(256, return_sequences=True),
            keras.layers.GRU(128),
            keras.layers.Dense(10, "softmax"),
        ]
    )


GRAPHS = [unet, gan, recommender, switched_convnet, text_cnn, sampled_softmax]
GRAPHS += [masked, sharded_embedding]
GRAPHS += [long_rnn, bidirectional_gru, nested_loops, functional_rnn, decoder]
SAVED_MODELS = [vision_transformer, keras_gru]
# Keras 3 has none of TensorFlow 1's layers and cells.
NEED_KERAS_2 = {"switched_convnet", "long_rnn", "bidirectional_gru", "functional_rnn"}
LEFT_OUT = NEED_KERAS_2 if hasattr(keras, "ops") else set()


def main(folder, *names):
    for build in SAVED_MODELS:
        if not names or build.__name__ in names:
            tf2.saved_model.save(build(), str(Path(folder) / build.__name__))
    tf.disable_v2_behavior()
    for build in GRAPHS:
        if build.__name__ in names or (not names and build.__name__ not in LEFT_OUT):
            with tf.Graph().as_default():
                tf.group(build(), name="train")
                tf.global_variables_initializer()
                tf.train.export_meta_graph(str(Path(folder) / f"{build.__name__}.meta"))


if __name__ == "__main__":
    main(*sys.argv[1:])

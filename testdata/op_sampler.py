"""A graph with a sample of each family of ops, and their gradients, to test shape inference."""

from typing import Any

import tensorflow.compat.v1 as tf
from samples import arrays, layers, maths, others, pictures, retired
from samples.common import Sampler, Tensors, weights


def image_ops(images: Any) -> Tensors:
    batch = tf.shape(images)[0]
    explicit = [[0, 0], [1, 2], [0, 3], [0, 0]]
    volume = tf.expand_dims(images, 1)
    return [
        tf.nn.conv2d(images, weights(3, 2, 4, 5), [1, 2, 3, 1], "SAME"),
        tf.nn.conv2d(images, weights(3, 3, 4, 5), 2, "VALID"),
        tf.nn.conv2d(images, weights(3, 3, 4, 5), 1, explicit),
        tf.nn.atrous_conv2d(images, weights(3, 3, 4, 2), 2, "SAME"),
        tf.nn.conv2d_transpose(images, weights(3, 3, 7, 4), [batch, 22, 18, 7], 2),
        tf.nn.depthwise_conv2d(images, weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
        tf.nn.conv3d(volume, weights(1, 3, 3, 4, 2), [1, 1, 2, 2, 1], "VALID"),
        tf.nn.max_pool(images, 3, 2, "SAME"),
        tf.nn.avg_pool(images, [1, 2, 3, 1], [1, 2, 1, 1], "VALID"),
        tf.nn.max_pool3d(volume, [1, 1, 2, 2, 1], [1, 1, 2, 2, 1], "SAME"),
        tf.nn.fused_batch_norm(images, weights(4), weights(4))[0],
        tf.nn.bias_add(images, weights(4)),
        tf.nn.lrn(images),
        tf.image.resize_bilinear(images, [5, 20]),
        tf.pad(images, explicit),
        tf.transpose(images, [0, 3, 1, 2]),
    ]


def array_ops(images: Any, rows: Any, ids: Any) -> Tensors:
    batch = tf.shape(rows)[0]
    return [
        images[:, 1:-1, ::2],
        images[..., -1],
        images[1, tf.newaxis, ::-3, 20:, :],
        images[: batch // 2, 8:2:-2],
        tf.slice(images, [1, 2, 0, 0], [-1, 3, -1, 2]),
        tf.reshape(images, [batch * 11, -1]),
        tf.reshape(images, tf.concat([tf.shape(images)[:2], [-1]], 0)),
        tf.squeeze(images[:, :1], [1]),
        tf.concat([rows, rows[:, :3]], -1),
        tf.stack([rows, rows, rows], 1),
        *tf.unstack(images, axis=3)[:1],
        *tf.split(rows, 2, 1),
        *tf.split(rows, [1, -1, 2], 1),
        tf.tile(rows, [2, batch]),
        tf.gather(rows, ids, axis=1),
        tf.gather_nd(images, tf.stack([ids, ids], 1)),
        tf.broadcast_to(rows, [3, batch, 8]),
        tf.one_hot(ids, 7, axis=0) * rows[0, 0],
        tf.fill([batch, 2], rows[0, 0]),
        tf.reverse(rows, [1]),
        tf.unsorted_segment_sum(rows, ids, 3),
    ]


def math_ops(images: Any, rows: Any, ids: Any) -> Tensors:
    cube = images[:, :, :, 0]
    return [
        tf.matmul(rows, rows, transpose_a=True),
        tf.matmul(cube, cube, adjoint_b=True),
        tf.matmul(cube, tf.ones([1, 9, 2])),
        rows[:, :, tf.newaxis] * rows[0],
        tf.maximum(rows, 0.5) / tf.exp(rows[:, :1]),
        tf.reduce_mean(images, [1, -1]),
        tf.reduce_sum(images, 2, keepdims=True),
        tf.reduce_max(rows, 0),
        tf.where(rows > 0, rows, -rows),
        tf.add_n([tf.tanh(rows), tf.sigmoid(rows), tf.nn.elu(rows), tf.rsqrt(rows)]),
        tf.nn.log_softmax(rows),
        tf.nn.softmax_cross_entropy_with_logits_v2(rows, rows),
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=ids, logits=rows),
        tf.nn.top_k(rows, 3).values,
        tf.nn.l2_loss(rows),
    ]


def loop_and_branch(rows: Any) -> Tensors:
    steady = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x * 2), (0, rows))[1]
    chosen = tf.cond(tf.shape(rows)[0] > 4, lambda: rows[:2], lambda: rows[:3])
    return [steady, chosen]


def odd_cases(images: Any, rows: Any) -> Tensors:
    queue = tf.PriorityQueue(9, [tf.float32], [[8]])
    with tf.control_dependencies([queue.enqueue((1, rows[0]))]):
        dequeued = queue.dequeue()
    return [
        *dequeued,
        tf.string_join(["row ", tf.as_string(rows)]),
        tf.raw_ops.Equal(x=rows, y=rows[:4], incompatible_shape_error=False),
        tf.placeholder_with_default(tf.ones([1, 5]), [None, 5]),
        tf.nn.max_pool(tf.transpose(images, [1, 0, 2, 3]), [1, 7, 1, 1], 1, "VALID"),
    ]


def new_sampler() -> Sampler:
    return Sampler(
        images=tf.placeholder(tf.float32, [None, 11, 9, 4], name="images"),
        rows=tf.placeholder(tf.float32, [None, 8], name="rows"),
        ids=tf.placeholder(tf.int32, [None], name="ids"),
    )


def sample_retired_ops() -> Sampler:
    # A graph takes on the oldest version that is imported into it.
    tf.import_graph_def(tf.GraphDef(versions={"producer": 1}))
    sampler = new_sampler()
    for sample in retired.SAMPLES:
        sample(sampler)
    return sampler


def sample_ops() -> Sampler:
    sampler = new_sampler()
    images, rows, ids, batch = sampler.images, sampler.rows, sampler.ids, sampler.batch
    table = tf.get_variable("table", [10, 3], use_resource=True)

    sampler.add_with_gradients(
        image_ops(images), array_ops(images, rows, ids), math_ops(images, rows, ids)
    )
    sampler.add(
        tf.argmax(images, 1),
        tf.range(batch, 0, -4),
        tf.random_uniform([batch % 4, -(-batch // 4)]),
        tf.nn.in_top_k(rows, ids, 2),
        tf.nn.embedding_lookup(table, ids),
        tf.zeros([tf.size(rows), tf.rank(images), tf.reduce_prod(tf.shape(images)[1:3])]),
        *loop_and_branch(rows),
        *odd_cases(images, rows),
    )
    for family in (arrays, layers, maths, others, pictures):
        for sample in family.SAMPLES:
            sample(sampler)
    return sampler

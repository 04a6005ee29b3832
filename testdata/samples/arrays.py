"""Ops that rearrange tensors, and the folding of small integer tensors."""

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw


def layouts(s: Sampler) -> None:
    even = s.images[:, :10, :8]
    margins = [[1, 0], [0, 1]]
    s.add_with_gradients(
        tf.depth_to_space(s.images, 2),
        tf.space_to_depth(even, 2),
        raw("SpaceToBatch", s.images, margins, block_size=2),
        raw("BatchToSpace", tf.tile(s.images, [2, 1, 1, 1]), margins, block_size=2),
        tf.pad(s.rows, [[1, 2], [3, 0]], "REFLECT"),
        tf.pad(s.rows, margins, constant_values=2.0),
        tf.roll(s.rows, 1, 1),
        tf.reverse_sequence(s.rows, s.ids, 1),
        tf.ensure_shape(s.rows, [None, 8]),
        raw("CheckNumericsV2", s.rows, message=""),
    )
    some = tf.where(s.rows > 0)
    s.add(tf.ensure_shape(some, [48, 2]))
    s.add(
        tf.bitcast(s.rows, tf.uint8),
        tf.bitcast(s.rows, tf.int32),
        tf.bitcast(s.images[..., :2], tf.float64),
        raw("Empty", [s.batch, 3], dtype=tf.float32),
        tf.unravel_index(s.ids, [2, 3, 4]),
        tf.unravel_index(s.ids[0], [2, 3]),
        tf.fingerprint(s.images),
        tf.timestamp(),
        tf.parallel_stack([s.rows[0], s.rows[1]]),
        [raw(op, s.rows) for op in ("Copy", "CopyHost", "DebugIdentityV2", "_EagerConst")],
        [raw(op, s.rows, tensor_name="rows:0") for op in ("DebugIdentity", "DebugNanCount")],
    )


def scatters(s: Sampler) -> None:
    places, updates = [[0], [2]], s.rows[:2]
    s.add_with_gradients(
        [
            raw(f"TensorScatter{how}", s.rows, places, updates)
            for how in ("Update", "Add", "Sub", "Min", "Max")
        ],
        raw("ScatterNdNonAliasingAdd", s.rows, places, updates),
        tf.scatter_nd(places, updates, [s.batch, 8]),
        raw("TensorStridedSliceUpdate", s.rows, [0], [2], [1], updates),
    )
    for how in ("Update", "Add", "Sub"):
        s.add(raw(f"Inplace{how}", raw("DeepCopy", s.rows), [0, 2], updates))


def folding(s: Sampler) -> None:
    batch = s.batch
    vector = tf.stack([batch, 1, 4, 2])
    matrix = tf.reshape(tf.stack([3, batch, 1, 2, 5, 4]), [2, 3])
    cube = tf.reshape(tf.range(batch + 2), [2, 2, 2])
    s.add_values(
        tf.abs(vector - 3),
        tf.sign(vector - 2) + 1,
        tf.square(vector),
        tf.pow(2, vector),
        tf.add_n([vector, vector, vector]),
        raw("ClipByValue", vector, 2, 5),
        matrix + matrix[:, :1],
        matrix[0] * matrix[:, 1:2],
        raw("Select", [True, False], matrix, matrix * 2),
        tf.where_v2(matrix[0] > 2, matrix, 9),
        tf.cumsum(matrix, 1),
        tf.cumsum(matrix, 0, exclusive=True),
        tf.cumprod(vector, exclusive=True, reverse=True),
        tf.reduce_sum(cube, 1),
        tf.reduce_prod(matrix, 0, keepdims=True),
        tf.reduce_max(cube, [0, 2]),
        tf.reduce_min(matrix, -1),
        tf.reduce_any(matrix > 5, 1),
        tf.reduce_all(matrix > 1, 0),
        tf.reduce_prod(vector[:0]),
        tf.argmax(matrix, 1),
        tf.argmin(matrix, 0),
        tf.reverse(matrix, [1]),
        tf.tile(matrix[:, :2], [1, 2]),
        tf.pad(matrix, [[1, 0], [0, 1]]),
        tf.pad(vector, [[2, 1]], constant_values=7),
        tf.broadcast_to(matrix[:, :1], [2, 2, 2]),
        tf.transpose(cube, [2, 0, 1]),
        tf.split(matrix, 3, 1),
        tf.split(vector, [1, -1, 1]),
        tf.unstack(matrix, axis=1),
        tf.gather(matrix, [[2], [0]], axis=1),
        tf.gather(matrix, 1),
        tf.gather_nd(cube, [[1, 0], [0, 1]]),
        tf.one_hot(vector[1:] - 1, 4, batch, 1, axis=0),
        tf.tensor_scatter_update(vector, [[3], [1]], [batch, 9]),
        tf.tensor_scatter_add(matrix, [[1], [1]], matrix),
        tf.scatter_nd([[0, 1], [1, 0]], vector[:2], [2, 2]),
        raw("SparseToDense", [0, 2], [4], batch, 1),
        raw("SparseToDense", [[0, 1], [1, 1]], [2, 2], vector[:2], 3),
        raw("BroadcastArgs", tf.stack([batch, 1]), [3, 1, 5]),
        raw("DataFormatDimMap", vector - 3 - [0, 0, 0, 2], src_format="NHWC", dst_format="NCHW"),
        raw("DataFormatVecPermute", vector, src_format="NHWC", dst_format="NCHW"),
        raw("DataFormatVecPermute", vector[:2], src_format="NHWC", dst_format="NCWH"),
        raw("DataFormatVecPermute", tf.reshape(cube, [4, 2]), src_format="NCHW", dst_format="NHWC"),
        tf.ensure_shape(vector, [4]),
    )
    # What is known of a vector outlasts an entry that depends on data.
    partly = tf.stack([s.ids[0], 3, batch])
    s.add_values(tf.reverse(partly, [0])[:2], tf.split(partly, [1, 2])[1], tf.tile(partly, [2])[4:])


SAMPLES = (layouts, scatters, folding)

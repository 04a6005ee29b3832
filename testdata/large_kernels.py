"""One large instance of each kind of kernel that `replay` runs, for benchmarks.

The nodes `float32`, `float16` and `bfloat16` each run all of one type, and `init_float32` and so on
initialise their inputs. large_kernels.onnx.json has the kinds that only ONNX has ops for.
"""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_library, op_def_registry

IMAGE = (64, 56, 56, 64)
VOLUME = (8, 32, 32, 32, 32)
ROWS, COLUMNS = 4096, 4096
SAME = ([1, 1, 1, 1], "SAME")


class Inputs:
    """Variables, shared among the kernels so that TensorFlow can hold them all."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.made: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *shape: int, copy: int = 0, below: int = 0) -> Any:
        key = (shape, copy, below)
        if key not in self.made:
            values = tf.random_uniform(shape, 0, below or 1, tf.int32 if below else self.dtype)
            self.made[key] = tf.Variable(values, use_resource=False)
        return self.made[key]


def dense(data: Inputs) -> list[Any]:
    image, weights, depthwise = data(*IMAGE), data(3, 3, 64, 64), data(3, 3, 64, 1)
    return [
        tf.matmul(data(2048, 2048), data(2048, 2048, copy=1)),
        tf.matmul(data(256, 128, 64), data(256, 128, 64, copy=1), transpose_b=True),
        tf.nn.conv2d(image, weights, *SAME),
        tf.nn.conv2d_backprop_input(IMAGE, weights, image, *SAME),
        tf.nn.conv2d_backprop_filter(image, weights.shape, data(*IMAGE, copy=1), *SAME),
        tf.nn.depthwise_conv2d_native(image, depthwise, *SAME),
    ]


def fused(data: Inputs) -> list[Any]:
    """As the remapper writes them, and one of XLA's fusions."""

    def with_bias_and_relu(op: str, operands: list[Any], **attrs: Any) -> Any:
        attrs |= {"T": data.dtype, "num_args": 1, "fused_ops": ["BiasAdd", "Relu"]}
        inputs = [tf.convert_to_tensor(each) for each in operands]
        values = {
            attr.name: op_def_library.value_to_attr_value(attrs[attr.name], attr.type, attr.name)
            for attr in op_def_registry.get(op).attr
            if attr.name in attrs
        }
        graph = tf.get_default_graph()
        return graph.create_op(op, inputs, [data.dtype], name=op[1:], attrs=values).outputs[0]

    def gated(a: Any, b: Any) -> Any:
        return tf.sigmoid(a) * b + a

    window = {"strides": SAME[0], "padding": SAME[1], "TArgs": [data.dtype], "num_host_args": 0}
    a, b = (tf.identity(data(ROWS, COLUMNS, copy=i)) for i in range(2))
    results = [
        with_bias_and_relu("_FusedMatMul", [data(ROWS, 1024), data(1024, 1024), data(1024)]),
        tf.function(gated, jit_compile=True)(a, b),
    ]
    if data.dtype != tf.bfloat16:
        operands = [data(*IMAGE), data(3, 3, 64, 64), data(64)]
        results.append(with_bias_and_relu("_FusedConv2D", operands, **window))
    return results


def volumes(data: Inputs) -> list[Any]:
    volume, weights = data(*VOLUME), data(3, 3, 3, 32, 32)
    window = {"strides": [1] * 5, "padding": "SAME"}
    return [
        tf.raw_ops.Conv3D(input=volume, filter=weights, **window),
        tf.raw_ops.Conv3DBackpropInputV2(
            input_sizes=VOLUME, filter=weights, out_backprop=volume, **window
        ),
        tf.raw_ops.Conv3DBackpropFilterV2(
            input=volume, filter_sizes=weights.shape, out_backprop=data(*VOLUME, copy=1), **window
        ),
        tf.nn.max_pool3d(volume, 2, 2, "VALID"),
    ]


def resizing(data: Inputs) -> list[Any]:
    image, small, border = data(*IMAGE), data(64, 28, 28, 64), [[0, 0], [3, 3], [3, 3], [0, 0]]
    return [
        tf.raw_ops.ResizeNearestNeighbor(images=small, size=IMAGE[1:3]),
        tf.raw_ops.ResizeNearestNeighborGrad(grads=image, size=[28, 28]),
        tf.pad(image, border, "REFLECT"),
        tf.raw_ops.MirrorPadGrad(input=image, paddings=border, mode="REFLECT"),
    ]


def only_in_float32(data: Inputs) -> list[Any]:
    """TensorFlow's bilinear resizing gives no other type, and the rest are integers."""
    small, numbers = data(64, 28, 28, 64), data(ROWS, COLUMNS, below=1000)
    return [
        tf.raw_ops.ResizeBilinear(images=small, size=IMAGE[1:3]),
        tf.raw_ops.ResizeBilinearGrad(grads=data(*IMAGE), original_image=small),
        tf.add(numbers, data(ROWS, COLUMNS, copy=1, below=1000)),
    ]


def images(data: Inputs) -> list[Any]:
    image, other, pooled = data(*IMAGE), data(*IMAGE, copy=1), data(64, 28, 28, 64)
    ones = tf.ones([64])
    window = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    return [
        tf.nn.fused_batch_norm(image, ones, ones)[0],
        tf.nn.fused_batch_norm(other, ones, ones, ones, ones, is_training=False)[0],
        tf.raw_ops.FusedBatchNormGradV2(
            y_backprop=other, x=image, scale=ones, reserve_space_1=ones, reserve_space_2=ones
        )[0],
        tf.raw_ops.MaxPool(input=image, **window),
        tf.raw_ops.AvgPool(value=image, **window),
        tf.raw_ops.MaxPoolGrad(orig_input=image, orig_output=pooled, grad=pooled, **window),
        tf.raw_ops.AvgPoolGrad(orig_input_shape=IMAGE, grad=pooled, **window),
        tf.nn.bias_add(image, data(64)),
        tf.raw_ops.BiasAddGrad(out_backprop=image),
    ]


def arithmetic(data: Inputs) -> list[Any]:
    a, b, c, d = (data(ROWS, COLUMNS, copy=i) for i in range(4))
    labels = data(ROWS, below=COLUMNS)
    return [
        tf.nn.relu(a),
        tf.tanh(a),
        tf.raw_ops.ReluGrad(gradients=a, features=b),
        tf.multiply(a, data(ROWS, 1)),
        tf.add_n([a, b, c, d]),
        tf.cast(a, tf.float32 if data.dtype != tf.float32 else tf.float16),
        tf.raw_ops.RandomUniform(shape=[ROWS, COLUMNS], dtype=data.dtype),
        tf.raw_ops.StatelessRandomNormal(shape=[ROWS, COLUMNS], seed=[1, 2], dtype=data.dtype),
        tf.reduce_sum(a, 1),
        tf.nn.l2_loss(a),
        tf.nn.softmax(a),
        tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=a, labels=labels)[0],
        tf.nn.top_k(data(256, 50_000), 10).values,
    ]


def movement(data: Inputs) -> list[Any]:
    matrix, image = data(ROWS, COLUMNS), data(*IMAGE)
    return [
        tf.transpose(matrix),
        tf.transpose(image, [0, 3, 1, 2]),
        tf.transpose(data(64, 512, 8, 64), [0, 2, 1, 3]),
        tf.concat([matrix, data(ROWS, COLUMNS, copy=1)], 1),
        tf.concat([data(1024, 16, copy=i) for i in range(1000)], 1),
        tf.split(matrix, 4, 1)[0],
        tf.slice(matrix, [0, 1000], [-1, 3000]),
        tf.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]]),
        tf.tile(data(ROWS, 1), [1, COLUMNS]),
        tf.gather(data(500_000, 128), data(100_000, below=500_000)),
    ]


def updates(data: Inputs) -> list[Any]:
    gradient, variable, first, second = (data(ROWS, COLUMNS, copy=i) for i in range(4))
    rows, ids = data(100_000, 128), data(100_000, below=500_000)
    rate = tf.constant(0.5, data.dtype)
    moments = dict.fromkeys(("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon"), rate)
    decays = dict.fromkeys(("lr", "rho", "epsilon"), rate)
    return [
        tf.raw_ops.ApplyMomentum(var=variable, accum=first, lr=rate, grad=gradient, momentum=rate),
        tf.raw_ops.ApplyAdam(var=variable, m=first, v=second, grad=gradient, **moments),
        tf.raw_ops.ApplyAdadelta(
            var=variable, accum=first, accum_update=second, grad=gradient, **decays
        ),
        tf.tensor_scatter_nd_add(data(100_000, 128, copy=1), data(100_000, 1, below=100_000), rows),
        tf.scatter_add(data(500_000, 128), ids, rows),
        tf.unsorted_segment_sum(rows, data(100_000, below=50_000), 50_000),
    ]


def build_large_kernels() -> bytes:
    with tf.Graph().as_default() as graph:
        for dtype in (tf.float32, tf.float16, tf.bfloat16):
            data = Inputs(dtype)
            families = [dense, fused, volumes, resizing, images, arithmetic, movement, updates]
            if dtype == tf.float32:
                families.append(only_in_float32)
            with tf.name_scope(f"in_{dtype.name}"):
                results = [result for family in families for result in family(data)]
            tf.identity_n(results, name=dtype.name)
            tf.variables_initializer(data.made.values(), name=f"init_{dtype.name}")
    return graph.as_graph_def().SerializeToString(deterministic=True)

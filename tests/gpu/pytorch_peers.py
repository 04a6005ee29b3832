"""PyTorch's kernel for each node of testdata/large_kernels.py and large_kernels.onnx.json."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Peers = dict[str, Callable[[], Any]]
aten = torch.ops.aten
SIDE = 4096


def uniform(*shape: int) -> Any:
    return torch.rand(shape)


def nhwc(*shape: int) -> Any:
    return uniform(*shape).contiguous(memory_format=torch.channels_last)


def dense() -> Peers:
    a, b = uniform(2048, 2048), uniform(2048, 2048)
    queries, keys = uniform(256, 128, 64), uniform(256, 128, 64)
    x, dy = nhwc(64, 64, 56, 56), nhwc(64, 64, 56, 56)
    weights, depthwise = nhwc(64, 64, 3, 3), nhwc(64, 1, 3, 3)

    def gradient(*wanted: bool) -> Any:
        one = [1, 1]
        return aten.convolution_backward(
            dy, x, weights, None, one, one, one, False, [0, 0], 1, wanted
        )

    return {
        "MatMul": lambda: a @ b,
        "MatMul_1": lambda: queries @ keys.mT,
        "Conv2D": lambda: functional.conv2d(x, weights, padding=1),
        "Conv2DBackpropInput": lambda: gradient(True, False, False),
        "Conv2DBackpropFilter": lambda: gradient(False, True, False),
        "DepthwiseConv2dNative": lambda: functional.conv2d(x, depthwise, padding=1, groups=64),
    }


def fused() -> Peers:
    a, b = uniform(SIDE, SIDE), uniform(SIDE, SIDE)
    rows, weights, bias = uniform(SIDE, 1024), uniform(1024, 1024), uniform(1024)
    x, window, shift, one = nhwc(64, 64, 56, 56), nhwc(64, 64, 3, 3), uniform(64), [1, 1]

    def convolution() -> Any:
        if x.is_cuda:
            return torch.cudnn_convolution_relu(x, window, shift, one, one, one, 1)
        return functional.conv2d(x, window, shift, padding=1).relu_()

    return {
        "FusedMatMul": lambda: aten._addmm_activation(bias, rows, weights),
        "FusedConv2D": convolution,
        # Without a compiler, this is two passes.
        "PartitionedCall/Sigmoid": lambda: torch.addcmul(a, a.sigmoid(), b),
    }


def volumes() -> Peers:
    x, dy, weights = (
        uniform(*shape).contiguous(memory_format=torch.channels_last_3d)
        for shape in [(8, 32, 32, 32, 32)] * 2 + [(32, 32, 3, 3, 3)]
    )

    def gradient(*wanted: bool) -> Any:
        one = [1] * 3
        return aten.convolution_backward(
            dy, x, weights, None, one, one, one, False, [0] * 3, 1, wanted
        )

    return {
        "Conv3D": lambda: functional.conv3d(x, weights, padding=1),
        "Conv3DBackpropInputV2": lambda: gradient(True, False, False),
        "Conv3DBackpropFilterV2": lambda: gradient(False, True, False),
        "MaxPool3D": lambda: functional.max_pool3d(x, 2),
    }


def resizing() -> Peers:
    small, large, size = nhwc(64, 64, 28, 28), nhwc(64, 64, 56, 56), [56, 56]
    inside = nhwc(64, 64, 50, 50)
    return {
        "ResizeNearestNeighbor": lambda: functional.interpolate(small, size),
        "ResizeNearestNeighborGrad": lambda: aten.upsample_nearest2d_backward(
            large, size, small.shape
        ),
        "ResizeBilinear": lambda: functional.interpolate(small, size, mode="bilinear"),
        "ResizeBilinearGrad": lambda: aten.upsample_bilinear2d_backward(
            large, size, small.shape, False
        ),
        "MirrorPad": lambda: functional.pad(large, [3] * 4, "reflect"),
        "MirrorPadGrad": lambda: aten.reflection_pad2d_backward(large, inside, [3] * 4),
    }


def images() -> Peers:
    x, dy, pooled = nhwc(64, 64, 56, 56), nhwc(64, 64, 56, 56), nhwc(64, 64, 28, 28)
    scale, offset, mean, variance = torch.rand(4, 64, dtype=torch.float32)
    bias = uniform(64, 1, 1)
    window = ([3, 3], [2, 2], [1, 1])
    _, winners = functional.max_pool2d(x, *window, return_indices=True)
    return {
        "FusedBatchNormV3": lambda: functional.batch_norm(x, mean, variance, scale, offset, True),
        "FusedBatchNormV3_1": lambda: functional.batch_norm(x, mean, variance, scale, offset),
        "FusedBatchNormGradV2": lambda: aten.native_batch_norm_backward(
            dy, x, scale, None, None, mean, variance, True, 1e-3, [True] * 3
        ),
        "MaxPool": lambda: functional.max_pool2d(x, *window),
        "AvgPool": lambda: functional.avg_pool2d(x, *window, count_include_pad=False),
        # It is handed the maxima's places, which ours has to find.
        "MaxPoolGrad": lambda: aten.max_pool2d_with_indices_backward(
            pooled, x, *window, [1, 1], False, winners
        ),
        "AvgPoolGrad": lambda: aten.avg_pool2d_backward(pooled, x, *window, False, False, None),
        "BiasAdd": lambda: x + bias,
        "BiasAddGrad": lambda: x.sum((0, 2, 3)),
    }


def arithmetic() -> Peers:
    a, b, c, d = terms = uniform(4, SIDE, SIDE)
    column, scores = uniform(SIDE, 1), uniform(256, 50_000)
    other = torch.float16 if a.dtype == torch.float32 else torch.float32
    logits, labels = uniform(SIDE, SIDE).requires_grad_(), torch.randint(SIDE, [SIDE])
    first, second = torch.randint(1000, [2, SIDE, SIDE], dtype=torch.int32)
    return {
        "Add": lambda: first + second,
        "Relu": a.relu,
        "Tanh": a.tanh,
        "ReluGrad": lambda: aten.threshold_backward(b, c, 0),
        "Mul": lambda: a * column,
        "AddN": lambda: terms.sum(0),
        "Cast": lambda: a.to(other),
        "RandomUniform": d.uniform_,
        "StatelessRandomNormal": d.normal_,
        "Sum": lambda: a.sum(1),
        "L2Loss": lambda: torch.linalg.vector_norm(a),
        "Softmax": lambda: a.softmax(1),
        "SparseSoftmaxCrossEntropyWithLogits": lambda: torch.autograd.grad(
            functional.cross_entropy(logits, labels, reduction="sum"), logits
        ),
        "TopKV2": lambda: scores.topk(10),
    }


def movement() -> Peers:
    a, b, column = uniform(SIDE, SIDE), uniform(SIDE, SIDE), uniform(SIDE, 1)
    image, heads = uniform(64, 56, 56, 64), uniform(64, 512, 8, 64)
    pieces = [uniform(1024, 16) for _ in range(1000)]
    table, ids = uniform(500_000, 128), torch.randint(500_000, [100_000])
    return {
        "transpose": lambda: a.T.contiguous(),
        "transpose_1": lambda: image.permute(0, 3, 1, 2).contiguous(),
        "transpose_2": lambda: heads.transpose(1, 2).contiguous(),
        "concat": lambda: torch.cat([a, b], 1),
        "concat_1": lambda: torch.cat(pieces, 1),
        "split": lambda: torch.split_with_sizes_copy(a, [SIDE // 4] * 4, 1),
        "Slice": lambda: a[:, 1000:4000].contiguous(),
        "Pad": lambda: functional.pad(image, [0, 0, 1, 1, 1, 1]),
        "Tile": lambda: column.expand(SIDE, SIDE).contiguous(),
        "GatherV2": lambda: table.index_select(0, ids),
    }


def updates() -> Peers:
    variable = uniform(SIDE, SIDE)
    variable.grad = uniform(SIDE, SIDE)
    table, ids = uniform(500_000, 128), torch.randint(500_000, [100_000])
    rows, segments = uniform(100_000, 128), torch.randint(50_000, [100_000])
    base, places = uniform(100_000, 128), torch.randint(100_000, [100_000])
    way = "fused" if torch.__version__ >= "2.4" else "foreach"
    return {
        "ApplyMomentum": torch.optim.SGD([variable], 0.01, 0.9, **{way: True}).step,
        "ApplyAdam": torch.optim.Adam([variable], **{way: True}).step,
        "ApplyAdadelta": torch.optim.Adadelta([variable], foreach=True).step,
        "TensorScatterAdd": lambda: base.index_add(0, places, rows),
        "ScatterAdd": lambda: table.index_add_(0, ids, rows),
        "UnsortedSegmentSum": lambda: torch.zeros(50_000, 128).index_add_(0, segments, rows),
    }


def transformers() -> Peers:
    x, skip = uniform(2, 16, 1024, 1024)
    scale, bias = uniform(2, 1024)
    query, key, value = uniform(3, 8, 16, 512, 64)
    small, weights = torch.randint(100, [2, 2048, 2048], dtype=torch.int8)
    token, wide = uniform(1, 8192).half(), uniform(8192, 8192).half()
    return {
        "LayerNormalization": lambda: functional.layer_norm(x, [1024], scale, bias),
        "SkipLayerNormalization": lambda: functional.layer_norm(x + skip, [1024], scale, bias),
        "BiasGelu": lambda: functional.gelu(x + bias),
        "MultiHeadAttention": lambda: functional.scaled_dot_product_attention(query, key, value),
        "MatMulInteger": lambda: torch._int_mm(small, weights.T),
        # It has no public kernel for 4 bits. These are the 16 bits that they stand in for.
        "MatMulNBits": lambda: functional.linear(token, wide),
    }


OF_TENSORFLOW = (dense, fused, volumes, resizing, images, arithmetic, movement, updates)
OF_ONNX = (transformers,)

"""Times PyTorch on the kernels of testdata/large_kernels.py, beside replays of them.

usage: beside_pytorch.py REPORT.json...
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import torch
from torch.nn import functional

Peers = dict[str, Callable[[], Any]]
aten = torch.ops.aten
SIDE = 4096
SAMPLES = 21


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
    return {
        "Relu": a.relu,
        "Tanh": a.tanh,
        "ReluGrad": lambda: aten.threshold_backward(b, c, 0),
        "Mul": lambda: a * column,
        "AddN": lambda: terms.sum(0),
        "Cast": lambda: a.to(other),
        "RandomUniform": d.uniform_,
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
    return {
        "ApplyMomentum": torch.optim.SGD([variable], momentum=0.9, fused=True).step,
        "ApplyAdam": torch.optim.Adam([variable], fused=True).step,
        "ScatterAdd": lambda: table.index_add_(0, ids, rows),
        "UnsortedSegmentSum": lambda: torch.zeros(50_000, 128).index_add_(0, segments, rows),
    }


def median_seconds(call: Callable[[], Any]) -> float:
    """As the replay times a kernel: with events, after the cache has been overwritten."""
    eraser = torch.empty(4 * torch.cuda.get_device_properties().L2_cache_size, dtype=torch.uint8)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    times = []
    for _ in range(SAMPLES):
        # The GPU is kept busy until Python has queued the call.
        for _ in range(30):
            eraser.zero_()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e3)
    return median(times)


def compare(report: Any) -> None:
    dtype = report["step"]
    torch.set_default_dtype(getattr(torch, dtype))
    peers = dense() | images() | arithmetic() | movement() | updates()
    copy = report["backends"][0]["copy_bytes_per_second"] / 1e9
    print(f"\n{dtype} on {report['hardware']}, {copy:.0f} GB/s copying")
    print(f"  {'Kernel':37}{'Ours, µs':>9}{'PyTorch':>9}{'Ratio':>7}{'Roof':>6}")
    ratios = []
    for kernel in report["kernels"]:
        name = kernel["nodes"][0].removeprefix(f"in_{dtype}/")
        if not kernel["verified"]:
            print(f"  {name:37}{'WRONG':>9}")
            continue
        ours, theirs = kernel["median_seconds"], median_seconds(peers[name])
        ratios.append(ours / theirs)
        times = f"{ours * 1e6:9.1f}{theirs * 1e6:9.1f}"
        print(f"  {name:37}{times}{ratios[-1]:7.2f}{kernel['roofline_share']:6.0%}", flush=True)
    print(f"  Geometric mean against PyTorch {torch.__version__}: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    torch.set_default_device("cuda")
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    for path in sys.argv[1:]:
        compare(json.loads(Path(path).read_text()))

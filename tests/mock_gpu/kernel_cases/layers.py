"""Convolutions, pooling, normalization and recurrent cells."""

from collections.abc import Iterator
from typing import Any

from .operands import FLOATS, Case, Int64, indices, tensor


def in_layout(layout: str, batch: Any, spatial: list[Any], channels: Any) -> list[Any]:
    return [batch, channels, *spatial] if layout[1] == "C" else [batch, *spatial, channels]


def convolution(
    name: str,
    layout: str,
    dtype: str = "float32",
    *,
    size: int = 64,
    window: int = 3,
    stride: int = 1,
    dilation: int = 1,
    channels: int = 64,
    groups: int = 1,
    padding: str = "SAME",
    depthwise: bool = False,
) -> Iterator[Case]:
    """The three passes."""
    rank = len(layout) - 2
    size, batch = (size, 32) if rank == 2 else (size // 2, 4)
    outputs = channels if depthwise else 48
    slid = -(-size // stride) if padding == "SAME" else (size - window) // stride + 1
    image = tensor(*in_layout(layout, batch, [size] * rank, channels), dtype=dtype)
    result = tensor(*in_layout(layout, batch, [slid] * rank, outputs), dtype=dtype)
    weights = tensor(*[window] * rank, channels // groups, 1 if depthwise else outputs, dtype=dtype)
    attrs = {
        "strides": in_layout(layout, 1, [stride] * rank, 1),
        "padding": padding,
        "data_format": layout,
        "dilations": in_layout(layout, 1, [dilation] * rank, 1),
    }
    name = f"{layout} {dtype} {name}"
    op, version = (
        "DepthwiseConv2dNative" if depthwise else f"Conv{rank}D",
        "V2" if rank == 3 else "",
    )
    yield name, op, {"input": image, "filter": weights, **attrs}
    yield (
        name,
        f"{op}BackpropInput{version}",
        {"input_sizes": image.shape, "filter": weights, "out_backprop": result, **attrs},
    )
    yield (
        name,
        f"{op}BackpropFilter{version}",
        {"input": image, "filter_sizes": weights.shape, "out_backprop": result, **attrs},
    )


def convolutions() -> Iterator[Case]:
    for layout in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        for dtype in FLOATS if layout[1] != "C" else FLOATS[:1]:
            yield from convolution("even", layout, dtype)
        yield from convolution("uneven", layout, stride=2)
        yield from convolution("1x1", layout, window=1)
    yield from convolution("uneven", "NHWC", "bfloat16", stride=2)
    yield from convolution("1x1", "NHWC", "bfloat16", window=1)
    yield from convolution("1x1 stride 2", "NHWC", window=1, stride=2)
    yield from convolution("1x1 grouped", "NHWC", window=1, groups=4)
    yield from convolution("whole image", "NHWC", size=16, window=16, padding="VALID")
    yield from convolution("dilated uneven", "NHWC", window=2, dilation=3)
    yield from convolution("one channel", "NHWC", channels=1)
    for layout in ("NHWC", "NCHW"):
        for dtype in FLOATS[:3]:
            yield from convolution("even", layout, dtype, depthwise=True)
        yield from convolution("uneven", layout, "float16", stride=2, depthwise=True)
        yield from convolution("one channel", layout, channels=1, depthwise=True)
    for dtype in FLOATS[1:3]:
        yield from convolution("9x9", "NCHW", dtype, window=9, depthwise=True)
    yield from convolution("stride 3", "NHWC", "float16", stride=3, depthwise=True)
    yield from convolution("stride 3", "NCHW", "float16", stride=3, depthwise=True)


def pooling(layout: str, dtype: str, window: int) -> Iterator[Case]:
    """A window of 3 needs uneven padding."""
    rank = len(layout) - 2
    size, batch, suffix = (64, 32, "") if rank == 2 else (32, 4, "3D")
    image = tensor(*in_layout(layout, batch, [size] * rank, 64), dtype=dtype)
    result = tensor(*in_layout(layout, batch, [size // 2] * rank, 64), dtype=dtype)
    attrs = {
        "ksize": in_layout(layout, 1, [window] * rank, 1),
        "strides": in_layout(layout, 1, [2] * rank, 1),
        "padding": "SAME",
        "data_format": layout,
    }
    name, forward = (
        f"{layout} {dtype} window {window}",
        {"orig_input": image, "orig_output": result},
    )
    yield name, f"MaxPool{suffix}", {"input": image, **attrs}
    yield name, f"AvgPool{suffix}", {"input" if suffix else "value": image, **attrs}
    yield name, f"MaxPool{suffix}Grad", {**forward, "grad": result, **attrs}
    yield name, f"AvgPool{suffix}Grad", {"orig_input_shape": image.shape, "grad": result, **attrs}
    if dtype == "float32" and window == 2:
        yield name, f"MaxPool{suffix}GradGrad", {**forward, "grad": image, **attrs}


def poolings() -> Iterator[Case]:
    for layout in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        for dtype, window in (("float32", 2), ("float16", 3), ("bfloat16", 2)):
            yield from pooling(layout, dtype, window)
    image, result = tensor(32, 64, 64, 64), tensor(32, 32, 32, 64)
    attrs = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    explicit = {**attrs, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 1, 0, 1, 0, 0]}
    gradient = {"orig_input": image, "orig_output": result, "grad": result}
    yield "explicit", "MaxPool", {"input": image, **explicit}
    yield "explicit", "MaxPoolGrad", {**gradient, **explicit}
    yield "", "MaxPoolV2", {"input": image, **attrs}
    yield "", "MaxPoolGradV2", {**gradient, **attrs}
    yield "", "MaxPoolWithArgmax", {"input": image, **attrs}
    yield (
        "",
        "MaxPoolGradWithArgmax",
        {"input": image, "grad": result, "argmax": indices(*result.shape), **attrs},
    )
    yield (
        "",
        "ExtractImagePatches",
        {
            "images": result,
            "ksizes": [1, 2, 2, 1],
            "strides": [1] * 4,
            "rates": [1] * 4,
            "padding": "SAME",
        },
    )


def normalizations() -> Iterator[Case]:
    channel = tensor(64)
    for layout in ("NHWC", "NCHW"):
        for dtype in FLOATS[:3]:
            image = tensor(32, 64, 64, 64, dtype=dtype)
            for is_training in (True, False):
                name = f"{layout} {dtype} {'training' if is_training else 'inference'}"
                shared = {
                    "x": image,
                    "scale": channel,
                    "data_format": layout,
                    "is_training": is_training,
                }
                yield (
                    name,
                    "FusedBatchNormV3",
                    {"offset": channel, "mean": channel, "variance": channel, **shared},
                )
                if is_training or layout == "NHWC":
                    yield (
                        name,
                        "FusedBatchNormGradV3",
                        {
                            "y_backprop": image,
                            **{f"reserve_space_{i}": channel for i in (1, 2, 3)},
                            **shared,
                        },
                    )
            yield f"{layout} {dtype}", "BiasAddGrad", {"out_backprop": image, "data_format": layout}
    image = tensor(32, 64, 64, 64)
    statistics = {"scale": channel, "offset": channel, "mean": channel, "variance": channel}
    yield (
        "NHWC float16",
        "FusedBatchNormV2",
        {"x": tensor(*image.shape, dtype="float16"), **statistics},
    )
    yield (
        "NDHWC",
        "FusedBatchNormV3",
        {"x": tensor(4, 32, 32, 32, 64), "data_format": "NDHWC", **statistics},
    )
    yield "", "BiasAdd", {"value": image, "bias": channel}
    yield "", "LRN", {"input": image}
    yield "", "LRNGrad", {"input_grads": image, "input_image": image, "output_image": image}
    yield "", "L2Loss", {"t": image}
    for dtype in FLOATS:
        logits = tensor(1024, 8192, dtype=dtype)
        yield dtype, "Softmax", {"logits": logits}
        yield dtype, "SoftmaxCrossEntropyWithLogits", {"features": logits, "labels": logits}
        if dtype != "float64":
            yield (
                dtype,
                "SparseSoftmaxCrossEntropyWithLogits",
                {"features": logits, "labels": indices(1024)},
            )
    yield "", "LogSoftmax", {"logits": tensor(1024, 8192)}
    yield "", "InTopKV2", {"predictions": tensor(1024, 8192), "targets": indices(1024), "k": 5}


def recurrent() -> Iterator[Case]:
    state, steps, unit = tensor(2048, 512), tensor(8, 2048, 512), tensor(512)
    lstm = {
        "cs_prev": state,
        "h_prev": state,
        "w": tensor(768, 2048),
        "wci": unit,
        "wcf": unit,
        "wco": unit,
        "b": tensor(2048),
        "use_peephole": False,
    }
    gates = ("i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad")
    block = {"seq_len_max": 8, "x": tensor(8, 2048, 256), **lstm}
    yield "", "LSTMBlockCell", {"x": tensor(2048, 256), **lstm}
    yield "", "LSTMBlockCellGrad", {"x": tensor(2048, 256), **lstm, **dict.fromkeys(gates, state)}
    yield "", "BlockLSTM", block
    yield "", "BlockLSTMGrad", {**block, **dict.fromkeys((*gates, "h"), steps)}
    gru = {
        "x": tensor(2048, 256),
        "h_prev": state,
        "w_ru": tensor(768, 1024),
        "w_c": tensor(768, 512),
        "b_ru": tensor(1024),
        "b_c": unit,
    }
    yield "", "GRUBlockCell", gru
    yield "", "GRUBlockCellGrad", {**gru, **dict.fromkeys(("r", "u", "c", "d_h"), state)}
    yield (
        "",
        "CTCLossV2",
        {
            "inputs": tensor(256, 2, 8192),
            "labels_indices": Int64([[0, 0], [1, 0]]),
            "labels_values": [1, 1],
            "sequence_length": [256, 256],
        },
    )

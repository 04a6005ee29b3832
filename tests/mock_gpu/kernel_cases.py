"""The single ops that kernel_scratch.py runs. Most large operands are 32 MiB in float32."""
import dataclasses
from collections.abc import Iterator
from typing import Any


@dataclasses.dataclass(frozen=True)
class Operand:
    """A tensor on the GPU that only the op reads, or else a variable."""

    shape: tuple[int, ...]
    dtype: str
    is_variable: bool = False


# What tells it from the op's other cases, the op, and its arguments.
Case = tuple[str, str, dict[str, Any]]
FLOATS = ("float32", "float16", "bfloat16", "float64")


def tensor(*shape: int, dtype: str = "float32") -> Operand:
    return Operand(shape, dtype)


def indices(*shape: int) -> Operand:
    return Operand(shape, "int64")


def in_layout(layout: str, batch: Any, spatial: list[Any], channels: Any) -> list[Any]:
    return [batch, channels, *spatial] if layout[1] == "C" else [batch, *spatial, channels]


def convolution(name: str, layout: str, dtype: str = "float32", *, size: int = 64, window: int = 3, stride: int = 1,
                dilation: int = 1, channels: int = 64, groups: int = 1, padding: str = "SAME",
                depthwise: bool = False) -> Iterator[Case]:
    """The three passes."""
    rank = len(layout) - 2
    size, batch = (size, 32) if rank == 2 else (size // 2, 4)
    outputs = channels if depthwise else 48
    slid = -(-size // stride) if padding == "SAME" else (size - window) // stride + 1
    image = tensor(*in_layout(layout, batch, [size] * rank, channels), dtype=dtype)
    result = tensor(*in_layout(layout, batch, [slid] * rank, outputs), dtype=dtype)
    weights = tensor(*[window] * rank, channels // groups, 1 if depthwise else outputs, dtype=dtype)
    attrs = {"strides": in_layout(layout, 1, [stride] * rank, 1), "padding": padding, "data_format": layout,
             "dilations": in_layout(layout, 1, [dilation] * rank, 1)}
    name = f"{layout} {dtype} {name}"
    op, version = "DepthwiseConv2dNative" if depthwise else f"Conv{rank}D", "V2" if rank == 3 else ""
    yield name, op, {"input": image, "filter": weights, **attrs}
    yield name, f"{op}BackpropInput{version}", {
        "input_sizes": image.shape, "filter": weights, "out_backprop": result, **attrs}
    yield name, f"{op}BackpropFilter{version}", {
        "input": image, "filter_sizes": weights.shape, "out_backprop": result, **attrs}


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
    attrs = {"ksize": in_layout(layout, 1, [window] * rank, 1), "strides": in_layout(layout, 1, [2] * rank, 1),
             "padding": "SAME", "data_format": layout}
    name, forward = f"{layout} {dtype} window {window}", {"orig_input": image, "orig_output": result}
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
    yield "", "MaxPoolGradWithArgmax", {"input": image, "grad": result, "argmax": indices(*result.shape), **attrs}
    yield "", "ExtractImagePatches", {
        "images": result, "ksizes": [1, 2, 2, 1], "strides": [1] * 4, "rates": [1] * 4, "padding": "SAME"}


def normalizations() -> Iterator[Case]:
    channel = tensor(64)
    for layout in ("NHWC", "NCHW"):
        for dtype in FLOATS[:3]:
            image = tensor(32, 64, 64, 64, dtype=dtype)
            for is_training in (True, False):
                name = f"{layout} {dtype} {'training' if is_training else 'inference'}"
                shared = {"x": image, "scale": channel, "data_format": layout, "is_training": is_training}
                yield name, "FusedBatchNormV3", {"offset": channel, "mean": channel, "variance": channel, **shared}
                if is_training or layout == "NHWC":
                    yield name, "FusedBatchNormGradV3", {
                        "y_backprop": image, **{f"reserve_space_{i}": channel for i in (1, 2, 3)}, **shared}
            yield f"{layout} {dtype}", "BiasAddGrad", {"out_backprop": image, "data_format": layout}
    image = tensor(32, 64, 64, 64)
    statistics = {"scale": channel, "offset": channel, "mean": channel, "variance": channel}
    yield "NHWC float16", "FusedBatchNormV2", {"x": tensor(*image.shape, dtype="float16"), **statistics}
    yield "NDHWC", "FusedBatchNormV3", {"x": tensor(4, 32, 32, 32, 64), "data_format": "NDHWC", **statistics}
    yield "", "BiasAdd", {"value": image, "bias": channel}
    yield "", "LRN", {"input": image}
    yield "", "LRNGrad", {"input_grads": image, "input_image": image, "output_image": image}
    yield "", "L2Loss", {"t": image}
    for dtype in FLOATS:
        logits = tensor(1024, 8192, dtype=dtype)
        yield dtype, "Softmax", {"logits": logits}
        yield dtype, "SoftmaxCrossEntropyWithLogits", {"features": logits, "labels": logits}
        if dtype != "float64":
            yield dtype, "SparseSoftmaxCrossEntropyWithLogits", {"features": logits, "labels": indices(1024)}
    yield "", "LogSoftmax", {"logits": tensor(1024, 8192)}
    yield "", "InTopKV2", {"predictions": tensor(1024, 8192), "targets": indices(1024), "k": 5}


def reductions() -> Iterator[Case]:
    matrix, vector, image = tensor(1024, 8192), tensor(1 << 23), tensor(32, 64, 64, 64)
    for axes in ([0], [3], [1, 2], [0, 1, 2], [0, 3], [0, 2], [0, 1, 2, 3]):
        yield f"axes {axes}", "Sum", {"input": image, "axis": axes}
    for op in ("Mean", "Max", "EuclideanNorm"):
        yield "float16 axes [0, 2]", op, {"input": tensor(*image.shape, dtype="float16"), "axis": [0, 2]}
    yield "few columns", "Sum", {"input": tensor(1 << 20, 8), "axis": [0]}
    for columns, k in ((8192, 1), (8192, 99), (8192, 100), (8192, 8192), (1000, 5), (1001, 5)):
        yield f"{k} of {columns}", "TopKV2", {"input": tensor(1024, columns), "k": k}
    yield "float16", "TopKV2", {"input": tensor(1024, 8192, dtype="float16"), "k": 100}
    yield "one row", "TopKV2", {"input": vector, "k": 1 << 23}
    yield "", "ArgMax", {"input": matrix, "dimension": 1}
    for op in ("Cumsum", "Cumprod", "CumulativeLogsumexp"):
        yield "", op, {"x": matrix, "axis": 1}
    yield "vector", "Cumsum", {"x": vector, "axis": 0}
    yield "", "UpperBound", {"sorted_inputs": matrix, "values": matrix}
    yield "", "Bincount", {"arr": tensor(1 << 23, dtype="int32"), "size": 4096, "weights": tensor(0)}
    yield "", "DenseBincount", {"input": tensor(1024, 8192, dtype="int32"), "size": 4096, "weights": tensor(0)}
    yield "", "HistogramFixedWidth", {"values": vector, "value_range": [0.0, 1.0], "nbins": 4096}


def indexing() -> Iterator[Case]:
    count = 1 << 19
    rows, ids, tuples, table = tensor(count, 16), indices(count), indices(count, 1), tensor(count // 2, 16)
    variable = dataclasses.replace(table, is_variable=True)
    for dtype in ("int32", "int64"):
        yield dtype, "Unique", {"x": tensor(count, dtype=dtype)}
    yield "", "UniqueWithCounts", {"x": ids, "out_idx": "int64"}
    yield "", "DynamicPartition", {"data": rows, "partitions": tensor(count, dtype="int32"), "num_partitions": 4}
    for dtype in FLOATS[:3]:
        data = tensor(count, 16, dtype=dtype)
        yield dtype, "UnsortedSegmentSum", {"data": data, "segment_ids": ids, "num_segments": count // 2}
        yield dtype, "SegmentSum", {"data": data, "segment_ids": ids}
        for op in ("SparseSegmentSum", "SparseSegmentMean"):
            chosen = {"indices": ids, "segment_ids": ids}
            yield dtype, f"{op}WithNumSegments", {"data": data, "num_segments": count // 2, **chosen}
            yield dtype, f"{op}Grad", {"grad": data, "output_dim0": count // 2, **chosen}
    yield "", "SegmentMean", {"data": rows, "segment_ids": ids}
    yield "", "UnsortedSegmentMax", {"data": rows, "segment_ids": ids, "num_segments": count // 2}
    yield "", "SparseSegmentMeanGradV2", {
        "grad": rows, "indices": ids, "segment_ids": ids, "dense_output_dim0": count // 2}
    yield "", "GatherV2", {"params": table, "indices": ids, "axis": 0}
    yield "batched", "GatherV2", {"params": rows, "indices": indices(count, 4), "axis": 1, "batch_dims": 1}
    yield "", "GatherNd", {"params": table, "indices": tuples}
    yield "", "ResourceGather", {"resource": variable, "indices": ids, "dtype": "float32"}
    yield "", "ScatterNd", {"indices": tuples, "updates": rows, "shape": indices_of(table.shape)}
    for op in ("TensorScatterAdd", "TensorScatterUpdate", "TensorScatterMax"):
        yield "", op, {"tensor": table, "indices": tuples, "updates": rows}
    yield "", "ScatterNdNonAliasingAdd", {"input": table, "indices": tuples, "updates": rows}
    yield "", "InplaceAdd", {"x": table, "i": tensor(count, dtype="int32"), "v": rows}
    window = {"begin": [1], "end": [9], "strides": [1]}
    yield "", "TensorStridedSliceUpdate", {"input": table, "value": tensor(8, 16), **window}
    yield "", "StridedSliceGrad", {"shape": table.shape, "dy": tensor(8, 16), **window}
    for op in ("ResourceScatterAdd", "ResourceScatterUpdate"):
        yield "", op, {"resource": variable, "indices": ids, "updates": rows}
    yield "", "ResourceScatterNdAdd", {"ref": variable, "indices": tuples, "updates": rows}
    update = {"var": variable, "accum": variable, "lr": 0.1, "grad": rows, "indices": ids}
    yield "", "ResourceSparseApplyAdagradV2", {"epsilon": 0.1, **update}
    yield "", "ResourceSparseApplyKerasMomentum", {"momentum": 0.9, **update}
    yield "", "ResourceSparseApplyFtrl", {"linear": variable, "l1": 0.1, "l2": 0.1, "lr_power": -0.5, **update}
    pairs, values, extent = indices(count, 2), tensor(count), indices_of((count // 4, 16))
    yield "", "SparseToDense", {"sparse_indices": pairs, "output_shape": extent, "sparse_values": values,
                                "default_value": 0.0, "validate_indices": False}
    yield "", "SparseReorder", {"input_indices": pairs, "input_values": values, "input_shape": extent}
    yield "", "SparseFillEmptyRows", {"indices": pairs, "values": values, "dense_shape": extent, "default_value": 0.0}
    yield "", "SparseFillEmptyRowsGrad", {"reverse_index_map": ids, "grad_values": values}
    yield "", "SparseConcat", {"indices": [pairs] * 2, "values": [values] * 2, "shapes": [extent] * 2, "concat_dim": 1}
    sparse = {"indices": pairs, "values": values, "shape": extent}
    yield "", "SparseSlice", {"start": indices_of((0, 0)), "size": extent, **sparse}
    yield "", "SparseSplit", {"split_dim": 0, "num_split": 2, **sparse}
    for dtype in FLOATS[:2]:
        yield dtype, "SparseTensorDenseMatMul", {"a_indices": pairs, "a_values": tensor(count, dtype=dtype),
                                                 "a_shape": extent, "b": tensor(16, 64, dtype=dtype)}


def indices_of(values: tuple[int, ...]) -> memoryview:
    """A constant of int64."""
    return memoryview(b"".join(value.to_bytes(8, "little") for value in values)).cast("q")


def linear_algebra() -> Iterator[Case]:
    for dtype in FLOATS:
        cube, matrix = tensor(64, 256, 512, dtype=dtype), tensor(512, 384, dtype=dtype)
        yield dtype, "MatMul", {"a": tensor(16384, 512, dtype=dtype), "b": matrix}
        yield dtype, "BatchMatMulV2", {"x": cube, "y": cube, "adj_y": True}
        yield f"{dtype} by a matrix", "BatchMatMulV2", {"x": cube, "y": matrix}
    yield "broadcast", "BatchMatMulV2", {"x": tensor(8, 1, 256, 512), "y": tensor(1, 8, 512, 384)}
    heads, scores = tensor(64, 256, 8, 64), tensor(64, 8, 256, 256)
    for equation, operands in (
            ("aecd,abcd->acbe", [heads, heads]), ("acbe,aecd->abcd", [scores, heads]),
            ("abcd,cde->abe", [heads, tensor(8, 64, 384)]), ("abcd,ecd->aeb", [heads, tensor(384, 8, 64)]),
            ("abcd,de->abe", [heads, tensor(64, 384)]), ("abcd->acb", [heads]), ("abcd->dbca", [heads]),
            ("abcc,cd->abd", [scores, tensor(256, 64)])):
        yield equation, "Einsum", {"inputs": operands, "equation": equation}
    yield "bfloat16", "Einsum", {"inputs": [tensor(*heads.shape, dtype="bfloat16")] * 2, "equation": "aecd,abcd->acbe"}
    # The other factorizations ask cuSOLVER for the size of a workspace, which the mock leaves as garbage.
    squares = tensor(8, 1024, 1024)
    yield "", "Cholesky", {"input": squares}
    yield "", "MatrixTriangularSolve", {"matrix": squares, "rhs": tensor(8, 1024, 256)}
    yield "", "MatrixBandPart", {"input": squares, "num_lower": -1, "num_upper": 0}
    yield "", "MatrixSetDiagV3", {"input": squares, "diagonal": tensor(8, 1024), "k": 0}


def images_and_arrays() -> Iterator[Case]:
    for dtype in FLOATS[:2]:
        image, small = tensor(32, 64, 64, 64, dtype=dtype), tensor(32, 32, 32, 64, dtype=dtype)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor"):
            yield dtype, op, {"images": small, "size": [64, 64]}
        yield dtype, "ResizeBilinearGrad", {"grads": tensor(*image.shape), "original_image": small}
        yield dtype, "ResizeNearestNeighborGrad", {"grads": image, "size": [32, 32]}
        yield dtype, "Multinomial", {"logits": tensor(256, 8192, dtype=dtype), "num_samples": 4}
    image, matrix, colours = tensor(32, 64, 64, 64), tensor(1024, 8192), tensor(32, 256, 256, 3)
    yield "", "AdjustContrastv2", {"images": colours, "contrast_factor": 2.0}
    yield "", "AdjustHue", {"images": colours, "delta": 0.1}
    yield "", "AdjustSaturation", {"images": colours, "scale": 2.0}
    yield "", "RGBToHSV", {"images": colours}
    yield "", "HSVToRGB", {"images": colours}
    yield "", "StatelessMultinomial", {"logits": tensor(256, 8192), "num_samples": 4, "seed": [1, 2]}
    for op in ("RandomUniform", "TruncatedNormal"):
        yield "", op, {"shape": matrix.shape, "dtype": "float32"}
    yield "", "ConcatV2", {"values": [tensor(1024, 256)] * 32, "axis": 1}
    yield "of one", "Pack", {"values": [matrix]}
    for axis in (0, 1):
        yield f"axis {axis}", "Split", {"axis": axis, "value": matrix, "num_split": 4}
        yield f"axis {axis}", "SplitV", {"axis": axis, "value": matrix, "size_splits": [256, -1], "num_split": 2}
    yield "rows", "Slice", {"input": matrix, "begin": [256, 0], "size": [512, -1]}
    yield "rows", "StridedSlice", {"input": matrix, "begin": [256], "end": [768], "strides": [1]}
    yield "", "Transpose", {"x": image, "perm": [0, 2, 1, 3]}
    yield "", "Tile", {"input": matrix, "multiples": [2, 1]}
    yield "", "ReverseV2", {"tensor": matrix, "axis": [1]}
    yield "", "Roll", {"input": matrix, "shift": 1, "axis": 1}
    yield "", "MirrorPadGrad", {"input": matrix, "paddings": [[1, 1], [1, 1]], "mode": "REFLECT"}
    yield "", "SpaceToBatchND", {"input": image, "block_shape": [2, 2], "paddings": [[0, 0], [0, 0]]}
    yield "", "DepthToSpace", {"input": image, "block_size": 2}
    yield "", "OneHot", {"indices": indices(1024), "depth": 8192, "on_value": 1.0, "off_value": 0.0}


def elementwise() -> Iterator[Case]:
    """Which of them write over an input."""
    matrix, mask = tensor(1024, 8192), tensor(1024, 8192, dtype="bool")
    for op in ("Abs", "Acosh", "Asin", "BesselI0", "BesselJ0", "Dawsn", "DeepCopy", "Digamma", "Erf", "Erfc", "Erfinv",
               "Exp", "Expm1", "Floor", "IsFinite", "Lgamma", "Log", "Log1p", "Neg", "OnesLike", "Reciprocal", "Rint",
               "Round", "Rsqrt", "Sigmoid", "Sign", "Sin", "Sqrt", "Square", "Tan", "Tanh", "ZerosLike"):
        yield "", op, {"x": matrix}
    for op in ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"):
        yield "", op, {"features": matrix}
    for op in ("ReluGrad", "Relu6Grad", "LeakyReluGrad", "SoftplusGrad"):
        yield "", op, {"gradients": matrix, "features": matrix}
    for op in ("AddV2", "Mul", "RealDiv", "DivNoNan", "Maximum", "Pow", "SquaredDifference", "Less", "Sub", "FloorDiv",
               "FloorMod", "MulNoNan", "Xlogy"):
        yield "", op, {"x": matrix, "y": matrix}
    for dtype in FLOATS[1:3]:
        narrow = tensor(*matrix.shape, dtype=dtype)
        yield dtype, "Mul", {"x": narrow, "y": narrow}
        yield dtype, "Round", {"x": narrow}
        yield dtype, "Relu", {"features": narrow}
        yield dtype, "AddN", {"inputs": [narrow] * 3}
        yield dtype, "Cast", {"x": matrix, "DstT": dtype}
    yield "second", "Mul", {"x": tensor(8192), "y": matrix}
    yield "", "TanhGrad", {"y": matrix, "dy": matrix}
    yield "", "AddN", {"inputs": [matrix] * 3}
    yield "as wide", "Cast", {"x": tensor(*matrix.shape, dtype="float64"), "DstT": "int64"}
    yield "", "LogicalAnd", {"x": mask, "y": mask}
    yield "", "Select", {"condition": mask, "x": matrix, "y": matrix}
    yield "", "SelectV2", {"condition": mask, "t": matrix, "e": matrix}
    yield "scalar", "SelectV2", {"condition": mask, "t": matrix, "e": 0.0}
    yield "", "ClipByValue", {"t": matrix, "clip_value_min": 0.0, "clip_value_max": 1.0}
    yield "", "CheckNumerics", {"tensor": matrix, "message": ""}
    yield "", "Snapshot", {"input": matrix}
    yield "", "FakeQuantWithMinMaxArgs", {"inputs": matrix}
    yield "", "QuantizeAndDequantizeV2", {"input": matrix, "input_min": 0.0, "input_max": 1.0}


def recurrent() -> Iterator[Case]:
    state, steps, unit = tensor(2048, 512), tensor(8, 2048, 512), tensor(512)
    lstm = {"cs_prev": state, "h_prev": state, "w": tensor(768, 2048), "wci": unit, "wcf": unit, "wco": unit,
            "b": tensor(2048), "use_peephole": False}
    gates = ("i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad")
    block = {"seq_len_max": 8, "x": tensor(8, 2048, 256), **lstm}
    yield "", "LSTMBlockCell", {"x": tensor(2048, 256), **lstm}
    yield "", "LSTMBlockCellGrad", {"x": tensor(2048, 256), **lstm, **dict.fromkeys(gates, state)}
    yield "", "BlockLSTM", block
    yield "", "BlockLSTMGrad", {**block, **dict.fromkeys((*gates, "h"), steps)}
    gru = {"x": tensor(2048, 256), "h_prev": state, "w_ru": tensor(768, 1024), "w_c": tensor(768, 512),
           "b_ru": tensor(1024), "b_c": unit}
    yield "", "GRUBlockCell", gru
    yield "", "GRUBlockCellGrad", {**gru, **dict.fromkeys(("r", "u", "c", "d_h"), state)}
    yield "", "CTCLossV2", {"inputs": tensor(256, 2, 8192), "labels_indices": indices_of((0, 0, 1, 0)).cast(
        "B").cast("q", (2, 2)), "labels_values": [1, 1], "sequence_length": [256, 256]}


def all_cases() -> Iterator[Case]:
    for family in (convolutions, poolings, normalizations, reductions, indexing, images_and_arrays, elementwise,
                   recurrent, linear_algebra):
        yield from family()

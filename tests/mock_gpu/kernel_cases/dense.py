"""Matmuls, and ops that move or map whole tensors."""

from collections.abc import Iterator

from .operands import FLOATS, Case, indices, tensor


def linear_algebra() -> Iterator[Case]:
    for dtype in FLOATS:
        cube, matrix = tensor(64, 256, 512, dtype=dtype), tensor(512, 384, dtype=dtype)
        yield dtype, "MatMul", {"a": tensor(16384, 512, dtype=dtype), "b": matrix}
        yield dtype, "BatchMatMulV2", {"x": cube, "y": cube, "adj_y": True}
        yield f"{dtype} by a matrix", "BatchMatMulV2", {"x": cube, "y": matrix}
    yield "broadcast", "BatchMatMulV2", {"x": tensor(8, 1, 256, 512), "y": tensor(1, 8, 512, 384)}
    heads, scores = tensor(64, 256, 8, 64), tensor(64, 8, 256, 256)
    for equation, operands in (
        ("aecd,abcd->acbe", [heads, heads]),
        ("acbe,aecd->abcd", [scores, heads]),
        ("abcd,cde->abe", [heads, tensor(8, 64, 384)]),
        ("abcd,ecd->aeb", [heads, tensor(384, 8, 64)]),
        ("abcd,de->abe", [heads, tensor(64, 384)]),
        ("abcd->acb", [heads]),
        ("abcd->dbca", [heads]),
        ("abcc,cd->abd", [scores, tensor(256, 64)]),
    ):
        yield equation, "Einsum", {"inputs": operands, "equation": equation}
    yield (
        "bfloat16",
        "Einsum",
        {"inputs": [tensor(*heads.shape, dtype="bfloat16")] * 2, "equation": "aecd,abcd->acbe"},
    )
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
    yield (
        "",
        "StatelessMultinomial",
        {"logits": tensor(256, 8192), "num_samples": 4, "seed": [1, 2]},
    )
    for op in ("RandomUniform", "TruncatedNormal"):
        yield "", op, {"shape": matrix.shape, "dtype": "float32"}
    yield "", "ConcatV2", {"values": [tensor(1024, 256)] * 32, "axis": 1}
    yield "of one", "Pack", {"values": [matrix]}
    for axis in (0, 1):
        yield f"axis {axis}", "Split", {"axis": axis, "value": matrix, "num_split": 4}
        yield (
            f"axis {axis}",
            "SplitV",
            {"axis": axis, "value": matrix, "size_splits": [256, -1], "num_split": 2},
        )
    yield "rows", "Slice", {"input": matrix, "begin": [256, 0], "size": [512, -1]}
    yield "rows", "StridedSlice", {"input": matrix, "begin": [256], "end": [768], "strides": [1]}
    yield "", "Transpose", {"x": image, "perm": [0, 2, 1, 3]}
    yield "", "Tile", {"input": matrix, "multiples": [2, 1]}
    yield "", "ReverseV2", {"tensor": matrix, "axis": [1]}
    yield "", "Roll", {"input": matrix, "shift": 1, "axis": 1}
    yield "", "MirrorPadGrad", {"input": matrix, "paddings": [[1, 1], [1, 1]], "mode": "REFLECT"}
    yield (
        "",
        "SpaceToBatchND",
        {"input": image, "block_shape": [2, 2], "paddings": [[0, 0], [0, 0]]},
    )
    yield "", "DepthToSpace", {"input": image, "block_size": 2}
    yield "", "OneHot", {"indices": indices(1024), "depth": 8192, "on_value": 1.0, "off_value": 0.0}


def elementwise() -> Iterator[Case]:
    """Which of them write over an input."""
    matrix, mask = tensor(1024, 8192), tensor(1024, 8192, dtype="bool")
    for op in (
        "Abs",
        "Acosh",
        "Asin",
        "BesselI0",
        "BesselJ0",
        "Dawsn",
        "DeepCopy",
        "Digamma",
        "Erf",
        "Erfc",
        "Erfinv",
        "Exp",
        "Expm1",
        "Floor",
        "IsFinite",
        "Lgamma",
        "Log",
        "Log1p",
        "Neg",
        "OnesLike",
        "Reciprocal",
        "Rint",
        "Round",
        "Rsqrt",
        "Sigmoid",
        "Sign",
        "Sin",
        "Sqrt",
        "Square",
        "Tan",
        "Tanh",
        "ZerosLike",
    ):
        yield "", op, {"x": matrix}
    for op in ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"):
        yield "", op, {"features": matrix}
    for op in ("ReluGrad", "Relu6Grad", "LeakyReluGrad", "SoftplusGrad"):
        yield "", op, {"gradients": matrix, "features": matrix}
    for op in (
        "AddV2",
        "Mul",
        "RealDiv",
        "DivNoNan",
        "Maximum",
        "Pow",
        "SquaredDifference",
        "Less",
        "Sub",
        "FloorDiv",
        "FloorMod",
        "MulNoNan",
        "Xlogy",
    ):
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

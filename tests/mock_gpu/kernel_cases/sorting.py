"""Ops that reduce, rank, gather or scatter."""

import dataclasses
from collections.abc import Iterator

from .operands import FLOATS, Case, Int64, indices, tensor


def reductions() -> Iterator[Case]:
    matrix, vector, image = tensor(1024, 8192), tensor(1 << 23), tensor(32, 64, 64, 64)
    for axes in ([0], [3], [1, 2], [0, 1, 2], [0, 3], [0, 2], [0, 1, 2, 3]):
        yield f"axes {axes}", "Sum", {"input": image, "axis": axes}
    for op in ("Mean", "Max", "EuclideanNorm"):
        yield (
            "float16 axes [0, 2]",
            op,
            {"input": tensor(*image.shape, dtype="float16"), "axis": [0, 2]},
        )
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
    yield (
        "",
        "Bincount",
        {"arr": tensor(1 << 23, dtype="int32"), "size": 4096, "weights": tensor(0)},
    )
    yield (
        "",
        "DenseBincount",
        {"input": tensor(1024, 8192, dtype="int32"), "size": 4096, "weights": tensor(0)},
    )
    yield "", "HistogramFixedWidth", {"values": vector, "value_range": [0.0, 1.0], "nbins": 4096}


def indexing() -> Iterator[Case]:
    count = 1 << 19
    rows, ids, tuples, table = (
        tensor(count, 16),
        indices(count),
        indices(count, 1),
        tensor(count // 2, 16),
    )
    variable = dataclasses.replace(table, is_variable=True)
    for dtype in ("int32", "int64"):
        yield dtype, "Unique", {"x": tensor(count, dtype=dtype)}
    yield "", "UniqueWithCounts", {"x": ids, "out_idx": "int64"}
    yield (
        "",
        "DynamicPartition",
        {"data": rows, "partitions": tensor(count, dtype="int32"), "num_partitions": 4},
    )
    for dtype in FLOATS[:3]:
        data = tensor(count, 16, dtype=dtype)
        yield (
            dtype,
            "UnsortedSegmentSum",
            {"data": data, "segment_ids": ids, "num_segments": count // 2},
        )
        yield dtype, "SegmentSum", {"data": data, "segment_ids": ids}
        for op in ("SparseSegmentSum", "SparseSegmentMean"):
            chosen = {"indices": ids, "segment_ids": ids}
            yield (
                dtype,
                f"{op}WithNumSegments",
                {"data": data, "num_segments": count // 2, **chosen},
            )
            yield dtype, f"{op}Grad", {"grad": data, "output_dim0": count // 2, **chosen}
    yield "", "SegmentMean", {"data": rows, "segment_ids": ids}
    yield "", "UnsortedSegmentMax", {"data": rows, "segment_ids": ids, "num_segments": count // 2}
    yield (
        "",
        "SparseSegmentMeanGradV2",
        {"grad": rows, "indices": ids, "segment_ids": ids, "dense_output_dim0": count // 2},
    )
    yield "", "GatherV2", {"params": table, "indices": ids, "axis": 0}
    yield (
        "batched",
        "GatherV2",
        {"params": rows, "indices": indices(count, 4), "axis": 1, "batch_dims": 1},
    )
    yield "", "GatherNd", {"params": table, "indices": tuples}
    yield "", "ResourceGather", {"resource": variable, "indices": ids, "dtype": "float32"}
    yield "", "ScatterNd", {"indices": tuples, "updates": rows, "shape": Int64(table.shape)}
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
    yield (
        "",
        "ResourceSparseApplyFtrl",
        {"linear": variable, "l1": 0.1, "l2": 0.1, "lr_power": -0.5, **update},
    )
    pairs, values, extent = indices(count, 2), tensor(count), Int64((count // 4, 16))
    yield (
        "",
        "SparseToDense",
        {
            "sparse_indices": pairs,
            "output_shape": extent,
            "sparse_values": values,
            "default_value": 0.0,
            "validate_indices": False,
        },
    )
    yield (
        "",
        "SparseReorder",
        {"input_indices": pairs, "input_values": values, "input_shape": extent},
    )
    yield (
        "",
        "SparseFillEmptyRows",
        {"indices": pairs, "values": values, "dense_shape": extent, "default_value": 0.0},
    )
    yield "", "SparseFillEmptyRowsGrad", {"reverse_index_map": ids, "grad_values": values}
    yield (
        "",
        "SparseConcat",
        {"indices": [pairs] * 2, "values": [values] * 2, "shapes": [extent] * 2, "concat_dim": 1},
    )
    sparse = {"indices": pairs, "values": values, "shape": extent}
    yield "", "SparseSlice", {"start": Int64((0, 0)), "size": extent, **sparse}
    yield "", "SparseSplit", {"split_dim": 0, "num_split": 2, **sparse}
    for dtype in FLOATS[:2]:
        yield (
            dtype,
            "SparseTensorDenseMatMul",
            {
                "a_indices": pairs,
                "a_values": tensor(count, dtype=dtype),
                "a_shape": extent,
                "b": tensor(16, 64, dtype=dtype),
            },
        )

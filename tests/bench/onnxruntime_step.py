"""Prints the median seconds that ONNX Runtime's CPU kernels take in one run, by op, as JSON.

usage: onnxruntime_step.py MODEL [NAME=SIZE...]

The model is kept without its weights, so random ones are written beside it.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import onnxruntime  # noqa: E402  (it reads the variable above as it loads)
from onnx.external_data_helper import ExternalDataInfo, uses_external_data  # noqa: E402

RUNS = 5
random = np.random.default_rng(0)


def write_weights(model: Path) -> None:
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    with model.with_name("weights.bin").open("wb") as file:
        for tensor in (each for each in tensors if uses_external_data(each)):
            values = (random.random(tensor.dims, np.float32) - 0.3) / 50
            if len(tensor.dims) == 1:
                values = abs(values)  # It may be a variance.
            file.seek(ExternalDataInfo(tensor).offset)
            file.write(values.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)).data)


def sample(given: Any, sizes: dict[str, int]) -> Any:
    shape = [sizes.get(size, size) for size in given.shape]
    if "int" in given.type:
        return np.ones(shape, np.int64)
    return random.random(shape, np.float32)


def measure(model: Path, sizes: dict[str, int]) -> dict[str, float]:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(model.with_name("profile"))
    # It would count the host's cores, not the container's.
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = {each.name: sample(each, sizes) for each in session.get_inputs()}
    for _ in range(1 + RUNS):
        session.run(None, feeds)
    times = defaultdict(list)
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if event["name"].endswith("_kernel_time"):
            times[event["name"], event["args"]["op_name"]].append(event["dur"])
    by_op: dict[str, float] = defaultdict(float)
    for (_, op), microseconds in times.items():
        by_op[op] += median(microseconds[1:]) / 1e6
    return by_op


if __name__ == "__main__":
    path = Path(sys.argv[1])
    if not path.with_name("weights.bin").exists():
        write_weights(path)
    pairs = (word.split("=") for word in sys.argv[2:])
    json.dump(measure(path, {name: int(size) for name, size in pairs}), sys.stdout)

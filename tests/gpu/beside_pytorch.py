"""Times PyTorch beside a replay of the large kernels, and holds the two against the targets.

usage: beside_pytorch.py cuda|cpu float32|float16|bfloat16|onnx

It reads the report of that name. The CPU is for the stand-in, whose times mean nothing.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import torch
from pytorch_peers import OF_ONNX, OF_TENSORFLOW

SAMPLES = 21
MOST_BEHIND, LEAST_OF_COPY = 1.05, 0.75


def seconds_on_gpu(call: Callable[[], Any]) -> float:
    """As the replay times a kernel: with events, after the cache has been filled by reading."""
    eraser = torch.zeros(64 << 20, dtype=torch.float32)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    times = []
    for _ in range(SAMPLES):
        # The GPU is kept busy until Python has queued the call.
        for _ in range(10):
            eraser.sum()
        start.record()
        call()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1e3)
    return float(median(times))


def seconds_on_cpu(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(part: str, seconds_of: Callable[[Callable[[], Any]], float]) -> int:
    """Returns how many kernels could not be compared."""
    report = json.loads(Path(f"{part}.json").read_text())
    kernels = {each["nodes"][0].removeprefix(f"in_{part}/"): each for each in report["kernels"]}
    copy = report["backends"][0]["copy_bytes_per_second"]
    print(f"{part} on {report['hardware']}, {copy / 1e9:.0f} GB/s copying")
    print(f"  {'Kernel':37}{'Ours, µs':>10}{'PyTorch':>10}{'Ratio':>7}{'Of copy':>9}")
    ratios, missed = [], 0
    for family in OF_ONNX if part == "onnx" else OF_TENSORFLOW:
        for name, peer in family().items():
            if name not in kernels or not kernels[name]["verified"]:
                continue
            try:
                theirs = seconds_of(peer)
            except (RuntimeError, AttributeError) as error:
                print(f"  {name:37}PyTorch: {str(error).splitlines()[0]}")
                continue
            kernel = kernels.pop(name)
            ours, share = kernel["median_seconds"], kernel["bytes_per_second"] / copy
            ratios.append(ours / theirs)
            misses = ratios[-1] > MOST_BEHIND if kernel["flops"] else share < LEAST_OF_COPY
            missed += misses
            figures = f"{ours * 1e6:10.1f}{theirs * 1e6:10.1f}{ratios[-1]:7.2f}{share:9.0%}"
            print(f"  {name:37}{figures}{'  misses its target' * misses}", flush=True)
    for name in kernels:
        print(f"  {name:37}was not compared")
    mean = geometric_mean(ratios)
    print(
        f"{mean:.2f} of PyTorch {torch.__version__}'s time; {missed} of {len(ratios)} miss targets"
    )
    return len(kernels)


if __name__ == "__main__":
    device, name = sys.argv[1:]
    torch.set_default_device(device)
    # On a CPU, its 16-bit convolutions would take many minutes.
    if device == "cuda" and name != "onnx":
        torch.set_default_dtype(getattr(torch, name))
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    sys.exit(compare(name, seconds_on_gpu if device == "cuda" else seconds_on_cpu) > 0)

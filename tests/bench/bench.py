"""Times graphplace beside TensorFlow and ONNX Runtime, in one run. `./run bench` starts it."""

import argparse
import os
from collections.abc import Callable

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="1", CUDA_VISIBLE_DEVICES="")

import tensorflow.compat.v1 as tf  # noqa: E402  (it reads the variables above as it loads)
from commands import bench_commands  # noqa: E402
from estimates import bench_estimates  # noqa: E402
from keras_files import bench_keras  # noqa: E402
from kernels import bench_kernels  # noqa: E402
from loading import bench_loading  # noqa: E402
from onnx_models import bench_onnx  # noqa: E402
from onnx_steps import bench_onnx_steps  # noqa: E402
from page import bench_page  # noqa: E402
from placements import bench_placements  # noqa: E402
from scale import bench_growth, bench_million  # noqa: E402
from start import bench_start  # noqa: E402
from steps import bench_coverage, bench_steps  # noqa: E402
from support import ROOT  # noqa: E402
from weights import bench_weights  # noqa: E402


def benchmarks(graphs: list[str], is_alone: bool) -> dict[str, Callable[[str], None]]:
    def commands(program: str) -> None:
        for graph in graphs or [str(ROOT / "testdata" / "towers.meta.gz")]:
            bench_commands(program, graph)

    return {
        "commands": commands,
        "start": bench_start,
        "million": bench_million,
        "growth": bench_growth,
        "loading": bench_loading,
        "weights": bench_weights,
        "kernels": bench_kernels,
        "steps": bench_steps,
        "coverage": bench_coverage,
        "estimates": bench_estimates,
        "placements": bench_placements,
        "keras": bench_keras,
        "onnx": bench_onnx,
        "onnx-steps": bench_onnx_steps,
        "page": lambda program: bench_page(program, graphs if is_alone else []),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("program", help=argparse.SUPPRESS)
    parser.add_argument("graphs", nargs="*", metavar="META_GRAPH", help="to time commands on")
    parser.add_argument("--only", choices=list(benchmarks([], False)))
    arguments = parser.parse_intermixed_args()
    tf.logging.set_verbosity(tf.logging.ERROR)
    tf.disable_v2_behavior()
    print(f"TensorFlow {tf.__version__}, {os.cpu_count()} cores. Ours first; medians.", flush=True)
    for name, bench in benchmarks(arguments.graphs, arguments.only is not None).items():
        if arguments.only in (None, name):
            bench(arguments.program)


if __name__ == "__main__":
    main()

"""Times graphplace beside TensorFlow, on this machine and in one run. `./run bench` starts it."""

import argparse
import os

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="1", CUDA_VISIBLE_DEVICES="")

import tensorflow.compat.v1 as tf  # noqa: E402  (it reads the variables above as it loads)
from commands import bench_commands  # noqa: E402
from estimates import bench_estimates  # noqa: E402
from kernels import bench_kernels  # noqa: E402
from loading import bench_loading  # noqa: E402
from page import bench_page  # noqa: E402
from placements import bench_placements  # noqa: E402
from steps import bench_steps  # noqa: E402
from support import ROOT  # noqa: E402
from weights import bench_weights  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("program", help=argparse.SUPPRESS)
    parser.add_argument("graphs", nargs="*", metavar="META_GRAPH", help="to time commands on")
    parser.add_argument(
        "--only", choices=["commands", "kernels", "steps", "estimates", "placements", "page", "loading", "weights"]
    )
    arguments = parser.parse_intermixed_args()
    tf.logging.set_verbosity(tf.logging.ERROR)
    tf.disable_v2_behavior()
    print(f"TensorFlow {tf.__version__}, {os.cpu_count()} cores. Ours first; medians.", flush=True)
    if arguments.only in (None, "commands"):
        for graph in arguments.graphs or [str(ROOT / "testdata" / "towers.meta.gz")]:
            bench_commands(arguments.program, graph)
    if arguments.only in (None, "loading"):
        bench_loading(arguments.program)
    if arguments.only in (None, "weights"):
        bench_weights(arguments.program)
    if arguments.only in (None, "kernels"):
        bench_kernels(arguments.program)
    if arguments.only in (None, "steps"):
        bench_steps(arguments.program)
    if arguments.only in (None, "estimates"):
        bench_estimates(arguments.program)
    if arguments.only in (None, "placements"):
        bench_placements(arguments.program)
    if arguments.only in (None, "page"):
        bench_page(arguments.program, arguments.graphs if arguments.only else [])


if __name__ == "__main__":
    main()

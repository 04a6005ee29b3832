"""Compiles a C++ program against the installed TensorFlow, from PyPI or conda-forge."""

import os
import subprocess
import sys
from pathlib import Path

import tensorflow as tf


def compile_program(source: Path, program: Path) -> None:
    package = Path(tf.sysconfig.get_lib())
    # conda-forge keeps protobuf and Abseil outside the package.
    libraries = Path(sys.prefix) / "lib"
    shared = [*libraries.glob("libprotobuf.so"), *libraries.glob("libabsl_*.so")]
    command = [os.environ.get("CXX", "c++"), "-w", "-DNDEBUG", *tf.sysconfig.get_compile_flags()]
    command += [f"-I{sys.prefix}/include", str(source), "-o", str(program), f"-L{package}"]
    command += ["-Wl,--no-as-needed", "-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    command += ["-Wl,--as-needed", *map(str, shared), "-Wl,--allow-shlib-undefined"]
    subprocess.run([*command, f"-Wl,-rpath,{package}:{libraries}"], check=True)

"""Gives this process mock GPUs. Call install before TensorFlow is imported."""

import ctypes
import os
import shutil
from pathlib import Path


def toolkit() -> Path:
    """The folder with bin/ptxas and nvvm/libdevice, which XLA compiles with."""
    if "CUDA_DIR" in os.environ:
        return Path(os.environ["CUDA_DIR"])
    return Path(shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas").resolve().parents[1]


def xla_flags() -> list[str]:
    """Turns off what needs a real GPU, and the tuning of kernels that never run."""
    return [
        f"--xla_gpu_cuda_data_dir={toolkit()}",
        "--xla_gpu_autotune_level=0",
        "--xla_backend_optimization_level=0",
        "--xla_gpu_disable_gpuasm_optimizations",
        "--xla_gpu_enable_command_buffer=",
    ]


def install(
    folder: str, gpus: int = 1, capability: float = 8.0, card_bytes: int = 16 << 30
) -> None:
    """Loads what build_mock.sh left in the folder, so that TensorFlow takes it for CUDA."""
    libraries = list(Path(folder).resolve().glob("lib*.so.*"))
    if not libraries:
        raise FileNotFoundError(f"{folder} holds no mock. Make one with build_mock.sh")
    os.environ.update(
        MOCK_GPUS=str(gpus),
        MOCK_GPU_BYTES=str(card_bytes),
        MOCK_GPU_CAPABILITY=str(round(capability * 10)),
    )
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("XLA_FLAGS", " ".join(xla_flags()))
    # TensorFlow compiles some kernels on first use, which takes seconds in each process.
    os.environ.setdefault("TF_JIT_CACHE_DIR", str(Path(folder).resolve() / f"kernels-{capability}"))
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    for library in libraries:
        ctypes.CDLL(str(library))

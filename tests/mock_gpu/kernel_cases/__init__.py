"""The single ops that kernel_scratch.py runs. Most large operands are 32 MiB in float32.

Where, NonMaxSuppression, the FFTs and most factorizations are missing: they take a size from a
GPU's value or from a library, and the mock leaves that as garbage.
"""

from collections.abc import Iterator

from . import dense, layers, sorting
from .operands import Case


def all_cases() -> Iterator[Case]:
    for family in (
        layers.convolutions,
        layers.poolings,
        layers.normalizations,
        layers.recurrent,
        sorting.reductions,
        sorting.indexing,
        dense.linear_algebra,
        dense.images_and_arrays,
        dense.elementwise,
    ):
        yield from family()

"""What a case is written with."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Operand:
    """A tensor on the GPU that only the op reads, or else a variable."""

    shape: tuple[int, ...]
    dtype: str
    is_variable: bool = False


@dataclasses.dataclass(frozen=True)
class Int64:
    """A constant, where Python's integers would become int32."""

    values: Any


# What tells it from the op's other cases, the op, and its arguments.
Case = tuple[str, str, dict[str, Any]]
FLOATS = ("float32", "float16", "bfloat16", "float64")


def tensor(*shape: int, dtype: str = "float32") -> Operand:
    return Operand(shape, dtype)


def indices(*shape: int) -> Operand:
    return Operand(shape, "int64")

"""Traces the step of a Keras model or a tf.function, as it would run on a GPU.

Only this file, `child`, `failures` and `safety` can be imported without TensorFlow.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

POLICIES = ("float32", "mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "float64")


@dataclasses.dataclass(frozen=True)
class Request:
    """Which step to trace. None leaves a setting as the model has it."""

    train: bool = False
    precision: str | None = None
    xla: bool | None = None
    is_xla_saved: bool = False  # It is the setting of a file, and not the user's choice.
    optimizer: Any = None
    loss: Any = None
    example: Any = None
    # By input, with None for the batch.
    shapes: Mapping[str, Sequence[int | None]] = dataclasses.field(default_factory=dict)

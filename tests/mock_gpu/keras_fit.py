"""Holds graphplace.memory(model, train=True), without a GPU, to model.fit on a mock GPU.

usage: keras_fit.py --mock FOLDER [MODEL]...

It prints our peak and our needed bytes over the most that `fit` asks for at once.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import sys
from pathlib import Path
from typing import NamedTuple

import mock_gpu
from measure_gpu import in_child

sys.path.append(str(Path(__file__).resolve().parents[2] / "cli" / "python"))
import graphplace  # noqa: E402

POLICIES = ("float32", "mixed_float16")


class Ratios(NamedTuple):
    true_bytes: int
    peak: float
    needed: float

    def are_in_range(self, xla: bool) -> bool:
        if xla:
            return 0.85 <= self.peak <= 1.15 and 1 <= self.needed <= 1.6
        return 0.95 <= self.peak <= 1.10 and self.needed >= 1


def predicted(name: str, policy: str, xla: bool) -> tuple[int, int | None]:
    import keras_models
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    model = keras_models.compiled(name, policy, xla)
    result = graphplace.memory(model, train=True, batch=keras_models.MODELS[name][1])
    assert result.xla == xla
    return result.devices[0].peak_bytes, result.devices[0].needed_bytes


def measured(name: str, policy: str, xla: bool) -> int:
    import allocations
    import keras_models
    import numpy as np
    import tensorflow as tf

    ledger, models = allocations.Ledger(), []
    events = allocations.record(lambda: models.append(keras_models.compiled(name, policy, xla)))
    ledger.play(events["GPU:0"])
    (model,), batch = models, keras_models.MODELS[name][1]
    assert model.jit_compile == xla
    x = np.zeros((batch, *model.input_shape[1:]), model.inputs[0].dtype)
    with tf.device("/CPU:0"):
        data = tf.data.Dataset.from_tensors((x, np.zeros(batch, np.int32)))
    fit = functools.partial(model.fit, data, shuffle=False, verbose=0)
    steps = [ledger.play(allocations.record(fit)["GPU:0"]) for _ in range(4)]
    return max(step["requested_peak_bytes"] for step in steps[1:])


def compare(name: str, policy: str, xla: bool) -> Ratios:
    peak, needed = in_child(lambda: predicted(name, policy, xla))
    true_bytes = in_child(lambda: measured(name, policy, xla))
    return Ratios(true_bytes, peak / true_bytes, needed / true_bytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mock", required=True, metavar="FOLDER")
    parser.add_argument("models", nargs="*", metavar="MODEL")
    arguments = parser.parse_args()
    mock_gpu.install(arguments.mock)
    import keras_models

    misses = 0
    for case in itertools.product(arguments.models or keras_models.MODELS, POLICIES, (False, True)):
        name, policy, xla = case
        ratios = compare(*case)
        misses += not ratios.are_in_range(xla)
        print(
            f"{name:14}{policy:15}{'XLA' if xla else '':5}{ratios.true_bytes / 2**20:8,.0f} MiB"
            f"{ratios.peak:6.2f}{ratios.needed:6.2f}{'' if ratios.are_in_range(xla) else '  miss'}",
            flush=True,
        )
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()

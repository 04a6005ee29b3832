"""`memory` on a Keras file, beside a Python that only loads it and traces its step."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import ROOT, ROUNDS, medians

SAVE = """
import sys, keras_models
keras_models.compiled(sys.argv[1], "float32", xla=True).save("model.keras")
"""
TRACE = """
import os, keras, keras_models, tensorflow as tf
model = keras.saving.load_model("model.keras", {"Block": keras_models.Block})
x = tf.TensorSpec(model.input_shape, model.inputs[0].dtype)
step = tf.function(model.train_step, autograph=False)
step.get_concrete_function((x, tf.TensorSpec([None], "int32")))
os._exit(0)
"""


def bench_keras(program: str) -> None:
    print("\nKeras files: `memory --train --precision mixed_float16 --gpu all`, and load and trace")
    # Keras 3, which `./run test --tensorflow` installs.
    newest = ROOT / "build/tensorflow-newest/bin/python"
    python = str(newest) if newest.exists() else sys.executable
    models = ROOT / "tests/mock_gpu/keras_models.py"
    environment = {**os.environ, "GRAPHPLACE_PYTHON": python, "PYTHONDONTWRITEBYTECODE": "1"}
    flags = ["--train", "--precision", "mixed_float16", "--gpu", "all", "--import", "keras_models"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, models.name).symlink_to(models)

        def seconds(*command: str) -> float:
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
            return time.perf_counter() - start

        for name in ("resnet50", "transformer"):
            seconds(python, "-c", SAVE, name)
            ours, theirs = medians(
                (seconds(program, "memory", "model.keras", *flags), seconds(python, "-c", TRACE))
                for _ in range(ROUNDS)
            )
            print(f"  {name:12}{ours:6.1f}{theirs:6.1f} s{ours / theirs:6.2f} times as long")

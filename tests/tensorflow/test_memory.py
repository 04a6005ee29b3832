"""Predicted peaks and shapes, against the measurement of a real step."""

import json
import subprocess
import sys
from pathlib import Path

import tensorflow as tf
from memory_models import LEFT_OUT
from support import CommandTest

BATCH = "32"
RELEASE = ".".join(tf.__version__.split(".")[:2])
WITH_LOOPS = {"long_rnn", "bidirectional_gru", "nested_loops", "functional_rnn", "decoder"}
WITH_LOOPS |= {"keras_gru"}
# Much of what these hold depends on data, so only their bounds can be held to the measurement.
BOUNDED = {"masked", "sharded_embedding"}
# A Reshape loses its bound where its input has a looser one. TensorFlow 2.22 writes these three.
UNBOUNDED = {f"gradients/embedding_lookup_grad/Reshape_{shard}:0" for shard in (1, 2, 3)}


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout


class Memory(CommandTest):
    def test_each_model_is_close_to_its_measurement(self):
        python(Path(__file__).with_name("memory_models.py"), self.folder)
        files = {path.stem: path for path in self.folder.glob("*.meta")}
        files |= {path.parent.name: path for path in self.folder.glob("*/saved_model.pb")}
        self.assertLessEqual(WITH_LOOPS | BOUNDED, set(files) | LEFT_OUT)
        output = python(Path(__file__).with_name("measure_step.py"), BATCH, *files.values())
        for (name, path), measured in zip(files.items(), json.loads(output), strict=True):
            with self.subTest(name):
                self.compare(name, path, measured)

    def compare(self, name, path, measured):
        step = (
            ["--fetch", "train"] if path.suffix == ".meta" else ["--signature", "serving_default"]
        )
        flags = [path, *step, "--batch", BATCH, "--gpus", "0", "--soft", "--tensorflow", RELEASE]
        (device,) = self.report("memory", *flags, "--optimizations", "none")["devices"]
        known, real = device["activation_peak_bytes"], measured["activation_peak_bytes"]
        bound = known + device["upper_bound_bytes"] - device["peak_bytes"]
        print(f"{name:20}{known:14,}{real:14,}{known / real:7.3f}{bound / real:7.3f}")
        self.assertEqual(device["variable_bytes"], measured["variable_bytes"])
        if name in BOUNDED:
            self.assertLessEqual(known, real)
            self.assertLessEqual(real, bound)
        else:
            self.assertAlmostEqual(known / real, 1, delta=0.15 if name in WITH_LOOPS else 0.05)
        for tensor in self.report("shapes", *flags)["tensors"]:
            dtype, shape = measured["tensors"].get(tensor["name"], ("resource", None))
            is_open = "at_most" in tensor or (name in BOUNDED and tensor["name"] in UNBOUNDED)
            if dtype != "resource" and not is_open:
                self.assertEqual(tensor["shape"], shape, tensor["name"])

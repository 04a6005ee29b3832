"""Keras files on the command line, under Keras 3 or Keras 2. Each trace starts a TensorFlow."""

import json
import os
import subprocess
import sys
import zipfile
from unittest import mock

from test_package import KERAS_3, LABELS, CommandTest, graphplace, keras, layers, mlp, only_keras_3

BLOCK = """
import tensorflow as tf
import helper
print("a module may print")

class Block(tf.keras.layers.Layer):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.inner = tf.keras.layers.Dense(helper.WIDTH, name="inner")

    def call(self, x):
        return self.inner(x)

def own_loss(labels, scores):
    return tf.keras.losses.sparse_categorical_crossentropy(labels, scores)
"""


class Files(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, GRAPHPLACE_PYTHON=sys.executable))

    def save(self, model, name):
        model.save(str(self.folder / name))
        return name

    def refusal(self, *arguments):
        done = self.run_program(*arguments, status=2)
        self.assertRegex(done.stderr, r"\A(Tracing .+\n)?error: .+\n  fix: .+\n\Z")
        return done.stderr

    def test_every_card_for_a_file_with_a_custom_layer(self):
        self.write("helper.py", "WIDTH = 256")
        self.write("blocks.py", BLOCK)
        with mock.patch.object(sys, "path", [*sys.path, str(self.folder)]):
            import blocks
        model = mlp(blocks.Block(name="block"), optimizer=None)
        model.compile("adam", blocks.own_loss, jit_compile=True)
        self.save(model, "model.keras")
        self.assertIn("--import blocks", self.refusal("memory", "model.keras", "--train"))

        # Nothing else in the folder may run, though Python would prefer it.
        for name in ("tensorflow", "keras", "json", "sitecustomize", "jax", "graphplace"):
            self.write(f"{name}.py", "open('ran', 'w')")
        line = ["memory", "model.keras", "--train", "--precision", "mixed_float16", "--gpu", "all"]
        done = self.run_program(
            *line, "--import", "blocks", "--format", "json", env={**os.environ, "PYTHONPATH": ":"}
        )
        self.assertRegex(
            done.stderr, r"\ATracing the fit step of model.keras with TensorFlow.*\n\Z"
        )
        self.assertNotIn("ran", self.files())
        report = json.loads(done.stdout)
        self.assertEqual((report["model"]["precision"], report["xla"]), ("mixed_float16", True))
        self.assertGreater(len(report["cards"]), 10)
        for card in report["cards"]:
            self.assertEqual(card["slot_bytes"], 2 * 4 * model.count_params())
        inner = next(layer for layer in report["layers"] if layer["name"].endswith("/inner"))
        self.assertEqual(inner["parameters"], 257 * 256)

    def test_an_hdf5_file_has_its_optimizer(self):
        result = graphplace.memory(self.folder / self.save(mlp(), "model.h5"), train=True, batch=8)
        self.assertEqual(result.devices[0].variables.slots, 2 * 4 * result.parameters)

    def test_an_uncompiled_hdf5_file_of_any_name(self):
        os.rename(self.folder / self.save(mlp(optimizer=None), "model.h5"), self.folder / "model")
        flags = {"train": True, "optimizer": "adam", "loss": LABELS, "batch": 8}
        result = graphplace.memory(self.folder / "model", **flags)
        self.assertEqual(result.xla, KERAS_3)
        direct = graphplace.memory(mlp(optimizer=None), **flags)
        self.assertEqual(result.devices[0].peak_bytes, direct.devices[0].peak_bytes)

    def test_no_graph_is_written_over_a_keras_file(self):
        before = (self.folder / self.save(mlp(), "model.keras")).read_bytes()
        with self.assertRaisesRegex(graphplace.Error, "no Keras file"):
            graphplace.export(mlp(), self.folder / "model.keras")
        graphplace.export(mlp(), self.folder / "step.pb")
        self.assertIn("no Keras file", self.refusal("place", "step.pb", "-o", "model.keras"))
        self.assertEqual((self.folder / "model.keras").read_bytes(), before)

    def test_an_optimizer_needs_training_and_a_keras_file(self):
        self.save(mlp(), "model.keras")
        graphplace.export(mlp(), self.folder / "train.pb", train=True)
        self.assertIn("add --train", self.refusal("memory", "model.keras", "--optimizer", "sgd"))
        for line in (["memory", "train.pb"], ["diff", "train.pb", "train.pb"]):
            self.assertIn("only a Keras file", self.refusal(*line, "--train", "--loss", "mse"))
        self.write("graphplace.toml", 'train = true\noptimizer = "sgd"')
        self.assertEqual(self.report("memory", "train.pb")["model"]["optimizer"], "Adam")
        report = self.report("memory", "model.keras", "--train=false")
        self.assertEqual(report["model"]["step"], "predict")

    @only_keras_3
    def test_a_file_keeps_its_policy_and_its_choice_of_xla(self):
        keras.mixed_precision.set_global_policy("mixed_float16")
        self.addCleanup(keras.mixed_precision.set_global_policy, "float32")
        self.save(mlp(), "model.keras")
        self.run_program("convert", "model.keras", "train.pb", "--train")
        report = self.report("memory", "train.pb", "--batch", 8)
        self.assertEqual((report["model"]["precision"], report["xla"]), ("mixed_float16", False))
        self.assertEqual([each["code"] for each in report["warnings"]], ["xla_off_in_file"])
        names = {each["name"] for each in self.report("variables", "train.pb")["variables"]}
        self.assertIn("optimizer/dynamic_scale", names)

    def test_a_diff_against_a_revision(self):
        git = ["git", "-C", self.folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        self.save(mlp(), "model.keras")
        for words in (["init"], ["add", "."], ["commit", "-m", "Model"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        self.save(mlp(layers.Dense(256, name="more")), "model.keras")
        report = self.report("diff", "HEAD:model.keras", "model.keras", "--batch", 8, status=1)
        self.assertEqual([layer["name"] for layer in report["layers_added"]], ["more"])

    def test_a_file_that_holds_code_is_refused(self):
        marker = str(self.folder / "ran")
        model = mlp(layers.Lambda(lambda x, path=marker: open(path, "w").close() or x, (256,)))
        for name in ("model.h5", "model.keras"):
            self.save(model, name)
            (self.folder / "ran").unlink(missing_ok=True)
            self.assertRegex(self.refusal("memory", name), "holds code.*the Lambda layer")
            self.assertNotIn("ran", self.files())

    def test_a_function_that_is_not_for_models_is_refused(self):
        call = {"class_name": "function", "module": "keras.utils", "config": "get_file"}
        with zipfile.ZipFile(self.folder / "model.keras", "w") as archive:
            archive.writestr(
                "config.json", json.dumps({"class_name": "Dense", "config": {"a": call}})
            )
        self.assertIn("a call of keras.utils.get_file", self.refusal("memory", "model.keras"))

    def test_files_that_hold_no_model(self):
        mlp().save_weights(str(self.folder / "model.weights.h5"))
        self.assertIn(
            "holds weights, and no Keras model", self.refusal("memory", "model.weights.h5")
        )
        for name in ("model.keras", "model.h5"):
            self.write(name, (self.folder / self.save(mlp(), name)).read_bytes()[:5000])
            self.assertIn(f"{name}: this Keras file is damaged", self.refusal("memory", name))

"""The Python package on models and functions in memory, under Keras 3 or Keras 2."""

import os
import random
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/cli"), str(ROOT / "cli/python")]
os.environ.setdefault("GRAPHPLACE", str(ROOT / "build/graphplace"))

import graphplace  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from harness import CommandTest  # noqa: E402

keras = tf.keras
layers = keras.layers
KERAS_3 = hasattr(keras, "ops")
only_keras_3 = unittest.skipUnless(KERAS_3, "needs Keras 3")
LABELS = "sparse_categorical_crossentropy"


def mlp(*middle, optimizer="adam", **settings):
    hidden = layers.Dense(256, activation="relu", name="hidden")
    head = layers.Dense(10, activation="softmax", name="head")
    model = keras.Sequential([keras.Input((64,), name="x"), hidden, *middle, head], name="mlp")
    if optimizer:
        model.compile(optimizer, LABELS, **settings)
    return model


def recurrent(layer):
    inputs = keras.Input((20,), dtype="int32", name="tokens")
    model = keras.Model(inputs, layers.Dense(2)(layer(layers.Embedding(50, 8)(inputs))))
    model.compile("adam", "mse")
    return model


def ops(model, **flags):
    return {each.op for each in graphplace.inspect(model, all=True, **flags).ops}


def by_name(result):
    return {layer.name: layer for layer in result.layers}


def codes(result):
    return [warning.code for warning in result.warnings]


class Scale(layers.Layer):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.inner = layers.Dense(256, name="inner")

    def call(self, x):
        return self.inner(x) * 2


class Subclassed(keras.Model):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.first = layers.Dense(128, name="first")
        self.last = layers.Dense(3, name="last")

    def call(self, x):
        return self.last(self.first(x))


class Steps(CommandTest):
    def test_training_counts_the_weights_and_the_optimizers_state(self):
        model = mlp(layers.BatchNormalization(name="norm"), metrics=["accuracy"])
        result = graphplace.memory(model, batch=64, gpu="t4", train=True)
        self.assertEqual((result.verdict, result.ok, codes(result)), ("fits", True, []))
        self.assertEqual(result.parameters, model.count_params())
        self.assertEqual(result.trainable_parameters, model.count_params() - 2 * 256)
        gpu = result.devices[0]
        self.assertTrue(gpu.device.endswith("GPU:0"))
        self.assertEqual(gpu.variables.slots, 2 * 4 * result.trainable_parameters)
        self.assertAlmostEqual(gpu.variables.weights, 4 * result.parameters, delta=64)
        for layer in model.layers:
            self.assertEqual(by_name(result)[layer.name].parameters, layer.count_params())
        # Forward, and the gradients of the kernel and of the input.
        self.assertEqual(by_name(result)["head"].flops, 3 * 2 * 64 * 256 * 10)
        held = sum(layer.activation_bytes for layer in result.layers)
        self.assertEqual(held, sum(each.activation_peak_bytes for each in result.devices))

    def test_without_train_it_is_the_step_of_predict(self):
        result = graphplace.memory(mlp(optimizer=None), batch=64, gpu="t4")
        self.assertEqual((result.model.step, result.devices[0].variables.slots), ("predict", 0))
        self.assertEqual(codes(result), ["no_training"])

    def test_a_precision_is_refused_where_the_rebuilt_model_differs(self):
        model = Subclassed()
        model.last = layers.Dense(5000, name="last")
        model(np.zeros((2, 16), "float32"))
        with self.assertRaisesRegex(graphplace.Error, "other trainable weights"):
            graphplace.memory(model, batch=8, precision="mixed_float16")

    def test_an_uncompiled_model_takes_an_optimizer_and_a_loss(self):
        model = mlp(optimizer=None)
        with self.assertRaisesRegex(graphplace.Error, "not compiled(.|\n)*optimizer= and loss="):
            graphplace.memory(model, batch=8, train=True)
        optimizer = keras.optimizers.SGD(momentum=0.9)
        result = graphplace.memory(model, batch=8, train=True, optimizer=optimizer, loss=LABELS)
        self.assertEqual(result.devices[0].variables.slots, 4 * model.count_params())
        self.assertIsNone(getattr(model, "optimizer", None))

    def test_what_cannot_train_says_why(self):
        with self.assertRaisesRegex(graphplace.Error, "add train=True"):
            graphplace.memory(mlp(), optimizer="sgd")
        frozen = mlp(optimizer=None)
        frozen.trainable = False
        with self.assertRaisesRegex(graphplace.Error, "no trainable weights"):
            graphplace.memory(frozen, train=True, optimizer="sgd", loss=LABELS)

    def test_tied_weights_belong_to_the_layer_that_made_them(self):
        class Tied(layers.Layer):
            def __init__(self, table):
                super().__init__(name="tied")
                self.table = table

            def call(self, x):
                return tf.matmul(x, self.table.embeddings, transpose_b=True)

        inputs, table = keras.Input((4,), dtype="int32"), layers.Embedding(50, 8, name="table")
        model = keras.Model(inputs, Tied(table)(table(inputs)))
        found = by_name(graphplace.memory(model, batch=2))
        self.assertEqual((found["table"].parameters, found["tied"].parameters), (400, 0))

    def test_another_policy_reaches_inner_layers_and_scales_the_loss(self):
        model = mlp(Scale(name="scale"), layers.Lambda(lambda x: tf.nn.relu(x)))
        flags = {"train": True, "batch": 8, "precision": "mixed_float16"}
        tensors = {each.name: each.dtype for each in graphplace.shapes(model, **flags).tensors}
        self.assertEqual(tensors["hidden/MatMul:0"], "float16")
        self.assertEqual(tensors["scale/inner/MatMul:0"], "float16")
        self.assertIn("IsFinite", ops(model, **flags))
        result = graphplace.memory(model, **flags)
        self.assertEqual(result.devices[0].variables.slots, 2 * 4 * model.count_params())
        self.assertEqual(keras.mixed_precision.global_policy().name, "float32")
        plain = graphplace.memory(model, train=True, batch=8)
        self.assertEqual(set(by_name(result)) - {""}, set(by_name(plain)) - {""})

    def test_another_policy_keeps_frozen_layers_frozen(self):
        scale = Scale()
        scale.inner.trainable = False
        model = mlp(scale)
        result = graphplace.memory(model, train=True, batch=8, precision="mixed_bfloat16")
        self.assertEqual(result.parameters - result.trainable_parameters, 257 * 256)

    def test_a_model_with_only_a_train_step_and_two_optimizers(self):
        class Pair(keras.Model):
            def __init__(self):
                super().__init__()
                self.parts = [mlp(optimizer=None), layers.Dense(4, name="critic")]
                self.own = [keras.optimizers.Adam(), keras.optimizers.SGD(momentum=0.9)]

            def train_step(self, x):
                for part, optimizer in zip(self.parts, self.own, strict=True):
                    with tf.GradientTape() as tape:
                        loss = tf.reduce_mean(part(x) ** 2)
                    weights = part.trainable_weights
                    optimizer.apply_gradients(
                        zip(tape.gradient(loss, weights), weights, strict=True)
                    )
                return {"loss": loss}

        model = Pair()
        model.compile()
        result = graphplace.memory(model, train=True, batch=8, example=np.zeros((1, 64)))
        slots = 2 * model.parts[0].count_params() + 65 * 4
        self.assertEqual(result.devices[0].variables.slots, 4 * slots)
        self.assertFalse(model.parts[1].built)

    def test_what_is_no_model(self):
        with self.assertRaisesRegex(graphplace.Error, "a Dense is no graph"):
            graphplace.memory(layers.Dense(1))


class AsOnAGpu(CommandTest):
    @only_keras_3
    def test_xla_is_what_fit_would_choose(self):
        for settings, xla in (({}, True), ({"jit_compile": False}, False)):
            model = mlp(**settings)
            result = graphplace.memory(model, train=True, batch=8)
            self.assertEqual((result.xla, codes(result)), (xla, []))
            self.assertEqual(graphplace.memory(model, train=True, xla=not xla).xla, not xla)

    def test_a_keyword_replaces_the_choice_of_a_config_file(self):
        self.write("flags.toml", "xla = true")
        flags = {"train": True, "batch": 8, "config": self.folder / "flags.toml"}
        self.assertTrue(graphplace.memory(mlp(jit_compile=False), **flags).xla)
        self.assertFalse(graphplace.memory(mlp(), xla=False, **flags).xla)

    @only_keras_3
    def test_a_model_that_was_compiled_unseen_says_what_it_assumes(self):
        model = mlp()
        graphplace._compile_watch._given.clear()
        result = graphplace.memory(model, train=True, batch=8)
        self.assertEqual((result.xla, codes(result)), (True, ["xla_assumed"]))

    def test_recurrent_layers_are_cudnns(self):
        for layer in (layers.LSTM(8), layers.Bidirectional(layers.GRU(8))):
            model = recurrent(layer)
            self.assertTrue(any("CudnnRNN" in op for op in ops(model, train=True)))
            result = graphplace.memory(model, train=True, batch=8, gpu="t4")
            self.assertEqual((result.xla, result.verdict), (False, "fits"))
            # It still runs here.
            model.fit(np.zeros((2, 20)), np.zeros((2, 2)), verbose=0)
        plain = recurrent(layers.LSTM(8, activation="relu"))
        self.assertFalse(any("CudnnRNN" in op for op in ops(plain, train=True)))
        self.assertEqual(graphplace.memory(plain, train=True, batch=8).xla, KERAS_3)


class Unchanged(CommandTest):
    def test_it_trains_as_if_it_had_not_been_traced(self):
        class Traced(Subclassed):
            @tf.function
            def train_step(self, data):
                return super().train_step(data)

        def losses(make, traces):
            keras.utils.set_random_seed(1)
            model = make()
            x, y = np.ones((4, 64), "float32"), np.ones((4, 1), "float32")
            model(x)
            model.compile("adam", "mse", metrics=["mae"])
            before = random.getstate(), set(vars(model)), len(model.variables)
            for precision in (None, "mixed_float16") if traces else ():
                graphplace.memory(model, train=True, batch=2, precision=precision)
            self.assertEqual((random.getstate(), set(vars(model)), len(model.variables)), before)
            self.assertFalse(
                model.optimizer.built if KERAS_3 else hasattr(model.optimizer, "_built")
            )
            return model.fit(x, y, epochs=3, verbose=0).history

        for make in (Traced, lambda: mlp(layers.Dropout(0.5), layers.BatchNormalization())):
            self.assertEqual(losses(make, True), losses(make, False))

    def test_a_model_that_was_never_called_gets_the_same_weights(self):
        def first_kernel(traces):
            keras.utils.set_random_seed(1)
            model, x = Subclassed(), np.ones((1, 4), "float32")
            if traces:
                graphplace.memory(model, batch=1, example=x)
            model(x)
            return model.get_weights()[0].tolist()

        self.assertEqual(first_kernel(True), first_kernel(False))

    def test_a_step_that_fails_leaves_no_mark(self):
        model = mlp(optimizer=None)
        model.compile("adam", "mse")
        with self.assertRaisesRegex(graphplace.Error, "cannot be traced"):
            graphplace.memory(model, train=True, example=(np.zeros((1, 64)), np.zeros((1, 3))))
        self.assertNotIn("call", vars(model.layers[0]))
        self.assertEqual(tf.config.list_physical_devices("GPU"), [])


EXPORT = """
import sys, graphplace, numpy as np, tensorflow as tf
layers = tf.keras.layers
for _ in range(int(sys.argv[2])):
    tf.function(lambda: tf.constant(1) + 1)()
normal = layers.Normalization(mean=np.random.rand(512), variance=np.random.rand(512))
body = [normal, layers.Dense(2048), layers.Dropout(0.1), layers.LSTM(8), layers.Dense(2)]
model = tf.keras.Sequential([tf.keras.Input((4, 512)), *body])
model.compile("adam", "mse")
graphplace.export(model, sys.argv[1], train=True, precision="mixed_float16")
"""


class Export(CommandTest):
    def test_the_file_has_no_weights_and_is_the_same_from_run_to_run(self):
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "cli/python")}
        runs = [
            subprocess.Popen(
                [sys.executable, "-B", "-c", EXPORT, self.folder / name, name], env=environment
            )
            for name in "09"
        ]
        self.assertEqual([run.wait() for run in runs], [0, 0])
        first, second = ((self.folder / name).read_bytes() for name in "09")
        self.assertTrue(first == second)
        self.assertLess(len(first), 512 * 2048)
        self.assertEqual(self.report("memory", "0", "--gpu", "t4", "--batch", 8)["verdict"], "fits")

    def test_the_file_gives_the_models_answer(self):
        model, path = mlp(), self.folder / "train.pbtxt"
        graphplace.export(model, path, train=True)
        flags = {"batch": 8, "gpu": "t4"}
        direct = graphplace.memory(model, train=True, **flags)
        self.assertEqual(graphplace.memory(path, **flags).devices, direct.devices)
        self.assertTrue(graphplace.check(path, fail_on="warning", **flags))

    def test_a_diff_names_the_layer_that_was_added(self):
        result = graphplace.diff(mlp(), mlp(layers.Dense(256, name="more")), train=True, batch=8)
        self.assertEqual([layer.name for layer in result.layers_added], ["more"])
        self.assertEqual(result.new.parameters - result.old.parameters, 257 * 256)
        self.assertTrue(graphplace.diff(None, mlp(), train=True, batch=8))

    def test_a_diff_of_fit_with_predict_is_refused(self):
        graphplace.export(mlp(), self.folder / "train.pb", train=True)
        with self.assertRaisesRegex(graphplace.Error, "step of predict, and the old side"):
            graphplace.diff(self.folder / "train.pb", mlp(), batch=8)

"""A tf.function of the user's, under Keras 3 or Keras 2."""

import functools
import types

from test_package import CommandTest, by_name, graphplace, keras, layers, mlp, np, ops, tf

# Only its name is that of an attribute below.
model = layers.Dense(1000)
model.build((None, 1000))


def descend(model, optimizer, x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x))
    weights = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))


class Functions(CommandTest):
    def test_a_function(self):
        model, optimizer = mlp(optimizer=None), keras.optimizers.Adam()

        @tf.function(jit_compile=True)
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(model(x))
            weights = model.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

        with self.assertRaisesRegex(graphplace.Error, "input_signature"):
            graphplace.memory(step)
        for example in (np.zeros((3, 64), "float32"), None):
            result = graphplace.memory(step, batch=32, example=example, train=True)
            self.assertTrue(result.xla)
            self.assertEqual(by_name(result)["hidden"].slot_bytes, 2 * 4 * 65 * 256)
            self.assertEqual(by_name(result)["hidden"].flops, 2 * 2 * 32 * 64 * 256)
            step(tf.zeros((3, 64)))
        self.assertEqual(int(optimizer.iterations.numpy()), 2)

    def test_the_model_and_the_optimizer_are_found_wherever_they_are_held(self):
        class Base:
            @tf.function
            def step(self, x):
                descend(self.model, self.optimizer, x)

        class Trainer(Base):
            def __init__(self, *parts):
                self.model, self.optimizer = parts

        def in_an_object(*parts):
            kept.append(Trainer(*parts))
            return kept[-1].step

        def in_a_namespace(net, optimizer):
            held = types.SimpleNamespace(model=net, inner=types.SimpleNamespace(rule=optimizer))
            return tf.function(lambda x: descend(held.model, held.inner.rule, x))

        def in_a_partial(*parts):
            return tf.function(functools.partial(descend, *parts))

        kept, x = [], np.zeros((3, 64), "float32")
        for make in (in_an_object, in_a_namespace, in_a_partial):
            with self.subTest(make.__name__):
                net, optimizer = mlp(optimizer=None), keras.optimizers.Adam()
                step, before = make(net, optimizer), len(optimizer.variables)
                result = graphplace.memory(step, batch=32, example=x, train=True)
                self.assertEqual(result.parameters, net.count_params())
                self.assertEqual(by_name(result)["hidden"].slot_bytes, 2 * 4 * 65 * 256)
                self.assertEqual(len(optimizer.variables), before)
                step(x)
                self.assertEqual(int(optimizer.iterations.numpy()), 1)

    def test_an_inner_function_neither_lends_nor_keeps_a_trace(self):
        net, x = keras.Sequential([keras.Input((10, 8)), layers.LSTM(16)]), tf.zeros((2, 10, 8))
        forward = tf.function(net, input_signature=[tf.TensorSpec((None, 10, 8))])
        for _ in range(2):
            step = tf.function(lambda x: tf.reduce_mean(forward(x)))
            self.assertTrue(any("CudnnRNN" in op for op in ops(step, example=x)))
            self.assertEqual(step(x).shape, ())

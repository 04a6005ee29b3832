"""The inputs and targets that a trace gives a model, under Keras 3 or Keras 2."""

from test_package import (
    LABELS,
    CommandTest,
    Subclassed,
    codes,
    graphplace,
    keras,
    layers,
    mlp,
    np,
    tf,
)


class Inputs(CommandTest):
    def test_the_batch_stays_open(self):
        model = mlp()
        largest = graphplace.memory(model, gpu="t4", train=True, max_batch=True).max_batch
        self.assertTrue(graphplace.memory(model, gpu="t4", train=True, batch=largest))
        self.assertFalse(graphplace.memory(model, gpu="t4", train=True, batch=2 * largest))

    def test_the_batch_is_opened_where_an_input_fixes_it(self):
        def peak(size):
            inputs = keras.Input((64,), batch_size=size, name="x")
            model = keras.Model(inputs, layers.Dense(256)(inputs))
            model.compile("sgd", "mse")
            return graphplace.memory(model, batch=4096, train=True).devices[0].peak_bytes

        self.assertEqual(peak(8), peak(None))

    def test_targets_follow_from_the_losses(self):
        def own_loss(labels, logits):
            return keras.losses.sparse_categorical_crossentropy(labels, logits, from_logits=True)

        inputs = {"a": keras.Input((4,), name="a"), "b": keras.Input((6,), name="b")}
        both = layers.Concatenate()([inputs["a"], inputs["b"]])
        outputs = [layers.Dense(5, name="kind")(both), layers.Dense(2, name="box")(both)]
        model = keras.Model(inputs, outputs)
        for loss in ([LABELS, "mse"], {"kind": own_loss, "box": "mse"}):
            model.compile("sgd", loss)
            fed = {each.name: each.shape for each in graphplace.inspect(model, train=True).inputs}
            self.assertEqual(fed["a"], [None, 4])
            self.assertEqual((fed["kind_target"], fed["box_target"]), ([None], [None, 2]))

    def test_an_open_length_is_given_once(self):
        inputs = keras.Input((None,), dtype="int32", name="tokens")
        model = keras.Model(inputs, layers.Dense(50)(layers.Embedding(50, 8)(inputs)))
        model.compile("adam", LABELS)
        flags = {"train": True, "batch": 4, "gpu": "t4"}
        result = graphplace.memory(model, **flags)
        self.assertEqual(result.verdict, "unknown")
        self.assertIn("--input tokens=", result.errors[0].fix)
        self.assertTrue(graphplace.memory(model, input={"tokens": (None, 32)}, **flags))

    def test_a_model_that_was_never_called_takes_an_example(self):
        model = Subclassed()
        model.compile("adam", "mse")
        with self.assertRaisesRegex(graphplace.Error, "never been called"):
            graphplace.memory(model, train=True)
        x, y = np.zeros((5, 7)), np.zeros((5, 3))
        for example in (x, (x, y), tf.data.Dataset.from_tensor_slices((x, y)).batch(2)):
            result = graphplace.memory(model, train=True, batch=100, example=example)
            self.assertEqual(result.parameters, 8 * 128 + 129 * 3)
        self.assertFalse(model.built)
        model(x)
        self.assertEqual(graphplace.memory(model, batch=1).parameters, model.count_params())

    def test_text_and_a_list_of_inputs(self):
        words, numbers = keras.Input((1,), dtype="string"), keras.Input((4,))
        vectors = layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=4)
        joined = layers.Add()([layers.Embedding(9, 4)(vectors(words)), numbers])
        result = graphplace.memory(keras.Model([words, numbers], joined), batch=8, gpu="t4")
        self.assertEqual(result.parameters, 36)
        self.assertEqual(result.steps[0].name, "predict")

    def test_a_stateful_layer_keeps_its_batch(self):
        inputs = keras.Input((50, 8), batch_size=4, name="x")
        model = keras.Model(inputs, layers.LSTM(64, stateful=True)(inputs))
        model.compile("adam", "mse")
        flags = {"train": True, "gpu": "t4"}
        self.assertEqual(graphplace.memory(model, **flags).verdict, "fits")
        self.assertIn("batch_unused", codes(graphplace.memory(model, batch=4096, **flags)))
        with self.assertRaisesRegex(graphplace.Error, "batch of .* is fixed"):
            graphplace.memory(model, max_batch=True, **flags)

    def test_the_sizes_of_a_first_call_give_way(self):
        def called_on(length):
            model = Subclassed()
            model(np.zeros((1, length, 16), "float32"))
            model.compile("adam", "mse")
            return model

        flags = {"train": True, "batch": 32}
        real = graphplace.memory(called_on(500), **flags)
        self.assertEqual(codes(real), ["input_assumed"])
        self.assertIn("input=Bx500x16", real.warnings[0].message)
        for name in ("input", "any_name"):
            given = graphplace.memory(called_on(2), input={name: (None, 500, 16)}, **flags)
            self.assertEqual(given.devices[0].peak_bytes, real.devices[0].peak_bytes)
            self.assertEqual(codes(given), [])

"""The inputs and targets that a trace gives a model, under Keras 3 or Keras 2."""

from test_package import (
    KERAS_3,
    LABELS,
    CommandTest,
    Subclassed,
    codes,
    graphplace,
    keras,
    layers,
    mlp,
    np,
    only_keras_3,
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
        with self.assertRaisesRegex(graphplace.Error, "recorded no call"):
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

    def test_a_sequential_without_an_input_has_only_its_first_call(self):
        def called_on(length):
            model = keras.Sequential([layers.Dense(8), layers.Dense(500)])
            model(np.ones((1, length, 2), "float32"))
            model.compile("adam", LABELS)
            return model

        # Keras 2's copy of such a model takes no other size.
        for precision in (None, "mixed_float16") if KERAS_3 else (None,):
            flags = {"train": True, "batch": 32, "precision": precision}
            real = graphplace.memory(called_on(100), **flags)
            given = graphplace.memory(called_on(4), input={"x": (None, 100, 2)}, **flags)
            self.assertEqual((codes(real), codes(given)), (["input_assumed"], []))
            self.assertEqual(given.devices[0].peak_bytes, real.devices[0].peak_bytes)
        self.assertIn("input_assumed", codes(graphplace.diff(mlp(), called_on(4), batch=2)))

    def test_a_stateful_layer_in_a_subclassed_model(self):
        model = Subclassed()
        model.first = layers.LSTM(8, stateful=True)
        self.assertEqual(graphplace.memory(model, input={"x": (4, 20, 8)}).parameters, 571)
        model(np.zeros((4, 20, 8), "float32"))
        with self.assertRaisesRegex(graphplace.Error, r"takes \[4, 20, 8\]"):
            graphplace.memory(model, input={"x": (None, 20, 8)}, batch=4096)

    def test_a_batch_in_a_shape_reaches_the_targets(self):
        flags = {"train": True, "gpu": "t4"}
        fixed = graphplace.memory(mlp(), input={"x": (16, 64)}, **flags)
        self.assertEqual(fixed.verdict, "fits")
        fed = graphplace.inspect(mlp(), input={"x": (16, 64)}, train=True).inputs
        self.assertEqual({each.name: each.shape for each in fed}, {"x": [16, 64], "target": [16]})

    def test_a_dictionary_s_inputs_have_its_keys(self):
        class Pair(Subclassed):
            def call(self, x):
                return self.first(x["a"]), self.last(x["b"])

        model = Pair()
        model({key: np.zeros((1, 2, 4), "float32") for key in "ab"})
        result = graphplace.memory(model, batch=8, input={"b": (None, 50, 4)})
        self.assertEqual(result.layers[-1].flops, 2 * 8 * 50 * 4 * 3)
        self.assertIn("for a=Bx2x4, which", result.warnings[0].message)

    def test_a_shape_for_a_second_argument_is_refused(self):
        class Two(Subclassed):
            def call(self, x, context=None):
                return self.first(x) if context is None else self.last(context)

        model, x = Two(), np.zeros((1, 4), "float32")
        model(x, context=x)
        with self.assertRaisesRegex(graphplace.Error, "only its first argument"):
            graphplace.memory(model, batch=8, input={"context": (None, 4)})

    @only_keras_3
    def test_a_model_that_was_built_without_weights_takes_a_precision(self):
        model = Subclassed()
        model.build((None, 7))
        result = graphplace.memory(model, batch=8, precision="mixed_float16")
        self.assertEqual(result.parameters, 8 * 128 + 129 * 3)

"""Work beside the main step, input pipelines and broken SavedModels, as TensorFlow builds them."""

import contextlib

import numpy as np
import tensorflow as tf
from support import CommandTest

v1 = tf.compat.v1
MIB = 1 << 20
ON_CPU = ["--gpus", 0, "--soft"]


def loss_of(x, width=8):
    with v1.variable_scope("model", reuse=v1.AUTO_REUSE):
        weights = v1.get_variable("w", [x.shape[1], width])
    return tf.reduce_sum(tf.tanh(x @ weights))


class GraphTest(CommandTest):
    @contextlib.contextmanager
    def graph(self):
        with tf.Graph().as_default() as graph:
            yield graph
            v1.train.export_meta_graph(str(self.folder / "g.meta"))

    def memory(self, *flags, status=0):
        return self.report("memory", "g.meta", *ON_CPU, *flags, status=status)

    def peaks(self, *flags):
        return {
            step["name"]: step["devices"][0]["peak_bytes"] for step in self.memory(*flags)["steps"]
        }

    def shapes(self, *flags):
        report = self.report("shapes", "g.meta", *flags)
        return {each["name"]: each.get("at_most", each["shape"]) for each in report["tensors"]}


class Steps(GraphTest):
    def test_accumulation_is_the_main_step(self):
        with self.graph():
            loss = loss_of(v1.placeholder(tf.float32, [None, 256]), 256)
            (weights,) = v1.trainable_variables()
            total = v1.Variable(tf.zeros([256, 256]), trainable=False)
            tf.group(total.assign_add(tf.gradients(loss, weights)[0]), name="accumulate")
            v1.train.GradientDescentOptimizer(1).apply_gradients([(total, weights)], name="apply")
        peaks = self.peaks("--batch", 4096)
        self.assertEqual(list(peaks)[:2], ["accumulate", "apply"])
        self.assertGreater(peaks["accumulate"], 8 * MIB)

    def test_towers_and_fetched_gradients_are_steps_and_dead_ends_are_not(self):
        with self.graph():
            x = v1.placeholder(tf.float32, [4, 256])
            v1.train.GradientDescentOptimizer(1).minimize(
                loss_of(x / tf.reduce_sum(x)), name="train"
            )
            tf.identity(loss_of(v1.placeholder(tf.float32, [8192, 256])), "evaluate")
            large = v1.placeholder(tf.float32, [4096, 256])
            tf.gradients(loss_of(large), large, name="saliency")
            tf.shape(x)[0] * 2
            v1.global_variables_initializer()
        peaks = self.peaks()
        self.assertEqual(
            [name.split("/")[0] for name in peaks],
            ["train", "saliency", "Sum_1", "evaluate", "init"],
        )
        self.assertGreater(peaks["evaluate"], 8 * MIB)

    def test_gradients_count_in_a_scope_of_that_name_and_beside_a_summary(self):
        def accumulated(gradients, weights):
            total = v1.Variable(tf.zeros(weights[0].shape), trainable=False)
            with tf.name_scope("gradients/"):
                tf.group(total.assign_add(gradients[0]))
            return [total, gradients[1]]

        def fetched(gradients, weights):
            v1.summary.scalar("norm", tf.norm(gradients[1]))
            return [v1.placeholder(tf.float32, each.shape) for each in weights]

        for use in (accumulated, fetched):
            with self.subTest(use.__name__):
                with self.graph():
                    weights = [v1.get_variable("a", [1, 1024]), v1.get_variable("b", [])]
                    total = tf.reduce_sum(tf.gather(weights[0] * 2, tf.zeros(2048, "int32")) ** 2)
                    gradients = tf.gradients(total + weights[1], weights)
                    gradients[0] = gradients[0] if use is fetched else gradients[0] * 1
                    pairs = zip(use(gradients, weights), weights, strict=True)
                    v1.train.GradientDescentOptimizer(1).apply_gradients(pairs)
                fetches = [f"--fetch={n}" for s in self.memory()["steps"] for n in s["fetches"]]
                self.assertIn(gradients[0].name, self.shapes(*fetches))

    def test_a_queue_runner_counts_beside_the_step_once_for_each_thread(self):
        with self.graph():
            queue = tf.queue.FIFOQueue(2, tf.float32, [[]])
            enqueue = queue.enqueue(tf.reduce_sum(tf.random.uniform([MIB])), name="fill")
            v1.train.add_queue_runner(v1.train.QueueRunner(queue, [enqueue] * 3))
            tf.square(queue.dequeue(), name="out")
        self.assertEqual(self.peaks()["fill"] // MIB, 4)
        self.assertEqual(self.peaks("--fetch", "out")["out"] // MIB, 12)

    def test_gradients_by_hand_train_and_a_recurrent_state_does_not(self):
        for trains in (True, False):
            with self.graph():
                x = v1.placeholder(tf.float32, [4, 4])
                w = v1.Variable(tf.ones([4, 4]), collections=[])
                change = tf.transpose(x) @ (x @ w)
                w.assign(w - change if trains else tf.tanh(change))
            self.assertEqual(self.memory()["steps"][0]["trains"], trains)


class Sizes(GraphTest):
    def test_the_batch_reaches_a_default_unless_that_breaks_the_graph(self):
        with self.graph():
            v1.placeholder_with_default(tf.zeros([1, 7]), [None, 7], "x")
        self.assertEqual(self.shapes("--batch", 32)["x:0"], [32, 7])
        self.assertEqual(self.shapes()["x:0"], [1, 7])
        with self.graph():
            weights = v1.placeholder_with_default(tf.ones([7]), [None], "by_class")
            v1.placeholder(tf.float32, [None, 7]) * weights
        self.assertEqual(self.shapes("--batch", 32)["mul:0"], [32, 7])

    def test_a_smaller_batch_does_not_make_a_stated_one_fit(self):
        def from_dataset():
            data = tf.data.Dataset.range(1 << 20).map(lambda i: tf.zeros([256])).batch(1 << 16)
            return v1.data.make_initializable_iterator(data).get_next()

        def by_default():
            return v1.placeholder_with_default(tf.zeros([1 << 16, 256]), [None, 256])

        def rows():
            return tf.data.Dataset.from_tensors(tf.zeros([256])).repeat()

        def sized_by_default():
            data = rows().batch(v1.placeholder_with_default(np.int64(1 << 16), []))
            return v1.data.make_initializable_iterator(data).get_next()

        def from_queue():
            queue = tf.queue.FIFOQueue(1, tf.float32, [[256]])
            return queue.dequeue_many(v1.placeholder_with_default(1 << 16, []))

        for make in (from_dataset, by_default, sized_by_default, from_queue):
            with self.subTest(make.__name__):
                with self.graph():
                    tf.tile(make(), [1, 8], name="out")
                flags = ["--fetch", "out", "--batch", 8, "--budget"]
                report = self.memory(*flags, "256MiB", status=1)
                self.assertEqual(report["verdict"], "unknown")
                self.assertEqual([each["flag"] for each in report["unknowns"]], ["--batch 65536"])
                self.assertEqual(self.memory(*flags, "2GiB")["verdict"], "fits")

    def test_a_variable_counts_at_its_largest(self):
        with self.graph():
            small = v1.Variable([0.0], use_resource=False, name="v")
            v1.assign(small, tf.zeros([MIB]), validate_shape=False)
        self.assertEqual(self.memory()["steps"][0]["devices"][0]["variable_bytes"], 4 * MIB)

    def test_a_variable_that_keeps_growing_needs_a_flag(self):
        with self.graph():
            log = v1.Variable([0.0], use_resource=False, name="v")
            v1.assign(log, tf.concat([log, [1.0]], 0), validate_shape=False)
        report = self.memory("--budget", "1GiB", status=1)
        self.assertEqual([each["flag"] for each in report["unknowns"]], ["--assume v=N"])
        report = self.memory("--budget", "1GiB", "--assume", "v=1000")
        self.assertEqual(report["steps"][0]["devices"][0]["variable_bytes"], 4000)

    def test_a_loop_runs_as_often_as_in_tensorflow_whatever_its_stride(self):
        strides = {
            "by a choice": lambda i, stride: (i + tf.where(i < 10000, 100, 1), stride),
            "in a variable": lambda i, stride: (i + stride, tf.where(i < 10000, stride, 1)),
            "fixed": lambda i, stride: (i + stride, stride),
        }
        for name, advance in strides.items():
            with self.subTest(name), self.graph(), v1.Session() as session:

                def body(i, stride, rows, advance=advance):
                    return *advance(i, stride), rows + 1

                *_, rows = tf.while_loop(lambda i, *_: i < 12000, body, [0, 100, 0])
                real = session.run(tf.zeros([rows], name="out")).shape
            self.assertEqual(tuple(self.shapes()["out:0"]), real, name)

    def test_a_size_that_jumps_with_the_counter(self):
        def grow(iterations):
            def body(i, rows):
                return i + 1, tf.concat([rows, tf.zeros([tf.cast(i % 100 == 90, "int32")])], 0)

            shapes = [tf.TensorShape([]), tf.TensorShape([None])]
            _, rows = tf.while_loop(lambda i, _: i < iterations, body, [0, tf.zeros([0])], shapes)
            return tf.identity(rows, "out")

        with self.graph(), v1.Session() as session:
            real = session.run(grow(1000)).shape
        self.assertEqual(tuple(self.shapes()["out:0"]), real)

    def test_a_jump_after_the_iterations_that_are_followed_is_unknown(self):
        def body(i, total):
            rows = tf.cast(tf.equal(i, 50000), "int32") * MIB
            return i + 1, total + tf.reduce_sum(tf.ones([rows]))

        with self.graph():
            tf.while_loop(lambda i, _: i < 100000, body, [0, 0.0])
        self.assertNotEqual(self.memory("--budget", "1MiB", status=1)["verdict"], "fits")

    def test_the_gradient_of_a_deep_nest_keeps_a_tensor_for_each_iteration(self):
        def nest(depth, x):
            if depth == 0:
                return tf.tanh(x)
            return v1.while_loop(
                lambda i, _: i < 10, lambda i, a: (i + 1, nest(depth - 1, a)), [0, x]
            )[1]

        v1.disable_control_flow_v2()
        self.addCleanup(v1.enable_control_flow_v2)
        with self.graph():
            x = v1.placeholder(tf.float32, [250])
            tf.gradients(nest(8, x), x)
        (device,) = self.memory()["devices"]
        self.assertEqual(device["peak_bytes"] // 10**9, 100)
        self.assertIsNotNone(device["upper_bound_bytes"])

    def test_a_loop_that_ends_on_one_value(self):
        with self.graph():
            iterations = tf.while_loop(lambda i: tf.not_equal(i, 30000), lambda i: [i + 3], [0])
            tf.zeros(tf.nest.flatten(iterations), name="out")
        self.assertEqual(self.shapes()["out:0"], [30000])


class Pipelines(GraphTest):
    def datasets(self, make, *flags):
        with self.graph():
            element = v1.data.make_initializable_iterator(make()).get_next()
            tf.identity(tf.nest.flatten(element)[0], "out")
        (device,) = self.memory("--fetch", "out", *flags)["devices"]
        return device["resources"]["datasets"], device["upper_bound_bytes"]

    def test_rows_follow_the_functions(self):
        def rows():
            return tf.data.Dataset.range(256).map(lambda i: tf.fill([6, 2], i))

        pipelines = {
            "reshaped": lambda: rows().batch(8).map(lambda x: tf.reshape(x, [-1, 2])),
            "tiled": lambda: rows().batch(8).map(lambda x: tf.tile(x, [3, 1, 1]), 2).prefetch(1),
            "zipped": lambda: tf.data.Dataset.zip((rows().batch(8), rows().batch(8))),
            "rebatched": lambda: rows().batch(50).unbatch().batch(8),
            "windows": lambda: rows().batch(5).batch(8),
            "inside": lambda: tf.data.Dataset.range(2).flat_map(lambda _: rows().batch(8)),
            "scanned": lambda: rows().batch(8).scan(0, lambda n, x: (n, tf.concat([x, x], 0))),
        }
        for name, make in pipelines.items():
            with self.subTest(name):
                real = list(tf.nest.flatten(next(iter(make())))[0].shape)
                self.assertIsNotNone(self.datasets(make)[1])
                self.assertEqual(self.shapes()["out:0"], real)
                self.assertEqual(self.shapes("--batch", 8)["out:0"], real)
                self.assertEqual(self.shapes("--batch", 16)["out:0"][0], 2 * real[0])

    def test_what_functions_and_stages_hold(self):
        numbers = tf.data.Dataset.range

        def work(i):
            return tf.reduce_sum(tf.fill([MIB], tf.cast(i, tf.float32)))

        pipelines = {
            "map": (lambda: numbers(9).map(work), 4),
            "four at once": (lambda: numbers(9).map(work, 4), 16),
            "filter": (lambda: numbers(9).filter(lambda i: work(i) > 0), 4),
            "inner": (lambda: numbers(9).interleave(lambda _: numbers(9).map(work), 3), 12),
            "own element": (lambda: numbers(9).map(lambda i: tf.fill([MIB], i)).unbatch(), 8),
            "shuffled scalars": (lambda: numbers(1 << 30).shuffle(MIB), 204),
            "empty places": (lambda: numbers(9).shuffle(MIB), 24),
            "used thrice": (lambda: tf.data.Dataset.zip((numbers(1 << 30).shuffle(MIB),) * 3), 612),
            "late range": (lambda: numbers(1 << 30, (1 << 30) + 2 * MIB, 2).cache(), 204),
        }
        for name, (make, mebibytes) in pipelines.items():
            with self.subTest(name):
                known, bound = self.datasets(make)
                self.assertEqual((known // MIB, bound // MIB), (mebibytes, mebibytes))

    def test_a_cache_holds_all_rows_at_any_batch(self):
        def cached():
            return tf.data.Dataset.range(1 << 16).map(lambda i: tf.zeros([4096])).batch(16).cache()

        for batch in (16, 64):
            self.assertEqual(self.datasets(cached, "--batch", batch)[0] >> 26, 16)

    def test_padding_to_a_length_that_is_computed_has_no_bound(self):
        def padded(length):
            return lambda: tf.data.Dataset.from_tensors(tf.ones([4])).padded_batch(2, length())

        self.assertIsNotNone(self.datasets(padded(lambda: [100]))[1])
        self.assertEqual(self.shapes()["out:0"], [2, 100])
        self.assertIsNone(self.datasets(padded(lambda: v1.placeholder(tf.int64, [1])))[1])

    def test_a_function_of_unknown_sizes_has_no_bound(self):
        def images():
            return tf.data.Dataset.from_tensor_slices(["a.png"]).map(
                lambda path: tf.image.resize(tf.io.decode_png(tf.io.read_file(path), 3), [8, 8])
            )

        self.assertIsNone(self.datasets(images)[1])
        self.assertEqual(self.datasets(images, "--size", "IteratorV2=1MiB")[0], MIB)


class TracedFunctions(CommandTest):
    def held(self, function, *specs, add_shapes=True, status=0):
        graph = tf.function(function).get_concrete_function(*specs).graph
        self.write("f.pb", graph.as_graph_def(add_shapes=add_shapes).SerializeToString())
        flags = ["f.pb", "--gpus", 1, "--soft", "--batch", 8, "--budget", "GPU=8GiB"]
        report = self.report("memory", *flags, status=status)
        return report["verdict"], report["devices"][-1]["variable_bytes"]

    def test_a_loop_over_a_dataset_keeps_its_variables_on_the_gpu_and_hides_its_work(self):
        total = tf.Variable(tf.zeros([1024]))
        data = tf.data.Dataset.range(4)

        def add(count, _):
            total.assign_add(tf.ones([1024]))
            return count + 1

        self.assertEqual(self.held(lambda: data.reduce(0, add), status=1), ("unknown", 4096))

    def test_a_broadcast_does_not_make_a_variable_a_scalar(self):
        average = tf.Variable(tf.zeros([1024]))

        def decay(x):
            return average.assign(average * 0.99 + tf.reduce_mean(x))

        spec = tf.TensorSpec([None])
        self.assertEqual(self.held(decay, spec), ("fits", 4096))
        self.assertEqual(self.held(decay, spec, add_shapes=False, status=1)[0], "unknown")

    def test_a_table_that_is_only_looked_up_and_an_optimizer_that_records_the_cpu(self):
        if not tf.keras.__name__.startswith(("keras.api._v2", "tf_keras")):
            self.skipTest("needs Keras 2")
        for optimizer in (tf.keras.optimizers.Adagrad(), tf.keras.optimizers.legacy.Adagrad()):
            layers = [tf.keras.layers.Embedding(5000, 4), tf.keras.layers.Dense(4, use_bias=False)]
            model = tf.keras.Sequential(layers)
            model.compile(optimizer, "mse")
            model.train_step((tf.zeros([1], "int32"), tf.zeros([1, 4])))
            specs = tf.TensorSpec([None], "int32"), tf.TensorSpec([None, 4])
            verdict, held = self.held(lambda x, y, m=model: m.train_step((x, y)), *specs)
            self.assertEqual((verdict, held // 1000), ("fits", 160))


class Serving(CommandTest):
    def export(self, build, initializes_tables=False):
        """Gives the rules that fail it, and whether a request does."""
        path = str(self.folder / f"model_{len(self.files())}")
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.int64, [2], "x")
            y = tf.identity(build(x), "y")
            session.run(v1.global_variables_initializer())
            main_op = v1.tables_initializer() if initializes_tables else None
            v1.saved_model.simple_save(session, path, {"x": x}, {"y": y}, main_op)
        rules = self.report("check", path, *ON_CPU, "--fail-on", "never")["findings"]
        errors = [each["rule"] for each in rules if each["severity"] == "error"]
        with tf.Graph().as_default(), v1.Session() as session:
            v1.saved_model.load(session, ["serve"], path)
            try:
                session.run("y:0", {"x:0": [0, 1]})
            except tf.errors.OpError:
                return errors, True
        return errors, False

    def test_a_table(self):
        def look_up(x):
            entries = tf.lookup.KeyValueTensorInitializer([0], [5], tf.int64, tf.int64)
            return tf.lookup.StaticHashTable(entries, -1).lookup(x)

        self.assertEqual(self.export(look_up), (["table_not_initialized"], True))
        self.assertEqual(self.export(look_up, True), ([], False))

    def test_a_variable(self):
        for is_resource in (False, True):
            for collection, errors in (
                ("local_variables", ["variable_not_restored"]),
                ("variables", []),
            ):

                def add(x, is_resource=is_resource, collection=collection):
                    return x + v1.Variable(
                        np.int64(1), collections=[collection], use_resource=is_resource
                    )

                self.assertEqual(self.export(add), (errors, bool(errors)))

    def test_a_python_callback(self):
        errors, _ = self.export(lambda x: tf.numpy_function(np.negative, [x], tf.int64))
        self.assertEqual(errors, ["python_callback"])

    def test_what_a_dataset_s_function_runs(self):
        def mapped(x, function):
            return tf.data.Dataset.from_tensors(x).map(function).get_single_element()

        def look_up(x):
            entries = tf.lookup.KeyValueTensorInitializer([0], [5], tf.int64, tf.int64)
            return mapped(x, tf.lookup.StaticHashTable(entries, -1).lookup)

        def call_back(x):
            return mapped(x, lambda each: tf.numpy_function(np.negative, [each], tf.int64))

        self.assertEqual(self.export(look_up), (["table_not_initialized"], True))
        self.assertEqual(self.export(look_up, True), ([], False))
        self.assertEqual(self.export(call_back)[0], ["python_callback"])

    def test_a_variable_that_is_only_set_from_itself(self):
        def count(x):
            total = v1.Variable(np.int64(0), collections=["local_variables"], use_resource=True)
            return x + total.assign(total + 1)

        self.assertEqual(self.export(count), (["variable_not_restored"], True))

    def test_signatures_share_keys_and_never_a_step_name(self):
        module = tf.Module()
        module.weights = tf.Variable(tf.ones([3]))
        spec = tf.TensorSpec([None, None], name="ids")
        signatures = {
            name: tf.function(lambda ids: ids * module.weights[0]).get_concrete_function(spec)
            for name in ("save", "restore")
        }
        tf.saved_model.save(module, self.folder / "model", signatures)
        flags = ["model", "--gpus", 1, "--input", "ids=Bx128", "--gpu", "t4"]
        report = self.report("memory", *flags)
        names = [step["name"] for step in report["steps"]]
        self.assertEqual(names, ["restore", "save", "save (2)", "restore (2)"])
        self.assertGreater(report["cards"][0]["max_batch"], 0)

"""Small models, each with something that a naive tower loop gets wrong."""

import numpy
import tensorflow as tf
from deployed import random_feeds
from small_models import SmallModelTest, dense, flag, weights

v1 = tf.compat.v1
train = v1.train


def mean_loss(resource=False, batch=None):
    out, kernel = dense(batch, resource)
    return tf.reduce_mean(tf.square(out - 1)) + 0.3 * tf.nn.l2_loss(kernel)


def masked_loss():
    out, _ = dense()
    labels = v1.placeholder(tf.int32, [None], "labels")
    return v1.losses.sparse_softmax_cross_entropy(labels % 3, out, tf.cast(labels > 3, tf.float32))


def boolean_mask():
    out, _ = dense()
    return tf.reduce_sum(tf.square(tf.boolean_mask(out, out[:, 0] > -0.5)))


def nonlinear_in_the_batch():
    out, _ = dense()
    centred = out - tf.reduce_mean(out, 0)
    return tf.sqrt(tf.reduce_sum(centred**2)) + tf.reduce_max(out) + tf.reduce_logsumexp(out)


def embedding(resource=False, tied=False):
    table = weights("table", 10, 4, resource=resource)
    rows = tf.nn.embedding_lookup(table, v1.placeholder(tf.int32, [None, None], "ids"))
    loss = tf.reduce_mean(tf.square(rows - 1))
    if tied:
        logits = tf.matmul(tf.reshape(rows, [-1, 4]), table, transpose_b=True)
        loss += tf.reduce_mean(tf.sin(logits)) + 0.1 * tf.nn.l2_loss(table)
    return loss


def fixed_batch():
    out, _ = dense(batch=7)
    return tf.reduce_mean(tf.square(tf.reshape(out, [21, 1]) - 1))


def fixed_labels():
    return tf.reduce_mean(tf.square(dense()[0] - v1.placeholder(tf.float32, [7, 3], "labels")))


def branches():
    out, kernel = dense()
    other = weights("other", 3, 3)
    return tf.reduce_mean(tf.cond(flag(), lambda: tf.sin(out @ other), lambda: out * 2))


def loop():
    out, _ = dense()
    step = weights("step", 3, 3)
    _, state = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h @ step)), (0, out))
    return tf.reduce_mean(tf.square(state - 1))


def functional_loop():
    v1.enable_control_flow_v2()
    out, _ = dense(resource=True)
    step = weights("step", 3, 3, resource=True)
    _, state = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h @ step)), (0, out))
    return tf.reduce_mean(tf.square(state - 1))


def moments_in_the_loss():
    return tf.reduce_sum(tf.nn.moments(dense()[0], [0])[1])


def choice_by_batch_size():
    out, _ = dense()
    return tf.reduce_mean(tf.cond(tf.shape(out)[0] > 5, lambda: tf.sin(out), lambda: out * 2))


def stateless_noise():
    out, _ = dense()
    return tf.reduce_mean(tf.sin(out + tf.random.stateless_normal(tf.shape(out), [1, 2])))


def lookup_in_either_branch():
    table, ids = weights("table", 10, 4), v1.placeholder(tf.int32, [None], "ids")
    loss = lambda rows: tf.reduce_mean(tf.sin(tf.gather(table, rows)))  # noqa: E731
    return tf.cond(flag(False), lambda: loss(ids), lambda: loss([1, 2]))


def flattened(order):
    x, labels = v1.placeholder(tf.float32, [None, 5, 4]), v1.placeholder(tf.int32, [None, 5])
    logits = tf.reshape(tf.transpose(x, [*order, 2]), [-1, 4]) @ weights("kernel", 4, 10)
    labels = tf.reshape(tf.transpose(labels, order), [-1])
    return v1.losses.sparse_softmax_cross_entropy(labels, 2 * logits * tf.ones(tf.shape(logits)))


def lookups(ids, table):
    """Ways to a sparse gradient."""
    yield lambda: tf.gather(table(), ids())
    yield lambda: tf.gather(tf.concat([tf.zeros([1, 4]), table()], 0), ids())
    yield lambda: tf.gather_nd(table(), ids()[:, None])

    def in_a_loop():
        rows, chosen = table(), ids()
        start = (0, tf.zeros([tf.size(chosen), 4]))
        body = lambda i, h: (i + 1, tf.sin(h + tf.gather(rows, chosen)))  # noqa: E731
        return tf.while_loop(lambda i, _: i < 2, body, start)[1]

    yield in_a_loop


class Cloning(SmallModelTest):
    def test_the_step_equals_the_one_device_step(self):
        models = {
            "mean": mean_loss,
            "resource": lambda: mean_loss(resource=True),
            "masked": masked_loss,
            "boolean mask": boolean_mask,
            "nonlinear": nonlinear_in_the_batch,
            "sparse": embedding,
            "sparse resource": lambda: embedding(resource=True),
            "tied": lambda: embedding(tied=True),
            "fixed batch": fixed_batch,
            "fixed labels": fixed_labels,
            "cond": branches,
            "while": loop,
            "moments": moments_in_the_loss,
            "batch size": choice_by_batch_size,
            "stateless noise": stateless_noise,
            "lookup in either branch": lookup_in_either_branch,
            "flat by example": lambda: flattened([0, 1]),
            "flat by time": lambda: flattened([1, 0]),
            "functional while": functional_loop,
        }
        ways = (
            {"cache_variables": True},
            {"variables": "mirrored"},
            {"variables": "mirrored", "num_ps_tasks": 2},
        )
        for name, build in models.items():
            graph = self.export(build, train.AdamOptimizer(0.1, epsilon=0.1))
            for way in ways:
                with self.subTest(name, **way):
                    self.assert_same_steps(graph, 7, ["loss:0"], num_clones=3, **way)

    def test_shards_are_cloned_like_any_variable(self):
        plan = {"partition": [{"match": {"name": "table"}, "shards": 3}]}
        for build in (embedding, lambda: embedding(resource=True, tied=True)):
            graph = self.export(build, train.AdagradOptimizer(0.5))
            original = self.open(graph)
            deployed = self.open(self.deploy(graph, plan=plan, num_clones=2, num_ps_tasks=2))
            for step in range(3):
                feeds = random_feeds(original.graph, 5, step)
                losses = [each.run(["loss:0", "train"], feeds)[0] for each in (original, deployed)]
                self.assertAlmostEqual(*losses, 4)
            shards = [deployed.values()[f"table/part_{i}"] for i in range(3)]
            self.assert_close(
                {"all": numpy.concatenate(shards)}, {"all": original.values()["table"]}
            )

    def test_a_clone_may_be_left_without_examples(self):
        graph = self.export(mean_loss, train.MomentumOptimizer(0.1, 0.9))
        self.assert_same_steps(graph, 2, ["loss:0", "out:0"], num_clones=4)

    def test_sparse_gradients_stay_sparse_and_mirrors_stay_equal(self):
        graph = self.export(embedding, train.AdagradOptimizer(0.1))
        deployed, _ = self.assert_same_steps(graph, 5, num_clones=2, variables="mirrored")
        ops = [op.type for op in deployed.graph.get_operations()]
        self.assertEqual((ops.count("SparseApplyAdagrad"), ops.count("ApplyAdagrad")), (2, 0))
        mirrors = deployed.run(deployed.local_variables)
        self.assertEqual(sorted(mirrors), ["clone_1/table", "clone_1/table/Adagrad"])
        for name, value in mirrors.items():
            numpy.testing.assert_array_equal(value, deployed.values()[name[len("clone_1/") :]])

    def test_checkpoints_pass_both_ways(self):
        graph = self.export(mean_loss, train.MomentumOptimizer(0.1, 0.9))
        original = self.open(graph)
        deployed = self.open(self.deploy(graph, num_clones=2, variables="mirrored"))
        feeds = random_feeds(original.graph, 4, 0)
        for source, target in ((original, deployed), (deployed, original)):
            source.run("train", feeds)
            with source.graph.as_default():
                saved = source.saver.save(source.session, str(self.folder / "saved"))
            with target.graph.as_default():
                target.saver.restore(target.session, saved)
            numpy.testing.assert_equal(target.values(), source.values())

    def test_batch_norm_updates_and_summaries_are_the_first_clones(self):
        def build():
            out, _ = dense()
            mean, variance = tf.nn.moments(out, [0])
            moving = v1.get_variable("moving", initializer=tf.zeros([3]), trainable=False)
            tf.identity(moving.assign(mean), "update")
            v1.summary.histogram("seen", out)
            normal = tf.nn.batch_normalization(out, mean, variance, None, weights("scale", 3), 0.1)
            tf.identity(
                tf.gradients(tf.reduce_sum(tf.sin(normal)), v1.trainable_variables()[0])[0], "g"
            )

        graph = self.export(build)
        original, deployed = self.open(graph), self.open(self.deploy(graph, num_clones=2))
        x = numpy.random.RandomState(0).randn(8, 4)
        halves = [
            original.run(["update:0", "seen:0", "g:0"], {"x:0": half}) for half in (x[:4], x[4:])
        ]
        update, seen, gradient = deployed.run(["update:0", "seen:0", "g:0"], {"x:0": x})
        self.assertEqual(v1.Summary.FromString(seen).value[0].histo.num, 4 * 3)
        self.assert_close(
            {"update": update, "gradient": gradient},
            {"update": halves[0][0], "gradient": halves[0][2] + halves[1][2]},
        )

    def test_an_inference_graph_concatenates_its_outputs(self):
        def build():
            out, _ = dense()
            tf.argmax(out, 1, name="class")
            tf.reshape(tf.transpose(out), [-1], "by_column")
            tf.cumsum(out, name="running")
            tf.nn.top_k(out, 2, name="best")

        graph = self.export(build)
        original, deployed = self.open(graph), self.open(self.deploy(graph, num_clones=3))
        wanted = {name: name for name in ("out:0", "class:0", "by_column:0", "running:0", "best:1")}
        feeds = random_feeds(original.graph, 8, 0)
        self.assert_close(deployed.run(wanted, feeds), original.run(wanted, feeds))
        self.assertEqual(deployed.run("clone_2/out:0", feeds).shape, (2, 3))

    def test_each_clone_draws_its_own_batch_or_a_part_of_one(self):
        def drawing(batch, way):
            def ids():
                every = numpy.random.RandomState(0).randint(0, 10, [48])
                batches = v1.data.Dataset.from_tensor_slices(every).batch(batch, True)
                return v1.data.make_one_shot_iterator(batches).get_next()

            def build():
                rows = list(lookups(ids, lambda: weights("table", 10, 4)))[way]()
                tf.identity(v1.metrics.mean(rows)[1], "metric")
                kernel = weights("kernel", 4, 3)
                return tf.reduce_mean(tf.sin(rows @ kernel)) + 0.3 * tf.nn.l2_loss(kernel)

            return self.export(build, train.AdagradOptimizer(0.5), clips=False)

        def steps(loaded):
            loaded.run([each.initializer for each in loaded.local_variables.values()])
            first = loaded.run({"loss": "loss:0", "metric": "metric:0"})
            loaded.run("train")
            loaded.run("train")
            return first | loaded.values()

        for way, batch, inputs in [(0, 8, "split"), *((way, 4, "per_clone") for way in range(4))]:
            with self.subTest(way=way, inputs=inputs):
                expected = steps(self.open(drawing(8, way)))
                path = self.deploy(drawing(batch, way), num_clones=2, inputs=inputs)
                self.assert_close(steps(self.open(path)), expected)

    def test_an_update_from_unnamed_gradients_is_refused(self):
        def build():
            ids = v1.data.make_one_shot_iterator(v1.data.Dataset.range(8).batch(2)).get_next()
            table = weights("table", 10, 4, resource=True)
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.gather(table, ids))
            train.GradientDescentOptimizer(1).apply_gradients([(tape.gradient(loss, table), table)])

        plan = self.write("plan.json", {"deployment": {"num_clones": 2}})
        self.assert_refused("place", self.export(build), "--plan", plan, saying="did not name")

    def test_a_step_that_mixes_examples_is_refused(self):
        def kept(out):
            return tf.boolean_mask(out, out[:, 0] > 0)

        mixings = [
            ("Cumsum", lambda out: tf.cumsum(out)),
            ("MatMul", lambda out: tf.matmul(out, out, transpose_b=True)),
            ("StridedSlice", lambda out: out[1:]),
            ("GatherV2", lambda out: tf.gather(out, tf.argmax(out, 1))),
            ("Softmax", lambda out: tf.nn.softmax(tf.transpose(out))),
            ("Cast", lambda out: out[:, 0] * tf.cast(tf.range(tf.shape(out)[0]), tf.float32)),
            ("Prod", lambda out: tf.reduce_prod(out, 0)),
            ("Reshape", lambda out: tf.reshape(out, [3, -1])),
            ("Mul", lambda out: tf.reshape(out, [-1]) * tf.reshape(tf.transpose(out), [-1])),
            ("Merge", lambda out: tf.cond(flag(), lambda: out, lambda: tf.ones([1, 3]))),
            ("StridedSlice", lambda out: kept(out)[:2]),
            ("Slice", lambda out: tf.slice(kept(out), [1, 0], [-1, 2])),
            ("Pad", lambda out: tf.pad(kept(out), [[1, 0], [0, 0]])),
            ("ConcatV2", lambda out: tf.concat([kept(out), tf.ones([2, 3])], 0)),
        ]
        for number, (op, mix) in enumerate(mixings):
            with self.subTest(number, op=op):
                self.assert_not_cloned(lambda mix=mix: tf.reduce_sum(tf.sin(mix(dense()[0]))), op)

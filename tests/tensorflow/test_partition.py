"""Graphs whose variables a plan has split, held against the originals in TensorFlow."""

import gzip

import numpy
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from support import MODELS, CommandTest

v1 = tf.compat.v1

WORD2VEC = MODELS / "word2vec.meta.gz"
TABLES = ["embedding", "nce_weights", "nce_biases"]
IDS = {"ids:0": [[0, 10, 3], [4, 4, 8]]}


def table(resource, **options):
    """Its 11 rows make shards of 4, 4 and 3."""
    return v1.get_variable("table", [11, 3], use_resource=resource, **options)


def lookup(variable):
    return tf.nn.embedding_lookup(variable, v1.placeholder(tf.int32, [None, 3], "ids"))


def initialize(session):
    """One by one: in a single run, a moving average's initializer races with its variable's."""
    for variable in session.graph.get_collection("variables"):
        session.run(variable.initializer)


class PartitionTest(CommandTest):
    def export(self, build, *arguments, saves=True):
        with tf.Graph().as_default():
            build(*arguments)
            tf.group(v1.global_variables_initializer(), name="start")
            if saves:
                v1.train.Saver()
            v1.train.export_meta_graph(str(self.folder / "whole.meta"))
        return "whole.meta"

    def plan(self, names="table", shards=3, **more):
        plan = {"partition": [{"match": {"name": names}, "shards": shards}], **more}
        return "--plan", self.write("plan.json", plan), "--tensorflow", "2.14"

    def split(self, source, output="split.meta", **rule):
        self.run_program("place", source, *self.plan(**rule), "--gpus", "0", "-o", output)
        return output

    def load(self, name):
        """A session, and the file's saver or else a new one."""
        with tf.Graph().as_default():
            saver = v1.train.import_meta_graph(str(self.folder / name))
            session = v1.Session()
        self.addCleanup(session.close)
        return session, saver

    def save(self, session, saver, name="saved"):
        with session.graph.as_default():
            return saver.save(session, str(self.folder / name), write_meta_graph=False)

    def twins(self, source, init=None, **rule):
        """The graph and its split form, which has restored the other's checkpoint."""
        whole, parts = self.load(source), self.load(self.split(source, **rule))
        if init:
            whole[0].run(init)
        else:
            initialize(whole[0])
        checkpoint = self.save(*whole)
        with parts[0].graph.as_default():
            parts[1].restore(parts[0], checkpoint)
        return whole, parts

    def assert_same_checkpoints(self, whole, parts):
        expected = tf.train.load_checkpoint(self.save(*whole, "whole"))
        found = tf.train.load_checkpoint(self.save(*parts, "parts"))
        self.assertEqual(found.get_variable_to_shape_map(), expected.get_variable_to_shape_map())
        for key in expected.get_variable_to_shape_map():
            assert_allclose(found.get_tensor(key), expected.get_tensor(key), 1e-5, 1e-6, True, key)

    def ops_of(self, session, fetch):
        ops, pending = set(), [session.graph.get_operation_by_name(fetch)]
        while pending:
            op = pending.pop()
            if op not in ops:
                ops.add(op)
                pending += [tensor.op for tensor in op.inputs] + op.control_inputs
        return ops

    def assert_never_whole(self, session, fetch, shape=(11, 3)):
        tensors = [tensor for op in self.ops_of(session, fetch) for tensor in op.outputs]
        wholes = [t.name for t in tensors if t.shape.rank and tuple(t.shape) == shape]
        self.assertEqual(wholes, [])


class Word2Vec(PartitionTest):
    # Each of 8 shards has 1,000 rows.
    feeds = {"words:0": [0, 1, 999, 1000, 7999, 7], "context:0": [[5], [9], [1], [0], [3], [2]]}

    def setUp(self):
        super().setUp()
        self.write("w2v.meta", gzip.decompress(WORD2VEC.read_bytes()))

    def assert_restores_and_predicts(self, source):
        (whole, _), (parts, _) = self.twins(source, "init", names=TABLES, shards=8)
        for fetch in ("predict:0", "embedding_lookup:0", "nce_weights:0", "nce_biases/read:0"):
            assert_array_equal(parts.run(fetch, self.feeds), whole.run(fetch, self.feeds))

    def assert_learns(self, session):
        session.run("init")
        losses = [session.run(["total_loss:0", "train"], self.feeds)[0] for _ in range(60)]
        self.assertLess(numpy.mean(losses[-10:]), 0.8 * numpy.mean(losses[:10]))

    def test_a_new_saver_restores_the_whole_checkpoint(self):
        self.assert_restores_and_predicts("w2v.meta")

    def test_the_saver_of_the_file_restores_the_whole_checkpoint(self):
        with tf.Graph().as_default():
            saver = v1.train.import_meta_graph(str(self.folder / "w2v.meta"))
            saver.export_meta_graph(str(self.folder / "saving.meta"))
        self.assert_restores_and_predicts("saving.meta")

    def test_two_clones_train_the_shards(self):
        deployment = {"num_clones": 2, "clone_on_cpu": True}
        session, _ = self.load(
            self.split("w2v.meta", names=TABLES, shards=8, deployment=deployment)
        )
        self.assert_learns(session)

    def test_it_trains_without_a_whole_table(self):
        session, _ = self.load(self.split("w2v.meta", names=TABLES, shards=8))
        self.assertEqual(len(session.graph.get_collection("trainable_variables")), 24)
        self.assert_learns(session)
        shape = tuple(session.graph.get_tensor_by_name("embedding:0").shape)
        for fetch in ("init", "train"):
            self.assert_never_whole(session, fetch, shape)


class Training(PartitionTest):
    def assert_trains_alike(self, build, *arguments, **plan):
        whole, parts = self.twins(self.export(build, *arguments), **plan)
        for session, _ in (whole, parts):
            for _ in range(3):
                session.run("train", IDS)
        self.assert_same_checkpoints(whole, parts)
        return parts[0]

    def test_optimizers_update_the_shards_and_their_slots_as_they_did_the_whole(self):
        def build(resource, optimizer, sparse):
            variable = table(resource)
            rows = lookup(variable)
            loss = tf.reduce_sum(tf.square(rows if sparse else tf.tensordot(rows, variable[0], 1)))
            optimizer(0.1).minimize(loss if sparse else loss + tf.nn.l2_loss(variable), name="step")
            tf.group(v1.get_collection("train_op"), name="train")

        train = v1.train
        for optimizer in (train.GradientDescentOptimizer, train.AdamOptimizer, train.FtrlOptimizer):
            for resource, sparse in ((False, False), (False, True), (True, False), (True, True)):
                with self.subTest(optimizer=optimizer.__name__, resource=resource, sparse=sparse):
                    session = self.assert_trains_alike(build, resource, optimizer, sparse)
                    for fetch in ("start", "save/restore_all", "save/control_dependency"):
                        self.assert_never_whole(session, fetch)
                    if sparse:
                        self.assert_never_whole(session, "train")

    def test_clones_share_the_shards(self):
        def build(resource, optimizer):
            optimizer(0.1).minimize(
                tf.reduce_mean(tf.square(lookup(table(resource)))), name="train"
            )

        deployment = {"num_clones": 2, "clone_on_cpu": True, "inputs": "split"}
        for optimizer in (v1.train.GradientDescentOptimizer, v1.train.AdamOptimizer):
            for resource in (False, True):
                with self.subTest(optimizer=optimizer.__name__, resource=resource):
                    self.assert_trains_alike(build, resource, optimizer, deployment=deployment)

    def test_moving_averages_follow_their_variable(self):
        def build(resource):
            variable = table(resource)
            step = v1.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(lookup(variable)))
            with tf.control_dependencies([step]):
                doubled = v1.assign(variable, variable.read_value() * 2)
            with tf.control_dependencies([doubled]):
                tf.group(tf.train.ExponentialMovingAverage(0.5).apply([variable]), name="train")

        for resource in (False, True):
            with self.subTest(resource=resource):
                session = self.assert_trains_alike(build, resource)
                self.assertEqual(len(session.graph.get_collection("variables")), 9)
                initialize(session)
                assert_array_equal(*session.run(["table:0", "table/ExponentialMovingAverage:0"]))

    def test_lookups_and_updates_in_loops_and_branches(self):
        def build(resource):
            variable = table(resource)
            ids = v1.placeholder(tf.int32, [None, 3], "ids")

            def body(i):
                def add():
                    with tf.control_dependencies([tf.gather(variable, i)]):
                        added = v1.scatter_add(variable, ids + i - i, tf.ones([2, 3, 3]))
                    with tf.control_dependencies([added]):
                        return i + 1

                return tf.cond(i > 1, add, lambda: i + 1)

            tf.group(tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1), name="train")

        v1.disable_control_flow_v2()
        self.addCleanup(v1.enable_control_flow_v2)
        for resource in (False, True):
            with self.subTest(resource=resource):
                self.assert_trains_alike(build, resource)


class Names(PartitionTest):
    def test_lookups_of_any_shape_and_reads_give_what_they_gave(self):
        def build(resource):
            variable = table(resource)
            ids = v1.placeholder(tf.int64, None, "ids")
            tf.identity(tf.gather(variable, ids), "rows")
            tf.identity(tf.gather(variable, [2, 0], axis=1), "columns")
            tf.identity(v1.is_variable_initialized(variable), "ready")
            tf.identity(tf.shape(variable.read_value()), "size")
            added = v1.scatter_add(variable, ids, v1.placeholder(tf.float32, None, "amount"))
            tf.identity(added, "added")

        for resource in (False, True):
            (whole, _), (parts, _) = self.twins(self.export(build, resource))
            read = "table/Read/ReadVariableOp:0" if resource else "table/read:0"
            for ids in (7, [], list(range(11)), [[10, 0], [3, 4]]):
                feeds = {"ids:0": ids, "amount:0": 2.0}
                for fetch in ("rows:0", "columns:0", "ready:0", "size:0", "added:0", read):
                    assert_array_equal(parts.run(fetch, feeds), whole.run(fetch, feeds))
            for outside in (-1, 11):
                with self.assertRaises(tf.errors.InvalidArgumentError):
                    parts.run("rows:0", {"ids:0": [outside]})
            fresh, _ = self.load("split.meta")
            fresh.run("table/part_0/Assign")
            self.assertFalse(fresh.run("ready:0"))
            fresh.run("table/Assign")
            self.assertTrue(fresh.run("ready:0"))

    def test_initializers_keep_their_values_and_seeded_shards_differ(self):
        values = numpy.arange(33, dtype="float32").reshape(11, 3)

        def build():
            v1.set_random_seed(1)
            table(False, initializer=v1.truncated_normal_initializer())
            v1.get_variable("listed", initializer=values)
            v1.get_variable("filled", [11, 3], initializer=v1.constant_initializer(2.5))
            v1.get_variable("computed", initializer=tf.reverse(values, [0]))

        session, _ = self.load(self.split(self.export(build), names="*"))
        start, _ = session.run(["table/Initializer/truncated_normal:0", "start"])
        assert_array_equal(session.run("table:0"), start)
        self.assertEqual(len(numpy.unique(start)), 33)
        assert_array_equal(session.run("listed:0"), values)
        assert_array_equal(session.run("filled:0"), numpy.full([11, 3], 2.5))
        assert_array_equal(session.run("computed:0"), values[::-1])

    def test_a_new_saver_slices_resource_variables_and_slices_of_slices(self):
        def build():
            rows = lookup(table(True, partitioner=v1.fixed_size_partitioner(2)))
            v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(rows), name="train")

        for saves in (False, True):
            whole, parts = self.twins(self.export(build, saves=saves), names="table/part_?")
            self.assertEqual(len(parts[0].graph.get_collection("variables")), 12)
            for session, _ in (whole, parts):
                session.run("train", IDS)
            self.assert_same_checkpoints(whole, parts)

    def test_a_saved_model_of_functions_serves_from_its_old_checkpoint(self):
        model = tf.Module()
        model.table = tf.Variable(tf.random.normal([11, 3]), name="table")
        serve = tf.function(lambda ids: tf.gather(model.table, ids))
        signature = serve.get_concrete_function(tf.TensorSpec([None], tf.int32))
        tf.saved_model.save(model, str(self.folder / "model"), signature)
        self.split("model", "split")
        with tf.Graph().as_default(), v1.Session() as session:
            loaded = v1.saved_model.load(session, ["serve"], str(self.folder / "split"))
            served = loaded.signature_def["serving_default"]
            output = served.outputs["output_0"].name
            rows = session.run(output, {served.inputs["ids"].name: [10, 0, 5]})
            self.assert_never_whole(session, output.split(":")[0])
        assert_array_equal(rows, model.table.numpy()[[10, 0, 5]])

    def test_what_has_no_form_for_shards_is_refused(self):
        def build(resource):
            v1.scatter_nd_add(table(resource), [[0, 1]], [1.0], name="poke")

        for resource, how in ((False, "by reference"), (True, "by its handle")):
            source = self.export(build, resource)
            self.assert_refused("place", source, *self.plan(), saying=f"uses 'table' {how}")

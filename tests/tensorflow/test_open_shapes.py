"""Shapes that depend on data, against a real run: each is right, or has a bound that holds."""

import numpy as np
import tensorflow.compat.v1 as tf
from support import CommandTest

BATCH, VALUES = 6, 4


def examples():
    def feature(values):
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    features = {"ids": feature(range(VALUES)), "pair": feature([1, 2])}
    features |= {"steps": feature(range(VALUES)), "ragged": feature(range(VALUES))}
    return [
        tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()
    ] * BATCH


def sparse_ops(ids, rows):
    table = tf.ones([50, 3])
    real = ids.with_values(tf.cast(ids.values, tf.float32))
    square = tf.SparseTensor(real.indices, real.values, [tf.shape(rows, out_type=tf.int64)[0], 8])
    embedded = tf.nn.safe_embedding_lookup_sparse(table, ids)
    return [
        embedded,
        tf.gradients(embedded, table)[0].values,
        tf.nn.embedding_lookup_sparse(table, ids, real, combiner="mean"),
        tf.sparse.fill_empty_rows(ids, 0),
        tf.sparse.retain(ids, ids.values > 1),
        tf.sparse.reorder(ids),
        tf.sparse.reshape(ids, [-1]),
        tf.sparse.transpose(ids),
        tf.sparse.concat(1, [ids, ids]),
        tf.sparse.slice(ids, [1, 1], [3, 9]),
        tf.sparse.split(sp_input=ids, num_split=3, axis=1),
        tf.sparse.add(real, real),
        tf.sparse.maximum(real, real),
        tf.sparse.add(square, rows),
        tf.sparse.softmax(real),
        tf.sparse.reduce_sum(real, 1, keepdims=True),
        tf.sparse.reduce_sum_sparse(real, 0),
        tf.sparse.sparse_dense_matmul(square, rows, adjoint_b=True),
        tf.sparse.to_dense(ids),
        tf.sparse.cross_hashed([ids, ids, tf.cast(rows, tf.int64)]),
        tf.sparse.from_dense(rows),
        tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(ids), tf.int64),
        tf.sets.union(ids, ids),
        tf.sets.size(ids),
    ]


def ragged_ops(ragged, lines):
    words = tf.strings.split(lines, result_type="RaggedTensor")
    return [
        ragged.to_tensor(),
        ragged.to_sparse(),
        ragged.value_rowids(),
        tf.reduce_sum(ragged, 1),
        tf.reduce_mean(tf.gather(tf.ones([50, 3]), ragged), 1),
        tf.gather(ragged, [0, 0, 1]),
        words,
        words.to_tensor(),
        tf.strings.ngrams(words, [2, 3], pad_values="-"),
        tf.string_split(lines),
    ]


def index_ops(rows):
    flat = tf.cast(tf.reshape(rows, [-1]) * 9, tf.int32)
    places = tf.dynamic_partition(tf.range(tf.size(flat)), flat % 3, 3)
    parts = tf.dynamic_partition(flat, flat % 3, 3)
    distinct, index, _ = counted = tf.unique_with_counts(flat)
    return [
        counted,
        parts,
        tf.dynamic_stitch(places, parts),
        tf.unsorted_segment_sum(flat, index, tf.size(distinct)),
        tf.boolean_mask(rows, rows[:, 0] > 0.5),
        tf.setdiff1d(flat, [1]),
        tf.raw_ops.UniqueV2(x=rows, axis=[0]),
    ]


def container_ops(rows):
    def push(i, array):
        return i + 1, array.write(i, rows * 2)

    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    grown = tf.while_loop(lambda i, _: i < 70, push, (0, array))[1]
    split = tf.TensorArray(tf.float32, 2).split(rows, [3, 3])
    mapped = tf.map_fn(tf.sin, rows)
    return [
        *(grown.stack(), grown.concat(), grown.gather([1, 2]), grown.read(3), split.concat()),
        *(mapped, tf.gradients(mapped, rows), tf.foldl(tf.add, rows)),
    ]


class OpenShapes(CommandTest):
    def check(self):
        serialized = tf.placeholder(tf.string, [None])
        lines = tf.placeholder(tf.string, [None])
        rows = tf.placeholder(tf.float32, [None, 8])
        parsed = tf.io.parse_example(
            serialized,
            {
                "ids": tf.io.VarLenFeature(tf.int64),
                "pair": tf.io.FixedLenFeature([2], tf.int64),
                "steps": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
                "ragged": tf.io.RaggedFeature(tf.int64),
            },
        )
        results = [parsed, sparse_ops(parsed["ids"], rows), ragged_ops(parsed["ragged"], lines)]
        results += [index_ops(rows), container_ops(rows)]
        tensors = tf.nest.flatten(results, expand_composites=True)
        feeds = {serialized: examples(), lines: ["a b c d"] * BATCH}
        feeds[rows] = np.random.default_rng(0).random((BATCH, 8))
        with tf.Session() as session:
            arrays = session.run(tensors, feeds)
        path = self.write("graph.pb", tf.get_default_graph().as_graph_def().SerializeToString())
        flags = [path, "--batch", BATCH, "--values-per-example", VALUES]
        text = [f"--size={strings.op.name}=Bx100" for strings in (serialized, lines)]
        gate = self.report("memory", *flags, *text, "--gpus", "0", "--budget", "1GiB")
        self.assertEqual(gate["verdict"], "fits")
        report = self.report("shapes", *flags)
        inferred = {tensor["name"]: tensor for tensor in report["tensors"]}
        for tensor, array in zip(tensors, arrays, strict=True):
            found = inferred[tensor.name]
            with self.subTest(f"{tensor.name}: {found}, really {np.shape(array)}"):
                bound = found.get("at_most", found["shape"])
                for size, most, real in zip(found["shape"], bound, np.shape(array), strict=True):
                    self.assertIn(size, (None, real))
                    self.assertGreaterEqual(most, real)

    def test_a_saved_model_takes_sparse_and_ragged_arguments(self):
        specs = [
            tf.SparseTensorSpec([None, None], tf.int64),
            tf.RaggedTensorSpec([None, None], tf.int64),
        ]
        module = tf.Module()
        module.f = tf.function(
            lambda a, b: {"a": a.values * 2, "b": b.values * 2}, input_signature=specs
        )
        tf.compat.v2.saved_model.save(module, str(self.folder / "model"), module.f)
        flags = ["--batch", BATCH, "--values-per-example", VALUES]
        tensors = self.report("shapes", "model", *flags)["tensors"]
        shapes = [
            tensor["shape"] for tensor in tensors if tensor["name"].startswith("serving_default")
        ]
        self.assertEqual(sorted(shapes), [[2], [BATCH + 1], [24], [24], [24, 2]])

    def test_with_either_kind_of_control_flow(self):
        self.addCleanup(tf.enable_control_flow_v2)
        for choose in (tf.disable_control_flow_v2, tf.enable_control_flow_v2):
            choose()
            with tf.Graph().as_default():
                self.check()

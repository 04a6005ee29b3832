"""Random numbers, strings and collectives."""

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw

SEED = [1, 2]
PHILOX = 1


def stateless_random(s: Sampler) -> None:
    shape, rates = tf.stack([s.batch, 8]), s.rows[0]
    key, counter = raw("StatelessRandomGetKeyCounter", SEED)
    state = (key, counter, raw("StatelessRandomGetAlg"))
    s.add(
        state,
        raw("StatelessRandomGetKeyCounterAlg", SEED),
        raw("StatelessRandomUniformInt", shape, SEED, 0, 5),
        raw("StatelessRandomUniformIntV2", shape, *state, 0, 5),
        raw("StatelessRandomUniformFullInt", shape, SEED, dtype=tf.int32),
        raw("StatelessRandomUniformFullIntV2", shape, *state),
        raw("StatelessRandomGammaV2", shape, SEED, rates),
        raw("StatelessRandomGammaV3", shape, *state, rates),
        raw("StatelessRandomPoisson", shape, SEED, rates, dtype=tf.int32),
        raw("StatelessRandomBinomial", shape, SEED, rates, rates / 2),
        raw("StatelessParameterizedTruncatedNormal", shape, SEED, rates, 1.0, 0.0, 2.0),
        raw("StatelessMultinomial", s.rows, 3, SEED),
        raw("StatelessShuffle", s.rows, *state),
        raw("StochasticCastToInt", s.rows, *state, Tout=tf.int32),
        raw("SobolSample", 3, s.batch, 0),
        raw("RandomIndexShuffle", s.ids, [1, 2, 3], 9),
        raw("RandomIndexShuffle", s.ids[0], [1, 2, 3], 9),
        raw("RandomIndexShuffle", s.ids[0], tf.stack([s.ids] * 3, 1), 9),
    )


def stateful_random(s: Sampler) -> None:
    shape, rates = tf.stack([s.batch, 8]), s.rows[0]
    generator = tf.Variable([1, 2, 3], trainable=False, dtype=tf.int64, use_resource=True).handle
    drawing = (generator, PHILOX, shape)
    s.add_with_gradients(tf.random_gamma([2, 3], s.rows))
    s.add(
        raw("RandomPoissonV2", [2], s.rows),
        raw("ParameterizedTruncatedNormal", shape, 0.0, 1.0, -1.0, 1.0),
        raw("NonDeterministicInts", shape),
        raw("RngReadAndSkip", generator, PHILOX, 1),
        [raw(f"Stateful{op}", *drawing) for op in ("StandardNormalV2", "TruncatedNormal")],
        [raw(f"Stateful{op}", *drawing) for op in ("Uniform", "UniformFullInt")],
        raw("StatefulUniformInt", *drawing, 0, 5),
        raw("StatefulRandomBinomial", *drawing, rates, rates / 2),
    )
    classes = tf.cast(s.rows[:, :2], tf.int64)
    sampling = {"num_true": 2, "num_sampled": 5, "unique": True, "range_max": 5}
    for kind in ("LogUniform", "ThreadUnsafeUnigram", "Uniform"):
        s.add(raw(f"{kind}CandidateSampler", classes, **sampling))
    for hits in raw("ComputeAccidentalHits", classes, [0, 1, 2], num_true=2):
        s.add_open(hits, 0)


def strings(s: Sampler) -> None:
    words = tf.as_string(s.rows)
    s.add(
        [raw(f"String{op}", words) for op in ("Length", "Lower", "Strip", "Upper")],
        tf.decode_base64(tf.encode_base64(words)),
        raw("DecodeCompressed", words),
        raw("RegexFullMatch", words, "1"),
        raw("RegexReplace", words, "1", "2"),
        raw("StaticRegexReplace", words, pattern="1", rewrite="2"),
        raw("StringToHashBucketStrong", words, num_buckets=5, key=SEED),
        raw("_TensorToHashBucketFast", s.ids, num_buckets=5),
        raw("UnicodeScript", s.ids),
        raw("UnicodeTranscode", words, input_encoding="UTF-8", output_encoding="UTF-8"),
        raw("Substr", words, 0, 1),
        raw("Substr", words[0], s.ids[:, tf.newaxis], s.ids[:, tf.newaxis]),
        raw("ReduceJoin", words, 1),
        raw("ReduceJoin", words, [0], keep_dims=True),
        tf.strings.format("{}", s.rows),
    )


def collectives(s: Sampler) -> None:
    """In groups of one, as there is one device."""
    sums = {"merge_op": "Add", "final_op": "Id"}
    alone = {"group_size": 1, "group_key": 1}
    s.add(
        raw("CollectiveReduce", s.rows, instance_key=1, subdiv_offsets=[0], **alone, **sums),
        raw("CollectiveReduceV2", s.rows, 1, 1, 2, [], **sums),
        raw("CollectiveGather", s.rows, instance_key=3, shape=None, **alone),
        raw("CollectiveGatherV2", s.rows, 1, 1, 4, []),
        raw("XlaSharding", s.rows),
        raw("CollectiveAssignGroupV2", [[0]], 0, 1),
    )


SAMPLES = (stateless_random, stateful_random, strings, collectives)

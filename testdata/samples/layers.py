"""Windows, fused layers, recurrent cells and quantization."""

from typing import Any

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw, weights

STRIDES = [1, 2, 3, 1]
MOVES: dict[str, Any] = {"strides": STRIDES, "padding": "VALID"}
WINDOW = {"ksize": [1, 3, 2, 1], **MOVES}


def windows(s: Sampler) -> None:
    volume = tf.stack([s.images, s.images, s.images], 1)
    deep = {"strides": [1, 1, 2, 2, 1], "padding": "SAME"}
    pooled = [
        raw("MaxPool", s.images, **WINDOW),
        raw("MaxPoolV2", s.images, [1, 3, 2, 1], STRIDES, padding="SAME"),
        raw("MaxPool3D", volume, ksize=[1, 2, 2, 2, 1], **deep),
    ]
    s.add_with_gradients(
        pooled,
        # The gradient of a gradient needs a seed that depends on the input.
        [tf.gradients(result, s.images, result) for result in pooled],
        raw("MaxPoolWithArgmax", s.images, **WINDOW)[0],
        raw("AvgPool3D", volume, ksize=[1, 2, 2, 2, 1], **deep),
        raw("Dilation2D", s.images, weights(3, 2, 4), rates=[1, 2, 3, 1], **MOVES),
        raw("ExtractImagePatches", s.images, ksizes=[1, 3, 2, 1], rates=[1, 2, 1, 1], **MOVES),
    )
    for op in ("FractionalAvgPool", "FractionalMaxPool"):
        # The gradient of the average needs a known shape.
        pair = tf.ensure_shape(s.images[:2], [2, 11, 9, 4])
        result, *boundaries = raw(op, pair, pooling_ratio=[1, 1.1, 1.8, 1])
        s.add_with_gradients(result)
        s.add(boundaries)
    s.add(
        raw("MaxPoolV2", s.images, [1, 1, 1, 2], [1, 1, 1, 2], padding="VALID"),
        raw("ExtractVolumePatches", volume, ksizes=[1, 2, 3, 1, 1], **deep),
        raw("Conv", s.images, weights(3, 2, 4, 5), **MOVES),
        raw("Conv", volume, weights(3, 2, 4, 5), batch_dims=2, **MOVES),
        raw("Conv", volume, weights(2, 3, 2, 4, 5), **deep),
    )


def fused(s: Sampler) -> None:
    kernel, channels = weights(3, 2, 4, 5), weights(4)
    margins = [[0, 0], [1, 2], [3, 0], [0, 0]]
    bias = {"num_args": 1, "fused_ops": ["BiasAdd"]}
    s.add(
        raw("_FusedConv2D", s.images, kernel, [weights(5)], [], **bias, **MOVES),
        raw("FusedPadConv2D", s.images, margins, kernel, mode="REFLECT", **MOVES),
        raw("FusedResizeAndPadConv2D", s.images, [20, 7], margins, kernel, mode="REFLECT", **MOVES),
    )
    normalised = raw("FusedBatchNormV3", s.images, *[channels] * 4)
    s.add(normalised, raw("FusedBatchNormGradV3", s.images, s.images, channels, *normalised[3:]))


def recurrent(s: Sampler) -> None:
    steps = tf.stack([s.rows] * 5)
    state, peepholes = s.rows[:, :3], [weights(3)] * 3
    lstm = [state, state, weights(11, 12), *peepholes, weights(12)]
    gru = raw("GRUBlockCell", s.rows, state, weights(11, 6), weights(11, 3), weights(6), weights(3))
    cell = raw("LSTMBlockCell", s.rows, *lstm)
    s.add(
        gru,
        raw("GRUBlockCellGrad", *gru[0].op.inputs, *gru),
        cell,
        raw("LSTMBlockCellGrad", s.rows, *lstm, *cell[:6], state, state, use_peephole=False),
    )
    for version in ("", "V2"):
        block = raw(f"BlockLSTM{version}", 5, steps, *lstm)
        inputs = [*block[0].op.inputs, *block, *block[:2]]
        s.add(block, raw(f"BlockLSTMGrad{version}", *inputs, use_peephole=True))

    lengths = s.ids * 5
    places = tf.cast(tf.stack([tf.range(s.batch), s.ids * 0], 1), tf.int64)
    s.add(raw("CTCLoss", steps, places, s.ids, lengths))
    *greedy, greedy_scores = raw("CTCGreedyDecoder", steps, lengths)
    *beams, beam_scores = raw("CTCBeamSearchDecoder", steps, lengths, beam_width=4, top_paths=2)
    for indices, values, shape in (greedy, *zip(*beams, strict=True)):
        s.add_open(indices, 0)
        s.add_open(values, 0)
        s.add(shape)
    s.add(greedy_scores, beam_scores)


def pretended_quantization(s: Sampler) -> None:
    low, high = -weights(8), weights(8)
    s.add_with_gradients(
        tf.fake_quant_with_min_max_args(s.rows),
        tf.fake_quant_with_min_max_vars(s.rows, low[0], high[0]),
        tf.fake_quant_with_min_max_vars_per_channel(s.rows, low, high),
        raw("QuantizeAndDequantizeV2", s.rows, -1.0, 1.0),
        raw("QuantizeAndDequantizeV3", s.rows, -1.0, 1.0, 8),
        raw("QuantizeAndDequantizeV4", s.rows, low[0], high[0]),
    )
    s.add(raw("QuantizeAndDequantizeV4Grad", s.rows, s.rows, low, high, axis=1))


def quantization(s: Sampler) -> None:
    span = (0.0, 2.0)
    images, rows, kernel, channels = (
        raw("QuantizeV2", x, *span, T=tf.quint8)[0]
        for x in (s.images, s.rows, tf.ones([3, 2, 4, 5]), tf.ones([4]))
    )
    even = {"strides": [1, 2, 2, 1], "padding": "VALID"}
    wide = raw("QuantizedConv2D", images, kernel, *span, *span, **even)
    statistics = [channels, *span] * 4
    s.add(
        images.op.outputs,
        raw("QuantizeV2", s.rows, tf.zeros([8]), tf.ones([8]), T=tf.qint8, mode="SCALED", axis=1),
        raw("Dequantize", rows, *span),
        wide,
        raw("RequantizationRange", *wide),
        raw("Requantize", *wide, *span, out_type=tf.quint8),
        raw("QuantizeDownAndShrinkRange", *wide, out_type=tf.quint8),
        raw("QuantizedMatMul", rows, rows, *span, *span, transpose_a=True),
        raw("QuantizedBiasAdd", images, channels, *span, *span, out_type=tf.qint32),
        [raw(f"Quantized{op}", channels, images, *span, *span) for op in ("Add", "Mul")],
        [raw(f"Quantized{op}", images, *span) for op in ("Relu", "Relu6", "InstanceNorm")],
        [raw(f"Quantized{op}Pool", images, *span, **WINDOW) for op in ("Avg", "Max")],
        raw("QuantizedReshape", images, [-1, 18], *span),
        raw("QuantizedResizeBilinear", images, [5, 6], *span),
        raw("QuantizedConcat", 1, [rows, rows], [0.0, 0.0], [2.0, 2.0]),
        raw(
            "QuantizedBatchNormWithGlobalNormalization",
            *[images, *span, *statistics],
            out_type=tf.qint32,
            variance_epsilon=0.1,
            scale_after_normalization=True,
        ),
    )


def uniform_quantization(s: Sampler) -> None:
    def limits(*prefixes: str) -> dict[str, int]:
        ends = (("min", -128), ("max", 127))
        return {f"{p}quantization_{end}_val": value for p in prefixes for end, value in ends}

    scale = (1.0, 0)
    rows, kernel = (
        raw("UniformQuantize", x, *scale, Tout=tf.qint8, **limits(""))
        for x in (s.rows, tf.ones([8, 3]))
    )
    all_limits = limits("lhs_", "rhs_", "output_")
    wide = raw("UniformQuantizedDot", rows, kernel, *scale * 3, Tout=tf.qint32, **all_limits)
    s.add(
        rows,
        wide,
        raw("UniformDequantize", rows, *scale, Tout=tf.float32, **limits("")),
        raw("UniformRequantize", wide, *scale * 2, Tout=tf.qint8, **limits("input_", "output_")),
        raw("UniformQuantizedClipByValue", wide, wide[0, 0], wide[0, 0], *scale, **limits("")),
        raw("UniformQuantizedAdd", wide, wide, *scale * 3, **all_limits),
        raw("UniformQuantizedDotHybrid", s.rows, kernel, *scale, Tout=tf.float32, **limits("rhs_")),
    )


SAMPLES = (windows, fused, recurrent, pretended_quantization, quantization, uniform_quantization)

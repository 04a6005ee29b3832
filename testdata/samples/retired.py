"""Ops that only graphs of old versions may hold, but whose kernels remain."""

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw


def layers(s: Sampler) -> None:
    channels = s.rows[0, :4]
    norm = {"variance_epsilon": 0.1, "scale_after_normalization": True}
    volume, kernel = s.images[:, tf.newaxis], tf.ones([1, 1, 1, 4, 4])
    moves = {"strides": [1] * 5, "padding": "SAME"}
    generator = tf.Variable([1, 0, 0, 0], dtype=tf.int64, use_resource=True).handle
    s.add(
        raw("BatchNormWithGlobalNormalization", s.images, *[channels] * 4, **norm),
        raw("BatchNormWithGlobalNormalizationGrad", s.images, *[channels] * 3, s.images, **norm),
        raw("Conv3DBackpropInput", volume, kernel, volume, **moves),
        raw("Conv3DBackpropFilter", volume, kernel, volume, **moves),
        raw("AdjustContrast", s.images, 0.5, 0.0, 1.0),
        raw("RandomCrop", s.images[0], [5, 3]),
        raw("RandomPoisson", [2], s.rows),
        raw("StatefulStandardNormal", generator, [s.batch, 2]),
        raw("QuantizeAndDequantize", s.rows),
    )


def matrices(s: Sampler) -> None:
    square, sides = s.images[:, 0, :3, :3] + tf.eye(3), s.images[:, 0, :3, :2]
    of_squares = """BatchCholesky BatchMatrixDeterminant BatchMatrixDiag BatchMatrixDiagPart
        BatchMatrixInverse BatchSelfAdjointEigV2 BatchSvd MatrixExponential SelfAdjointEig"""
    s.add(
        [raw(op, square) for op in of_squares.split()],
        [raw(f"BatchMatrix{how}Solve", square, sides) for how in ("", "Triangular")],
        raw("BatchMatrixSolveLs", sides, square, 1.0),
        raw("BatchMatrixBandPart", square, 1, 0),
        raw("BatchMatrixSetDiag", square, square[:, 0]),
        raw("BatchCholeskyGrad", square, square),
    )


SAMPLES = (layers, matrices)

"""Element-wise ops, reductions, linear algebra and Fourier transforms."""

import tensorflow.compat.v1 as tf

from samples.common import Sampler, raw

UNARY = """BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1
    BesselK1e BesselY0 BesselY1 Dawsn Erfinv Expint FresnelCos FresnelSin Ndtri Spence"""


def element_wise(s: Sampler) -> None:
    column = s.rows[:, :1]
    s.add([raw(op, s.rows) for op in UNARY.split()])
    s.add_with_gradients(
        [raw(op, column, s.rows[0]) for op in ("Igamma", "Igammac", "NextAfter", "Polygamma")],
        tf.zeta(column + 1, s.rows),
        tf.betainc(1.0, s.rows, s.rows / 2),
        tf.angle(tf.complex(s.rows, column)),
        tf.cross(s.rows[:, :3], s.rows[:, 3:6]),
    )
    s.add(
        raw("ApproximateEqual", s.rows, s.rows),
        raw("PopulationCount", s.ids),
        raw("Bucketize", s.rows, boundaries=[0.0, 2.0]),
        raw("LinSpace", 0.0, 1.0, s.batch + 1),
        raw("_UnaryOpsComposition", s.rows, op_names=["Abs", "Exp"]),
        raw("_HostCast", s.rows, DstT=tf.int32),
    )


def reductions(s: Sampler) -> None:
    grid = tf.tile(s.ids[:, tf.newaxis], [1, 3])
    s.add_with_gradients(
        tf.reduce_prod(s.images, [1, 3]),
        tf.cumsum(s.rows, 1),
        raw("CumulativeLogsumexp", s.rows, 1),
        raw("NthElement", s.images, 2),
    )
    s.add(
        raw("ApproxTopK", s.images, k=3),
        raw("IsotonicRegression", s.rows),
        [raw(op, s.rows, s.rows[:, :3]) for op in ("LowerBound", "UpperBound")],
        raw("Bincount", s.ids, s.batch + 2, tf.zeros([0])),
        [raw("DenseBincount", ids, 5, tf.zeros([0])) for ids in (s.ids, grid)],
        raw("HistogramFixedWidth", s.rows, [0.0, 2.0], s.batch),
        [raw("NearestNeighbors", s.rows, s.rows[:3], k) for k in (2, 5)],
        raw("KmeansPlusPlusInitialization", tf.random_normal([s.batch, 8]), 3, 1, 2),
        raw("KMC2ChainInitialization", s.rows[0], 1),
    )


def matmuls(s: Sampler) -> None:
    cube = s.images[..., 0]
    s.add_with_gradients(
        raw("Einsum", [cube, cube], equation="bij,bkj->bik"),
        raw("Einsum", [s.images, cube[:, :1, :4, tf.newaxis]], equation="...ij,...jk->...ik"),
        raw("Einsum", [s.images], equation="a...c->c..."),
        raw("Einsum", [cube[:, :9]], equation="bii->ib"),
        raw("Einsum", [s.rows, s.rows[0, 0]], equation="ij,->"),
    )
    s.add(raw("_FusedMatMul", s.rows, tf.ones([8, 3]), [tf.ones([3])], fused_ops=["BiasAdd"]))


def diagonals(s: Sampler) -> None:
    bands = s.images[..., :3, :]
    s.add_with_gradients(
        tf.diag_part(tf.diag(s.rows)),
        raw("MatrixDiag", s.rows),
        raw("MatrixDiagPart", s.images),
        raw("MatrixSetDiag", s.images, s.images[:, :, 0]),
        [raw(f"MatrixDiagPartV{v}", s.images, k, 0.0) for v in (2, 3) for k in (1, -7, [-2, 1])],
        [raw(f"MatrixSetDiagV{v}", s.images, s.images[:, :, 0, :3], 1) for v in (2, 3)],
        raw("MatrixDiagV2", s.rows, 2, -1, -1, 0.0),
        raw("MatrixDiagV3", s.rows, -1, -1, 12, 0.0),
        raw("MatrixDiagV3", bands, [1, 3], 7, -1, 0.0),
        raw("MatrixDiagV3", bands, [-1, 1], -1, -1, 0.0),
    )


def decompositions(s: Sampler) -> None:
    tall = s.images[:, 0, :5, :3] + tf.eye(5, 3)
    square, sides = tall[:, :3], s.images[:, 0, :3, :2]
    wide = tf.matrix_transpose(tall)
    s.add_with_gradients(
        tf.cholesky(square),
        tf.matrix_inverse(square),
        tf.matrix_determinant(square),
        raw("MatrixSquareRoot", square),
        raw("MatrixSolve", square, sides),
        raw("MatrixTriangularSolve", square[0], sides),
        raw("MatrixSolveLs", tall, s.images[:, 0, :5, :2], 0.0),
        tf.qr(tall)[0],
        tf.svd(tall)[0],
        tf.self_adjoint_eig(square)[1],
    )
    band = square[:, :1]
    s.add(
        raw("LogMatrixDeterminant", square),
        raw("MatrixLogarithm", tf.cast(square, tf.complex64)),
        raw("CholeskyGrad", square, square),
        raw("Lu", square),
        raw("BandedTriangularSolve", square[:1, :2], sides),
        raw("TridiagonalSolve", square + [[0.0], [9.0], [0.0]], sides),
        raw("TridiagonalMatMul", band, band, band, sides),
    )
    for flag in (False, True):
        s.add(
            raw("SelfAdjointEigV2", square, compute_v=flag),
            raw("Eig", square, compute_v=flag, Tout=tf.complex64),
            raw("Svd", tall, compute_uv=flag),
            [raw(op, a, full_matrices=flag) for op in ("Qr", "Svd") for a in (tall, wide)],
        )


def signals(s: Sampler) -> None:
    spectrum = tf.complex(s.images, s.images)
    for suffix, lengths in (("", [3]), ("2D", [8, 4]), ("3D", [10, 7, 4])):
        s.add(
            raw(f"FFT{suffix}", spectrum),
            raw(f"IFFT{suffix}", spectrum),
            raw(f"RFFT{suffix}", s.images, lengths),
            raw(f"IRFFT{suffix}", spectrum, lengths),
        )
    s.add_with_gradients(tf.signal.irfft(tf.signal.rfft(s.rows)))
    audio = tf.reshape(s.images, [-1, 2])
    wav = raw("EncodeWav", audio, 16000)
    spectrogram = raw("AudioSpectrogram", audio, window_size=100, stride=30)
    s.add(
        wav,
        raw("DecodeWav", wav, desired_channels=1, desired_samples=50),
        spectrogram,
        raw("AudioSpectrogram", audio[:20], window_size=32, stride=3),
        raw("Mfcc", spectrogram, 16000, dct_coefficient_count=7),
    )
    s.add_open(raw("DecodeWav", wav)[0], 0, 1)


SAMPLES = (element_wise, reductions, matmuls, diagonals, decompositions, signals)

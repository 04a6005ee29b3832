#include "tensorflow/deploy/clones/row_wise_ops.h"

#include "base/text.h"
#include "tensorflow/deploy/clones/roles.h"

namespace graphplace::deploy {
namespace {

struct OpFamily {
  Reach reach;
  std::string_view ops;
};

constexpr OpFamily kFamilies[] = {
    // Element by element.
    {Reach::as_shapes_show,
     "Abs AccumulateNV2 Acos Acosh Add AddN AddV2 Angle ApproximateEqual Asin Asinh Atan Atan2 "
     "Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e "
     "BesselK1 BesselK1e BesselY0 BesselY1 Betainc BiasAdd BiasAddV1 BitwiseAnd BitwiseOr "
     "BitwiseXor Bucketize Cast Ceil ClipByValue Complex ComplexAbs Conj Cos Cosh Dawsn "
     "Digamma Div DivNoNan Elu EluGrad Equal Erf Erfc Erfinv Exp Expint Expm1 Floor FloorDiv "
     "FloorMod FresnelCos FresnelSin Greater GreaterEqual Igamma Igammac Imag Inv Invert "
     "IsFinite IsInf IsNan LeakyRelu LeakyReluGrad LeftShift Less LessEqual Lgamma Log Log1p "
     "LogicalAnd LogicalNot LogicalOr LookupTableFind LookupTableFindV2 Maximum Minimum Mod "
     "Mul MulNoNan Ndtri Neg NextAfter NotEqual Polygamma PopulationCount Pow Prelu Real "
     "RealDiv Reciprocal Relu Relu6 Relu6Grad ReluGrad RightShift Rint Round Rsqrt Select "
     "SelectV2 Selu Sigmoid SigmoidGrad Sign Sin Sinh Softplus Softsign Spence Sqrt Square "
     "SquaredDifference Sub Tan Tanh TanhGrad TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Zeta"},
    // Strings.
    {Reach::as_shapes_show,
     "AsString DecodeBase64 DecodeCSV DecodeCompressed DecodePaddedRaw DecodeRaw EncodeBase64 "
     "RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace StringJoin "
     "StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast "
     "StringToHashBucketStrong StringToNumber StringUpper Substr UnicodeScript "
     "UnicodeTranscode"},
    // With a range that they are given; mixing.cc checks that.
    {Reach::as_shapes_show,
     "Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantize QuantizeAndDequantizeV2 "
     "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 QuantizeV2 UniformDequantize "
     "UniformQuantize"},
    // Forwarding and control flow.
    {Reach::as_shapes_show,
     "CheckNumerics CheckNumericsV2 DebugGradientIdentity DebugIdentity DebugIdentityV2 "
     "DeepCopy EnsureShape Enter Exit GuaranteeConst Identity Merge NextIteration "
     "PlaceholderWithDefault PreventGradient Print Snapshot StopGradient Switch _SwitchN"},
    // Making, arranging and picking.
    {Reach::as_shapes_show,
     "BatchToSpace BatchToSpaceND Bitcast BroadcastTo ComputeAccidentalHits Concat ConcatV2 "
     "ConjugateTranspose DynamicPartition DynamicStitch Empty ExpandDims Fill Gather GatherNd "
     "GatherV2 MirrorPad OneHot OnesLike Pack Pad PadV2 ParallelDynamicStitch Range Reshape "
     "ResourceGather ResourceGatherNd ReverseSequence ReverseV2 Roll ScatterNd Slice "
     "SpaceToBatchND SparseToDense Split SplitV Squeeze StridedSlice Tile Transpose Unpack "
     "Where ZerosLike"},
    // Reductions and products.
    {Reach::as_shapes_show,
     "All Any ApproxTopK ArgMax ArgMin BatchMatMul BatchMatMulV2 BatchMatMulV3 Cumprod Cumsum "
     "CumulativeLogsumexp Einsum EuclideanNorm MatMul Max Mean Min Prod ReduceJoin "
     "SparseMatMul Sum"},
    // Layers that mixing.cc checks, and batch norm, which each clone does for itself.
    {Reach::as_shapes_show,
     "BatchNormWithGlobalNormalization BlockLSTM BlockLSTMV2 CudnnRNN CudnnRNNV2 CudnnRNNV3 "
     "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"},
    {Reach::last_axis,
     "AdjustHue AdjustSaturation Cross FFT HSVToRGB IFFT IRFFT IsotonicRegression LRN "
     "LogSoftmax MatrixDiag MatrixDiagV2 MatrixDiagV3 NthElement RFFT RGBToHSV Softmax TopK "
     "TopKV2"},
    {Reach::last_two_axes,
     "Cholesky Eig FFT2D IFFT2D IRFFT2D LogMatrixDeterminant Lu MatrixBandPart "
     "MatrixDeterminant MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixExponential "
     "MatrixInverse MatrixLogarithm MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MatrixSolve "
     "MatrixSolveLs MatrixSquareRoot MatrixTriangularSolve Qr RFFT2D SelfAdjointEigV2 Svd "
     "TridiagonalMatMul TridiagonalSolve"},
    {Reach::last_three_axes, "AdjustContrast AdjustContrastv2 FFT3D IFFT3D IRFFT3D RFFT3D"},
    {Reach::all_but_first_axis,
     "AvgPool AvgPool3D Conv Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 "
     "DenseBincount DepthToSpace DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput "
     "Dilation2D DrawBoundingBoxes DrawBoundingBoxesV2 ExtractGlimpse ExtractGlimpseV2 "
     "ExtractImagePatches ExtractVolumePatches Fingerprint FractionalAvgPool FractionalMaxPool "
     "FusedPadConv2D FusedResizeAndPadConv2D GRUBlockCell ImageProjectiveTransform "
     "ImageProjectiveTransformV2 ImageProjectiveTransformV3 InTopK InTopKV2 LSTMBlockCell "
     "LowerBound MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax Mfcc ParseExample "
     "ParseExampleV2 ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor "
     "ScaleAndTranslate SoftmaxCrossEntropyWithLogits SpaceToDepth "
     "SparseSoftmaxCrossEntropyWithLogits UpperBound"},
};

}  // namespace

Reach reach_of(std::string_view op) {
  for (const OpFamily& family : kFamilies) {
    if (is_one_of(op, family.ops)) return family.reach;
  }
  const bool draws = (is_random_op(op) && op != "RandomShuffle") || is_stateless_random_op(op);
  return draws || is_container_op(op) ? Reach::as_shapes_show : Reach::unknown;
}

}  // namespace graphplace::deploy

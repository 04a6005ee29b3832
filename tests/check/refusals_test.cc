#include "tensorflow/rules/refusals.h"

#include <fmt/core.h>

#include "analysis/check/rule_context.h"
#include "base/text.h"
#include "graph/device_spec.h"
#include "support/graphs.h"

namespace graphplace::test {
namespace {

constexpr std::string_view kOperands = R"(
  x Placeholder shape=[2,4,4,4]
  x3 Placeholder shape=[2,4,4,4,4]
  w Placeholder shape=[2,2,4,4]
  half_w Placeholder shape=[2,2,2,4]
  half_w3 Placeholder shape=[2,2,2,2,4]
  open Placeholder shape=[?,?,?,?]
  empty Placeholder shape=[0,4,4,4]
  v Placeholder shape=[4]
  none Placeholder shape=[0]
  full Placeholder shape=[2,2,2,2,2,2]
  alternating Placeholder shape=[2,1,2,1,2,1]
  sizes Const value={2,4,4,4}
  sizes3 Const value={2,4,4,4,4}
  half_sizes Const value={2,2,2,4}
  half_sizes3 Const value={2,2,2,2,4}
  ones Const value={1,1,1,1}
  two Const value={2}!
  fed Placeholder dtype=int32 shape=[4]
)";

// `node` is a line for graph_text() without its name, and may be followed by more nodes.
std::string with_operands(std::string_view node) { return fmt::format("{}n {}", kOperands, node); }

std::optional<tf::rules::Refusal> refusal_of(std::string_view node, int32_t device) {
  const Analysis analysis(with_operands(node));
  return tf::rules::find_refusal(analysis.shaped, analysis.id("n"), device, analysis.catalog);
}

// For the CPU and then the GPU, with "-" for none.
std::string both_codes(const ShapedGraph& shaped, NodeId node, const Catalog& catalog) {
  const auto code = [&](int32_t device) {
    const auto refusal = tf::rules::find_refusal(shaped, node, device, catalog);
    return refusal ? refusal->code : "-";
  };
  return fmt::format("{} {}", code(DeviceSpec::kCpu), code(DeviceSpec::kGpu));
}

std::string codes(std::string_view node, const std::string& release = "2.14") {
  const Analysis analysis(with_operands(node), {.release = release});
  return both_codes(analysis.shaped, analysis.id("n"), analysis.catalog);
}

// Each of `ops` with a window that moves by one, unless `rest` says otherwise.
void check_windows(std::string_view ops, std::string_view rest, std::string_view expected) {
  for (const std::string_view op : split(ops, ' ')) {
    const bool is_volume = op.find("3D") != op.npos || op.find("Volume") != op.npos;
    const std::string node = fmt::format("{0} padding='SAME' strides={1} ksize={1} {2}", op,
                                         is_volume ? "(1,1,1,1,1)" : "(1,1,1,1)", rest);
    CAPTURE(node);
    CHECK(codes(node) == expected);
  }
}

// graph_text() has no notation for floats.
std::string float_codes(std::string_view op, std::string_view attr, std::string_view value) {
  const GraphFile file =
      parse(fmt::format("node {{ name: 'n' op: '{}' attr {{ key: 'T' value {{ type: DT_FLOAT }} }} "
                        "attr {{ key: '{}' value {{ {} }} }} }}",
                        op, attr, value));
  const Catalog catalog = Catalog::shipped("2.14");
  const CatalogGraph typed(file.model, catalog);
  const Shapes shapes = infer_shapes(typed, {});
  return both_codes({typed, shapes}, 0, catalog);
}

TEST_CASE("each built-in rule has a function, or codes that it answers for") {
  for (const check::BuiltIn& rule : framework().rules())
    CHECK_MESSAGE((bool(rule.judge) || !rule.codes.empty()), rule.id);
}

TEST_CASE("the CPU refuses channels first") {
  check_windows(
      "AvgPool AvgPoolGrad Conv2D Conv2DBackpropFilter Conv2DBackpropInput DepthwiseConv2dNative "
      "DepthwiseConv2dNativeBackpropInput MaxPool MaxPoolGrad MaxPoolGradGrad MaxPoolV2",
      "data_format='NCHW'", "channels_first -");
  check_windows("AvgPool3D Conv3D Conv3DBackpropInputV2 MaxPool3DGrad", "data_format='NCDHW'",
                "channels_first -");
  check_windows("Conv", "data_format='CHANNELS_FIRST'", "channels_first -");
  check_windows("_FusedConv2D", "data_format='NCHW_VECT_C' fused_ops=('BiasAdd','Relu')",
                "split_channels -");
  check_windows("Conv2D MaxPool Conv", "x w", "- -");
  CHECK(codes("BiasAdd x v data_format='NCHW'") == "- -");
  CHECK(codes("FusedBatchNormGrad data_format='NCHW' is_training=false") ==
        "channels_first channels_first");
  CHECK(codes("FusedBatchNormGrad data_format='NCHW'") == "- -");
}

TEST_CASE("a refusal quotes the value, and names oneDNN only where that helps") {
  const std::string node = "Conv2D x w padding='SAME' strides=(1,1,1,1) data_format='NCHW'";
  const tf::rules::Refusal refusal = refusal_of(node, DeviceSpec::kCpu).value();
  CHECK(refusal.what == "data_format NCHW");
  CHECK_HAS(refusal.fix, "TF_ENABLE_ONEDNN_OPTS=1");
  const auto is_silent_on_onednn = [](const std::string& line, int32_t device) {
    return refusal_of(line, device).value().fix.find("oneDNN") == std::string::npos;
  };
  CHECK(is_silent_on_onednn(node + " T=double", DeviceSpec::kCpu));
  CHECK(is_silent_on_onednn("DepthwiseConv2dNative strides=(1,1,2,1)", DeviceSpec::kGpu));
}

TEST_CASE("windows do not move across the batch or the channels") {
  const std::string_view ops = "Conv2D Conv2DBackpropInput DepthwiseConv2dNative Dilation2D";
  check_windows(ops, "strides=(2,1,1,1)", "batch_axis batch_axis");
  check_windows(ops, "strides=(1,1,1,2)", "channel_axis channel_axis");
  check_windows(ops, "strides=(1,2,2,1)", "- -");
  check_windows("Conv2D", "dilations=(1,1,1,2)", "channel_axis channel_axis");
  check_windows("Conv2D", "strides=(1,2,2,1) data_format='NCHW'", "channel_axis channel_axis");
  check_windows("Conv2D", "strides=(1,1,2,2) data_format='NCHW'", "channels_first -");
  check_windows("ExtractImagePatches", "rates=(2,1,1,1)", "batch_axis batch_axis");
  check_windows("ExtractVolumePatches", "ksizes=(1,1,1,1,2)", "channel_axis channel_axis");
  check_windows("AvgPool MaxPool MaxPoolGrad", "ksize=(2,1,1,1)", "batch_axis batch_axis");
  check_windows("AvgPool", "ksize=(1,1,1,2)", "channel_axis channel_axis");
  check_windows("AvgPool MaxPool", "strides=(1,1,1,2)", "- -");
  check_windows("MaxPoolGrad", "strides=(1,1,1,2)", "channel_axis -");
  check_windows("MaxPool3D", "strides=(1,1,1,1,2)", "channel_axis channel_axis");
  const auto fractional = [](std::string_view ratios) {
    return float_codes("FractionalMaxPool", "pooling_ratio",
                       fmt::format("list {{ f: {} }}", ratios));
  };
  CHECK(fractional("[1, 1, 1, 1.5]") == "channel_axis -");
  CHECK(fractional("[1, 1.5, 1.5, 1]") == "- -");
}

TEST_CASE("a window given as a tensor counts only if it is known") {
  CHECK(codes("MaxPoolV2 x sizes ones padding='SAME'") == "batch_axis batch_axis");
  CHECK(codes("MaxPoolV2 x fed ones padding='SAME'") == "- -");
}

TEST_CASE("only the CPU takes a maximum over channels, and only in whole runs") {
  const std::string run = "ksize=(1,1,1,2) strides=(1,1,1,2) ",
                    uneven = "channel_pooling channel_axis";
  check_windows("MaxPool", run + "x", "- channel_axis");
  check_windows("MaxPool", run + "x ksize=(1,2,2,2)", uneven);
  check_windows("MaxPool", run + "x strides=(1,1,1,1)", uneven);
  check_windows("MaxPool", run + "x padding='EXPLICIT' explicit_paddings=(0,0,0,0,0,0,0,0)",
                uneven);
  check_windows("MaxPool", "x ksize=(1,1,1,3) strides=(1,1,1,3)", uneven);
  check_windows("MaxPool", "open ksize=(1,1,1,3) strides=(1,1,1,3)", "- channel_axis");
}

TEST_CASE("pooling pads by less than its window") {
  const std::string pool = "ksize=(1,2,3,1) padding='EXPLICIT' explicit_paddings=";
  check_windows("MaxPool MaxPoolGrad", pool + "(0,0,0,2,0,0,0,0)", "wide_padding wide_padding");
  check_windows("MaxPool MaxPoolGrad", pool + "(0,0,1,1,2,2,0,0)", "- -");
}

TEST_CASE("dilations and unequal strides") {
  const std::string_view flat = "dilations=(1,2,2,1)", volume = "dilations=(1,2,1,1,1)";
  check_windows("Conv2DBackpropFilter Conv2DBackpropInput", flat, "dilation -");
  check_windows("Conv Conv3D Conv3DBackpropFilterV2", volume, "dilation -");
  check_windows("DepthwiseConv2dNative", flat, "dilation dilation");
  check_windows("Conv Conv2D DepthwiseConv2dNativeBackpropInput", flat, "- -");
  check_windows("DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter", "strides=(1,1,2,1)",
                "unequal_strides unequal_strides");
  check_windows("QuantizedConv2D", "Tinput=quint8 Tfilter=quint8 strides=(1,1,2,1)",
                "unequal_strides -");
  check_windows("Conv2D", "strides=(1,1,2,1)", "- -");
}

TEST_CASE("groups") {
  check_windows("Conv2DBackpropInput", "sizes half_w x", "groups -");
  check_windows("Conv2DBackpropFilter", "x half_sizes x", "groups -");
  check_windows("Conv3D", "x3 half_w3", "groups -");
  check_windows("Conv3DBackpropInputV2", "sizes3 half_w3 x3", "groups -");
  check_windows("Conv3DBackpropFilterV2", "x3 half_sizes3 x3", "groups -");
  check_windows("_FusedConv2D", "x half_w fused_ops=('BiasAdd','Relu')", "groups -");
  check_windows("Conv", "groups=2", "groups groups");
  check_windows("Conv2D", "x half_w", "- -");
  check_windows("Conv2DBackpropInput", "sizes w x", "- -");
  check_windows("Conv2DBackpropInput", "fed half_w x", "- -");
  check_windows("Conv2DBackpropFilter", "open half_sizes x", "- -");
}

TEST_CASE("fusions depend on the device and the release") {
  CHECK(codes("_FusedConv2D fused_ops=('BiasAdd','Relu6')") == "- -");
  CHECK(codes("_FusedConv2D fused_ops=('BiasAdd','Add','Relu')") == "fused_ops fused_ops");
  CHECK(codes("_FusedConv2D fused_ops=('FusedBatchNorm')") == "- fused_ops");
  CHECK(codes("_FusedConv2D fused_ops=('FusedBatchNorm')", "2.22") == "- -");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd','GeluApproximate')") == "fused_ops -");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd','Tanh')") == "fused_ops fused_ops");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd','Tanh') T=half") == "- -");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd','Tanh')", "2.22") == "- -");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd') T=bfloat16") == "needs_onednn -");
  CHECK(codes("_FusedMatMul fused_ops=('BiasAdd') T=bfloat16", "2.22") == "- -");
  CHECK(codes("_FusedConv2D fused_ops=('BiasAdd') T=half", "2.22") == "needs_onednn -");
  CHECK(codes("_FusedConv3D") == "needs_onednn -");

  const std::string norm = "_FusedBatchNormEx U=float ", relu = norm + "activation_mode='Relu' ";
  CHECK(codes(relu) == "needs_onednn fused_activation");
  CHECK(codes(relu + "is_training=false") == "needs_onednn -");
  CHECK(codes(relu + "T=half") == "- -");
  CHECK(codes(relu + "T=half data_format='NCHW'") == "- fused_activation");
  CHECK(codes(norm + "T=half num_side_inputs=1") == "- fused_activation");
}

TEST_CASE("options that a kernel lacks") {
  CHECK(codes("Cast SrcT=string DstT=float") == "string_cast -");
  CHECK(codes("Cast SrcT=string DstT=string") == "- -");
  CHECK(codes("AsString T=int32 precision=2") == "number_format -");
  CHECK(codes("AsString T=int64 shortest=true") == "number_format -");
  CHECK(codes("AsString fill='x'") == "number_format -");
  CHECK(codes("AsString precision=2 fill='0'") == "- -");
  CHECK(codes("ResizeBilinear align_corners=true half_pixel_centers=true") ==
        "pixel_alignment pixel_alignment");
  CHECK(codes("ResizeBilinear half_pixel_centers=true") == "- -");
  CHECK(codes("DecodePng channels=2 dtype=uint8") == "image_decoding -");
  CHECK(codes("DecodeJpeg ratio=3") == "image_decoding -");
  CHECK(codes("DecodeJpeg ratio=4 channels=3") == "- -");
  CHECK(codes("Dequantize T=quint8 mode='MIN_FIRST' axis=0") == "quantization_mode -");
  CHECK(codes("Dequantize T=quint8 mode='SCALED' dtype=bfloat16") == "quantization_mode -");
  CHECK(codes("QuantizeV2 T=quint8 round_mode='HALF_TO_EVEN'") == "quantization_mode -");
  CHECK(codes("QuantizeV2 T=quint8 mode='MIN_FIRST'") == "- -");
  CHECK(codes("StatelessRandomUniformV2 sizes v v two") == "random_algorithm random_algorithm");
  CHECK(codes("StatelessRandomUniformV2 sizes v v fed") == "- -");
}

TEST_CASE("what only the GPU refuses") {
  CHECK(codes("LRN depth_radius=8") == "- lrn_range");
  CHECK(codes("LRN depth_radius=7") == "- -");
  CHECK(float_codes("LRN", "beta", "f: 0.001") == "- lrn_range");
  CHECK(float_codes("LRNGrad", "bias", "f: 0") == "- lrn_range");
  CHECK(float_codes("LRN", "beta", "f: 0.01") == "- -");
  CHECK(codes("Bincount fed two v") == "- bincount_weights");
  CHECK(codes("DenseBincount fed two v Tidx=int32") == "- bincount_weights");
  CHECK(codes("DenseBincount fed two v Tidx=int32 binary_output=true") == "- -");
  CHECK(codes("Bincount fed two none") == "- -");
  CHECK(codes("TridiagonalSolve perturb_singular=true") == "- perturb_singular");
  CHECK(codes("TridiagonalSolve") == "- -");
}

TEST_CASE("ranks") {
  CHECK(codes("MirrorPad full") == "rank rank");
  CHECK(codes("MirrorPad x3") == "- -");
  CHECK(codes("ArgMax a two\n a Placeholder shape=[2,2,2,2,2,2,2,2]") == "rank rank");
  CHECK(codes("ArgMax full two") == "- -");
  CHECK(codes("Mul full alternating") == "rank -");
  CHECK(codes("BroadcastTo alternating a\n a Const value={2,2,2,2,2,2}") == "rank -");
  // Two axes merge, or might.
  CHECK(codes("Mul full a\n a Placeholder shape=[2,1,2,1,2,2]") == "- -");
  CHECK(codes("Mul full a\n a Placeholder shape=[2,1,2,1,2,?]") == "- -");
  // Grappler may rewrite these.
  CHECK(codes("Mul full alternating\n a Mul n v") == "- -");
  CHECK(codes("Mul full a\n a OnesLike alternating") == "- -");
}

TEST_CASE("it is quiet where another kernel runs, or none") {
  const std::string first = "data_format='NCHW' ";
  check_windows("Conv2D", first + "_XlaCompile=true", "- -");
  check_windows("Conv2D", first + "_kernel='mine'", "- -");
  check_windows("Conv2D", first + "T=string", "- -");
  check_windows("Conv2D", first + "empty w", "- -");
  CHECK_FALSE(refusal_of("Cast SrcT=string DstT=float", DeviceSpec::kUnset));
}

TEST_CASE("it is quiet about malformed nodes") {
  const std::string_view ops =
      "ArgMax AsString AvgPool Bincount BroadcastTo Cast Conv Conv2D Conv2DBackpropFilter "
      "Conv2DBackpropInput Conv3D DepthwiseConv2dNative FractionalMaxPool LRN MaxPool MaxPoolV2 "
      "Mul StatelessRandomUniformV2";
  for (const std::string_view rest :
       {"", "v", "v v none v v", "strides=(2) ksize=(2,2) dilations=2 groups='two'",
        "strides=(0,0,-1,0) ksize=(-1,0,0,0) padding='EXPLICIT' explicit_paddings=(9)"}) {
    for (const std::string_view op : split(ops, ' ')) {
      const std::string node = fmt::format("{} {}", op, rest);
      CAPTURE(node);
      CHECK(codes(node) == "- -");
    }
  }
}

}  // namespace
}  // namespace graphplace::test

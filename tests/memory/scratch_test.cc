// The sizes are those that tests/mock_gpu/kernel_scratch.py measured, unless a test says otherwise.
#include "analysis/memory/scratch.h"

#include <fmt/core.h>

#include <cmath>

#include "graphplace/audit.h"
#include "support/counted.h"

namespace graphplace::test {
namespace {

constexpr KernelSite kAmpere{true, 8}, kTuring{true, 7.5}, kPascal{true, 6};
constexpr KernelSite kKeptLast{true, 8, true}, kTurnedFirst{true, 8, true, true};
constexpr int64_t kMebibyte = 1 << 20;

KernelScratch scratch_at(const KernelSite& site, const std::string& lines) {
  const Analysis graph(lines, {.release = "2.22"});
  return scratch_of(graph.shaped, graph.id("out"), site);
}

// The requests of `out` that come to a MiB or more, in MiB, and after a bar those of its tuning.
std::string requests_at(const KernelSite& site, const std::string& lines) {
  const KernelScratch scratch = scratch_at(site, lines);
  std::string text;
  const auto add = [&](int64_t bytes) {
    if (bytes >= kMebibyte)
      text += fmt::format(" {}", std::llround(static_cast<double>(bytes) / kMebibyte));
  };
  for (const Size& size : scratch.before_outputs) add(size.most.value_or(0));
  for (const Size& size : scratch.after_outputs) add(size.most.value_or(0));
  if (!scratch.tuning.empty()) text += " |";
  for (const int64_t bytes : scratch.tuning) add(bytes);
  return text.empty() ? text : text.substr(1);
}

std::string operand(std::string_view name, std::string_view shape,
                    std::string_view dtype = "float") {
  return fmt::format("{} Placeholder shape=[{}] dtype={}\n", name, shape, dtype);
}

// Of 32 images of 64 x 64 x 64.
struct ConvolutionCase {
  std::string dtype = "float", window = "3,3", op = "Conv2D";
  int stride = 1;

  std::string forward() const { return lines("", "x w"); }
  std::string for_input() const { return lines("BackpropInput", "x_sizes w dy"); }
  std::string for_filter() const { return lines("BackpropFilter", "x w_sizes dy"); }

  std::string lines(std::string_view pass, std::string_view inputs) const {
    const bool is_depthwise = op != "Conv2D";
    const std::string filter = window + (is_depthwise ? ",64,1" : ",64,48");
    const int size = (63 + stride) / stride;
    return operand("x", "32,64,64,64", dtype) + operand("w", filter, dtype) +
           operand("dy", fmt::format("32,{0},{0},{1}", size, is_depthwise ? 64 : 48), dtype) +
           fmt::format(
               "x_sizes Const value={{32,64,64,64}} \n w_sizes Const value={{{0}}} \n"
               "out {1}{2} {3} T={4} strides=(1,{5},{5},1) padding='SAME'",
               filter, op, pass, inputs, dtype, stride);
  }
};

TEST_CASE("a convolution is tuned on a second result, between guards") {
  CHECK(requests_at(kAmpere, ConvolutionCase().forward()) == "| 40 16");
  CHECK(requests_at(kAmpere, ConvolutionCase().for_input()) == "32 | 48 16");
  CHECK(requests_at(kAmpere, ConvolutionCase().for_filter()) == "| 16 16");
  CHECK(scratch_at(kAmpere, ConvolutionCase().forward()).after_outputs.at(0).least == 110'592);
}

TEST_CASE("a convolution transposes its images unless the card is fast with channels last") {
  CHECK(requests_at(kTuring, ConvolutionCase().forward()) == "32 24 | 40 16");
  CHECK(requests_at(kTuring, ConvolutionCase().for_input()) == "24 32 | 48 16");
  CHECK(requests_at(kTuring, ConvolutionCase().for_filter()) == "24 32 | 16 16");
  CHECK(requests_at(kTuring, ConvolutionCase{"half"}.forward()) == "| 28 16");
  CHECK(requests_at(kPascal, ConvolutionCase{"half"}.forward()) == "16 12 | 28 16");
  CHECK(requests_at(kAmpere, ConvolutionCase{"double"}.forward()) == "64 48 | 64 16");
}

TEST_CASE("uneven padding copies the image") {
  const ConvolutionCase strided{.stride = 2};
  CHECK(requests_at(kAmpere, strided.forward()) == "33 | 22 16");
  CHECK(requests_at(kTuring, strided.forward()) == "33 33 | 22 16");
  CHECK(requests_at(kTuring, strided.for_filter()) == "33 6 33 | 16 16");
  // Tuning asks for 49, but is over before the 32 are.
  CHECK(requests_at(kAmpere, strided.for_input()) == "33 32 | 17 16");
}

TEST_CASE("a convolution that is a matmul holds nothing, unless it is turned to channels first") {
  const ConvolutionCase pixel{.window = "1,1"};
  CHECK(requests_at(kTuring, pixel.forward()).empty());
  CHECK(requests_at(kKeptLast, pixel.forward()).empty());
  CHECK(requests_at(kTurnedFirst, pixel.for_filter()) == "| 16 16");
}

TEST_CASE("bfloat16 is widened before Ampere") {
  CHECK(requests_at(kAmpere, ConvolutionCase{"bfloat16"}.forward()) == "| 28 16");
  CHECK(requests_at(kTuring, ConvolutionCase{"bfloat16"}.forward()) == "32 24 32 24 | 40 16");
  CHECK(requests_at(kTuring, ConvolutionCase{"bfloat16", "1,1"}.forward()) == "32 24");
}

TEST_CASE("cuDNN runs only some depthwise convolutions") {
  const std::string op = "DepthwiseConv2dNative";
  CHECK(requests_at(kAmpere, ConvolutionCase{"float", "3,3", op}.for_input()).empty());
  CHECK(requests_at(kAmpere, ConvolutionCase{"half", "3,3", op}.for_input()) == "16 | 32 16");
  CHECK(requests_at(kAmpere, ConvolutionCase{"half", "3,3", op, 3}.forward()).empty());
  CHECK(requests_at(kAmpere, ConvolutionCase{"half", "9,9", op}.for_filter()) == "32 32");
}

TEST_CASE("a convolution's workspace stays under TensorFlow's limit") {
  CHECK(scratch_at(kAmpere, ConvolutionCase().forward()).workspace == 56 * kMebibyte + 110'592);
  CHECK(scratch_at(kAmpere, operand("x", "8192,64,64,64") + operand("w", "3,3,64,64") +
                                "out Conv2D x w strides=(1,1,1,1) padding='SAME'")
            .workspace == 8192 * kMebibyte);
}

TEST_CASE("a float32 convolution that is fused with a Relu transposes its images on any card") {
  const KernelSite fused{.is_gpu = true, .is_optimized = true, .is_fused = true};
  CHECK(requests_at(fused, ConvolutionCase().forward()) == "32 24 | 40 16");
  CHECK(requests_at(kKeptLast, ConvolutionCase().forward()) == "| 40 16");
}

TEST_CASE("pooling copies volumes, explicit padding, and what an average's gradient lacks") {
  const std::string images = operand("x", "32,64,64,64") + operand("y", "32,32,32,64") +
                             "sizes Const value={32,64,64,64} \n";
  const std::string window = " ksize=(1,3,3,1) strides=(1,2,2,1) padding=";
  const std::string uneven = window + "'EXPLICIT' explicit_paddings=(0,0,0,1,0,1,0,0)";
  CHECK(requests_at(kAmpere, images + "out MaxPoolGrad x y y" + window + "'SAME'").empty());
  CHECK(requests_at(kAmpere, images + "out AvgPoolGrad sizes y" + window + "'SAME'") == "32 8");
  CHECK(requests_at(kAmpere, images + "out MaxPool x" + uneven) == "33");
  CHECK(requests_at(kAmpere, images + "out MaxPoolGrad x y y" + uneven) == "33 33");

  const std::string volumes = operand("x", "4,32,32,32,64") + operand("y", "4,16,16,16,64");
  const std::string cube = " ksize=(1,2,2,2,1) strides=(1,2,2,2,1) padding='SAME'";
  CHECK(requests_at(kAmpere, volumes + "out MaxPool3D x" + cube) == "32 4");
  CHECK(requests_at(kAmpere, volumes + "out MaxPool3DGrad x y y" + cube) == "32 4 32 4");
}

TEST_CASE("a batch norm trains with its channels first") {
  const auto norm = [](const std::string& dtype, const std::string& node) {
    return operand("x", "32,64,64,64", dtype) + operand("c", "64") + "out " + node +
           " U=float T=" + dtype;
  };
  const std::string forward = "FusedBatchNormV3 x c c c c";
  CHECK(requests_at(kAmpere, norm("float", forward)) == "32 32");
  CHECK(requests_at(kAmpere, norm("float", forward + " is_training=false")).empty());
  CHECK(requests_at(kAmpere, norm("float", "FusedBatchNormGradV3 x x c c c c")) == "32 32 32");
  CHECK(requests_at(kTuring, norm("bfloat16", forward)) == "32 32 32 32");
  CHECK(requests_at(kTurnedFirst, norm("float", forward)).empty());
  CHECK(requests_at(kKeptLast, norm("half", forward)) == "16 16");
}

TEST_CASE("a bias's gradient is tuned with a copy if its channels are first") {
  const std::string lines = operand("x", "32,64,64,64") + "out BiasAddGrad x";
  CHECK(requests_at(kAmpere, lines).empty());
  CHECK(requests_at(kTurnedFirst, lines) == "| 32");
}

TEST_CASE("dense kernels hold intermediate results") {
  const std::string matrix = operand("x", "1024,8192") + "four Const value={4}! \n";
  CHECK(requests_at(kAmpere, operand("x", "1024,8192", "half") + "out Softmax x T=half") ==
        "16 32");
  CHECK(requests_at(kAmpere, matrix + "out SoftmaxCrossEntropyWithLogits x x") == "32");
  CHECK(requests_at(kAmpere, matrix + "out Round x") == "32 32 32 32 8");
  CHECK(requests_at(kAmpere, matrix + "out Multinomial x four") == "128 128");
  CHECK(requests_at(kAmpere, matrix + operand("t", "1024", "int64") + operand("k", "", "int64") +
                                 "out InTopKV2 x t k T=int64") == "64");
  CHECK(requests_at(kAmpere, operand("x", "32,256,256,3") + "out RGBToHSV x") == "8");
  CHECK(requests_at(kAmpere, operand("dy", "32,64,64,64") + operand("x", "32,32,32,64", "half") +
                                 "out ResizeBilinearGrad dy x T=half") == "8");
  CHECK(requests_at(kAmpere, operand("x", "8388608", "int32") + operand("w", "0") +
                                 "n Const value={4096}! \n out Bincount x n w") == "3");
  CHECK(requests_at(kAmpere, operand("x", "64,256,8,64") +
                                 "out Einsum x x N=2 equation='aecd,abcd->acbe'") == "32 32 128");
}

TEST_CASE("sorts hold a second copy of their keys and values") {
  const auto top = [](const std::string& k) {
    return operand("x", "1024,8192") + "k Const value={" + k + "}! \n out TopKV2 x k";
  };
  CHECK(requests_at(kAmpere, top("99")).empty());
  CHECK(requests_at(kAmpere, top("100")) == "32 32 32 64");
  CHECK(requests_at(kAmpere, top("8192")) == "32 64");

  const std::string rows = operand("x", "524288,16") + operand("ids", "524288", "int64") +
                           operand("parts", "524288", "int32") + "n Const value={262144}! \n";
  const std::string wide = " Tidx=int64 Tsegmentids=int64";
  CHECK(requests_at(kAmpere, rows + "out DynamicPartition x parts num_partitions=4") == "2 2 2 4");
  CHECK(requests_at(kAmpere, rows + "out SparseSegmentMeanGrad x ids ids n" + wide) == "2 4 4 8");
  CHECK(requests_at(kAmpere, rows + "out SparseSegmentSumWithNumSegments x ids ids n" + wide) ==
        "2");
  // The three in the middle are for values that all differ, which a mock cannot show.
  CHECK(requests_at(kAmpere, rows + "out Unique ids T=int64") == "2 4 2 2 2 2 6");
  CHECK(requests_at(kAmpere, operand("i", "524288,2", "int64") + operand("v", "524288") +
                                 operand("s", "2", "int64") + "out SparseReorder i v s") ==
        "4 4 4 4 8");
}

TEST_CASE("fused cells hold one time step") {
  const std::string cell = operand("x", "8,2048,256") + operand("s", "2048,512") +
                           operand("w", "768,2048") + operand("u", "512") + operand("b", "2048") +
                           operand("n", "", "int64") + operand("all", "8,2048,512");
  CHECK(requests_at(kAmpere, cell + "out BlockLSTM n x s s w u u u b") == "6 16");
  CHECK(requests_at(kAmpere, cell + "out BlockLSTMGrad n x s s w u u u b all all all all all all "
                                    "all all all use_peephole=false") == "6 6 4 4 4 4 4 16 4 4");
}

TEST_CASE("by their source, these hold what a mock cannot show") {
  CHECK(requests_at(kAmpere, operand("x", "8,1024,1024") + "out MatrixInverse x") == "32 4");
  CHECK(requests_at(kAmpere, operand("x", "4096,1024", "complex64") + "out FFT x") == "32");
  CHECK(requests_at(kAmpere, operand("x", "4096,1021", "complex64") + "out FFT x") == "255");
  CHECK(requests_at(kAmpere,
                    operand("boxes", "16384,4") + operand("scores", "16384") + operand("t", "") +
                        "n Const value={100}! \n out NonMaxSuppressionV3 boxes scores n t t") ==
        "32");
}

TEST_CASE("some kernels write over an input only on the CPU") {
  const std::string lines =
      "x Placeholder shape=[1,8,8,4] \n y Placeholder shape=[1,4,4,4] \n a Neg x \n"
      "out MaxPoolGrad a y y ksize=(1,2,2,1) strides=(1,2,2,1) padding='SAME'";
  // The CPU's kernel has 512 bytes of indices.
  CHECK(Counted(lines).peak() == 1024 + 512);
  CHECK(Counted(lines, {}).result.steps[0].devices.back().activity.peak.least == 2048);
}

TEST_CASE("a scatter into a tensor writes over it") {
  CHECK(Counted(operand("x", "100,4") + operand("i", "1,1", "int32") + operand("u", "1,4") +
                "a Neg x \n out TensorScatterAdd a i u Tindices=int32")
            .peak() == 1600);
}

TEST_CASE("cuDNN's recurrent layers get bounds, just over what cuDNN asks for") {
  // From cudnnGetRNNTempSpaceSizes of 9.19, for 100 steps of a batch of 64, and 128 inputs.
  struct Measured {
    const char *attrs, *states, *weights;
    int64_t workspace, reserve;
  };
  for (const Measured& each :
       {Measured{"rnn_mode='lstm'", "1,64,256", "395264", 46'662'400, 32'768'256},
        Measured{"rnn_mode='gru'", "1,64,256", "296448", 42'664'704, 39'321'856},
        Measured{"direction='bidirectional'", "4,64,256", "2367488", 141'165'312, 144'179'456}}) {
    const Analysis graph(operand("x", "100,64,128") + operand("s", each.states) +
                         operand("w", each.weights) + "out CudnnRNN x s s w " + each.attrs);
    const Port reserve{graph.id("out"), 3};
    CHECK(!graph.shaped.shape(reserve).is_known());
    const int64_t reserved = graph.shaped.bound(reserve).bytes(DType::float32).value_or(0);
    CHECK((each.reserve <= reserved && reserved < each.reserve / 10 * 11));
    const Size workspace = scratch_of(graph.shaped, reserve.node, kAmpere).after_outputs.at(0);
    CHECK(!workspace.is_exact());
    CHECK((each.workspace <= workspace.most && workspace.most < each.workspace / 2 * 3));
  }
}

TEST_CASE("a call that a GPU swaps for cuDNN's kernel is bounded by that too") {
  const auto marked = [](const std::string& name, const std::string& device,
                         const std::string& more = "") {
    return function_text(name + " x h c k r b -> y:y:0", "y Neg h",
                         "attr { key: 'api_implements' value { s: 'lstm_1' } } attr { key: "
                         "'api_preferred_device' value { s: '" +
                             device + "' } }" + more);
  };
  const auto bound = [](const std::string& library, const Options& options) {
    const std::string nodes =
        graph_text(operand("x", "64,100,128") + operand("s", "64,256") + operand("k", "128,1024") +
                   operand("r", "256,1024") + operand("b", "1024") +
                   "out PartitionedCall x s s k r b f=&loop "
                   "Tin=<float,float,float,float,float,float> Tout=<float> \n");
    Audit audit = Audit::open(Input("graph", nodes + "library { " + library + " }"), options);
    return audit.memory().steps.at(0).devices.back().upper_bound_bytes.value();
  };
  const std::string loop = marked("loop", "CPU"), cudnn = marked("cudnn", "GPU");
  const int64_t plain = bound(loop, {.gpus = 1});
  CHECK(bound(loop + cudnn, {.gpus = 1}) > plain + 46'662'400 + 32'768'256);
  CHECK(bound(loop + cudnn, {.gpus = 0}) == bound(loop, {.gpus = 0}));
  const std::string trained =
      marked("loop", "CPU", " attr { key: 'backward_function_name' value { s: 'g' } }");
  CHECK(bound(trained + cudnn, {.gpus = 1}) > bound(loop + cudnn, {.gpus = 1}));
}

TEST_CASE("odd operands give no requests") {
  for (const char* op : {"Conv2D x x", "Conv2DBackpropInput x x x", "DepthwiseConv2dNative x x",
                         "AvgPoolGrad x x", "MaxPoolGrad x x", "Multinomial x x", "Svd x",
                         "FFT3D x", "TopKV2 x x", "BlockLSTMGrad x x x", "CudnnRNN x x x x"}) {
    CHECK_MESSAGE(requests_at(kTurnedFirst, operand("x", "") + "out " + op).empty(), op);
  }
}

}  // namespace
}  // namespace graphplace::test

#include "analysis/memory/scratch.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "analysis/memory/einsum_scratch.h"
#include "analysis/memory/gpu_scratch.h"
#include "base/text.h"

namespace graphplace {

namespace {

// The gradients unfold images into a matrix of patches: as many as it takes to fill a cache,
// whatever the batch.
int64_t unfolded_images(const SizedNode& kernel) {
  const bool is_for_input = kernel.op().find("Input") != std::string_view::npos;
  const Shape& filter = is_for_input ? kernel.inputs[1] : kernel.output;
  const Shape& gradient = kernel.inputs[2];
  const int spatial = filter.rank() - 2,
            first = kernel.shaped.typed.is_channels_first(kernel.node) ? 2 : 1;
  if (spatial < 2 || gradient.rank() != filter.rank()) return 0;
  const int64_t patches =
      saturating_product(gradient.slice(first, first + spatial).elements().value_or(INT64_MAX),
                         kernel.bytes(filter.slice(0, spatial + 1)));
  const int64_t per_image = saturating_sum(saturating_sum(patches, kernel.bytes(gradient.slice(1))),
                                           kernel.bytes(filter));
  // An image that can keep the threads busy goes alone. Two threads are assumed.
  constexpr int64_t kCache = 30 << 20, kEnoughForThreads = 2 * (256 << 10);
  const bool goes_alone =
      is_for_input && (gradient[0] == 1 || (spatial == 2 && per_image >= kEnoughForThreads));
  const int64_t bytes = per_image == 0 || goes_alone
                            ? patches
                            : saturating_product((kCache - 1) / per_image + 1, patches);
  // Volumes have a slower way that needs no room.
  constexpr int64_t kMostOverhead = 25;
  return spatial == 3 && bytes / std::max<int64_t>(kernel.all_operands(), 1) > kMostOverhead
             ? 0
             : bytes;
}

// A grouped convolution shuffles its operands.
int64_t grouped_convolution(const SizedNode& kernel) {
  const Shape &image = kernel.inputs[0], &filter = kernel.inputs[1];
  if (image.rank() != 4 || filter.rank() != 4) return 0;
  const Dim channels = image[kernel.shaped.typed.is_channels_first(kernel.node) ? 1 : 3];
  return channels == filter[2] ? 0 : kernel.all_operands();
}

// It finds the maxima again, and keeps an index for each.
int64_t pooling_indices(const SizedNode& kernel) {
  return kernel.inputs[1].bytes(DType::int64).value_or(0);
}

// With channels first, it works on copies that have them last.
int64_t transposed_images(const SizedNode& kernel) {
  const int copies = kernel.op().find("Grad") != std::string_view::npos ? 3 : 2;
  return kernel.shaped.typed.is_channels_first(kernel.node)
             ? saturating_product(kernel.bytes(kernel.output), copies)
             : 0;
}

// Over three runs of axes that are reduced or kept, it first moves the reduced ones to the end.
int64_t shuffled_reduction(const SizedNode& kernel) {
  const Shape& input = kernel.inputs[0];
  const Values axes = kernel.shaped.facts(kernel.shaped.graph().data_inputs(kernel.node)[1])
                          .values.value_or(Values());
  std::optional<bool> last;
  int runs = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_reduced = std::any_of(axes.begin(), axes.end(), [&](int64_t each) {
      return each == axis || each == axis - input.rank();
    });
    if (input[axis] != 1 && std::exchange(last, is_reduced) != is_reduced) ++runs;
  }
  return runs > 3 ? kernel.bytes(input) : 0;
}

// The CPU multiplies bfloat16 as float32.
int64_t widened_operands(const SizedNode& kernel) {
  const bool is_narrow = dtype_name(kernel.shaped.typed.type({kernel.node, 0}).dtype) == "bfloat16";
  return is_narrow ? saturating_product(kernel.all_operands(), 2) : 0;
}

int64_t einsum(const SizedNode& kernel) {
  return saturating_product(
      einsum_scratch(kernel.attr("equation").string(), kernel.inputs, kernel.output), kernel.width);
}

int64_t copy_of_input(const SizedNode& kernel) { return kernel.bytes(kernel.inputs[0]); }

// A ring receives each other member's share into a buffer of its own. NCCL brings its own memory.
int64_t ring_buffers(const SizedNode& kernel) {
  return kernel.attr("communication_hint").string() == "nccl" ? 0 : copy_of_input(kernel);
}

// Real transforms go through the whole complex spectrum.
int64_t full_spectrum(const SizedNode& kernel) {
  const bool is_inverse = kernel.op().starts_with('I');
  return saturating_product(kernel.bytes(is_inverse ? kernel.output : kernel.inputs[0]),
                            is_inverse ? 2 : 1);
}

// The joined input and state, and the gates.
int64_t cell_gates(const SizedNode& kernel) {
  const Shape& weights = kernel.inputs[kernel.op().starts_with("GRU") ? 2 : 3];
  if (weights.rank() != 2 || kernel.output.rank() != 2) return 0;
  const int64_t joined = saturating_product(weights[0], kernel.op().starts_with("GRU") ? 2 : 1);
  return kernel.bytes({kernel.output[0], saturating_sum(joined, weights[1])});
}

}  // namespace

struct Scratch::Rule {
  std::string_view ops;
  size_t inputs;
  int64_t (*on_cpu)(const SizedNode&);
  int64_t (*on_gpu)(const SizedNode&) = nullptr;
};

Scratch::Scratch(const ShapedGraph& shaped) : shaped_(shaped), rules_(shaped.graph().ops().size()) {
  static constexpr Rule kRules[] = {
      {"Conv2DBackpropFilter Conv2DBackpropInput Conv3DBackpropFilterV2 Conv3DBackpropInputV2", 3,
       unfolded_images, gpu_scratch::convolution},
      {"Conv Conv2D _FusedConv2D", 2, grouped_convolution, gpu_scratch::convolution},
      {"Conv3D", 2, nullptr, gpu_scratch::convolution},
      {"TopK TopKV2", 1, nullptr, gpu_scratch::top_k},
      {"LogSoftmax Softmax", 1, nullptr, gpu_scratch::softmax},
      {"SoftmaxCrossEntropyWithLogits", 1, nullptr, copy_of_input},
      {"CollectiveReduce CollectiveReduceV2", 1, ring_buffers, ring_buffers},
      {"MaxPoolGrad MaxPoolGradV2", 3, pooling_indices},
      {"FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 "
       "FusedBatchNormV2 FusedBatchNormV3",
       1, transposed_images},
      {"All Any EuclideanNorm Max Mean Min Prod Sum", 2, shuffled_reduction, shuffled_reduction},
      {"BatchMatMul BatchMatMulV2 MatMul", 2, widened_operands},
      {"Einsum", 1, einsum, einsum},
      {"MirrorPadGrad", 1, copy_of_input, copy_of_input},
      {"IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D", 1, full_spectrum},
      {"GRUBlockCell LSTMBlockCell", 4, cell_gates, cell_gates},
  };
  for (const Rule& rule : kRules) {
    for (const std::string_view op : split(rule.ops, ' ')) {
      if (const int32_t id = shaped.graph().ops().find(op); id != NameTable::kMissing)
        rules_[id] = &rule;
    }
  }
}

Size Scratch::of(NodeId node, bool is_on_gpu) const {
  const Rule* rule = rules_[shaped_.graph().op_id(node)];
  const auto inputs = shaped_.graph().data_inputs(node);
  const auto bytes_of = rule == nullptr ? nullptr : is_on_gpu ? rule->on_gpu : rule->on_cpu;
  if (bytes_of == nullptr || inputs.size() < rule->inputs ||
      shaped_.typed.output_count(node) == 0) {
    return {};
  }
  SizedNode kernel{shaped_,
                   node,
                   {},
                   shaped_.bound({node, 0}),
                   element_bytes(shaped_.typed.type({node, 0}).dtype).value_or(0)};
  bool is_certain = shaped_.shape({node, 0}).is_known();
  for (const Port& input : inputs) {
    kernel.inputs.push_back(shaped_.bound(input));
    is_certain &= shaped_.shape(input).is_known();
  }
  // The tensors themselves are then reported as unknown.
  if (!kernel.output.is_known() ||
      !std::all_of(kernel.inputs.begin(), kernel.inputs.end(), std::mem_fn(&Shape::is_known)))
    return {};
  const int64_t bytes = bytes_of(kernel);
  return is_certain ? Size::exactly(bytes) : Size::at_most(bytes);
}

}  // namespace graphplace

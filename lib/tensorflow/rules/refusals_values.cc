// Limits on the options, types and ranks of other ops.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/rules/refusals.h"

namespace graphplace::tf::rules::refusals {
namespace {

std::optional<float> real(const Attr& attr) {
  std::optional<float> value;
  for (const wire::Field& field : wire::Fields(attr.encoded())) {
    if (field.number != attr_field::kFloat || field.type != wire::Type::fixed32) continue;
    std::memcpy(&value.emplace(), field.bytes.data(), sizeof(float));
  }
  return value;
}

// The CPU's kernel is registered for every pair of types.
Verdict cast_of_text(const Node& node) {
  const DType from = node.type("SrcT"), to = node.type("DstT");
  if (from == DType::unknown || to == DType::unknown) return std::nullopt;
  if ((from == DType::string) == (to == DType::string)) return std::nullopt;
  return Refusal{"string_cast", fmt::format("{} to {}", dtype_name(from), dtype_name(to)),
                 to == DType::string ? "use tf.strings.as_string" : "use tf.strings.to_number"};
}

Verdict number_format(const Node& node) {
  constexpr std::string_view kCode = "number_format";
  const std::string_view fill = node.attr("fill").string();
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string_view::npos) {
    return Refusal{kCode, fmt::format("fill '{}'", fill), "fill with a space or 0"};
  }
  const std::string type = dtype_name(node.type());
  if (!type.starts_with("int") && !type.starts_with("uint")) return std::nullopt;
  const char* const fix = "leave it out, or cast to a floating-point type first";
  if (node.attr("precision").integer() >= 0) return Refusal{kCode, "a precision for " + type, fix};
  for (const char* notation : {"scientific", "shortest"}) {
    if (!node.attr(notation).is_true()) continue;
    return Refusal{kCode, fmt::format("{} notation for {}", notation, type), fix};
  }
  return std::nullopt;
}

Verdict two_alignments(const Node& node) {
  if (!node.attr("align_corners").is_true() || !node.attr("half_pixel_centers").is_true()) {
    return std::nullopt;
  }
  return Refusal{"pixel_alignment", "align_corners together with half_pixel_centers",
                 "set only one of them"};
}

Verdict decoded_channels(const Node& node) {
  const int64_t channels = node.attr("channels").integer().value_or(0);
  if (channels != 2 && channels <= 4) return std::nullopt;
  return Refusal{"image_decoding", fmt::format("{} channels", channels),
                 "ask for 1, 3 or 4, or for 0 to keep the image's own"};
}

Verdict jpeg_ratio(const Node& node) {
  const int64_t ratio = node.attr("ratio").integer().value_or(1);
  if (ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8) return std::nullopt;
  return Refusal{"image_decoding", fmt::format("ratio {}", ratio),
                 "shrink by 1, 2, 4 or 8, and resize the result"};
}

Verdict quantization_mode(const Node& node) {
  const std::string_view mode = node.attr("mode").string();
  const auto refuse = [&](std::string_view beside, std::string_view instead) {
    return Refusal{"quantization_mode", fmt::format("mode {} with {}", mode, beside),
                   fmt::format("use mode {}", instead)};
  };
  if (mode == "MIN_FIRST" && node.attr("axis").integer() >= 0) return refuse("an axis", "SCALED");
  if (mode != "SCALED" && node.attr("round_mode").string() == "HALF_TO_EVEN") {
    return refuse("round_mode HALF_TO_EVEN", "SCALED");
  }
  if (mode != "MIN_COMBINED" && node.type("dtype") == DType::bfloat16) {
    return refuse("a result of bfloat16", "MIN_COMBINED");
  }
  return std::nullopt;
}

Verdict threefry(const Node& node) {
  constexpr int64_t kThreeFry = 2;
  if (node.integers("alg") != Values{kThreeFry}) return std::nullopt;
  return Refusal{"random_algorithm", "the algorithm ThreeFry",
                 "use Philox, or compile it with jit_compile=True"};
}

Verdict beyond_cudnn_lrn(const Node& node) {
  const auto refuse = [](std::string what) {
    return Refusal{"lrn_range", std::move(what),
                   "place it on the CPU, or keep depth_radius from 1 to 7, beta above 0.01 and "
                   "bias above 1e-5"};
  };
  const int64_t radius = node.attr("depth_radius").integer().value_or(1);
  if (radius < 1 || radius > 7) return refuse(fmt::format("depth_radius {}", radius));
  // The kernel first rounds to its own type, so values at the limit may go either way.
  for (const auto& [name, least] : {std::pair{"beta", 0.0099F}, {"bias", 0.99e-5F}}) {
    const float value = real(node.attr(name)).value_or(least);
    if (value < least) return refuse(fmt::format("{} {}", name, value));
  }
  return std::nullopt;
}

// A matrix is counted by another routine, which takes weights.
Verdict weighted_count(const Node& node) {
  const bool is_flat = node.shaped.graph().op(node.id) == "Bincount" ||
                       (node.input_shape(0).rank() == 1 && !node.attr("binary_output").is_true());
  if (!is_flat || node.input_shape(2).elements().value_or(0) == 0) return std::nullopt;
  return Refusal{"bincount_weights", "weights",
                 "place it on the CPU, or use tf.math.unsorted_segment_sum"};
}

Verdict perturbed_solver(const Node& node) {
  if (!node.attr("perturb_singular").is_true()) return std::nullopt;
  return Refusal{"perturb_singular", "perturb_singular", "place it on the CPU"};
}

template <int kMost>
Verdict rank_beyond(const Node& node) {
  const int rank = node.input_shape(0).rank();
  if (rank <= kMost) return std::nullopt;
  return Refusal{"rank", fmt::format("an input of rank {}", rank),
                 fmt::format("reshape it to at most {} axes", kMost)};
}

// Kernels merge neighbouring axes that broadcast alike. Leaving out those of unknown size can only
// merge more, so this is the least that remain.
int merged_rank(const Shape& a, const Shape& b) {
  const auto from_end = [](const Shape& shape, int i) {
    return i <= shape.rank() ? shape[shape.rank() - i] : 1;
  };
  int runs = 0;
  std::optional<std::strong_ordering> last;
  for (int i = 1; i <= std::max(a.rank(), b.rank()); ++i) {
    const Dim x = from_end(a, i), y = from_end(b, i);
    if (x == kUnknownDim || y == kUnknownDim || (x == 1 && y == 1)) continue;
    if (x != y && x != 1 && y != 1) return 0;
    if (last != (x <=> y)) ++runs;
    last = x <=> y;
  }
  return runs;
}

// Grappler drops an operation with ones or zeros, and regroups chains of arithmetic.
bool may_be_rewritten(const Node& node) {
  const Graph& graph = node.shaped.graph();
  const auto regroups = [&](NodeId id) {
    return is_one_of(graph.op(id), "Add AddN AddV2 BiasAdd Div Mul RealDiv Sub");
  };
  const auto from = [&](const Port& input) {
    return is_one_of(graph.op(input.node), "Const Fill OnesLike ZerosLike") ||
           (regroups(node.id) && regroups(input.node));
  };
  const auto into = [&](const Use& use) { return regroups(node.id) && regroups(use.consumer); };
  return std::ranges::any_of(graph.data_inputs(node.id), from) ||
         std::ranges::any_of(graph.uses(node.id), into);
}

Verdict broadcast_between(const Shape& a, const Shape& b) {
  constexpr int kMostAxes = 5;
  if (!a.has_rank() || !b.has_rank() || merged_rank(a, b) <= kMostAxes) return std::nullopt;
  return Refusal{"rank",
                 fmt::format("to broadcast {} with {}, which takes more than {} axes",
                             a.to_string(), b.to_string(), kMostAxes),
                 "transpose so that the repeated axes lie together, or use tf.tile"};
}

Verdict wide_broadcast(const Node& node) {
  const auto inputs = node.shaped.graph().data_inputs(node.id);
  if (inputs.size() != 2) return std::nullopt;
  // These ops are a large part of any graph, so the shapes are not copied.
  const Verdict refusal =
      broadcast_between(node.shaped.shape(inputs[0]), node.shaped.shape(inputs[1]));
  return refusal && !may_be_rewritten(node) ? refusal : Verdict();
}

Verdict wide_broadcast_to(const Node& node) {
  return broadcast_between(node.input_shape(0), node.shaped.output_shape(node.id));
}

constexpr Limit kValueLimits[] = {
    {"Cast", On::cpu, cast_of_text},
    {"AsString", On::cpu, number_format},
    {"ResizeBicubic ResizeBicubicGrad ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor",
     On::both, two_alignments},
    {"DecodeAndCropJpeg DecodeBmp DecodeImage DecodeJpeg DecodePng", On::cpu, decoded_channels},
    {"DecodeAndCropJpeg DecodeJpeg", On::cpu, jpeg_ratio},
    {"Dequantize QuantizeV2", On::cpu, quantization_mode},
    {"StatelessRandomNormalV2 StatelessRandomUniformFullIntV2 StatelessRandomUniformIntV2 "
     "StatelessRandomUniformV2 StatelessTruncatedNormalV2",
     On::both, threefry},
    {"LRN LRNGrad", On::gpu, beyond_cudnn_lrn},
    {"Bincount DenseBincount", On::gpu, weighted_count},
    {"TridiagonalSolve", On::gpu, perturbed_solver},
    {"MirrorPad MirrorPadGrad", On::both, rank_beyond<5>},
    {"ArgMax ArgMin", On::both, rank_beyond<7>},
    {"Add AddV2 DivNoNan Equal Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr Maximum "
     "Minimum Mul NotEqual Pow RealDiv SquaredDifference Sub",
     On::cpu, wide_broadcast},
    {"BroadcastTo", On::cpu, wide_broadcast_to},
};

}  // namespace

std::span<const Limit> value_limits() { return kValueLimits; }

}  // namespace graphplace::tf::rules::refusals

// Ops that move a window over an image: convolution, pooling and patches.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "tensorflow/rules/refusals.h"

namespace graphplace::tf::rules::refusals {
namespace {

constexpr std::string_view kStrides = "strides", kDilations = "dilations", kRates = "rates",
                           kWindow = "ksize", kPatch = "ksizes";

bool is_channels_first(const Node& node) {
  return is_one_of(node.attr("data_format").string(), "NCHW NCDHW CHANNELS_FIRST");
}

bool has_split_channels(const Node& node) {
  return node.attr("data_format").string() == "NCHW_VECT_C";
}

// A list with an entry for each axis. One that is unknown or malformed reads as all unknown.
class Axes {
 public:
  Axes(const Node& node, std::string_view name) : name_(name), list_(node.integers(name)) {
    if ((list_.size() != 4 && list_.size() != 5) || has_split_channels(node)) return;
    const bool is_first = is_channels_first(node);
    batch = list_[0];
    channels = is_first ? list_[1] : list_.back();
    spatial.assign(list_.begin() + (is_first ? 2 : 1), list_.end() - (is_first ? 0 : 1));
  }

  bool is_spatial() const {
    return std::ranges::any_of(spatial, [](int64_t entry) { return entry > 1; });
  }

  // "strides [1, 2, 2, 1]".
  std::string spell() const {
    Values sizes = list_;
    for (int64_t& size : sizes) size = std::max(size, kUnknownDim);
    return fmt::format("{} {}", name_, Shape(sizes).to_string());
  }

  int64_t batch = kUnknownDim, channels = kUnknownDim;
  Values spatial;

 private:
  std::string_view name_;
  Values list_;
};

Dim channels_of(const Node& node) {
  const Shape image = node.input_shape(0);
  if (image.rank() < 4 || has_split_channels(node)) return kUnknownDim;
  return image[is_channels_first(node) ? 1 : image.rank() - 1];
}

Verdict channels_first(const Node& node) {
  if (!is_channels_first(node)) return std::nullopt;
  return Refusal{"channels_first", fmt::format("data_format {}", node.attr("data_format").string()),
                 "place it on a GPU, or build the model with channels last"};
}

Verdict split_channels(const Node& node) {
  if (!has_split_channels(node)) return std::nullopt;
  return Refusal{"split_channels", "data_format NCHW_VECT_C",
                 "build the model with data_format NHWC"};
}

template <const std::string_view& kName>
Verdict across_batch(const Node& node) {
  const Axes axes(node, kName);
  if (axes.batch <= 1) return std::nullopt;
  return Refusal{"batch_axis", fmt::format("{} across the batch", axes.spell()),
                 fmt::format("make the batch's entry of {} 1", kName)};
}

template <const std::string_view& kName>
Verdict across_batch_or_channels(const Node& node) {
  const Axes axes(node, kName);
  if (axes.channels <= 1) return across_batch<kName>(node);
  return Refusal{"channel_axis", fmt::format("{} across the channels", axes.spell()),
                 fmt::format("make the channels' entry of {} 1; data_format says which it is, "
                             "or else it is the last",
                             kName)};
}

Verdict dilated(const Node& node) {
  const Axes dilations(node, kDilations);
  if (!dilations.is_spatial()) return std::nullopt;
  return Refusal{"dilation", dilations.spell(),
                 "dilate with SpaceToBatchND around an undilated convolution, as "
                 "tf.nn.with_space_to_batch does"};
}

Verdict unequal_strides(const Node& node) {
  const Axes strides(node, kStrides);
  const Values& steps = strides.spatial;
  if (steps.size() != 2 || std::min(steps[0], steps[1]) < 1 || steps[0] == steps[1]) {
    return std::nullopt;
  }
  return Refusal{"unequal_strides",
                 fmt::format("{}, which differ between rows and columns", strides.spell()),
                 "use a stride of 1 for both, and slice the result"};
}

Verdict refuse_groups(int64_t groups) {
  if (groups <= 1) return std::nullopt;
  return Refusal{"groups", fmt::format("a convolution in {} groups", groups),
                 "split the channels and convolve each group, or compile it with jit_compile=True"};
}

// Channels that are no multiple of the filter's are a mismatch of shapes.
Verdict groups_between(const Node& node, Dim given, const Values& filter) {
  if (filter.size() < 4 || node.attr("filter_format").string().starts_with('O')) return {};
  const Dim taken = filter[filter.size() - 2];
  return given > 0 && taken > 0 && given % taken == 0 ? refuse_groups(given / taken) : Verdict();
}

Verdict grouped(const Node& node) {
  return groups_between(node, channels_of(node), node.input_shape(1).dims());
}

Verdict grouped_input_gradient(const Node& node) {
  return groups_between(node, Axes(node, "input_sizes").channels, node.input_shape(1).dims());
}

Verdict grouped_filter_gradient(const Node& node) {
  return groups_between(node, channels_of(node), node.integers("filter_sizes"));
}

Verdict grouped_by_attr(const Node& node) {
  return refuse_groups(node.attr("groups").integer().value_or(1));
}

// Conv stands for both Conv2D and Conv3D.
Verdict dilated_volume(const Node& node) {
  return node.integers(kDilations).size() == 5 ? dilated(node) : Verdict();
}

// The CPU takes a maximum over channels only in whole, separate runs of them.
Verdict uneven_channel_pooling(const Node& node) {
  const Axes window(node, kWindow), strides(node, kStrides);
  if (window.channels <= 1) return std::nullopt;
  const auto refuse = [&](const std::string& fault) {
    return Refusal{"channel_pooling",
                   fmt::format("{} across the channels {}", window.spell(), fault),
                   "reshape the channels into groups, and reduce those with Max"};
  };
  if (window.is_spatial()) return refuse("and the image at once");
  if (strides.channels > 0 && strides.channels != window.channels) {
    return refuse("with " + strides.spell());
  }
  if (const Dim channels = channels_of(node); channels > 0 && channels % window.channels != 0) {
    return refuse(fmt::format("when there are {}", channels));
  }
  if (node.attr("padding").string() == "EXPLICIT") return refuse("with explicit padding");
  return std::nullopt;
}

Verdict padding_beyond_window(const Node& node) {
  if (node.attr("padding").string() != "EXPLICIT") return std::nullopt;
  const Axes window(node, kWindow);
  const Values amounts = node.integers("explicit_paddings");
  if (window.spatial.size() != 2 || amounts.size() != 8) return std::nullopt;
  const size_t first = is_channels_first(node) ? 4 : 2;
  for (size_t side = 0; side < 4; ++side) {
    const int64_t amount = amounts[first + side], size = window.spatial[side / 2];
    if (size < 1 || amount < size) continue;
    return Refusal{"wide_padding",
                   fmt::format("explicit padding of {} beside a window of {}", amount, size),
                   "pad by less than the window, or pad with a PadV2 before it"};
  }
  return std::nullopt;
}

Verdict fractional_beyond_image(const Node& node) {
  const std::vector<float> ratios = node.attr("pooling_ratio").floats();
  if (ratios.size() != 4 || !(ratios[0] > 1 || ratios[3] > 1)) return std::nullopt;
  const bool is_batch = ratios[0] > 1;
  return Refusal{is_batch ? "batch_axis" : "channel_axis",
                 fmt::format("pooling_ratio [{}] across the {}", fmt::join(ratios, ", "),
                             is_batch ? "batch" : "channels"),
                 "make the first and last entries of pooling_ratio 1"};
}

// Families that several rows name.
constexpr std::string_view
    kConvolutions =
        "Conv Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 "
        "Conv3DBackpropInputV2 DepthwiseConv2dNative QuantizedConv2D _FusedConv2D",
    kDepthwiseGradients = "DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput",
    kMorphology = "Dilation2D Dilation2DBackpropFilter Dilation2DBackpropInput ExtractImagePatches",
    kAveragePools = "AvgPool AvgPoolGrad QuantizedAvgPool",
    kMaxPools = "MaxPool MaxPoolGradWithArgmax MaxPoolV2 MaxPoolWithArgmax QuantizedMaxPool",
    kMaxPoolGradients = "MaxPoolGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradV2",
    kVolumePools = "AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad MaxPool3DGradGrad";

// What no kernel takes comes before what another device or oneDNN would.
constexpr Limit kWindowLimits[] = {
    {kConvolutions, On::both, across_batch_or_channels<kStrides>},
    {kConvolutions, On::both, across_batch_or_channels<kDilations>},
    {kDepthwiseGradients, On::both, across_batch_or_channels<kStrides>},
    {kMorphology, On::both, across_batch_or_channels<kStrides>},
    {kMorphology, On::both, across_batch_or_channels<kRates>},
    {"ExtractVolumePatches", On::both, across_batch_or_channels<kStrides>},
    {"ExtractImagePatches ExtractVolumePatches", On::both, across_batch_or_channels<kPatch>},
    {"Conv", On::both, grouped_by_attr},

    {kAveragePools, On::both, across_batch_or_channels<kWindow>},
    {kAveragePools, On::both, across_batch<kStrides>},
    {kMaxPools, On::both, across_batch<kWindow>},
    {kMaxPools, On::both, across_batch<kStrides>},
    {kMaxPools, On::cpu, uneven_channel_pooling},
    {"MaxPool MaxPoolV2 MaxPoolWithArgmax", On::gpu, across_batch_or_channels<kWindow>},
    {kMaxPoolGradients, On::cpu, across_batch_or_channels<kWindow>},
    {kMaxPoolGradients, On::cpu, across_batch_or_channels<kStrides>},
    {kMaxPoolGradients, On::gpu, across_batch<kWindow>},
    {kMaxPoolGradients, On::gpu, across_batch<kStrides>},
    {kVolumePools, On::both, across_batch_or_channels<kWindow>},
    {kVolumePools, On::both, across_batch_or_channels<kStrides>},
    {"MaxPool MaxPoolGrad", On::both, padding_beyond_window},
    {"FractionalAvgPool FractionalMaxPool", On::cpu, fractional_beyond_image},

    {"Conv3D QuantizedConv2D", On::cpu, grouped},
    {"Conv3DBackpropInputV2", On::cpu, grouped_input_gradient},
    {"Conv3DBackpropFilterV2", On::cpu, grouped_filter_gradient},
    {"_FusedConv2D", On::cpu, grouped, OneDnn::accepts},
    {"Conv2DBackpropInput", On::cpu, grouped_input_gradient, OneDnn::accepts},
    {"Conv2DBackpropFilter", On::cpu, grouped_filter_gradient, OneDnn::accepts},

    {"DepthwiseConv2dNative QuantizedConv2D", On::both, unequal_strides, OneDnn::accepts},
    {kDepthwiseGradients, On::both, unequal_strides, OneDnn::accepts},
    {"DepthwiseConv2dNative QuantizedConv2D", On::both, dilated, OneDnn::accepts},
    {"Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2",
     On::cpu, dilated, OneDnn::accepts},
    {"Conv", On::cpu, dilated_volume},

    {"_FusedConv2D", On::cpu, split_channels},
    {"Conv MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolV2", On::cpu,
     channels_first},
    {"AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad Conv2D Conv2DBackpropFilter Conv2DBackpropInput "
     "Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 DepthwiseConv2dNative MaxPool MaxPool3D "
     "MaxPool3DGrad MaxPoolGrad _FusedConv2D",
     On::cpu, channels_first, OneDnn::accepts},
    {kDepthwiseGradients, On::cpu, channels_first, OneDnn::accepts},
};

}  // namespace

std::span<const Limit> window_limits() { return kWindowLimits; }

}  // namespace graphplace::tf::rules::refusals

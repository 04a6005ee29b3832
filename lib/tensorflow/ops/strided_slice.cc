#include "tensorflow/ops/strided_slice.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "tensorflow/ops/family.h"

namespace graphplace::tf::ops {
namespace {

// As Python's slice.indices(). A missing bound is the end of the axis.
Span python_slice(Dim size, std::optional<int64_t> begin, std::optional<int64_t> end,
                  int64_t stride) {
  if (stride == 0) fail("a stride is 0");
  if (size == kUnknownDim || stride == kUnknownValue || begin == kUnknownValue ||
      end == kUnknownValue) {
    return {};
  }
  const int64_t low = stride > 0 ? 0 : -1, high = low + size;
  const auto bound = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = begin ? bound(*begin) : stride > 0 ? low : high;
  const int64_t last = end ? bound(*end) : stride > 0 ? high : low;
  const int64_t length = stride > 0 ? last - first : first - last;
  return {first, length <= 0 ? 0 : (length - 1) / std::abs(stride) + 1, stride};
}

Span single_index(Dim size, int64_t index) {
  if (size == kUnknownDim || index == kUnknownValue) return {kUnknownValue, 1};
  if (index < -size || index >= size) fail(fmt::format("index {} is outside {}", index, size));
  return {index < 0 ? index + size : index, 1};
}

}  // namespace

Slicing slice_by_strides(const TypedGraph& typed, NodeId node, const Shape& input, Dim entries,
                         const std::function<int64_t(int, int)>& value) {
  if (!input.has_rank() || entries == kUnknownDim || entries > 32) return {};
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(typed.attr(node, name).integer().value_or(0)) &
           ((uint64_t{1} << entries) - 1);
  };
  const uint64_t begins = mask("begin_mask"), ends = mask("end_mask");
  const uint64_t ellipsis = mask("ellipsis_mask"), shrink = mask("shrink_axis_mask");
  const uint64_t added = mask("new_axis_mask") & ~ellipsis;
  const int64_t untouched = input.rank() - (entries - std::popcount(ellipsis | added));
  if (untouched < 0 || std::popcount(ellipsis) > 1) {
    fail(fmt::format("it has too many indices for {}", input.to_string()));
  }

  std::vector<Dim> dims;
  std::vector<Span> spans;
  const auto next_size = [&] { return input[static_cast<int>(spans.size())]; };
  const auto keep_untouched = [&] {
    for (int64_t i = 0; i < untouched; ++i) {
      dims.push_back(next_size());
      spans.push_back({0, next_size()});
    }
  };
  for (int i = 0; i < entries; ++i) {
    const auto has = [i](uint64_t bits) { return (bits >> i & 1) != 0; };
    const auto bound = [&](int tensor, uint64_t open) {
      return has(open) ? std::nullopt : std::optional(value(tensor, i));
    };
    if (has(ellipsis)) {
      keep_untouched();
    } else if (has(added)) {
      dims.push_back(1);
    } else if (has(shrink)) {
      spans.push_back(single_index(next_size(), value(1, i)));
    } else {
      spans.push_back(python_slice(next_size(), bound(1, begins), bound(2, ends), value(3, i)));
      dims.push_back(spans.back().count);
    }
  }
  if (ellipsis == 0) keep_untouched();
  return {Shape(std::move(dims)), std::move(spans)};
}

}  // namespace graphplace::tf::ops

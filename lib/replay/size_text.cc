#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/quantities.h"
#include "replay/common/conventions.h"
#include "replay/selection.h"

namespace graphplace::replay {
namespace {

std::string dims_text(const Dims& dims) {
  if (dims.rank == 0) return "1";
  return fmt::format("{}", fmt::join(dims.size.begin(), dims.size.begin() + dims.rank, "x"));
}

std::string matmul_text(const Matmul& op) {
  return fmt::format("{}m{} k{} n{}{}{}", op.batch > 1 ? fmt::format("{}x ", op.batch) : "", op.m,
                     op.k, op.n, op.transpose_a ? " At" : "", op.transpose_b ? " Bt" : "");
}

// One field of each spatial axis.
std::vector<int64_t> spatial(const Image& image, int64_t Axis::*field) {
  std::vector sizes = {image.height.*field, image.width.*field};
  if (is_volume(image)) sizes.insert(sizes.begin(), image.depth.*field);
  return sizes;
}

std::string image_text(const Image& image) {
  std::vector sizes = spatial(image, &Axis::input);
  sizes.insert(image.channels_first ? sizes.begin() : sizes.end(), image.in_channels);
  return fmt::format("{}x{}", image.batch, fmt::join(sizes, "x"));
}

std::string window_text(const Image& image) {
  const auto each = [&](int64_t Axis::*field, std::string_view label) -> std::string {
    const std::vector sizes = spatial(image, field);
    if (std::ranges::min(sizes) != std::ranges::max(sizes))
      return fmt::format(" {}{}", label, fmt::join(sizes, "x"));
    return sizes[0] == 1 ? "" : fmt::format(" {}{}", label, sizes[0]);
  };
  return fmt::format("{} k{}{}{}{}", image_text(image),
                     fmt::join(spatial(image, &Axis::window), "x"), each(&Axis::stride, "s"),
                     each(&Axis::dilation, "d"),
                     image.groups > 1 ? fmt::format(" g{}", image.groups) : "");
}

Dims without_ones(std::initializer_list<int64_t> sizes) {
  Dims dims;
  for (const int64_t size : sizes) {
    if (size != 1) dims.size[dims.rank++] = size;
  }
  return dims;
}

std::string elementwise_text(const Elementwise& op) {
  std::string text = dims_text(op.operands[0]);
  for (int i = 1; i < arity(op.formula); ++i) {
    if (op.operands[i] != op.operands[i - 1]) text += " with " + dims_text(op.operands[i]);
  }
  return text;
}

std::string attention_text(const Attention& op) {
  return fmt::format("{}x q{} k{} d{}{}", op.heads, op.queries, op.keys, op.size,
                     op.heads != op.key_heads ? fmt::format(" g{}", op.heads / op.key_heads) : "");
}

std::string resample_text(const Resample& op) {
  const auto side = [&](int64_t Resample::Side::*size) {
    return dims_text(
        without_ones({op.outer, op.axes[0].*size, op.axes[1].*size, op.axes[2].*size, op.inner}));
  };
  const std::string input = side(&Resample::Side::input), output = side(&Resample::Side::output);
  return op.is_gradient ? output + " to " + input : input + " to " + output;
}

std::string fusion_text(const Task& task) {
  using enum Instruction::Opcode;
  const auto count = [&](Instruction::Opcode opcode) {
    return std::ranges::count(task.instructions, opcode, &Instruction::opcode);
  };
  return fmt::format("{} by {}, {} in, {} out", elements_of(task.kernel.reduce),
                     counted(count(compute) + count(mean), "op"), count(load),
                     count(store) + count(mean));
}

std::string rows_text(int64_t taken, int64_t rows, int64_t width) {
  return fmt::format("{} of {} rows of {}", taken, rows, width);
}

}  // namespace

std::string size_text(const Task& task) {
  const Kernel& kernel = task.kernel;
  switch (kernel.family) {
    case Family::matmul:
    case Family::integer_matmul:
      return matmul_text(kernel.matmul);
    case Family::quantized_matmul:
      return fmt::format("{} int{}", matmul_text(kernel.matmul), kernel.quantization.bits);
    case Family::attention:
      return attention_text(kernel.attention);
    case Family::layer_norm:
      return fmt::format("{}x{}", kernel.layer_norm.rows, kernel.layer_norm.columns);
    case Family::resample:
      return resample_text(kernel.resample);
    case Family::fusion:
      return fusion_text(task);
    case Family::conv_forward:
    case Family::conv_backward_data:
    case Family::conv_backward_filter:
      return fmt::format("{} to {}", window_text(kernel.image), kernel.image.out_channels);
    case Family::batch_norm_forward:
    case Family::batch_norm_backward:
      return image_text(kernel.image);
    case Family::pool_forward:
    case Family::pool_backward:
      return window_text(kernel.image);
    case Family::softmax:
      return fmt::format("{}x{}", kernel.softmax.rows, kernel.softmax.columns);
    case Family::reduce: {
      const Reduce& op = kernel.reduce;
      return fmt::format(
          "{} to {}", dims_text(without_ones({op.layers, op.outer, op.rows, op.columns, op.inner})),
          dims_text(without_ones({op.outer, op.columns})));
    }
    case Family::elementwise:
      return elementwise_text(kernel.elementwise);
    case Family::cast:
      return fmt::format("{} to {}", kernel.cast.elements, name_of(kernel.cast.to));
    case Family::add_n:
      return fmt::format("{} of {}", kernel.add_n.inputs, kernel.add_n.elements);
    case Family::random:
      return std::to_string(kernel.random.elements);
    case Family::update: {
      const Update& op = kernel.update;
      return op.indices > 0 ? rows_text(op.indices, op.rows, op.width) : std::to_string(op.width);
    }
    case Family::rearrange: {
      const Rearrange& op = kernel.rearrange;
      const std::string walk = dims_text(op.walk), array = dims_text(op.array);
      return walk == array ? walk : op.scatters ? walk + " to " + array : array + " to " + walk;
    }
    case Family::concat:
    case Family::split:
      return fmt::format(
          "{}x{} in {}", kernel.pieces.rows,
          std::accumulate(task.piece_widths.begin(), task.piece_widths.end(), int64_t{0}),
          task.piece_widths.size());
    case Family::gather:
      return rows_text(kernel.gather.indices, kernel.gather.rows,
                       kernel.gather.outer * kernel.gather.width);
    case Family::segment_sum: {
      const SegmentSum& op = kernel.segment_sum;
      return fmt::format("{} to {}", rows_text(op.terms, op.rows, op.width), op.segments);
    }
    case Family::top_k:
      return fmt::format("{}x{} top {}", kernel.top_k.rows, kernel.top_k.columns, kernel.top_k.k);
  }
  return {};
}

}  // namespace graphplace::replay

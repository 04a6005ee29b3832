#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "replay/engine/measure.h"
#include "replay/kernel.h"

// Short ways to write kernels in tests.
namespace graphplace::replay::test {

inline constexpr Sampling kOneSample = {.max_seconds = 0, .min_samples = 1};
inline constexpr Element kFloating[] = {Element::float32, Element::float16, Element::bfloat16};

using List = std::initializer_list<int64_t>;

inline Task matmul(Matmul op) { return {{.family = Family::matmul, .matmul = op}}; }
inline Task softmax(Softmax op) { return {{.family = Family::softmax, .softmax = op}}; }
inline Task reduce(Reduce op) { return {{.family = Family::reduce, .reduce = op}}; }
inline Task cast(Cast op) { return {{.family = Family::cast, .cast = op}}; }
inline Task add_n(AddN op) { return {{.family = Family::add_n, .add_n = op}}; }
inline Task random(Random op) { return {{.family = Family::random, .random = op}}; }
inline Task update(Update op) { return {{.family = Family::update, .update = op}}; }
inline Task gather(Gather op) { return {{.family = Family::gather, .gather = op}}; }
inline Task top_k(TopK op) { return {{.family = Family::top_k, .top_k = op}}; }
inline Task image(Family family, const Image& op) { return {{.family = family, .image = op}}; }

inline Task attention(Attention op) { return {{.family = Family::attention, .attention = op}}; }
inline Task layer_norm(LayerNorm op) { return {{.family = Family::layer_norm, .layer_norm = op}}; }
inline Task resample(Resample op) { return {{.family = Family::resample, .resample = op}}; }

inline Task integer_matmul(Matmul op) {
  return {{.family = Family::integer_matmul, .element = Element::uint8, .matmul = op}};
}

inline Task quantized_matmul(Matmul op, Quantization form) {
  return {{.family = Family::quantized_matmul, .matmul = op, .quantization = form}};
}

inline Task fusion(Reduce view, const std::vector<Instruction>& instructions) {
  view.kind = Reduce::Kind::mean;
  return {.kernel = {.family = Family::fusion, .reduce = view}, .instructions = instructions};
}

inline Task with(Epilogue epilogue, Task task) {
  task.kernel.epilogue = epilogue;
  return task;
}

inline Image deep(Axis depth, Image op) {
  op.depth = depth;
  return op;
}

inline Task segment_sum(SegmentSum op) {
  return {{.family = Family::segment_sum, .segment_sum = op}};
}

inline Task pieces(Family family, int64_t rows, const std::vector<int64_t>& widths) {
  return {{.family = family, .pieces = {rows}}, widths};
}

inline Task in(Element element, Task task) {
  task.kernel.element = element;
  return task;
}

inline Dims dims(List sizes) {
  Dims result = {.rank = static_cast<int32_t>(sizes.size())};
  std::copy(sizes.begin(), sizes.end(), result.size.begin());
  return result;
}

inline Task elementwise(Formula formula, List a, List b = {}, List c = {}) {
  return {{.family = Family::elementwise, .elementwise = {formula, {dims(a), dims(b), dims(c)}}}};
}

struct Move {
  int64_t count;
  int32_t along;
  int64_t step = 1;
};

inline Task rearrange(List array, const std::vector<Move>& walk, List origin = {},
                      bool scatters = false) {
  Rearrange op = {.array = dims(array), .origin = dims(origin).size, .scatters = scatters};
  for (const Move& move : walk) {
    op.along[op.walk.rank] = move.along;
    op.step[op.walk.rank] = move.step;
    op.walk.size[op.walk.rank++] = move.count;
  }
  return {{.family = Family::rearrange, .rearrange = op}};
}

inline Axis axis(int64_t input, int64_t window = 1, int64_t stride = 1, int64_t before = 0,
                 int64_t after = 0, int64_t dilation = 1) {
  const int64_t output = (before + input + after - (window - 1) * dilation - 1) / stride + 1;
  return {input, output, window, stride, dilation, before, after};
}

inline std::vector<Image> convolutions() {
  const auto in_groups = [](int64_t groups, Image op) {
    op.groups = groups;
    return op;
  };
  return {
      {2, 16, 32, axis(9, 3, 1, 1, 1), axis(7, 3, 1, 1, 1)},
      {2, 3, 16, axis(22, 7, 2, 2, 3), axis(21, 7, 2, 3, 3)},
      {3, 5, 7, axis(8, 3, 2, 0, 1), axis(9, 4, 1, 2, 1)},
      {2, 16, 24, axis(8, 1, 2), axis(7, 1, 2)},
      {2, 8, 9, axis(11, 3, 1, 2, 2, 2), axis(13, 2, 1, 1, 2, 3)},
      {1, 4, 3, axis(14, 3, 2, 0, 0, 2), axis(12, 2, 3, 1, 0, 2)},
      {2, 17, 1, axis(1), axis(40, 5)},
      {2, 1, 10, axis(5, 5), axis(4, 4)},
      {1, 8, 8, axis(4, 1, 1, 2, 1), axis(4, 2, 1, 3, 3)},
      in_groups(24, {2, 24, 24, axis(9, 3, 1, 1, 1), axis(8, 3, 2, 0, 1)}),
      in_groups(5, {2, 5, 15, axis(9, 3, 1, 2, 2, 2), axis(8, 2)}),
      in_groups(2, {2, 6, 20, axis(6, 3, 1, 1, 1), axis(5, 3)}),
      deep(axis(6, 3, 2, 0, 1), {2, 5, 18, axis(7, 3, 1, 1, 1), axis(5, 2)}),
      deep(axis(7, 2, 1, 2, 1, 2), in_groups(2, {1, 4, 6, axis(4, 2, 2), axis(6, 3, 1, 2, 0)})),
  };
}

}  // namespace graphplace::replay::test

#include "replay/engine/expectations.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "replay/engine/random.h"

namespace graphplace::replay {
namespace {

constexpr int64_t kReferenceSteps = 1 << 24;
constexpr int64_t kMinPoints = 32;
constexpr int64_t kMaxPoints = 1 << 15;

std::vector<Point> all_points(const Sizes& sizes, int64_t elements) {
  std::vector<Point> points(elements);
  for (int64_t index = 0; index < elements; ++index) {
    int64_t rest = index;
    for (size_t axis = sizes.size(); axis-- > 0; rest /= sizes[axis]) {
      points[index][axis] = rest % sizes[axis];
    }
  }
  return points;
}

// Padding and the tails of vectors and tiles are at the edges, so a quarter of the draws go there.
int64_t draw_coordinate(int64_t size, uint64_t bits) {
  const auto anywhere = static_cast<int64_t>((bits >> 8) % size);
  const int64_t inset = std::min(anywhere % 3, size - 1);
  if (bits % 8 == 0) return inset;
  return bits % 8 == 1 ? size - 1 - inset : anywhere;
}

std::optional<std::string> first_unwritten(const Tensor& tensor) {
  for (int64_t offset = 0; offset < tensor.elements(); ++offset) {
    const double value = tensor[offset];
    if (tensor.holds_indices() ? value < 0 : !std::isfinite(value)) {
      return fmt::format("element {} of {} is {}: unwritten or not finite", offset, tensor.name(),
                         value);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Point> sample_points(const Sizes& sizes, int64_t terms) {
  const int64_t elements =
      std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
  const int64_t count = std::clamp(kReferenceSteps / terms, kMinPoints, kMaxPoints);
  if (elements <= count) return all_points(sizes, elements);

  const int64_t corners = int64_t{1} << sizes.size();
  std::vector<Point> points(corners + count);
  for (int64_t i = 0; i < corners + count; ++i) {
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      points[i][axis] = i < corners ? ((i >> axis) % 2) * (sizes[axis] - 1)
                                    : draw_coordinate(sizes[axis], mix(axis, i));
    }
  }
  std::sort(points.begin(), points.end());
  points.erase(std::unique(points.begin(), points.end()), points.end());
  return points;
}

void Expectations::share_tolerance() {
  double largest = 0;
  for (const Entry& entry : entries_) largest = std::max(largest, entry.estimate.tolerance);
  for (Entry& entry : entries_) entry.estimate.tolerance = largest;
}

std::optional<std::string> Expectations::worst_mismatch() const {
  std::set<const Tensor*> outputs;
  const Entry* worst = nullptr;
  double worst_excess = 0;
  for (const Entry& entry : entries_) {
    outputs.insert(entry.tensor);
    const double error = std::abs((*entry.tensor)[entry.offset] - entry.estimate.value);
    if (error - entry.estimate.tolerance > worst_excess) {
      worst = &entry;
      worst_excess = error - entry.estimate.tolerance;
    }
  }
  for (const Tensor* output : outputs) {
    if (std::optional<std::string> unwritten = first_unwritten(*output)) return unwritten;
  }
  if (worst == nullptr) return std::nullopt;
  return fmt::format("element {} of {} is {:.9g}, but should be within {:.2g} of {:.9g}",
                     worst->offset, worst->tensor->name(), (*worst->tensor)[worst->offset],
                     worst->estimate.tolerance, worst->estimate.value);
}

}  // namespace graphplace::replay

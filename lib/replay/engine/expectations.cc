#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "base/containers.h"
#include "replay/common/conventions.h"
#include "replay/engine/reference.h"
#include "replay/engine/tensor.h"

namespace graphplace::replay {
namespace {

constexpr int64_t kReferenceSteps = 1 << 22;
constexpr int64_t kMinPoints = 32;
constexpr int64_t kMaxPoints = 1 << 13;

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

Estimate stored(Estimate estimate, Element element) {
  constexpr double kLeastNormalFloat16 = 0x1p-14;
  const double least = element == Element::float16 ? kLeastNormalFloat16 : 0;
  if (estimate.tolerance > 0)
    estimate.tolerance += storage_rounding(element) * std::max(std::abs(estimate.value), least);
  return estimate;
}

}  // namespace

double storage_rounding(Element element) {
  return size_of(element) == 2 ? std::ldexp(1, -mantissa_bits(element)) : 0;
}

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
  sort_unique(points);
  return points;
}

void Expectations::add(const Tensor& output, const Point& point, Estimate estimate) {
  entries_.push_back({&output, output.offset(point), stored(estimate, output.element())});
}

void Expectations::transform(const std::function<Estimate(int64_t, Estimate)>& change) {
  for (Entry& entry : entries_)
    entry.estimate = stored(change(entry.offset, entry.estimate), entry.tensor->element());
}

void Expectations::allow_narrow_partials(double count) {
  double largest = 0;
  for (const Entry& entry : entries_) largest = std::max(largest, std::abs(entry.estimate.value));
  for (Entry& entry : entries_) {
    entry.estimate.tolerance += count * storage_rounding(entry.tensor->element()) * largest;
  }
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
    if (const std::optional<int64_t> offset = output->first_unwritten()) {
      return fmt::format("element {} of {} is {}: unwritten or not finite", *offset, output->name(),
                         (*output)[*offset]);
    }
  }
  if (worst == nullptr) return std::nullopt;
  return fmt::format("element {} of {} is {:.9g}, but should be within {:.2g} of {:.9g}",
                     worst->offset, worst->tensor->name(), (*worst->tensor)[worst->offset],
                     worst->estimate.tolerance, worst->estimate.value);
}

}  // namespace graphplace::replay

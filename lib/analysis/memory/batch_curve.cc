#include "analysis/memory/batch_curve.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/framework.h"
#include "graphplace/error.h"

namespace graphplace {
namespace {

class CurveFinder {
 public:
  using Point = BatchCurve::Point;

  CurveFinder(const MemoryQuestion& question, ShapeOptions inputs, const MemoryAudit& audit)
      : question_(question), inputs_(std::move(inputs)), audit_(audit), step_(worst_step(audit)) {
    inputs_.stated_batches = StatedBatches::replaced;
    curve_.step = audit.steps[step_].step;
  }

  BatchCurve run(int64_t gpu_bytes) && {
    // Each count takes about as long as the audit's own.
    constexpr int64_t kMostCounts = 6, kMostWork = 240'000;
    counts_left_ = std::min(kMostCounts, kMostWork / std::max<int64_t>(work(), 1));
    if (counts_left_ < (audit_.batch ? 1 : 2)) {
      refuse("the graph is too large to count at several batches");
    } else if (const std::optional<int64_t> batch = start(); batch && add(2 * *batch)) {
      spread_from(*batch, gpu_bytes);
    }
    std::ranges::sort(curve_.points, {}, &Point::batch);
    curve_.points.size() < 2 ? curve_.points.clear() : curve_.obstacle.clear();
    return std::move(curve_);
  }

 private:
  static constexpr int64_t kLargestCharted = int64_t{1} << 24;

  // Loops make a step run many more kernels than it has nodes.
  int64_t work() const {
    int64_t all = 0;
    for (const StepMemory& step : audit_.steps) {
      int64_t kernels = std::ssize(step.step->nodes);
      for (const DeviceMemory& memory : step.devices) {
        if (!memory.activity.timeline.empty())
          kernels = std::max(kernels, memory.activity.timeline.back().position);
      }
      all += kernels;
    }
    return std::max<int64_t>(all, question_.typed.graph().size());
  }

  bool refuse(std::string cause) {
    if (curve_.obstacle.empty()) curve_.obstacle = std::move(cause);
    return false;
  }

  // The audit's batch, or else one that divides among the graph's towers.
  std::optional<int64_t> start() {
    if (audit_.batch) {
      if (*audit_.batch > INT64_MAX / 2) refuse("the batch is too large to double");
      return curve_.obstacle.empty() && take(*audit_.batch, audit_) ? audit_.batch : std::nullopt;
    }
    return add(32) ? 32 : !is_hopeless_ && add(48) ? std::optional<int64_t>(48) : std::nullopt;
  }

  // The rest are the first times powers of two, which a graph that takes the first takes too.
  void spread_from(int64_t batch, int64_t gpu_bytes) {
    const Point first = curve_.points[0], second = curve_.points[1];
    const bool is_gpu = question_.cluster.spec(first.device).is_gpu();
    const auto reach =
        static_cast<double>(std::max(is_gpu ? gpu_bytes : 0, first.usable.value_or(0)));
    const auto growth = static_cast<double>(second.needed - first.needed);
    const double times =
        growth > 0 ? 1 + 1.05 * (reach - static_cast<double>(first.needed)) / growth : 0;
    int up = static_cast<int>(std::ceil(std::log2(std::max(times, 4.0))));
    while (up > 1 && (up > 24 || batch > kLargestCharted >> up)) --up;
    // Down to an eighth, and on while that does not fit.
    int down = 0;
    const auto is_over = [&] { return first.usable && (first.needed >> down) > *first.usable / 4; };
    while ((batch >> down) % 2 == 0 && (down < 3 || is_over())) ++down;

    std::set<int> tried = {0, 1};
    const auto try_power = [&](int power) {
      return tried.insert(power).second && add(power < 0 ? batch >> -power : batch << power);
    };
    try_power(up);
    if (batch % 2 == 1 && batch > 1) add(1);
    while (down > 0 && counts_left_ > 0 && !try_power(-down)) --down;
    // Each further one halves the widest gap.
    while (counts_left_ > 0) {
      int from = 0, width = 1;
      for (auto low = tried.lower_bound(-down); std::next(low) != tried.end(); ++low) {
        if (*std::next(low) - *low > width)
          std::tie(from, width) = std::pair(*low, *std::next(low) - *low);
      }
      if (width == 1) break;
      try_power(from + width / 2);
    }
  }

  bool add(int64_t batch) {
    if (counts_left_ == 0) return false;
    inputs_.batch = batch;
    try {
      const InputShapes given = resolve_inputs(question_.typed, inputs_);
      const Shapes shapes = question_.typed.framework().infer_shapes(question_.typed, given);
      const NodeSet& runs = curve_.step->runs;
      const auto is_read = [&](const Port& input) { return runs[input.node]; };
      if (!given.fixed_use_batch && std::ranges::none_of(shapes.batched, is_read)) {
        is_hopeless_ = true;
        return refuse("the batch is fixed, as no input has an unknown leading dimension");
      }
      for (const auto& [node, mismatch] : shapes.mismatches) {
        if (mismatch.is_in_branch || !runs[node]) continue;
        return refuse(fmt::format("the batch is fixed: at {}, '{}' fails: {}", batch,
                                  question_.typed.graph().name(node), mismatch.cause));
      }
      --counts_left_;
      return take(batch, count_memory(question_, shapes));
    } catch (const Error& error) {
      return refuse(fmt::format("a batch of {} is refused: {}", batch, error.what()));
    }
  }

  bool take(int64_t batch, const MemoryAudit& audit) {
    const std::vector<DeviceMemory>& devices = audit.steps[step_].devices;
    const auto fullest = std::ranges::max_element(devices, {}, [&](const DeviceMemory& memory) {
      const int64_t needed = memory.needed().most.value_or(INT64_MAX);
      return std::pair(question_.cluster.spec(memory.device).is_gpu() && memory.total().most != 0,
                       needed);
    });
    const std::optional<int64_t> needed = fullest == devices.end() ? 0 : fullest->needed().most;
    if (needed.value_or(0) == 0) {
      is_hopeless_ = true;
      return refuse(needed ? "the step holds nothing"
                           : "some sizes are unknown, whatever the batch is");
    }
    curve_.points.push_back({batch, fullest->device, fullest->total(), *needed, fullest->usable});
    return true;
  }

  const MemoryQuestion& question_;
  ShapeOptions inputs_;
  const MemoryAudit& audit_;
  size_t step_;
  int64_t counts_left_ = 0;
  bool is_hopeless_ = false;  // Another batch would fare no better.
  BatchCurve curve_;
};

}  // namespace

BatchCurve find_batch_curve(const MemoryQuestion& question, const ShapeOptions& inputs,
                            const MemoryAudit& audit, int64_t gpu_bytes) {
  return CurveFinder(question, inputs, audit).run(gpu_bytes);
}

}  // namespace graphplace

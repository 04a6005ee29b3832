// What would fit when nothing does: a smaller batch, or more GPUs.
#include <fmt/core.h>

#include "analysis/memory/max_batch.h"
#include "analysis/optimize/exact_evaluator.h"
#include "analysis/optimize/optimize.h"
#include "base/text.h"

namespace graphplace::optimize {
namespace {

constexpr int64_t kMostGpusTried = 64;
constexpr int kMostSearches = 4;

// Times that were measured are for one batch only.
Figures search_again(const Problem& own, const Settings& settings, const Cluster& cluster,
                     const Shapes& shapes, const ShapeOptions& inputs) {
  return find_plan({own.typed,
                    own.plan,
                    own.plan_source,
                    cluster,
                    own.soft,
                    {own.shaped.typed, shapes},
                    inputs,
                    own.steps,
                    own.memory,
                    own.hardware,
                    inputs.batch == own.inputs.batch ? own.measured : nullptr},
                   settings)
      .found;
}

// Each answer is that of the search which the user would run.
class Adviser {
 public:
  Adviser(const Problem& problem, const Settings& settings, double finishing_seconds)
      : problem_(problem), settings_(settings), finishing_seconds_(finishing_seconds) {
    settings_.stops_at_first_fit = true;
  }

  std::optional<int64_t> largest_batch(const WrittenPlan& nearest) const {
    const std::optional<int64_t> asked = problem_.inputs.batch;
    const std::optional<MaxBatch> guess =
        asked && has_time() ? max_batch_under(nearest) : std::nullopt;
    if (!guess || !guess->batch) return std::nullopt;
    // In multiples.
    int64_t good = 0, bad = (*asked + guess->multiple - 1) / guess->multiple;
    int64_t next = std::max<int64_t>(*guess->batch / guess->multiple, 1);
    for (int search = 0; search < kMostSearches && bad - good > 1 && has_time(); ++search) {
      next = std::clamp(next, good + 1, bad - 1);
      const bool fits = fits_with_batch(next * guess->multiple);
      (fits ? good : bad) = next;
      const int64_t stride = std::max<int64_t>((next << search) / 64, int64_t{1} << search / 2);
      next = fits ? next + stride : next - stride;
      if (next <= good || next >= bad) next = good + (bad - good) / 2;
    }
    return good > 0 ? std::optional(good * guess->multiple) : std::nullopt;
  }

  std::optional<int64_t> fewest_gpus() const {
    int64_t bad = 0, good = 0;
    for (const Job& job : problem_.cluster.jobs()) bad = std::max<int64_t>(bad, job.gpus);
    if (bad == 0 || !are_gpus_alike()) return std::nullopt;
    for (int64_t stride = 1; good == 0 && bad < kMostGpusTried && has_time(); stride *= 3) {
      const int64_t next = std::min(bad + stride, kMostGpusTried);
      (fits_with_gpus(next) ? good : bad) = next;
    }
    while (good - bad > 1 && has_time()) {
      const int64_t next = (good + bad) / 2;
      (fits_with_gpus(next) ? good : bad) = next;
    }
    return good > 0 ? std::optional(good) : std::nullopt;
  }

  // To begin another search, and to finish it.
  bool has_time() const {
    return !settings_.seconds_left || settings_.seconds_left() > 2 * finishing_seconds_;
  }

 private:
  // If those of one task differ, nothing says what a further one would hold.
  bool are_gpus_alike() const {
    const Capacities capacities(problem_.cluster, problem_.memory.capacity);
    const std::vector<Device>& devices = problem_.cluster.devices();
    for (DeviceId id = 1; id < std::ssize(devices); ++id) {
      const DeviceSpec& spec = devices[id].spec;
      if (spec[DeviceSpec::kType] == DeviceSpec::kGpu && spec[DeviceSpec::kIndex] > 0 &&
          capacities.usable(id) != capacities.usable(id - 1)) {
        return false;
      }
    }
    return true;
  }

  std::optional<MaxBatch> max_batch_under(const WrittenPlan& plan) const {
    const Requests requests = problem_.typed.framework().apply_plan(
        problem_.typed.model(), parsed(plan), problem_.cluster.job_sizes());
    const Placement placement = problem_.typed.framework().place(
        {problem_.typed, requests, problem_.cluster, problem_.soft});
    try {
      return find_max_batch(problem_.memory_question(placement), problem_.inputs);
    } catch (const FixedBatch&) {
      return std::nullopt;
    }
  }

  bool fits_with_batch(int64_t batch) const {
    ShapeOptions inputs = problem_.inputs;
    inputs.batch = batch;
    const TypedGraph& typed = problem_.shaped.typed;
    return search_again(problem_, settings_, problem_.cluster,
                        typed.framework().infer_shapes(typed, resolve_inputs(typed, inputs)),
                        inputs)
        .fits();
  }

  bool fits_with_gpus(int64_t count) const {
    return figures_with_gpus(problem_, settings_, count).fits();
  }

  const Problem& problem_;
  Settings settings_;
  double finishing_seconds_;
};

std::string remedies_of(const Shortfall& shortfall, const Problem& problem,
                        const Settings& settings, bool has_time) {
  std::vector<std::string> ways;
  if (shortfall.largest_batch)
    ways.push_back(fmt::format("use --batch {}", *shortfall.largest_batch));
  if (shortfall.fewest_gpus) {
    const bool is_one_host = problem.cluster.jobs()[0].name == kOneHost;
    ways.push_back(fmt::format("use {} GPUs{}", *shortfall.fewest_gpus,
                               is_one_host ? "" : " on each task that has any"));
  }
  if (shortfall.is_pinned) ways.emplace_back("pin less in --plan");
  if (settings.method != SearchMethod::search) ways.emplace_back("drop --method");
  if (!has_time)
    ways.emplace_back("raise --time-limit, which cut short the search for what would fit");
  if (!ways.empty()) return joined(ways, ", or ");
  const bool hosts_take_work =
      Capacities(problem.cluster, problem.memory.capacity).usable(0).has_value();
  return fmt::format(
      R"(no smaller batch or further GPU was found to help: use larger devices{}, or split a large variable with a plan's "partition")",
      hosts_take_work ? "" : ", let work spill with --budget CPU=SIZE");
}

}  // namespace

Figures figures_with_gpus(const Problem& problem, const Settings& settings, int64_t gpus) {
  std::vector<Job> jobs = problem.cluster.jobs();
  int64_t devices = 0;
  for (Job& job : jobs) {
    if (job.gpus > 0) job.gpus = static_cast<int32_t>(gpus);
    devices += int64_t{job.replicas} * job.tasks * (job.cpus + job.gpus);
  }
  if (devices > kMostDevices) return {};
  return search_again(problem, settings, problem.cluster.with_jobs(std::move(jobs)),
                      problem.shaped.shapes, problem.inputs);
}

void advise(const Problem& problem, const Settings& settings, Optimum& optimum) {
  Shortfall& shortfall = optimum.shortfall.value();
  const Adviser adviser(problem, settings, optimum.finishing_seconds);
  shortfall.largest_batch = adviser.largest_batch(optimum.plan);
  if (!shortfall.is_too_large_alone && !shortfall.is_pinned &&
      problem.cluster.devices()[shortfall.device].spec[DeviceSpec::kType] == DeviceSpec::kGpu) {
    shortfall.fewest_gpus = adviser.fewest_gpus();
  }
  std::string message =
      fmt::format("no placement that fits was found; the nearest needs {} more on {} in step '{}'",
                  format_bytes(optimum.found.shortfall),
                  problem.cluster.short_name(shortfall.device), shortfall.step);
  if (!shortfall.group.empty()) {
    const std::string bytes = format_bytes(shortfall.group_bytes);
    message += shortfall.is_too_large_alone
                   ? fmt::format(". The group of '{}' alone needs {}, more than any device has",
                                 shortfall.group[0], bytes)
                   : fmt::format(", where the group of '{}' holds the most, {}", shortfall.group[0],
                                 bytes);
  }
  optimum.diagnostics.errors.push_back(
      {.code = "nothing_fits",
       .nodes = shortfall.group,
       .message = std::move(message),
       .fix = remedies_of(shortfall, problem, settings, adviser.has_time())});
}

}  // namespace graphplace::optimize

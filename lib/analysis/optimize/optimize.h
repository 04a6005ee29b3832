#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/optimize/plan_writer.h"
#include "analysis/optimize/search_space.h"

namespace graphplace::optimize {

// No placement is faster than either, even with free transfers and endless memory.
struct LowerBound {
  double critical_path = 0;
  double shared_work = 0;  // If every device were busy throughout.

  double seconds() const { return std::max(critical_path, shared_work); }
};

LowerBound lower_bound(const SearchSpace& space);

// A placement, as `memory` and `simulate` judge it.
struct Figures {
  bool is_placed = false;
  Verdict verdict = Verdict::unknown;  // Without any capacity, the search takes it to fit.
  double seconds = 0;
  Size peak, needed;      // Of the fullest GPU.
  int64_t shortfall = 0;  // On the device that lacks the most.
  int64_t devices = 0;    // That hold a variable or run a kernel; hosts count only without GPUs.

  bool fits() const { return is_placed && verdict == Verdict::fits; }
};

// As --method takes it.
inline constexpr std::array<std::string_view, 4> kMethodNames = {"search", "one-device", "layers",
                                                                 "etf"};
inline std::string_view method_name(SearchMethod method) {
  return kMethodNames[static_cast<size_t>(method)];
}

struct Baseline {
  SearchMethod method;
  Figures figures;
};

// Why nothing fits, and what would.
struct Shortfall {
  DeviceId device = kNoDevice;
  std::string step;
  std::vector<std::string> group;  // The nodes that hold the most there; first its chief.
  int64_t group_bytes = 0;
  bool is_too_large_alone = false;  // For every device that it may take.
  bool is_pinned = false;
  std::optional<int64_t> largest_batch;
  std::optional<int64_t> fewest_gpus;  // For each task that has any.
};

struct Optimum {
  // If nothing fits, the nearest miss. If the graph cannot be placed, only the requests that were
  // dropped, to go with the user's plan.
  WrittenPlan plan;
  Figures found, start;
  std::vector<Baseline> baselines;
  std::optional<LowerBound> lower_bound;
  std::optional<Shortfall> shortfall;
  std::vector<PartitionProposal> proposals;

  SearchMethod method = SearchMethod::search;
  uint64_t seed = 0;
  int64_t groups = 0, movable_groups = 0, tries = 0;
  bool is_exhaustive = false, is_cut_short = false;
  double finishing_seconds = 0;  // What it keeps of a time limit, to check and report the plan.
  bool has_servers = false, drops_requests = false;
  Diagnostics diagnostics;
};

// The search of docs/reference/timing.md. Throws Error for a bad flag.
Optimum find_plan(const Problem& problem, const Settings& settings);

// Of the best plan if each task that has GPUs had that many. It is not placed if that is too many.
Figures figures_with_gpus(const Problem& problem, const Settings& settings, int64_t gpus);

// For a result that does not fit: searches again with smaller batches and more GPUs, and adds the
// error.
void advise(const Problem& problem, const Settings& settings, Optimum& optimum);

}  // namespace graphplace::optimize

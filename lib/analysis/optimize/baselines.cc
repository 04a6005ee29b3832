#include "analysis/optimize/starts.h"

#include <set>

namespace graphplace::optimize {
namespace {

// One for each kind and size of device.
std::vector<Assignment> single_devices(const SearchSpace& space) {
  std::vector<Assignment> singles;
  std::set<std::pair<int32_t, std::optional<int64_t>>> seen;
  for (const DeviceId device : space.processors) {
    if (seen.emplace(space.machine.kind(device), space.capacities.usable(device)).second)
      singles.push_back(space.all_on(device));
  }
  return singles;
}

std::vector<Assignment> attempts_of(SearchMethod method, const SearchSpace& space,
                                    FastEvaluator& evaluator) {
  if (method == SearchMethod::one_device) return single_devices(space);
  if (method == SearchMethod::layers) return layer_splits(space, evaluator, space.processors);
  return earliest_first(space, evaluator);
}

}  // namespace

Finalist find_baseline(SearchMethod method, const SearchSpace& space, FastEvaluator& evaluator,
                       LocalSearch& search) {
  constexpr size_t kMostAudits = 3;
  constexpr double kNearMiss = 0.05;
  const std::vector<Candidate> candidates = search.ranked(attempts_of(method, space, evaluator));
  Finalist best{candidates[0].assignment, realised(space, evaluator, candidates[0].assignment)};
  // The fast evaluator can be wrong about one that nearly fits.
  for (size_t i = 1; i < std::min(candidates.size(), kMostAudits); ++i) {
    if (best.exact.figures.fits() || candidates[i].excess > kNearMiss || evaluator.is_out_of_time())
      break;
    Evaluation exact = realised(space, evaluator, candidates[i].assignment);
    if (exact.is_better_than(best.exact)) best = {candidates[i].assignment, std::move(exact)};
  }
  return best;
}

}  // namespace graphplace::optimize

#include "analysis/diff/gate.h"
#include "stages.h"
#include "targets.h"

namespace graphplace::fuzz {

bool log(std::string_view input) {
  static const Plan none;
  static const Stages stages(small_model(), none, Cluster::one_host(2), true);
  static const diff::PlacementSnapshot model = stages.side();
  static const diff::Gate gate = diff::Gate::parse({});
  const auto compare = [&](const std::optional<diff::PlacementSnapshot>& side) {
    if (!side) return false;
    describe_jobs(diff::jobs_of(*side));
    diff::compare(model, *side, gate);
    diff::compare(*side, model, gate);
    require(diff::compare(*side, *side, gate).moved_count() == 0, "nothing moves within one side");
    return true;
  };
  try {
    return compare(diff::snapshot_of_report(input, "input")) ||
           compare(diff::snapshot_of_log(input, "input"));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace graphplace::fuzz

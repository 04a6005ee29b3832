#include "audits.h"

#include <algorithm>

namespace graphplace::embedded {
std::string_view fuzz_model();
}

namespace graphplace::fuzz {

Input small_model() { return {"model.json", std::string(embedded::fuzz_model())}; }

bool is_large(Audit& audit) {
  Stages& stages = audit.stages();
  const Deployment* deployment = stages.plan().deployment();
  if (deployment != nullptr && deployment->clones > 8) return true;
  // A remedy is tried by placing again, on a cluster with each task and device that is named.
  const auto is_far = [](const Request& request) {
    return std::ranges::any_of(
        std::array{DeviceSpec::kReplica, DeviceSpec::kTask, DeviceSpec::kIndex},
        [&](DeviceSpec::Field field) { return request.device[field] > 30; });
  };
  return stages.cluster().devices().size() > 1000 ||
         std::ranges::any_of(stages.requests().nodes, is_far);
}

void check_and_write(Audit& audit, Encoding encoding) {
  if (is_large(audit)) return;
  audit.findings();
  if (!audit.stages().is_placed()) return;
  const report::Report report = place_report(audit);
  const GraphDevices devices{*report.model, *report.requests, report.placer, report.placement};
  report.file->write({.encoding = encoding, .sink = [](std::string_view) {}}, &devices);
}

}  // namespace graphplace::fuzz

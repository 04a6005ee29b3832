#include "analysis/cost/hardware.h"
#include "stages.h"
#include "targets.h"

namespace graphplace::fuzz {

bool cluster(std::string_view input) {
  static const Plan plan = parse_plan(R"({"scopes": [{"replica_setter": {}}]})", "plan");
  return is_accepted([&] {
    // Only a TF_CONFIG takes --gpus.
    const bool takes_gpus = input.find("\"cluster\"") != std::string_view::npos;
    const Cluster read =
        Cluster::parse(input, "input", takes_gpus ? std::optional(2) : std::nullopt);
    if (read.hardware() != nullptr)
      HardwareProfiles(read.hardware()).find(read.jobs()[0].gpu_model);
    if (!is_large(read)) Stages(small_model(), plan, read, true).check({});
  });
}

}  // namespace graphplace::fuzz

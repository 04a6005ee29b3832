#include "stages.h"
#include "targets.h"

namespace graphplace::fuzz {
namespace {

const Cluster& two_by_two() {
  static const Cluster cluster = Cluster::parse(
      R"({"jobs": {"ps": {"tasks": 2}, "worker": {"tasks": 2, "gpus": 2}}})", "cluster", {});
  return cluster;
}

void as_plan(std::string_view input) {
  const Plan plan = parse_plan(input, "input");
  if (!is_large(plan))
    Stages(small_model(), plan, two_by_two(), input.size() % 2 == 0).write(Encoding::binary);
}

void as_rules(std::string_view input) {
  static const Plan none;
  static const Stages stages(small_model(), none, two_by_two(), true);
  stages.check(check::parse_rules(input, "input"));
}

}  // namespace

bool plan(std::string_view input) {
  return is_accepted([&] { as_plan(input); }) || is_accepted([&] { as_rules(input); });
}

}  // namespace graphplace::fuzz

#include "audits.h"
#include "targets.h"

namespace graphplace::fuzz {

bool plan(std::string_view input) {
  const auto is_taken_as = [&](std::optional<Input> Options::*file) {
    Options options{
        .cluster = Input("cluster",
                         R"({"jobs": {"ps": {"tasks": 2}, "worker": {"tasks": 2, "gpus": 2}}})"),
        .soft = input.size() % 2 == 0,
        .batch = 4};
    (options.*file).emplace("input", std::string(input));
    return is_accepted([&] {
      Audit audit = Audit::open(small_model(), options);
      check_and_write(audit);
    });
  };
  return is_taken_as(&Options::plan) || is_taken_as(&Options::rules);
}

}  // namespace graphplace::fuzz

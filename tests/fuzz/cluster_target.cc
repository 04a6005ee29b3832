#include "audits.h"
#include "targets.h"

namespace graphplace::fuzz {

bool cluster(std::string_view input) {
  Options options{.plan = Input("plan", R"({"scopes": [{"replica_setter": {}}]})"),
                  .cluster = Input("input", std::string(input)),
                  .soft = true,
                  .batch = 4};
  // Only a TF_CONFIG takes --gpus.
  if (input.find("\"cluster\"") != std::string_view::npos) options.gpus = 2;
  return is_accepted([&] {
    Audit audit = Audit::open(small_model(), options);
    check_and_write(audit);
  });
}

}  // namespace graphplace::fuzz

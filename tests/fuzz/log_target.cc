#include "audit/comparison.h"
#include "audits.h"
#include "targets.h"

namespace graphplace::fuzz {

bool log(std::string_view input) {
  const Comparison::Source model{small_model(), {.gpus = 2, .soft = true, .batch = 4}},
      other{{"input", std::string(input)}};
  try {
    return is_accepted([&] {
      Comparison with_itself(other, other, {.any = true});
      require(with_itself.report().diff->moved_count() == 0, "nothing moves within one side");
      Comparison(model, other, {.any = true}).report();
      Comparison(other, model, {.any = true}).report();
    });
  } catch (const Damaged&) {
    return false;  // It was a graph.
  }
}

}  // namespace graphplace::fuzz

#include "stages.h"
#include "targets.h"
#include "tensorflow/inspect/inspect.h"

namespace graphplace::fuzz {

bool graph(std::string_view input) {
  static const Cluster cluster = Cluster::one_host(2);
  const Plan plan;
  try {
    return is_accepted([&] {
      const GraphFile file = parse_graph_file(Bytes(std::string(input)), "input", {&catalog()});
      take_inventory(file, catalog());
      // The size makes these choices, so that an input stays a file that the program can read.
      const Stages stages(file, plan, cluster, input.size() % 4 != 0);
      stages.check({});
      stages.write(kEncodings[input.size() % kEncodings.size()]);
    });
  } catch (const Damaged&) {
    return false;  // Attributes are decoded when they are needed.
  }
}

}  // namespace graphplace::fuzz

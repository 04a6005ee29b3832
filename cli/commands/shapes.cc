#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_shapes(Audit& audit, const Arguments&) { return shapes_report(audit); }

}  // namespace

Command shapes_command() {
  return {"shapes",
          "What are each tensor's dtype and shape?",
          "  graphplace shapes model.meta --batch 32 --fetch loss\n"
          "  graphplace shapes frozen.pb --input images=1x224x224x3 --format json",
          {},
          run_shapes};
}

}  // namespace graphplace::cli

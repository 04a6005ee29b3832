#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_shapes(Pipeline& pipeline, const Options& options) {
  pipeline.report().command = report::Command::shapes;
  if (!options.fetches.empty() || !options.signature.empty()) pipeline.find_steps();
  pipeline.infer_shapes(1);
}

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

#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_memory(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::memory;
  pipeline.apply_plan();
  const bool placed = pipeline.place();
  pipeline.find_steps();
  pipeline.infer_shapes(SIZE_MAX);
  if (placed) pipeline.audit_memory();
}

}  // namespace

Command memory_command() {
  return {"memory",
          "How much memory does each device need, and does it fit?",
          "  graphplace memory model.meta --gpus 1 --soft --batch 64\n"
          "  graphplace memory model.meta --cluster cluster.json --plan plan.json --fetch train",
          {},
          run_memory};
}

}  // namespace graphplace::cli

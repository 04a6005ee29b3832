#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_explain(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::explain;
  pipeline.apply_plan();
  pipeline.place();
  pipeline.explain();
}

}  // namespace

Command explain_command() {
  return {
      "explain",
      "Why is this node on that device, and what would move it?",
      "  graphplace explain model.meta dense/MatMul --gpus 2 --soft\n"
      "  graphplace explain model.meta embedding --plan plan.json --cluster c.json --to "
      "/job:ps/task:1",
      {{"NODE", "", "The node; inside a function, CALL/NODE", &Options::node},
       {"--to", "DEVICE", "Where to move it; the likeliest other device by default", &Options::to}},
      run_explain,
      ""};
}

}  // namespace graphplace::cli

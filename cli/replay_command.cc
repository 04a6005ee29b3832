#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_replay(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::replay;
  pipeline.find_steps();
  pipeline.infer_shapes(1);
  pipeline.replay();
}

}  // namespace

std::vector<Flag> replay_flags() {
  return {{"--backend", "auto|cpu|cuda", "Where to replay; auto takes a GPU if there is one",
           Flag::Choice{&Options::backend, "auto cpu cuda"}},
          {"--top", "N", "Replay the N costliest kernels; 10 by default",
           Flag::Count{&Options::top, 1, INT64_MAX}},
          {"--all", "", "Replay every kernel that the back end has", &Options::all}};
}

Command replay_command() {
  return {"replay", "How long do the step's costliest kernels take on this machine?",
          "  graphplace replay model.meta --batch 32\n"
          "  graphplace replay model.meta --batch 32 --fetch predict --backend cuda --all",
          replay_flags(), run_replay};
}

}  // namespace graphplace::cli

#include "command.h"
#include "pipeline.h"

namespace graphplace::cli {
namespace {

void run_replay(Pipeline& pipeline, const Options&) {
  pipeline.report().command = report::Command::replay;
  pipeline.place_if_possible();
  pipeline.find_steps();
  pipeline.infer_shapes(1);
  pipeline.replay();
}

}  // namespace

std::vector<Flag> replay_flags() {
  constexpr int64_t kMostThreads = 1024, kMostPercent = 10'000;
  return {{"--backend", "auto|cpu|cuda", "Where to replay; auto follows the placement",
           Flag::Choice{&Options::backend, "auto cpu cuda"}},
          {"--top", "N", "Replay the N costliest kernels; 10 by default",
           Flag::Count{&Options::top, 1, INT64_MAX}},
          {"--all", "", "Replay every kernel that the back end has", &Options::all},
          {"--threads", "N", "Use N threads on the CPU; one for each core by default",
           Flag::Count{&Options::threads, 1, kMostThreads}},
          {"--time-limit", "SECONDS", "End by then, with fewer samples or kernels if need be",
           &Options::time_limit},
          {"--baseline", "FILE", "Fail if a kernel is slower than in this earlier JSON report",
           &Options::baseline},
          {"--tolerance", "PERCENT", "The slowdown to allow beside the noise; 15 by default",
           Flag::Count{&Options::tolerance, 0, kMostPercent}}};
}

Command replay_command() {
  return {
      "replay", "How long do the step's costliest kernels take on this machine?",
      "  graphplace replay model.meta --batch 32\n"
      "  graphplace replay model.meta --batch 32 --fetch predict --backend cuda --all\n"
      "  graphplace replay model.meta --batch 32 --threads 8 --time-limit 60 --baseline old.json",
      replay_flags(), run_replay};
}

}  // namespace graphplace::cli

#include "command.h"

namespace graphplace::cli {
namespace {

report::Report run_replay(Audit& audit, const Arguments&) { return replay_report(audit); }

}  // namespace

std::vector<Flag> replay_flags() {
  constexpr int64_t kMostThreads = 1024, kMostPercent = 10'000;
  return {
      {"--backend", "auto|cpu|cuda", "Where to replay; auto follows the placement",
       choice<Backend>(&Options::backend, "auto cpu cuda")},
      {"--top", "N", "Replay the N costliest kernels; 10 by default",
       count<int64_t>(&Options::top, 1, INT64_MAX)},
      {"--all", "", "Replay every kernel that the back end has", &Arguments::all_kernels},
      {"--threads", "N", "Use N threads on the CPU; one for each core by default",
       count<int32_t>(&Options::threads, 1, kMostThreads)},
      {"--time-limit", "SECONDS", "Stop after this long, with fewer samples or kernels if need be",
       parsed(&Options::time_limit_seconds, require_seconds)},
      {"--baseline", "FILE", "Fail if a kernel is slower than in this earlier JSON report",
       &Options::baseline},
      {"--tolerance", "PERCENT", "The slowdown to allow beside the noise; 15 by default",
       count<int64_t>(&Options::tolerance_percent, 0, kMostPercent)}};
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

#include "replay_flags.h"

#include "base/error.h"
#include "base/files/input_file.h"
#include "base/quantities.h"

namespace graphplace::cli {
namespace {

constexpr int64_t kDefaultTop = 10, kDefaultTolerance = 15;

}  // namespace

ReplayFlags::ReplayFlags(const Options& options)
    : backend(options.backend == "cpu"    ? replay::BackendChoice::cpu
              : options.backend == "cuda" ? replay::BackendChoice::cuda
                                          : replay::BackendChoice::automatic),
      threads(static_cast<int>(options.threads.value_or(0))) {
  if (options.all && options.top) throw Error("--top", "--all is given too", "drop one of them");
  if (options.tolerance && !options.baseline) {
    throw Error("--tolerance", "there is nothing to compare with", "add --baseline FILE");
  }
  if (options.baseline && options.no_replay) {
    throw Error("--baseline", "--no-replay is given too", "drop one of them");
  }
  if (!options.all) options_.top = options.top.value_or(kDefaultTop);
  if (options.time_limit)
    options_.time_limit = require_seconds(*options.time_limit, "--time-limit");
  options_.tolerance = static_cast<double>(options.tolerance.value_or(kDefaultTolerance)) / 100;
  if (options.baseline)
    baseline_.emplace(read_input_file(*options.baseline).view(), *options.baseline);
}

replay::ReplayOptions ReplayFlags::options() const {
  replay::ReplayOptions options = options_;
  options.baseline = baseline_ ? &*baseline_ : nullptr;
  return options;
}

}  // namespace graphplace::cli

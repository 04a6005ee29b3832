#pragma once

#include <optional>

#include "options.h"
#include "replay/engine/backend.h"
#include "replay/replay.h"

namespace graphplace::cli {

// The flags of `replay` and `audit`, checked, with the baseline read.
class ReplayFlags {
 public:
  // Throws Error.
  explicit ReplayFlags(const Options& options);

  // Without a clock or a progress bar.
  replay::ReplayOptions options() const;

  replay::BackendChoice backend;
  int threads;

 private:
  replay::ReplayOptions options_;
  std::optional<replay::Baseline> baseline_;
};

}  // namespace graphplace::cli

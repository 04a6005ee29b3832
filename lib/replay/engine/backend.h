#pragma once

#include <memory>
#include <string>

#include "graphplace/options.h"
#include "replay/engine/module.h"

namespace graphplace::replay {

// The processors that kernels may run on. At least one is there.
struct Backends {
  std::unique_ptr<Module> cpu, gpu;
  std::string fallback_reason;  // Why `automatic` found no GPU; empty if it did.
};

// Throws Error if a back end that is needed is missing or has no device.
Backends open_backends(Backend choice, int threads = 0);

}  // namespace graphplace::replay

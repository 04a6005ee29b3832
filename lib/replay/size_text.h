#pragma once

#include <string>

#include "replay/kernel.h"

namespace graphplace::replay {

// "m128 k4096 n512 Bt". docs/reference/timing.md explains each form.
std::string size_text(const Task& task);

}  // namespace graphplace::replay

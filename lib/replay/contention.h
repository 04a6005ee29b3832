#pragma once

#include <optional>

namespace graphplace::replay {

// The share of their runnable time that this process's threads have spent waiting for a core.
// Nothing if the system does not say.
std::optional<double> waiting_share();

}  // namespace graphplace::replay

#pragma once

#include <optional>

#include "analysis/diff/snapshot.h"

namespace graphplace::tf {

inline constexpr std::string_view kLogLine =
    "MatMul: (MatMul): /job:localhost/replica:0/task:0/device:GPU:0";

// What TensorFlow prints with log_device_placement. Nothing if no line of the text is of that kind.
std::optional<diff::PlacementSnapshot> snapshot_of_log(std::string_view text,
                                                       const std::string& file);

}  // namespace graphplace::tf

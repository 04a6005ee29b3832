#pragma once

#include <cstdint>

namespace graphplace {

// Where in the loops a kernel runs.
struct Turn {
  int depth = 0;
  int64_t number = 0;  // In the outermost loop.
  // A long loop is played in part, so that each turn played stands for this many.
  int64_t weight = 1;
  int64_t played = 1;  // Of the innermost loop.
  // The depth of the innermost loop whose turns are not certain, and of one that has no bound.
  int uncertain_depth = 0, unbounded_depth = 0;
};

inline constexpr int64_t kMostTurnsPlayed = 512;

}  // namespace graphplace

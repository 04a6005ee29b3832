#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diff/diff.h"

namespace graphplace::diff {

// Which differences make the exit status 1.
struct Gate {
  // Growth fails if it passes both.
  struct Allowance {
    int64_t bytes = 0;
    double percent = 0;
  };

  // From the values of --fail-on, each a list with commas. None at all means "any". Throws Error.
  static Gate parse(const std::vector<std::string>& values);

  // A finding for each difference. Those that fail are errors, and come first; the rest are notes.
  std::vector<Finding> judge(const Diff& diff) const;

  bool any = false, move = false, gpu_to_cpu = false, checkpoint = false, nodes = false,
       rename = false;
  bool never = false;
  bool has_budget = false;  // From --budget, which holds even if the old side has no figures.
  std::optional<Allowance> memory, traffic;
};

// "+1.5 MiB", "-8 B" or "0 B".
std::string format_change(int64_t bytes);

}  // namespace graphplace::diff

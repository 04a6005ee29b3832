#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "graph/graph.h"
#include "replay/processor.h"
#include "replay/selection.h"

namespace graphplace::replay {

// The verified kernels of an earlier report of `replay` or `audit`.
class Baseline {
 public:
  struct Entry {
    std::string op, size, dtype, backend;
    double seconds = 0, spread = 0;
  };

  // Throws Error if `text` is no such report. `file` is for messages.
  Baseline(std::string_view text, std::string file);

  const std::string& file() const { return file_; }
  // Without its functions. Null if it has no such back end.
  const Processor* processor(const std::string& backend) const;
  bool is_optimized() const { return is_optimized_; }
  bool has_cold_caches() const { return has_cold_caches_; }

  // The kernel that ran one of its nodes at that size, or else any of that size, or else the one
  // that ran its nodes at another. Null if there is none that was timed alike.
  const Entry* find(const Workload& workload, const std::string& backend, const Graph& graph) const;

 private:
  std::string file_;
  bool has_cold_caches_ = false, is_optimized_ = false;
  std::map<std::string, Processor> processors_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t, std::less<>> by_node_;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, size_t> by_size_;
};

}  // namespace graphplace::replay

#pragma once

#include <optional>

#include "analysis/check/rules.h"
#include "analysis/diff/snapshot.h"
#include "graph/plan/plan.h"
#include "tensorflow/deploy/rewrite.h"
#include "tensorflow/formats/graph_file.h"

namespace graphplace::fuzz {

// Read once, as the program's own Pipeline would spend most of a run on it.
const Catalog& catalog();
// A few nodes of each kind that plans treat specially.
const GraphFile& small_model();

// Whether a run would be slow only because the input asks, within the limits, for a lot.
bool is_large(const Plan& plan);
bool is_large(const Cluster& cluster);

// The stages from lowering to memory, as the commands run them. It views its arguments.
class Stages {
 public:
  // Without a cluster, it assumes the smallest. Throws Error.
  Stages(const GraphFile& file, const Plan& plan, std::optional<Cluster> cluster, bool soft);
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;

  void check(const check::Rules& rules) const;
  void write(Encoding encoding) const;
  diff::PlacementSnapshot side() const;

 private:
  void place(bool soft);
  void audit();
  const GraphFile& final_file() const { return rewritten_ ? rewritten_->file : file_; }

  const GraphFile& file_;
  const Plan& plan_;
  std::optional<Cluster> cluster_;
  const ShapeOptions flags_{.batch = 4};
  Diagnostics diagnostics_;
  std::optional<Model> lowered_, opened_model_;
  std::optional<Rewritten> rewritten_;
  std::optional<TypedGraph> typed_, opened_;
  Requests requests_;
  std::optional<PlacerInput> input_;
  Placement placement_;
  bool is_placed_ = false;
  std::vector<Step> steps_;
  Shapes shapes_;
  std::optional<ShapedGraph> shaped_;
  std::optional<MemoryAudit> memory_;
};

}  // namespace graphplace::fuzz

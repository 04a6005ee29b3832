#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/placement/colocation_edges.h"
#include "base/diagnostic.h"
#include "tensorflow/placer/groups.h"
#include "tensorflow/placer/placer.h"

namespace graphplace::tf {

// Iterations what the placer could not do into errors: one for each cause, however many nodes it
// stops.
class Failures {
 public:
  Failures(const PlacerInput& input, const Groups& groups);

  // An earlier stage has an error for it.
  void add_reported_fault(NodeId node);
  void add_missing_kernel(NodeId node);
  void add_failed_join(const Join& join);
  // The node's group has no candidate.
  void add_unmet_request(NodeId node);

  bool affects(NodeId node) const { return failed_[groups_.root[node]]; }

  // Each lists the nodes that its message names, then the rest of their groups.
  std::vector<Diagnostic> errors() &&;

 private:
  struct Entry {
    Diagnostic error;
    std::vector<NodeId> culprits;
    DeviceSpec first_absent;
    std::set<DeviceSpec> others_absent;
  };

  // `word` is asked for the first failure with this key; later ones only add their nodes.
  Entry& add(const std::string& key, const std::vector<NodeId>& culprits,
             const std::function<Diagnostic()>& word);
  void add_late_conflict(const Join& join);
  void add_missing_device(const Group& group, DeviceSpec::Field field);
  void add_wrong_device_type(const Group& group, int32_t missing);
  std::string who_requests(const Join::Party& party, DeviceSpec::Field field) const;

  const PlacerInput& input_;
  const Graph& graph_;
  const Groups& groups_;
  ColocationEdges colocation_edges_;
  std::vector<bool> failed_;
  std::map<DeviceSpec, std::optional<DeviceSpec::Field>> absent_fields_;
  std::map<std::string, size_t> index_of_key_;
  std::vector<Entry> entries_;
};

}  // namespace graphplace::tf

#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/diagnostic.h"
#include "placer/groups.h"
#include "placer/placer.h"

namespace graphplace {

// Turns what the placer could not do into errors: one for each cause, however many nodes it stops.
class Failures {
 public:
  Failures(const PlacerInput& input, const Groups& groups);

  // The plan stage has reported it already.
  void add_malformed_request(NodeId node);
  void add_missing_kernel(NodeId node);
  void add_failed_join(const Join& join);
  // The node's group has no candidate.
  void add_unmet_request(NodeId node);

  bool affects(NodeId node) const { return failed_[groups_.root[node]]; }

  // Each lists the nodes that its message names, then the rest of their groups.
  std::vector<Diagnostic> errors() &&;

 private:
  // `error` words the first failure with this cause; later ones only add their nodes.
  void add(const std::string& cause, const std::vector<NodeId>& culprits, Diagnostic error);
  void add_missing_device(const Group& group);
  void add_wrong_device_type(const Group& group);
  std::string who_requests(const Join::Party& party, DeviceSpec::Field field) const;

  const PlacerInput& input_;
  const Graph& graph_;
  const Groups& groups_;
  std::vector<bool> failed_;
  std::map<std::string, size_t> index_of_cause_;
  std::vector<Diagnostic> errors_;
  std::vector<std::vector<NodeId>> culprits_;
};

}  // namespace graphplace

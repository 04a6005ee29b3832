#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/optimize/problem.h"

namespace graphplace::optimize {

// Sets of devices, each kept once.
class Choices {
 public:
  using Id = int32_t;

  // `devices` is sorted.
  Id intern(std::vector<DeviceId> devices);
  Id common(Id a, Id b);
  const std::vector<DeviceId>& operator[](Id id) const { return *sets_[id]; }

 private:
  std::map<std::vector<DeviceId>, Id> ids_;
  std::vector<const std::vector<DeviceId>*> sets_;
  std::map<std::pair<Id, Id>, Id> common_;
};

// What the user's plan, the file and the kernels leave open. docs/reference/timing.md lists what is
// kept.
class PlacementConstraints {
 public:
  explicit PlacementConstraints(const Problem& problem);
  PlacementConstraints(const PlacementConstraints&) = delete;

  // Selectors of the file's requests that are dropped, as JSON.
  const std::vector<std::string>& cleared() const { return cleared_; }
  // Under the user's plan, without those.
  const Requests& requests() const { return requests_; }
  const Placement& placement() const { return placement_; }
  bool has_errors() const {
    return !requests_.diagnostics.errors.empty() || !placement_.diagnostics.errors.empty();
  }

  // Empty if the cluster has no parameter servers.
  const std::string& server_job() const { return server_job_; }
  // Whether a scope can give the node a request.
  bool is_steerable(NodeId node) const;
  // Whether TensorFlow may place some nodes otherwise than the search takes it to.
  bool has_unreachable_nodes() const {
    return problem_.typed.model().lowering || !is_hidden_.empty();
  }
  // Whether it takes the device of a variable or another resource that it reads.
  bool is_led(NodeId node) const;

  // Where the group of `root` may go.
  Choices::Id choices_of(NodeId root, Choices& choices) const;

 private:
  void find_wishes();
  std::vector<DeviceId> devices_for(const DeviceSpec& request, const DeviceSpec& wish,
                                    const KernelSupport& kernels, bool has_variable) const;
  DeviceSpec pinned_request(const Group& group) const;

  const Problem& problem_;
  std::vector<std::string> cleared_;
  std::string server_job_;
  Plan plan_;
  Requests requests_;
  Placement placement_;
  std::vector<bool> has_shared_variable_, has_steerable_;  // Indexed by root.
  std::vector<bool> is_hidden_;  // By a scope with "device": null. Empty if there is none.
  // By root: the task or the CPU of a request that was dropped, which is kept where it can be.
  std::vector<DeviceSpec> wishes_;
  DeviceSpec replicated_task_;
  mutable std::map<std::tuple<DeviceSpec, DeviceSpec, KernelSupport, bool>, Choices::Id> known_;
};

}  // namespace graphplace::optimize

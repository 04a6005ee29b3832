#include "memory/liveness.h"

#include <algorithm>
#include <map>

#include "base/quantities.h"
#include "base/text.h"
#include "memory/buffer_rules.h"
#include "memory/residents.h"
#include "memory/schedule.h"
#include "memory/scratch.h"

namespace graphplace {
namespace {

// They keep something from every turn of a loop, and the schedule has only one turn.
constexpr std::string_view kAccumulatingOps =
    "StackPush StackPushV2 TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3 "
    "TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3 TensorArrayUnpack";

using BufferId = int32_t;
// Variables, constants, inputs and handles: never freed or overwritten, and charged elsewhere.
constexpr BufferId kResident = -1;

struct Buffer {
  DeviceId device;
  int64_t bytes;
  int32_t holders = 0;
};

class Liveness {
 public:
  Liveness(const ShapedGraph& shaped, const Cluster& cluster, const Placement& placement,
           const Step& step, std::vector<DeviceMemory>& devices)
      : shaped_(shaped),
        typed_(shaped.typed),
        graph_(shaped.graph()),
        cluster_(cluster),
        placement_(placement),
        step_(step),
        devices_(devices),
        rules_(shaped, step),
        held_(devices.size()),
        buffer_of_(typed_.tensor_count(), kResident),
        is_fetched_(graph_.size()) {
    for (const NodeId node : step.fetches) is_fetched_[node] = true;
  }

  void run() {
    for (const NodeId node : schedule(shaped_, step_)) execute(node);
  }

 private:
  void execute(NodeId node) {
    std::vector<BufferId> inputs;
    for (const Port& input : graph_.data_inputs(node)) {
      const bool arrives = is_live_edge(shaped_, step_, input, node);
      inputs.push_back(arrives ? local_buffer(input, placement_.device(node)) : kResident);
    }
    const int32_t outputs = typed_.output_count(node);
    const bool may_hide_outputs = typed_.definition(node) == nullptr && outputs == 0;
    if (may_hide_outputs || typed_.is_call(node) || is_one_of(graph_.op(node), kAccumulatingOps)) {
      memory_of(node).unknown.push_back(node);
    }
    const DeviceId device = placement_.device(node);
    const bool on_cpu = cluster_.devices()[device].spec[DeviceSpec::kType] == DeviceSpec::kCpu;
    const BufferId scratch = allocate(on_cpu ? cpu_scratch_bytes(shaped_, node) : 0, node, device);
    hold(scratch);
    for (int32_t slot = 0; slot < outputs; ++slot) {
      hold(buffer_of_[typed_.tensor({node, slot})] = produce({node, slot}, inputs));
    }
    release(scratch);
    for (const BufferId input : inputs) release(input);
    deliver(node);
    for (int32_t slot = 0; slot < outputs && !is_fetched_[node]; ++slot) {
      release(buffer_of_[typed_.tensor({node, slot})]);
    }
  }

  BufferId produce(Port output, const std::vector<BufferId>& inputs) {
    const NodeId node = output.node;
    const std::string_view op = graph_.op(node);
    if (step_.fed[node] || op == "Placeholder" || op == "PlaceholderV2") {
      memory_of(node).charge(&DeviceMemory::input_bytes, shaped_.bytes(output), node);
      return kResident;
    }
    if (op == "Const" || op == "HostConst") {
      memory_of(node).charge(&DeviceMemory::constant_bytes, shaped_.bytes(output), node);
      return kResident;
    }
    if (makes_handle(typed_, node) || shaped_.facts(output).is_dead) return kResident;
    if (const auto viewed = rules_.viewed_input(output)) return inputs[*viewed];
    for (int i = 0; i < static_cast<int>(inputs.size()); ++i) {
      if (inputs[i] != kResident && buffers_[inputs[i]].holders == 1 &&
          buffers_[inputs[i]].bytes == shaped_.bytes(output) && rules_.may_overwrite(output, i)) {
        return inputs[i];
      }
    }
    return allocate(output, placement_.device(node));
  }

  // Another device gets one copy of a tensor, as soon as it exists, for all its readers there.
  void deliver(NodeId node) {
    for (const Use& use : graph_.uses(node)) {
      const Port output{node, use.slot};
      if (use.slot == kControl || !is_live_edge(shaped_, step_, output, use.consumer)) continue;
      const DeviceId device = placement_.device(use.consumer);
      if (device != placement_.device(node) && !copies_.contains({output, device})) {
        copies_[{output, device}] = allocate(output, device);
      }
      hold(local_buffer(output, device));
    }
  }

  BufferId local_buffer(Port tensor, DeviceId device) const {
    return device == placement_.device(tensor.node) ? buffer_of_[typed_.tensor(tensor)]
                                                    : copies_.at({tensor, device});
  }

  BufferId allocate(Port tensor, DeviceId device) {
    if (typed_.type(tensor).dtype == DType::resource) return kResident;
    return allocate(shaped_.bytes(tensor), tensor.node, device);
  }

  BufferId allocate(std::optional<int64_t> bytes, NodeId owner, DeviceId device) {
    DeviceMemory& memory = devices_[device];
    if (!bytes) memory.unknown.push_back(owner);
    if (!bytes || *bytes == 0) return kResident;
    held_[device] = saturating_sum(held_[device], *bytes);
    if (held_[device] > memory.activation_peak_bytes) {
      memory.activation_peak_bytes = held_[device];
      memory.peak_at = owner;
    }
    buffers_.push_back({device, *bytes});
    return static_cast<BufferId>(buffers_.size()) - 1;
  }

  void hold(BufferId id) {
    if (id != kResident) ++buffers_[id].holders;
  }

  void release(BufferId id) {
    if (id == kResident || --buffers_[id].holders > 0) return;
    // The total may have saturated.
    int64_t& held = held_[buffers_[id].device];
    held -= std::min(held, buffers_[id].bytes);
  }

  DeviceMemory& memory_of(NodeId node) { return devices_[placement_.device(node)]; }

  const ShapedGraph& shaped_;
  const TypedGraph& typed_;
  const Graph& graph_;
  const Cluster& cluster_;
  const Placement& placement_;
  const Step& step_;
  std::vector<DeviceMemory>& devices_;
  BufferRules rules_;
  std::vector<int64_t> held_;
  std::vector<Buffer> buffers_;
  std::vector<BufferId> buffer_of_;
  std::map<std::pair<Port, DeviceId>, BufferId> copies_;
  std::vector<bool> is_fetched_;
};

}  // namespace

void charge_step(const ShapedGraph& shaped, const Cluster& cluster, const Placement& placement,
                 const Step& step, std::vector<DeviceMemory>& devices) {
  Liveness(shaped, cluster, placement, step, devices).run();
}

}  // namespace graphplace

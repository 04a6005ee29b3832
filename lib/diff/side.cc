#include "diff/side.h"

#include <algorithm>

#include "base/text.h"
#include "cost/node_cost.h"
#include "diff/structure.h"
#include "memory/findings.h"

namespace graphplace::diff {
namespace {

// What the node brings to its device. A view of another node's buffer brings nothing.
Size bytes_of(NodeId node, const ShapedGraph& shaped, const CostModel& costs) {
  const Graph& graph = shaped.graph();
  const std::string_view op = graph.op(node);
  if (is_variable_op(op))
    return Size::exactly(shaped.variable_shape(node).bytes(graph.attr(node, "dtype").type().dtype));
  if (!graph.data_inputs(node).empty() && costs.is_free(node)) return {};
  Size bytes;
  for (int32_t slot = 0; slot < shaped.typed.output_count(node); ++slot) {
    const TensorType type = shaped.typed.type({node, slot});
    if (!type.is_ref && type.dtype != DType::resource)
      bytes += Size::exactly(shaped.bytes({node, slot}));
  }
  return bytes;
}

Footprint footprint_of(const MemoryAudit& audit, const ShapedGraph& shaped) {
  const StepMemory& step = audit.steps.front();
  Footprint footprint{step.step->name, audit.batch};
  footprint.is_scaled = audit.flags.replicate || audit.flags.concurrency > 1;
  for (const DeviceMemory& memory : step.devices) {
    Hash shapes = 0;
    for (const Port& tensor : memory.left_out.tensors) {
      if (tensor.slot >= shaped.typed.output_count(tensor.node)) continue;
      shapes += mix(hash_of(shaped.shape(tensor).to_string()), shaped.typed.type(tensor).number());
    }
    footprint.figures[{memory.device, kNoDevice}] = {
        memory.total(), static_cast<int64_t>(memory.left_out.tensors.size()), shapes,
        memory.capacity};
  }
  for (const Transfer& transfer : step.transfers) {
    // What is sent is among what its receiver holds.
    const auto receiver = footprint.figures.find({transfer.to, kNoDevice});
    footprint.figures[{transfer.from, transfer.to}] = {
        transfer.size(), transfer.unknown_tensors,
        receiver != footprint.figures.end() ? receiver->second.unknown_shapes : std::nullopt};
  }
  return footprint;
}

}  // namespace

Side::Node* Side::add_node(std::string_view name, std::string_view op) {
  if (names.intern(name) < static_cast<NodeId>(nodes.size())) return nullptr;
  const int32_t known = ops.find(op);
  return &nodes.emplace_back(Node{known != NameTable::kMissing ? known : ops.intern(keep(op))});
}

DeviceId Side::add_device(const DeviceSpec& spec) {
  const auto [entry, is_new] = device_ids_.try_emplace(spec, devices.size());
  if (is_new) devices.push_back(spec);
  return entry->second;
}

void Side::list_variables_by_op() {
  for (NodeId node = 0; node < size(); ++node) {
    if (is_variable_op(op(node))) variables.push_back({node});
  }
}

Side side_of_graph(const Source& source, const ShapedGraph& shaped, const Step& step,
                   const MemoryAudit* memory) {
  const Model& model = source.input.typed.model();
  const Graph& graph = model.graph;
  Side side(Side::Kind::graph, model.file);
  side.source.emplace(source);
  side.soft = source.input.soft;
  for (const Device& device : source.input.cluster.devices()) side.add_device(device.spec);
  const CostModel costs(shaped, step);
  side.nodes.reserve(graph.size());
  for (NodeId node = 0; node < graph.size(); ++node) {
    Side::Node& entry = *side.add_node(graph.name(node), model.written_op(node));
    entry.device = source.placement.device(node);
    entry.request = source.input.requests.nodes[node].device;
    entry.reason = reason_for(node, source.input, source.placement);
    entry.is_helper = model.is_helper(node);
    entry.is_inlined = graph.origin(node).kind != Origin::Kind::file;
    // Opening calls numbers the nodes anew.
    const NodeId sized = &shaped.graph() == &graph ? node : shaped.graph().find(graph.name(node));
    if (sized != kNoNode) entry.bytes = bytes_of(sized, shaped, costs);
  }
  side.variables = checkpoint_entries(model);
  side.knows_checkpoint = true;
  if (memory == nullptr) return side;
  side.memory = footprint_of(*memory, shaped);
  side.settling_flags = settling_flags(memory->unknowns);
  return side;
}

std::vector<Job> jobs_of(const Side& side) {
  std::map<std::string_view, Job> by_name;
  for (const DeviceSpec& device : side.devices) {
    Job& job = by_name.try_emplace(device.job(), Job{std::string(device.job())}).first->second;
    const auto grow = [&](int32_t& count, DeviceSpec::Field field) {
      count = std::max(count, std::min(device[field], kMostDevices) + 1);
    };
    grow(job.replicas, DeviceSpec::kReplica);
    grow(job.tasks, DeviceSpec::kTask);
    if (device[DeviceSpec::kType] == DeviceSpec::kCpu) grow(job.cpus, DeviceSpec::kIndex);
    if (device[DeviceSpec::kType] == DeviceSpec::kGpu) grow(job.gpus, DeviceSpec::kIndex);
  }
  std::vector<Job> jobs;
  jobs.reserve(by_name.size());
  for (const auto& entry : by_name) jobs.push_back(entry.second);
  return jobs;
}

std::optional<DeviceSpec> parse_whole_device(std::string_view text) {
  const auto spec = DeviceSpec::parse(text);
  const auto has = [&](DeviceSpec::Field field) { return spec && spec->has(field); };
  const auto& fields = DeviceSpec::kFields;
  return std::all_of(fields.begin(), fields.end(), has) ? spec : std::nullopt;
}

std::string unnumbered(std::string_view name) {
  std::string result;
  for (size_t at = 0; (at = name.find("/_")) != std::string_view::npos;) {
    result += name.substr(0, at + 2);
    name.remove_prefix(at + 2);
    const std::string_view digits = name.substr(0, name.find('/'));
    if (parse_count(digits)) name.remove_prefix(digits.size());
  }
  return result.append(name);
}

}  // namespace graphplace::diff

#include "tensorflow/memory/residents.h"

#include <map>
#include <set>

#include "base/text.h"
#include "tensorflow/ops/ops.h"
#include "tensorflow/steps/steps.h"

namespace graphplace::tf {
namespace {

using Kind = Resource::Kind;

// What a traced function captures lives outside the graph, and only its users tell what it is.
std::optional<Kind> kind_of_capture(const ShapedGraph& shaped, NodeId handle) {
  const Graph& graph = shaped.graph();
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending = {handle}; !pending.empty();) {
    const NodeId node = pending.back();
    pending.pop_back();
    for (const Use& use : graph.uses(node)) {
      if (use.slot == kControl || shaped.facts({node, use.slot}).handle_of != handle ||
          !seen.insert(use.consumer).second)
        continue;
      const std::string_view op = graph.op(use.consumer);
      if (mentions(op, "Iterator")) return Kind::dataset;
      if (mentions(op, "Queue")) return Kind::queue;
      if (!mentions(op, "Collective") && !mentions(op, "Summary") && !mentions(op, "Mutex") &&
          !is_one_of(op, "Enter Exit Identity IdentityN Merge NextIteration Switch _Retval"))
        return Kind::table;
      pending.push_back(use.consumer);
    }
  }
  return std::nullopt;
}

// Nothing for a handle that holds no tensors to speak of.
std::optional<Kind> kind_of(const ShapedGraph& shaped, NodeId node) {
  const std::string_view op = shaped.graph().op(node);
  if (op == "Stage" || op.ends_with("MapStage")) return Kind::queue;
  if (!shaped.typed.makes_handle(node) || is_variable_op(op) || op.ends_with("Reader") ||
      op.ends_with("ReaderV2") || op.starts_with("Dummy") ||
      is_one_of(op, "MutexV2 SummaryWriter")) {
    return std::nullopt;
  }
  if (op.starts_with("Placeholder")) return kind_of_capture(shaped, node);
  if (mentions(op, "Iterator")) return Kind::dataset;
  return mentions(op, "Queue") || mentions(op, "Accumulator") || op == "Barrier" ? Kind::queue
                                                                                 : Kind::table;
}

// One of the rows, if the node moves many.
Size one_element(const ShapedGraph& shaped, const TensorSizes& sizes, NodeId node,
                 std::span<const Port> tensors) {
  Size total;
  const bool is_batch =
      mentions(shaped.graph().op(node), "Many") || mentions(shaped.graph().op(node), "UpTo");
  for (const Port& tensor : tensors) {
    const Shape& shape = shaped.bound(tensor);
    const Dim rows = !is_batch ? 1 : shape.rank() > 0 ? shape[0] : kUnknownDim;
    const Size size = sizes.of(tensor);
    total += rows <= 0 || !size.most ? Size::unknown()
                                     : Size{size.least / rows, (*size.most - 1) / rows + 1};
  }
  return total;
}

// From the queue's attributes, or else from what comes out of it or goes in.
Size queue_element(const ShapedGraph& shaped, const TensorSizes& sizes, const Resource& queue) {
  const std::vector<Shape> shapes = shaped.typed.attr(queue.node, "shapes").shapes();
  const std::vector<TensorType> types = shaped.typed.attr(queue.node, "component_types").types();
  Size stated = shapes.empty() || shapes.size() != types.size() ? Size::unknown() : Size();
  for (size_t i = 0; i < shapes.size() && stated.most; ++i)
    stated += Size::exactly(shapes[i].bytes(types[i].dtype));
  if (stated.most) return stated;
  for (const NodeId user : queue.users) {
    if (!mentions(shaped.graph().op(user), "Dequeue")) continue;
    std::vector<Port> outputs;
    outputs.reserve(shaped.typed.output_count(user));
    for (int32_t slot = 0; slot < shaped.typed.output_count(user); ++slot)
      outputs.push_back({user, slot});
    if (const Size size = one_element(shaped, sizes, user, outputs); size.most) return size;
  }
  Size largest = queue.feeders.empty() ? Size::unknown() : Size();
  for (const NodeId feeder : queue.feeders)
    largest = Size::larger(largest,
                           one_element(shaped, sizes, feeder, shaped.graph().data_inputs(feeder)));
  return largest;
}

Size queue_size(const ShapedGraph& shaped, const TensorSizes& sizes, const Resource& queue) {
  if (mentions(shaped.graph().op(queue.node), "Accumulator"))
    return Size::exactly(variable_bytes(shaped.graph(), queue.node));
  if (const auto limit = shaped.typed.attr(queue.node, "memory_limit").integer(); limit > 0)
    return Size::exactly(limit);
  const int64_t capacity = shaped.typed.attr(queue.node, "capacity").integer().value_or(0);
  if (capacity <= 0) return Size::unknown();
  // What TensorFlow spends on a queued tensor beside its data: 146 bytes in all for a float.
  constexpr int64_t kQueuedTensorOverhead = 142;
  const int64_t tensors = std::ssize(shaped.typed.attr(queue.node, "component_types").types());
  return (queue_element(shaped, sizes, queue) + Size::exactly(kQueuedTensorOverhead * tensors)) *
         capacity;
}

void size_table(const ShapedGraph& shaped, const TensorSizes& sizes, Resource& table) {
  const std::string_view op = shaped.graph().op(table.node);
  if (!mentions(op, "HashTable")) {
    table.size = Size::unknown();
    return;
  }
  const auto width = [&](std::string_view attr) {
    return element_bytes(shaped.typed.attr(table.node, attr).type().dtype);
  };
  const int64_t slot =
      width("key_dtype").value_or(kStringBytes) + width("value_dtype").value_or(kStringBytes);
  const auto text = [&](Port tensor) {
    return shaped.typed.type(tensor).dtype == DType::string ? sizes.of(tensor) : Size();
  };
  Size entries;
  for (const NodeId feeder : table.feeders) {
    const auto inputs = shaped.graph().data_inputs(feeder);
    if (op.starts_with("Mutable") || inputs.size() < 2) {
      table.size = Size::unknown();
    } else if (mentions(shaped.graph().op(feeder), "FromTextFile")) {
      const int64_t lines = shaped.typed.attr(feeder, "vocab_size").integer().value_or(-1);
      entries = lines < 0 ? Size::unknown() : Size::exactly(lines);
      table.size = entries * slot;
      if (!width("key_dtype") || !width("value_dtype")) table.size.most.reset();
    } else {
      entries = Size::exactly(shaped.shape(inputs[1]).elements());
      table.size =
          inputs.size() == 3 ? entries * slot + text(inputs[1]) + text(inputs[2]) : Size::unknown();
    }
  }
  // Its initializer may be in another graph.
  if (table.feeders.empty()) table.size = Size::unknown();
  // It doubles when seven slots in eight are taken, and has a byte of its own for each.
  table.overhead = saturating_product(entries.least, (slot + 1) * 16 / 7 + 1 - slot);
}

bool feeds(std::string_view op) {
  return mentions(op, "Enqueue") || mentions(op, "TableImport") || mentions(op, "TableInsert") ||
         op.starts_with("InitializeTable") || op.ends_with("Stage") ||
         is_one_of(op, "MakeIterator MultiDeviceIteratorInit");
}

// With their users and feeders, but no sizes yet.
std::vector<Resource> list_resources(const ShapedGraph& shaped) {
  const Graph& graph = shaped.graph();
  std::vector<Resource> resources;
  std::map<NodeId, size_t> of_node;
  std::map<std::pair<Kind, std::string_view>, size_t> of_name;
  std::map<std::string_view, std::vector<size_t>> all_of_name;
  std::vector<size_t> iterators;
  const std::vector<bool> is_loaded = nodes_in_use(shaped.typed.model());
  for (NodeId node = 0; node < graph.size(); ++node) {
    const auto kind = kind_of(shaped, node);
    if (!kind || (kind == Kind::table && !is_loaded[node])) continue;
    const std::string_view name = graph.attr(node, "shared_name").string();
    of_node[node] = name.empty()
                        ? resources.size()
                        : of_name.try_emplace({*kind, name}, resources.size()).first->second;
    if (of_node[node] == resources.size()) {
      all_of_name[name].push_back(resources.size());
      if (kind == Kind::dataset) iterators.push_back(resources.size());
      resources.push_back({node, *kind});
    }
    resources[of_node[node]].users.push_back(node);
    if (feeds(graph.op(node))) resources[of_node[node]].feeders.push_back(node);
  }
  if (resources.empty()) return {};

  for (NodeId node = 0; node < graph.size(); ++node) {
    const std::string_view op = graph.op(node);
    for (const Port& input : graph.data_inputs(node)) {
      const auto found = of_node.find(shaped.facts(input).handle_of);
      if (found == of_node.end()) continue;
      resources[found->second].users.push_back(node);
      if (feeds(op)) resources[found->second].feeders.push_back(node);
      if (op.starts_with("QueueEnqueue")) resources[found->second].threads.push_back(node);
    }
    // These reach theirs by a name, or by a handle that is fed.
    const bool unstages = mentions(op, "Unstage") || op.ends_with("Peek");
    if (!unstages && !op.starts_with("IteratorFromStringHandle")) continue;
    for (const size_t index :
         unstages ? all_of_name[graph.attr(node, "shared_name").string()] : iterators)
      resources[index].users.push_back(node);
  }
  return resources;
}

}  // namespace

std::vector<Resource> find_resources(const ShapedGraph& shaped, const TensorSizes& sizes) {
  std::vector<Resource> resources = list_resources(shaped);
  const auto dataset_of = [&](NodeId feeder) { return shaped.graph().data_inputs(feeder)[0]; };
  std::set<Port> datasets;
  for (const Resource& resource : resources) {
    if (resource.kind != Kind::dataset || sizes.given(resource.node)) continue;
    for (const NodeId feeder : resource.feeders) datasets.insert(dataset_of(feeder));
  }
  const std::map<Port, Size> buffers = dataset_buffers(shaped, sizes, datasets);

  for (Resource& resource : resources) {
    if (const auto given = sizes.given(resource.node)) {
      resource.size = Size::exactly(given);
    } else if (resource.kind == Kind::table) {
      size_table(shaped, sizes, resource);
    } else if (resource.kind == Kind::queue) {
      resource.size = queue_size(shaped, sizes, resource);
    } else {
      resource.size = resource.feeders.empty() ? Size::unknown() : Size();
      for (const NodeId feeder : resource.feeders)
        resource.size = Size::larger(resource.size, buffers.at(dataset_of(feeder)));
    }
  }
  return resources;
}

}  // namespace graphplace::tf

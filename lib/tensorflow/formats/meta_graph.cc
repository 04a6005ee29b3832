#include "tensorflow/formats/meta_graph.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/wire.h"
#include "tensorflow/catalog/file_info.h"

namespace graphplace::tf {
namespace {

using namespace collection_field;
using namespace meta_field;
using namespace saver_field;
using namespace variable_field;
using node_field::kKey;
using node_field::kValue;

enum SignatureField : uint32_t { kInputs = 1, kOutputs = 2 };
enum TensorInfoField : uint32_t { kTensorName = 1, kSparse = 4, kComposite = 5, kComponent = 2 };

Port find_port(const Graph& graph, std::string_view name) {
  const TensorName parsed = TensorName::parse(name);
  return {graph.find(parsed.node), parsed.slot};
}

// Bytes in a collection are a VariableDef, or else some pickle of the user's.
std::string_view variable_name(std::string_view element) {
  try {
    return wire::bytes_field(element, kVariableName);
  } catch (const Damaged&) {
    return {};
  }
}

std::vector<std::string_view> list_in(std::string_view collection, uint32_t kind) {
  return wire::all_bytes(wire::bytes_field(collection, kind), kElement);
}

void add_if_present(const Graph& graph, std::string_view name, std::vector<NodeId>& nodes) {
  if (const NodeId node = find_port(graph, name).node; node != kNoNode) nodes.push_back(node);
}

std::vector<NodeId> read_collection(const Graph& graph, std::string_view collection) {
  std::vector<NodeId> nodes;
  for (const auto name : list_in(collection, kNodeList)) add_if_present(graph, name, nodes);
  for (const auto variable : list_in(collection, kBytesList))
    add_if_present(graph, variable_name(variable), nodes);
  return nodes;
}

void note_slices(std::string_view collection, Model& model) {
  for (const auto element : list_in(collection, kBytesList)) {
    const std::string_view name = variable_name(element);
    const std::string_view slice = name.empty() ? "" : wire::bytes_field(element, kSlice);
    if (slice.empty()) continue;
    std::vector<Dim> dims;
    wire::for_each_varint(slice, kWholeShape,
                          [&](Dim size) { dims.push_back(std::max(size, kUnknownDim)); });
    info(model).variable_notes[TensorName::parse(name).node] = {
        wire::bytes_field(slice, kWholeName), Shape(std::move(dims))};
  }
}

void note_queue_runners(std::string_view collection, Model& model) {
  constexpr uint32_t kEnqueueOp = 2;
  for (const auto runner : list_in(collection, kBytesList)) {
    if (variable_name(runner).empty()) continue;
    for (const std::string_view name : wire::all_bytes(runner, kEnqueueOp))
      add_if_present(model.graph, name, model.queue_runner_ops);
  }
}

void note_objects(std::string_view object_graph, Model& model) {
  enum : uint32_t { kObject = 1, kSlot = 3, kVariable = 7, kTrainable = 3, kName = 6 };
  enum : uint32_t { kOriginal = 1, kSlotName = 2, kSlotVariable = 3 };
  const std::vector<std::string_view> objects = wire::all_bytes(object_graph, kObject);
  const auto name_of = [&](uint64_t id) {
    return id < objects.size() ? wire::bytes_field(wire::bytes_field(objects[id], kVariable), kName)
                               : std::string_view();
  };
  for (size_t id = 0; id < objects.size(); ++id) {
    if (const std::string_view name = name_of(id); !name.empty()) {
      info(model).variable_notes[name].is_trainable =
          wire::varint_field(wire::bytes_field(objects[id], kVariable), kTrainable) != 0;
    }
    for (const std::string_view slot : wire::all_bytes(objects[id], kSlot)) {
      VariableNote& note =
          info(model).variable_notes[name_of(wire::varint_field(slot, kSlotVariable))];
      note.slot_of = name_of(wire::varint_field(slot, kOriginal));
      note.slot = wire::bytes_field(slot, kSlotName);
    }
  }
}

std::vector<Port> read_tensor_info(const Graph& graph, std::string_view tensor_info) {
  std::vector<Port> ports;
  for (const std::string_view name : tensor_names(tensor_info))
    ports.push_back(find_port(graph, name));
  std::erase_if(ports, [](const Port& port) { return port.node == kNoNode; });
  return ports;
}

Signature read_signature(const Graph& graph, std::string_view definition) {
  Signature signature;
  for (const wire::Field& entry : wire::Fields(definition)) {
    if (!entry.is_bytes(kInputs) && !entry.is_bytes(kOutputs)) continue;
    const std::string key(wire::bytes_field(entry.bytes, kKey));
    const auto ports = read_tensor_info(graph, wire::bytes_field(entry.bytes, kValue));
    if (entry.number == kInputs && ports.size() > 1) signature.composite_inputs[key] = ports;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (entry.number == kOutputs) {
        signature.outputs.push_back(ports[i]);
      } else {
        signature.inputs[ports.size() == 1 ? key : key + "." + std::to_string(i)] = ports[i];
      }
    }
  }
  return signature;
}

}  // namespace

std::vector<std::string> tags_of(std::string_view meta_graph) {
  const auto listed = wire::all_bytes(wire::bytes_field(meta_graph, kInfo), kTag);
  return {listed.begin(), listed.end()};
}

std::string tag_set(const std::vector<std::string>& tags) {
  const std::set<std::string> sorted(tags.begin(), tags.end());
  const std::string text = joined({sorted.begin(), sorted.end()}, ",");
  return text.empty() ? "," : text;
}

std::vector<std::string_view> tensor_names(std::string_view tensor_info) {
  std::vector<std::string_view> names;
  for (std::vector<std::string_view> pending = {tensor_info}; !pending.empty();) {
    const std::string_view info = pending.back();
    pending.pop_back();
    names.push_back(wire::bytes_field(info, kTensorName));
    for (const wire::Field& part : wire::Fields(wire::bytes_field(info, kSparse)))
      names.push_back(part.bytes);
    for (const auto part : wire::all_bytes(wire::bytes_field(info, kComposite), kComponent))
      pending.push_back(part);
  }
  std::erase(names, "");
  return names;
}

void read_meta_graph(std::string_view meta_graph, Model& model) {
  info(model).meta_graph = meta_graph;
  for (const wire::Field& field : wire::Fields(meta_graph)) {
    const auto part = [&](uint32_t number) { return wire::bytes_field(field.bytes, number); };
    if (field.is_bytes(kInfo)) {
      info(model).op_list = part(kOpList);
    } else if (field.is_bytes(kSaver)) {
      model.save = find_port(model.graph, part(kSaveTensor)).node;
      model.restore = find_port(model.graph, part(kRestoreOp)).node;
      model.checkpoint_path = find_port(model.graph, part(kFileName)).node;
    } else if (field.is_bytes(kObjects)) {
      note_objects(field.bytes, model);
      info(model).has_object_graph = true;
      info(model).takes_ragged = field.bytes.find("RaggedTensorSpec") != std::string_view::npos;
    } else if (field.is_bytes(kCollection)) {
      model.collections[std::string(part(kKey))] = read_collection(model.graph, part(kValue));
      if (is_one_of(part(kKey), "variables local_variables")) note_slices(part(kValue), model);
      if (part(kKey) == "queue_runners") note_queue_runners(part(kValue), model);
    } else if (field.is_bytes(kSignature)) {
      model.signatures[std::string(part(kKey))] = read_signature(model.graph, part(kValue));
    }
  }
  for (const auto& signature : model.signatures) {
    for (const auto& input : signature.second.inputs)
      model.signature_inputs.insert(input.second.node);
  }
}

}  // namespace graphplace::tf

#include <fmt/core.h>

#include "base/wire.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/deploy/clones/clones.h"
#include "tensorflow/formats/meta_graph.h"

namespace graphplace::tf::deploy {
namespace {

// The arguments of SaveV2 and RestoreV2, by variable.
struct SavedVariables {
  std::vector<NodeId> nodes;
  std::vector<std::string> keys, slices;
  std::vector<DType> dtypes;
};

// "100 8 0,50:0,8" is the first half of a tensor of 100 by 8.
std::string slice_spec(const VariableDef::Slice& slice) {
  std::string spec;
  for (const Dim size : slice.whole_shape) spec += fmt::format("{} ", size);
  for (size_t axis = 0; axis < std::min(slice.offset.size(), slice.shape.size()); ++axis)
    spec += fmt::format("{}{},{}", axis == 0 ? "" : ":", slice.offset[axis], slice.shape[axis]);
  return spec;
}

SavedVariables global_variables(const Collections& collections, const Graph& graph) {
  SavedVariables saved;
  for (const VariableDef& variable : collections.variables("variables")) {
    const NodeId node = variable.node(graph);
    if (node == kNoNode || !graph.is_variable(node)) continue;
    saved.nodes.push_back(node);
    saved.keys.emplace_back(variable.slice ? variable.slice->whole : graph.name(node));
    saved.slices.push_back(variable.slice ? slice_spec(*variable.slice) : "");
    saved.dtypes.push_back(declared_dtype(graph, node));
  }
  return saved;
}

// Gives the SaverDef, with the settings of tf.train.Saver().
std::string add_saver(Draft& draft, const SavedVariables& saved) {
  using namespace saver_field;
  constexpr int kCheckpointsKept = 5, kVersion2 = 2;
  constexpr float kNever = 10000;
  OpMaker make(draft, {.scope = "mirror_saver", .position = draft.size()});
  const Port path = make.string("model");
  const std::vector<Port> arguments = {path, make.strings(saved.keys), make.strings(saved.slices)};
  const std::string dtypes = encode_attr("dtypes", encode_types(saved.dtypes));
  const NodeId restore = make.op("RestoreV2", arguments, dtypes).node;

  std::vector<Port> to_save = arguments;
  std::vector<NodeId> assigns;
  for (int32_t slot = 0; const NodeId variable : saved.nodes) {
    to_save.push_back(make.read(variable));
    assigns.push_back(make.assign(variable, {restore, slot++}));
  }
  const NodeId save = make.op("SaveV2", std::move(to_save), dtypes).node;
  const Port saved_path = make.typed("Identity", DType::string, {path});
  draft[saved_path.node].waits_for.push_back(save);
  return wire::encode_bytes(kFileName, draft.tensor_name(path)) +
         wire::encode_bytes(kSaveTensor, draft.tensor_name(saved_path)) +
         wire::encode_bytes(kRestoreOp, draft[make.group(assigns)].name) +
         wire::encode_varint(kMaxToKeep, kCheckpointsKept) +
         wire::encode_float(kHoursBetweenKept, kNever) +
         wire::encode_varint(kCheckpointVersion, kVersion2);
}

}  // namespace

void provide_saver(Draft& draft, const TypedGraph& typed) {
  Collections& collections = draft.collections;
  const SavedVariables saved = global_variables(collections, typed.graph());
  if (saved.nodes.empty()) return;
  if (collections.saver.empty()) collections.saver = add_saver(draft, saved);
  std::vector<std::string>& savers = collections.lists["savers"].items;
  if (savers.empty()) savers.push_back(collections.saver);
}

}  // namespace graphplace::tf::deploy

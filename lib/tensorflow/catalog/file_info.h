#pragma once

#include <any>
#include <map>
#include <string>
#include <vector>

#include "graph/model.h"
#include "tensorflow/catalog/attrs.h"
#include "tensorflow/ops/ops.h"

namespace graphplace::tf {

// What a MetaGraph says of a variable beyond its node.
struct VariableNote {
  std::string_view whole;  // The variable that this one is a slice of.
  Shape whole_shape;
  std::optional<bool> is_trainable;
  std::string_view slot_of, slot;  // From TensorFlow 2's object graph.
};

// Up to this version of GraphDef, a Placeholder of unknown shape was written as a scalar.
inline constexpr int64_t kLastProducerWithoutScalars = 21;

// What a TensorFlow file says beyond the fields of Model.
struct FileInfo {
  int64_t producer = 0;
  bool implies_types = false;   // JSON may leave out the types that inputs determine.
  bool is_for_session = false;  // Otherwise it may be the body of a tf.function.
  bool is_saved_model = false;
  bool has_object_graph = false;  // TensorFlow 2 saved it, so only its signatures can be run.
  bool takes_ragged = false;      // One of its functions has a ragged argument.
  int64_t file_size = 0;          // In wire format.
  // The file's own GraphDef. After a rewrite, the MetaGraph has all its fields but the graph.
  std::string_view graph_def, meta_graph;
  std::string_view op_list;                // A MetaGraph's OpList: the signatures of its ops.
  std::vector<std::string> traced_scopes;  // Of the functions of a trace, but for the first.
  std::string traced_step;  // If the Python package exported it: "fit", "predict" or "call".
  std::map<std::string_view, VariableNote> variable_notes;  // By node name or shared name.
};

inline FileInfo& info(Model& model) { return std::any_cast<FileInfo&>(model.details); }
inline const FileInfo& info(const Model& model) {
  return std::any_cast<const FileInfo&>(model.details);
}

const Framework& framework();

}  // namespace graphplace::tf

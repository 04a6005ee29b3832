#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/model.h"

namespace graphplace::tf {

// The fields of MetaGraphDef, and of its MetaInfoDef.
namespace meta_field {
enum : uint32_t {
  kInfo = 1,
  kSaver = 3,
  kCollection = 4,
  kSignature = 5,
  kAsset = 6,
  kObjects = 7
};
enum : uint32_t { kOpList = 2, kTag = 4, kTensorFlowVersion = 5 };
}  // namespace meta_field

// The fields of SaverDef.
namespace saver_field {
enum : uint32_t {
  kFileName = 1,
  kSaveTensor,
  kRestoreOp,
  kMaxToKeep,
  kHoursBetweenKept = 6,
  kCheckpointVersion
};
}  // namespace saver_field

// The fields of CollectionDef and its lists, and of VariableDef and its SaveSliceInfoDef.
namespace collection_field {
enum : uint32_t { kNodeList = 1, kBytesList = 2, kElement = 1 };
}  // namespace collection_field
namespace variable_field {
enum : uint32_t {
  kVariableName = 1,
  kInitializer,
  kSnapshot,
  kSlice,
  kIsResource,
  kInitialValue,
  kIsTrainable
};
enum : uint32_t { kWholeName = 1, kWholeShape, kSliceOffset, kSliceShape };
}  // namespace variable_field

std::vector<std::string> tags_of(std::string_view meta_graph);
// As --tags takes them, and the same for the same set.
std::string tag_set(const std::vector<std::string>& tags);

// From a TensorInfo. A sparse or composite tensor has several.
std::vector<std::string_view> tensor_names(std::string_view tensor_info);

// Adds a MetaGraph's collections, signatures and saver to the model, whose graph is built.
// Names that the graph lacks are left out: pruned graphs keep stale ones.
void read_meta_graph(std::string_view meta_graph, Model& model);

}  // namespace graphplace::tf

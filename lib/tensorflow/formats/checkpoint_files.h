#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "tensorflow/formats/graph_file.h"

namespace graphplace::tf {

inline constexpr std::array kSavedModelFolders = {"variables", "assets", "assets.extra", "debug"};

struct CheckpointFile {
  std::string source;
  std::string name;  // Relative to the folder of the placed graph.
};

// What TensorFlow expects the placed graph to be called: "placed.pb", "placed.meta" or
// "saved_model.pb", with another ending for text and JSON.
std::string placed_graph_name(Container container, Encoding encoding);

// All that belongs to the SavedModel in this folder, but its graph and fingerprint.
std::vector<CheckpointFile> saved_model_parts(const std::filesystem::path& folder);

// The .index and .data files under `prefix` in this folder.
std::vector<CheckpointFile> checkpoint_parts(const std::filesystem::path& folder,
                                             const std::string& prefix);

// The weights and assets that lie beside the graph, named so that they go with the placed graph.
std::vector<CheckpointFile> checkpoint_files(const GraphFile& file);

}  // namespace graphplace::tf

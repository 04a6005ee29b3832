#include "tensorflow/formats/checkpoint_files.h"

#include <filesystem>

namespace graphplace::tf {
namespace fs = std::filesystem;

std::string placed_graph_name(Container container, Encoding encoding) {
  const std::string stem = container == Container::saved_model  ? "saved_model"
                           : container == Container::meta_graph ? "placed.meta"
                                                                : "placed";
  if (encoding == Encoding::json) return stem + ".json";
  if (encoding == Encoding::text) return stem + ".pbtxt";
  return container == Container::meta_graph ? stem : stem + ".pb";
}

std::vector<CheckpointFile> saved_model_parts(const fs::path& folder) {
  std::vector<CheckpointFile> files;
  std::error_code missing;
  for (const char* part : kSavedModelFolders) {
    for (const auto& entry : fs::recursive_directory_iterator(
             folder / part, fs::directory_options::follow_directory_symlink, missing)) {
      if (entry.is_regular_file()) {
        files.push_back({entry.path(), entry.path().lexically_relative(folder)});
      }
    }
  }
  // Keras rebuilds its layers from it.
  const fs::path layers = "keras_metadata.pb";
  if (fs::is_regular_file(folder / layers, missing)) files.push_back({folder / layers, layers});
  return files;
}

std::vector<CheckpointFile> checkpoint_parts(const fs::path& folder, const std::string& prefix) {
  std::vector<CheckpointFile> files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (name == prefix + ".index" || name.starts_with(prefix + ".data-"))
      files.push_back({entry.path(), "placed" + name.substr(prefix.size())});
  }
  return files;
}

std::vector<CheckpointFile> checkpoint_files(const GraphFile& file) {
  if (file.model.file == kStandardInput || file.format.container == Container::graph_def) return {};
  const fs::path graph = fs::absolute(file.model.file);
  if (file.format.container == Container::saved_model)
    return saved_model_parts(graph.parent_path());
  const std::string name = graph.filename();
  return checkpoint_parts(graph.parent_path(), name.substr(0, name.rfind(".meta")));
}

}  // namespace graphplace::tf

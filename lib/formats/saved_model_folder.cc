#include "formats/saved_model_folder.h"

#include <filesystem>
#include <set>

#include "formats/checkpoint_files.h"

namespace graphplace {
namespace fs = std::filesystem;

void carry_saved_model(const GraphFile& file, const std::string& graph_name, OutputFolder& folder) {
  const std::vector<CheckpointFile> parts = checkpoint_files(file);
  std::set<std::string> carried;
  for (const CheckpointFile& part : parts) carried.insert(part.name);
  std::error_code missing;
  const auto has_folder = [&](const char* name) {
    return file.model.file != kStandardInput &&
           fs::is_directory(fs::absolute(file.model.file).parent_path() / name, missing);
  };
  for (const Encoding encoding : kEncodings) {
    const std::string old_graph =
        folder.path_of(placed_graph_name(Container::saved_model, encoding));
    if (!fs::exists(old_graph, missing)) continue;
    for (const CheckpointFile& old : saved_model_parts(fs::path(old_graph).parent_path())) {
      // They may be the only copy of this very model's weights.
      if (old.name.starts_with("variables/") && !has_folder("variables")) {
        throw Error(
            old_graph, "has variables beside it, and the input has none to replace them",
            "write to a new folder; or to keep those variables, name this file as the output");
      }
      if (!carried.contains(old.name)) folder.drop(old.name);
    }
  }
  for (const char* name : kSavedModelFolders) {
    if (has_folder(name)) folder.add_folder(name);
  }
  for (const Encoding encoding : kEncodings) {
    const std::string name = placed_graph_name(Container::saved_model, encoding);
    if (name != graph_name) folder.drop(name);
  }
  folder.drop(kFingerprintFile);
  for (const CheckpointFile& part : parts)
    folder.add(part.name).write(Bytes::read(part.source).view());
}

}  // namespace graphplace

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
  const bool replaces_a_model = fs::exists(folder.path_of("saved_model.pb"), missing) ||
                                fs::exists(folder.path_of("saved_model.pbtxt"), missing);
  for (const char* part : kSavedModelFolders) {
    if (!fs::is_directory(fs::absolute(file.model.file).parent_path() / part, missing)) continue;
    folder.add_folder(part);
    if (!replaces_a_model) continue;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path_of(part), missing)) {
      const std::string name =
          fs::path(part) / entry.path().lexically_relative(folder.path_of(part));
      if (entry.is_regular_file() && !carried.contains(name)) folder.drop(name);
    }
  }
  for (const Encoding encoding : kEncodings) {
    const std::string name = placed_graph_name(Container::saved_model, encoding);
    if (name != graph_name) folder.drop(name);
  }
  folder.drop(kFingerprintFile);
  // Only now, or the search above would find these files half written.
  for (const CheckpointFile& part : parts)
    folder.add(part.name).write(Bytes::read(part.source).view());
}

}  // namespace graphplace

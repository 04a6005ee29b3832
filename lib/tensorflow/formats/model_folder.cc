#include "tensorflow/formats/model_folder.h"

#include <algorithm>
#include <array>
#include <filesystem>

namespace graphplace::tf {
namespace fs = std::filesystem;
namespace {

constexpr std::array kSavedModelFolders = {"variables", "assets", "assets.extra", "debug"};

// All that belongs to the SavedModel in this folder, but its graph and fingerprint.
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

// The .index and .data files under `prefix` in this folder.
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

const CheckpointFile* find_part(const std::vector<CheckpointFile>& parts, const std::string& name) {
  const auto found = std::ranges::find(parts, name, &CheckpointFile::name);
  return found == parts.end() ? nullptr : &*found;
}

bool is_copy_of(const std::string& path, const CheckpointFile* part) {
  return part != nullptr && Bytes::read(path).view() == Bytes::read(part->source).view();
}

}  // namespace

std::string placed_graph_name(Container container, Encoding encoding) {
  const std::string stem = container == Container::saved_model  ? "saved_model"
                           : container == Container::meta_graph ? "placed.meta"
                                                                : "placed";
  if (encoding == Encoding::json) return stem + ".json";
  if (encoding == Encoding::text) return stem + ".pbtxt";
  return container == Container::meta_graph ? stem : stem + ".pb";
}

std::vector<CheckpointFile> checkpoint_files(const GraphFile& file) {
  if (file.model.file == kStandardInput || file.format.container == Container::graph_def) return {};
  const fs::path graph = fs::absolute(file.model.file);
  if (file.format.container == Container::saved_model)
    return saved_model_parts(graph.parent_path());
  const std::string name = graph.filename();
  return checkpoint_parts(graph.parent_path(), name.substr(0, name.rfind(".meta")));
}

ModelFolder::ModelFolder(const GraphFile& file, Encoding encoding, bool with_weights,
                         OutputFolder& folder,
                         const std::function<void(const std::string&)>& protect)
    : file_(file),
      folder_(folder),
      graph_name_(placed_graph_name(file.format.container, encoding)),
      is_saved_model_(file.format.container == Container::saved_model),
      with_weights_(with_weights) {
  const std::vector<CheckpointFile> own = checkpoint_files(file);
  std::vector<std::string> touched = {graph_name_};
  if (with_weights) {
    weights_ = own;
    for (const CheckpointFile& part : weights_) touched.push_back(part.name);
  }
  const auto admit = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      protect(folder.path_of(name));
      folder.require_plain(name);
    }
  };
  admit(touched);
  with_weights ? plan_whole_model() : plan_graph_alone(own);
  admit(stale_);
}

bool ModelFolder::input_has_folder(const char* name) const {
  std::error_code missing;
  return file_.model.file != kStandardInput &&
         fs::is_directory(fs::absolute(file_.model.file).parent_path() / name, missing);
}

bool ModelFolder::has_earlier_graph() const {
  return std::ranges::any_of(kEncodings, [&](Encoding encoding) {
    const std::string name = placed_graph_name(file_.format.container, encoding);
    std::error_code missing;
    return fs::exists(folder_.path_of(name), missing);
  });
}

// What TensorFlow would load with the graph.
std::vector<std::string> ModelFolder::earlier_weights() const {
  const std::string path = folder_.path_of("");
  std::vector<std::string> names;
  if (file_.format.container == Container::graph_def) return names;
  for (const CheckpointFile& part :
       is_saved_model_ ? saved_model_parts(path) : checkpoint_parts(path, "placed"))
    names.push_back(part.name);
  // With no graph beside them, folders such as assets/ may be anything's.
  if (is_saved_model_ && !has_earlier_graph()) {
    std::erase_if(names, [&](const std::string& name) {
      return !name.starts_with("variables/") && find_part(weights_, name) == nullptr;
    });
  }
  return names;
}

void ModelFolder::plan_graph_alone(const std::vector<CheckpointFile>& own) {
  for (const std::string& name : earlier_weights()) {
    if (is_copy_of(folder_.path_of(name), find_part(own, name))) continue;
    throw Error(folder_.path_of(name),
                "belongs to another model, which a new " + graph_name_ + " beside it would spoil",
                own.empty()
                    ? "write to a new folder"
                    : "write to a new folder, or replace that model whole with --with-weights");
  }
  if (graph_name_ == "saved_model.pb") stale_.emplace_back(kFingerprintFile);
}

void ModelFolder::plan_whole_model() {
  const bool has_graph = has_earlier_graph();
  // A checkout may hold the folder, or the small index, without the data.
  const std::string prefix = is_saved_model_ ? "variables/variables" : "placed";
  const bool has_variables = find_part(weights_, prefix + ".index") != nullptr &&
                             std::ranges::any_of(weights_, [&](const CheckpointFile& part) {
                               return part.name.starts_with(prefix + ".data-");
                             });
  for (const std::string& name : earlier_weights()) {
    const CheckpointFile* replacement = find_part(weights_, name);
    // They may be the only copy of this very model's weights.
    if ((!is_saved_model_ || name.starts_with("variables/")) && !has_variables &&
        !is_copy_of(folder_.path_of(name), replacement)) {
      throw Error(folder_.path_of(name), "holds variables, and the input has none to replace them",
                  "write to a new folder; or to keep those variables, name " +
                      folder_.path_of(graph_name_) + " as the output");
    }
    if (!has_graph && !is_copy_of(folder_.path_of(name), replacement)) {
      throw Error(folder_.path_of(name),
                  "is not of this model, and has no graph to be replaced with it",
                  "remove it, or write to a new folder");
    }
    if (replacement == nullptr) stale_.push_back(name);
  }
  for (const Encoding encoding : kEncodings) {
    const std::string name = placed_graph_name(file_.format.container, encoding);
    if (name != graph_name_) stale_.push_back(name);
  }
  if (!is_saved_model_) return;
  stale_.emplace_back(kFingerprintFile);
  for (const char* name : kSavedModelFolders) {
    if (input_has_folder(name)) folder_.require_plain(name);
  }
}

OutputFile& ModelFolder::begin_graph() {
  for (const std::string& name : stale_) folder_.drop(name);
  for (const char* name : kSavedModelFolders) {
    if (is_saved_model_ && with_weights_ && input_has_folder(name)) folder_.add_folder(name);
  }
  for (const CheckpointFile& part : weights_)
    folder_.add(part.name).write(Bytes::read(part.source).view());
  return folder_.add(graph_name_);
}

}  // namespace graphplace::tf
